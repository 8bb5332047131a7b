"""Rows in any order, sorted into the index and the values of a `Timeline`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.row_index import PunctualIndex, RowIndex, VersionedIndex

# Is told the numbers of two rows that arrived together for one time and farm, and a variable in which they differ.
OnClash = Callable[[int, int, str], None]
_ROUNDING = 1e-6  # values that differ by less than this share are equal, as 32-bit floats go


@dataclass(frozen=True)
class LooseRows:
    """Rows that are not indexed yet. `farm` holds positions in the fleet, and `columns` the values by variable."""

    times: Int[np.ndarray, " row"]
    farm: Int[np.ndarray, " row"]
    arrivals: Int[np.ndarray, " row"]
    columns: Mapping[str, Float[np.ndarray, " row"]]

    @classmethod
    def joined(cls, parts: Sequence["LooseRows"]) -> "LooseRows":
        """Parts that have the same variables, one after another."""
        columns = {}
        for name in parts[0].columns:
            columns[name] = np.concatenate([part.columns[name] for part in parts])
        return cls(
            times=np.concatenate([part.times for part in parts]),
            farm=np.concatenate([part.farm for part in parts]),
            arrivals=np.concatenate([part.arrivals for part in parts]),
            columns=columns,
        )


def index_rows(rows: LooseRows, farms: int, on_clash: OnClash) -> tuple[RowIndex, Float[np.ndarray, "variable row+1"]]:
    """The index of the rows of a fleet with so many `farms`, and their values in its order, with a gap at the end."""
    times = _distinct(rows.times)
    pairs = np.searchsorted(times, rows.times) * farms + rows.farm
    versions = np.bincount(pairs, minlength=len(times) * farms)
    if versions.max() == 1 and np.ptp(rows.arrivals - rows.times) == 0:
        values = _gaps(len(rows.columns), len(versions))
        for of_variable, column in zip(values, rows.columns.values(), strict=True):
            of_variable[pairs] = column
        return PunctualIndex(times, farms, delay=int(rows.arrivals[0] - rows.times[0])), values

    order = _by_pair_and_arrival(pairs, rows.arrivals)
    pairs = pairs[order]
    arrivals = rows.arrivals[order]
    values = _sorted_values(rows.columns, order, pairs, arrivals, on_clash)
    starts = np.concatenate([[0], versions.cumsum()]).astype(np.int32)
    return VersionedIndex(times, farms, starts, arrivals), values


def _distinct(times: Int[np.ndarray, " row"]) -> Int[np.ndarray, " time"]:
    """Rows of one time mostly come together, so dropping repeats first leaves little to sort."""
    is_new = np.append(True, times[1:] != times[:-1])
    return np.unique(times[is_new])


def _gaps(variables: int, rows: int) -> Float[np.ndarray, "variable row+1"]:
    return np.full((variables, rows + 1), np.nan, np.float32)


def _by_pair_and_arrival(pairs: Int[np.ndarray, " row"], arrivals: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """The order of the rows. Both keys are packed into one number, so that one sort does it."""
    earliest = arrivals.min()
    span = arrivals.max() - earliest + 1
    return np.argsort(pairs * span + (arrivals - earliest), kind="stable")


def _sorted_values(
    columns: Mapping[str, Float[np.ndarray, " row"]],
    order: Int[np.ndarray, " row"],
    pairs: Int[np.ndarray, " row"],
    arrivals: Int[np.ndarray, " row"],
    on_clash: OnClash,
) -> Float[np.ndarray, "variable row+1"]:
    """The columns in `order`, as `pairs` and `arrivals` are already. A gap takes its pair's earlier value."""
    values = _gaps(len(columns), len(order))
    some_arrived_together = ((pairs[1:] == pairs[:-1]) & (arrivals[1:] == arrivals[:-1])).any()
    for of_variable, name in zip(values[:, :-1], columns, strict=True):
        column = columns[name][order]
        if not some_arrived_together and not np.isnan(column).any():
            of_variable[:] = column
            continue
        last_given = np.maximum.accumulate(np.where(np.isnan(column), 0, np.arange(len(column))))
        of_variable[:] = np.where(pairs[last_given] == pairs, column[last_given], np.nan)
        clash = _first_clash(column, last_given, pairs, arrivals)
        if clash is not None:
            earlier, later = clash
            on_clash(int(order[earlier]), int(order[later]), name)
    return values


def _first_clash(
    column: Float[np.ndarray, " row"],
    last_given: Int[np.ndarray, " row"],
    pairs: Int[np.ndarray, " row"],
    arrivals: Int[np.ndarray, " row"],
) -> tuple[int, int] | None:
    """Two rows that arrived together for one pair and differ. `last_given` is the last row so far that has a value."""
    before = last_given[:-1]  # for each row but the first
    together = (pairs[before] == pairs[1:]) & (arrivals[before] == arrivals[1:])
    earlier = before[together]
    later = np.flatnonzero(together) + 1
    differ = np.abs(column[earlier] - column[later]) > _ROUNDING * np.abs(column[later])
    if not differ.any():
        return None
    first = differ.argmax()
    return earlier[first], later[first]
