"""Quantiles of sums of farms.

Quantiles do not add up, since farms seldom all do badly at once. So we sample: each sample takes every farm at the
rank that it had at one moment in the past. The quantiles of the samples' sums are those of the group.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.models.quantiles import weights
from windahead.products.ranks import even_probabilities, rank_columns

_FEWEST_MOMENTS = 128  # with fewer that are like the one to be forecast, less alike ones are sampled too


class Moments(NamedTuple):
    """One regime's past paths. A moment is one lead of one path."""

    ranks: UInt8[np.ndarray, "lead path trained_farm"]
    no_weather: Bool[np.ndarray, "lead path"]
    many_gaps: Bool[np.ndarray, "lead path"]


class _SampleWeights(NamedTuple):
    """Two matrices that serve all forecasts in one regime and one band of leads, with weather or without."""

    knots_to_samples: Float[np.ndarray, "farm knot sample"]
    sorted_samples_to_quantiles: Float[np.ndarray, "sample probability"]


class SumQuantiles:
    """Turns the knots of farms into quantiles of groups of farms. Make one with `Dependence.sums`.

    A sample of a sum is linear in the knots, so all origins and leads of a band take one matrix product.
    """

    def __init__(
        self,
        moments: list[Moments],
        samples: int,
        slots: Int[np.ndarray, " farm"],
        groups: list[Int[np.ndarray, " member"]],
        probabilities: Float[np.ndarray, " probability"],
        keep_weights: bool,
    ):
        self._moments = moments
        self._samples = samples
        self._slots = slots
        self._groups = groups
        self._probabilities = probabilities
        self._knots_to_quantiles = weights(probabilities).T
        self._bands = lead_bands(len(moments[0].ranks))
        self._sample_weights = cache(self._make_sample_weights) if keep_weights else self._make_sample_weights

    def __call__(
        self,
        knots_mw: Float[np.ndarray, "lead origin farm knot"],
        regimes: Int[np.ndarray, " origin"],
        bands: Int[np.ndarray, " lead"] | None = None,
        no_weather: Bool[np.ndarray, "lead origin"] | bool = False,
    ) -> Float[np.ndarray, "lead origin group probability"]:
        """Each group's quantiles in MW. Without `bands`, the leads are all those of the horizon."""
        leads, origins, _, _ = knots_mw.shape
        bands = self._bands if bands is None else bands
        result = np.empty((leads, origins, len(self._groups), len(self._probabilities)), np.float32)
        for regime, band, lacking in product(np.unique(regimes).tolist(), np.unique(bands).tolist(), (False, True)):
            chosen = (bands == band)[:, None] & (regimes == regime) & (no_weather == lacking)
            if chosen.any():
                forecasts = knots_mw[chosen]
                sampling = self._sample_weights(regime, band, lacking)
                result[chosen] = np.stack([self._of_group(forecasts, members, sampling) for members in self._groups], 1)
        return result

    def _of_group(
        self,
        knots_mw: Float[np.ndarray, "forecast farm knot"],
        members: Int[np.ndarray, " member"],
        sampling: _SampleWeights,
    ) -> Float[np.ndarray, "forecast probability"]:
        if len(members) == 1:
            return knots_mw[:, members[0]] @ self._knots_to_quantiles
        samples = len(sampling.sorted_samples_to_quantiles)
        chosen = slice(None) if len(members) == len(self._slots) else members  # the total's weights need no copy
        members_knots = knots_mw[:, chosen].reshape(len(knots_mw), -1)
        members_weights = sampling.knots_to_samples[chosen].reshape(-1, samples)
        sampled_sums = members_knots @ members_weights
        return np.sort(sampled_sums) @ sampling.sorted_samples_to_quantiles

    def _make_sample_weights(self, regime: int, band: int, no_weather: bool) -> _SampleWeights:
        places = self._sampled_places(regime, band, no_weather)
        even = even_probabilities(len(places))
        by_farm_sample_knot = weights(even).take(places.T, axis=0)
        return _SampleWeights(
            knots_to_samples=by_farm_sample_knot.swapaxes(1, 2).copy(),
            sorted_samples_to_quantiles=arrays.interpolation(self._probabilities, even).T,
        )

    def _sampled_places(self, regime: int, band: int, no_weather: bool) -> Int[np.ndarray, "sample farm"]:
        """Past moments, drawn at random, and the place of each among them at each farm: 0 for the lowest."""
        ranks = self._moments[regime].ranks[self._alike(regime, band, no_weather)]
        moments, trained_farms = ranks.shape
        rows = np.random.default_rng(band).permutation(moments)[: self._samples, None]
        sampled = ranks[rows, rank_columns(self._slots, rows, trained_farms)]
        return sampled.argsort(axis=0, kind="stable").argsort(axis=0)

    def _alike(self, regime: int, band: int, no_weather: bool) -> Bool[np.ndarray, "lead path"]:
        """The moments to sample. Where the weather had ended, all farms missed the same winds, and erred together."""
        moments = self._moments[regime]
        in_band = np.broadcast_to((self._bands == band)[:, None], moments.no_weather.shape)
        same_weather = in_band & (moments.no_weather == no_weather)
        for chosen in (same_weather & ~moments.many_gaps, same_weather):
            if chosen.sum() >= _FEWEST_MOMENTS:
                return chosen
        return in_band
