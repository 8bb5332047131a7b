"""Farms' capacities through time, and amounts that an export gave in percent of them."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead.io.schema import IN_PERCENT


@dataclass(frozen=True)
class Capacity:
    """One farm's rows of the farms table, the oldest first. Only the first may have no date."""

    valid_from: list[int | None]
    mw: list[float]

    @property
    def changes(self) -> list[int]:
        return [since for since in self.valid_from[1:] if since is not None]

    def row_at(self, time: int) -> int:
        """The row that holds from `time` on. Before a farm's first date, its first row stands in."""
        return bisect_right(self.changes, time)

    def at(self, time: int) -> float:
        return self.mw[self.row_at(time)]

    def until(self, ends: Int[np.ndarray, " time"]) -> Float[np.ndarray, " time"]:
        """The MW in the intervals that end then."""
        return np.take(self.mw, np.searchsorted(self.changes, ends, "left"))

    @property
    def basis(self) -> float | list:
        """As imports/merged.json keeps it."""
        return self.mw[0] if len(self.mw) == 1 else [self.changes, self.mw]


def by_farm(dated_farms: pl.DataFrame) -> dict[str, Capacity]:
    """From a table with a row for each farm and `valid_from`."""
    farms = dated_farms.sort("valid_from").group_by("farm").agg("valid_from", "capacity_mw")
    return {farm: Capacity(valid_from, mw) for farm, valid_from, mw in farms.rows()}


def resized(before: dict[str, Capacity], after: dict[str, Capacity]) -> set[str]:
    """The farms that had another capacity before, at any time."""
    return {farm for farm, capacity in after.items() if before.get(farm, capacity) != capacity}


def in_mw(rows: pl.DataFrame, capacities: dict[str, Capacity]) -> pl.DataFrame:
    """With amounts in percent as MW: of the capacity at a reading's time, or at an outage's start."""
    percents = {name: percent for name, percent in IN_PERCENT.items() if percent in rows.columns}
    if not percents:
        return rows
    ends = (rows["time"] if "time" in rows.columns else rows["start"] + 1).to_numpy()
    capacity_mw = np.zeros(rows.height)
    for farm, index in rows.with_row_index().group_by("farm").agg("index").rows():
        if farm in capacities:
            capacity_mw[index] = capacities[farm].until(ends[index])
    for name, percent in percents.items():
        converted = pl.col(percent) * pl.Series(capacity_mw) / 100
        rows = rows.with_columns(pl.coalesce(f"^{name}$", converted).alias(name))  # as a pattern, it may be absent
    return rows.drop(percents.values())
