"""Quantiles of sums of farms.

Quantiles do not add up, since farms seldom all do badly at once. So we sample: each sample takes every farm at the
rank that it had at one moment in the past. The quantiles of the samples' sums are those of the group.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.models.quantiles import weights
from windahead.products.ranks import even_probabilities, rank_columns

_MOST_SAMPLES = 384  # of each sum; the work of a forecast grows in proportion


class _SampleWeights(NamedTuple):
    """Two matrices that serve all forecasts in one regime and one band of leads."""

    knots_to_samples: Float[np.ndarray, "farm knot sample"]
    sorted_samples_to_quantiles: Float[np.ndarray, "sample probability"]


class SumQuantiles:
    """Turns the knots of farms into quantiles of groups of farms. Make one with `Dependence.sums`.

    A sample of a sum is linear in the knots, so all origins and leads of a band take one matrix product.
    """

    def __init__(
        self,
        ranks: list[UInt8[np.ndarray, "lead path trained_farm"]],
        slots: Int[np.ndarray, " farm"],
        groups: list[Int[np.ndarray, " member"]],
        probabilities: Float[np.ndarray, " probability"],
    ):
        self._ranks = ranks
        self._slots = slots
        self._groups = groups
        self._probabilities = probabilities
        self._bands = lead_bands(len(ranks[0]))
        self._weights: dict[tuple[int, int], _SampleWeights] = {}  # by regime and band, made when first needed

    def __call__(
        self, knots_mw: Float[np.ndarray, "lead origin farm knot"], regimes: Int[np.ndarray, " origin"]
    ) -> Float[np.ndarray, "lead origin group probability"]:
        """Each group's quantiles in MW."""
        leads, origins, farms, knots = knots_mw.shape
        result = np.empty((leads, origins, len(self._groups), len(self._probabilities)), np.float32)
        for regime in np.unique(regimes).tolist():
            for band in range(self._bands.max() + 1):
                block = np.ix_(self._bands == band, regimes == regime)
                chosen = knots_mw[block]
                forecasts = chosen.reshape(-1, farms, knots)
                sampling = self._sample_weights(regime, band)
                by_group = [self._of_group(forecasts, members, sampling) for members in self._groups]
                result[block] = np.stack(by_group, axis=1).reshape(len(chosen), -1, *result.shape[2:])
        return result

    def _of_group(
        self,
        knots_mw: Float[np.ndarray, "forecast farm knot"],
        members: Int[np.ndarray, " member"],
        sampling: _SampleWeights,
    ) -> Float[np.ndarray, "forecast probability"]:
        if len(members) == 1:
            return knots_mw[:, members[0]] @ weights(self._probabilities).T
        samples = len(sampling.sorted_samples_to_quantiles)
        members_knots = knots_mw[:, members].reshape(len(knots_mw), -1)
        members_weights = sampling.knots_to_samples[members].reshape(-1, samples)
        sampled_sums = members_knots @ members_weights
        return np.sort(sampled_sums) @ sampling.sorted_samples_to_quantiles

    def _sample_weights(self, regime: int, band: int) -> _SampleWeights:
        if (regime, band) not in self._weights:
            places = self._sampled_places(regime, band)
            even = even_probabilities(len(places))
            by_farm_sample_knot = weights(even).take(places.T, axis=0)
            self._weights[regime, band] = _SampleWeights(
                knots_to_samples=by_farm_sample_knot.swapaxes(1, 2).copy(),
                sorted_samples_to_quantiles=arrays.interpolation(self._probabilities, even).T,
            )
        return self._weights[regime, band]

    def _sampled_places(self, regime: int, band: int) -> Int[np.ndarray, "sample farm"]:
        """Past moments, drawn at random, and the place of each among them at each farm: 0 for the lowest."""
        ranks = self._ranks[regime]
        trained_farms = ranks.shape[-1]
        moments = ranks[self._bands == band].reshape(-1, trained_farms)
        rows = np.random.default_rng(band).permutation(len(moments))[:_MOST_SAMPLES, None]
        sampled = moments[rows, rank_columns(self._slots, rows, trained_farms)]
        return sampled.argsort(axis=0, kind="stable").argsort(axis=0)
