"""An export's cells as a long table: a row for each time and farm or turbine, under our names."""

import polars as pl

from windahead.errors import InputError, some, typed
from windahead.io.exports.columns import Columns
from windahead.io.exports.layout import LABELS, Layout
from windahead.io.exports.owners import Owners
from windahead.io.exports.quantities import Units, in_our_unit
from windahead.io.exports.times import dated_clock, time_texts
from windahead.io.schema import TIMES
from windahead.io.sheets import ROW, Sheet, tidied
from windahead.io.tables import as_text, name_key


def chosen_cells(columns: Columns, layout: Layout) -> Sheet:
    """The columns that are read, each named by its label, and the rows that pass the option `where`."""
    cells = columns.export.cells
    names = [index for name, index in layout.labels.items() if name not in TIMES] + list(layout.filters)
    values = [index for indices in layout.values.values() for index in indices]
    used = [
        *(layout.time.used if layout.time else []),
        *layout.labels.values(),
        *layout.dates.values(),
        *layout.filters,
        *values,
    ] or [0]
    chosen = {columns.label(index): cells.columns[:, index] for index in used}
    sheet = tidied(cells, chosen, list(map(columns.label, names)), cells.headings[used[0]])
    if layout.time and not layout.time.date:
        sheet = _first_table(sheet, columns, columns.label(layout.time.of_day[0]))
    if layout.time and len(layout.time.date) == 1 and layout.time.of_day:
        # A date may stand only in its day's first row.
        sheet = sheet.with_columns(pl.col(columns.label(layout.time.date[0])).forward_fill())
    for index, wanted in layout.filters.items():
        texts = as_text(sheet.rows[columns.label(index)])
        keys = set(map(name_key, wanted))
        spellings = [text for text in texts.drop_nulls().unique() if name_key(text) in keys]
        sheet = sheet.filter(texts.is_in(spellings))
        if sheet.rows.is_empty():
            found = some(texts.drop_nulls().unique(maintain_order=True))
            raise InputError(
                f"{typed('where')}: {cells.name} has no '{wanted[0]}' in column {texts.name}, but {found}.",
                file=columns.export.path,
                column=columns.headings[index],
                value=wanted[0],
                argument=typed("where"),
            )
    return sheet


def _first_table(sheet: Sheet, columns: Columns, of_day: str) -> Sheet:
    """A report for one day may go on with other tables, under titles of their own."""
    texts = sheet.rows[of_day].cast(pl.String)
    is_after_end = ~texts.str.contains(r"(?i)^(he ?|h)?\d").fill_null(False)
    if not is_after_end.any():
        return sheet
    end = sheet.rows[ROW][is_after_end.arg_true()[0]]
    columns.export.notices.append(f"{sheet.name}: the day's table ends before row {end}, and the rest is not read.")
    return sheet.filter(pl.col(ROW) < end)


def long_rows(sheet: Sheet, columns: Columns, layout: Layout, owners: Owners, units: Units) -> pl.DataFrame:
    """Times are still as the file spells them. Rows without any value are kept, so that silent turbines show."""
    keys = {name: pl.col(columns.label(index)) for name, index in layout.labels.items()}
    keys |= {name: dated_clock(columns, date, layout.labels[name]) for name, date in layout.dates.items()}
    keys |= {owner: pl.lit(name) for owner, name in owners.constant.items()}

    def value(name: str, index: int) -> pl.Expr:
        return in_our_unit(pl.col(columns.label(index)), name, units[index])

    if layout.time and layout.time.across:
        parts = [
            sheet.rows.select(ROW, value("power_mw", index), **keys, **time_texts(columns, layout.time, index))
            for index in layout.time.across
        ]
        return _with_names_as_text(pl.concat(parts, how="vertical_relaxed").sort(ROW, maintain_order=True))

    keys |= time_texts(columns, layout.time) if layout.time else {}
    owner = owners.by_heading
    wide = {
        name: indices for name, indices in layout.values.items() if owner and (len(indices) > 1 or name == "power_mw")
    }
    shared = [value(name, indices[0]) for name, indices in layout.values.items() if name not in wide]
    # A single column beside those of several farms holds for each; beside those of turbines, it is the farm's own.
    parts = []
    if not wide or (shared and owner == "turbine"):
        parts.append(sheet.rows.select(ROW, *shared, **keys))
    for_each = shared if owner == "farm" else []
    for name, indices in wide.items():
        for index, heading in zip(indices, _names_in_headings(columns, indices, len(wide) > 1), strict=True):
            own = keys | {str(owner): pl.lit(heading)}
            parts.append(sheet.rows.select(ROW, value(name, index), *for_each, **own))
    return _with_names_as_text(pl.concat(parts, how="diagonal_relaxed"))


def _names_in_headings(columns: Columns, indices: list[int], beside_other_values: bool) -> list[str]:
    """Each column's farm or turbine. Where the file has `A power` and `A wind`, both are of `A`."""
    names = [columns.name(index) or str(index + 1) for index in indices]
    if len(names) < 2 or all(map(columns.export.fleet.farm, names)):
        return names
    known = {name for turbines in columns.export.fleet.turbines.values() for name in turbines}
    if known.intersection(names):
        return names
    words = [name.replace("_", " ").split() for name in names]
    shared = set.intersection(*map(set, words))
    shortened = [" ".join(word for word in own if word not in shared) for own in words]
    is_better = beside_other_values or known.intersection(shortened) or all(map(columns.export.fleet.farm, shortened))
    return shortened if is_better and all(shortened) else names


def _with_names_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(as_text(rows[name]) for name in LABELS if name in rows.columns)
