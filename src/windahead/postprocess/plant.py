"""From the potential to the meter, by what has been declared: meter = min(potential * share available, limit)."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.clock import HOUR
from windahead.fleet.fleet import Known
from windahead.fleet.plant import Plant, passes
from windahead.models import quantiles
from windahead.models.base import all_leads
from windahead.postprocess.mixing import State
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.states.holding import lasting
from windahead.postprocess.states.signs import SEEN_OVER
from windahead.postprocess.step import FarmForecast, Step

_REPORT_LAGS = np.append(0, np.geomspace(HOUR / 6, SEEN_OVER, 32))  # at which the readings' reports are looked up
_SAME_WITHIN = 0.02  # of capacity; reports that are closer say the same
_REPORTED_FRAILTY = 0.25  # what an operator's own system reports lasts longer than what must be guessed
_CURTAILED_FRAILTY = 0.8  # a bare flag is mostly of a passing order


class DeclaredPlant(Step):
    """Scales each farm by its `available_mw` and caps it at its `limit_mw`, as announced or as its readings report."""

    name: ClassVar = "plant"

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        if not known.fleet.meters.declares:
            return forecast
        plant = _of_what_is_built(known.plant(all_leads(forecast.horizon) * known.step))
        possible = forecast.by_wind
        forecast = forecast.scaled(plant.available)
        for state in _reported_states(known, plant):
            forecast = forecast.mixed_with(state)

        capped_mean, capped_knots = quantiles.capped(forecast.mean, forecast.knots, plant.limit)
        mean = forecast.mean + plant.limited * (capped_mean - forecast.mean)
        knots = forecast.knots + plant.limited[..., None] * (capped_knots - forecast.knots)
        return replace(forecast, mean=mean, knots=knots, limit=plant.most, possible=possible)

    def lookback(self, step: int) -> int:
        return SEEN_OVER


def _of_what_is_built(plant: Plant) -> Plant:
    """With shares of the capacity of the day, as a potential is."""
    available, limit = (arrays.fill(arrays.ratio(share, plant.built), 1) for share in (plant.available, plant.limit))
    return Plant(np.ones_like(available), available, limit.clip(max=1), plant.limited)


def _reported_states(known: Known, coming: Plant) -> list[State]:
    """What the readings report beyond the announcements. It has no end, so it holds with a probability."""
    meters = known.fleet.meters
    if not meters.is_reported:
        return []
    lags = np.unique((_REPORT_LAGS + known.fleet.config.measurement_delay) // known.step * known.step).astype(int)
    times = known.origins - lags[:, None]
    announced = known.plant(-lags[:, None])
    meter = known.meter(-lags[:, None])
    available, limit, curtailed = meters.reported(known.origins, times, known.farms)
    held_at = np.where(curtailed > 0, meter, np.where(np.isnan(curtailed), np.float32("nan"), announced.built))
    ahead = all_leads(len(coming.built))[..., None] * known.step

    def unannounced(share: np.ndarray, allowed: np.ndarray) -> Float[np.ndarray, "lag origin farm"]:
        """As a share of what is built: 1 where an announcement says as much, or the meter says otherwise."""
        is_no_news = (share >= allowed - _SAME_WITHIN * announced.built) | passes(meter, share)
        return np.where(is_no_news, np.float32(1), arrays.ratio(share, announced.built))

    states: list[State] = []
    for level, probability, since in _levels(known, unannounced(available, announced.available), lags, ahead):
        scale = arrays.fill(arrays.ratio(level, coming.available), 1).clip(max=1)
        if states:  # the second level lies within the first
            scale = arrays.fill(arrays.ratio(scale, np.asarray(states[0].scale)), 1)
        states.append(State("derated", probability, scale=scale, since=since))
    for level, probability, since in _levels(known, unannounced(limit, announced.most), lags, ahead):
        states.append(State("capped", probability, ceiling=level, since=since))
    is_flagged_alone = (announced.most >= announced.built) & ~(limit < announced.built)
    flagged = np.where(is_flagged_alone | np.isnan(held_at), arrays.ratio(held_at, announced.built), 1)
    _, (level, probability, since) = _levels(known, flagged, lags, ahead, _CURTAILED_FRAILTY)
    return [*states, State("capped", probability, ceiling=level, since=since)]


def _levels(
    known: Known,
    reports: Float[np.ndarray, "lag origin farm"],
    lags: np.ndarray,
    ahead: np.ndarray,
    frailty: float = _REPORTED_FRAILTY,
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
    """The standing level, which is the highest of a fortnight and is taken to stay, and the latest, which may pass.

    Each comes with its probability at each lead, and with when it began.
    """
    newest = np.isnan(reports).argmin(0)
    latest = arrays.fill(np.take_along_axis(reports, newest[None], 0)[0], 1)
    is_long_known = (~np.isnan(reports[lags > SEEN_OVER // 4])).any(0)
    standing = np.where(is_long_known, arrays.fill(np.fmax.reduce(reports), 1), np.float32(1))
    was_higher = np.logical_or.accumulate(reports > latest + _SAME_WITHIN)
    oldest = len(lags) - 1 - (~was_higher & ~np.isnan(reports))[::-1].argmax(0)
    age = lags[oldest] - lags[newest]
    probability = lasting(age, ahead + lags[newest], frailty) * (latest < standing)
    since = known.origins[:, None] - lags[oldest] - known.step
    return [(standing, (standing < 1)[None], None), (latest, probability, since)]
