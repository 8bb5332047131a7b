"""Storms. Turbines stop near their cut-out speed, and start again only some m/s below it.

Few histories hold enough such hours for a model to learn that, so this step knows it. Speeds are in m/s.
"""

from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from pydantic import Field

from windahead import arrays, physics
from windahead.clock import DAY, HOUR
from windahead.fleet.fleet import Known
from windahead.fleet.hub_wind import USUAL_CUT_OUT_SPEED
from windahead.fleet.names import positions
from windahead.postprocess.cut_out import (
    MOST_LIKELY,
    RESTART_BELOW_CUT_OUT,
    WIND_ERROR,
    chance_above,
    chances_of_shutdown,
    learn_cut_out,
)
from windahead.postprocess.mixing import Held, State
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import ByFarm, Evidence, FarmForecast, Step
from windahead.postprocess.wind_history import RunningCurves, by_forecast_wind, by_measured_wind, drawn_towards

KIND = "storm"

_OUT_OF_REACH = 6.5  # this far below the cut-out, `chances_of_shutdown` gives none
_LOOKS_BACK = DAY  # few storms last longer
_FRESH_FOR = 3 * HOUR  # an older reading no longer tells whether the farm is shut
_SHUT_BELOW = 0.15  # of what the farm gives in a strong wind
# A measured gale fades towards the forecast wind. Where there is no forecast, a gale fades towards an ordinary wind.
_ERROR_LASTS, _GALE_LASTS = 3 * HOUR, 12 * HOUR
_ORDINARY_WIND = 9.0
_GUSTS_PASS_IN = HOUR  # a measured wind counts only as far as its mean over this span bears it out
_NO_TURBINE_RUNS_BEYOND = 4.0  # this far above the cut-out
_FORESEEN = 0.45  # of a measured storm; a weather model that misses one still has a strong wind that day
_TAKES_OVER_AT = 0.25  # the expected share that is shut, from which the model's own idea of the storm is set aside
_MISLED_AT = 0.5  # a model that forecasts less than this of the running power after a stop is set aside altogether
_TINY = 1e-6  # keeps a probability of zero from being divided by

_UNTAUGHT = np.array([USUAL_CUT_OUT_SPEED], np.float32)

ByTime = Float[np.ndarray, "time origin farm"]
ByOrigin = Float[np.ndarray, "origin farm"]


class _Outlook(NamedTuple):
    half_shut: ByFarm  # the probability that at least half of the turbines are shut
    all_shut: ByFarm
    running: ByFarm  # the mean power if none is
    since: Int[np.ndarray, "origin farm"]  # when the storm stopped the farm, or 0 if it is not shut at the origin


class Storms(Step):
    """Shuts a share of the turbines as the wind nears their cut-out speed, until it has fallen again."""

    name: ClassVar = "storms"

    reads_weather: bool = Field(default=True, description="False if training was told to leave the weather unread.")
    curves: RunningCurves = Field(default=RunningCurves(), description="What the farms give while they run.")
    forecast_cut_out: Float[np.ndarray, " farm"] = Field(
        default=_UNTAUGHT,
        description="The forecast hub wind in m/s at which each farm of `curves` stops, and last that for new farms.",
    )
    measured_cut_out: Float[np.ndarray, " farm"] = Field(default=_UNTAUGHT, description="The same by measured wind.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        task = evidence.task
        fleet = task.history.fleet
        untaught = cls(reads_weather=not fleet.weather_is_unread)
        if not untaught._has_wind(task.history):
            return untaught
        by_forecast, by_measured = by_forecast_wind(task), by_measured_wind(task)
        forecast_curves = RunningCurves.fit(task.history.names, by_forecast)
        measured_curves = RunningCurves.fit(task.history.names, by_measured)
        return cls(
            reads_weather=untaught.reads_weather,
            curves=forecast_curves if by_forecast.hours.any() else measured_curves,
            forecast_cut_out=learn_cut_out(by_forecast, forecast_curves),
            measured_cut_out=learn_cut_out(by_measured, measured_curves),
        )

    def lookback(self, step: int) -> int:
        return _LOOKS_BACK

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        if not self._has_wind(known):
            return forecast
        is_stormy = self._is_stormy(known, forecast.horizon)
        if not is_stormy.any():
            return forecast

        origins, farms = np.flatnonzero(is_stormy.any(1)), np.flatnonzero(is_stormy.any(0))
        of_some = self._outlook(known.at(origins).of(farms), forecast.horizon)

        def of_all(values: np.ndarray) -> np.ndarray:
            whole = np.zeros((*values.shape[:-2], *is_stormy.shape), values.dtype)
            whole[..., origins[:, None], farms] = values
            return whole * is_stormy

        outlook = _Outlook(*map(of_all, of_some))
        return _shut_down(_as_if_running(forecast, outlook), outlook)

    def _has_wind(self, known: Known) -> bool:
        has_weather = self.reads_weather and bool(known.weather_variables)
        return has_weather or "wind_speed" in known.fleet.measurements.variables

    def _cut_out(self, known: Known, learnt: Float[np.ndarray, " trained"]) -> Float[np.ndarray, " farm"]:
        """The speed that farms.csv states now, or else the one that was learnt."""
        is_stated = known.fleet.farms["cut_out_speed"].is_not_null().to_numpy()[known.farms]
        stated = known.fleet.cut_out_speed[known.farms]
        return np.where(is_stated, stated, learnt[positions(known.names, self.curves.farms)])

    def _forecast_wind(self, known: Known, offsets: Int[np.ndarray, " time"]) -> ByTime:
        if self.reads_weather:
            return known.hub_wind(offsets[:, None])
        return np.full((len(offsets), len(known.origins), len(known.farms)), np.nan, np.float32)

    def _measured_wind(self, known: Known, offsets: Int[np.ndarray, "*time"]) -> Float[np.ndarray, "*time origin farm"]:
        """Moved to the forecast wind's scale, so that one cut-out speed serves for both."""
        (measured,) = known.measured(["wind_speed"], offsets[..., None])
        return measured + self._cut_out(known, self.forecast_cut_out) - self._cut_out(known, self.measured_cut_out)

    def _is_stormy(self, known: Known, horizon: int) -> Bool[np.ndarray, "origin farm"]:
        """A quick look at the wind, which is all that most forecasts pay for."""
        last_offset = horizon * known.step
        hourly = np.append(np.arange(-_FRESH_FOR, last_offset, HOUR), last_offset)
        forecast = self._forecast_wind(known, hourly)
        measured = self._measured_wind(known, _steps_back(known, _FRESH_FOR))
        within_reach = self._cut_out(known, self.forecast_cut_out) - _OUT_OF_REACH
        return (forecast > within_reach).any(0) | (measured > within_reach).any(0)

    def _outlook(self, known: Known, horizon: int) -> _Outlook:
        past = _steps_back(known, _LOOKS_BACK)
        ahead = np.arange(1, horizon + 1) * known.step
        cut_out = self._cut_out(known, self.forecast_cut_out)
        restart = cut_out - RESTART_BELOW_CUT_OUT
        wind_before, wind_ahead = np.split(self._wind(known, np.append(past, ahead)), [len(past)])

        (power,) = known.measured(["power"], past[:, None])
        stop = _Stop.of(power / self.curves(cut_out, known.names), wind_before - restart, past)
        margin_by_wind = physics.shutdown_margin(wind_before, cut_out, restart)[-1]
        margin_now = np.where(stop.is_running, -np.inf, margin_by_wind)
        half_shut, all_shut = chances_of_shutdown(physics.shutdown_margin(wind_ahead, cut_out, restart, margin_now))

        still_shut = stop.is_shut * _chance_of_lasting(wind_before[-1] - restart, wind_ahead - restart)
        return _Outlook(
            half_shut=np.maximum(half_shut, still_shut).astype(np.float32),
            all_shut=np.maximum(all_shut, still_shut).astype(np.float32),
            running=self.curves(wind_ahead, known.names),
            since=stop.is_shut * (known.origins[:, None] + stop.first_offset - known.step),
        )

    def _wind(self, known: Known, offsets: Int[np.ndarray, " time"]) -> ByTime:
        """The wind at each step, without gaps: as forecast, or as measured where that is higher.

        A lower measured wind is no comfort, since it may only mean that the storm is late.
        """
        forecast = self._forecast_wind(known, offsets)
        expected = _ORDINARY_WIND + _fading(forecast - _ORDINARY_WIND, known.step / _GALE_LASTS)
        surplus = np.full_like(expected, np.nan)
        is_past = offsets <= 0
        hour_before = _steps_back(known, max(_GUSTS_PASS_IN - known.step, 0))
        measured = self._measured_wind(known, hour_before[:, None] + offsets[is_past])
        lasting = np.minimum(measured[-1], arrays.mean(measured, 0))
        lasting[:, self._is_faulty(known, lasting, forecast[is_past], offsets[is_past])] = np.nan
        surplus[is_past] = (lasting - expected[is_past]).clip(0)
        lasts = np.where(np.isnan(forecast), _GALE_LASTS, _ERROR_LASTS)
        return expected + _fading(surplus, known.step / lasts)

    def _is_faulty(
        self, known: Known, measured: ByTime, forecast: ByTime, past: Int[np.ndarray, " time"]
    ) -> Bool[np.ndarray, "origin farm"]:
        """Whether an anemometer has shown a storm that the farm ran through, or of which the weather has no sign."""
        cut_out = self._cut_out(known, self.forecast_cut_out)
        (power,) = known.measured(["power"], past[:, None])
        ran_through = (measured > cut_out + _NO_TURBINE_RUNS_BEYOND) & (power > _SHUT_BELOW)
        is_unforeseen = (measured[-1] > cut_out - _OUT_OF_REACH) & (np.fmax.reduce(forecast) < _FORESEEN * measured[-1])
        return ran_through.any(0) | is_unforeseen


class _Stop(NamedTuple):
    """What the meter says at the origin. Without a fresh reading, a farm is neither running nor shut."""

    is_running: Bool[np.ndarray, "origin farm"]
    is_shut: Bool[np.ndarray, "origin farm"]  # by a storm; a farm that had stopped before it came is not
    first_offset: Int[np.ndarray, "origin farm"]  # of the readings since it last ran

    @classmethod
    def of(cls, load: ByTime, above_restart: ByTime, past: Int[np.ndarray, " time"]) -> "_Stop":
        """`load` is the power as a share of that in a strong wind, and `above_restart` the wind less that speed."""
        is_lately = past >= -_FRESH_FOR
        is_fresh = ~np.isnan(load[is_lately]).all(0)
        ran = load >= _SHUT_BELOW
        runs_again = np.logical_or.accumulate(ran[::-1])[::-1]
        in_the_stop = (load < _SHUT_BELOW) & ~runs_again
        has_stopped = in_the_stop.any(0)
        first = in_the_stop.argmax(0)
        began_in_a_gale = np.take_along_axis(above_restart, first[None], 0)[0] > -WIND_ERROR
        blew_lately = (above_restart[is_lately] > 0).any(0)
        return cls(is_fresh & ~has_stopped, is_fresh & has_stopped & began_in_a_gale & blew_lately, past[first])


def _steps_back(known: Known, span: int) -> Int[np.ndarray, " time"]:
    """The offsets of the steps within `span` before the origin, which is the last."""
    return np.arange(-(span // known.step), 1) * known.step


def _fading(values: ByTime, rate: ByTime | float) -> ByTime:
    """With each gap filled by the value before it, which decays towards zero at `rate` in each step."""
    kept = np.broadcast_to(np.exp(-rate), values.shape)
    filled = np.empty_like(values)
    before = np.zeros_like(values[0])
    for time, value in enumerate(values):
        filled[time] = np.where(np.isnan(value), kept[time] * before, value)
        before = filled[time]
    return filled


def _chance_of_lasting(above_restart_now: ByOrigin, above_restart: ByFarm) -> ByFarm:
    """That the real wind stays above the restart speed up to each lead, given that it is above it now."""
    throughout = chance_above(np.minimum.accumulate(above_restart))
    now = chance_above(above_restart_now.clip(0))
    return MOST_LIKELY * (throughout / now).clip(max=1)


def _as_if_running(forecast: FarmForecast, outlook: _Outlook) -> FarmForecast:
    """Take out of the forecast what it already holds of the storm, so that nothing is counted twice.

    A model may have learnt to expect less in a gale: up to the storm's own loss is given back. And a model that reads
    the zeros of a stop takes them for a calm: it is given the power of the wind instead.
    """
    share_shut = (outlook.half_shut + outlook.all_shut) / 2
    shortfall = (outlook.running - forecast.mean).clip(_TINY)
    most_given_back = forecast.mean * share_shut / (1 - share_shut)
    for_the_gale = np.minimum(share_shut / _TAKES_OVER_AT, most_given_back / shortfall)
    for_the_stop = (outlook.since > 0) * shortfall / (_MISLED_AT * outlook.running + _TINY)
    return drawn_towards(forecast, outlook.running, np.maximum(for_the_gale, for_the_stop).clip(max=1))


def _shut_down(running: FarmForecast, outlook: _Outlook) -> FarmForecast:
    """Mix in a farm that is half shut and one that is all shut, and record the two as one state."""
    half_unless_all = (outlook.half_shut - outlook.all_shut) / (1 - outlook.all_shut)
    mixed = running.mixed_with(State(KIND, half_unless_all, scale=0.5))
    mixed = mixed.mixed_with(State(KIND, outlook.all_shut, scale=0.0))
    at_stake = (running.mean - mixed.mean) / (outlook.half_shut + _TINY)
    return replace(mixed, states=(*running.states, Held(KIND, outlook.half_shut, at_stake, outlook.since)))
