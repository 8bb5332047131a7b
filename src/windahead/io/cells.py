"""Files and frames to grids of cells under their headings. Every table that users give is read here."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import filetype
import polars as pl

from windahead.errors import InputError
from windahead.io.places import SheetName, file_error
from windahead.io.workbooks import read_workbook

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".parquet", ".xlsx", ".xlsm", ".xls")
MAX_FILE_BYTES = 8 * 2**30
MAX_ROWS = 300_000_000
HEADER_WITHIN = 100  # rows
_HEADER_WITHIN_BYTES = 2**22
_LINE_FEED_WITHIN_BYTES = 2**20  # A file with none so early ends its lines with carriage returns.
_LONGEST_CAUSE = 200  # characters of a parser's complaint, in a message
_WORKBOOK_KINDS = ("xlsx", "xls", "ods", "zip", "doc", "ppt")  # the last three share their wrappers with the others
_SEPARATORS = ",;\t| "
SPLIT_AT_SPACES = _SEPARATORS.index(" ")
# What spreadsheets and loggers write. A detector that may choose among all encodings errs more on tables of numbers.
_USUAL_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949")

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Header:
    """Which way of splitting the first lines is right, the headings, and the first line of data."""

    split: int
    headings: list[str]
    data_from: int


Locate = Callable[[Sequence[Rows], str], Header]  # from the first lines, split in each way, and the file's name


@dataclass(frozen=True)
class Cells:
    """Columns in the order of `headings`. `first_row` is the number by which the user knows the first row.

    `preamble` holds the lines above the data, and `tab` the sheet's name in a workbook.
    """

    name: str
    headings: list[str]
    columns: pl.DataFrame
    first_row: int
    preamble: Rows = ()
    separator: str | None = None
    tab: str | None = None
    counts_from_1904: bool = False


def read_cells(
    path: Path,
    locate: Locate,
    encoding: str | None,
    how_to_encode: str,
    skip: Callable[[pl.LazyFrame], int] = lambda table: 0,
) -> list[Cells]:
    """The table in a file; in a workbook, every sheet in which `locate` finds one.

    The `encoding` of text is detected if it is None. `skip` says how many leading rows of a Parquet file need
    not be read.
    """
    refuse_too_large(path)
    if filetype.guess_extension(path) in _WORKBOOK_KINDS:
        with _readable(str(path)):
            return _workbook(path, locate)
    if path.suffix.lower() != ".parquet":
        return [text_cells(path.read_bytes(), str(path), locate, encoding, how_to_encode)]
    with _readable(str(path)), path.open("rb") as file:  # one handle, since the service may replace the file meanwhile
        table = pl.scan_parquet(file)
        _within_limit(table.select(pl.len()).collect().item(), str(path))
        skipped = skip(table)
        cells = frame_cells(table.slice(skipped), str(path))
        return [replace(cells, first_row=1 + skipped)]


def refuse_too_large(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise file_error(path, f"is over {MAX_FILE_BYTES >> 30} GiB. Split it into several files.")


def text_cells(data: bytes, name: str, locate: Locate, encoding: str | None, how_to_encode: str) -> Cells:
    try:
        if encoding not in (None, "utf-8") or not data.isascii():
            encoding = encoding or _detected_encoding(data)
            data = data.decode(encoding).encode()
    except UnicodeError:
        raise file_error(
            name, f"is not {encoding} text. Save it as UTF-8, or name its encoding: {how_to_encode}"
        ) from None
    with _readable(name):
        return _delimited(data, locate, name)


def _detected_encoding(data: bytes) -> str:
    import chardet

    return chardet.detect(data, max_bytes=len(data), include_encodings=_USUAL_ENCODINGS)["encoding"] or "utf-8"


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, csv.Error) as error:
        cause = str(error).splitlines()[0][:_LONGEST_CAUSE]
        raise file_error(name, f"cannot be read: {cause}. Export it again.") from None


def _within_limit(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise file_error(
            name, f"has {rows:,} rows, and the limit is {MAX_ROWS:,}. Use a shorter span or a longer step."
        )


def frame_cells(frame: Any, name: str) -> Cells:
    """A Polars or pandas frame."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        if not hasattr(frame, "reset_index"):
            raise file_error(name, f"must be a pandas or Polars frame, not {type(frame).__name__}.")
        frame = frame.reset_index(drop=not any(frame.index.names))
        frame = pl.DataFrame([_from_pandas(column).alias(str(heading)) for heading, column in frame.items()])
    columns = frame.lazy().collect()
    return Cells(name, columns.columns, columns, first_row=1)


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind in "fiub":
        return pl.Series(column.to_numpy(float, na_value=float("nan")), nan_to_null=True)
    return pl.Series(column.astype("string").fillna("").tolist(), dtype=pl.String)


def _delimited(data: bytes, locate: Locate, name: str) -> Cells:
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in data[:_LINE_FEED_WITHIN_BYTES]:
        data = data.replace(b"\r", b"\n")
    lines = _first_lines(data)
    splits = [_split_at(mark, lines) for mark in _SEPARATORS]
    header = locate(splits, name)

    mark = _SEPARATORS[header.split]
    bytes_above = sum(map(len, lines[: header.data_from]))
    # A spare column catches rows with too many cells.
    first_row = header.data_from + 1
    try:
        columns = _read_body(memoryview(data)[bytes_above:], mark, len(header.headings) + 1)
    except pl.exceptions.PolarsError:
        _refuse_lone_quotes(data[bytes_above:], first_row, name)
        raise
    _within_limit(columns.height, name)
    spare = columns.drop_in_place(columns.columns[-1])
    _refuse_spare_cells(spare, first_row, mark, name)
    preamble = splits[header.split][: header.data_from]
    return Cells(name, header.headings, columns, first_row, preamble, mark)


def _first_lines(data: bytes) -> list[bytes]:
    """Those that may hold the header, each with its line feed."""
    lines = data[:_HEADER_WITHIN_BYTES].split(b"\n", HEADER_WITHIN)[:HEADER_WITHIN]
    return _with_broken_cells_joined([line + b"\n" for line in lines])


def _split_at(mark: str, lines: list[bytes]) -> Rows:
    """A line break within a cell becomes a space."""
    texts = (line.decode(errors="ignore").replace("\r", "").rstrip("\n").replace("\n", " ") for line in lines)
    return [next(csv.reader([text], delimiter=mark, skipinitialspace=mark != "\t")) for text in texts]


def _read_body(body: memoryview, mark: str, width: int) -> pl.DataFrame:
    """The lines below the header, as `width` numbered columns of text."""
    numbered = mark.join(map(str, range(width)))
    text = b"".join([numbered.encode(), b"\n", body])
    if b"#" in text:  # comments are emptied and not removed, so that rows keep their numbers
        quoted_cell = re.escape(mark).encode() + b'"[^"]*"'  # may hold a line that only looks like one
        text = re.sub(b"(?m)^# .*|(%s)" % quoted_cell, rb"\1", text) if b"\n# " in text else text
    if mark == " ":  # several spaces are one separator
        text = re.sub(b"(?m)^ +| +(?= )", b"", text)
    if b'"' in text and f'{mark} "'.encode() in text:  # a quote opens a cell only right after the separator
        text = re.sub(re.escape(mark).encode() + b' +"', f'{mark}"'.encode(), text)
    return pl.read_csv(text, separator=mark, infer_schema=False, truncate_ragged_lines=True)


def _refuse_lone_quotes(body: bytes, first_row: int, name: str) -> None:
    for row, line in enumerate(_with_broken_cells_joined(body.splitlines(keepends=True)), first_row):
        if line.count(b'"') % 2:
            problem = 'a quote (") is never closed. Close it, or remove it.'
            raise InputError(f"{name}, row {row}: {problem}", file=name, row=row)


def _refuse_spare_cells(spare: pl.Series, first_row: int, mark: str, name: str) -> None:
    if not spare.count():
        return
    filled = (spare.str.strip_chars() != "").arg_true()
    if len(filled):
        row = first_row + filled[0]
        problem = f"more cells than the header has columns. Put quotes around any value that holds '{mark}'."
        raise InputError(f"{name}, row {row}: {problem}", file=name, row=row)


def _with_broken_cells_joined(lines: list[bytes]) -> list[bytes]:
    """A quoted cell may hold line breaks. A quote in the middle of a cell, or one never closed, is only a mark."""
    rows = []
    start = 0
    while start < len(lines):
        end = start + 1
        if lines[start].count(b'"') % 2 and re.search(rb'(^|[,;\t|])"[^"]*$', lines[start]):
            end = next((index + 1 for index in range(end, len(lines)) if lines[index].count(b'"') % 2), end)
        rows.append(b"".join(lines[start:end]))
        start = end
    return rows


def _workbook(path: Path, locate: Locate) -> list[Cells]:
    book = read_workbook(path)
    found = []
    complaints = []
    for tab, columns in book.sheets.items():
        name = SheetName.of(path, tab) if len(book.sheets) > 1 else str(path)
        first_rows = columns.head(HEADER_WITHIN).fill_null("").rows()
        try:
            header = locate([first_rows], name)
        except InputError as complaint:
            complaints.append(complaint)
            continue
        start = header.data_from
        cells = Cells(name, header.headings, columns[start:], start + 1, first_rows[:start])
        found.append(replace(cells, tab=tab, counts_from_1904=book.counts_from_1904))
    if not found:
        raise complaints[0]
    return found
