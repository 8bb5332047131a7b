"""An export's columns about the plant: what is installed, what is available, and the limit."""

import re
from dataclasses import replace

import polars as pl

from windahead.io import valid_from
from windahead.io.exports.columns import Columns
from windahead.io.exports.headings import COMMISSIONED
from windahead.io.exports.layout import Layout
from windahead.io.exports.options import pairs
from windahead.io.exports.owners import Owners
from windahead.io.exports.quantities import Units
from windahead.io.places import file_error
from windahead.io.schema import IN_PERCENT, MEASUREMENTS
from windahead.io.sheets import Sheet
from windahead.io.tables import refuse_impossible_farms

_MOST_PERCENT = 110  # turbines overshoot their rating a little, and so do set-points


def keep_only_farms_own(columns: Columns, layout: Layout, owners: Owners) -> None:
    """Among readings, leave a capacity, a limit or a percentage unread unless it is that of one whole farm.

    A turbine's set-point mostly follows its own output, and a single column beside several farms' is their sum.
    """
    export = columns.export
    if export.schema is not MEASUREMENTS:
        return
    rows_are_turbines = layout.has("turbine") or "turbine" in owners.constant
    has_several_farms = owners.by_heading == "farm" and len(layout.values.get("power_mw", [])) > 1
    for name in ("capacity_mw", "limit_mw", "available_mw"):
        indices = layout.values.get(name, [])
        has_percent_sign = any(columns.unit(index) == "%" for index in indices)
        is_in_percent = has_percent_sign or pairs(export.options.unit).get(name) == "%"
        if not indices or (name == "available_mw" and not is_in_percent):
            continue
        is_of_turbines = rows_are_turbines or (owners.by_heading == "turbine" and len(indices) > 1)
        is_a_sum = has_several_farms and len(indices) == 1 and not is_in_percent
        if is_of_turbines or is_a_sum:
            columns.taken.difference_update(layout.values.pop(name))
            if name in pairs(export.options.column):
                export.notices.append(f"{export.name}: {name} is not read, since it is not that of one whole farm.")


def with_percents_apart(sheet: Sheet, layout: Layout, units: Units) -> Sheet:
    """An amount in percent of capacity gets a column of its own. It becomes MW when the imports are merged."""
    for name, percent in IN_PERCENT.items():
        is_in_percent = {units[index] == "%" for index in layout.values.get(name, [])}
        if len(is_in_percent) > 1:
            raise file_error(sheet.name, f"has {name} both in percent and as power. Give it in one of them.")
        if is_in_percent == {True}:
            is_impossible = ~pl.col(name).is_between(0, _MOST_PERCENT)
            sheet.refuse(is_impossible, name, "is not between 0 and 100% of the capacity. Correct it, or its unit.")
            sheet = replace(sheet, rows=sheet.rows.rename({name: percent}))
    return sheet


def check_farms(sheet: Sheet, columns: Columns, layout: Layout) -> None:
    """For a table of farms, while its rows' places are known."""
    refuse_impossible_farms(sheet)
    if not layout.has(valid_from.COLUMN):
        return
    sheet.filter(pl.col(valid_from.COLUMN).is_not_null().any().over("farm")).refuse_empty("capacity_mw")
    index = layout.labels[valid_from.COLUMN]
    if re.fullmatch(COMMISSIONED, columns.letters(index)) and sheet.rows["farm"].is_duplicated().any():
        why = (
            f"{sheet.name} has several rows for a farm. Each is taken as its whole capacity from its date on. "
            "If they are phases that add up, first write their running sums."
        )
        columns.export.questions.doubt("values", why)
