"""Notices about the feeds: readings and weather that are late, or missing."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int

from windahead import clock
from windahead.clock import DAY, HOUR
from windahead.errors import some
from windahead.fleet.fleet import Fleet
from windahead.forecasting.situation import Found, Situation
from windahead.forecasting.weather_notices import after_the_weather, deliveries, has_weather
from windahead.notice import Notice

_STALE_AFTER_STEPS, _STALE_AFTER = 3, HOUR  # whichever is longer, beyond the fleet's usual delay
_RUNS_REMEMBERED_FOR = 30 * DAY
_SAME_RUN_WITHIN = HOUR  # arrivals this close are parts of one run
_USUAL_WAIT_QUANTILE, _OVERDUE_BY = 0.8, 2 * HOUR


def is_stale(fleet: Fleet, age: np.ndarray) -> np.ndarray:
    """Whether readings of these ages, in seconds, are too old to be the latest. An unmetered farm's NaN is not."""
    return age > fleet.config.measurement_delay + max(_STALE_AFTER_STEPS * fleet.step, _STALE_AFTER)


def silent_farms(situation: Situation) -> Found:
    """Farms without a recent reading. The notice starts at the newest reading that any of them has."""
    ages = situation.known.silence()
    for origin, age, stale in zip(situation.origins, ages, is_stale(situation.fleet, ages), strict=True):
        none_is_fresh = (stale | np.isnan(age)).all()
        if not stale.any() and not none_is_fresh:
            continue
        silence = np.nanmin(age[stale], initial=np.inf)
        start = origin - int(silence) if np.isfinite(silence) else None
        if none_is_fresh:
            how_long = "" if start is None else f" for {clock.spell(origin - start)}"
            rests_on = "weather alone" if situation.model.weather and silence >= DAY else "older data"
            sentence = f"No farm has reported{how_long} before the origin, so the forecast rests on {rests_on}."
            yield origin, Notice("silent", sentence, start=start)
        else:
            farms = situation.farms(stale)
            sentence = f"No recent readings, so forecast from older ones and the rest of the fleet: {some(farms)}."
            yield origin, Notice("silent", sentence, farms, start)


def lacking_weather(situation: Situation) -> Found:
    """Weather that is overdue, missing, or ends too soon."""
    sources = situation.model.weather
    if not sources:
        return
    fleet = situation.fleet
    offsets = np.arange(fleet.step, situation.span + 1, fleet.step)
    coverage = np.stack([_coverage(situation, source, offsets) for source in sources])
    for place, origin in enumerate(situation.origins):
        covered = coverage[:, :, place]  # source, lead, farm
        has_some = {source: bool(own.any()) for source, own in zip(sources, covered, strict=True)}
        for notice in _of_sources(situation, origin, has_some):
            yield origin, notice
        for notice in _of_gaps(situation, origin, offsets, np.logical_or.reduce(covered)):
            yield origin, notice


def _of_sources(situation: Situation, origin: int, has_some: dict[str, bool]) -> Iterator[Notice]:
    """`has_some` says of each source whether it has anything for this forecast."""
    for source, is_used in has_some.items():
        name = weather_named(source, len(has_some))
        if is_used:
            last_run = _overdue_since(deliveries(situation.model, situation.known, source), origin)
            if last_run:
                since = clock.show(last_run, situation.fleet.timezone)
                sentence = f"{name} has had no new run since {since}, so an older one is used."
                yield Notice("overdue-weather", sentence, start=last_run)
        elif len(has_some) > 1:
            yield Notice("missing-source", f"{name} has nothing for this forecast.")


def _of_gaps(
    situation: Situation, origin: int, offsets: Int[np.ndarray, " lead"], covered: Bool[np.ndarray, "lead farm"]
) -> Iterator[Notice]:
    if not covered.any():
        sentence = "No weather that had arrived covers this forecast, so it is much less accurate. Add the latest run."
        yield Notice("missing-weather", sentence)
        return
    has_none = ~np.any(covered, axis=0)
    if has_none.any():
        farms = situation.farms(has_none)
        sentence = f"No weather of their own, so forecast from the rest of the fleet: {some(farms)}."
        yield Notice("missing-weather", sentence, farms)
    reach = int(offsets[covered.any(1)].max())
    if reach < offsets.max() - HOUR + situation.fleet.step:
        end = clock.show(origin + reach, situation.fleet.timezone)
        sentence = f"The weather ends at {end}, so {after_the_weather(situation.model)}."
        yield Notice("short-weather", sentence, start=origin + reach, end=origin + int(offsets.max()))


def _coverage(
    situation: Situation, source: str, offsets: Int[np.ndarray, " lead"]
) -> Bool[np.ndarray, "lead origin farm"]:
    """Where a source has weather, as far as the notices need to know.

    An origin at which every farm has some at the last lead lacks nothing, so its other leads are not read.
    """
    model, known = situation.model, situation.known
    covered = np.ones((len(offsets), len(known.origins), len(known.farms)), bool)
    falls_short = np.flatnonzero(~has_weather(model, known, source, offsets[-1:]).all((0, 2)))
    if len(falls_short):
        covered[:, falls_short] = has_weather(model, known.at(falls_short), source, offsets)
    return covered


def weather_named(source: str, sources: int) -> str:
    return "The weather" if sources == 1 else f"The weather source '{source}'"


def _overdue_since(arrivals: Int[np.ndarray, " delivery"], origin: int) -> int | None:
    """When the last run arrived, if the next is well past the longest of the usual waits."""
    first, last = np.searchsorted(arrivals, [origin - _RUNS_REMEMBERED_FOR, origin], "right")
    lately = arrivals[first:last]
    waits = np.diff(lately)
    waits = waits[waits >= _SAME_RUN_WITHIN]
    if len(waits) <= 2:  # too few to tell what is usual
        return None
    waited = origin - lately[-1]
    if waited <= waits.min():  # as at most origins, which spares a backtest the quantile
        return None
    is_overdue = waited > np.quantile(waits, _USUAL_WAIT_QUANTILE) + _OVERDUE_BY
    return int(lately[-1]) if is_overdue else None
