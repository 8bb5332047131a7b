"""Files and frames to sheets: tables whose header is found and whose cells are not yet interpreted."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from windahead.errors import InputError, some
from windahead.fleet.schema import TEXTS, Schema

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls")
ROW = "#row"
HEADER_WITHIN = 100  # rows
MAX_FILE_BYTES = 8 * 2**30
_GAPS = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "--", "\u2013", "\u2014", "\\n", "<na>"]


@dataclass(frozen=True)
class Sheet:
    """A table and where it came from. Its ROW column numbers the rows as the user sees them."""

    name: str
    rows: pl.DataFrame

    def where(self, bad: pl.Expr | pl.Series, column: str) -> str | None:
        """The file, row, column and value of the first bad cell."""
        first = self.rows.filter(bad).head(1)
        if first.is_empty():
            return None
        value = first[column].cast(pl.String)[0]
        shown = "an empty cell" if value is None else repr(value[:60])
        return f"{self.name}, row {first[ROW][0]}, column {column}: {shown}"

    def refuse(self, bad: pl.Expr | pl.Series, column: str, why: str) -> None:
        if place := self.where(bad, column):
            raise InputError(f"{place} {why}")

    def with_columns(self, *columns: pl.Expr | pl.Series) -> "Sheet":
        return replace(self, rows=self.rows.with_columns(columns))

    def filter(self, keep: pl.Expr | pl.Series) -> "Sheet":
        return replace(self, rows=self.rows.filter(keep))


def read_sheets(path: Path, schema: Schema, encoding: str) -> list[Sheet]:
    """The table in a file; in a workbook, every sheet that has the table's header."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 30} GiB. Split it into a folder named {schema.name}.")
    try:
        if path.suffix.lower() == ".parquet":
            return [frame_sheet(pl.read_parquet(path, glob=False), schema, str(path))]
        if path.suffix.lower() in (".xlsx", ".xls"):
            return _workbook(path, schema)
        return [_delimited(path.read_text(encoding=encoding).removeprefix("\ufeff"), schema, str(path))]
    except UnicodeError:
        raise InputError(
            f'{path} is not {encoding} text. Save it as UTF-8, or name its encoding in fleet.toml: encoding = "cp1252".'
        ) from None
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}. Export it again.") from None


def sheets_of(source: Any, schema: Schema, encoding: str) -> list[Sheet]:
    """A table that is given as a file or as a frame."""
    if not isinstance(source, str | Path):
        return [frame_sheet(source, schema, f"The {schema.name} frame")]
    if not Path(source).is_file():
        raise InputError(f"{source} is not a file. Give a table with the columns {', '.join(schema.required)}.")
    return read_sheets(Path(source), schema, encoding)


def frame_sheet(frame: Any, schema: Schema, name: str) -> Sheet:
    """A Polars or pandas frame as a sheet."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        if not hasattr(frame, "reset_index"):
            raise InputError(f"{name} must be a pandas or Polars frame, not {type(frame).__name__}.")
        frame = frame.reset_index(drop=not any(frame.index.names))
        frame = pl.DataFrame([_from_pandas(column).alias(str(heading)) for heading, column in frame.items()])
    rows = frame.lazy().collect()
    _header([rows.columns], schema, name)
    return _sheet(rows, rows.columns, schema, name, first_row=1)


def _from_pandas(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):
        return pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind in "fiub":
        return pl.Series(column.to_numpy(float, na_value=float("nan")), nan_to_null=True)
    return pl.Series(column.astype("string").fillna("").tolist(), dtype=pl.String)


def _header(rows: Sequence[Sequence[str | None]], schema: Schema, name: str) -> int:
    """The position of the first row that names every required column."""
    lacking = [set(schema.required) - {schema.column(cell or "") for cell in row} for row in rows]
    if not any(cell for row in rows for cell in row):
        raise InputError(f"{name} is empty. It needs the columns {', '.join(schema.required)}.")
    best = min(range(len(rows)), key=lambda index: (len(lacking[index]), sum(map(bool, rows[index])) < 2))
    if lacking[best]:
        found = some((cell[:40] for cell in rows[best] if cell), 12)
        raise InputError(
            f"{name} has no column {', '.join(sorted(lacking[best]))} (found: {found}). "
            f"Give it a header with {', '.join(schema.required)}."
        )
    return best


def _delimited(text: str, schema: Schema, name: str) -> Sheet:
    lines = list(islice(io.StringIO(text[: 2**20]), HEADER_WITHIN))
    separators = ",;\t| "
    splits = [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines for mark in separators]
    best = _header(splits, schema, name)
    line, mark, headings = best // len(separators), separators[best % len(separators)], splits[best]
    body = text[sum(map(len, lines[: line + 1])) :]
    if "# " in body:
        body = re.sub("(?m)^# .*", "", body)
    if f'{mark} "' in body:
        body = re.sub(f'{re.escape(mark)} +"', f'{mark}"', body)
    numbered = mark.join(map(str, range(len(headings) + 1)))  # a spare column catches rows with too many cells
    rows = pl.read_csv(f"{numbered}\n{body}".encode(), separator=mark, infer_schema=False, truncate_ragged_lines=True)
    spare = rows.to_series(-1).str.strip_chars() != ""
    if spare.any():
        raise InputError(
            f"{name}, row {line + 2 + spare.arg_true()[0]}: more cells than the header has columns. "
            f"Put quotes around any value that holds '{mark}'."
        )
    return _sheet(rows, headings, schema, name, first_row=line + 2)


def _workbook(path: Path, schema: Schema) -> list[Sheet]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        tabs = {tab: book.load_sheet(tab, header_row=None, skip_rows=0, dtypes="string") for tab in book.sheet_names}
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path} is not a workbook: {str(error).splitlines()[0]}. Export it again.") from None
    sheets, complaints = [], []
    for tab, loaded in tabs.items():
        cells, name = loaded.to_polars(), f"{path}, sheet {tab}" if len(tabs) > 1 else str(path)
        try:
            line = _header(cells.head(HEADER_WITHIN).rows(), schema, name)
        except InputError as complaint:
            complaints.append(complaint)
            continue
        sheets.append(_sheet(cells[line + 1 :], cells.row(line), schema, name, first_row=line + 2))
    if not sheets:
        raise complaints[0]
    return sheets


def _sheet(cells: pl.DataFrame, headings: Sequence[str | None], schema: Schema, name: str, first_row: int) -> Sheet:
    """Name the columns, and drop what is not data."""
    columns: dict[str, pl.Series] = {}
    for heading, values in zip(headings, cells.get_columns(), strict=False):
        column = schema.column(heading or "")
        if schema.knows(column) or (
            schema.predictors and not re.fullmatch(r"|index|unnamed_\d+|_*index_level.*", column)
        ):
            if column in columns and not columns[column].equals(values):
                raise InputError(f"{name} has two columns that both mean {column}. Remove or rename one.")
            columns[column] = values
    rows = pl.DataFrame(columns).with_row_index(ROW, first_row)
    rows = rows.with_columns((cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String))
    texts = [_tidy(rows[column], keep_gaps=column in TEXTS) for column in rows.select(cs.string()).columns]
    rows = rows.with_columns(texts)
    rows = rows.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    if texts:
        lead = texts[0].name
        heading = next(heading for heading in headings if heading and schema.column(heading) == lead).strip()
        rows = rows.filter(~_is_decoration(pl.col(lead), heading).fill_null(False))
    return Sheet(name, rows)


def _is_decoration(lead: pl.Expr, heading: str) -> pl.Expr:
    """Rows that a person reads past, told by their first cell: a repeated header, a comment, a sum or a footnote."""
    filled = pl.sum_horizontal(pl.exclude(ROW).is_not_null())
    below_table = pl.col(ROW) > pl.col(ROW).filter(filled > 1).max()
    is_sum = (pl.col(ROW) == pl.col(ROW).filter(filled > 1).max()) & lead.str.contains(
        r"(?i)^(grand )?(totals?|sum):?$"
    )
    is_note = (filled == 1) & (lead.str.starts_with("#") | (below_table & lead.str.contains(r": | .* |^\(")))
    return ((lead == heading) & ~pl.any_horizontal(cs.string().str.contains(r"^[\d.,-]+$"))) | is_sum | is_note


def _tidy(cells: pl.Series, keep_gaps: bool) -> pl.Series:
    """Cells without padding, and marks for a gap as nulls. A name may well be `NA`, so names keep theirs."""
    cells = cells.str.strip_chars(" \t\n\u00a0\u200b\ufeff\x1a")
    gaps = (
        [""] if keep_gaps else ["", *(case(gap) for gap in _GAPS for case in (str, str.upper, str.title)), "NaN", "NaT"]
    )
    return cells.set(cells.is_in(gaps).fill_null(False), None)
