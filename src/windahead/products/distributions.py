"""The farms' distributions from some origins, from which quantiles, scenarios and ramps are all drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.fleet import Known
from windahead.models import quantiles
from windahead.products.dependence import Dependence
from windahead.products.table import Forecasts
from windahead.products.units import Units


@dataclass(frozen=True)
class Distributions:
    """Shares of capacity. `mean` is what the meter should show, `possible` what the wind would allow."""

    known: Known
    mean: Float[np.ndarray, "lead origin farm"]
    possible: Float[np.ndarray, "lead origin farm"]
    limit: Float[np.ndarray, "lead origin farm"]
    regimes: Int[np.ndarray, " origin"]
    knots: Float[np.ndarray, "lead origin farm knot"]


class Aggregator:
    """Turns distributions into means and quantiles in MW for every unit. `slots` places each farm in `dependence`."""

    def __init__(self, dependence: Dependence, slots: np.ndarray, units: Units, levels: Sequence[float], step: int):
        self.units, self.percents, self.step, probabilities = units, levels, step, np.array(levels) / 100
        self._sums, self._weights = (
            dependence.sums(slots, units.groups, probabilities),
            quantiles.weights(probabilities),
        )

    def __call__(self, distributions: Distributions) -> Float[np.ndarray, "output origin lead unit"]:
        """What is possible, the mean, and then the quantiles."""
        units = self.units
        knots = distributions.knots * units.farm_capacity[:, None]
        spread = np.concatenate([knots @ self._weights.T, self._sums(knots, distributions.regimes)], 2).transpose(
            3, 1, 0, 2
        )
        means = units.summed(np.stack([distributions.possible, distributions.mean]) * units.farm_capacity).swapaxes(
            1, 2
        )
        return np.concatenate([means, np.minimum(np.maximum.accumulate(spread), units.capacity)])

    def forecasts(self, model: str, origins: np.ndarray, values: np.ndarray) -> Forecasts:
        return Forecasts(model, origins, self.step, self.units, self.percents, values[1:], values[0])
