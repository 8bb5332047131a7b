"""The plant between the wind and the meter: meter = min(potential * share available, limit).

The potential is what the wind would allow, as a share of the capacity that had been built by then. Everything else
here is a share of the farm's largest capacity, `Fleet.capacity`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.fleet.outages import NEVER, Announcement, Outages

Shares = Float[np.ndarray, "*time farm"]

_LEAST_AVAILABLE = 0.04  # with less, as with one turbine in thirty, a reading says too little of the whole farm
_AT_THE_LIMIT = 0.95  # of the limit; a farm that is held there reads from here up, as its controller hunts
_NO_LIMIT_FROM = 0.98  # of what is available
_METER_MARGIN = 0.04  # of what is built, by which a reading may exceed a declaration, as turbines overshoot or test
_OUTGROWN_BY = 1.15  # a farm that reads this many times its dated capacity has more
_TELLING_LIMIT = 0.1  # of what is available; to be held at less says next to nothing of the wind
HIGH_LIMIT = 0.5  # of what is available; a reading held at such a limit leaves little doubt of the potential


class Plant(NamedTuple):
    """What was declared of some farms in some intervals."""

    built: Shares
    available: Shares  # never more than is built
    limit: Shares
    limited: Shares  # the part of the interval in which the limit holds

    @property
    def most(self) -> Shares:
        """What the meter would show at full power."""
        return self.available - self.limited * (self.available - self.limit).clip(0)

    def with_reported(self, available: Shares, limit: Shares) -> "Plant":
        """Joined with what the readings report, which may be NaN. The lower of the two holds."""
        limited = np.where(limit <= self.limit, np.float32(1), self.limited)
        return Plant(self.built, np.fmin(self.available, available), np.fmin(self.limit, limit), limited)

    def is_held(self, meter: Shares) -> Bool[np.ndarray, "*time farm"]:
        """Whether each reading is up against the limit."""
        binds = self.limit < _NO_LIMIT_FROM * self.available
        is_at_the_limit = meter >= _AT_THE_LIMIT * self.limit
        return binds & is_at_the_limit & ~exceeds(meter, self.most, self.built)

    def at_least(self, meter: Shares) -> Shares:
        """The least potential that explains each reading. A reading beyond what was available speaks for itself."""
        running = np.where(exceeds(meter, self.available, self.built), self.built, self.available)
        says_enough = (running > 0) & (running >= _LEAST_AVAILABLE * self.built)
        return (meter / np.where(says_enough, running, np.float32("nan"))).clip(max=1)

    def potential(self, meter: Shares, has_weather: bool) -> Shares:
        """Readings turned back into potential: scaled up where turbines were out, and NaN where a limit bound.

        A grid connection that is smaller than its farm binds in every strong wind, and a model that saw only gaps
        there would never learn of strong winds. So under a high limit, the potential is put halfway to full power.
        Without weather nothing else tells of the wind, and the same serves better than a gap under nearly any limit.
        """
        at_least = self.at_least(meter)
        least_limit = HIGH_LIMIT if has_weather else _TELLING_LIMIT
        estimate = np.where(at_least >= least_limit, (at_least + 1) / 2, np.float32("nan"))
        return np.where(self.is_held(meter), estimate, at_least)


def exceeds(meter: np.ndarray, allowed: np.ndarray, built: np.ndarray) -> np.ndarray:
    """Whether readings are clearly above what a declaration allows."""
    return meter > allowed + _METER_MARGIN * built


@dataclass(frozen=True)
class DatedCapacity:
    """The farms whose capacity has dates. Before its first date a farm has none, unless a row has no date.

    Attributes:
        by_farm: For each such farm's position: the instants at which its capacity changes, and the share that is built
            before the first of them and after each.
    """

    by_farm: dict[int, tuple[Int[np.ndarray, " change"], Float[np.ndarray, " change+1"]]]

    @classmethod
    def of(cls, farms: pl.DataFrame) -> "DatedCapacity":
        by_farm = {}
        dated = farms.with_row_index().filter(pl.col("capacities").list.len() > 0)
        for farm, largest_mw, rows in dated.select("index", "capacity_mw", "capacities").rows():
            changes = [row["valid_from"] for row in rows if row["valid_from"] is not None]
            from_the_start = [] if len(changes) < len(rows) else [0.0]
            built_mw = from_the_start + [row["capacity_mw"] for row in rows]
            by_farm[farm] = (np.array(changes), arrays.ratio(np.array(built_mw), largest_mw).astype(np.float32))
        return cls(by_farm)

    def as_outages(self) -> Outages:
        """An announcement for each span of a smaller capacity, that the farm will not clearly exceed it."""
        rows = []
        for farm, (changes, shares) in self.by_farm.items():
            for start, end, share in zip([0, *changes.tolist()], [*changes.tolist(), NEVER], shares, strict=True):
                if _OUTGROWN_BY * share < 1:
                    rows.append(Announcement(farm, start, end, float(_OUTGROWN_BY * share), 1.0, 0, NEVER))
        return Outages(tuple(rows))

    def built(self, times: Int[np.ndarray, "*time"], farms: Int[np.ndarray, " farm"]) -> Shares:
        """The share that was built in the intervals that end at `times`."""
        built = np.ones((*times.shape, len(farms)), np.float32)
        for column in np.flatnonzero(np.isin(farms, list(self.by_farm))):
            changes, shares = self.by_farm[int(farms[column])]
            built[..., column] = shares[np.searchsorted(changes, times, "left")]
        return built

    def built_for_rows(self, times: Int[np.ndarray, " row"], farms: Int[np.ndarray, " row"]) -> np.ndarray:
        """The same, for a farm and a time in each row."""
        built = np.ones(len(times), np.float32)
        for farm, (changes, shares) in self.by_farm.items():
            is_own = farms == farm
            built[is_own] = shares[np.searchsorted(changes, times[is_own], "left")]
        return built
