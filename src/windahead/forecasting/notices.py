"""What a user should know about the inputs of a model or a forecast."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Int

from windahead import clock
from windahead.clock import DAY, HOUR, MINUTE
from windahead.errors import some, typed
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.forecasting.forecaster import Forecaster
from windahead.progress import log

USEFUL_WITHOUT_WEATHER = 6 * HOUR
_SAMPLED_ORIGINS, _SAMPLED_FARMS, _SAMPLED_LEADS = 50, 4, 200  # enough to see how far the weather usually reaches
_SHORTFALL_THAT_MATTERS = 2 * HOUR  # of the weather's usual reach; the features bridge less
_STALE_AFTER_STEPS, _STALE_AFTER = 3, HOUR  # whichever is longer, beyond the fleet's usual delay
_RUNS_REMEMBERED_FOR = 30 * DAY
_SAME_RUN_WITHIN = HOUR  # arrivals this close are parts of one run
_USUAL_WAIT_QUANTILE, _OVERDUE_BY = 0.8, 2 * HOUR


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
                f"{_weather_named(source, len(fleet.weather))} usually reaches {clock.spell(reach)} past an origin, "
                f"short of the horizon of {clock.spell(offsets.max())}."
            )


def about_latest(fleet: Fleet) -> None:
    newest = int(fleet.stamps()[-1])
    age = (clock.now() - newest) // MINUTE * MINUTE
    how_old = f"{clock.spell(age)} old" if age >= 0 else f"{clock.spell(-age)} in the future: check the timezone"
    hint = f" Use {typed('at', 'now')} to forecast from the present." if age > 2 * fleet.step + HOUR else ""
    log.info(f"Starting from the latest measurement, {clock.show(newest, fleet.timezone)}, which is {how_old}.{hint}")


def about_forecast(model: Forecaster, fleet: Fleet, origin: int, until: int | None = None) -> None:
    for notice in lacks(model, fleet, origin, until):
        log.warning(notice)


def lacks(model: Forecaster, fleet: Fleet, origin: int, until: int | None = None) -> Iterator[str]:
    """What the forecast from `origin` lacks, up to `until` or over its whole horizon."""
    known = fleet.as_of(np.array([origin]))
    yield from _model_lacks(model, fleet, origin)
    yield from _readings_lack(known, has_weather=bool(model.weather))
    if model.weather:
        yield from _weather_lacks(model.weather, known, until - origin if until else model.horizon * fleet.step)


def is_stale(fleet: Fleet, age: np.ndarray) -> np.ndarray:
    """Whether readings of these ages, in seconds, are too old to be the latest. So is NaN."""
    return ~(age <= fleet.config.measurement_delay + max(_STALE_AFTER_STEPS * fleet.step, _STALE_AFTER))


def _farms(fleet: Fleet, chosen: Bool[np.ndarray, " farm"]) -> str:
    return some(np.array(fleet.names)[chosen])


def _model_lacks(model: Forecaster, fleet: Fleet, origin: int) -> Iterator[str]:
    if model.simulated and not fleet.simulated:
        yield "This model was trained on simulated data. Train one on this fleet."
    if origin < model.until:
        yield (
            f"The model has seen data up to {clock.show(model.until, fleet.timezone)}, after this origin, so this "
            f"forecast is no test of it. For a fair one, train with {typed('until')} or use backtest."
        )
    if model.skipped:
        yield f"These steps after the model are switched off: {', '.join(model.skipped)}."
    is_new = positions(fleet.names, model.farms) < 0
    if is_new.any():
        yield f"Not in training, so forecast as a typical farm: {_farms(fleet, is_new)}."


def _readings_lack(known: Known, has_weather: bool) -> Iterator[str]:
    fleet = known.fleet
    (age,) = known.silence()
    stale = is_stale(fleet, age)
    if stale.all():
        silence = np.nanmin(age, initial=np.inf)
        since = f" for {clock.spell(int(silence))}" if np.isfinite(silence) else ""
        rests_on = "weather alone" if has_weather and silence >= DAY else "older data"
        yield f"No farm has reported{since} before the origin, so the forecast rests on {rests_on}."
    elif stale.any():
        yield f"No recent readings, so forecast from older ones and the rest of the fleet: {_farms(fleet, stale)}."


def _weather_lacks(sources: list[str], known: Known, span: int) -> Iterator[str]:
    fleet = known.fleet
    origin = int(known.origins[0])
    offsets = np.arange(fleet.step, span + 1, fleet.step)
    covered = np.zeros((len(offsets), len(known.farms)), bool)
    for source in sources:
        by_source = _coverage(known, source, offsets)
        covered |= by_source
        name = _weather_named(source, len(sources))
        if by_source.any():
            last_run = _overdue_since(fleet.weather[source].deliveries, origin)
            if last_run:
                since = clock.show(last_run, fleet.timezone)
                yield f"{name} has had no new run since {since}, so an older one is used."
        elif len(sources) > 1:
            yield f"{name} has nothing for this forecast."
    if not covered.any():
        yield "No weather that had arrived covers this forecast, so it is much less accurate. Add the latest run."
        return
    has_none = ~np.any(covered, axis=0)
    if has_none.any():
        yield f"No weather of their own, so forecast from the rest of the fleet: {_farms(fleet, has_none)}."
    reach = int(offsets[covered.any(1)].max())
    if reach < offsets.max() - HOUR + fleet.step:
        end = clock.show(origin + reach, fleet.timezone)
        yield f"The weather ends at {end}, so later leads are much less accurate."


def _coverage(known: Known, source: str, offsets: Int[np.ndarray, " lead"]) -> Bool[np.ndarray, "lead farm"]:
    """Where a source has a wind speed or, if it never has one, anything."""
    variables = known.weather_variables.get(source, ())
    speeds = [name for name in variables if name.startswith("wind_speed")]
    values = known.weather(source, speeds or variables, offsets[:, None])
    return ~np.isnan(values).all(0).squeeze(1)


def _weather_named(source: str, sources: int) -> str:
    return "The weather" if sources == 1 else f"The weather source '{source}'"


def _overdue_since(deliveries: np.ndarray, origin: int) -> int | None:
    """When the last run arrived, if the next is well past the longest of the usual waits."""
    lately = deliveries[(deliveries <= origin) & (deliveries > origin - _RUNS_REMEMBERED_FOR)]
    waits = np.diff(lately)
    waits = waits[waits >= _SAME_RUN_WITHIN]
    if len(waits) <= 2:  # too few to tell what is usual
        return None
    is_overdue = origin - lately[-1] > np.quantile(waits, _USUAL_WAIT_QUANTILE) + _OVERDUE_BY
    return int(lately[-1]) if is_overdue else None
