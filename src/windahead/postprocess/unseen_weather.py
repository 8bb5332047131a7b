"""Winds above any that training saw. There a model can only guess, and some guess wildly."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays, clock
from windahead.errors import some
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.models.base import all_leads
from windahead.models.quantiles import MEDIAN
from windahead.notice import Notice
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast, Step
from windahead.postprocess.wind_history import RunningCurves, by_forecast_wind, drawn_towards

# These three were chosen on five fortnights of history from four public fleets, all before the benchmarks' tests.
_WHOLLY_UNSEEN_AT = 1.3  # times the highest wind that was seen
_MOST_WIDENING = 0.15
_CREDIBLE_ABOVE_CURVE = 0.15  # of capacity; the top of a curve from a short history is often too low

_LEAST_HIGHEST = 1.0  # m/s, so that a dead source is not divided by
_METER_LEADS_FOR = 1 * clock.HOUR  # at shorter leads a model rests on the last reading more than on the weather
_NOTICED_FROM = 1.1  # times the highest wind; records fall often by less, and the forecast then hardly moves


class UnseenWeather(Step):
    """Widens the forecast at winds above any in training, and draws it towards the farm's power in strong wind."""

    name: ClassVar = "unseen-weather"

    curves: RunningCurves = Field(description="What the farms give while they run.")
    highest: Float[np.ndarray, " farm"] = Field(
        description="The highest hub wind in m/s that training saw at each farm of `curves`, and last for new farms."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        task = evidence.task
        if not task.history.weather_variables or not evidence.model.may_read_weather:
            return None
        history = by_forecast_wind(task)
        if np.isnan(history.highest).all():
            return None
        usual = np.nanmedian(history.highest)
        highest = arrays.fill(np.append(history.highest, usual), usual).clip(_LEAST_HIGHEST)
        return cls(curves=RunningCurves.fit(task.history.names, history), highest=highest.astype(np.float32))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        offsets = all_leads(forecast.horizon) * known.step
        wind = known.hub_wind(offsets)
        times_highest = wind / self._highest_at(known)
        if not (times_highest > 1).any():
            return forecast

        unseen = (arrays.fill(times_highest - 1, 0) / (_WHOLLY_UNSEEN_AT - 1)).clip(0, 1)
        weight = unseen * (offsets[..., None] / _METER_LEADS_FOR).clip(max=1).astype(np.float32)
        by_curve = self.curves(wind, known.names)
        credible = forecast.mean.clip(by_curve, by_curve + _CREDIBLE_ABOVE_CURVE)
        drawn = drawn_towards(forecast, credible, weight)
        return replace(drawn, knots=_widened(drawn.knots, forecast.knots, weight))

    def notices(self, known: Known, span: int) -> Iterator[tuple[int, Notice]]:
        """Each origin within `span` seconds of which some wind is well above any in training, with its notice."""
        offsets = np.arange(known.step, span + 1, known.step)
        winds = known.hub_wind(offsets[:, None])
        highest = self._highest_at(known)
        are_unseen = winds > _NOTICED_FROM * highest
        zone = known.fleet.timezone
        for place in np.flatnonzero(are_unseen.any((0, 2))):
            origin, wind, is_unseen = int(known.origins[place]), winds[:, place], are_unseen[:, place]
            farms = tuple(compress(known.names, is_unseen.any(0)))
            ends = origin + offsets[is_unseen.any(1)]
            start, end = int(ends[0]) - known.step, int(ends[-1])
            lead, farm = np.unravel_index(np.where(is_unseen, wind, 0).argmax(), wind.shape)
            sentence = (
                f"From {clock.show(start, zone)} to {clock.show(end, zone)}, the forecast wind is above any in "
                f"training, so the forecast is less sure: {some(farms)}. It reaches {wind[lead, farm]:.0f} m/s at the "
                f"hub of {known.names[farm]}, where training saw {highest[farm]:.0f}."
            )
            yield origin, Notice(self.name, sentence, farms, start, end)

    def _highest_at(self, known: Known) -> Float[np.ndarray, " farm"]:
        return self.highest[positions(known.names, self.curves.farms)]


def _widened(drawn: ByKnot, before: ByKnot, weight: ByFarm) -> ByKnot:
    """Each knot lies as far from the median as it does in either distribution, and then a little further."""
    moves = weight > 0
    median = drawn[moves, MEDIAN, None]
    from_median = drawn[moves] - median
    as_before = before[moves] - before[moves, MEDIAN, None]
    further = np.where(np.abs(as_before) > np.abs(from_median), as_before, from_median)
    knots = drawn.copy()
    knots[moves] = (median + (1 + _MOST_WIDENING * weight[moves, None]) * further).clip(0, 1)
    return knots
