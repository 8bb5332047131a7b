"""Values over time and farms that remember when they arrived. This is the one rule for what was known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead.clock import HOUR
from windahead.parallel import batches

WIDEST_GAP = 6 * HOUR  # between two weather stamps that are interpolated
_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Timeline:
    """Each (time, farm) cell has versions, and an origin sees the last one that had arrived.

    Versions are corrections of a reading, or successive weather runs. They are stored cell by cell in order of arrival,
    so memory follows the rows. Where every cell has one version, `delay` after its time, `starts` and `arrivals` are
    None and a cell's number is its row. The last row is a gap, and stands for whatever is unknown.
    """

    times: Int[np.ndarray, " time"]
    farms: int
    variables: tuple[str, ...]
    values: Float[np.ndarray, "variable row"]
    delay: int = 0
    starts: Int[np.ndarray, " cell"] | None = None
    arrivals: Int[np.ndarray, " row"] | None = None

    def _rows(self, origins: np.ndarray, index: np.ndarray, farms: np.ndarray) -> np.ndarray:
        """The row that each origin sees for a position in `times` and a farm, or -1. The arguments broadcast."""
        cells = index * self.farms + farms
        if self.starts is None or self.arrivals is None:
            return np.where(self.times[index] + self.delay <= origins, cells, -1)
        cells = np.broadcast_to(cells, np.broadcast_shapes(cells.shape, np.shape(origins)))
        first, end = self.starts.take(cells), self.starts.take(cells + 1)
        row = first - 1
        for jump in 2 ** np.arange(self._depth.bit_length(), dtype=row.dtype)[::-1]:  # bisects all cells at once
            trial = row + jump
            row += jump * ((trial < end) & (self.arrivals.take(trial, mode="clip") <= origins))
        return np.where(row < first, -1, row)

    @cached_property
    def _depth(self) -> int:
        return 1 if self.starts is None else int(np.diff(self.starts).max())

    @cached_property
    def _earliest_from(self) -> Int[np.ndarray, " time"]:
        """When the first value for this time or a later one arrived."""
        if self.starts is None or self.arrivals is None:
            return self.times + self.delay
        return np.minimum.accumulate(np.minimum.reduceat(self.arrivals, self.starts[: -1 : self.farms])[::-1])[::-1]

    @property
    def first_arrival(self) -> int:
        return int(self._earliest_from[0])

    @property
    def last_arrival(self) -> int:
        return int(self.times[-1] + self.delay if self.arrivals is None else self.arrivals.max())

    def _pick(self, variables: Sequence[str], rows: np.ndarray) -> np.ndarray:
        picked = np.full((len(variables), *rows.shape), np.nan, np.float32)
        for out, name in zip(picked, variables, strict=True):
            if name in self.variables:
                self.values[self.variables.index(name)].take(rows, out=out, mode="wrap")
        return picked

    def at(
        self, variables: Sequence[str], origins: np.ndarray | int, times: np.ndarray, farms: Int[np.ndarray, " farm"]
    ) -> Float[np.ndarray, "variable *time farm"]:
        """The values stamped `times`, as known at `origins`, which broadcast against them."""
        index = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        origins = np.where(self.times[index] == times, origins, -_NEVER)
        return self._pick(variables, self._rows(origins[..., None], index[..., None], farms))

    def around(
        self, variables: Sequence[str], origins: np.ndarray, times: np.ndarray, farms: Int[np.ndarray, " farm"]
    ) -> Float[np.ndarray, "variable *time farm"]:
        """Like `at`, but interpolated between the nearest stamps that had arrived."""
        origins, times = np.broadcast_arrays(origins, times)
        span = np.searchsorted(
            self.times, [times.min(initial=_NEVER // 2) - WIDEST_GAP, times.max(initial=0) + WIDEST_GAP]
        )
        nearest = self._nearest_for_all if self._alike[slice(*span)].all() else self._nearest
        after, ahead = nearest(origins, times, farms, +1)
        values = self._pick(variables, after)
        between = ((ahead > 0) & (after[..., : ahead.shape[-1]] >= 0)).any(-1)
        if between.any():
            before, behind = nearest(origins[between], times[between], farms, -1)
            ahead, later = ahead[between], values[:, between]
            weight = np.where(ahead + behind <= WIDEST_GAP, ahead / np.maximum(ahead + behind, 1), np.nan)
            blend = later + (self._pick(variables, before) - later) * weight.astype(np.float32)
            values[:, between] = np.where(ahead > 0, blend, later)
        return values

    def _nearest_for_all(
        self, origins: np.ndarray, times: np.ndarray, farms: np.ndarray, way: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`_nearest` where the farms are alike: it searches for the first, and the others' rows follow."""
        rows, distance = self._nearest(origins, times, np.zeros(1, int), way)
        if self.starts is None:
            return rows + (rows >= 0) * farms, distance
        cell = np.searchsorted(self.times, times[..., None] + way * distance).clip(max=len(self.times) - 1) * self.farms
        return rows + (rows >= 0) * (self.starts[cell + 1] - self.starts[cell]) * farms, distance

    @cached_property
    def _alike(self) -> Bool[np.ndarray, " time"]:
        """Whether all farms' versions arrived together, as with a weather model's runs."""
        if self.starts is None or self.arrivals is None:
            filled = self._filled[:-1].reshape(-1, self.farms)
            return (filled == filled[:, :1]).all(1)
        alike = np.empty(len(self.times), bool)
        for part in batches(len(self.times), 200_000 // self.farms):
            starts = self.starts[part.start * self.farms : part.stop * self.farms + 1]
            counts, rows = np.diff(starts).reshape(-1, self.farms), slice(starts[0], starts[-1])
            last_farms = np.arange(starts[0], starts[-1]) - np.pad(counts[:, :-1], ((0, 0), (1, 0))).repeat(
                counts.ravel()
            )
            same = (self.arrivals[rows] == self.arrivals[last_farms]) & (self._filled[rows] == self._filled[last_farms])
            alike[part] = (counts == counts[:, :1]).all(1) & np.logical_and.reduceat(
                same, starts[: -1 : self.farms] - starts[0]
            )
        return alike

    def _nearest(
        self, origins: np.ndarray, times: np.ndarray, farms: np.ndarray, way: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The nearest known row from `times` onwards (+1) or backwards (-1), and how far off it is."""

        def look(origins: np.ndarray, times: np.ndarray, index: np.ndarray, farms: np.ndarray) -> list[np.ndarray]:
            inside = index.clip(0, len(self.times) - 1)
            distance = np.abs(self.times[inside] - times)
            hope = (index == inside) & (distance < WIDEST_GAP) & (self._earliest_from[inside] <= origins)
            rows = self._rows(np.where(hope, origins, -_NEVER), inside, farms)
            rows = np.where(self._filled.take(rows), rows, -1)
            return [rows, np.broadcast_to(distance, rows.shape).astype(np.int32), hope & (rows < 0)]

        index = np.searchsorted(self.times, times) if way > 0 else np.searchsorted(self.times, times, "right") - 1
        rows, distance, pending = look(origins[..., None], times[..., None], index[..., None], farms)
        cells = np.flatnonzero(pending)
        while len(cells):
            index = index + way
            stamp, farm = np.divmod(cells, len(farms))
            found = look(origins.flat[stamp], times.flat[stamp], index.flat[stamp], farms[farm])
            rows.flat[cells], distance.flat[cells] = found[:2]
            cells = cells[found[2]]
        return rows, distance

    @cached_property
    def _filled(self) -> np.ndarray:
        return ~np.isnan(self.values).all(0)

    def stamps(self, variable: str, origin: int) -> Int[np.ndarray, " time"]:
        """The times for which some farm's value had arrived."""
        there = ~np.isnan(self.values[self.variables.index(variable), :-1])
        if self.starts is None or self.arrivals is None:
            return self.times[there.reshape(-1, self.farms).any(1) & (self.times + self.delay <= origin)]
        return self.times[np.logical_or.reduceat(there & (self.arrivals <= origin), self.starts[: -1 : self.farms])]

    def arrival(self, time: int) -> int:
        """When the last row stamped `time` arrived."""
        if self.starts is None or self.arrivals is None:
            return time + self.delay
        cell = int(np.searchsorted(self.times, time)) * self.farms
        return int(self.arrivals[self.starts[cell] : self.starts[cell + self.farms]].max())

    @cached_property
    def deliveries(self) -> Int[np.ndarray, " delivery"]:
        """The instants at which values arrived, in order."""
        return self.times + self.delay if self.arrivals is None else np.unique(self.arrivals)

    def _versions(self) -> tuple[Int[np.ndarray, " cell"], Int[np.ndarray, " row"]]:
        if self.starts is None or self.arrivals is None:
            return np.arange(self.values.shape[1], dtype=np.int32), (self.times + self.delay).repeat(self.farms)
        return self.starts, self.arrivals

    def _columns(self, variables: Sequence[str], rows: slice) -> Float[np.ndarray, "variable row"]:
        values = self.values[:, :-1][:, rows]
        gap = np.full(values.shape[1], np.nan, np.float32)
        return np.stack([values[self.variables.index(name)] if name in self.variables else gap for name in variables])

    def joined(self, later: "Timeline") -> "Timeline":
        """With the versions of `later`, which win any tie. Only the stretch of time that they touch is indexed anew."""
        variables, kept = tuple(dict.fromkeys(self.variables + later.variables)), list[list[np.ndarray]]()
        split = int(np.searchsorted(self.times, later.times[0]))
        for timeline, first in ((later, 0), (self, split * self.farms)):
            starts, arrivals = timeline._versions()
            index, farm = np.divmod(np.arange(first, len(starts) - 1).repeat(np.diff(starts[first:])), self.farms)
            values = timeline._columns(variables, slice(starts[first], None))
            parts = (timeline.times[index], farm, arrivals[starts[first] :], values)
            kept.insert(0, [part[..., ~np.isnan(values).all(0)] for part in parts])
        times, farm, arrived, values = (np.concatenate(parts, -1) for parts in zip(*kept, strict=True))
        tail = build_timeline(times, farm, arrived, dict(zip(variables, values, strict=True)), self.farms)
        (tail_starts, tail_arrivals), head = tail._versions(), starts[first]
        return Timeline(
            np.concatenate([self.times[:split], tail.times]),
            self.farms,
            variables,
            np.concatenate([self._columns(variables, slice(head)), tail.values], 1),
            starts=np.concatenate([starts[:first], head + tail_starts]),
            arrivals=np.concatenate([arrivals[:head], tail_arrivals]),
        )


def build_timeline(
    times: Int[np.ndarray, " row"],
    farm: Int[np.ndarray, " row"],
    arrivals: Int[np.ndarray, " row"],
    columns: dict[str, Float[np.ndarray, " row"]],
    farms: int,
    on_conflict: Callable[[int, int, str], None] = lambda *clash: None,
) -> Timeline:
    """Index rows that come in any order. A gap in a later version leaves the earlier value standing.

    `on_conflict` is told two rows that arrived together for one cell and differ, and the variable in which they do.
    If it returns, the later row wins.
    """
    distinct = np.unique(times[np.append(True, times[1:] != times[:-1])])  # rows of one time mostly come together
    cells = np.searchsorted(distinct, times) * farms + farm
    counts = np.bincount(cells, minlength=len(distinct) * farms)
    if counts.max() == 1 and not np.ptp(arrivals - times):
        values = np.full((len(columns), len(counts) + 1), np.nan, np.float32)
        for out, column in zip(values, columns.values(), strict=True):
            out[cells] = column
        return Timeline(distinct, farms, tuple(columns), values, int(arrivals[0] - times[0]))

    earliest = arrivals.min()
    order = np.argsort(cells * (arrivals.max() - earliest + 1) + (arrivals - earliest), kind="stable")
    cells, arrivals = cells[order], arrivals[order]
    values = np.full((len(columns), len(order) + 1), np.nan, np.float32)
    tied = ((cells[1:] == cells[:-1]) & (arrivals[1:] == arrivals[:-1])).any()
    for out, (name, column) in zip(values, columns.items(), strict=True):
        out[:-1] = column = column[order]
        if not tied and not np.isnan(column).any():
            continue
        given = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(order))))
        out[:-1] = np.where(cells[given] == cells, column[given], np.nan)
        before = given[:-1]
        twins = np.flatnonzero((cells[before] == cells[1:]) & (arrivals[before] == arrivals[1:]))
        clash = twins[np.abs(column[before[twins]] - column[twins + 1]) > 1e-6 * np.abs(column[twins + 1])]
        if len(clash):
            on_conflict(int(order[before[clash[0]]]), int(order[clash[0] + 1]), name)
    starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
    return Timeline(distinct, farms, tuple(columns), values, starts=starts, arrivals=arrivals)
