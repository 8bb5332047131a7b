"""What a user can tell the importer, what it must still ask, and how a fleet remembers the answers."""

import json
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from windahead.errors import InputError
from windahead.io.config import Lowered, encoding_name, zone_name

SAVED = "imports.json"
Texts = Annotated[
    list[str], BeforeValidator(lambda given: [str(v) for v in (given if isinstance(given, list | tuple) else [given])])
]
Entities = Annotated[Literal["farms", "turbines"], Lowered]


class Choices(BaseModel):
    """The options of `windahead import`. Columns are named by heading, by number from 1, or by a pattern with *."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    table: Annotated[Literal["measurements", "weather", "farms", "outages"], Lowered] = "measurements"
    time: Texts = []
    power: Texts = []
    column: Texts = []
    unit: Texts = []
    where: Texts = []
    farm: str | None = None
    farm_column: str | None = None
    turbine_column: str | None = None
    columns: Entities | None = None
    files: Entities | None = None
    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    stamps: Annotated[Literal["start", "end"], Lowered] | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, AfterValidator(encoding_name)] = "utf-8"
    source: str | None = None
    known_ahead: str | None = None
    capacity: Texts = []
    latitude: float | None = None
    longitude: float | None = None

    def over(self, saved: dict[str, Any]) -> "Choices":
        """These choices, with saved ones for whatever they leave open."""
        given = self.model_dump(exclude_unset=True)
        for name in {"column", "unit"} & set(given) & set(saved):
            given[name] = [
                f"{key}={value}"
                for key, value in (pairs(saved[name], "power_mw") | pairs(given[name], "power_mw")).items()
            ]
        return Choices.model_validate(saved | given)

    def as_options(self) -> list[str]:
        words = []
        for name, value in self.model_dump(exclude_unset=True).items():
            if name == "day_first":
                words.append("--day-first" if value else "--month-first")
                continue
            for one in value if isinstance(value, list) else [value]:
                words += [f"--{name.replace('_', '-')}", shlex.quote(str(one))]
        return words


def pairs(texts: list[str], bare: str = "") -> dict[str, str]:
    """From texts like `KEY=VALUE`. One without a key is for `bare`."""
    return {
        key.strip(): value.strip()
        for key, _, value in ((t if "=" in t else f"{bare}={t}").partition("=") for t in texts)
    }


@dataclass
class Questions:
    """What files leave open, gathered so that one message can ask it all."""

    open: dict[str, str] = field(default_factory=dict)

    def ask(self, option: str, why: str) -> None:
        self.open.setdefault(option, why)

    def settle(self, command: list[str]) -> None:
        if self.open:
            reasons = "".join(f"\n  {option}: {why}" for option, why in self.open.items())
            raise InputError(
                f"Nothing was imported. Some things must be told:{reasons}\nTry:\n  {' '.join([*command, *self.open])}"
            )


def plain_name(path: Path) -> str:
    """A file's name without dates and week numbers, which is the same for each export of one farm or turbine."""
    dates = (
        r"(?<!\d)(19|20)\d\d([-_. ]?(0[1-9]|1[0-2])([-_. ]?[0-3]\d)?)?(?!\d)|\d\d?[-_.]\d\d?[-_.]20\d\d"
        r"|(?<![a-z])(week|kw|cw)[-_ ]?\d\d?| \(\d+\)$"
    )
    return re.sub(r"[-_. ]{2,}", "_", re.sub(dates, "", path.stem, flags=re.IGNORECASE)).strip("-_. ") or path.stem


class Memory:
    """The choices that a fleet has saved, by the layout of the file that they were made for."""

    _NOT_SAVED = frozenset({"capacity", "latitude", "longitude"})

    def __init__(self, folder: Path):
        try:
            self.entries = (
                json.loads((folder / SAVED).read_text(encoding="utf-8")) if (folder / SAVED).is_file() else []
            )
            for entry in self.entries:
                Choices.model_validate(entry["choices"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{folder / SAVED} is damaged. Delete it, and give the options again.") from None

    @property
    def encodings(self) -> list[str]:
        return [entry["choices"]["encoding"] for entry in self.entries if "encoding" in entry["choices"]]

    def recall(self, headings: list[str], path: Path, given: Choices) -> dict[str, Any]:
        """What was chosen for such a file. Where farms differed, the file's name or `--farm` must tell which it is."""
        told = given.model_dump(include={"table", "farm"}, exclude_unset=True)
        alike = [entry for entry in self.entries if entry["headings"] == _layout(headings)]
        alike = [
            entry
            for entry in alike
            if entry["choices"].get("table", "measurements") == given.table or "table" not in told
        ]
        same = [
            entry for entry in alike if all(entry["choices"].get(key, value) == value for key, value in told.items())
        ]
        fitting = [entry for entry in same if plain_name(path) in entry["files"]] or same or alike
        shared = (
            {k: v for k, v in fitting[0]["choices"].items() if all(e["choices"].get(k) == v for e in fitting)}
            if fitting
            else {}
        )
        return shared if same else {key: value for key, value in shared.items() if key != "where"}

    def keep(self, headings: list[str], path: Path, choices: Choices) -> None:
        chosen = choices.model_dump(exclude_unset=True, exclude=set(self._NOT_SAVED))
        for entry in self.entries:
            if entry["headings"] == _layout(headings) and all(
                entry["choices"].get(k) == chosen.get(k) for k in ("table", "farm")
            ):
                entry.update(choices=chosen, files=sorted({*entry["files"], plain_name(path)}))
                return
        self.entries.append({"headings": _layout(headings), "files": [plain_name(path)], "choices": chosen})


def _layout(headings: list[str]) -> list[str]:
    return [" ".join(heading.casefold().split()) for heading in headings if heading.strip()]
