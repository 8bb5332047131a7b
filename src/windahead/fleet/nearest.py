"""The nearest stamps before and after a time that had arrived, between which weather is interpolated."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from windahead.clock import HOUR
from windahead.fleet.row_index import BEFORE_ALL, NO_ROW, RowIndex

WIDEST_GAP = 6 * HOUR  # between two weather stamps that are interpolated
ONWARDS = 1
BACKWARDS = -1
_FIRST_FARM = np.zeros(1, int)


class NearestRows(NamedTuple):
    """The rows that a search found, or NO_ROW, and the seconds from each wanted time to its row's stamp.

    Where the farms are alike, `distance` has a single entry for all of them.
    """

    rows: Int[np.ndarray, "*time farm"]
    distance: Int[np.ndarray, "*time #farm"]


class StampSearch:
    """Searches a timeline from some times, stamp by stamp, for rows that had arrived and hold a value.

    Args:
        index: The timeline's index.
        filled: Whether each row holds any value. The last is the row that NO_ROW picks.
    """

    def __init__(self, index: RowIndex, filled: Bool[np.ndarray, " row+1"]):
        self._index = index
        self._filled = filled
        self._alike = index.alike(filled[:-1])

    def farms_are_alike(self, times: Int[np.ndarray, "*time"]) -> bool:
        """Whether all farms got the same versions together near these times, as with a weather model's runs."""
        if not times.size:
            return True
        first, end = np.searchsorted(self._index.times, [times.min() - WIDEST_GAP, times.max() + WIDEST_GAP])
        return bool(self._alike[first:end].all())

    def for_alike_farms(
        self, origins: Int[np.ndarray, "*time"], times: Int[np.ndarray, "*time"], farms: np.ndarray, way: int
    ) -> NearestRows:
        """A faster `for_each_farm` where `farms_are_alike`: it searches for the first farm, and the others follow."""
        of_first_farm, distance = self.for_each_farm(origins, times, _FIRST_FARM, way)
        stamps = times[..., None] + way * distance
        stride = np.where(of_first_farm == NO_ROW, 0, self._index.rows_between_farms(stamps))
        return NearestRows(of_first_farm + stride * farms, distance)

    def for_each_farm(
        self, origins: Int[np.ndarray, "*time"], times: Int[np.ndarray, "*time"], farms: np.ndarray, way: int
    ) -> NearestRows:
        """The nearest rows that `origins` knew, from `times` ONWARDS or BACKWARDS. A row at the time itself counts."""
        if way == ONWARDS:
            positions = np.searchsorted(self._index.times, times)
        else:
            positions = np.searchsorted(self._index.times, times, "right") - 1
        nearest, go_on = self._look(origins[..., None], times[..., None], positions[..., None], farms)

        # Most searches end at the first stamp. The others go on, as a flat list of entries that shrinks.
        pending = np.flatnonzero(go_on)
        while len(pending):
            positions = positions + way
            time, farm = np.divmod(pending, len(farms))
            further, go_on = self._look(origins.flat[time], times.flat[time], positions.flat[time], farms[farm])
            nearest.rows.flat[pending] = further.rows
            nearest.distance.flat[pending] = further.distance
            pending = pending[go_on]
        return nearest

    def _look(
        self, origins: np.ndarray, times: np.ndarray, positions: np.ndarray, farms: np.ndarray
    ) -> tuple[NearestRows, Bool[np.ndarray, "*any"]]:
        """What is at these positions of the timeline's times, and where it is worth looking one stamp further."""
        index = self._index
        inside = positions.clip(0, len(index.times) - 1)
        distance = np.abs(index.times[inside] - times)
        in_reach = (positions == inside) & (distance < WIDEST_GAP)
        may_be_known = in_reach & (index.earliest_from[inside] <= origins)
        rows = index.rows(np.where(may_be_known, origins, BEFORE_ALL), inside, farms)
        rows = np.where(self._filled.take(rows), rows, NO_ROW)
        distance = np.broadcast_to(distance, rows.shape).astype(np.int32)
        return NearestRows(rows, distance), may_be_known & (rows == NO_ROW)
