"""A fleet folder, or frames, to a Fleet."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from windahead.errors import InputError, validated
from windahead.files import PathLike
from windahead.fleet.cells import SUFFIXES
from windahead.fleet.config import FleetConfig, read_config
from windahead.fleet.fleet import Fleet
from windahead.fleet.grid import on_one_grid
from windahead.fleet.outages import Outages
from windahead.fleet.quality import Fault, Remark, screen
from windahead.fleet.schema import FARMS, MEASUREMENTS, OUTAGES, SCHEMAS, WEATHER, Schema
from windahead.fleet.sheets import Sheet, frame_sheet, read_sheets
from windahead.fleet.tables import FARM, Table, read_farms, read_table
from windahead.fleet.timeline import Timeline, build_timeline
from windahead.progress import log

FleetLike = Fleet | PathLike | Mapping[str, Any]


def load_fleet(fleet: FleetLike, *, weather: bool = True, strict: bool = True) -> Fleet:
    """Read and check a fleet.

    `fleet` is a folder, or a mapping with pandas or Polars frames under the tables' names and any keys of fleet.toml
    beside them. With `weather=False` the weather table is not read. With `strict=False`, rows that disagree
    become faults, which stop training but not `check`.
    """
    if isinstance(fleet, Fleet):
        return fleet if weather else replace(fleet, weather={})
    schemas = [schema for schema in SCHEMAS if weather or schema is not WEATHER]
    if isinstance(fleet, Mapping):
        name, tables = "fleet", [schema.name for schema in SCHEMAS]
        config = validated(FleetConfig, {key: fleet[key] for key in fleet if key not in tables}, "The fleet")
        given = [schema for schema in schemas if fleet.get(schema.name) is not None]
        sheets = {schema: [frame_sheet(fleet[schema.name], schema, f"The {schema.name} frame")] for schema in given}
    else:
        folder = Path(fleet).expanduser()
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give a fleet folder; `windahead demo` writes an example.")
        name, config = folder.resolve().name, folder_config(folder)
        sheets = {
            s: [sheet for f in table_files(folder, s) for sheet in read_sheets(f, s, config.encoding)] for s in schemas
        }
    for schema in (FARMS, MEASUREMENTS):
        if not sheets.get(schema):
            place = "The fleet" if isinstance(fleet, Mapping) else fleet
            raise InputError(
                f"{place} has no {schema.name} table. Add one (CSV, Parquet or xlsx) named {schema.name}, "
                f"with the columns {', '.join(schema.required)}, or use `windahead import`."
            )
    return _assemble(name, sheets, config, Troubles(strict))


@dataclass
class Troubles:
    """What turns up while a fleet is read."""

    strict: bool = True
    faults: list[Fault] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)


def config_path(folder: Path) -> Path:
    """The folder's fleet.toml in any letter case, or where it would be."""
    return next((entry for entry in folder.glob("*") if entry.name.lower() == "fleet.toml"), folder / "fleet.toml")


def folder_config(folder: Path) -> FleetConfig:
    path = config_path(folder)
    return read_config(path) if path.exists() else FleetConfig()


def table_files(folder: Path, schema: Schema) -> list[Path]:
    """A table's files, without the hidden and lock files that other programs leave."""
    entries = [entry for entry in folder.glob("*") if entry.stem.strip().lower() == schema.name]
    files = sorted(file for entry in entries for file in (entry.rglob("*") if entry.is_dir() else [entry]))
    return [
        file
        for file in files
        if file.is_file()
        and file.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]


def _assemble(name: str, sheets: dict[Schema, list[Sheet]], config: FleetConfig, troubles: Troubles) -> Fleet:
    farms = read_farms(sheets[FARMS], config)
    names, capacity = farms["farm"].to_list(), farms["capacity_mw"].to_numpy().astype(np.float32)

    table = read_table(sheets.pop(MEASUREMENTS), MEASUREMENTS, config, names)
    if not table.rows["power_mw"].count():
        raise InputError(f"{table.files[0]}, column power_mw: there are no readings. Add the farms' history.")
    grid, table, remarks = on_one_grid(table, names, config)
    troubles.remarks += remarks
    times = table.rows["time"].to_numpy()
    arrivals = times + config.measurement_delay
    if "received_at" in table.rows.columns:
        arrivals = np.maximum(table.rows["received_at"].fill_null(pl.Series(arrivals)).to_numpy(), times)
    advice = "Remove one, or say in a received_at column when the correction came."
    measurements = timeline_of(table, times, arrivals, farms, troubles, advice)

    if np.isnan(measurements.values[measurements.variables.index("power")]).all():
        nothing = f"{table.files[0]}, column power_mw: no reading is possible. Give power in MW, and check capacity_mw."
        raise InputError(troubles.faults[0].message if troubles.faults else nothing)

    weather = {}
    if sheets.get(WEATHER):
        table = read_table(sheets.pop(WEATHER), WEATHER, config, names)
        for source, part in _sources(table).items():
            advice = "Remove one, or tell them apart by issued_at or source."
            arrivals = _weather_arrivals(part, source, config)
            weather[source] = timeline_of(part, part.rows["time"].to_numpy(), arrivals, farms, troubles, advice)

    outages = Outages()
    if sheets.get(OUTAGES):
        outages = Outages.from_table(read_table(sheets[OUTAGES], OUTAGES, config, names), capacity)
    return Fleet(
        name, farms, config, grid, measurements, weather, outages, tuple(troubles.faults), tuple(troubles.remarks)
    )


def _sources(table: Table) -> dict[str, Table]:
    if "source" not in table.rows.columns:
        return {"weather": table} if table.rows.height else {}
    rows = table.rows.with_columns(pl.col("source").fill_null("weather").str.to_lowercase())
    parts = rows.partition_by("source", as_dict=True)
    return {source: Table(table.files, parts[source,]) for (source,) in sorted(parts)}


def _weather_arrivals(table: Table, source: str, config: FleetConfig) -> np.ndarray:
    """A row's own `received_at`; else by its issue time and the delay, or by how far ahead it was known."""
    if "received_at" not in table.rows.columns:
        return _usual_arrivals(table, source, config)
    received = table.rows["received_at"].clone()
    if received.has_nulls():
        rest = Table(table.files, table.rows.filter(received.is_null()))
        received.scatter(received.is_null().arg_true(), _usual_arrivals(rest, source, config))
    return table.rows.select(pl.max_horizontal(pl.lit(received), "^issued_at$"))[:, 0].to_numpy()


def _usual_arrivals(table: Table, source: str, config: FleetConfig) -> np.ndarray:
    delay = config.weather_delay
    if isinstance(delay, dict):
        delays = {name.lower(): seconds for name, seconds in delay.items()}
        if source not in delays:
            raise InputError(f"fleet.toml: weather_delay has no entry for the source '{source}'. Add one.")
        delay = delays[source]
    issued = table.issued
    if not issued.has_nulls():
        return issued.to_numpy() + delay
    if config.weather_known_ahead is None:
        raise InputError(
            f"{table.place(issued.is_null().arg_true()[0])} has no column issued_at, so this may be a record of what "
            "happened, which would make any backtest look wonderful. Add the time when each forecast was issued, or "
            'say in fleet.toml how far ahead it was known: weather_known_ahead = "24h".'
        )
    return (issued + delay).fill_null(table.rows["time"] - config.weather_known_ahead).to_numpy()


def timeline_of(
    table: Table, times: np.ndarray, arrivals: np.ndarray, farms: pl.DataFrame, troubles: Troubles, advice: str
) -> Timeline:
    """The timeline of a table's variables, in the forms that models read."""
    farm, capacity = table.rows[FARM].to_numpy(), farms["capacity_mw"].to_numpy().astype(np.float32)
    columns: dict[str, np.ndarray] = {}
    for name in table.variables:
        if not table.rows[name].count():
            continue
        values, faults, remarks = screen(table, name, arrivals, capacity)
        troubles.faults += faults
        troubles.remarks += remarks
        for remark in remarks if troubles.strict else []:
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
        if troubles.strict:
            raise InputError(message)
        troubles.faults.append(Fault(int(arrivals[second]), message))

    faults_before, timeline = (
        len(troubles.faults),
        build_timeline(times, farm, arrivals, columns, len(capacity), refuse),
    )
    if not troubles.strict and len(troubles.faults) == faults_before:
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
