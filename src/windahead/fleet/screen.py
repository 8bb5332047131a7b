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

from windahead import arrays, parallel
from windahead.clock import DAY, HOUR
from windahead.fleet import telegrams
from windahead.fleet.plant import DatedCapacity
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
    lowest: Float[np.ndarray, " row"] | float
    highest: Float[np.ndarray, " row"] | float


@dataclass(frozen=True)
class Screen:
    """Screens one timeline of measurements.

    Attributes:
        measurements: With the variables `power_mw` and `power`.
        grid: Their time grid.
        capacity: Each farm's largest, in MW. NaN keeps a farm's readings out of all judgements.
        dated: How much of that was built when. Readings are judged as shares of that.
        excuse: What lets a fall pass.
    """

    measurements: Timeline
    grid: Grid
    capacity: Float[np.ndarray, " farm"]
    dated: DatedCapacity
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

    def _shares(self, rows: Rows) -> Float[np.ndarray, " row"]:
        built = self.dated.built_for_rows(self.measurements.times[rows.position], rows.farm)
        return arrays.ratio(self._values("power_mw", rows.row), built * self.capacity[rows.farm])

    def _rows_in(self, positions: slice) -> Rows:
        """The rows that hold a reading, telegram by telegram, each as arriving at the first origin that sees it."""
        rows = self.measurements.index.rows_in(positions)
        rows = _of(rows, ~np.isnan(self._shares(rows)))
        rows = rows._replace(arrival=self.grid.ceil(rows.arrival))  # type: ignore[arg-type]
        is_in_order = ((np.diff(rows.position) > 0) | (np.diff(rows.arrival) >= 0)).all()
        return rows if is_in_order else _of(rows, np.lexsort([rows.arrival, rows.position]))

    def _rows_before(self, rows: Rows, stamps: int) -> Rows:
        """Each one's farm so many stamps before, as it was known on its arrival, or NO_ROW."""
        times = self.measurements.times
        position = (rows.position - stamps).clip(0)
        is_near = (rows.position >= stamps) & (times[rows.position] - times[position] <= stamps * _LONGEST_STRIDE)
        found = np.where(is_near, self.measurements.index.rows(rows.arrival, position, rows.farm), NO_ROW)
        return rows._replace(row=found, position=position)

    def _onsets(self, rows: Rows) -> list[_Onset]:
        before, earlier = self._rows_before(rows, 1), self._rows_before(rows, 2)
        readings = Readings(self._values("power_mw", rows.row), *map(self._shares, (rows, before, earlier)))

        begins_telegram = (np.diff(rows.position, prepend=-1) != 0) | (np.diff(rows.arrival, prepend=-1) != 0)
        edges = np.append(np.flatnonzero(begins_telegram), len(rows.row))
        is_odd = readings.moved | (readings.joins_the_last & ~begins_telegram)
        odd_in_telegram = np.bincount(begins_telegram.cumsum() - 1, is_odd)
        onsets = []
        for number in np.flatnonzero(odd_in_telegram >= 2):  # with fewer, `judge` would find nothing
            telegram = np.arange(edges[number], edges[number + 1])
            verdict = telegrams.judge(readings.of(telegram))
            if verdict:
                onsets += self._unless_excused(verdict, _of(rows, telegram))

        winds = self._values("wind_speed", rows.row), self._values("wind_speed", before.row)
        for verdict in telegrams.alone(readings, *winds):
            for index in np.flatnonzero(verdict.is_bad).reshape(-1, 1):
                onsets += self._unless_excused(verdict.of(index), _of(rows, index))
        return onsets

    def _unless_excused(self, verdict: Verdict, rows: Rows) -> list[_Onset]:
        """Nothing excuses a reading beyond the capacity."""
        is_over = self._shares(rows) > telegrams.OVER_CAPACITY
        stamp = int(self.measurements.times[rows.position[0]])
        is_excused = self.excuse(int(rows.arrival[0]), stamp, rows.farm) & ~is_over
        if is_excused[verdict.is_bad].mean() >= 0.5:
            return []
        bad = verdict.of(verdict.is_bad)
        return [_Onset(verdict.kind, _of(rows, verdict.is_bad), bad.lowest, bad.highest)]

    def _is_a_return(self, onset: _Onset, bad_rows: set[int]) -> bool:
        """A jump from readings that were bad is the end of that fault, and no new one, unless it is beyond capacity."""
        rows = onset.rows
        if (self._shares(rows) > telegrams.OVER_CAPACITY).any():
            return False
        before = self._rows_before(rows, 1).row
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
        share = self._shares(later)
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
