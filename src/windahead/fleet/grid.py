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
from windahead.io.plausibility import SENTINELS, Remark, possible
from windahead.io.steps import Grid, commonest, refusal_of_time
from windahead.io.tables import FARM, FILE, Table

MAX_CELLS = 500_000_000  # stamps times farms


def on_one_grid(table: Table, farms: list[str], config: FleetConfig) -> tuple[Grid, Table, list[Remark]]:
    """The measurements on the fleet's step, with `time` as the end of each interval.

    A stamp within half a minute of the grid is moved there.
    """
    zone = config.timezone or "UTC"
    times = steps.on_the_minute(table.rows["time"].to_numpy())
    distinct = steps.distinct_times(times)
    if len(distinct) < 2 and not config.step:
        raise InputError(f"{table.files[0]} has readings at fewer than two times. Add the farms' history.")
    steps.refuse_stray_years(table, times, zone)
    lengths = _lengths(table, times, config)
    step = config.step or steps.latest_step(times, table.rows[FARM].to_numpy(), lengths)
    if step > clock.DAY:
        why = f"is one of readings {clock.spell(step)} apart. The step can be from a minute to a day."
        raise refusal_of_time(table, 0, zone, why)
    if (cells := (distinct[-1] - distinct[0]) // step * len(farms)) > MAX_CELLS:
        raise InputError(
            f"{table.files[0]}: this span, step and number of farms make {cells:,} readings, and the limit is "
            f"{MAX_CELLS:,}. Use a shorter history or a longer step."
        )

    ends = times + lengths if config.stamps == "start" else times
    on_step = lengths == step
    grid = steps.grid_of(ends, lengths, step, zone)
    if (off := on_step & ((ends - grid.phase) % step != 0)).any():
        why = f"is off the {clock.spell(step)} grid of the other readings. Correct or remove it."
        raise refusal_of_time(table, int(off.argmax()), zone, why)
    rows = table.rows.with_columns(time=ends)
    if on_step.all():
        return grid, Table(table.files, rows), []

    parts, remarks = [rows.filter(on_step)], []
    others = rows.with_columns(length=lengths).filter(~on_step)
    for (farm, length), part in others.partition_by(FARM, "length", as_dict=True).items():
        parts.append(_regridded(part.drop("length"), length, grid, config))
        detail = f"{part.height:,} readings are {clock.spell(length)} apart."
        remarks.append(Remark("other step", farms[farm], part.height, detail))
    return grid, Table(table.files, pl.concat(parts, how="diagonal_relaxed")), remarks


def step_of(table: Table, config: FleetConfig) -> int | None:
    """The step that readings show, for a fleet that states none. None if they show no usable one."""
    times, farm = steps.on_the_minute(table.rows["time"].to_numpy()), table.rows[FARM].to_numpy()
    step = steps.latest_step(times, farm, steps.intervals(times, farm, config.stamps))
    return step if 0 < step <= clock.DAY else None


def _lengths(table: Table, times: np.ndarray, config: FleetConfig) -> Int[np.ndarray, " row"]:
    """The seconds that each reading covers. Imports were brought to the stated step when they were stored."""
    farm = table.rows[FARM].to_numpy()
    is_imported = np.array([Path(name).name == IMPORTED for name in table.files])
    if not config.step or not is_imported.any():
        lengths = steps.intervals(times, farm, config.stamps, config.step)
    else:
        lengths = np.full_like(times, config.step)
        if (is_own := ~is_imported[table.rows[FILE].to_numpy()]).any():
            lengths[is_own] = steps.intervals(times[is_own], farm[is_own], config.stamps, config.step)
    return lengths if lengths.all() else np.full_like(times, commonest(np.diff(steps.distinct_times(times))))


def _regridded(rows: pl.DataFrame, length: int, grid: Grid, config: FleetConfig) -> pl.DataFrame:
    """One farm's final readings as means over the grid's intervals that they cover, known when the last of them was."""
    due = pl.col("time") + config.measurement_delay
    rows = rows.with_columns(received_at=pl.max_horizontal("time", pl.coalesce("^received_at$", due)))
    final = last_values(rows.sort("received_at", maintain_order=True), ["time"])
    marks_a_gap = pl.col("power_mw").is_in([float(mark) for mark in SENTINELS if mark < 0])
    final = final.filter(~marks_a_gap.fill_null(False)).with_columns(map(possible, final.columns))
    if final.is_empty():
        return final
    return steps.regridded(final, [FARM], length, grid, least_cover=1)
