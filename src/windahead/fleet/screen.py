"""The screen for readings: which rows are set aside, in training, backtests and live forecasts alike.

A row is judged once, by what had arrived with it or before it. So no later reading changes what an origin saw.
`telegrams.py` says what a bad reading looks like.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import parallel
from windahead.clock import DAY, HOUR
from windahead.fleet import telegrams
from windahead.fleet.row_index import NO_ROW, Rows
from windahead.fleet.telegrams import Readings, Verdict
from windahead.fleet.timeline import Timeline
from windahead.io.steps import Grid

IMPOSSIBLE = "impossible"
LONGEST_FAULT = DAY  # a feed that reads zero for longer is believed, and its farms count as down
_LONGEST_STRIDE = 2 * HOUR  # readings further apart than this are not compared, since the wind may do anything
_ROWS_AT_ONCE = 100_000  # so that the scratch arrays stay in the processor's cache
_COLUMNS = {"row": pl.Int64, "time": pl.Int64, "farm": pl.Int64, "arrival": pl.Int64, "kind": pl.String}

# Given an origin, a stamp and some farms: whether a declaration or the wind explains a sudden change at each.
Excuse = Callable[[int, int, Int[np.ndarray, " farm"]], Bool[np.ndarray, " farm"]]


class _Onset(NamedTuple):
    """The first rows of a fault, all of one stamp, and the range of shares in which each one's farm goes on with it."""

    kind: str
    rows: Rows
    lowest: Float[np.ndarray, " row"]
    highest: Float[np.ndarray, " row"]


@dataclass(frozen=True)
class Screen:
    """Screens one timeline of measurements.

    Attributes:
        measurements: With the variables `power_mw` and `power`.
        grid: Their time grid.
        capacity: Each farm's in MW. NaN keeps a farm's readings out of all judgements.
        excuse: What lets a fall pass.
    """

    measurements: Timeline
    grid: Grid
    capacity: Float[np.ndarray, " farm"]
    excuse: Excuse

    def set_aside(self, since: int = 0) -> pl.DataFrame:
        """The bad rows of faults that begin at the stamp `since` or later: `row`, `time`, `farm`, `arrival`, `kind`."""
        first = int(np.searchsorted(self.measurements.times, since))
        stamps_at_once = _ROWS_AT_ONCE // len(self.capacity)
        found = [pl.DataFrame(schema=_COLUMNS)]
        bad_rows: set[int] = set()
        for part in parallel.batches(len(self.measurements.times) - first, stamps_at_once):
            rows = self._rows_in(slice(first + part.start, first + part.stop))
            is_impossible = np.isnan(self._values("power", rows.row))
            found.append(self._listed(_of(rows, is_impossible), IMPOSSIBLE))
            for onset in sorted(self._onsets(rows), key=lambda onset: onset.rows.position[0]):
                if not self._is_a_return(onset, bad_rows):
                    fault = self._followed(onset)
                    bad_rows.update(fault.row.tolist())
                    found.append(self._listed(fault, onset.kind))
        return pl.concat(found).unique("row", keep="first").sort("row")

    def _values(self, variable: str, rows: Int[np.ndarray, " row"]) -> Float[np.ndarray, " row"]:
        return self.measurements.pick([variable], rows)[0]

    def _shares(self, rows: Int[np.ndarray, " row"], farms: Int[np.ndarray, " row"]) -> Float[np.ndarray, " row"]:
        return self._values("power_mw", rows) / self.capacity[farms]

    def _rows_in(self, positions: slice) -> Rows:
        """The rows that hold a reading, each with the first origin that sees it as its arrival."""
        rows = self.measurements.index.rows_in(positions)
        rows = _of(rows, ~np.isnan(self._shares(rows.row, rows.farm)))
        return rows._replace(arrival=self.grid.ceil(rows.arrival))  # type: ignore[arg-type]

    def _rows_before(self, rows: Rows, stamps: int) -> Int[np.ndarray, " row"]:
        """Each one's farm so many stamps before, as it was known on its arrival."""
        times = self.measurements.times
        position = rows.position - stamps
        is_near = (position >= 0) & (times[rows.position] - times[position.clip(0)] <= stamps * _LONGEST_STRIDE)
        return np.where(is_near, self.measurements.index.rows(rows.arrival, position.clip(0), rows.farm), NO_ROW)

    def _onsets(self, rows: Rows) -> list[_Onset]:
        before, earlier = self._rows_before(rows, 1), self._rows_before(rows, 2)
        shares = (self._shares(some, rows.farm) for some in (rows.row, before, earlier))
        readings = Readings(self._values("power_mw", rows.row), *shares)

        onsets = []
        odd_at_stamp = np.bincount(rows.position, readings.is_odd)
        for position in np.flatnonzero(odd_at_stamp >= 2):
            of_stamp = np.arange(*np.searchsorted(rows.position, [position, position + 1]))
            for arrival in np.unique(rows.arrival[of_stamp]):
                telegram = of_stamp[rows.arrival[of_stamp] == arrival]
                verdict = telegrams.judge(readings.of(telegram))
                if verdict:
                    onsets += self._unless_excused(verdict, _of(rows, telegram))

        winds = self._values("wind_speed", rows.row), self._values("wind_speed", before)
        for verdict in telegrams.alone(readings, *winds):
            for index in np.flatnonzero(verdict.is_bad).reshape(-1, 1):
                onsets += self._unless_excused(verdict._replace(is_bad=np.array([True])), _of(rows, index))
        return onsets

    def _unless_excused(self, verdict: Verdict, rows: Rows) -> list[_Onset]:
        """Nothing excuses a reading beyond the capacity."""
        is_over = self._shares(rows.row, rows.farm) > telegrams.OVER_CAPACITY
        stamp = int(self.measurements.times[rows.position[0]])
        is_excused = self.excuse(int(rows.arrival[0]), stamp, rows.farm) & ~is_over
        if is_excused[verdict.is_bad].mean() >= 0.5:
            return []
        lowest, highest = (np.broadcast_to(bound, is_over.shape) for bound in (verdict.lowest, verdict.highest))
        return [_Onset(verdict.kind, _of(rows, verdict.is_bad), lowest[verdict.is_bad], highest[verdict.is_bad])]

    def _is_a_return(self, onset: _Onset, bad_rows: set[int]) -> bool:
        """A jump from readings that were bad is the end of that fault, and no new one, unless it is beyond capacity."""
        rows = onset.rows
        if (self._shares(rows.row, rows.farm) > telegrams.OVER_CAPACITY).any():
            return False
        before = self._rows_before(rows, 1)
        was_bad = [row in bad_rows for row in before.tolist()] | np.isnan(self._values("power", before))
        return bool(was_bad.mean() >= 0.5)

    def _followed(self, onset: _Onset) -> Rows:
        """All rows of a fault. A farm has left it once a reading outside its range has arrived."""
        times = self.measurements.times
        position = int(onset.rows.position[0])
        end = int(np.searchsorted(times, times[position] + LONGEST_FAULT))
        lowest, highest = np.full((2, len(self.capacity)), np.nan)
        lowest[onset.rows.farm] = onset.lowest
        highest[onset.rows.farm] = onset.highest
        if np.isnan(lowest).all():
            return onset.rows

        later = self._rows_in(slice(position + 1, end))
        later = _of(later, np.isin(later.farm, onset.rows.farm))
        share = self._shares(later.row, later.farm)
        is_in_range = (lowest[later.farm] <= share) & (share <= highest[later.farm])
        left_at = np.full((end - position, len(self.capacity)), np.inf)
        outside = _of(later, ~is_in_range)
        np.minimum.at(left_at, (outside.position - position, outside.farm), outside.arrival)
        left_at = np.minimum.accumulate(left_at)[later.position - position, later.farm]
        goes_on = is_in_range & (onset.rows.arrival[0] <= later.arrival) & (later.arrival < left_at)
        return Rows(*map(np.concatenate, zip(onset.rows, _of(later, goes_on), strict=True)))

    def _listed(self, rows: Rows, kind: str) -> pl.DataFrame:
        columns = [rows.row, self.measurements.times[rows.position], rows.farm, rows.arrival, [kind] * len(rows.row)]
        return pl.DataFrame(columns, _COLUMNS, orient="col")


def _of(rows: Rows, chosen: np.ndarray) -> Rows:
    return Rows(*(values[chosen] for values in rows))
