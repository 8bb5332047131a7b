"""Numbers and yes-or-no flags, as people spell them."""

import polars as pl

from windahead.io.sheets import Sheet

_YES, _NO = ["true", "t", "yes", "y", "x", "1", "1.0", "1,0"], ["false", "f", "no", "n", "0", "0.0", "0,0"]


def _grouped(mark: str) -> str:
    """The pattern of a whole number whose thousands are set off by `mark`."""
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+"


def _bare(column: str) -> pl.Expr:
    """Text without the spaces and apostrophes that group digits, and without the column's own unit."""
    unit = {"mw": "mw", "pct": "%", "m": "m", "c": "°c", "hpa": "hpa"}.get(column.rpartition("_")[2], "")
    text = pl.col(column).str.normalize("NFKC").str.to_lowercase().str.strip_suffix(unit)
    return text.str.replace_all("[\\s'\u2019]", "").str.replace("\u2212", "-")


def _decimal_mark(sheet: Sheet, columns: list[str]) -> str:
    """The decimal mark of a sheet, from its cells that can be read in only one way."""

    def shows(mark: str) -> bool:
        ends = [_bare(c).str.contains(rf"^[-+\d.,]*[{mark}]\d+(e[-+]?\d+)?$") for c in columns]
        groups = [_bare(c).str.contains(f"^{_grouped(mark)}$") for c in columns]
        return sheet.rows.select(pl.any_horizontal(e & ~g for e, g in zip(ends, groups, strict=True)).any()).item()

    with_comma = [column for column in columns if sheet.rows[column].str.contains(",", literal=True).any()]
    if with_comma and shows(","):
        return ","
    if with_comma and not shows("."):
        for column in with_comma:
            sheet.doubt(
                _bare(column).str.contains(r"^[-+]?\d{1,3},\d{3}$"),
                column,
                "can be read in two ways.",
                "decimal",
                '","',
            )
    for column in columns:
        if (start := sheet.rows[column].head(2000)).str.contains(f"^{_grouped('.')}$").any() and _dots_may_group(start):
            sheet.doubt(
                pl.col(column).str.contains(".", literal=True), column, "can be read in two ways.", "decimal", '","'
            )
    return "."


def _dots_may_group(cells: pl.Series) -> bool:
    """Whether a column is like 987, 1.234: every dot could set off thousands, and whole numbers lie above the rest."""
    dotted = cells.str.contains(".", literal=True)
    whole, rest = (
        cells.filter(side).cast(pl.Float64, strict=False).fill_null(0).to_numpy() for side in (~dotted, dotted)
    )
    return (
        cells.filter(dotted).str.contains(f"^{_grouped('.')}$").all()
        and max(100, 2 * rest.max()) < whole.max(initial=0) < 999
    )


def read_numbers(sheet: Sheet, columns: list[str], predictors: list[str], decimal: str | None) -> Sheet:
    """Turn columns into floats. One of the `predictors` that holds mostly other things is dropped."""
    texts = [column for column in columns + predictors if sheet.rows[column].dtype == pl.String]
    decimal = decimal or _decimal_mark(sheet, texts)
    for column in columns + predictors:
        cells = sheet.rows[column]
        if column in texts:
            values = _from_text(cells, decimal)
        elif cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float32 if cells.dtype == pl.Float32 else pl.Float64)
        else:
            values = pl.Series(column, [None] * len(cells), pl.Float64)
        bad = values.is_null() & cells.is_not_null()
        if column in predictors and 2 * bad.sum() >= cells.count():
            sheet = Sheet(sheet.name, sheet.rows.drop(column))
            continue
        sheet.refuse(bad, column, "is not a number. Correct it, or leave the cell empty.")
        sheet = sheet.with_columns(values.set(~values.is_finite().fill_null(True), None))
    return sheet


def _from_text(cells: pl.Series, decimal: str) -> pl.Series:
    if decimal == "." and (plain := cells.cast(pl.Float64, strict=False)).null_count() == cells.null_count():
        return plain
    other, text = "," if decimal == "." else ".", _bare(cells.name)
    grouped = text.str.contains(rf"^{_grouped(other)}([{decimal}]\d*)?$")
    text = pl.when(grouped).then(text.str.replace_all(other, "", literal=True)).otherwise(text)
    return cells.to_frame().select(text.str.replace(decimal, ".", literal=True).cast(pl.Float64, strict=False))[:, 0]


def read_flag(sheet: Sheet, column: str) -> Sheet:
    word = pl.col(column).cast(pl.String).str.to_lowercase().replace("nan", None)
    sheet.refuse(~word.is_in(_YES + _NO), column, "is neither true nor false. Write true, false, 1 or 0.")
    return sheet.with_columns(word.is_in(_YES).cast(pl.Float32))
