"""The farms' distributions from some origins, from which quantiles, scenarios and ramps are all drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.fleet import Known
from windahead.models import quantiles
from windahead.postprocess.mixing import Held
from windahead.products.dependence import Dependence
from windahead.products.table import Forecasts
from windahead.products.units import Units


@dataclass(frozen=True)
class Distributions:
    """Finished forecasts for each farm. Power is a share of capacity.

    Attributes:
        known: What they were made from, with their origins.
        mean: What the meter should show.
        possible: What the wind would allow, without outages or a stuck meter.
        limit: The most that the farm can deliver.
        regimes: The regime of `Dependence` that each origin is in.
        knots: The quantiles at the models' knots.
        states: The states, such as down or shut by a storm, that are mixed into the mean and the knots.
    """

    known: Known
    mean: Float[np.ndarray, "lead origin farm"]
    possible: Float[np.ndarray, "lead origin farm"]
    limit: Float[np.ndarray, "lead origin farm"]
    regimes: Int[np.ndarray, " origin"]
    knots: Float[np.ndarray, "lead origin farm knot"]
    states: tuple[Held, ...] = ()


class Aggregator:
    """Turns the farms' distributions into means and quantiles in MW for every unit.

    Args:
        dependence: How the farms' errors move together.
        slots: Each farm's position in `dependence`, or -1 for a farm that training never saw.
        units: The farms and their groups.
        percents: The quantiles that are wanted, from 1 to 99 and in rising order.
        step: The fleet's step, in seconds.
    """

    def __init__(
        self,
        dependence: Dependence,
        slots: Int[np.ndarray, " farm"],
        units: Units,
        percents: Sequence[float],
        step: int,
    ):
        self.units = units
        self.percents = percents
        self.step = step
        probabilities = np.array(percents) / 100
        self._knots_to_quantiles = quantiles.weights(probabilities).T
        self._sum_quantiles = dependence.sums(slots, units.groups, probabilities)

    def __call__(self, distributions: Distributions) -> Float[np.ndarray, "output origin lead unit"]:
        """The outputs, in MW: what is possible, the mean, and then a quantile for each of `percents`."""
        return np.concatenate([self._means(distributions), self._quantiles(distributions)])

    def _means(self, distributions: Distributions) -> Float[np.ndarray, "2 origin lead unit"]:
        """Means simply add up."""
        farms_mw = np.stack([distributions.possible, distributions.mean]) * self.units.farm_capacity
        return self.units.summed(farms_mw).swapaxes(1, 2)

    def _quantiles(self, distributions: Distributions) -> Float[np.ndarray, "percent origin lead unit"]:
        knots_mw = distributions.knots * self.units.farm_capacity[:, None]
        of_farms = knots_mw @ self._knots_to_quantiles
        of_groups = self._sum_quantiles(knots_mw, distributions.regimes)
        of_units = np.concatenate([of_farms, of_groups], axis=2)  # lead, origin, unit, percent
        percent_first = of_units.transpose(3, 1, 0, 2)
        in_order = np.maximum.accumulate(percent_first)  # rounding must not put a quantile below the one before
        return np.minimum(in_order, self.units.capacity)

    def forecasts(
        self, model: str, origins: Int[np.ndarray, " origin"], values: Float[np.ndarray, "output origin lead unit"]
    ) -> Forecasts:
        """The outputs of a call, or of several calls side by side, labelled with their model and origins."""
        possible = values[0]
        mean_and_quantiles = values[1:]
        return Forecasts(model, origins, self.step, self.units, self.percents, mean_and_quantiles, possible)
