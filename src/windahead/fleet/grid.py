"""The one time grid that a fleet's measurements lie on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet.tables import FARM, Table

LONGEST_GAP = 5 * 366 * clock.DAY
MAX_CELLS = 500_000_000  # stamps times farms


@dataclass(frozen=True)
class Grid:
    """The instants `phase + n * step`, in seconds."""

    step: int
    phase: int

    def floor(self, instant: int) -> int:
        return instant - (instant - self.phase) % self.step

    def ceil(self, instant: int) -> int:
        return self.floor(instant + self.step - 1)


def _commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def find_grid(table: Table, farms: list[str], zone: str) -> tuple[Grid, np.ndarray]:
    """The grid of the measurements, and their stamps on it. A stamp within half a minute of it is moved there."""
    given = table.rows["time"].to_numpy()
    times = (given + 30) // 60 * 60

    def refuse(index: int, why: str) -> InputError:
        return InputError(f"{table.place(index)}, column time: '{clock.show(given[index], zone)}' {why}")

    distinct = np.unique(times)
    if len(distinct) < 2:
        raise InputError(f"{table.files[0]} has readings at fewer than two times. Add the farms' history.")
    gaps = np.diff(distinct)
    if gaps.max() > LONGEST_GAP:
        stray = distinct[gaps.argmax() + (2 * gaps.argmax() >= len(gaps))]
        raise refuse(int((times == stray).argmax()), "lies more than five years from the rest. Correct its year.")
    if len(distinct) * len(farms) > MAX_CELLS:
        raise InputError(
            f"{table.files[0]}: {len(distinct):,} stamps for {len(farms):,} farms is over the limit of "
            f"{MAX_CELLS:,} readings. Use a shorter history or a longer step."
        )
    step = _step(table, times, farms) or _commonest(gaps)
    if step > clock.DAY:
        raise refuse(0, f"is one of readings {clock.spell(step)} apart. The step can be from a minute to a day.")
    grid = Grid(step, _commonest(times[:: max(1, len(times) // 99_991)] % step))
    if (off := (times - grid.phase) % step != 0).any():
        raise refuse(
            int(off.argmax()), f"is off the {clock.spell(step)} grid of the other readings. Correct or remove it."
        )
    return grid, times


def _step(table: Table, times: np.ndarray, farms: list[str]) -> int | None:
    """The usual distance between a farm's readings, which all farms must share."""
    gap = pl.col("time").unique().sort().diff().drop_nulls()
    usual = gap.mode().min()
    steps = (
        pl.DataFrame({FARM: table.rows[FARM], "time": times})
        .group_by(FARM)
        .agg(step=usual, steady=(gap.len() > 20) & (gap.min() == usual))
        .drop_nulls()
        .sort(FARM)
    )
    if steps.is_empty():
        return None
    step = _commonest(steps["step"].to_numpy())
    for farm, own, _ in steps.filter("steady", pl.col("step") != step).head(1).rows():
        raise InputError(
            f"{table.place(int((table.rows[FARM] == farm).arg_max() or 0))}, column time: '{farms[farm]}' reports "
            f"every {clock.spell(own)} and other farms every {clock.spell(step)}. Bring all farms to one step."
        )
    return step
