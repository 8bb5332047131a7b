"""How messages name a table, and which file an error about it points to."""

from pathlib import Path
from typing import Self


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


def file_of(name: str) -> str:
    """What `InputError.file` is for the table of this name: the path of its file, or else the name itself."""
    return name.workbook if isinstance(name, SheetName) else name
