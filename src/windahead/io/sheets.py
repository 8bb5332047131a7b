"""Sheets: tables with our names for their columns and only data in their rows, whose cells are not yet interpreted."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import polars.selectors as cs

from windahead.clock import DAY
from windahead.errors import InputError, some
from windahead.io.cells import Cells, Header, Rows, frame_cells, read_cells, text_cells
from windahead.io.places import BadCell, file_error, file_of
from windahead.io.schema import TEXTS, Schema

Result = TypeVar("Result", pl.Series, pl.DataFrame)

ROW = "#row"
_MOST_HEADINGS = 12  # that a message lists
_LONGEST_HEADING = 40  # characters, in a message
_FOOTER_WITHIN = 20  # rows at the end of a table, which may be sums or footnotes
_FIRST_CELLS = 100  # of a column, which mostly show that it is not plain numbers
_ROW_COUNTER = re.compile(r"|index|unnamed_\d+|index_level.*")  # the headings that pandas gives its index
_HOW_TO_ENCODE = 'encoding = "cp1252" in fleet.toml.'
_GAPS = ["", "na", "n/a", "n/e", "#n/a", "nan", "nat", "null", "none", "-", "--", "\u2013", "\u2014", "\\n", "<na>"]
_GAPS += ["no data", "bad", "bad input", "i/o timeout", "comm fail"]  # as plant historians write them


@dataclass(frozen=True)
class Sheet:
    """A table and where it came from. Its ROW column numbers the rows as the user sees them."""

    name: str
    rows: pl.DataFrame
    counts_from_1904: bool = False  # of a workbook's day counts

    def first_bad(self, bad: pl.Expr | pl.Series, column: str) -> BadCell | None:
        """The cell of a column in the first row that is `bad`, if any is."""
        first = self.rows.filter(bad).head(1)
        if first.is_empty():
            return None
        cells = first[column]
        text = cells.cast(pl.String)[0]
        value = cells[0] if cells.dtype.is_numeric() else text  # a bad time may lie beyond what Python's can hold
        return BadCell(self.name, first[ROW][0], column, value, text)

    def refuse(self, bad: pl.Expr | pl.Series, column: str, why: str) -> None:
        """Raise an InputError for the first `bad` row, with its place, its cell's value and then `why`."""
        cell = self.first_bad(bad, column)
        if cell:
            raise cell.error(why)

    def refuse_empty(self, column: str) -> None:
        self.refuse(pl.col(column).is_null(), column, "where a value is needed. Fill it in, or remove the row.")

    def refuse_unsettled(self, bad: pl.Expr | pl.Series, column: str, why: str, key: str, example: str) -> None:
        """As `refuse`, but it raises Unsettled, which asks for the `key` of fleet.toml with a value like `example`."""
        cell = self.first_bad(bad, column)
        if cell:
            raise cell.unsettled(key, why, f"Say which in fleet.toml, like {key} = {example}.")

    def with_columns(self, *columns: pl.Expr | pl.Series) -> "Sheet":
        return replace(self, rows=self.rows.with_columns(columns))

    def filter(self, keep: pl.Expr | pl.Series) -> "Sheet":
        return replace(self, rows=self.rows.filter(keep))


def read_sheets(path: Path, schema: Schema, encoding: str, since: int | None = None) -> list[Sheet]:
    """Rows whose time is before `since` may be left unread."""

    def older(table: pl.LazyFrame) -> int:
        """How many rows come before the first that is recent."""
        kinds = table.collect_schema()
        times = [
            index for index, name in enumerate(kinds) if schema.column(name) == "time" and kinds[name] == pl.Datetime
        ]
        if since is None or not times:
            return 0
        is_recent = pl.nth(times[0]).dt.epoch("us") >= (since - DAY) * 10**6  # the zone may still be unknown
        return table.select(is_recent.arg_true().first().fill_null(pl.len())).collect().item()

    found = read_cells(path, partial(_locate, schema), encoding, _HOW_TO_ENCODE, older)
    return [_sheet(cells, schema) for cells in found]


def text_sheet(data: bytes, schema: Schema, encoding: str, name: str) -> Sheet:
    return _sheet(text_cells(data, name, partial(_locate, schema), encoding, _HOW_TO_ENCODE), schema)


def frame_sheet(frame: Any, schema: Schema, name: str) -> Sheet:
    return _sheet(frame_cells(frame, name), schema)


def sheets_of(source: Any, schema: Schema, encoding: str) -> list[Sheet]:
    """A table that is given as a file or as a frame."""
    if not isinstance(source, str | Path):
        return [frame_sheet(source, schema, f"The {schema.name} frame")]
    if not Path(source).is_file():
        raise file_error(source, f"is not a file. Give a table with the columns {', '.join(schema.required)}.")
    return read_sheets(Path(source), schema, encoding)


def _locate(schema: Schema, splits: Sequence[Rows], name: str) -> Header:
    """The first row that names every required column."""
    needed = ", ".join(schema.required)
    candidates = []
    for split, rows in enumerate(splits):
        candidates += [Header(split, list(row), line + 1) for line, row in enumerate(rows) if any(row)]
    if not candidates:
        raise file_error(name, f"is empty. It needs the columns {needed}.")
    candidates.sort(key=lambda header: (header.data_from, header.split))

    def lacking(header: Header) -> list[str]:
        return sorted(set(schema.required) - set(map(schema.column, header.headings)))

    def shortcomings(header: Header) -> tuple[int, bool]:
        is_one_cell = sum(map(bool, header.headings)) < 2
        return len(lacking(header)), is_one_cell

    for header in candidates:
        if not lacking(header):
            return header
    closest = min(candidates, key=shortcomings)
    absent = lacking(closest)
    found = some((heading[:_LONGEST_HEADING] for heading in closest.headings if heading), _MOST_HEADINGS)
    raise InputError(
        f"{name} has no column {', '.join(absent)} (found: {found}). "
        f"Give it a header with {needed}, or read it with `windahead import`.",
        file=file_of(name),
        column=absent[0],
    )


def _sheet(cells: Cells, schema: Schema) -> Sheet:
    _locate(schema, [[cells.headings]], cells.name)
    columns: dict[str, pl.Series] = {}
    headings = []
    for heading, values in zip(cells.headings, cells.columns.get_columns(), strict=False):
        column = schema.column(heading)
        is_predictor = schema.predictors and not _ROW_COUNTER.fullmatch(column)
        if schema.knows(column) or is_predictor:
            if column in columns and not columns[column].equals(values):
                raise InputError(
                    f"{cells.name} has two columns that both mean {column}. Remove or rename one.",
                    file=file_of(cells.name),
                    column=column,
                )
            columns[column] = values
            headings.append(heading)
    return tidied(cells, columns, TEXTS, headings[0])


def tidied(cells: Cells, columns: dict[str, pl.Series], names: Collection[str], first_heading: str) -> Sheet:
    """Some `columns` of the cells, without padding, marks for a gap, or rows that are not data.

    The columns `names` keep a value such as `NA`.
    """
    rows = pl.DataFrame(columns).with_columns((cs.categorical() | cs.enum() | cs.by_dtype(pl.Null)).cast(pl.String))
    rows = rows.with_columns(_tidy(rows[column], column in names) for column in rows.select(cs.string()).columns)
    rows = rows.with_row_index(ROW, cells.first_row)
    if all(rows[column].has_nulls() for column in columns):  # else no row can be empty
        rows = rows.filter(pl.any_horizontal(pl.exclude(ROW).is_not_null()))
    if rows.drop(ROW).dtypes[0] == pl.String:
        rows = _without_decoration(rows, first_heading.strip())
    return Sheet(cells.name, rows, cells.counts_from_1904)


def _without_decoration(rows: pl.DataFrame, heading: str) -> pl.DataFrame:
    """`heading` is that of the first column. Only the few rows that could be decoration are looked at closely."""
    first_cell = pl.nth(1)  # after ROW
    is_near_end = pl.col(ROW) >= pl.col(ROW).tail(_FOOTER_WITHIN).min()
    suspects = rows.filter((first_cell == heading) | first_cell.str.starts_with("#") | is_near_end)
    decoration = suspects.filter(_is_decoration(first_cell, heading))[ROW]
    return rows.filter(~pl.col(ROW).is_in(decoration.implode())) if len(decoration) else rows


def _is_decoration(first_cell: pl.Expr, heading: str) -> pl.Expr:
    """Rows that a person reads past, told by their first cell: a repeated header, a comment, a sum or a footnote."""
    filled = pl.sum_horizontal(pl.exclude(ROW).is_not_null())
    is_sum = first_cell.str.contains(r"(?i)^((grand )?totals?|sum|average|mean):?$")
    below_table = pl.col(ROW) > pl.col(ROW).filter((filled > 1) & ~is_sum).max()
    is_footnote = below_table & first_cell.str.contains(r": | .* |^\(")
    is_note = (filled == 1) & (first_cell.str.starts_with("#") | is_footnote)
    is_header = (first_cell == heading) & ~pl.any_horizontal(cs.string().str.contains(r"^[\d.,-]+$"))
    return is_header | (is_sum & below_table) | is_note


def _tidy(cells: pl.Series, is_name: bool) -> pl.Series:
    def tidy(texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars(" \t\r\n\u00a0\u200b\ufeff\x1a")
        if is_name:  # our own CSV files put an apostrophe before what could be a formula
            texts = texts.str.replace(r"^'([=+\-@])", "$1").str.replace_all("\u00a0", " ").str.normalize("NFC")
        is_gap = texts.str.to_lowercase().is_in([""] if is_name else _GAPS)
        return texts.set(is_gap.fill_null(False), None)

    if not is_name and _is_plain_numbers(cells.head(_FIRST_CELLS)) and _is_plain_numbers(cells):
        return cells
    distinct = cells.unique().drop_nulls()
    return cells if tidy(distinct).equals(distinct) else per_distinct(cells, tidy)


def _is_plain_numbers(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).is_finite().sum() == cells.count()


def per_distinct(cells: pl.Series, function: Callable[[pl.Series], Result]) -> Result:
    """Apply a function to each distinct text once, since times and names repeat through a long table."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    results = function(distinct)
    index = cells.cast(pl.Enum(distinct)).to_physical()
    if isinstance(results, pl.DataFrame):
        return results.select(pl.all().gather(index))
    return results.gather(index).alias(cells.name)
