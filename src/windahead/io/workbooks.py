"""The sheets of an Excel workbook, as grids of text."""

import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import polars as pl

from windahead.io.places import file_error

# A sheet is read as a full rectangle, at about 40 bytes a cell. One stray cell far from the table would thus take all
# memory, so a rectangle beyond this size must be well filled.
_MOST_SPARSE_CELLS = 10_000_000
_LEAST_FILLED = 0.1
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]* )?r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')
_CHUNK_BYTES = 2**22  # of a sheet's XML, which is searched a piece at a time


@dataclass(frozen=True)
class Workbook:
    """`counts_from_1904` is true where a bare day count starts at 1904 and not 1900, as in Excel for the Mac."""

    sheets: dict[str, pl.DataFrame]
    counts_from_1904: bool


def read_workbook(path: Path) -> Workbook:
    import fastexcel
    import xlrd

    try:
        if zipfile.is_zipfile(path):
            counts_from_1904 = _inspect_xlsx(path)
        else:
            counts_from_1904 = bool(xlrd.open_workbook(path, on_demand=True, ignore_workbook_corruption=True).datemode)
        book = fastexcel.read_excel(path.read_bytes())
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
        }
    except (
        fastexcel.FastExcelError,
        xlrd.XLRDError,
        xlrd.compdoc.CompDocError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise file_error(path, f"is not a workbook: {str(error).splitlines()[0]}. Export it again.") from None
    return Workbook(sheets, counts_from_1904)


def _inspect_xlsx(path: Path) -> bool:
    """Refuse a sheet that would not fit in memory, and say whether days count from 1904."""
    counts_from_1904 = False
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if member.endswith("workbook.xml"):
                counts_from_1904 = bool(re.search(rb'date1904="(1|true)"', archive.read(member)))
            elif "worksheets/" in member and member.endswith(".xml"):
                _refuse_stray_cells(archive.open(member), path)
    return counts_from_1904


def _refuse_stray_cells(sheet: IO[bytes], path: Path) -> None:
    filled = 0
    last_row = 0
    last_column = b"A"
    for chunk in iter(lambda: sheet.read(_CHUNK_BYTES), b""):
        cells = _FILLED_CELL.findall(chunk)
        if cells:
            filled += len(cells)
            last_row = max(last_row, int(cells[-1][1]))
            last_column = max({last_column, *(column for column, _ in cells)}, key=_column_number)
    area = last_row * _column_number(last_column)
    if area > _MOST_SPARSE_CELLS and filled < _LEAST_FILLED * area:
        raise file_error(
            path,
            f"has a sheet with only {filled:,} values, which reach as far as cell "
            f"{last_column.decode()}{last_row}. Delete the stray cells outside the table, or save it as CSV.",
        )


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
