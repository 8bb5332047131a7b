"""Notices about weather that was set aside, or that is not what the model was trained on."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from jaxtyping import Bool, Int

from windahead.errors import some
from windahead.features.source import Source, stand_ins
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.situation import Found, Situation
from windahead.notice import Notice
from windahead.postprocess.weather_end import WeatherEnd

_SAMPLED_LEADS = 8  # a run with other columns reaches at least one of so many

Offsets = Int[np.ndarray, " lead"]  # seconds from the origin


def bad_runs(situation: Situation) -> Found:
    if situation.model.weather and situation.fleet.bad_weather:
        for origin in situation.origins:
            for notice in bad_weather_runs(situation.fleet, origin, origin + situation.span):
                yield origin, notice


def bad_weather_runs(fleet: Fleet, origin: int, until: int) -> Iterator[Notice]:
    """The runs that the screen set aside, of those that a forecast from `origin` to `until` would have read."""
    for set_aside in fleet.bad_weather:
        wanted = set_aside.wanted(fleet.weather.get(set_aside.source), origin, until)
        if wanted is None:
            continue
        sources = {*fleet.weather, set_aside.source}
        weather = "the weather" if len(sources) == 1 else f"the weather source '{set_aside.source}'"
        lost = "That is" if wanted.is_whole else "That column is"
        sentence = (
            f"In {weather}, {wanted.describe(fleet.names, fleet.timezone)}. "
            f"{lost} set aside, and earlier weather is used as far as it reaches."
        )
        if set_aside.may_be_a_storm:
            sentence += " If that wind is real, it may be a storm, which this forecast does not allow for."
        yield Notice("bad-weather-run", sentence, wanted.farms(fleet.names), wanted.start, wanted.end)


def other_weather(situation: Situation) -> Found:
    """Another source or column that is read in place of one that training saw."""
    known = situation.known
    scale = situation.model.model.weather_scale
    if scale is None:
        return
    offsets = np.unique(np.linspace(known.step, situation.span, _SAMPLED_LEADS).astype(int))
    for source in scale.sources:
        for column, variable in ((source.speed, source.speed), (source.direction, f"{source.direction}_sin")):
            if column:
                yield from _stand_ins_used(scale, source, variable, known, offsets)


def _stand_ins_used(scale: WeatherScale, source: Source, variable: str, known: Known, offsets: Offsets) -> Found:
    """Goes through what may stand in for one variable, in the order in which `WeatherScale.read` does."""
    candidates = [
        (feed, name)
        for feed in scale.feeds(source, known)
        for name in [variable, *stand_ins(variable, known.weather_variables.get(feed, ()))]
    ]
    if len(candidates) == 1:
        return
    is_lacking = np.isnan(known.weather(source.name, [variable], offsets[:, None])[0])
    for feed, name in candidates[1:]:
        if not is_lacking.any():
            return
        stands_in = is_lacking & ~np.isnan(known.weather(feed, [name], offsets[:, None])[0])
        is_lacking &= ~stands_in
        if name == variable and variable != source.speed:  # a source's new name is told once, with its speed
            continue
        by_farm = stands_in.any(0)
        for place in np.flatnonzero(by_farm.any(1)):
            farms = () if by_farm[place].all() else tuple(np.array(known.names)[by_farm[place]].tolist())
            sentence = _stand_in_sentence(source.name, variable, feed, name, farms)
            yield int(known.origins[place]), Notice("other-weather", sentence, farms)


def _stand_in_sentence(source: str, variable: str, feed: str, other: str, farms: tuple[str, ...]) -> str:
    trained, used = (name.removesuffix("_sin") for name in (variable, other))
    if feed != source:
        trained, used = f"{trained} of the source '{source}'", f"{used} of '{feed}'"
    where = f" at {some(farms)}" if farms else ""
    return f"The model was trained on {trained}, which the weather lacks{where}, so {used} stands in for it."


def has_weather(model: Forecaster, known: Known, source: str, offsets: Offsets) -> Bool[np.ndarray, "lead origin farm"]:
    """Where one of the model's sources has a wind speed that it can read or, if it was trained on none, anything."""
    scale = model.model.weather_scale
    trained = scale.source_named(source) if scale else None
    if scale and trained:
        values = scale.read(trained, known, [trained.speed] if trained.speed else list(trained.means), offsets[:, None])
    else:
        values = known.weather(source, known.weather_variables.get(source, ()), offsets[:, None])
    return ~np.isnan(values).all(0)


def deliveries(model: Forecaster, known: Known, source: str) -> Int[np.ndarray, " delivery"]:
    """When the runs of one of the model's sources arrived, under its own name or one that has taken its place."""
    scale = model.model.weather_scale
    trained = scale.source_named(source) if scale else None
    feeds = scale.feeds(trained, known) if scale and trained else [source]
    arrivals = [known.fleet.weather[feed].deliveries for feed in feeds if feed in known.fleet.weather]
    return reduce(np.union1d, arrivals)


def after_the_weather(model: Forecaster) -> str:
    """What becomes of the leads beyond the weather's end, to follow "The weather ends at noon, so"."""
    if any(isinstance(step, WeatherEnd) and step.on for step in model.steps):
        return "from then the forecast fades towards each farm's usual output, and its intervals widen"
    return "later leads are much less accurate"
