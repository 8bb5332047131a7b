"""A fleet folder, or frames, to a Fleet.

`load_fleet` finds the tables, `assemble` puts the measurements on one grid, and `timeline_of` screens each table's
values and indexes them by when they arrived.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.arrivals import (
    ASSUMED_WEATHER_DELAY,
    assumes_delay,
    by_source,
    measurement_arrivals,
)
from windahead.fleet.fleet import Fleet
from windahead.fleet.grid import on_one_grid
from windahead.fleet.outages import Outages
from windahead.fleet.repeats import clash_error, duplicate_remarks
from windahead.fleet.sources import FleetSource, FolderSource, FrameSource
from windahead.fleet.timeline import Timeline, build_timeline
from windahead.fleet.variables import as_variables, column_behind
from windahead.fleet.weather_screen.screening import screened
from windahead.fleet.weather_screen.set_aside import SetAside, remarks_on
from windahead.io.config import FleetConfig
from windahead.io.ledger import journal
from windahead.io.ledger.state import is_format_1, is_stale
from windahead.io.places import file_of
from windahead.io.plausibility import Fault, Remark, refuse_impossible_amounts, screen
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, WEATHER, Schema
from windahead.io.tables import FARM, Table, capacity_of, one_row_each, read_farms, read_table
from windahead.progress import log

FleetLike = Fleet | PathLike | Mapping[str, object]
TableReader = Callable[[Schema], Table | None]  # gives None for a table that the fleet lacks


def load_fleet(fleet: FleetLike, *, weather: bool = True, strict: bool = True, since: int | None = None) -> Fleet:
    """Read and check a fleet, to look at it or to use it many times.

    The readings are put on one time grid. Impossible values become gaps, with a warning. Every row keeps the time at
    which it arrived, so that a forecast from a past origin sees only what was known then.

    Args:
        fleet: A fleet folder; or a mapping with pandas or Polars frames under `farms`, `measurements` and maybe
            `weather` and `outages`, and any keys of fleet.toml beside them. A `Fleet` is returned as it is.
        weather: False leaves the weather table unread.
        strict: Whether rows that disagree are refused at once. If not, they become faults, which stop training but
            not `check`.
        since: In seconds since 1970. Readings and weather that were old by then may be left out, to save time.

    Returns:
        The fleet in memory. `train`, `forecast`, `backtest` and the like take it in place of the folder.

    Raises:
        InputError: A table is missing or wrong. Its `file`, `row`, `column` and `value` say where.
    """
    if isinstance(fleet, Fleet):
        return fleet if weather else fleet.without_weather()
    source = _open(fleet)
    config = source.config
    farms = one_row_each(read_farms(source.sheets(FARMS), config))
    oldest_stamp = None if since is None else since - config.measurement_delay

    def read(schema: Schema) -> Table | None:
        if not source.has(schema) or (schema is WEATHER and not weather):
            return None
        table = read_table(source.sheets(schema, oldest_stamp), schema, config, farms["farm"].to_list())
        if oldest_stamp is None or schema is OUTAGES:
            return table
        return Table(table.files, table.rows.filter(pl.col("time") >= oldest_stamp))

    loaded = assemble(source.name, farms, read, config, Troubles("refuse" if strict else "report"))
    return loaded if weather else loaded.without_weather()


def _open(fleet: PathLike | Mapping[str, object]) -> FleetSource:
    source: FleetSource
    if isinstance(fleet, Mapping):
        source = FrameSource(fleet)
    else:
        folder = fleet_folder(fleet)
        bring_up_to_date(folder)
        source = FolderSource(folder, place=str(fleet))
    for schema in (FARMS, MEASUREMENTS):
        if not source.has(schema):
            raise no_table(source.place, schema)
    return source


def fleet_folder(path: PathLike) -> Path:
    """The folder that a user named, which must exist."""
    folder = Path(path).expanduser()
    if not folder.is_dir():
        message = f"{folder} is not a folder. Give a fleet folder; `windahead demo` writes an example."
        raise InputError(message, file=folder)
    return folder


def bring_up_to_date(folder: Path, migrate: bool = False) -> None:
    """Before reading a fleet: take back an import that broke off, and follow edits to the farms and fleet.toml.

    Mostly there is nothing to do, and then nothing is locked or written. A folder of format 1 is read as it is,
    unless `migrate`.
    """
    needs_work = journal.is_half_done(folder) or is_stale(folder) or (migrate and is_format_1(folder))
    if not needs_work:
        return
    if not os.access(folder, os.W_OK):
        raise InputError(
            f"The imported tables of {folder} must be merged again, and you may not write there. "
            f"Have its owner run `windahead imports {folder}`.",
            file=folder,
        )
    from windahead.io.ledger.opening import changing  # slow to import, and rarely needed

    with changing(folder):
        pass  # opening the ledger for a change does the work


def no_table(place: PathLike, schema: Schema) -> InputError:
    """The error for a fleet that lacks a table that it needs."""
    return InputError(
        f"{place} has no {schema.name} table. Add one (CSV, Parquet or xlsx) named {schema.name}, "
        f"with the columns {', '.join(schema.required)}, or use `windahead import`.",
        file=place,
    )


@dataclass
class Troubles:
    """What turns up while a fleet is read.

    Attributes:
        mode: What becomes of rows that arrived together and differ. "refuse" raises an error, and also logs remarks
            as warnings. "report", for `check`, makes them a fault, and also looks for duplicates. With "later wins",
            for the service, they are a remark.
        faults: What will stop any work that reads it.
        remarks: What is only odd.
        bad_weather: The weather runs that were set aside.
    """

    mode: Literal["refuse", "report", "later wins"] = "refuse"
    faults: list[Fault] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    bad_weather: list[SetAside] = field(default_factory=list)

    def add_remark(self, remark: Remark, warning: str) -> None:
        """Only a strict reading logs the warning. The others leave it to their caller to show the remarks."""
        self.remarks.append(remark)
        if self.mode == "refuse":
            log.warning(warning)

    def add_clash(self, error: InputError, arrival: int) -> None:
        if self.mode == "refuse":
            raise error
        if self.mode == "report":
            self.faults.append(Fault.of(arrival, error))
        else:
            self.remarks.append(Remark("clash", None, 1, str(error)))


def assemble(name: str, farms: pl.DataFrame, read: TableReader, config: FleetConfig, troubles: Troubles) -> Fleet:
    """A fleet from its tables, which are asked for one at a time so that each is freed before the next."""
    table = read(MEASUREMENTS)
    if table is None or not table.rows["power_mw"].count():
        raise _bad_power(table.files[0] if table else name, "there are no readings. Add the farms' history.")
    grid, table, remarks = on_one_grid(table, farms["farm"].to_list(), config)
    troubles.remarks += remarks
    measurements = measurement_timeline(table, farms, config, troubles)
    if np.isnan(measurements.column("power")).all():
        if troubles.faults:
            raise troubles.faults[0].error()
        raise _bad_power(table.files[0], "no reading is possible. Give power in MW, and check capacity_mw.")
    del table

    table = read(WEATHER)
    weather = weather_timelines(table, farms, config, troubles) if table else {}
    table = read(OUTAGES)
    if table:
        refuse_impossible_amounts(table, capacity_of(farms))
    outages = Outages.from_table(table, capacity_of(farms)) if table else Outages()
    fleet = Fleet(name, farms, config, grid, measurements, weather, outages)
    return replace(
        fleet, faults=tuple(troubles.faults), remarks=tuple(troubles.remarks), bad_weather=tuple(troubles.bad_weather)
    )


def _bad_power(table_name: str, problem: str) -> InputError:
    return InputError(f"{table_name}, column power_mw: {problem}", file=file_of(table_name), column="power_mw")


def measurement_timeline(table: Table, farms: pl.DataFrame, config: FleetConfig, troubles: Troubles) -> Timeline:
    """The timeline of readings that are on the grid, with `time` as the end of each interval."""
    advice = "Remove one, or say in a received_at column when the correction came."
    return timeline_of(table, measurement_arrivals(table, config), farms, troubles, advice)


def weather_timelines(
    table: Table, farms: pl.DataFrame, config: FleetConfig, troubles: Troubles, earlier: Table | None = None
) -> dict[str, Timeline]:
    """A timeline for each source in the weather table, without its bad runs, which are told with the `earlier` rows."""
    advice = "Remove one, or tell them apart by issued_at or source."
    timelines = {}
    earlier_by_source = by_source(earlier) if earlier else {}
    for source, part in by_source(table).items():
        passed, arrivals, set_aside = screened(part, earlier_by_source.get(source), source, farms.height, config)
        troubles.bad_weather += set_aside
        for remark in remarks_on(set_aside, farms["farm"].to_list(), config.timezone or "UTC"):
            troubles.add_remark(remark, warning=f"{remark.detail} Such weather is set aside.")
        if passed.rows.height:
            timelines[source] = timeline_of(passed, arrivals, farms, troubles, advice)
        if assumes_delay(part, source, config):
            detail = (
                f"fleet.toml has no weather_delay for the source '{source}', so its runs count as known "
                f"{clock.spell(ASSUMED_WEATHER_DELAY)} after their issue. State the true delay there."
            )
            troubles.add_remark(Remark("no weather delay", None, 1, detail), warning=detail)
    return timelines


def timeline_of(
    table: Table, arrivals: Int[np.ndarray, " row"], farms: pl.DataFrame, troubles: Troubles, advice: str
) -> Timeline:
    """The timeline of a table's variables, screened and in the forms that models read.

    Args:
        table: Rows for times and farms.
        arrivals: When each row arrived, in seconds since 1970.
        farms: The farms table.
        troubles: Is given what is wrong or odd.
        advice: What to tell the user about rows that arrived together and differ.
    """
    names = farms["farm"].to_list()
    variables = _screened_variables(table, arrivals, capacity_of(farms), troubles)

    def on_clash(earlier: int, later: int, variable: str) -> None:
        error = clash_error(table, earlier, later, column_behind(variable, table), names, advice)
        troubles.add_clash(error, int(arrivals[later]))

    faults_before = len(troubles.faults)
    times = table.rows["time"].to_numpy()
    timeline = build_timeline(times, table.rows[FARM].to_numpy(), arrivals, variables, len(names), on_clash)
    nothing_clashed = len(troubles.faults) == faults_before
    if troubles.mode == "report" and nothing_clashed:
        troubles.remarks += duplicate_remarks(table, arrivals, names)
    return timeline


def _screened_variables(
    table: Table, arrivals: Int[np.ndarray, " row"], capacity: np.ndarray, troubles: Troubles
) -> dict[str, np.ndarray]:
    variables: dict[str, np.ndarray] = {}
    for column in table.variables:
        if not table.rows[column].count():
            continue
        screened, faults, remarks = screen(table, column, arrivals, capacity)
        troubles.faults += faults
        for remark in remarks:
            troubles.add_remark(remark, warning=f"{remark.detail} Models take such values as gaps.")
        variables |= as_variables(table, column, screened, capacity)
    return variables
