"""Which row of a `Timeline` an origin sees. This is the one rule for what was known.

A pair is one time at one farm. Pairs are numbered time by time: with 3 farms, pair 7 is the third time at the second
farm. A pair has versions, which are corrections of a reading or successive weather runs, and each version is a row.
An origin sees the last version that had arrived. All instants are seconds since 1970.

The two indexes here answer the same questions. `PunctualIndex` is for the common case, and needs no memory per row.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from windahead.parallel import batches

NO_ROW = -1  # for whatever is unknown; it picks a timeline's last row, which is a gap
BEFORE_ALL = -np.iinfo(np.int64).max  # an origin by which nothing has arrived
_PAIRS_AT_ONCE = 200_000  # bounds the scratch memory of `alike`


class Rows(NamedTuple):
    """Some rows of a timeline, with the position of each one's time, its farm, and when it arrived."""

    row: Int[np.ndarray, " row"]
    position: Int[np.ndarray, " row"]
    farm: Int[np.ndarray, " row"]
    arrival: Int[np.ndarray, " row"]


@dataclass(frozen=True)
class VersionedIndex:
    """For pairs with any number of versions. Rows lie pair by pair, and within a pair in order of arrival.

    Attributes:
        times: The distinct times, in rising order.
        farms: The number of farms.
        starts: Each pair's first row, and then the number of rows. Pair 7 has the rows `starts[7]:starts[8]`.
        arrivals: When each row arrived.
    """

    times: Int[np.ndarray, " time"]
    farms: int
    starts: Int[np.ndarray, " pair+1"]
    arrivals: Int[np.ndarray, " row"]

    def rows(
        self, origins: Int[np.ndarray, "*#any"], positions: Int[np.ndarray, "*#any"], farms: Int[np.ndarray, "*#any"]
    ) -> Int[np.ndarray, "*any"]:
        """The row that each origin sees for a position in `times` and a farm, or NO_ROW."""
        pairs = positions * self.farms + farms
        pairs = np.broadcast_to(pairs, np.broadcast_shapes(pairs.shape, np.shape(origins)))
        first = self.starts.take(pairs)
        end = self.starts.take(pairs + 1)
        # A bisection of all pairs at once: begin before the first version, and jump ahead wherever that lands on a
        # version that had arrived.
        row = first - 1
        for jump in self._jumps:
            trial = row + jump
            had_arrived = (trial < end) & (self.arrivals.take(trial, mode="clip") <= origins)
            row += jump * had_arrived
        return np.where(row < first, NO_ROW, row)

    def first_rows(self, positions: Int[np.ndarray, " any"], farms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first version for each position in `times` and farm, or NO_ROW; and when it arrived."""
        pairs = positions * self.farms + farms
        rows = np.where(self.starts[pairs] < self.starts[pairs + 1], self.starts[pairs], NO_ROW)
        return rows, self.arrivals[rows]

    def rows_in(self, positions: slice) -> Rows:
        """Every version for a stretch of `times`."""
        first_pair = positions.start * self.farms
        starts = self.starts[first_pair : positions.stop * self.farms + 1]
        pairs = (first_pair + np.arange(len(starts) - 1)).repeat(np.diff(starts))
        rows = np.arange(starts[0], starts[-1])
        position, farm = np.divmod(pairs, self.farms)
        return Rows(rows, position, farm, self.arrivals[rows])

    @cached_property
    def _jumps(self) -> Int[np.ndarray, " jump"]:
        """Falling powers of two, like 4, 2, 1, that together can pass all versions of any pair."""
        most_versions = int(np.diff(self.starts).max())
        return 2 ** np.arange(most_versions.bit_length(), dtype=self.starts.dtype)[::-1]

    @property
    def _first_row_of_time(self) -> Int[np.ndarray, " time"]:
        return self.starts[: -1 : self.farms]

    @cached_property
    def earliest_from(self) -> Int[np.ndarray, " time"]:
        """When the first row for each time, or for a later one, arrived."""
        earliest = np.minimum.reduceat(self.arrivals, self._first_row_of_time)
        return np.minimum.accumulate(earliest[::-1])[::-1]

    @property
    def last_arrival(self) -> int:
        return int(self.arrivals.max())

    @cached_property
    def deliveries(self) -> Int[np.ndarray, " delivery"]:
        """The instants at which rows arrived, in order."""
        return np.unique(self.arrivals)

    def arrival(self, time: int) -> int:
        """When the last row stamped `time` arrived."""
        first_pair = int(np.searchsorted(self.times, time)) * self.farms
        rows = slice(self.starts[first_pair], self.starts[first_pair + self.farms])
        return int(self.arrivals[rows].max())

    def any_arrived(self, wanted: Bool[np.ndarray, " row"], origin: int) -> Bool[np.ndarray, " time"]:
        """Whether each time has a wanted row that had arrived by `origin`."""
        return np.logical_or.reduceat(wanted & (self.arrivals <= origin), self._first_row_of_time)

    def alike(self, filled: Bool[np.ndarray, " row"]) -> Bool[np.ndarray, " time"]:
        """Whether all farms have the same versions of each time: as many, arriving together, and `filled` alike."""
        parts = batches(len(self.times), _PAIRS_AT_ONCE // self.farms)
        return np.concatenate([self._alike_in(part, filled) for part in parts])

    def _alike_in(self, times: slice, filled: Bool[np.ndarray, " row"]) -> Bool[np.ndarray, " time"]:
        """Compares each row with the same version of the farm before, and the first farm's rows with themselves."""
        starts = self.starts[times.start * self.farms : times.stop * self.farms + 1]
        versions = np.diff(starts).reshape(-1, self.farms)
        as_many = (versions == versions[:, :1]).all(axis=1)

        rows = slice(starts[0], starts[-1])
        versions_of_farm_before = np.pad(versions[:, :-1], ((0, 0), (1, 0)))
        counterparts = np.arange(rows.start, rows.stop) - versions_of_farm_before.repeat(versions.ravel())
        same = (self.arrivals[rows] == self.arrivals[counterparts]) & (filled[rows] == filled[counterparts])
        all_same = np.logical_and.reduceat(same, self._first_row_of_time[times] - rows.start)
        return as_many & all_same

    def rows_between_farms(self, times: Int[np.ndarray, "*any"]) -> Int[np.ndarray, "*any"]:
        """At times where the farms are alike, how far one farm's row lies from the next farm's."""
        positions = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        first_pairs = positions * self.farms
        return self.starts[first_pairs + 1] - self.starts[first_pairs]

    def versioned(self) -> "VersionedIndex":
        return self

    def contents(self) -> list[np.ndarray]:
        """Arrays that together say all that the index does."""
        return [self.times, self.starts, self.arrivals]


@dataclass(frozen=True)
class PunctualIndex:
    """For pairs that each have one version, which arrived `delay` seconds after its time. A pair's number is its row.

    The methods mean what those of `VersionedIndex` do.
    """

    times: Int[np.ndarray, " time"]
    farms: int
    delay: int

    def rows(
        self, origins: Int[np.ndarray, "*#any"], positions: Int[np.ndarray, "*#any"], farms: Int[np.ndarray, "*#any"]
    ) -> Int[np.ndarray, "*any"]:
        had_arrived = self.times[positions] + self.delay <= origins
        return np.where(had_arrived, positions * self.farms + farms, NO_ROW)

    def first_rows(self, positions: Int[np.ndarray, " any"], farms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return positions * self.farms + farms, self.deliveries[positions]

    def rows_in(self, positions: slice) -> Rows:
        rows = np.arange(positions.start * self.farms, positions.stop * self.farms)
        position, farm = np.divmod(rows, self.farms)
        return Rows(rows, position, farm, self.deliveries[position])

    @cached_property
    def deliveries(self) -> Int[np.ndarray, " time"]:
        return self.times + self.delay

    @property
    def earliest_from(self) -> Int[np.ndarray, " time"]:
        return self.deliveries

    @property
    def last_arrival(self) -> int:
        return int(self.deliveries[-1])

    def arrival(self, time: int) -> int:
        return time + self.delay

    def any_arrived(self, wanted: Bool[np.ndarray, " row"], origin: int) -> Bool[np.ndarray, " time"]:
        return wanted.reshape(-1, self.farms).any(axis=1) & (self.deliveries <= origin)

    def alike(self, filled: Bool[np.ndarray, " row"]) -> Bool[np.ndarray, " time"]:
        by_farm = filled.reshape(-1, self.farms)
        return (by_farm == by_farm[:, :1]).all(axis=1)

    def rows_between_farms(self, times: Int[np.ndarray, "*any"]) -> int:
        return 1

    def versioned(self) -> VersionedIndex:
        """The same rows, in the form that can take more versions."""
        starts = np.arange(len(self.times) * self.farms + 1, dtype=np.int32)
        return VersionedIndex(self.times, self.farms, starts, self.deliveries.repeat(self.farms))

    def contents(self) -> list[np.ndarray]:
        return [self.times, np.array([self.delay])]


RowIndex = PunctualIndex | VersionedIndex
