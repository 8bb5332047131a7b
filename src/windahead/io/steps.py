"""How long readings' intervals are, and readings brought from one step to another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from windahead import clock
from windahead.errors import InputError
from windahead.io.tables import Table

LONGEST_GAP = 5 * 366 * clock.DAY  # between a table's times. A longer one is taken for a mistyped year.
_LONGEST_GAP_INTO_FUTURE = 60 * clock.DAY
STEADY_GAPS = 24  # equal gaps in a row, which show a step and not a run of lost readings
_COMMON = 0.1  # of a farm's gaps: a shorter gap that is this common is its step, and the usual one is thinning
_FEWEST_SURE_GAPS = 20  # between a farm's readings, to give it a step of its own
_SAMPLE_ROWS = 1_000_000  # of a long table, which show each farm's step as well as all would
_SAMPLED_PER_FARM = 50  # rows that each farm must have in that sample, or else all rows are used
_PHASE_SAMPLE = 99_991  # rows; a prime, so that the sample does not follow a pattern in the rows


@dataclass(frozen=True)
class Grid:
    """The instants `phase + n * step`, in seconds."""

    step: int
    phase: int

    def floor(self, instant: int) -> int:
        return instant - (instant - self.phase) % self.step

    def ceil(self, instant: int) -> int:
        return self.floor(instant + self.step - 1)


def local_grid(step: int, zone: str, instant: int) -> Grid:
    """The grid that meets midnight in `zone`, as its clocks stood at `instant`."""
    return Grid(step, -clock.utc_offset(instant, zone) % step)


def grid_of(ends: np.ndarray, lengths: np.ndarray, step: int, zone: str) -> Grid:
    """The grid that most readings of that step lie on or, if there are none, the one that meets local midnight."""
    on_step = ends[lengths == step]
    if not len(on_step):
        return local_grid(step, zone, int(ends[-1]))
    return Grid(step, commonest(on_step[:: 1 + len(on_step) // _PHASE_SAMPLE] % step))


def commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def distinct_times(times: np.ndarray) -> Int[np.ndarray, " time"]:
    """In order. Hashing first is much quicker than NumPy's sort of all rows."""
    return pl.Series(times).unique().sort().to_numpy()


def on_the_minute(times: np.ndarray) -> np.ndarray:
    return (times + 30) // 60 * 60


def intervals(
    times: Int[np.ndarray, " row"], farm: Int[np.ndarray, " row"], stamps: str, stated_step: int | None = None
) -> Int[np.ndarray, " row"]:
    """The length of each reading's interval in seconds, or 0 if it cannot be told.

    Farms may have steps of their own, and a step may change over time. But readings that become sparser by a whole
    factor, as from 15 minutes to 30, are a thinned feed: they keep their length, and have gaps between them.
    """
    steps, is_sure = _farms_steps(times, farm)
    distinct = distinct_times(times)
    steady = _steady_steps(distinct, stamps, stated_step)
    if steady is not None:
        sure_steps = np.where(is_sure, steps, 0)
        return np.maximum(steady[np.searchsorted(distinct, times)], sure_steps[farm])
    if not steps.any():
        return np.full_like(times, stated_step or 0)
    usual = commonest(steps[is_sure if is_sure.any() else steps > 0])
    if stated_step and usual % stated_step == 0 and not is_sure.any():
        usual = stated_step
    return np.where(is_sure, steps, usual)[farm]


def latest_step(times: np.ndarray, farm: np.ndarray, lengths: np.ndarray) -> int:
    """The length that most farms' newest readings have."""
    if lengths.min() == lengths.max():
        return int(lengths[0])
    rows = pl.DataFrame({"farm": farm, "time": times, "length": lengths})
    newest = rows.group_by("farm").agg(pl.col("length").get(pl.col("time").arg_max()))
    return commonest(newest["length"].to_numpy())


def _steady_steps(distinct: np.ndarray, stamps: str, stated_step: int | None) -> Int[np.ndarray, " time"] | None:
    """The step at each of the distinct times, if the gaps between them were steady at more than one length.

    Stretches with gaps of 60, 15 and 30 minutes give 60, 15 and 15: the last is thinned, unless 30 is the stated step.
    """
    gaps = pl.Series(distinct).diff().shift(-1 if stamps == "start" else 0)
    runs = gaps.rle().struct.unnest()
    runs = runs.select("len", step=pl.when(pl.col("len") >= STEADY_GAPS).then("value"))
    if runs["step"].drop_nulls().n_unique() < 2:
        return None
    runs = runs.with_columns(pl.col("step").forward_fill().backward_fill())
    stretch = pl.col("step").rle_id().alias("stretch")
    stretches = runs.group_by(stretch, maintain_order=True).agg(pl.first("step"), pl.sum("len"))
    steps: list[int] = []
    for gap in stretches["step"]:
        if not steps or gap % steps[-1]:
            steps.append(gap)
        elif stated_step and gap % stated_step == 0:
            steps.append(max(steps[-1], stated_step))
        else:
            steps.append(steps[-1])
    return np.repeat(steps, stretches["len"])


def _farms_steps(times: np.ndarray, farm: np.ndarray) -> tuple[Int[np.ndarray, " farm"], Bool[np.ndarray, " farm"]]:
    """Each farm's usual distance between readings, and whether that is sure: it has many, and none closer."""
    farms = int(farm.max()) + 1
    sample = slice(None)
    if len(times) > 2 * _SAMPLE_ROWS and np.bincount(farm[:_SAMPLE_ROWS], minlength=farms).min() >= _SAMPLED_PER_FARM:
        sample = slice(_SAMPLE_ROWS)
    rows = pl.DataFrame({"farm": farm[sample], "time": times[sample]})
    gaps = rows.group_by("farm").agg(gap=pl.col("time").unique().sort().diff().drop_nulls()).explode("gap")
    counts = gaps.drop_nulls().group_by("farm", "gap").len().sort("gap")

    gap = pl.col("gap")
    count = pl.col("len")
    shortest = gap.first()
    usual = gap.get(count.arg_max())
    is_thinned = (gap % shortest == 0).all() & (count.first() > 1 + _COMMON * count.sum())
    step = pl.when(is_thinned).then(shortest).otherwise(usual)
    found = counts.group_by("farm").agg(step=step, sure=(count.sum() > _FEWEST_SURE_GAPS) & (shortest == step))
    steps = np.zeros(farms, int)
    is_sure = np.zeros(farms, bool)
    steps[found["farm"]] = found["step"]
    is_sure[found["farm"]] = found["sure"]
    return steps, is_sure


def refuse_stray_years(table: Table, times: np.ndarray, zone: str) -> None:
    distinct = distinct_times(times)
    gaps = np.diff(distinct)
    ends_in_future = distinct[1:] > clock.now() + clock.DAY
    is_wide = (gaps > LONGEST_GAP) | (ends_in_future & (gaps > _LONGEST_GAP_INTO_FUTURE))
    if is_wide.any():
        before = int(is_wide.argmax())
        stray = distinct[before + 1] if 2 * before >= len(gaps) - 1 else distinct[before]  # the side with fewer times
        where = (
            "more than five years from the rest" if gaps[before] > LONGEST_GAP else "in the future, far from the rest"
        )
        raise refusal_of_time(table, int((times == stray).argmax()), zone, f"lies {where}. Correct its year.")


def refusal_of_time(table: Table, index: int, zone: str, why: str) -> InputError:
    """The error for the time in one of a table's rows, which it shows on the clock of `zone`."""
    shown = clock.show(table.rows["time"][index], zone)
    return table.error(index, "time", f"'{shown}' {why}", shown)


def averaged(name: str) -> pl.Expr:
    """A column over several rows: directions as vectors, a flag if any row has it, and bookkeeping by the latest."""
    if name.startswith("wind_direction"):
        angle = pl.col(name).radians()
        return (pl.arctan2(angle.sin().mean(), angle.cos().mean()).degrees() % 360).alias(name)
    if name in ("curtailed", "received_at") or name.startswith("#"):
        return pl.col(name).max()
    return pl.col(name).mean()


def regridded(rows: pl.DataFrame, by: Sequence[str], interval: int, grid: Grid, least_cover: float) -> pl.DataFrame:
    """Readings of one length as means over the grid's intervals, which keeps their energy.

    `time` is the end of an interval, and `by` names the columns that tell series apart. An interval of the grid is left
    out if the readings cover less than the fraction `least_cover` of it.
    """
    time = pl.col("time")
    # Each reading is cut into the longest pieces that no edge of the grid runs through.
    piece = int(np.gcd.reduce(rows["time"].to_numpy() - grid.phase, initial=math.gcd(interval, grid.step)))
    if piece < interval:
        rows = rows.with_columns(time=pl.int_ranges(time - interval + piece, time + 1, piece)).explode("time")
    means = rows.group_by(*by, time=time + (grid.phase - time) % grid.step).agg(
        *(averaged(name) for name in rows.columns if name not in (*by, "time")),
        pl.len().cast(pl.Int64).alias("#pieces"),
    )
    return means.filter(pl.col("#pieces") * piece >= least_cover * grid.step).drop("#pieces").sort("time", *by)
