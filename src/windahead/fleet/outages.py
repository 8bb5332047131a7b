"""Announced outages and limits, as each origin knew them. Power is a share of capacity."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import arrays
from windahead.io.tables import FARM, Table

NEVER = 2**62  # later than any origin, even the END_OF_TIME by which everything has arrived
_LAST_INSTANT = 2**34 - 1  # centuries away; a farm and an instant then fit into one number


class Announcement(NamedTuple):
    """One row of the outages table. Instants are seconds since 1970."""

    farm: int  # its position in the fleet
    start: int
    end: int
    available: float  # what is left of the capacity, or 1
    limit: float  # the most that the farm may deliver, or 1
    announced: int
    superseded: int  # when the next announcement for this farm and start came


class Announced(NamedTuple):
    """What announcements say of some intervals. One that covers part of an interval takes that part of its toll."""

    available: Float[np.ndarray, "*time farm"]
    limit: Float[np.ndarray, "*time farm"]
    limited: Float[np.ndarray, "*time farm"]  # the part of the interval in which the limit holds


class _Claims(NamedTuple):
    """Each farm's time cut into stretches at every start and end, and each announcement's claim on a stretch."""

    farm: Int[np.ndarray, " stretch"]
    start: Int[np.ndarray, " stretch"]
    end: Int[np.ndarray, " stretch"]
    stretch: Int[np.ndarray, " claim"]
    of: Announcement  # with an array over the claims in each field


@dataclass(frozen=True)
class Outages:
    """A fleet's announcements.

    A later announcement for the same farm and start replaces the earlier one; of those that overlap the lowest holds.
    """

    rows: tuple[Announcement, ...] = ()

    @classmethod
    def from_table(cls, table: Table, capacity: Float[np.ndarray, " farm"]) -> "Outages":
        """From the outages table, and the farms' capacities in MW."""
        keys = [FARM, "start", "announced_at"]
        next_announcement = pl.col("announced_at").shift(-1, fill_value=NEVER).over(FARM, "start")
        revisions = table.rows.select(keys).unique().sort("announced_at").with_columns(superseded=next_announcement)
        shares = (pl.col("available_mw", "limit_mw") / capacity[table.rows[FARM].to_numpy()]).fill_null(1).clip(0, 1)
        rows = table.rows.with_columns(pl.col("end").fill_null(NEVER), shares)
        rows = rows.join(revisions, on=keys, maintain_order="left")
        columns = rows.select(FARM, "start", "end", "available_mw", "limit_mw", "announced_at", "superseded")
        return cls(tuple(Announcement(*row) for row in columns.rows()))

    @cached_property
    def columns(self) -> Announcement:
        """The rows as an array for each field. There must be some."""
        return Announcement(*map(np.array, zip(*self.rows, strict=True)))  # type: ignore[arg-type]

    @cached_property
    def _claims(self) -> _Claims:
        rows = self.columns
        span = _LAST_INSTANT + 1
        starts = rows.farm * span + np.asarray(rows.start)
        ends = rows.farm * span + np.minimum(rows.end, _LAST_INSTANT)
        edges = np.union1d(starts, ends)
        row, stretch = arrays.ranges(np.searchsorted(edges, starts), np.searchsorted(edges, ends))
        farm, start = np.divmod(edges[:-1], span)
        of_claims = Announcement(*(np.take(field, row) for field in rows))  # type: ignore[arg-type]
        return _Claims(farm, start, edges[1:] % span, stretch, of_claims)

    def at(
        self,
        origins: Int[np.ndarray, "*#time"] | int,
        times: Int[np.ndarray, "*#time"],
        step: int,
        farms: Int[np.ndarray, " farm"],
    ) -> Announced:
        """What had been announced by `origins` for the intervals of `step` seconds that end at `times`."""
        origins, times = np.broadcast_arrays(origins, times)
        distinct_farms, column_of_farm = np.unique(farms, return_inverse=True)
        available, limit = np.ones((2, times.size, len(distinct_farms)), np.float32)
        limited = np.zeros_like(limit)
        if self.rows:
            for_cells = self._overlaps(origins.ravel(), times.ravel(), step, distinct_farms)
            cell, part, lowest_available, lowest_limit = for_cells
            np.subtract.at(available.ravel(), cell, part * (1 - lowest_available))
            np.minimum.at(limit.ravel(), cell, lowest_limit)
            np.add.at(limited.ravel(), cell, part * (lowest_limit < 1))
        shape = (*times.shape, len(farms))
        return Announced(*(values[:, column_of_farm].reshape(shape) for values in (available.clip(0), limit, limited)))

    def _overlaps(
        self, origins: Int[np.ndarray, " time"], times: Int[np.ndarray, " time"], step: int, farms: np.ndarray
    ) -> tuple[Int[np.ndarray, " overlap"], np.ndarray, np.ndarray, np.ndarray]:
        """Each overlap of an interval and a stretch, so that the work follows their number.

        Returns:
            Its flat place among (time, farm), the part of the interval that it covers, and the lowest availability
            and the lowest limit that were in force at its origin.
        """
        claims = self._claims
        order = np.argsort(times, kind="stable")
        first = np.searchsorted(times, claims.start, "right", sorter=order)
        last = np.searchsorted(times, claims.end + step, "left", sorter=order)
        is_wanted = np.zeros(len(first), bool)
        is_wanted[claims.stretch] = True
        is_wanted &= np.isin(claims.farm, farms)
        counts = np.where(is_wanted, last - first, 0)

        stretch, place = arrays.ranges(first, first + counts)
        time = order[place]
        covered = np.minimum(times[time], claims.end[stretch]) - np.maximum(times[time] - step, claims.start[stretch])
        cell = time * len(farms) + np.searchsorted(farms, claims.farm[stretch])

        ends = counts.cumsum()[claims.stretch]
        claim, overlap = arrays.ranges(ends - counts[claims.stretch], ends)
        origin = origins[time[overlap]]
        in_force = (np.take(claims.of.announced, claim) <= origin) & (origin < np.take(claims.of.superseded, claim))
        claim, overlap = claim[in_force], overlap[in_force]
        available, limit = np.ones((2, len(time)), np.float32)
        np.minimum.at(available, overlap, np.take(claims.of.available, claim).astype(np.float32))
        np.minimum.at(limit, overlap, np.take(claims.of.limit, claim).astype(np.float32))
        return cell, (covered / step).astype(np.float32), available, limit
