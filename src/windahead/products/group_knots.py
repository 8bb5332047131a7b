"""The knots of groups of farms, to set beside their outcomes. Power is a share of a farm's or a group's capacity."""

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.models.quantiles import KNOTS
from windahead.products.dependence import Dependence
from windahead.products.units import Units

_LEAST_REPORTING = 0.5  # of a group's capacity, for its outcome to count
_MOST_FARMS_KEPT = 256  # a larger fleet makes its sample weights anew each time, since they take hundreds of MB


class GroupKnots:
    """Sums past forecasts over the farms that have an outcome, since in some fleets all seldom do.

    Attributes:
        farm_shares: Each farm's share of each group's capacity.
    """

    def __init__(self, dependence: Dependence, slots: Int[np.ndarray, " farm"], units: Units):
        self._capacity = units.farm_capacity
        self._is_single_farm = np.array([len(members) == 1 for members in units.groups])
        self._sums = dependence.sums(slots, units.groups, KNOTS, keep_weights=len(slots) <= _MOST_FARMS_KEPT)
        self._group_capacity = units.capacity[len(slots) :]
        self.farm_shares = np.zeros((len(units.groups), len(slots)), np.float32)
        for shares, members in zip(self.farm_shares, units.groups, strict=True):
            shares[members] = self._capacity[members] / self._capacity[members].sum()

    def of_reporting(
        self,
        knots: Float[np.ndarray, "lead origin farm knot"],
        outcome: Float[np.ndarray, "lead origin farm"],
        bands: Int[np.ndarray, " lead"],
        regimes: Int[np.ndarray, " origin"],
        no_weather: Bool[np.ndarray, "lead origin"],
    ) -> tuple[Float[np.ndarray, "lead origin group knot"], Float[np.ndarray, "lead origin group"]]:
        """Each group's knots and outcome. The outcome is NaN if too little reported, or the group is a single farm."""
        reports = ~np.isnan(outcome)
        reporting = reports @ self.farm_shares.T
        counts = (reporting >= _LEAST_REPORTING) & ~self._is_single_farm
        reporting = reporting.clip(_LEAST_REPORTING)

        knots_mw = knots * (reports * self._capacity)[..., None]
        sums_mw = self._sums(knots_mw, regimes, bands, no_weather)
        group_knots = sums_mw / (reporting * self._group_capacity)[..., None]
        group_outcome = arrays.fill(outcome, 0) @ self.farm_shares.T / reporting
        return group_knots, np.where(counts, group_outcome, np.nan)
