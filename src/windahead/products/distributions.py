"""The farms' distributions from some origins, from which quantiles, scenarios and ramps are all drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Known
from windahead.models import quantiles
from windahead.models.base import all_leads
from windahead.models.quantiles import EXTREMES, KNOTS
from windahead.postprocess.calibration import probabilities_that_prove_true
from windahead.postprocess.mixing import Held
from windahead.postprocess.no_weather import lacks_weather
from windahead.postprocess.tail_moves import TailMoves
from windahead.products.dependence import Dependence
from windahead.products.table import Forecasts
from windahead.products.units import Units

_MEAN_RATIOS = (0.5, 1.5)  # beyond these, both means are mere traces of power
_RARE_BRANCH = 2 * EXTREMES[0]  # the middle of an outcome that is this likely lies within the extremes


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
        tails: What places the extremes. None puts them where they lie in most fleets.
        group_drift: That of `RecentErrors`, or empty.
    """

    known: Known
    mean: Float[np.ndarray, "lead origin farm"]
    possible: Float[np.ndarray, "lead origin farm"]
    limit: Float[np.ndarray, "lead origin farm"]
    regimes: Int[np.ndarray, " origin"]
    knots: Float[np.ndarray, "lead origin farm knot"]
    states: tuple[Held, ...] = ()
    tails: TailMoves | None = None
    group_drift: Float[np.ndarray, "origin band group knot"] = field(default_factory=lambda: np.empty(0))

    @cached_property
    def with_extremes(self) -> Float[np.ndarray, "lead origin farm knot+2"]:
        """The knots, with q0.1 before them and q99.9 after, from zero to the limit."""
        bands = lead_bands(len(self.mean))
        extended = (self.tails or TailMoves.usual(bands)).with_extremes(self.knots, bands)
        for mean in self._means_of_rare_branches():
            extended[..., 0] = np.fmin(extended[..., 0], mean)
            extended[..., -1] = np.fmax(extended[..., -1], mean)
        return extended.clip(0, self.limit[..., None])

    def _means_of_rare_branches(self) -> list[Float[np.ndarray, "lead origin farm"]]:
        """The mean if a state holds and if it does not, where that is too unlikely for the knots to show; else NaN."""
        means = []
        no_later_state = np.ones_like(self.mean)  # a probability
        for held in reversed(self.states):
            unless_held = self.mean + held.probability * held.at_stake
            if_held = unless_held - held.at_stake
            for probability, mean in ((held.probability, if_held), (1 - held.probability, unless_held)):
                is_rare = (probability * no_later_state >= _RARE_BRANCH) & (probability <= 2 * KNOTS[0])
                means.append(np.where(is_rare, mean, np.nan))
            no_later_state = no_later_state * (1 - held.probability)
        return means


class Aggregator:
    """Turns the farms' distributions into means and quantiles in MW for every unit.

    Args:
        dependence: How the farms' errors move together.
        slots: Each farm's position in `dependence`, or -1 for a farm that training never saw.
        units: The farms and their groups.
        percents: The quantiles that are wanted, from 0.1 to 99.9 and in rising order.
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
        self._positions = quantiles.position_with_extremes(probabilities)
        self._group_tails = dependence.group_tails
        self._centring = dependence.centring
        self._sum_quantiles = dependence.sums(slots, units.groups, np.concatenate([KNOTS, probabilities]))

    def __call__(self, distributions: Distributions) -> Float[np.ndarray, "output origin lead unit"]:
        """The outputs, in MW: what is possible, the mean, and then a quantile for each of `percents`."""
        return np.concatenate([self._means(distributions), self._quantiles(distributions)])

    def _means(self, distributions: Distributions) -> Float[np.ndarray, "2 origin lead unit"]:
        """Means simply add up."""
        farms_mw = np.stack([distributions.possible, distributions.mean]) * self.units.farm_capacity
        return self.units.summed(farms_mw).swapaxes(1, 2)

    def _quantiles(self, distributions: Distributions) -> Float[np.ndarray, "percent origin lead unit"]:
        farms_mw = distributions.with_extremes * self.units.farm_capacity[:, None]
        of_farms = farms_mw @ arrays.interpolation(self._positions, np.arange(farms_mw.shape[-1])).T
        of_groups = self._of_groups(distributions, farms_mw)
        for group, members in enumerate(self.units.groups):
            if len(members) == 1:
                of_groups[:, :, group] = of_farms[:, :, members[0]]
        of_units = np.concatenate([of_farms, of_groups], axis=2)  # lead, origin, unit, percent
        percent_first = of_units.transpose(3, 1, 0, 2)
        in_order = np.maximum.accumulate(percent_first)  # rounding must not put a quantile below the one before
        limit_mw = self.units.summed(distributions.limit * self.units.farm_capacity)
        return np.minimum(in_order, limit_mw.swapaxes(0, 1))

    def _of_groups(
        self, distributions: Distributions, farms_mw: Float[np.ndarray, "lead origin farm knot+2"]
    ) -> Float[np.ndarray, "lead origin group percent"]:
        """The quantiles of sampled sums, which move with their knots as those are calibrated."""
        horizon, _, farms, _ = farms_mw.shape
        no_weather = lacks_weather(distributions.known, all_leads(horizon))
        sampled_mw = self._sum_quantiles(farms_mw[..., 1:-1], distributions.regimes, no_weather=no_weather)
        capacity = self.units.capacity[farms:, None]
        knots, wanted = np.split(sampled_mw / capacity, [len(KNOTS)], axis=-1)
        calibrated = self._calibrated(knots, distributions.group_drift)
        groups_mw = capacity * quantiles.along(calibrated, self._among(knots, wanted))
        groups_mw *= self._centring_factor(distributions)[..., farms:, None]

        # No group goes further than all its farms at their extremes, which keeps what is certain as it is.
        lowest_mw, highest_mw = (self.units.summed(farms_mw[..., end])[..., farms:, None] for end in (0, -1))
        return groups_mw.clip(lowest_mw, highest_mw)

    def _centring_factor(self, distributions: Distributions) -> Float[np.ndarray, "lead origin unit"]:
        """It moves a sum towards its mean. A factor, unlike a shift, leaves a quantile of zero as it is."""
        both = np.stack([distributions.mean, quantiles.mean_of(distributions.knots)])
        mean_mw, of_knots_mw = self.units.summed(both * self.units.farm_capacity)
        ratio = arrays.fill(arrays.ratio(mean_mw, of_knots_mw), 1).clip(*_MEAN_RATIOS)
        return 1 + self._centring * (ratio - 1)

    def _calibrated(
        self, knots: Float[np.ndarray, "lead origin group knot"], drift: Float[np.ndarray, "origin band group knot"]
    ) -> Float[np.ndarray, "lead origin group knot+2"]:
        """By the groups' out-of-fold errors and then by their recent ones, and with their extremes."""
        bands = lead_bands(len(knots))
        knots = self._group_tails.widened(knots, bands)
        if drift.size:
            by_band = quantiles.position_with_extremes(probabilities_that_prove_true(KNOTS + drift))
            knots = quantiles.along(self._group_tails.with_extremes(knots, bands), by_band.swapaxes(0, 1)[bands])
        return self._group_tails.with_extremes(knots, bands)

    def _among(
        self, knots: Float[np.ndarray, "*any knot"], wanted: Float[np.ndarray, "*any percent"]
    ) -> Float[np.ndarray, "*any percent"]:
        """The positions of the wanted quantiles, for `quantiles.along`. Between knots a sum is not quite linear."""
        lower = self._positions.astype(int)
        padded = np.concatenate([knots[..., :1], knots, knots[..., -1:], knots[..., -1:]], axis=-1)
        below = padded[..., lower]
        above = padded[..., lower + 1]
        fraction = arrays.ratio(wanted - below, above - below).clip(0, 1)
        return arrays.fill(lower.astype(np.float32) + fraction, self._positions)

    def forecasts(
        self, model: str, origins: Int[np.ndarray, " origin"], values: Float[np.ndarray, "output origin lead unit"]
    ) -> Forecasts:
        """The outputs of a call, or of several calls side by side, labelled with their model and origins."""
        possible = values[0]
        mean_and_quantiles = values[1:]
        return Forecasts(model, origins, self.step, self.units, self.percents, mean_and_quantiles, possible)
