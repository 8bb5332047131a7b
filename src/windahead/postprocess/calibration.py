"""Calibration: which of a model's quantiles to report for each probability, so that it proves true.

If 15% of outcomes fell below the model's q10, then some lower quantile of the model's is reported as q10.
"""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from windahead.features.leads import lead_bands
from windahead.features.shrinkage import shrink
from windahead.models import quantiles
from windahead.models.base import all_leads
from windahead.models.quantiles import KNOTS, WITH_ENDS, Rank
from windahead.postprocess.no_weather import lacks_weather
from windahead.postprocess.out_of_fold import OutOfFold
from windahead.postprocess.recent_errors import RecentErrors, load_weights
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast, Step

_STRENGTH = 200  # out-of-fold paths that count as much as the model's own belief
_WEATHER_STRENGTH = 100  # paths that count as much as the belief that weather makes no difference
_MOST_FORECASTS = 40_009  # in a band; a prime, so that thinning does not keep hitting the same farms
_KEPT_SLOPE = 0.1  # of the model's own probabilities, so that the shares always rise and have an inverse


class Calibration(Step):
    """Moves the quantiles so that they prove true at each lead and load, by out-of-fold and recent errors."""

    name: ClassVar = "calibration"
    reads_recent_errors: ClassVar = True

    below: Float[np.ndarray, "band load knot"] = Field(
        description="The share of out-of-fold outcomes below each knot, by band of leads and at four loads."
    )

    by_weather: Float[np.ndarray, "2 band 1 knot"] | None = Field(
        default=None,
        description="What is added to `below` with weather, and without. Null if the forecasts were all of one kind.",
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        errors = evidence.errors
        bands = lead_bands(evidence.task.horizon)
        in_bands = [errors.unseen & (bands == band)[:, None] for band in np.unique(bands)]
        below = np.array([_share_below(errors, chosen) for chosen in in_bands])
        if errors.no_weather.all() or not errors.no_weather.any():
            return cls(below=below)
        return cls(below=below, by_weather=np.stack([_by_weather(errors, chosen) for chosen in in_bands], 1))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        bands = lead_bands(forecast.horizon)
        no_weather = False if self.by_weather is None else lacks_weather(forecast.known, all_leads(forecast.horizon))
        positions = self._positions(self.below + recent.fleet_drift, bands, no_weather)
        return replace(forecast, knots=quantiles.at(forecast.knots, load_weights(forecast.load) @ positions))

    def without_drift(
        self, load: ByFarm, knots: ByKnot, bands: Int[np.ndarray, " lead"], no_weather: Bool[np.ndarray, "lead origin"]
    ) -> ByKnot:
        """The knots as the out-of-fold errors alone would move them, at leads that lie in `bands`."""
        return quantiles.at(knots, load_weights(load) @ self._positions(self.below[None], bands, no_weather))

    def _positions(
        self,
        below: Float[np.ndarray, "#origin band load knot"],
        bands: Int[np.ndarray, " lead"],
        no_weather: Bool[np.ndarray, "lead origin"] | bool,
    ) -> Float[np.ndarray, "lead #origin load knot"]:
        def by_lead(shares: np.ndarray) -> np.ndarray:
            return positions_that_prove_true(shares).swapaxes(0, 1)[bands]

        if self.by_weather is None:
            return by_lead(below)
        with_weather, without = (by_lead(below + added) for added in self.by_weather)
        return np.where(np.expand_dims(no_weather, (-2, -1)), without, with_weather)


def _share_below(errors: OutOfFold, chosen: Bool[np.ndarray, "lead path"]) -> Float[np.ndarray, "load knot"]:
    """Each load's share is drawn towards that of all loads, and that towards the knot's own probability."""
    usable, excesses = _excesses(errors, chosen)

    # The leads and farms of one path err together, so a whole path counts as one sample.
    paths = chosen.any(0).sum()
    weights = load_weights(errors.mean.flat[usable]).T
    weights *= paths / max(len(usable), 1)

    excess = weights @ excesses
    counts = weights.sum(1, keepdims=True)
    at_any_load = shrink(excess.sum(0), counts.sum(), towards=0, strength=_STRENGTH)
    return KNOTS + shrink(excess, counts, towards=at_any_load, strength=_STRENGTH)


def _by_weather(errors: OutOfFold, chosen: Bool[np.ndarray, "lead path"]) -> Float[np.ndarray, "2 1 knot"]:
    """How the shares with weather, and those without, differ from all. Only in width, so that the mean stays."""
    usable, excesses = _excesses(errors, chosen)
    lead, path, _ = np.unravel_index(usable, errors.outcome.shape)
    beyond_all = excesses - excesses.sum(0) / max(len(usable), 1)
    differences = []
    for lacking in (False, True):
        is_of_kind = errors.no_weather[lead, path] == lacking
        paths = len(np.unique(path[is_of_kind]))
        total = beyond_all[is_of_kind].sum(0) * paths / max(is_of_kind.sum(), 1)
        differences.append(shrink(total, np.array(paths), towards=0, strength=_WEATHER_STRENGTH))
    by_kind = np.array(differences)[:, None]
    return (by_kind - by_kind[..., ::-1]) / 2


def _excesses(
    errors: OutOfFold, chosen: Bool[np.ndarray, "lead path"]
) -> tuple[Int[np.ndarray, " forecast"], Float[np.ndarray, "forecast knot"]]:
    """The flat places of some chosen forecasts, and whether each outcome was below each knot, less its probability."""
    usable = np.flatnonzero(chosen[..., None] & ~np.isnan(errors.outcome))
    usable = usable[:: 1 + len(usable) // _MOST_FORECASTS]
    rank = Rank(errors.rank.lowest.flat[usable], errors.rank.highest.flat[usable])
    return usable, quantiles.is_below(rank) - KNOTS


def positions_that_prove_true(below: Float[np.ndarray, "*any knot"]) -> Float[np.ndarray, "*any knot"]:
    """`probabilities_that_prove_true`, as positions for `quantiles.at`."""
    return quantiles.position(probabilities_that_prove_true(below))


def probabilities_that_prove_true(below: Float[np.ndarray, "*any knot"]) -> Float[np.ndarray, "*any knot"]:
    """Given the share of outcomes below each knot, where to read the distribution for each of KNOTS to be that share.

    It is the inverse of the line through (KNOTS, below).
    """
    rising = np.maximum.accumulate(below.clip(0, 1), -1)
    shares = (1 - _KEPT_SLOPE) * rising + _KEPT_SLOPE * KNOTS
    ends = np.ones_like(shares[..., :1])
    edges = np.concatenate([0 * ends, shares, ends], -1)[..., None, :]
    share_of_each_segment = ((KNOTS[:, None] - edges[..., :-1]) / np.diff(edges)).clip(0, 1)
    return share_of_each_segment @ np.diff(WITH_ENDS)
