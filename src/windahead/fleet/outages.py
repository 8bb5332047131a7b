"""Announced limits on farms' output."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead.io.tables import FARM, Table

_NEVER = 2**62  # later than any origin, even the END_OF_TIME by which everything has arrived


class Announcement(NamedTuple):
    """One row of the outages table. Instants are seconds since 1970."""

    farm: int  # its position in the fleet
    start: int
    end: int
    share: float  # of capacity, that is left
    announced: int
    superseded: int  # when the next announcement for this farm and start came


@dataclass(frozen=True)
class Outages:
    """A fleet's announcements.

    A later announcement for the same farm and start replaces the earlier one; of limits that overlap the lowest holds.
    """

    rows: tuple[Announcement, ...] = ()

    @classmethod
    def from_table(cls, table: Table, capacity: Float[np.ndarray, " farm"]) -> "Outages":
        """From the outages table, and the farms' capacities in MW."""
        keys = [FARM, "start", "announced_at"]
        next_announcement = pl.col("announced_at").shift(-1, fill_value=_NEVER).over(FARM, "start")
        revisions = table.rows.select(keys).unique().sort("announced_at").with_columns(superseded=next_announcement)
        capacity_of_row = capacity[table.rows[FARM].to_numpy()]
        rows = table.rows.with_columns(pl.col("end").fill_null(_NEVER), share=pl.col("available_mw") / capacity_of_row)
        rows = rows.join(revisions, on=keys).select(FARM, "start", "end", "share", "announced_at", "superseded")
        return cls(tuple(Announcement(*row) for row in rows.rows()))

    def available(
        self,
        origins: Int[np.ndarray, "*#time"] | int,
        times: Int[np.ndarray, "*#time"],
        step: int,
        farms: Int[np.ndarray, " farm"],
    ) -> Float[np.ndarray, "*time farm"]:
        """The share of capacity available in the intervals of `step` seconds that end at `times`, as `origins` knew it.

        An outage that covers part of an interval takes that part of its toll.
        """
        origins, times = np.broadcast_arrays(origins, times)
        earliest = int(times.min()) - step
        latest = int(times.max())
        by_farm: dict[int, list[Announcement]] = {farm: [] for farm in farms.tolist()}
        for outage in self.rows:
            if outage.farm in by_farm and outage.start < latest and outage.end > earliest:
                by_farm[outage.farm].append(outage)

        shares = np.ones((*times.shape, len(farms)), np.float32)
        for farm, outages in by_farm.items():
            if outages:
                shares[..., farms == farm] = 1 - _lost_share(outages, origins, times, step)[..., None]
        return shares


def _lost_share(outages: list[Announcement], origins: np.ndarray, times: np.ndarray, step: int) -> np.ndarray:
    """What one farm's outages take from each interval. Between any two of their edges, the lowest limit holds."""
    starts = np.array([outage.start for outage in outages])
    ends = np.array([outage.end for outage in outages])
    lost = np.zeros(times.shape)
    for start, end in pairwise(np.union1d(starts, ends).tolist()):
        covering = np.flatnonzero((starts <= start) & (ends >= end))
        if not len(covering):
            continue
        worst = np.zeros(times.shape)
        for place in covering:
            outage = outages[place]
            in_force = (outage.announced <= origins) & (origins < outage.superseded)
            worst = np.maximum(worst, in_force * (1 - outage.share))
        seconds_covered = (np.minimum(times, end) - np.maximum(times - step, start)).clip(0)
        lost += worst * (seconds_covered / step)
    return lost.clip(max=1)
