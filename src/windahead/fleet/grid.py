"""The one time grid that a fleet's measurements lie on."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet.quality import Remark
from windahead.io.config import FleetConfig
from windahead.io.sheets import ROW
from windahead.io.tables import FARM, FILE, Table

LONGEST_GAP = 5 * 366 * clock.DAY
_STRETCH = 24  # equal gaps in a row, which show a step and not a run of lost readings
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


def on_the_minute(times: np.ndarray) -> np.ndarray:
    return (times + 30) // 60 * 60


def intervals(times: np.ndarray, farm: np.ndarray, stamps: str) -> np.ndarray:
    """The length of each reading's interval, or 0 if it cannot be told: its farm's step, which may change over time."""
    distinct = pl.Series(times).unique().sort()
    gaps = distinct.diff().shift(-1 if stamps == "start" else 0)
    stretches = gaps.rle().struct.unnest()
    steady = stretches.select(pl.when(pl.col("len") >= _STRETCH).then("value").repeat_by("len").explode())[:, 0]
    steps, sure = _own_steps(times, farm)
    if steady.drop_nulls().n_unique() > 1:
        at_the_time = steady.forward_fill().backward_fill().to_numpy()[np.searchsorted(distinct, times)]
        return np.maximum(at_the_time, (steps * sure)[farm])
    fleets = _commonest(steps[sure if sure.any() else steps > 0]) if steps.any() else 0
    return np.where(sure, steps, fleets)[farm]


def _own_steps(times: np.ndarray, farm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each farm's usual distance between readings, and whether that is sure: it has many, and none closer."""
    sample: Any = slice(None)
    if len(times) > 2_000_000 and (np.bincount(farm[:1_000_000], minlength=int(farm.max()) + 1) >= 50).all():
        sample = slice(1_000_000)
    gap = pl.col("time").unique().sort().diff().drop_nulls()
    usual, rows = gap.mode().min(), pl.DataFrame({FARM: farm[sample], "time": times[sample]})
    found = rows.group_by(FARM).agg(step=usual, steady=(gap.len() > 20) & (gap.min() == usual)).drop_nulls()
    steps, steady = np.zeros(int(farm.max()) + 1, int), np.zeros(int(farm.max()) + 1, bool)
    steps[found[FARM]], steady[found[FARM]] = found["step"], found["steady"]
    return steps, steady


def refuse_stray_years(table: Table, times: np.ndarray, zone: str) -> None:
    distinct = pl.Series(times).unique().sort().to_numpy()
    gaps = np.diff(distinct)
    if (wide := (gaps > LONGEST_GAP) | ((gaps > 60 * clock.DAY) & (distinct[1:] > clock.now() + clock.DAY))).any():
        stray = distinct[wide.argmax() + (2 * wide.argmax() >= len(gaps) - 1)]
        where = (
            "more than five years from the rest"
            if gaps[wide.argmax()] > LONGEST_GAP
            else "in the future, far from the rest"
        )
        raise _refusal(table, int((times == stray).argmax()), zone, f"lies {where}. Correct its year.")


def _refusal(table: Table, index: int, zone: str, why: str) -> InputError:
    return InputError(f"{table.place(index)}, column time: '{clock.show(table.rows['time'][index], zone)}' {why}")


def on_one_grid(table: Table, farms: list[str], config: FleetConfig) -> tuple[Grid, Table, list[Remark]]:
    """The measurements on the step that most farms now have, with `time` as the end of each interval.

    A stamp within half a minute of the grid is moved there.
    """
    zone, times, farm = (
        config.timezone or "UTC",
        on_the_minute(table.rows["time"].to_numpy()),
        table.rows[FARM].to_numpy(),
    )
    distinct = pl.Series(times).unique().sort().to_numpy()
    if len(distinct) < 2:
        raise InputError(f"{table.files[0]} has readings at fewer than two times. Add the farms' history.")
    refuse_stray_years(table, times, zone)
    own = intervals(times, farm, config.stamps)
    own = own if own.all() else np.full_like(own, _commonest(np.diff(distinct)))
    latest = (
        pl.DataFrame({FARM: farm, "time": times, "own": own})
        .group_by(FARM)
        .agg(pl.col("own").get(pl.col("time").arg_max()))
    )
    step = _commonest(latest["own"].to_numpy())
    if step > clock.DAY:
        raise _refusal(
            table, 0, zone, f"is one of readings {clock.spell(step)} apart. The step can be from a minute to a day."
        )
    if (cells := (distinct[-1] - distinct[0]) // step * len(farms)) > MAX_CELLS:
        raise InputError(
            f"{table.files[0]}: this span, step and number of farms make {cells:,} readings, and the limit is "
            f"{MAX_CELLS:,}. Use a shorter history or a longer step."
        )
    times = times + own * (config.stamps == "start")
    usual = own == step
    grid = Grid(step, _commonest(times[usual][:: 1 + len(times) // 99_991] % step))
    if (off := usual & ((times - grid.phase) % step != 0)).any():
        why = f"is off the {clock.spell(step)} grid of the other readings. Correct or remove it."
        raise _refusal(table, int(off.argmax()), zone, why)
    rows, remarks = table.rows.with_columns(time=times), []
    if not usual.all():
        parts = [rows.filter(usual)]
        for (index, length), part in (
            rows.with_columns(pl.Series("#own", own)).filter(~usual).partition_by(FARM, "#own", as_dict=True).items()
        ):
            parts.append(_regridded(part, table.variables, length, grid, config))
            remarks.append(
                Remark(
                    "other step",
                    farms[index],
                    part.height,
                    f"{part.height:,} readings are {clock.spell(length)} apart.",
                )
            )
        rows = pl.concat(parts, how="diagonal_relaxed")
    return grid, Table(table.files, rows), remarks


def averaged(name: str) -> pl.Expr:
    """A variable over several rows: directions as vectors, and a flag if any row has it."""
    if name.startswith("wind_direction"):
        angle = pl.col(name).radians()
        return (pl.arctan2(angle.sin().mean(), angle.cos().mean()).degrees() % 360).alias(name)
    return pl.col(name).max() if name in ("curtailed", "received_at") else pl.col(name).mean()


def _regridded(rows: pl.DataFrame, variables: list[str], own: int, grid: Grid, config: FleetConfig) -> pl.DataFrame:
    """One farm's final readings as means over the grid's intervals that they cover, known when the last of them was."""
    due = pl.col("time") + config.measurement_delay
    rows = rows.with_columns(received_at=pl.max_horizontal("time", pl.coalesce("^received_at$", due)))
    rows = rows.sort("received_at", maintain_order=True).group_by("time").agg(pl.all().drop_nulls().last())
    atom = math.gcd(own, grid.step, int(rows["time"][0] - grid.phase))
    atoms = rows.with_columns(
        pl.int_ranges(pl.col("time") - own + atom, pl.col("time") + 1, atom).alias("time")
    ).explode("time")
    cells = atoms.group_by(time=pl.col("time") + (grid.phase - pl.col("time")) % grid.step)
    means = cells.agg(
        *map(averaged, [*variables, "received_at"]), pl.col(ROW, FILE, FARM).first(), covered=pl.len() * atom
    )
    return means.filter(pl.col("covered") >= grid.step).drop("covered").sort("time")
