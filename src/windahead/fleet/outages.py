"""Announced limits on farms' output."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead.io.tables import FARM, Table

_NEVER = 2**62  # later than any origin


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
        begins = times - step
        earliest = int(begins.min())
        latest = int(times.max())
        wanted = set(farms.tolist())
        shares = np.ones((*times.shape, len(farms)), np.float32)
        for outage in self.rows:
            if outage.farm not in wanted or outage.start >= latest or outage.end <= earliest:
                continue
            seconds_covered = (np.minimum(times, outage.end) - np.maximum(begins, outage.start)).clip(0)
            in_force = (outage.announced <= origins) & (origins < outage.superseded)
            lost = np.where(in_force, (1 - outage.share) * (seconds_covered / step), 0)
            its_farm = farms == outage.farm
            shares[..., its_farm] = np.minimum(shares[..., its_farm], (1 - lost)[..., None])
        return shares
