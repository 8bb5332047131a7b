"""Online calibration of groups: how the sums of the probes have fared against the sums of their outcomes.

A total errs in ways that its farms do not show. Errors that are usual for each farm may all come at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.features.shrinkage import shrink
from windahead.fleet.fleet import Fleet
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.postprocess.no_weather import lacks_weather
from windahead.postprocess.recent_errors import RecentErrors, RememberedProbes
from windahead.postprocess.step import Step
from windahead.postprocess.tail_moves import OUTER
from windahead.postprocess.tails import as_trained
from windahead.products.dependence import Dependence
from windahead.products.group_knots import GroupKnots

# How many recent origins count as much as the belief that a group is calibrated: at all leads, and in one band.
_GROUP_STRENGTH, _BAND_STRENGTH = 20, 25


class _Judged(NamedTuple):
    """One origin's probes, and what they were judged on."""

    mean: Float[np.ndarray, "band farm"]
    outcome: Float[np.ndarray, "band farm"]
    misses: Float[np.ndarray, "band group knot"]  # whether the outcome was below, less how often it should be; or NaN


class GroupErrors:
    """Works out the drift of each group for an `ErrorTracker`. It judges a probe again only if that has changed."""

    def __init__(self, steps: Sequence[Step], dependence: Dependence, group_knots: GroupKnots):
        self._steps = steps
        self._dependence = dependence
        self._group_knots = group_knots
        self._judged: dict[int, _Judged] = {}  # by origin

    def __call__(
        self, fleet: Fleet, probes: RememberedProbes, recent: RecentErrors
    ) -> Float[np.ndarray, "band group knot"]:
        """How far the share of each group's outcomes below each knot is from what it should be."""
        misses = self._misses(fleet, probes)
        weights = ~np.isnan(misses[..., :1]) * probes.weight[:, None, None]
        totals = (weights * arrays.fill(misses, 0)).sum(1)
        counts = weights.sum(1)

        # The deciles only narrow, by what the farms' own calibration leaves. Following a group's bias made them
        # worse, and so did widening them, since a bias looks like too little width.
        unexplained = totals - counts * self._drift_of_farms(recent)
        of_width = _drawn_to_none((unexplained - unexplained[..., ::-1]) / 2, counts)
        is_too_wide = of_width * (KNOTS - 0.5) > 0
        drift = np.where(is_too_wide, of_width, 0)

        drift[..., OUTER] = _drawn_to_none(totals[..., OUTER], counts)  # each tail goes by its own misses
        return drift

    def _drift_of_farms(self, recent: RecentErrors) -> Float[np.ndarray, "band group knot"]:
        by_farm = recent.fleet_drift.mean(1, keepdims=True) + recent.farm_drift
        return self._group_knots.farm_shares @ by_farm

    def _misses(self, fleet: Fleet, probes: RememberedProbes) -> Float[np.ndarray, "band origin group knot"]:
        origins = probes.origins.tolist()
        stale = np.flatnonzero(self._has_changed(probes))
        if len(stale):
            fresh = self._judge(fleet, probes, stale)
            for place, misses in zip(stale, fresh.swapaxes(0, 1), strict=True):
                basis = (probes.mean[:, place].copy(), probes.outcome[:, place].copy())
                self._judged[origins[place]] = _Judged(*basis, misses)
        self._judged = {origin: self._judged[origin] for origin in origins}

        groups = len(self._group_knots.farm_shares)
        by_origin = np.array([judged.misses for judged in self._judged.values()], np.float32)
        return by_origin.reshape(len(origins), len(probes.leads), groups, len(KNOTS)).swapaxes(0, 1)

    def _has_changed(self, probes: RememberedProbes) -> Bool[np.ndarray, " origin"]:
        has_changed = np.ones(len(probes.origins), bool)
        for place, origin in enumerate(probes.origins.tolist()):
            if judged := self._judged.get(origin):
                same_forecast = judged.mean.tobytes() == probes.mean[:, place].tobytes()
                same_outcome = judged.outcome.tobytes() == probes.outcome[:, place].tobytes()
                has_changed[place] = not (same_forecast and same_outcome)
        return has_changed

    def _judge(
        self, fleet: Fleet, probes: RememberedProbes, places: Int[np.ndarray, " origin"]
    ) -> Float[np.ndarray, "band origin group knot"]:
        bands = np.arange(len(probes.leads))
        mean = probes.mean[:, places]
        regimes = self._dependence.regimes(mean)
        no_weather = lacks_weather(fleet.as_of(probes.origins[places]), probes.leads)
        knots = as_trained(self._steps, mean, probes.knots[:, places], bands, no_weather)
        of_groups, outcome = self._group_knots.of_reporting(
            knots, probes.outcome[:, places], bands, regimes, no_weather
        )
        widened = self._dependence.group_tails.widened(of_groups, bands)
        return quantiles.is_below(quantiles.rank_of(outcome, widened)) - KNOTS


def _drawn_to_none(
    totals: Float[np.ndarray, "band group knot"], counts: Float[np.ndarray, "band group 1"]
) -> Float[np.ndarray, "band group knot"]:
    at_any_lead = shrink(totals.mean(0), counts.mean(0), towards=0, strength=_GROUP_STRENGTH)
    return shrink(totals, counts, towards=at_any_lead, strength=_BAND_STRENGTH)
