"""How messages name a table and its cells, and which file an error about them points to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from windahead.errors import InputError, Unsettled
from windahead.files import PathLike

_LONGEST_SHOWN = 60  # characters of a cell, in a message


class SheetName(str):
    """The name of one sheet of a workbook, like `readings.xlsx, sheet May`, which remembers the workbook's path.

    Every other table's name is plain text: the path of its file, or words like `The request`.
    """

    workbook: str

    @classmethod
    def of(cls, workbook: Path, tab: str) -> Self:
        name = cls(f"{workbook}, sheet {tab}")
        name.workbook = str(workbook)
        return name


def file_of(name: PathLike) -> str:
    """What `InputError.file` is for the table of this name: the path of its file, or else the name itself."""
    return name.workbook if isinstance(name, SheetName) else str(name)


def file_error(name: PathLike, problem: str) -> InputError:
    """The error for a whole file or table, whose message is its name and then the `problem`."""
    return InputError(f"{name} {problem}", file=file_of(name))


@dataclass(frozen=True)
class BadCell:
    """A cell that a message is about. It prints like `readings.csv, row 3, column power_mw: 'off'`.

    `label` is what messages call its column: one of our names, or an export's own heading in quotes, or its number.
    `text` is its `value` spelled out, and None if it is empty.
    """

    table: str
    row: int
    label: str
    value: object
    text: str | None

    def __str__(self) -> str:
        shown = "an empty cell" if self.text is None else repr(self.text[:_LONGEST_SHOWN])
        return f"{self.table}, row {self.row}, column {self.label}: {shown}"

    def error(self, problem: str) -> InputError:
        return self._with_fields(InputError(f"{self} {problem}"))

    def unsettled(self, key: str, problem: str, remedy: str) -> InputError:
        """The error for a cell that cannot be read until the setting `key` says how."""
        return self._with_fields(Unsettled(key, f"{self} {problem}", remedy))

    def _with_fields(self, error: InputError) -> InputError:
        error.file = file_of(self.table)
        error.row = self.row
        error.column = self.label.removeprefix("'").removesuffix("'")
        error.value = self.value
        return error
