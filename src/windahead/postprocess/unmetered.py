"""Farms without readings. Their forecasts are made from those of the metered farms near them, their guides.

Spreads are worked out on angles: a share x of capacity is the angle arcsin √x. On that scale errors are about equally
wide at every load, and the ends of the range are the farm's calm and its full power.
"""

from dataclasses import replace
from statistics import NormalDist
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from windahead import arrays
from windahead.clock import DAY
from windahead.features.shrinkage import shrink
from windahead.fleet.fleet import Known
from windahead.fleet.metering import is_unmetered
from windahead.fleet.names import positions
from windahead.models.base import all_leads
from windahead.models.quantiles import KNOTS, mean_of
from windahead.postprocess.calms import CALM_SHARE, snap_to_zero
from windahead.postprocess.guides import Guides, guides_of
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast, Step

# Of the model's forecast from the farm's own weather; its guides have the rest. The best on four public fleets.
_OWN_WEATHER_WEIGHT = 0.9

# Of a farm of which nothing is known: its capacity factor, and the share of capacity that it gives in a full wind.
TYPICAL_LOAD, TYPICAL_PEAK = 0.33, 0.9
_TYPICAL_COUNTS_FOR = 30 * DAY  # of readings, since a few weeks say little of a year
_PEAK_QUANTILE = 0.99  # of a farm's readings
_PEAK_DEVIATION = 0.03  # how far the mean peak of a whole fleet usually lies from the typical one
# The guides' forecasts are still potentials here, and nothing will tell when an unmetered farm is down. So it is given
# the usual availability of wind turbines.
_AVAILABILITY = 0.97
# Guides that run above their usual load do so partly for reasons of their own. A farm follows all but this share of it.
_UNSHARED_RISE = 0.1

# The variance of the angle between a farm and its guides, before seeing how far those differ among themselves.
_NEAR_VARIANCE, _REMOTE_VARIANCE = 0.015, 0.2
_PRIOR_GUIDES = 2  # that variance counts for as much as this many guides do

_NORMAL_SCORES = np.array([NormalDist().inv_cdf(float(knot)) for knot in KNOTS], np.float32)


class _Estimate(NamedTuple):
    mean: ByFarm
    variance: ByFarm  # of the angle
    usual: Float[np.ndarray, "#lead #origin #farm"]  # what `mean` comes to in the long run


class Unmetered(Step):
    """Forecasts a farm without readings from the metered farms near it, and from its own weather if it has any."""

    name: ClassVar = "unmetered"

    farms: list[str] = Field(description="The farms that had readings in training.")
    usual: Float[np.ndarray, " farm"] = Field(description="Each one's mean share of capacity, and last the fleet's.")
    peaks: Float[np.ndarray, " farm"] = Field(description="Each one's share in a full wind, and last the fleet's.")
    reads_weather: bool = Field(description="Whether the model can forecast a farm from its weather alone.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        task = evidence.task
        counts = (~np.isnan(task.targets)).sum(0)
        peaks = np.full(len(counts), np.nan)
        for farm in np.flatnonzero(counts):
            peaks[farm] = np.nanquantile(task.targets[:, farm], _PEAK_QUANTILE)
        has_weather = any(timeline.first_arrival <= task.until for timeline in task.history.fleet.weather.values())
        reads_weather = has_weather and evidence.model.needs_no_readings
        loads = arrays.mean(task.targets, 0)
        return cls.of_history(task.history.names, loads, peaks, counts * task.step, reads_weather)

    @classmethod
    def of_history(
        cls, farms: list[str], loads: np.ndarray, peaks: np.ndarray, seconds: np.ndarray, reads_weather: bool
    ) -> Self:
        """From each farm's mean and peak share of capacity, NaN if it had no readings, and its seconds of readings."""
        was_read = np.flatnonzero(~np.isnan(loads))
        loads, peaks, seconds = loads[was_read], peaks[was_read], seconds[was_read]
        usual = shrink(loads * seconds, seconds, towards=TYPICAL_LOAD, strength=_TYPICAL_COUNTS_FOR)
        peaks = shrink(peaks * seconds, seconds, towards=TYPICAL_PEAK, strength=_TYPICAL_COUNTS_FOR)
        return cls(
            farms=[farms[farm] for farm in was_read],
            usual=np.append(np.where(loads == 0, 0, usual), usual.mean()).astype(np.float32),
            peaks=np.append(peaks, peaks.mean()).astype(np.float32),
            reads_weather=reads_weather,
        )

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        unmetered = is_unmetered(known)
        if not unmetered.any():
            return forecast

        mean = forecast.mean.copy()
        knots = forecast.knots.copy()
        for alike in np.unique(unmetered, axis=0):  # more than one, if a farm starts to report between the origins
            if alike.all() or not alike.any():
                continue
            origins = np.flatnonzero((unmetered == alike).all(axis=1))
            followed = self._followed(known.at(origins), mean[:, origins], knots[:, origins], alike)
            block = (slice(None), origins[:, None], np.flatnonzero(alike))
            mean[block], knots[block] = followed
        return replace(forecast, mean=mean, knots=knots)

    def _followed(
        self, known: Known, mean: ByFarm, knots: ByKnot, unmetered: Bool[np.ndarray, " farm"]
    ) -> tuple[ByFarm, ByKnot]:
        """The mean and the knots of the unmetered farms alone."""
        slots = positions(known.names, self.farms)
        usual = self.usual[slots]
        followers = np.flatnonzero(unmetered)
        sources = _fit_to_guide(~unmetered, usual)
        guides = guides_of(known.fleet, known.farms[followers], known.farms[sources])
        of_each_guide = _Estimate(mean[..., sources], _angle_variance(knots[:, :, sources]), usual[sources])
        estimate = _from_guides(of_each_guide, guides, self.peaks[slots[sources]])

        if self.reads_weather:
            wind = known.of(followers).hub_wind(all_leads(len(mean)) * known.step)
            own = _Estimate(mean[..., followers], _angle_variance(knots[:, :, followers]), self.usual[-1])
            estimate = _blend(estimate, own, weight=_OWN_WEATHER_WEIGHT * ~np.isnan(wind))

        stated = known.fleet.farms["capacity_factor"].cast(float).to_numpy()[known.farms[followers]]
        ratio = arrays.fill(arrays.ratio(stated, estimate.usual), 1)
        followed = at_capacity_factor(estimate.mean, ratio, estimate.usual)
        return followed, snap_to_zero(_knots_about(followed, estimate.variance), below=CALM_SHARE)


def _fit_to_guide(is_metered: Bool[np.ndarray, " farm"], usual: np.ndarray) -> Int[np.ndarray, " guide"]:
    """A farm that never produced says nothing of the wind."""
    has_produced = is_metered & (usual > 0)
    return np.flatnonzero(has_produced if has_produced.any() else is_metered)


def _from_guides(each: _Estimate, guides: Guides, peaks: Float[np.ndarray, " guide"]) -> _Estimate:
    """A farm is taken for one more like its guides: as uncertain as they are, and as unlike them as they differ."""
    weights = guides.weights.T
    level = _AVAILABILITY * _towards_typical(peaks, guides)
    usual = level * (each.usual @ weights)
    mean = level * (each.mean @ weights)
    mean = (mean - _UNSHARED_RISE * (mean - usual).clip(0)).clip(max=1)

    angle = _angle(each.mean)
    scatter = (angle**2 @ weights - (angle @ weights) ** 2).clip(0)
    expected = _NEAR_VARIANCE + guides.remoteness * (_REMOTE_VARIANCE - _NEAR_VARIANCE)
    unlikeness = shrink(scatter * guides.count, guides.count - 1, towards=expected, strength=_PRIOR_GUIDES)
    return _Estimate(mean, each.variance @ weights + unlikeness, usual)


def _towards_typical(peaks: Float[np.ndarray, " guide"], guides: Guides) -> Float[np.ndarray, " follower"]:
    """The factor that evens out the luck of which farms are the guides.

    Some farms never come near their capacity, being half built or worn. The more the fleet's peaks differ, and the
    fewer the guides, the more their mean peak is drawn towards the typical one. Where all are alike, the factor is 1.
    """
    of_guides = guides.weights @ peaks
    luck = peaks.var() / guides.count
    drawn = luck / (luck + _PEAK_DEVIATION**2)
    return 1 + drawn * (TYPICAL_PEAK / of_guides - 1)


def _blend(first: _Estimate, second: _Estimate, weight: ByFarm) -> _Estimate:
    """`weight` is the second's."""
    return _Estimate(*(one + weight * (other - one) for one, other in zip(first, second, strict=True)))


def at_capacity_factor(share: np.ndarray, ratio: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The output of a farm whose capacity factor is `ratio` times the `usual` one of `share`.

    A poorer farm gives that part of it. A better one gains most in light winds, and only nears its capacity: its
    headroom is raised to the power by which the odds of the two capacity factors differ.
    """
    odds_ratio = ratio * (1 - usual) / (1 - ratio * usual)
    raised = 1 - (1 - share.clip(0, 1)) ** odds_ratio
    return np.where(ratio > 1, raised, share * ratio)


def _angle(share: np.ndarray) -> np.ndarray:
    return np.arcsin(np.sqrt(share.clip(0, 1)))


def _angle_variance(knots: ByKnot) -> ByFarm:
    angles = _angle(knots)
    return mean_of((angles - mean_of(angles)[..., None]) ** 2)


def _knots_about(mean: ByFarm, variance: ByFarm) -> ByKnot:
    """The knots of a share whose angle is normal. Its mean is (1 - cos(2 centre) exp(-2 variance)) / 2."""
    cosine = (1 - 2 * mean) * np.exp(2 * variance)
    centre = np.arccos(cosine.clip(-1, 1)) / 2
    angles = centre[..., None] + np.sqrt(variance)[..., None] * _NORMAL_SCORES
    return np.sin(angles.clip(0, np.pi / 2)) ** 2
