"""Values over time and farms that remember when they arrived, so that they can be read as any origin knew them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.indexing import LooseRows, OnClash, index_rows
from windahead.fleet.nearest import BACKWARDS, ONWARDS, WIDEST_GAP, StampSearch
from windahead.fleet.row_index import BEFORE_ALL, NO_ROW, RowIndex, VersionedIndex


@dataclass(frozen=True)
class Timeline:
    """A fleet's measurements, or one source's weather, with every version of each value.

    Reading takes two steps: `index` finds the row that an origin sees for a time and a farm, and that row is picked
    from `values`. Memory thus follows the rows that were given. All instants are seconds since 1970.

    Attributes:
        index: Which row is for which time and farm, and when it arrived.
        variables: The names of the variables.
        values: Their values. One more row at the end is a gap, and stands for whatever is unknown.
    """

    index: RowIndex
    variables: tuple[str, ...]
    values: Float[np.ndarray, "variable row+1"]

    @property
    def times(self) -> Int[np.ndarray, " time"]:
        """The distinct stamps, in rising order."""
        return self.index.times

    @property
    def first_arrival(self) -> int:
        return int(self.index.earliest_from[0])

    @property
    def last_arrival(self) -> int:
        return self.index.last_arrival

    @property
    def deliveries(self) -> Int[np.ndarray, " delivery"]:
        """The instants at which values arrived, in order."""
        return self.index.deliveries

    def arrival(self, time: int) -> int:
        """When the last row stamped `time` arrived."""
        return self.index.arrival(time)

    def column(self, variable: str) -> Float[np.ndarray, " row"]:
        """Every version of one of `variables`, whenever it arrived."""
        return self.values[self.variables.index(variable), :-1]

    def stamps(self, variable: str, origin: int) -> Int[np.ndarray, " time"]:
        """The times for which some farm's value had arrived by `origin`."""
        has_value = ~np.isnan(self.column(variable))
        return self.times[self.index.any_arrived(has_value, origin)]

    def at(
        self,
        variables: Sequence[str],
        origins: Int[np.ndarray, "*#time"] | int,
        times: Int[np.ndarray, "*#time"],
        farms: Int[np.ndarray, " farm"],
    ) -> Float[np.ndarray, "variable *time farm"]:
        """The values stamped `times`, as known at `origins`.

        Args:
            variables: Their names. One that the timeline lacks is all gaps.
            origins: The instant by which each value must have arrived. They broadcast against `times`.
            times: The stamps that are wanted.
            farms: Positions in the fleet.

        Returns:
            The last version to have arrived, and NaN where none had.
        """
        positions = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        is_a_stamp = self.times[positions] == times
        origins = np.where(is_a_stamp, origins, BEFORE_ALL)  # so that any other time finds nothing
        rows = self.index.rows(origins[..., None], positions[..., None], farms)
        return self.pick(variables, rows)

    def around(
        self,
        variables: Sequence[str],
        origins: Int[np.ndarray, "*#time"],
        times: Int[np.ndarray, "*#time"],
        farms: Int[np.ndarray, " farm"],
    ) -> Float[np.ndarray, "variable *time farm"]:
        """Like `at`, but interpolated between the nearest stamps that had arrived, if those are close enough."""
        origins, times = np.broadcast_arrays(origins, times)
        search = self._search
        nearest = search.for_alike_farms if search.farms_are_alike(times) else search.for_each_farm
        rows_after, seconds_ahead = nearest(origins, times, farms, ONWARDS)
        values = self.pick(variables, rows_after)

        # Only the times that lie before the stamp that was found need a second stamp.
        farms_searched = seconds_ahead.shape[-1]  # just one, if they are alike
        was_found = rows_after[..., :farms_searched] != NO_ROW
        between = (was_found & (seconds_ahead > 0)).any(axis=-1)
        if between.any():
            rows_before, seconds_behind = nearest(origins[between], times[between], farms, BACKWARDS)
            earlier = self.pick(variables, rows_before)
            values[:, between] = _interpolated(earlier, values[:, between], seconds_behind, seconds_ahead[between])
        return values

    @cached_property
    def _search(self) -> StampSearch:
        return StampSearch(self.index, filled=~np.isnan(self.values).all(axis=0))

    def pick(self, variables: Sequence[str], rows: Int[np.ndarray, "*any"]) -> Float[np.ndarray, "variable *any"]:
        """The values in some rows of the index. NO_ROW, and a variable that the timeline lacks, give gaps."""
        picked = np.full((len(variables), *rows.shape), np.nan, np.float32)
        for of_variable, name in zip(picked, variables, strict=True):
            if name in self.variables:
                # In the mode "wrap", NumPy writes straight into `out`, and NO_ROW still picks the last row.
                self.values[self.variables.index(name)].take(rows, out=of_variable, mode="wrap")
        return picked

    def joined(self, later: "Timeline") -> "Timeline":
        """With the versions of `later`, which win any tie. Only the stretch of time that they touch is indexed anew."""
        variables = tuple(dict.fromkeys(self.variables + later.variables))
        own = self.index.versioned()
        kept_times = int(np.searchsorted(self.times, later.times[0]))
        kept_pairs = kept_times * own.farms
        kept_rows = own.starts[kept_pairs]

        touched = self._loose_rows(own, variables, first_pair=kept_pairs)
        added = later._loose_rows(later.index.versioned(), variables, first_pair=0)
        tail_index, tail_values = index_rows(LooseRows.joined([touched, added]), own.farms, _later_wins)
        tail = tail_index.versioned()

        index = VersionedIndex(
            times=np.concatenate([own.times[:kept_times], tail.times]),
            farms=own.farms,
            starts=np.concatenate([own.starts[:kept_pairs], kept_rows + tail.starts]),
            arrivals=np.concatenate([own.arrivals[:kept_rows], tail.arrivals]),
        )
        kept_values = self._values_in(variables, slice(0, kept_rows))
        return Timeline(index, variables, np.concatenate([kept_values, tail_values], axis=1))

    def _loose_rows(self, index: VersionedIndex, variables: Sequence[str], first_pair: int) -> LooseRows:
        """The rows from a pair onwards that hold any value. `index` is this timeline's."""
        starts = index.starts[first_pair:]
        rows = slice(starts[0], starts[-1])
        versions = np.diff(starts)
        pair_of_row = (first_pair + np.arange(len(versions))).repeat(versions)
        values = self._values_in(variables, rows)
        filled = ~np.isnan(values).all(axis=0)
        positions, farm = np.divmod(pair_of_row[filled], index.farms)
        columns = dict(zip(variables, values[:, filled], strict=True))
        return LooseRows(index.times[positions], farm, index.arrivals[rows][filled], columns)

    def _values_in(self, variables: Sequence[str], rows: slice) -> Float[np.ndarray, "variable row"]:
        gaps = np.full(rows.stop - rows.start, np.nan, np.float32)
        return np.stack([self.column(name)[rows] if name in self.variables else gaps for name in variables])


def _interpolated(
    earlier: Float[np.ndarray, "variable time farm"],
    later: Float[np.ndarray, "variable time farm"],
    seconds_behind: Int[np.ndarray, "time #farm"],
    seconds_ahead: Int[np.ndarray, "time #farm"],
) -> Float[np.ndarray, "variable time farm"]:
    """The values on a straight line between two stamps, or NaN if those are more than WIDEST_GAP apart."""
    gap = seconds_behind + seconds_ahead
    weight_of_earlier = np.where(gap <= WIDEST_GAP, seconds_ahead / np.maximum(gap, 1), np.nan)
    blend = later + (earlier - later) * weight_of_earlier.astype(np.float32)
    return np.where(seconds_ahead > 0, blend, later)


def _later_wins(earlier: int, later: int, variable: str) -> None:
    """Lets a clash pass."""


def build_timeline(
    times: Int[np.ndarray, " row"],
    farm: Int[np.ndarray, " row"],
    arrivals: Int[np.ndarray, " row"],
    columns: Mapping[str, Float[np.ndarray, " row"]],
    farms: int,
    on_clash: OnClash = _later_wins,
) -> Timeline:
    """A timeline from rows that come in any order. A gap in a later version leaves the earlier value standing.

    Args:
        times: Each row's stamp, in seconds since 1970.
        farm: The position of its farm in the fleet.
        arrivals: When it arrived, in seconds since 1970.
        columns: Its values, by variable.
        farms: The number of farms in the fleet.
        on_clash: Is told two rows that arrived together for one time and farm, and a variable in which they differ.
            If it returns, the later row wins.
    """
    index, values = index_rows(LooseRows(times, farm, arrivals, columns), farms, on_clash)
    return Timeline(index, tuple(columns), values)
