"""Features of the past. Each has a value for each origin and farm, and spans count back from the last reading.

The past begins as long before the origin as the readings were usually delayed in training, so that a model meets the
same ages live. Frozen readings count as missing. A formula may use only the spans that are sampled below.
"""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.features.curves import Curves
from windahead.features.formulas import FLAG, SHARE, ZERO_TO_ONE, formula
from windahead.features.hiding import HiddenFeeds
from windahead.fleet import quality
from windahead.fleet.fleet import Known

# The past is sampled: every one of the last steps, and then ever more sparsely back to four days.
RECENT_STEPS = 13
_POWER_HOURS = np.array([3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24, *range(29, 100, 7)])
_CURVE_HOURS = np.array([0, 1, 2, 4, 6, 10, 15, 21, 29, 43, 57, 71, 92])
_MEASURED_WIND_STEPS = np.array([0, 1, 3, 6])

FADES_OVER = 6 * HOUR  # a reading this old keeps about a third of its weight
TYPICAL_POWER = 1 / 3  # a wind farm's usual capacity factor
_CALM_SHARPNESS = 50  # calmness falls to a third at 2% of capacity
_PEAK_SHARPNESS = 30  # nearness to a peak falls to a third at about 3% of capacity below it

Lags = Int[np.ndarray, " lag"]  # seconds before the past's first sample, in rising order
ByLag = Float[np.ndarray, "lag origin farm"]
ByFarm = Float[np.ndarray, "origin #farm"]


def curve_lags(step: int) -> Lags:
    """The lags at which power is compared with the power curve."""
    return np.unique(_CURVE_HOURS * HOUR // step * step)


class Past:
    """A cohort's recent readings as they were known at each origin: what the formulas below work on."""

    def __init__(self, known: Known, delay: int, curves: Curves | None, hidden: HiddenFeeds):
        self._known = known
        self._delay = delay
        self._hidden = hidden
        self.step = known.step
        sparse_lags = np.append(_POWER_HOURS, _CURVE_HOURS) * HOUR // self.step * self.step
        self.lags = np.union1d(np.arange(RECENT_STEPS) * self.step, sparse_lags)

        readings = self._without_frozen(self._measured("power", self.lags))
        is_gap = np.isnan(readings)
        newest_lag = self.lags[is_gap.argmin(0)]
        self.age = np.where(is_gap.all(0), np.inf, newest_lag).astype(np.float32)
        self.power = _gaps_filled(readings.copy())
        self.last = self.power[0]

        if curves:
            self.curve_lags = curve_lags(self.step)
            speed = curves.weather.speed(known, -delay - self.curve_lags[:, None])
            self.curve_power = np.where(hidden.no_weather, np.float32("nan"), curves(speed, known.names))
            produced = readings[np.searchsorted(self.lags, self.curve_lags)]
            self.curve_error = arrays.fill(produced - self.curve_power, 0)

    def _measured(self, variable: str, lags: Lags) -> ByLag:
        (values,) = self._known.measured([variable], -self._delay - lags[:, None])
        return np.where(lags[:, None, None] < self._hidden.silence, np.float32("nan"), values)

    def _without_frozen(self, readings: ByLag) -> ByLag:
        """A value that has repeated for hours says nothing of the wind, so it counts as missing."""
        newest = readings[0]
        lately = self.lags <= quality.frozen_repeats(self.step) * self.step
        is_frozen = (readings[lately] == newest).all(0) & quality.can_freeze(newest)
        of_frozen = readings[:, is_frozen]
        readings[:, is_frozen] = np.where(of_frozen == newest[is_frozen], np.nan, of_frozen)
        return readings

    def measured_wind(self, span: int) -> ByFarm:
        """The wind speed `span` seconds back. A gap takes one of the few values before it."""
        lags = _MEASURED_WIND_STEPS * self.step
        oldest_first = self._measured("wind_speed", lags[lags >= span][::-1])
        return arrays.carry(oldest_first)[-1]

    def power_at(self, span: int) -> ByFarm:
        return self.power[np.searchsorted(self.lags, span)]

    def peak(self, span: int) -> ByFarm:
        return self.power[self.lags <= span].max(0)


def _gaps_filled(newest_first: ByLag) -> ByLag:
    """In place, each gap takes the value before it in time or, failing that, the one after it."""
    arrays.carry(newest_first[::-1])
    return arrays.carry(newest_first)


def _mean_over(values: ByLag, lags: Lags, span: int) -> ByFarm:
    """The mean over time of unevenly spaced samples, each weighted by the time that it stands for."""
    weights = (np.gradient(lags) * (lags <= span)).astype(np.float32)
    return np.tensordot(weights / weights.sum(), values, 1)


def _cohort_mean(values: ByFarm) -> ByFarm:
    return arrays.mean(values, -1, keepdims=True)


@formula("past", SHARE)
def last_power(past: Past) -> ByFarm:
    """The last reading of the past four days that is not frozen, and is as old as the fleet's usual delay."""
    return past.last


@formula("past", SHARE)
def faded_power(past: Past) -> ByFarm:
    """The last reading less a third of capacity, fading to zero as it ages by some six hours."""
    return np.exp(-past.age / FADES_OVER) * (past.last - np.float32(TYPICAL_POWER))


@formula("past", SHARE)
def power_change(past: Past, span: int) -> ByFarm:
    """The last reading less the one {} before it."""
    return past.last - past.power_at(span)


@formula("past", SHARE)
def power_below_mean(past: Past, span: int) -> ByFarm:
    """The mean of the sampled readings of the last {}, less the last reading."""
    return _mean_over(past.power, past.lags, span) - past.last


@formula("past", SHARE)
def max_power(past: Past, span: int) -> ByFarm:
    """The highest of the sampled readings of the last {}."""
    return past.peak(span)


@formula("past", "square root of a share of capacity")
def roughness(past: Past, span: int) -> ByFarm:
    """The square root of the mean change from step to step over the last {}."""
    recent = past.power[: span // past.step + 1]
    return np.sqrt(np.abs(np.diff(recent, axis=0)).mean(0))


@formula("past", ZERO_TO_ONE)
def calmness(past: Past) -> ByFarm:
    """1 where the last reading is zero, and near 0 above a few percent of capacity."""
    return np.exp(-_CALM_SHARPNESS * past.last)


@formula("past", ZERO_TO_ONE)
def at_peak(past: Past, span: int) -> ByFarm:
    """1 where the last reading is the highest of the last {}, as at full power, and near 0 well below that."""
    return np.exp(-_PEAK_SHARPNESS * (past.peak(span) - past.last))


@formula("past", ZERO_TO_ONE)
def staleness(past: Past, span: int) -> ByFarm:
    """0 where the last reading is fresh, about two thirds where it is {} late, and 1 where there is none."""
    return 1 - np.exp(-past.age / span)


@formula("past", FLAG)
def no_readings(past: Past) -> ByFarm:
    """1 where the farm has no reading in the past four days."""
    return np.isinf(past.age)


@formula("past", SHARE)
def cohort_faded_power(past: Past) -> ByFarm:
    """The mean of `faded_power` over the farm's cohort."""
    return _cohort_mean(faded_power.compute(past))


@formula("past", SHARE)
def cohort_power_change(past: Past, span: int) -> ByFarm:
    """The mean change in power over {} in the farm's cohort."""
    return _cohort_mean(power_change.compute(past, span))


@formula("past", "m/s")
def measured_wind(past: Past) -> ByFarm:
    """The last measured wind speed."""
    return past.measured_wind(0)


@formula("past", "m/s")
def measured_wind_change(past: Past, span: int) -> ByFarm:
    """The last measured wind speed less the one {} before it."""
    return past.measured_wind(0) - past.measured_wind(span)


@formula("past", SHARE)
def curve_power_now(past: Past) -> ByFarm:
    """What the farm's power curve makes of the forecast wind at the last reading."""
    return past.curve_power[0]


@formula("past", SHARE)
def curve_power_change(past: Past, span: int) -> ByFarm:
    """`curve_power_now` less the same {} before."""
    return past.curve_power[0] - past.curve_power[np.searchsorted(past.curve_lags, span)]


@formula("past", SHARE)
def curve_error_now(past: Past) -> ByFarm:
    """The last reading less `curve_power_now`."""
    return past.curve_error[0]


@formula("past", SHARE)
def curve_error(past: Past, span: int) -> ByFarm:
    """The mean of the readings less the power curve over the last {}."""
    return _mean_over(past.curve_error, past.curve_lags, span)


@formula("past", SHARE)
def cohort_curve_error(past: Past, span: int) -> ByFarm:
    """The mean of the readings less the power curve over the last {} in the farm's cohort."""
    return past.curve_error[past.curve_lags <= span].mean((0, 2))[:, None]
