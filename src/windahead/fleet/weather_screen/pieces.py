"""One column of weather cut into runs, each set beside the run before it. All instants are seconds since 1970.

A run is the rows that were issued and arrived together, so weather without issue times has a run for each stamp.
A piece is one farm's part of a run.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays

_MOST_RUNS = np.int64(2**32)  # so that a farm and a run pack into one number


@dataclass(frozen=True)
class Pieces:
    """Rows in order of farm, run and time, so that each piece follows the one that its farm got before.

    Attributes:
        rows: Each one's place in the table.
        farms: Its farm's position in the fleet.
        runs: The number of its run, in order of arrival.
        times: Its stamp.
    """

    rows: Int[np.ndarray, " row"]
    farms: Int[np.ndarray, " row"]
    runs: Int[np.ndarray, " row"]
    times: Int[np.ndarray, " row"]

    @classmethod
    def sorted(cls, farms: np.ndarray, runs: np.ndarray, times: np.ndarray) -> "Pieces":
        """From a table's rows in any order. The three keys are packed into one number, so that one sort does it."""
        piece = farms.astype(np.int64) * (int(runs.max()) + 1) + runs
        order = np.argsort(_packed(piece, times), kind="stable")
        return cls(order, farms[order], runs[order], times[order])

    def only(self, kept: Bool[np.ndarray, " row"]) -> "Pieces":
        return self if kept.all() else Pieces(self.rows[kept], self.farms[kept], self.runs[kept], self.times[kept])

    @cached_property
    def starts(self) -> Int[np.ndarray, " piece"]:
        """Each piece's first row."""
        changes = (self.farms[1:] != self.farms[:-1]) | (self.runs[1:] != self.runs[:-1])
        return np.flatnonzero(np.append(True, changes))

    @cached_property
    def lengths(self) -> Int[np.ndarray, " piece"]:
        return np.diff(self.starts, append=len(self.rows))

    @cached_property
    def farm(self) -> Int[np.ndarray, " piece"]:
        return self.farms[self.starts]

    @cached_property
    def run(self) -> Int[np.ndarray, " piece"]:
        return self.runs[self.starts]

    @cached_property
    def first_time(self) -> Int[np.ndarray, " piece"]:
        return self.times[self.starts]

    @cached_property
    def last_time(self) -> Int[np.ndarray, " piece"]:
        return self.times[self.starts + self.lengths - 1]

    @cached_property
    def seam(self) -> Int[np.ndarray, " piece"]:
        """Seconds from the end of the piece before to this one's start. Zero where they overlap."""
        return (self.first_time - np.roll(self.last_time, 1)).clip(0)

    def find(self, farms: Int[np.ndarray, " wanted"], runs: Int[np.ndarray, " wanted"]) -> Int[np.ndarray, " wanted"]:
        """The places of these farms' pieces of these runs, which must exist."""
        return np.searchsorted(self._keys, farms * _MOST_RUNS + runs)

    @cached_property
    def _keys(self) -> Int[np.ndarray, " piece"]:
        return self.farm * _MOST_RUNS + self.run

    def rows_of(self, pieces: Int[np.ndarray, " wanted"]) -> Int[np.ndarray, " row"]:
        """The places in the table of all the rows of some pieces."""
        lengths = self.lengths[pieces]
        rows_before = lengths.cumsum() - lengths
        return self.rows[(self.starts[pieces] - rows_before).repeat(lengths) + np.arange(lengths.sum())]

    def sums(self, values: np.ndarray) -> Float[np.ndarray, " piece"]:
        return np.add.reduceat(values, self.starts, dtype=np.float32)

    def by_row(self, by_piece: np.ndarray) -> np.ndarray:
        return by_piece.repeat(self.lengths)

    @cached_property
    def counterparts(self) -> Int[np.ndarray, " row"]:
        """The row that each is compared with in its farm's piece before, or -1.

        That is the row for the same time. Where two pieces share no time, it is the seam: the first row of the later
        is compared with the last of the earlier.
        """
        piece = self.by_row(np.arange(len(self.starts)))
        keys = _packed(piece, self.times)
        wanted = keys - (np.ptp(self.times) + 1)
        found = np.searchsorted(keys, wanted)
        counterparts = np.where(keys[found] == wanted, found, -1)

        at_seam = self.starts[self.seam > 0]
        counterparts[at_seam] = at_seam - 1
        is_farms_first = np.diff(self.farm, prepend=-1) != 0
        counterparts[self.by_row(is_farms_first)] = -1
        return counterparts

    def new_and_old(self, values: Float[np.ndarray, " row"]) -> tuple[np.ndarray, np.ndarray]:
        """For each piece, the mean of its rows that have a counterpart, and the mean of those counterparts."""
        return self.compared_mean(values), self.compared_mean(values.take(self.counterparts))

    def compared_mean(self, values: np.ndarray) -> Float[np.ndarray, " piece"]:
        """The mean over each piece's rows that have a counterpart, or NaN if none has."""
        return arrays.ratio(self.sums(values * self._has_counterpart), self.compared)

    @cached_property
    def compared(self) -> Float[np.ndarray, " piece"]:
        """How many of each piece's rows have a counterpart."""
        return self.sums(self._has_counterpart)

    @cached_property
    def _has_counterpart(self) -> Bool[np.ndarray, " row"]:
        return self.counterparts >= 0


def _packed(piece: Int[np.ndarray, " row"], times: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """One number that sorts by piece, and then by time."""
    earliest = times.min()
    return piece * (times.max() - earliest + 1) + (times - earliest)
