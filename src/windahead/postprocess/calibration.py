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
from windahead.models.quantiles import KNOTS, WITH_ENDS, Rank
from windahead.postprocess.out_of_fold import OutOfFold
from windahead.postprocess.recent_errors import RecentErrors, load_weights
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast, Step

_STRENGTH = 200  # out-of-fold paths that count as much as the model's own belief
_MOST_FORECASTS = 40_009  # in a band; a prime, so that thinning does not keep hitting the same farms
_KEPT_SLOPE = 0.1  # of the model's own probabilities, so that the shares always rise and have an inverse


class Calibration(Step):
    """Moves the quantiles so that they prove true at each lead and load, by out-of-fold and recent errors."""

    name: ClassVar = "calibration"
    reads_recent_errors: ClassVar = True

    below: Float[np.ndarray, "band load knot"] = Field(
        description="The share of out-of-fold outcomes below each knot, by band of leads and at four loads."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        bands = lead_bands(evidence.task.horizon)
        return cls(below=np.array([_share_below(evidence.errors, bands == band) for band in np.unique(bands)]))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        by_band = positions_that_prove_true(self.below + recent.fleet_drift)
        by_lead = by_band.swapaxes(0, 1)[lead_bands(forecast.horizon)]
        positions = load_weights(forecast.load) @ by_lead
        return replace(forecast, knots=quantiles.at(forecast.knots, positions))

    def without_drift(self, load: ByFarm, knots: ByKnot, bands: Int[np.ndarray, " lead"]) -> ByKnot:
        """The knots as the out-of-fold errors alone would move them, at leads that lie in `bands`."""
        by_lead = positions_that_prove_true(self.below)[bands]
        return quantiles.at(knots, load_weights(load) @ by_lead[:, None])


def _share_below(errors: OutOfFold, in_band: Bool[np.ndarray, " lead"]) -> Float[np.ndarray, "load knot"]:
    """Each load's share is drawn towards that of all loads, and that towards the knot's own probability."""
    unseen = errors.unseen & in_band[:, None]
    usable = np.flatnonzero(unseen[..., None] & ~np.isnan(errors.outcome))
    usable = usable[:: 1 + len(usable) // _MOST_FORECASTS]

    # The leads and farms of one path err together, so a whole path counts as one sample.
    paths = unseen.any(0).sum()
    weights = load_weights(errors.mean.flat[usable]).T
    weights *= paths / max(len(usable), 1)

    rank = Rank(errors.rank.lowest.flat[usable], errors.rank.highest.flat[usable])
    excess = weights @ (quantiles.is_below(rank) - KNOTS)
    counts = weights.sum(1, keepdims=True)
    at_any_load = shrink(excess.sum(0), counts.sum(), towards=0, strength=_STRENGTH)
    return KNOTS + shrink(excess, counts, towards=at_any_load, strength=_STRENGTH)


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
