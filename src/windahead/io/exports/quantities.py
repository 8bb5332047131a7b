"""An export's values as numbers, and the unit of each column."""

import re

import polars as pl

from windahead.errors import Unsettled
from windahead.io import units
from windahead.io.exports.columns import Columns
from windahead.io.exports.layout import Layout, our_name
from windahead.io.exports.options import pairs
from windahead.io.numbers import decimal_mark, read_flag, read_numbers, shown_decimal_mark
from windahead.io.plausibility import SENTINELS
from windahead.io.schema import FARMS, MEASUREMENTS
from windahead.io.sheets import ROW, Sheet

Units = dict[int, str | None]  # by the position of a column; None for a quantity that has no unit
_UNIT_AFTER_NUMBER = r"\d ?([A-Za-z°%][A-Za-z/]*)$"
_BELOW_ONE = re.compile(r"0?[.,]\d")
_COMPASS = ("N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW", "NW", "NNW")
_BAD_QUALITY = r"^(bad|invalid|missing|error|fail)"
_MARKS_OF_GAPS = [*map(float, SENTINELS), -99.9, -999.9, -9999.9]
_LIKELY_READING_UP_TO = 999  # in the file's unit. A mark this low is taken for a reading, however often it comes.
_MAIN_VALUE = {MEASUREMENTS: "power_mw", FARMS: "capacity_mw"}  # what a unit without a name is for
_IMPLIED = {"direction": "degrees", "humidity": "%"}  # no one gives these in another unit without saying so


def choose_units(columns: Columns, layout: Layout) -> Units:
    export = columns.export
    first = _MAIN_VALUE.get(export.schema) or next(filter(units.kind_of, layout.values), "")
    told = {our_name(name, "unit", columns): unit for name, unit in pairs(export.options.unit, first).items()}
    typed_for = {our_name(name, "unit", columns) for name in pairs(export.given.unit, first)}
    chosen: Units = {}
    for name, indices in layout.values.items():
        kind = units.kind_of(name)
        option = units.checked(told[name], name) if name in told else None
        for index in indices:
            said = _said_unit(columns, name, index) if kind else None
            if said and option and said != option:
                said = export.file_or_option("unit", said, option, name in typed_for)
            chosen[index] = said or option or _IMPLIED.get(kind or "") or _usual_unit(columns, name, index)
            if kind and not chosen[index]:
                asked = "UNIT" if name == "power_mw" else f"{name}=UNIT"
                export.ask("unit", asked, f"{columns.label(index)} has no unit. One of {', '.join(units.UNITS[kind])}.")
    return chosen


def _usual_unit(columns: Columns, name: str, index: int) -> str | None:
    """For the farms table, whose narrow ranges would show another unit."""
    if name == "capacity_factor":
        return "fraction" if columns.mostly(index, _BELOW_ONE.match) else "%"
    return "m/s" if name == "cut_out_speed" else None


def _said_unit(columns: Columns, name: str, index: int) -> str | None:
    """The unit that the file gives a column: in its cells, its heading, a column of units, or the title."""
    fitting = units.UNITS[units.kind_of(name) or ""]
    said = [_unit_in_cells(columns, index), columns.unit(index)]
    if columns.headings[index].lower() == name and name != "capacity_factor":
        said.append(next(iter(fitting)))
    if name == "power_mw":
        for of_units in columns.headed("units?|uom|einheit|unité"):
            listed = {units.named(cell) for cell in columns.texts(of_units)}
            said.append(listed.pop() if len(listed) == 1 else None)
        said.append(columns.export.preamble.unit)
    return next((unit for unit in said if unit in fitting), None)


def _unit_in_cells(columns: Columns, index: int) -> str | None:
    """As in `1500 kW`. A cell with another unit than the first stays text, and is refused as no number."""
    suffixes = (re.search(_UNIT_AFTER_NUMBER, cell) for cell in columns.samples[index])
    return next((units.named(found[1]) for found in suffixes if found), None)


def read_values(sheet: Sheet, columns: Columns, layout: Layout) -> Sheet:
    """With the columns of values as floats, still in the file's units."""
    export = columns.export
    for index in [*layout.values.get("curtailed", []), *layout.values.get("metered", [])]:
        sheet = read_flag(sheet, columns.label(index))
    indices = [index for indices in layout.values.values() for index in indices]
    for name, own in layout.values.items():
        if units.kind_of(name) == "direction":
            sheet = sheet.with_columns(*(_from_compass(sheet.rows[columns.label(index)]) for index in own))
    for index in indices:
        unit = _unit_in_cells(columns, index)
        if unit:
            sheet = sheet.with_columns(pl.col(columns.label(index)).str.replace(rf"(?i) ?°?{re.escape(unit)}$", ""))

    labels = list(dict.fromkeys(map(columns.label, indices)))
    mark = export.given.decimal or shown_decimal_mark(sheet, labels)
    if mark and export.cells.separator:  # a workbook's numbers have no mark of their own
        export.learnt["decimal"] = mark
    mark = mark or export.options.decimal
    try:
        return read_numbers(sheet, labels, [], mark or decimal_mark(sheet, labels, export.cells.separator == ";"))
    except Unsettled as doubt:
        export.ask("decimal", ".|,", f"{doubt.cause} Give the mark that stands before a fraction.")
        return read_numbers(sheet, labels, [], ".")  # so that the times' questions are asked at once


def _from_compass(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    degrees = {point: str(round(360 * index / len(_COMPASS))) for index, point in enumerate(_COMPASS)}
    return cells.replace(degrees)


def without_bad_quality(sheet: Sheet, columns: Columns, layout: Layout) -> Sheet:
    """With a gap for power that is a logger's mark for none, such as -999, in whatever unit; or is flagged as bad."""
    export = columns.export
    flags = columns.headed("(data)?quality(flag)?|validity") if export.schema is MEASUREMENTS else []
    is_flagged = pl.lit(False)
    if flags:
        words = export.cells.columns[:, flags[0]].cast(pl.String).str.to_lowercase().str.contains(_BAD_QUALITY)
        is_flagged = pl.lit(words.fill_null(False).gather(sheet.rows[ROW] - export.cells.first_row))
    for label in map(columns.label, layout.values.get("power_mw", [])):
        power = pl.col(label)
        is_mark = power.is_in(_MARKS_OF_GAPS)
        # 9999 kW can be a true reading, but not the highest of a file over and over.
        is_top = power == power.max()
        is_repeated_top = is_top & (is_top.sum() > 1) & (power > _LIKELY_READING_UP_TO)
        marks_gap = is_mark & ((power < 0) | is_repeated_top)
        is_bad = sheet.rows.select((marks_gap | is_flagged) & power.is_not_null()).to_series().fill_null(False)
        cell = sheet.first_bad(is_bad, label)
        if cell:
            export.notices.append(f"{cell} is flagged as bad, or marks a gap ({is_bad.sum():,} in all). They are gaps.")
            sheet = sheet.with_columns(sheet.rows[label].set(is_bad, None))
    return sheet


def in_our_unit(values: pl.Expr, name: str, unit: str | None) -> pl.Expr:
    """Energy stays energy, in MWh, until the length of its interval is known."""
    factor, offset = units.UNITS[units.kind_of(name) or ""][unit] if unit else (1, 0)
    converted = values if (factor, offset) == (1, 0) else values.cast(pl.Float64) * factor + offset
    return converted.alias(name)
