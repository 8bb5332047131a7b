"""How each run differs from the run before it: at one farm, or on average over a fleet."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.fleet.weather_screen.pieces import Pieces

_SHAPE_KEPT_WITHIN = 1.5  # a row's ratio to its counterpart lies within this factor of its whole piece's
_FLAT_TOP_ROWS, _FLAT_TOP_SHARE = 3, 0.25  # so many of a piece's rows at its highest value make a flat top


class Changes(NamedTuple):
    """One column's runs, in order of arrival. Values are in the column's unit."""

    run: Int[np.ndarray, " run"]
    time: Int[np.ndarray, " run"]  # its first stamp
    seam: Float[np.ndarray, " run"]  # seconds from the end of the run before, or 0 if they overlap
    compared: Float[np.ndarray, " run"]  # how many stamps are compared with the run before
    new: Float[np.ndarray, " run"]  # the mean of those, or NaN
    old: Float[np.ndarray, " run"]  # what the run before had for them
    squared_jump: Float[np.ndarray, " run"]  # of `new` less `old` at a single farm
    level: Float[np.ndarray, " run"]  # the mean of all its stamps
    shape_kept: Float[np.ndarray, " run"]  # the share of the compared stamps that changed by about the same factor
    flat_top: Float[np.ndarray, " run"]  # 1 if it stays at its highest value for long, as no scaled wind does

    @classmethod
    def of(cls, pieces: Pieces, values: Float[np.ndarray, " row"], new: np.ndarray, old: np.ndarray) -> "Changes":
        """An entry for each piece, so one farm's runs after another's."""
        scaled = values.take(pieces.counterparts) * pieces.by_row(arrays.ratio(new, old))
        keeps_shape = (values <= scaled * _SHAPE_KEPT_WITHIN) & (scaled <= values * _SHAPE_KEPT_WITHIN)
        highest = np.maximum.reduceat(values, pieces.starts)
        rows_at_top = pieces.sums(values == pieces.by_row(highest))
        return cls(
            run=pieces.run,
            time=pieces.first_time,
            seam=pieces.seam,
            compared=pieces.compared,
            new=new,
            old=old,
            squared_jump=(new - old) ** 2,
            level=pieces.sums(values) / pieces.lengths,
            shape_kept=pieces.compared_mean(keeps_shape),
            flat_top=rows_at_top >= np.maximum(_FLAT_TOP_ROWS, _FLAT_TOP_SHARE * pieces.lengths),
        )

    def only(self, chosen: slice | np.ndarray) -> "Changes":
        return Changes(*(values[chosen] for values in self))

    def pooled(self, fewest_farms: int) -> "Changes":
        """The means over the farms that have a run before, for each run with at least so many."""
        of_farms = self.only(self.compared > 0)
        farms = np.bincount(of_farms.run)
        runs = np.flatnonzero(farms >= fewest_farms)
        means = Changes(*(np.bincount(of_farms.run, values)[runs] / farms[runs] for values in of_farms))
        return means._replace(run=runs, time=means.time.astype(np.int64))
