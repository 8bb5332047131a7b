"""Numbers and yes-or-no flags, as people spell them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import polars as pl

from windahead.io.sheets import Sheet

DecimalMark = Literal[".", ","]

_YES = ["true", "t", "yes", "y", "x", "1", "1.0", "1,0"]
_NO = ["false", "f", "no", "n", "0", "0.0", "0,0"]
_UNIT_BY_SUFFIX = {"mw": "mw", "pct": "%", "m": "m", "c": "°c", "hpa": "hpa"}  # of our own columns' names
_SPACER = "[ '\u2019]"  # these group digits, and are never a decimal mark
_MARK_OF_A_GAP = 9999
_LARGE_WHOLE = 100  # a whole number above this, and above all the dotted ones, puts their dots in doubt
_FIRST_CELLS = 1000  # most columns show their decimal mark within these


def _grouped(mark: str) -> str:
    """The pattern of a whole number whose thousands are set off by `mark`, as in 1,234,567 or India's 12,34,567."""
    return rf"[-+]?[1-9](?:\d{{0,2}}(?:{mark}\d{{3}})+|\d?(?:{mark}\d\d)+{mark}\d{{3}})"


def _bare(cells: pl.Series) -> pl.Series:
    """Text with a plain minus in front, and without the column's own unit or the spaces that group digits."""
    unit = _UNIT_BY_SUFFIX.get(cells.name.rpartition("_")[2], "")
    text = pl.first().str.replace_all("[\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u209f\u2150-\u218f]", "?")
    text = text.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(unit).str.strip_chars(" '")
    text = text.str.replace("^[-\u2212\u2013] ?", "-")
    text = text.str.replace(r"^\(([\d.,' ]+)\)$", "-$1").str.replace(r"^([\d.,' ]+)-$", "-$1")  # as accountants write
    is_spaced = text.str.contains(rf"^{_grouped(_SPACER)}(?:[.,]\d*)?$")
    unspaced = pl.when(is_spaced).then(text.str.replace_all(_SPACER, "")).otherwise(text)
    return cells.to_frame().select(unspaced).to_series()


def _shows(cells: pl.Series, mark: DecimalMark) -> bool:
    """Whether some cell can be read only with this decimal mark: 1,5 and 1.234.567 both show a comma."""
    other = "[,]" if mark == "." else "[.]"
    has_fraction = cells.str.contains(rf"^[-+\d.,]*[{mark}]\d+(e[-+]?\d+)?$")
    may_be_whole = cells.str.contains(f"^{_grouped(f'[{mark}]')}$")
    has_two_groups = cells.str.contains(f"^{_grouped(other)}$") & (cells.str.count_matches(other) > 1)
    return bool(((has_fraction & ~may_be_whole) | has_two_groups).any())


def shown_decimal_mark(sheet: Sheet, columns: Sequence[str]) -> DecimalMark | None:
    """The decimal mark, if some cell settles it."""
    texts = [sheet.rows[column] for column in columns if sheet.rows[column].dtype == pl.String]
    marks: tuple[DecimalMark, ...] = (",", ".")
    for length in (_FIRST_CELLS, None):
        bare = [_bare(cells[:length]) for cells in texts if cells[:length].str.contains("[.,\uff0c\uff0e]").any()]
        for mark in marks:
            if any(_shows(cells, mark) for cells in bare):
                return mark
    return None


def decimal_mark(sheet: Sheet, columns: Sequence[str], commas_likely: bool = False) -> DecimalMark:
    """The decimal mark of some columns. It raises Unsettled if their numbers can be read in two ways.

    `commas_likely` is for a file that looks as if it came from a country that writes 1.234,5.
    """
    mark = shown_decimal_mark(sheet, columns)
    if mark:
        return mark
    for column in (column for column in columns if sheet.rows[column].dtype == pl.String):
        if not sheet.rows[column].str.contains("[.,\uff0c\uff0e]").any():
            continue
        cells = _bare(sheet.rows[column])
        doubtful = cells.str.contains(f"^{_grouped('[,]')}$")
        if _dots_may_group(cells, commas_likely):
            doubtful |= cells.str.contains(f"^{_grouped('[.]')}$")
        sheet.refuse_unsettled(doubtful, column, "can be read in two ways.", "decimal", '","')
    return "."


def _dots_may_group(cells: pl.Series, commas_likely: bool) -> bool:
    """For a column in which every dot has three digits after it: whether it looks like 987, 1.230."""
    is_dotted = cells.str.contains(".", literal=True)
    dotted = cells.filter(is_dotted)
    whole = cells.filter(~is_dotted).cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    largest_whole = whole[whole != _MARK_OF_A_GAP].max(initial=0)
    if dotted.is_empty() or largest_whole >= 1000:  # then thousands are not set off
        return False
    if commas_likely:
        return True
    # A program that writes 1.230 for a fraction would write 987.000 too.
    padded_unlike_the_rest = largest_whole > 0 and dotted.str.ends_with("0").any()
    largest_dotted = dotted.cast(pl.Float64, strict=False).fill_null(0).to_numpy().max()
    return bool(padded_unlike_the_rest or largest_whole > max(_LARGE_WHOLE, largest_dotted))


def read_numbers(sheet: Sheet, columns: list[str], predictors: list[str], decimal: DecimalMark | None) -> Sheet:
    """Turn columns into floats. One of the `predictors` that holds mostly other things is dropped."""
    decimal = decimal or decimal_mark(sheet, columns + predictors)
    for column in columns + predictors:
        cells = sheet.rows[column]
        if cells.dtype == pl.String:
            values = parse_texts(cells, decimal)
        elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64)
        else:
            values = pl.Series(column, [None] * len(cells), pl.Float64)
        bad = values.is_null() & cells.is_not_null()
        if column in predictors and 2 * bad.sum() >= cells.count():
            sheet = replace(sheet, rows=sheet.rows.drop(column))
            continue
        sheet.refuse(bad, column, f"is not a number with the decimal mark '{decimal}'. Correct it, or leave it empty.")
        sheet = sheet.with_columns(values.set(~values.is_finite().fill_null(True), None))
    return sheet


def parse_texts(cells: pl.Series, decimal: DecimalMark) -> pl.Series:
    """Null where a cell is no number, as 1.5 is none if the decimal mark is a comma."""
    if decimal == ".":
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
    other = "," if decimal == "." else "."
    text = pl.first()
    is_grouped = text.str.contains(rf"^{_grouped(f'[{other}]')}([{decimal}]\d*)?$")
    is_plain = ~text.str.contains(other, literal=True)
    ungrouped = pl.when(is_grouped | is_plain).then(text.str.replace_all(other, "", literal=True))
    number = ungrouped.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False)
    return _bare(cells).to_frame().select(number).to_series().alias(cells.name)


def read_flag(sheet: Sheet, column: str) -> Sheet:
    word = pl.col(column).cast(pl.String).str.to_lowercase().replace("nan", None)
    sheet.refuse(~word.is_in(_YES + _NO), column, "is neither true nor false. Write true, false, 1 or 0.")
    return sheet.with_columns(word.is_in(_YES).cast(pl.Float32))
