"""A file's columns: finding one by what the user typed, and keeping track of which are still free."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

import polars as pl

from windahead.errors import InputError, some, typed
from windahead.io import units
from windahead.io.exports.export import Export
from windahead.io.exports.header import is_clock, is_date, is_number
from windahead.io.exports.questions import quoted
from windahead.io.tables import name_key

_SAMPLED_ROWS = 300  # spread evenly through a file, to tell what its columns hold
_MOST_HEADINGS = 30  # that a message lists
_MOST_CANDIDATES = 25  # that a question offers
_LONGEST_EXAMPLE = 40  # characters of a cell, in a question
_ROW_COUNTER = re.compile(r"|index|unnamed.*|#|row|id|no\.?")


class Columns:
    """Columns are known by their position. `samples` holds some of each one's filled cells, as text."""

    def __init__(self, export: Export):
        self.export = export
        cells = export.cells.columns
        sample = cells.gather_every(1 + cells.height // _SAMPLED_ROWS).select(pl.all().cast(pl.String, strict=False))
        self.samples = [[cell.strip() for cell in column.drop_nulls() if cell.strip()] for column in sample]
        self.headings = export.cells.headings[: len(self.samples)]
        self.taken: set[int] = set()

    def take(self, indices: Iterable[int]) -> list[int]:
        """Mark columns as used, and give them back."""
        taken = list(dict.fromkeys(indices))
        self.taken.update(taken)
        return taken

    def free(self) -> list[int]:
        return [
            index
            for index, heading in enumerate(self.headings)
            if index not in self.taken and (heading or self.samples[index])
        ]

    def headed(self, pattern: str) -> list[int]:
        """The free columns whose heading fits a pattern. See `letters`."""
        return [index for index in self.free() if re.fullmatch(pattern, self.letters(index))]

    def numeric(self) -> list[int]:
        """The free columns with numbers in them, other than dates and a count of the rows."""
        return [
            index
            for index in self.free()
            if any(map(is_number, self.samples[index]))
            and not self.mostly(index, is_date)
            and not _ROW_COUNTER.fullmatch(self.headings[index].lower())
        ]

    def dated(self) -> list[int]:
        """The free columns of dates or whole stamps."""
        return [index for index in self.free() if self.mostly(index, is_date) and not self.mostly(index, is_clock)]

    def mostly(self, index: int, test: Callable[[str], object]) -> bool:
        cells = self.samples[index]
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def name(self, index: int) -> str:
        """A heading without its unit."""
        return units.split_heading(self.headings[index])[0]

    def unit(self, index: int) -> str | None:
        return units.split_heading(self.headings[index])[1]

    def letters(self, index: int) -> str:
        """A heading in lower case, without its unit, its zone, spaces or marks."""
        name = re.sub(r"(?i)[\s_(\[]+(utc|gmt|local|cet/cest)([-+][\d:]+)?[)\]]?$", "", self.name(index))
        return re.sub(r"[\W_]", "", name.lower())

    def label(self, index: int) -> str:
        """What messages call a column, which is also its name in a Sheet."""
        heading = self.headings[index]
        is_telling = heading and self.headings.count(heading) == 1 and not heading.isdecimal()
        return f"'{heading}'" if is_telling else str(index + 1)

    def texts(self, index: int) -> pl.Series:
        """All of a column's distinct cells."""
        cells = self.export.cells.columns[:, index].unique(maintain_order=True).cast(pl.String).str.strip_chars()
        return cells.filter(cells != "")

    def find(self, given: str, option: str) -> list[int]:
        """The column with a heading or a number, or all the free numeric ones that fit a pattern with *.

        `given` is the value of the `option`, which is named as in Python.
        """
        keys = [name_key(heading) for heading in self.headings]
        wanted = name_key(given)
        found = [index for index, key in enumerate(keys) if key == wanted]
        found = found or [index for index in range(len(keys)) if name_key(self.name(index)) == wanted]
        if not found and given.isdecimal() and 1 <= int(given) <= len(keys):
            return [int(given) - 1]
        if not found and "*" in given:
            pattern = wanted.replace("[", "[[]")
            fitting = [index for index in self.numeric() if fnmatchcase(keys[index], pattern)]
            if fitting:
                return fitting
        if len(found) != 1:
            problem = "several columns" if found else "no column"
            listed = some((f"{index + 1} '{heading}'" for index, heading in enumerate(self.headings)), _MOST_HEADINGS)
            raise InputError(
                f"{typed(option)}: {self.export.name} has {problem} '{given}'. Give a heading or a number: {listed}.",
                file=self.export.path,
                value=given,
                argument=typed(option),
            )
        return found

    def ask_which(self, option: str, value: str, candidates: list[int], more: str = "") -> None:
        """As `Export.ask`, for an option that names one of the columns `candidates`. `more` ends the question."""

        def described(index: int) -> str:
            example = f" (like {self.samples[index][0][:_LONGEST_EXAMPLE]})" if self.samples[index] else ""
            return quoted(self.headings[index] or str(index + 1)) + example

        listed = some(map(described, candidates), _MOST_CANDIDATES) or "its columns"
        self.export.ask(option, value, f"in {self.export.name}, one of {listed}.{more}")
