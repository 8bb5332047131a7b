"""Parsing one export from end to end."""

from dataclasses import dataclass, field, replace

import polars as pl

from windahead import clock
from windahead.errors import some, typed
from windahead.io import units
from windahead.io.exports import plant, reshape, times
from windahead.io.exports.columns import Columns
from windahead.io.exports.export import Export
from windahead.io.exports.intervals import as_mean_power
from windahead.io.exports.layout import Layout, choose_layout
from windahead.io.exports.outages import outage_rows
from windahead.io.exports.owners import choose_owners
from windahead.io.exports.quantities import Units, choose_units, read_values, without_bad_quality
from windahead.io.exports.questions import options_named
from windahead.io.places import file_error
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES
from windahead.io.sheets import Sheet

_MOST_TIME_COLUMNS = 6  # from the year to the second


@dataclass(frozen=True)
class ParsedTable:
    """One table's rows, and how they were read: `columns` says where each came from, and `steps` are in seconds.

    Measurements have `time` as the end of their interval, and its seconds in `interval`. `turbines` has the farm and
    name of each turbine in the file, even if it has no values. `selection` tells which of the file's cells were read.
    """

    name: str
    rows: pl.DataFrame = field(repr=False)
    columns: dict[str, str]
    unread: list[str]
    zone: str | None
    stamps: str | None
    steps: list[int]
    turbines: list[tuple[str, str]]
    selection: list[object]


def parse(export: Export) -> ParsedTable | None:
    """None if the export has questions. As much as can be is read even then, so that all are asked at once."""
    columns = Columns(export)
    layout = choose_layout(columns)
    owners = choose_owners(columns, layout)
    plant.keep_only_farms_own(columns, layout, owners)
    export.has_capacity = layout.has("capacity_mw")
    chosen_units = choose_units(columns, layout)
    if "time" in export.schema.required and not layout.time:
        return None

    sheet = read_values(reshape.chosen_cells(columns, layout), columns, layout)
    sheet = without_bad_quality(sheet, columns, layout)
    rows = reshape.long_rows(sheet, columns, layout, owners, chosen_units)
    rows = _without_totals(rows, export)
    turbines = _turbines(rows)
    sheet = _with_values(replace(sheet, rows=rows), export, layout)
    if "start" in sheet.rows.columns and "end" not in sheet.rows.columns:
        sheet = times.split_ranges(sheet, "start", "end")
    sheet, timing = times.read_instants(sheet, columns, layout)
    if export.questions.open:
        return None
    if sheet.rows.is_empty():
        raise file_error(export.name, "has no row whose time can be told. Export a longer span.")

    sheet = plant.with_percents_apart(sheet, layout, chosen_units)
    if export.schema is FARMS:
        plant.check_farms(sheet, columns, layout)
    is_outages = export.schema is OUTAGES
    rows = outage_rows(sheet, columns, layout) if is_outages else _wind_from_components(sheet.rows, export)
    if layout.has("lead_hours"):
        rows = _with_leads(rows, bool(layout.time and layout.time.is_issue))
    if export.schema is MEASUREMENTS:
        rows = as_mean_power(rows, timing, _energy_headings(columns, layout, chosen_units), export)
    if export.questions.open:
        return None
    steps = rows["interval"].unique().sort().to_list() if "interval" in rows.columns else []
    unread = [columns.headings[index] for index in columns.free() if columns.headings[index]]
    read_from = _read_from(columns, layout, chosen_units) | {
        owner: f"'{name}'" for owner, name in owners.constant.items()
    }
    selection: list[object] = [sorted(layout.values.get("power_mw", [])), sorted(layout.filters.items())]
    return ParsedTable(
        name=export.name,
        rows=rows,
        columns=read_from,
        unread=unread,
        zone=timing.zone,
        stamps=timing.stamps if steps else None,
        steps=steps,
        turbines=turbines,
        selection=selection,
    )


def _with_values(sheet: Sheet, export: Export, layout: Layout) -> Sheet:
    """Without the times that have no value. Each row that is left must say whose it is."""
    if layout.time and layout.values:
        measured = [name for name in layout.values if name not in ("lead_hours", "capacity_mw")] or ["lead_hours"]
        sheet = sheet.filter(pl.any_horizontal(pl.col(measured).is_not_null()))
    if sheet.rows.is_empty():
        raise file_error(export.name, f"has no values in the chosen columns. Check {options_named('power', 'where')}.")
    if "farm" in sheet.rows.columns:
        sheet.refuse_empty("farm")
    if layout.has("turbine") and export.schema is not OUTAGES:
        sheet.refuse_empty("turbine")
    return sheet


def _without_totals(rows: pl.DataFrame, export: Export) -> pl.DataFrame:
    """A sum that stands among the turbines or farms would count everything twice."""
    owner = "turbine" if "turbine" in rows.columns else "farm"
    if owner not in rows.columns:
        return rows
    names = rows[owner].drop_nulls().unique(maintain_order=True).to_list()
    totals = [name for name in names if units.is_total(name) and not (owner == "farm" and export.fleet.farm(name))]
    if not totals or len(totals) == len(names):
        return rows
    export.notices.append(f"{export.name}: {some(totals)} is taken for a sum of the others, and left out.")
    return rows.filter(~pl.col(owner).is_in(totals).fill_null(False))


def _turbines(rows: pl.DataFrame) -> list[tuple[str, str]]:
    if "turbine" not in rows.columns or "farm" not in rows.columns:
        return []
    return rows.select("farm", "turbine").drop_nulls().unique(maintain_order=True).rows()


def _with_leads(rows: pl.DataFrame, is_issue: bool) -> pl.DataFrame:
    """From a column of leads and one of times. Those are issue times if they stay the same while the leads count up."""
    lead = (pl.col("lead_hours") * clock.HOUR).round().cast(pl.Int64)
    if "issued_at" not in rows.columns:
        next_lead = rows.filter(pl.col("lead_hours").diff() > 0)
        stays = rows.select((pl.col("time").diff() == 0).filter(pl.col("lead_hours").diff() > 0).sum()).item()
        if is_issue or 2 * stays > next_lead.height:
            rows = rows.with_columns(issued_at="time", time=pl.col("time") + lead)
        else:
            rows = rows.with_columns(issued_at=pl.col("time") - lead)
    return rows.drop("lead_hours").drop_nulls(["time", "issued_at"])


def _wind_from_components(rows: pl.DataFrame, export: Export) -> pl.DataFrame:
    for eastward in (name for name in rows.columns if name.startswith("wind_u")):
        northward = eastward.replace("_u", "_v")
        height = eastward.removeprefix("wind_u")
        if northward not in rows.columns:
            option = typed("column", f"{northward}=COLUMN")
            raise file_error(export.name, f"has {eastward} but no {northward}. Give it with {option}.")
        u = pl.col(eastward)
        v = pl.col(northward)
        rows = rows.with_columns(
            (u**2 + v**2).sqrt().alias(f"wind_speed{height}"),
            (pl.arctan2(-u, -v).degrees() % 360).alias(f"wind_direction{height}"),
        )
    return rows.drop(pl.selectors.starts_with("wind_u", "wind_v"))


def _energy_headings(columns: Columns, layout: Layout, chosen_units: Units) -> list[str]:
    power = layout.values["power_mw"]
    energy = [index for index in power if units.is_energy(chosen_units[index])]
    if 0 < len(energy) < len(power):
        raise file_error(
            columns.export.name,
            f"has columns of power and columns of energy. Choose one kind with {options_named('power')}.",
        )
    return [columns.headings[index] for index in energy]


def _read_from(columns: Columns, layout: Layout, chosen_units: Units) -> dict[str, str]:
    """For each of our columns, the file's columns and units that it was read from."""
    read_from = {}
    if layout.time:
        title = [] if layout.time.date else ["the title's date"]
        read_from["time"] = some([*title, *map(columns.label, layout.time.used)], _MOST_TIME_COLUMNS)
    read_from |= {name: columns.label(index) for name, index in layout.labels.items()}
    for name, indices in layout.values.items():
        found = "/".join(sorted(filter(None, {chosen_units[index] for index in indices})))
        read_from[name] = some(map(columns.label, indices)) + (f" in {found}" if found else "")
    return read_from
