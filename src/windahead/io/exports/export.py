"""One table of a file that is being imported, with all that is known about it before its rows are read."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from windahead.io.cells import Cells
from windahead.io.config import FleetConfig, zone_label
from windahead.io.exports.options import Doubt, Options
from windahead.io.exports.preamble import Preamble, read_preamble
from windahead.io.exports.questions import Answer, Questions, options_named
from windahead.io.schema import SCHEMAS, TURBINES, Schema
from windahead.io.tables import farm_spellings, name_key

Value = TypeVar("Value")

_YEAR = r"(?:19|20)\d\d"
_MONTH = "(?:0[1-9]|1[0-2])"
_DAY = r"[0-3]\d"
_TIME = r"(?:[-_ t]?\d\d[-_.h]?\d\d(?:[-_.]?\d\d)?z?)?"
_DATES_IN_A_NAME = re.compile(
    "|".join(
        f"(?:{pattern})(?!\\d)"
        for pattern in (
            rf"(?<!\d){_YEAR}[-_. ]?{_MONTH}[-_. ]?{_DAY}{_TIME}",  # 2026-01-13, or 20260113_061502
            rf"(?<![a-z\d])\d\d?[-_.]\d\d?[-_.]{_YEAR}{_TIME}",  # 13.01.2026
            r"(?<=[-_. ])(?:\d\d)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-_ ]?\d\d(?:\d\d)?",
            rf"(?<![a-z\d]){_YEAR}(?:[-_. ]?(?:{_MONTH}|[qh][1-4]|w\d\d))",  # 2026-01, or 2026Q1
            rf"(?<=[-_. ])(?:{_YEAR}|\d\d{_MONTH}{_DAY}|1\d{{9}})$",  # 2026, 260113 or Unix time, at the end
            r"(?<![a-z])(?:week|kw|cw|part)[-_ ]?\d\d?",
            r" \(\d+\)$",  # a browser's second download
        )
    ),
    re.IGNORECASE,
)


def plain_name(name: str) -> str:
    """A file's stem without dates and week numbers, which is the same for each export of one farm or turbine."""
    undated = _DATES_IN_A_NAME.sub("", name)
    return re.sub(r"[-_. ]{2,}", "_", undated).strip("-_. ")


class History(NamedTuple):
    """Of one farm's readings so far: when they begin, and the seconds that the newest cover."""

    first: int
    interval: int


@dataclass(frozen=True)
class Destination:
    """What the fleet already holds. `turbines` and `histories` are by the `name_key` of a farm."""

    config: FleetConfig
    farms: list[str]
    turbines: dict[str, list[str]]
    histories: dict[str, History]

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return farm_spellings(self.farms, self.config.renamed)

    def farm(self, name: str) -> str | None:
        """The fleet's spelling of a farm's name or former name, or None if it has no such farm."""
        return self._spellings.get(name_key(name))


@dataclass
class Export:
    """`given` are the options that the user typed, and `options` add those recalled from earlier files of this layout.

    `called_before` is what earlier files called the recalled farm, and `called` what this one does. Parsing leaves
    `questions` and `notices` here, and in `learnt` the options that this file settled by itself and the next may not.
    It also notes whether the file `has_capacity` in a column, which then need not be asked for.
    """

    path: Path
    cells: Cells
    given: Options
    options: Options
    fleet: Destination
    has_known_layout: bool = False
    called_before: str | None = None
    called: str | None = None
    has_capacity: bool = False
    notices: list[str] = field(default_factory=list)
    learnt: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def schema(self) -> Schema:
        return next(schema for schema in (*SCHEMAS, TURBINES) if schema.name == self.options.table)

    @cached_property
    def preamble(self) -> Preamble:
        return read_preamble(self.cells)

    @cached_property
    def questions(self) -> Questions:
        return Questions(self.options.confirm)

    def ask(self, option: str, value: str, why: str) -> None:
        """Ask for an option, by its name in Python. `value` shows what to give, like `ZONE`."""
        self.questions.ask(Answer(option, (value,)), why)

    def file_or_option(self, option: Doubt, said: Value, told: Value, was_typed: bool) -> Value:
        """Choose where the file `said` one thing and an option `told` another.

        The file wins over a recalled option. A typed one is a question, and wins once it is confirmed.
        """
        if option in self.options.confirm:
            return told
        if was_typed:
            why = (
                f"{self.name} says {zone_label(str(said))}, but {options_named(option)} says {zone_label(str(told))}. "
                "Leave the option out, or confirm that the file is wrong."
            )
            self.questions.doubt(option, why)
        return said
