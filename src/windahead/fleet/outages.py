"""Announced limits on farms' output."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead.io.tables import FARM, Table

_NEVER = 2**62


@dataclass(frozen=True)
class Outages:
    """Announcements as (farm, start, end, available share, announced, superseded).

    A later announcement for the same farm and start replaces the earlier one; of limits that overlap the lowest holds.
    """

    rows: tuple[tuple[int, int, int, float, int, int], ...] = ()

    @classmethod
    def from_table(cls, table: Table, capacity: np.ndarray) -> "Outages":
        announced = pl.col("announced_at")
        revisions = table.rows.select(FARM, "start", announced).unique().sort(announced)
        revisions = revisions.with_columns(superseded=announced.shift(-1, fill_value=_NEVER).over(FARM, "start"))
        rows = table.rows.with_columns(share=pl.col("available_mw") / capacity[table.rows[FARM].to_numpy()])
        rows = rows.join(revisions, on=[FARM, "start", "announced_at"])
        return cls(
            tuple(rows.select(FARM, "start", pl.col("end").fill_null(_NEVER), "share", announced, "superseded").rows())
        )

    def available(
        self, origins: np.ndarray | int, times: np.ndarray, step: int, farms: Int[np.ndarray, " farm"]
    ) -> Float[np.ndarray, "*time farm"]:
        """The share of capacity available in the intervals that end at `times`, as announced by `origins`."""
        origins, times = np.broadcast_arrays(origins, times)
        shares = np.ones((*times.shape, len(farms)), np.float32)
        earliest, latest, wanted = times.min() - step, times.max(), set(farms.tolist())
        for farm, start, end, share, announced, superseded in self.rows:
            if farm in wanted and start < latest and end > earliest:
                overlap = (np.minimum(times, end) - np.maximum(times - step, start)).clip(0) / step
                limit = 1 - (1 - share) * overlap * ((announced <= origins) & (origins < superseded))
                shares[..., farms == farm] = np.minimum(shares[..., farms == farm], limit[..., None])
        return shares
