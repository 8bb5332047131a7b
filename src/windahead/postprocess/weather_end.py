"""Leads beyond the end of the weather. Models rarely train on them, so they drop off or hold the last wind for good."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.features.ahead import AROUND
from windahead.features.shrinkage import shrink
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.climatology import Climatology
from windahead.models.quantiles import MEDIAN
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

_LAGS = np.array([0, 1, 2, 3, 6, 9, 12, 18, 24, 36, 48, 72, 120]) * HOUR  # at which persistence is measured
_BRIDGED = int(AROUND.max())  # for this long, the named features hold the last wind
_USUAL_FADE = 18 * HOUR  # over which persistence falls to 1/e; three public fleets have 15 to 24 hours
_FADE_STRENGTH = 20  # days of history that count as much as _USUAL_FADE
_HOUR_STRENGTH = 30  # days of history that count as much as having no daily cycle
_HARMONICS = 2  # of the daily cycle; finer ones are mostly noise
_HOURS = DAY // HOUR
_MOST_FARMS = 32  # from which persistence is measured


class WeatherEnd(Step):
    """Where the weather ends before the horizon, fades from the last lead that it reaches to what is usual."""

    name: ClassVar = "weather-end"

    weather: WeatherScale = Field(description="How the model reads the weather.")
    usual: Climatology = Field(description="Each farm's mean and quantiles in training.")
    daily_cycle: Float[np.ndarray, "hour farm"] = Field(
        description="What each hour of the UTC day adds to each farm's mean share of capacity, and last to the fleet's."
    )
    persistence: Float[np.ndarray, " lag"] = Field(
        description="The share of a departure from the usual that is left after each of 13 lags from 0 to 120 hours."
    )
    takes_over: int = Field(description="The seconds over which the model's own forecast gives way to the fade.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        task, model = evidence.task, evidence.model
        weather = model.weather_scale
        if weather is None or "wind_speed" not in weather.quantities or not model.reads_weather_ahead:
            return None
        # The built-in models of features are as good as the fade for as long as those bridge. Others drop at once.
        bridges = model.feature_set is not None and model.untrained is None
        usual = Climatology.of(task)
        daily_cycle = _daily_cycle(task, usual)
        some = np.arange(0, len(usual.farms), 1 + len(usual.farms) // _MOST_FARMS)
        departures = task.targets[:, some] - usual.mean[some] - daily_cycle[:, some][_hour(task.times)]
        return cls(
            weather=weather,
            usual=usual,
            daily_cycle=daily_cycle,
            persistence=_persistence(task, departures),
            takes_over=_BRIDGED if bridges else 0,
        )

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        reach = last_lead_with_weather(self.weather, known, forecast.horizon)
        leads = np.arange(1, forecast.horizon + 1)[:, None]
        lead, origin = np.nonzero((leads > reach) & (reach > 0))  # without any weather, there is nothing to fade from
        if not len(lead):
            return forecast

        last = reach[origin] - 1
        slots = positions(known.names, self.usual.farms)
        since_end = (lead - last) * known.step
        left = np.interp(since_end, _LAGS, self.persistence).astype(np.float32)[:, None]
        cycle_then = self._cycle(known.origins[origin] + (last + 1) * known.step)[:, slots]
        cycle_now = self._cycle(known.origins[origin] + (lead + 1) * known.step)[:, slots]
        cycle = cycle_now - left * cycle_then

        faded_mean = (left * forecast.mean[last, origin] + (1 - left) * self.usual.mean[slots] + cycle).clip(0, 1)
        knots_without_cycle = faded_knots(forecast.knots[last, origin], self.usual.knots[slots], left[..., None])
        faded = _with_cycle(knots_without_cycle, cycle)

        takeover = (since_end / max(self.takes_over, 1)).clip(max=1).astype(np.float32)[:, None]
        mean, knots = forecast.mean.copy(), forecast.knots.copy()
        mean[lead, origin] += takeover * (faded_mean - mean[lead, origin])
        knots[lead, origin] += takeover[..., None] * (faded - knots[lead, origin])
        return replace(forecast, mean=mean, knots=knots)

    def _cycle(self, times: Int[np.ndarray, " time"]) -> Float[np.ndarray, "time farm"]:
        """On a straight line between the middles of the hours."""
        earlier = times - HOUR // 2
        fraction = (earlier % HOUR / HOUR).astype(np.float32)[:, None]
        return (1 - fraction) * self.daily_cycle[_hour(earlier)] + fraction * self.daily_cycle[_hour(earlier + HOUR)]


def last_lead_with_weather(weather: WeatherScale, known: Known, horizon: int) -> Int[np.ndarray, " origin"]:
    """In steps, or 0 if no lead has any. Gaps before it do not count.

    Weather that ended just before the origin still shapes the first leads, and so counts as reaching the first.
    """
    reach = np.full(len(known.origins), horizon)
    to_middle = -(known.step // 2)  # of an interval, which is as far as the weather must reach
    ends_early = np.flatnonzero(~weather.is_known(known, np.array([horizon * known.step + to_middle])))
    if len(ends_early):
        leads = np.append(-_BRIDGED // known.step, np.arange(horizon + 1))[:, None]
        is_known = weather.is_known(known.at(ends_early), leads * known.step + to_middle)
        reach[ends_early] = (leads.clip(1) * is_known).max(0)
    return reach


def faded_knots(last: np.ndarray, usual: np.ndarray, left: np.ndarray) -> np.ndarray:
    """The knots where the share `left` of a departure remains. The spreads add as those of independent errors do."""
    median = left * last[..., MEDIAN, None] + (1 - left) * usual[..., MEDIAN, None]
    last_spread = last - last[..., MEDIAN, None]
    usual_spread = usual - usual[..., MEDIAN, None]
    spread = np.sqrt(left**2 * last_spread**2 + (1 - left**2) * usual_spread**2)
    side = np.sign(np.arange(last.shape[-1], dtype=np.float32) - MEDIAN)
    return (median + side * spread).clip(0, 1)


def _with_cycle(knots: Float[np.ndarray, "*any knot"], cycle: Float[np.ndarray, "*any"]) -> np.ndarray:
    """Calms and full power stay where they are, and the knots between them move."""
    room = 4 * knots * (1 - knots)
    return np.maximum.accumulate(knots + cycle[..., None] * room, -1).clip(0, 1)


def _hour(times: np.ndarray) -> np.ndarray:
    return times % DAY // HOUR


def _daily_cycle(task: Task, usual: Climatology) -> Float[np.ndarray, "hour farm+1"]:
    hours = _hour(task.times)
    days = len(task.times) * task.step / DAY
    by_hour = np.stack([arrays.mean(task.targets[hours == hour], 0) for hour in range(_HOURS)])
    harmonics = np.fft.rfft(arrays.fill(by_hour - usual.mean[:-1], 0), axis=0)[: _HARMONICS + 1]
    smooth = np.fft.irfft(harmonics, _HOURS, axis=0)
    cycle = shrink(days * smooth, np.array(days), towards=0, strength=_HOUR_STRENGTH)
    return np.column_stack([cycle, cycle.mean(1)]).astype(np.float32)


def _persistence(task: Task, departures: Float[np.ndarray, "time farm"]) -> Float[np.ndarray, " lag"]:
    """The autocorrelation of the departures, made to fall from 1 to 0."""
    variance = float(arrays.mean(departures**2, (0, 1)))
    usual = np.exp(-_LAGS / _USUAL_FADE)
    measured = usual.copy()
    for place, lag in enumerate(_LAGS):
        later = np.searchsorted(task.times, task.times + lag).clip(max=len(task.times) - 1)
        has_later = task.times[later] == task.times + lag
        covariance = float(arrays.mean(departures[has_later] * departures[later[has_later]], (0, 1)))
        if variance > 0 and not np.isnan(covariance):
            measured[place] = covariance / variance
    days = np.array(len(task.times) * task.step / DAY)
    persistence = shrink(days * measured, days, towards=usual, strength=_FADE_STRENGTH)
    return np.append(np.minimum.accumulate(persistence[:-1]).clip(0, 1), 0).astype(np.float32)
