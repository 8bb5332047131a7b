"""The one time grid that a fleet's measurements lie on."""

from pathlib import Path

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock
from windahead.errors import InputError
from windahead.io import steps
from windahead.io.config import FleetConfig
from windahead.io.folder import IMPORTED
from windahead.io.ledger.overlay import last_values
from windahead.io.places import file_of
from windahead.io.plausibility import SENTINELS, Remark, possible
from windahead.io.steps import Grid, commonest
from windahead.io.tables import FARM, FILE, Table

MOST_READINGS = 500_000_000  # stamps times farms, to bound the memory


def on_one_grid(table: Table, farms: list[str], config: FleetConfig) -> tuple[Grid, Table, list[Remark]]:
    """Bring the measurements onto the fleet's step. A stamp within half a minute of the grid is moved there.

    Args:
        table: The measurements, as stamped in the user's files.
        farms: The names of the fleet's farms.
        config: May state the step, and says whether a stamp starts or ends its interval.

    Returns:
        The grid; the table, with `time` as the end of each interval; and a remark on each farm that had another step.
    """
    zone = config.timezone or "UTC"
    times = steps.on_the_minute(table.rows["time"].to_numpy())
    distinct = steps.distinct_times(times)
    if len(distinct) < 2 and not config.step:
        name = table.files[0]
        message = f"{name} has readings at fewer than two times. Add the farms' history."
        raise InputError(message, file=file_of(name), column="time")
    steps.refuse_stray_years(table, times, zone)

    lengths = _lengths(table, times, config)
    step = config.step or steps.latest_step(times, table.rows[FARM].to_numpy(), lengths)
    if step > clock.DAY:
        problem = f"is one of readings {clock.spell(step)} apart. The step can be from a minute to a day."
        raise _bad_time(table, 0, zone, problem)
    _check_size(table, readings=(distinct[-1] - distinct[0]) // step * len(farms))

    ends = times + lengths if config.stamps == "start" else times
    grid = steps.grid_of(ends, lengths, step, zone)
    has_the_step = lengths == step
    is_stray = has_the_step & ((ends - grid.phase) % step != 0)
    if is_stray.any():
        problem = f"is off the {clock.spell(step)} grid of the other readings. Correct or remove it."
        raise _bad_time(table, int(is_stray.argmax()), zone, problem)

    rows = table.rows.with_columns(time=ends)
    if has_the_step.all():
        return grid, Table(table.files, rows), []
    on_other_steps = rows.with_columns(length=lengths).filter(~has_the_step)
    regridded, remarks = _from_other_steps(on_other_steps, farms, grid, config)
    rows = pl.concat([rows.filter(has_the_step), *regridded], how="diagonal_relaxed")
    return grid, Table(table.files, rows), remarks


def step_of(table: Table, config: FleetConfig) -> int | None:
    """The step in seconds that readings show, for a fleet that states none. None if they show no usable one."""
    times = steps.on_the_minute(table.rows["time"].to_numpy())
    farm = table.rows[FARM].to_numpy()
    lengths = steps.intervals(times, farm, config.stamps)
    step = steps.latest_step(times, farm, lengths)
    return step if 0 < step <= clock.DAY else None


def _bad_time(table: Table, index: int, zone: str, problem: str) -> InputError:
    shown = clock.show(table.rows["time"][index], zone)
    return table.error(index, "time", f"'{shown}' {problem}", shown)


def _check_size(table: Table, readings: int) -> None:
    if readings > MOST_READINGS:
        name = table.files[0]
        raise InputError(
            f"{name}: this span, step and number of farms make {readings:,} readings, and the limit is "
            f"{MOST_READINGS:,}. Use a shorter history or a longer step.",
            file=file_of(name),
        )


def _lengths(table: Table, times: Int[np.ndarray, " row"], config: FleetConfig) -> Int[np.ndarray, " row"]:
    """The seconds that each reading covers. Imports were brought to the stated step when they were stored."""
    farm = table.rows[FARM].to_numpy()
    file_is_imported = np.array([Path(name).name == IMPORTED for name in table.files])
    if config.step and file_is_imported.any():
        lengths = np.full_like(times, config.step)
        is_own = ~file_is_imported[table.rows[FILE].to_numpy()]
        if is_own.any():
            lengths[is_own] = steps.intervals(times[is_own], farm[is_own], config.stamps, config.step)
    else:
        lengths = steps.intervals(times, farm, config.stamps, config.step)
    if lengths.all():
        return lengths
    # The farms' own series show no length, so the spacing of all stamps together must.
    return np.full_like(times, commonest(np.diff(steps.distinct_times(times))))


def _from_other_steps(
    rows: pl.DataFrame, farms: list[str], grid: Grid, config: FleetConfig
) -> tuple[list[pl.DataFrame], list[Remark]]:
    """Readings whose `length` is not the grid's step, on the grid: a part and a remark for each farm and length."""
    parts = []
    remarks = []
    for (farm, length), readings in rows.partition_by(FARM, "length", as_dict=True).items():
        parts.append(_means_of_fully_covered_steps(readings.drop("length"), length, grid, config))
        detail = f"{readings.height:,} readings are {clock.spell(length)} apart."
        remarks.append(Remark("other step", farms[farm], readings.height, detail))
    return parts, remarks


def _means_of_fully_covered_steps(rows: pl.DataFrame, length: int, grid: Grid, config: FleetConfig) -> pl.DataFrame:
    """One farm's final readings as means over the grid's intervals, each known when the last of its readings was.

    An interval that the readings do not wholly cover is left out. Of power, only marks like -999 are dropped first:
    any other impossible value must reach the fleet's screen, which reports it.
    """
    usual_arrival = pl.col("time") + config.measurement_delay
    arrival = pl.coalesce("^received_at$", usual_arrival)  # as a pattern, the column may be absent
    rows = rows.with_columns(received_at=pl.max_horizontal("time", arrival))
    final = last_values(rows.sort("received_at", maintain_order=True), ["time"])

    marks_a_gap = pl.col("power_mw").is_in([float(mark) for mark in SENTINELS if mark < 0])
    final = final.filter(~marks_a_gap.fill_null(False))
    final = final.with_columns(possible(name) for name in final.columns)
    if final.is_empty():
        return final
    return steps.regridded(final, [FARM], length, grid, least_cover=1)
