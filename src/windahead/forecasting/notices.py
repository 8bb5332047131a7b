"""What a user should know about a model or a forecast.

A forecast's notices are data, and come from `SOURCES`. What is said about a training goes only to the log.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Int

from windahead import clock
from windahead.clock import DAY, HOUR, MINUTE
from windahead.errors import some, typed
from windahead.fleet.fleet import Fleet
from windahead.fleet.metering import is_unmetered, unmetered_notices
from windahead.fleet.names import positions
from windahead.forecasting import feed_notices, plant_notices, weather_notices
from windahead.forecasting.feed_notices import weather_named
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.situation import Found, Situation, Source
from windahead.notice import Notice, sentences
from windahead.postprocess.unseen_weather import UnseenWeather
from windahead.products.distributions import Distributions
from windahead.progress import log

USEFUL_WITHOUT_WEATHER = 6 * HOUR
# Calibration follows a model's recent errors, but not new neighbours, worn blades or a changed weather model. After a
# year, a new training would also have one more of every season to learn from.
_OLD_AFTER = 365 * DAY
_HOLDS_ABOVE = 0.5  # the probability of a state at the first lead, above which the farm is said to be in it
_STATE_SENTENCES = {
    "down": "{farm} seems to have been down since {since}, and is forecast as likely to stay so.",
    "derated": "{farm} has given less than its wind allows since {since}, and is forecast as likely to go on so.",
    "capped": "{farm} seems to have been held at a limit since {since}, and is forecast as likely to stay under it.",
    "stuck": "{farm} has shown one value since {since}, so its meter may be frozen or the farm held back.",
    "grown": "{farm} has given more than the model expects since {since}, so its forecast is scaled up.",
}
_SAMPLED_ORIGINS, _SAMPLED_FARMS, _SAMPLED_LEADS = 50, 4, 200  # enough to see how far the weather usually reaches
_SHORTFALL_THAT_MATTERS = 2 * HOUR  # of the weather's usual reach; the features bridge less


def _unsuited_model(situation: Situation) -> Found:
    """What is the same at every origin."""
    model = situation.model
    notices = []
    if model.simulated and not situation.fleet.simulated:
        notices.append(Notice("simulated-model", "This model was trained on simulated data. Train one on this fleet."))
    if model.skipped:
        sentence = f"These steps after the model are switched off: {', '.join(model.skipped)}."
        notices.append(Notice("skipped-steps", sentence))
    return ((origin, notice) for origin in situation.origins for notice in notices)


def _new_farms(situation: Situation) -> Found:
    """One that has not reported yet is named as unmetered instead."""
    is_new = positions(situation.fleet.names, situation.model.farms) < 0
    if not is_new.any():
        return
    for origin, unmetered in zip(situation.origins, is_unmetered(situation.known), strict=True):
        if farms := situation.farms(is_new & ~unmetered):
            yield origin, Notice("new-farm", f"Not in training, so forecast as a typical farm: {some(farms)}.", farms)


def _unmetered_farms(situation: Situation) -> Found:
    return unmetered_notices(situation.known)


def _model_age(situation: Situation) -> Found:
    """By the origin and not the wall clock, so that a forecast from the past says what it would have said then."""
    cutoff = situation.model.until
    until = clock.show(cutoff, situation.fleet.timezone)
    for origin in situation.origins:
        if origin < cutoff:
            sentence = (
                f"The model has seen data up to {until}, after this origin, so this forecast is no test of it. "
                f"For a fair one, train with {typed('until')} or use backtest."
            )
            yield origin, Notice("seen-in-training", sentence)
        elif origin > cutoff + _OLD_AFTER:
            days = (origin - cutoff) // DAY
            sentence = f"The model is {days} days old: it was trained on data up to {until}. Train it again."
            yield origin, Notice("old-model", sentence, start=cutoff + _OLD_AFTER)


def _unseen_weather(situation: Situation) -> Found:
    for step in situation.model.steps:
        if isinstance(step, UnseenWeather):
            yield from step.notices(situation.known, situation.span)


def _states_at_origin(situation: Situation) -> Found:
    """A notice for each farm that is in a state already, since each has its own start."""
    fleet = situation.fleet
    origins = situation.origins
    for held in situation.states:
        if held.since is None or held.kind not in _STATE_SENTENCES:
            continue
        for place, position in np.argwhere(held.probability[0] > _HOLDS_ABOVE):
            farm = fleet.names[position]
            since = int(held.since[place, position])
            if 0 < since <= origins[place]:
                sentence = _STATE_SENTENCES[held.kind].format(farm=farm, since=clock.show(since, fleet.timezone))
                yield origins[place], Notice(held.kind, sentence, (farm,), since)


# In the order in which they are told.
SOURCES: list[Source] = [
    _unsuited_model,
    _new_farms,
    _unmetered_farms,
    _model_age,
    feed_notices.silent_farms,
    plant_notices.bad_readings,
    weather_notices.bad_runs,
    weather_notices.other_weather,
    feed_notices.lacking_weather,
    _unseen_weather,
    plant_notices.changed_capacities,
    plant_notices.stale_outages,
    plant_notices.stale_capacities,
    _states_at_origin,
]


def of_forecasts(model: Forecaster, distributions: Distributions, span: int | None = None) -> dict[int, list[Notice]]:
    """The notices of each origin, for the `span` of seconds after it, or else for the whole horizon."""
    situation = Situation(model, distributions.known, distributions.states, span or model.horizon * model.step)
    by_origin: dict[int, list[Notice]] = {origin: [] for origin in situation.origins}
    for source in SOURCES:
        for origin, notice in source(situation):
            by_origin[origin].append(notice)
    return by_origin


def tell(notices: Iterable[Notice]) -> None:
    for sentence in sentences(notices):
        log.warning(sentence)


def about_training(fleet: Fleet, horizon: int) -> None:
    if not fleet.weather and horizon * fleet.step > USEFUL_WITHOUT_WEATHER:
        log.warning(
            f"Training {clock.spell(horizon * fleet.step)} ahead without weather. Beyond about 6 hours, past power "
            "says little, so expect not much more than each farm's average. To get weather from Open-Meteo, give the "
            "farms a latitude and a longitude and run `windahead weather FLEET`; or import your own with "
            f"{typed('table', 'weather')}."
        )


def about_tuning(tuned_until: int, cutoff: int) -> None:
    if tuned_until > cutoff:
        log.warning(
            f"The settings were tuned on data up to {clock.show(tuned_until)}, after the cut-off, so forecasts from "
            "before then are no test of this model."
        )


def about_reach(fleet: Fleet, origins: Int[np.ndarray, " origin"], horizon: int) -> None:
    """Name weather that usually ends before the horizon does."""
    known = fleet.as_of(origins[:: 1 + len(origins) // _SAMPLED_ORIGINS])
    known = known.of(known.farms[:_SAMPLED_FARMS])
    offsets = np.linspace(0, horizon, min(horizon, _SAMPLED_LEADS) + 1).astype(int)[:, None] * fleet.step
    for source, variables in known.weather_variables.items():
        has_weather = ~np.isnan(known.weather(source, variables, offsets)).all((0, 3))  # (offset, origin)
        if not has_weather.any():
            continue
        reach_by_origin = (has_weather * offsets).max(0)
        reach = int(np.median(reach_by_origin[has_weather.any(0)]))
        if reach < offsets.max() - _SHORTFALL_THAT_MATTERS:
            log.warning(
                f"{weather_named(source, len(fleet.weather))} usually reaches {clock.spell(reach)} past an origin, "
                f"short of the horizon of {clock.spell(offsets.max())}."
            )


def about_latest(fleet: Fleet) -> None:
    newest = int(fleet.stamps()[-1])
    age = (clock.now() - newest) // MINUTE * MINUTE
    how_old = f"{clock.spell(age)} old" if age >= 0 else f"{clock.spell(-age)} in the future: check the timezone"
    hint = f" Use {typed('at', 'now')} to forecast from the present." if age > 2 * fleet.step + HOUR else ""
    log.info(f"Starting from the latest measurement, {clock.show(newest, fleet.timezone)}, which is {how_old}.{hint}")
