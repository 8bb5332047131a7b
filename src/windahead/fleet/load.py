"""A fleet folder, or frames, to a Fleet."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError, validated
from windahead.files import PathLike
from windahead.fleet.arrivals import (
    ASSUMED_WEATHER_DELAY,
    assumes_delay,
    by_source,
    measurement_arrivals,
    weather_arrivals,
)
from windahead.fleet.fleet import Fleet
from windahead.fleet.grid import on_one_grid
from windahead.fleet.outages import Outages
from windahead.fleet.timeline import Timeline, build_timeline
from windahead.io.config import FleetConfig
from windahead.io.folder import folder_config, table_files
from windahead.io.ledger import journal
from windahead.io.ledger.state import is_format_1, is_stale
from windahead.io.plausibility import Fault, Remark, screen
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, SCHEMAS, WEATHER, Schema
from windahead.io.sheets import Sheet, frame_sheet, read_sheets
from windahead.io.tables import FARM, Table, capacity_of, read_farms, read_table
from windahead.progress import log

FleetLike = Fleet | PathLike | Mapping[str, Any]


def load_fleet(fleet: FleetLike, *, weather: bool = True, strict: bool = True, since: int | None = None) -> Fleet:
    """Read and check a fleet.

    `fleet` is a folder, or a mapping with pandas or Polars frames under the tables' names and any keys of fleet.toml
    beside them. With `weather=False` the weather table is not read. With `strict=False`, rows that disagree
    become faults, which stop training but not `check`. With `since`, in seconds from 1970, readings and weather that
    were old by then may be left out.
    """
    if isinstance(fleet, Fleet):
        return fleet if weather else fleet.without_weather()
    if isinstance(fleet, Mapping):
        place, name, tables = "The fleet", "fleet", [schema.name for schema in SCHEMAS]
        config = validated(FleetConfig, {key: fleet[key] for key in fleet if key not in tables}, place)
        given = {schema: [fleet[schema.name]] for schema in SCHEMAS if fleet.get(schema.name) is not None}
    else:
        folder = fleet_folder(fleet)
        bring_up_to_date(folder)
        place, name, config = str(fleet), folder.resolve().name, folder_config(folder)
        given = {schema: table_files(folder, schema) for schema in SCHEMAS}
    for schema in (FARMS, MEASUREMENTS):
        if not given.get(schema):
            raise no_table(place, schema)
    since = since and since - config.measurement_delay

    def sheets(schema: Schema) -> list[Sheet]:
        if isinstance(fleet, Mapping):
            return [frame_sheet(given[schema][0], schema, f"The {schema.name} frame")]
        return [sheet for file in given[schema] for sheet in read_sheets(file, schema, config.encoding, since)]

    def table(schema: Schema) -> Table | None:
        if not given.get(schema) or (schema is WEATHER and not weather):
            return None
        read = read_table(sheets(schema), schema, config, farms["farm"].to_list())
        if since is None or schema is OUTAGES:
            return read
        return Table(read.files, read.rows.filter(pl.col("time") >= since))

    farms = read_farms(sheets(FARMS), config)
    return assemble(name, farms, table, config, Troubles("refuse" if strict else "report"))


@dataclass
class Troubles:
    """What turns up while a fleet is read. `clashes` says what becomes of rows that arrived together and differ."""

    clashes: Literal["refuse", "report", "later wins"] = "refuse"
    faults: list[Fault] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


def fleet_folder(path: PathLike) -> Path:
    if not (folder := Path(path).expanduser()).is_dir():
        raise InputError(f"{folder} is not a folder. Give a fleet folder; `windahead demo` writes an example.")
    return folder


def bring_up_to_date(folder: Path, migrate: bool = False) -> None:
    """Before reading a fleet: take back an import that broke off, and follow edits to the farms and fleet.toml.

    Mostly there is nothing to do, and then nothing is locked or written. A folder of format 1 is read as it is,
    unless `migrate`.
    """
    if journal.is_half_done(folder) or is_stale(folder) or (migrate and is_format_1(folder)):
        if not os.access(folder, os.W_OK):
            raise InputError(
                f"The imported tables of {folder} must be merged again, and you may not write there. "
                f"Have its owner run `windahead imports {folder}`."
            )
        from windahead.io.ledger.opening import changing  # slow to import, and rarely needed

        with changing(folder):
            pass


def no_table(place: PathLike, schema: Schema) -> InputError:
    return InputError(
        f"{place} has no {schema.name} table. Add one (CSV, Parquet or xlsx) named {schema.name}, "
        f"with the columns {', '.join(schema.required)}, or use `windahead import`."
    )


def assemble(
    name: str, farms: pl.DataFrame, read: Callable[[Schema], Table | None], config: FleetConfig, troubles: Troubles
) -> Fleet:
    """A fleet from its tables, which are asked for one at a time so that each is freed before the next."""
    if (table := read(MEASUREMENTS)) is None or not table.rows["power_mw"].count():
        place = table.files[0] if table else name
        raise InputError(f"{place}, column power_mw: there are no readings. Add the farms' history.")
    grid, table, remarks = on_one_grid(table, farms["farm"].to_list(), config)
    troubles.remarks += remarks
    measurements = measurement_timeline(table, farms, config, troubles)
    if np.isnan(measurements.values[measurements.variables.index("power")]).all():
        nothing = f"{table.files[0]}, column power_mw: no reading is possible. Give power in MW, and check capacity_mw."
        raise InputError(troubles.faults[0].message if troubles.faults else nothing)
    del table
    weather = weather_timelines(table, farms, config, troubles) if (table := read(WEATHER)) else {}
    outages = Outages.from_table(table, capacity_of(farms)) if (table := read(OUTAGES)) else Outages()
    return Fleet(
        name, farms, config, grid, measurements, weather, outages, tuple(troubles.faults), tuple(troubles.remarks)
    )


def measurement_timeline(table: Table, farms: pl.DataFrame, config: FleetConfig, troubles: Troubles) -> Timeline:
    """Of rows that are on the grid, with `time` as the end of each interval."""
    advice = "Remove one, or say in a received_at column when the correction came."
    return timeline_of(table, measurement_arrivals(table, config), farms, troubles, advice)


def weather_timelines(
    table: Table, farms: pl.DataFrame, config: FleetConfig, troubles: Troubles
) -> dict[str, Timeline]:
    advice = "Remove one, or tell them apart by issued_at or source."
    timelines = {}
    for source, part in by_source(table).items():
        timelines[source] = timeline_of(part, weather_arrivals(part, source, config), farms, troubles, advice)
        if assumes_delay(part, source, config):
            detail = (
                f"fleet.toml has no weather_delay for the source '{source}', so its runs count as known "
                f"{clock.spell(ASSUMED_WEATHER_DELAY)} after their issue. State the true delay there."
            )
            troubles.remarks.append(Remark("no weather delay", None, 1, detail))
            if troubles.clashes == "refuse":
                log.warning(detail)
    return timelines


def timeline_of(table: Table, arrivals: np.ndarray, farms: pl.DataFrame, troubles: Troubles, advice: str) -> Timeline:
    """The timeline of a table's variables, in the forms that models read."""
    times, farm, capacity = table.rows["time"].to_numpy(), table.rows[FARM].to_numpy(), capacity_of(farms)
    columns: dict[str, np.ndarray] = {}
    for name in table.variables:
        if not table.rows[name].count():
            continue
        values, faults, remarks = screen(table, name, arrivals, capacity)
        troubles.faults += faults
        troubles.remarks += remarks
        for remark in remarks if troubles.clashes == "refuse" else []:
            log.warning(f"{remark.detail} Models take such values as gaps.")
        if name == "power_mw":
            columns |= {name: table.rows[name].to_numpy(), "power": (values / capacity[farm]).clip(0, 1)}
        elif name == "available_mw":
            columns["available"] = values / capacity[farm]
        elif name.startswith("wind_direction"):
            angle = np.radians(values % 360)
            columns |= {f"{name}_sin": np.sin(angle), f"{name}_cos": np.cos(angle)}
        else:
            columns[name] = values

    def refuse(first: int, second: int, variable: str) -> None:
        name = next(name for name in (variable, f"{variable}_mw", variable[:-4]) if name in table.rows.columns)
        message = (
            f"{table.place(second)}, column {name}: '{table.rows[name][second]:g}' differs from "
            f"'{table.rows[name][first]:g}' in {table.place(first)}, though both are for "
            f"'{farms['farm'][int(farm[first])]}' at the same time. {advice}"
        )
        if troubles.clashes == "refuse":
            raise InputError(message)
        if troubles.clashes == "report":
            troubles.faults.append(Fault(int(arrivals[second]), message))
        else:
            troubles.remarks.append(Remark("clash", None, 1, message))

    faults_before = len(troubles.faults)
    timeline = build_timeline(times, farm, arrivals, columns, len(capacity), refuse)
    if troubles.clashes == "report" and len(troubles.faults) == faults_before:
        twins = (
            pl.DataFrame({"farm": farm, "time": times, "arrival": arrivals})
            .with_row_index()
            .filter(~pl.struct("farm", "time", "arrival").is_first_distinct())
        )
        for index, count, first in twins.group_by("farm", maintain_order=True).agg(pl.len(), pl.first("index")).rows():
            troubles.remarks.append(
                Remark(
                    "duplicates",
                    farms["farm"][index],
                    count,
                    f"{count:,} rows repeat others, first {table.place(first)}.",
                )
            )
    return timeline
