"""What a user should know about the inputs of a model or a forecast."""

from collections.abc import Iterator

import numpy as np

from windahead import clock
from windahead.errors import some
from windahead.fleet import quality
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.forecasting.forecaster import Forecaster
from windahead.postprocess.stuck import repeats
from windahead.progress import log

USEFUL_WITHOUT_WEATHER = 6 * clock.HOUR


def about_training(fleet: Fleet, horizon: int) -> None:
    if not fleet.weather and horizon * fleet.step > USEFUL_WITHOUT_WEATHER:
        log.warning(
            f"Training {clock.spell(horizon * fleet.step)} ahead without weather. Beyond about 6 hours, past power "
            "says little, so expect not much more than each farm's average. To get weather from Open-Meteo, give the "
            "farms a latitude and a longitude and run `windahead weather FLEET`; or import your own with "
            "--table weather."
        )


def about_reach(fleet: Fleet, origins: np.ndarray, horizon: int) -> None:
    """Name weather that usually ends before the horizon does."""
    known = fleet.as_of(origins[:: 1 + len(origins) // 50]).of(np.arange(min(len(fleet.names), 4)))
    offsets = np.linspace(0, horizon, min(horizon, 200) + 1).astype(int)[:, None] * fleet.step
    for source, variables in known.weather_variables.items():
        there = ~np.isnan(known.weather(source, variables, offsets)).all((0, 3))
        if (
            there.any()
            and (reach := int(np.median((there * offsets).max(0)[there.any(0)]))) < offsets.max() - 2 * clock.HOUR
        ):
            name = "The weather" if len(fleet.weather) == 1 else f"The weather source '{source}'"
            log.warning(
                f"{name} usually reaches {clock.spell(reach)} past an origin, short of the horizon of "
                f"{clock.spell(offsets.max())}."
            )


def about_latest(fleet: Fleet) -> None:
    newest = int(fleet.stamps()[-1])
    age = (clock.now() - newest) // clock.MINUTE * clock.MINUTE
    how_old = f"{clock.spell(age)} old" if age >= 0 else f"{clock.spell(-age)} in the future: check the timezone"
    hint = " Use --at now to forecast from the present." if age > 2 * fleet.step + clock.HOUR else ""
    log.info(f"Starting from the latest measurement, {clock.show(newest, fleet.timezone)}, which is {how_old}.{hint}")


def about_forecast(model: Forecaster, fleet: Fleet, origin: int, until: int | None = None) -> None:
    for notice in lacks(model, fleet, origin, until):
        log.warning(notice)


def lacks(model: Forecaster, fleet: Fleet, origin: int, until: int | None = None) -> Iterator[str]:
    """What the forecast from `origin` lacks, up to `until` or over its whole horizon."""
    known, names, zone = fleet.as_of(np.array([origin])), np.array(fleet.names), fleet.timezone
    if model.simulated and not fleet.simulated:
        yield "This model was trained on simulated data. Train one on this fleet."
    if origin < model.until:
        yield (
            f"The model has seen data up to {clock.show(model.until, zone)}, after this origin, so this forecast is no "
            "test of it. For a fair one, train with --until or use backtest."
        )
    if (new := positions(fleet.names, model.farms) < 0).any():
        yield f"Not in training, so forecast as a typical farm: {some(names[new])}."
    age = known.latest()[1][0]
    if (stale := is_stale(fleet, age)).all():
        since = "" if np.isnan(age).all() else f" for {clock.spell(int(np.nanmin(age)))}"
        rest = "weather alone" if model.weather and not np.nanmin(age, initial=1e9) < clock.DAY else "older data"
        yield f"No farm has reported{since} before the origin, so the forecast rests on {rest}."
    elif stale.any():
        yield f"No recent readings, so forecast from older ones and the rest of the fleet: {some(names[stale])}."
    if (frozen := repeats(known)[1][0] >= quality.frozen_repeats(fleet.step)).any():
        yield f"One value for hours, so the meter may be frozen or the farm held back: {some(names[frozen])}."
    if model.weather:
        yield from _weather_lacks(model.weather, known, until - origin if until else model.horizon * fleet.step)


def is_stale(fleet: Fleet, age: np.ndarray) -> np.ndarray:
    """Whether readings of these ages, in seconds, are too old to be the latest. So is NaN."""
    return ~(age <= fleet.config.measurement_delay + max(3 * fleet.step, clock.HOUR))


def _weather_lacks(sources: list[str], known: Known, span: int) -> Iterator[str]:
    fleet, origin, zone = known.fleet, int(known.origins[0]), known.fleet.timezone
    offsets = np.arange(fleet.step, span + 1, fleet.step)[:, None]
    covered = np.zeros((len(offsets), len(known.farms)), bool)
    for source in sources:
        variables = known.weather_variables.get(source, ())
        speeds = [name for name in variables if name.startswith("wind_speed")]
        covered |= (there := ~np.isnan(known.weather(source, speeds or variables, offsets)).all(0)[:, 0])
        name = f"The weather source '{source}'" if len(sources) > 1 else "The weather"
        if len(sources) > 1 and not there.any():
            yield f"{name} has nothing for this forecast."
        elif there.any() and (last := _overdue_since(fleet.weather[source].deliveries, origin)):
            yield f"{name} has had no new run since {clock.show(last, zone)}, so an older one is used."
    if not covered.any():
        yield "No weather that had arrived covers this forecast, so it is much less accurate. Add the latest run."
        return
    if len(lacking := np.array(known.names)[~covered.any(0)]):
        yield f"No weather of their own, so forecast from the rest of the fleet: {some(lacking)}."
    if (reach := int(offsets[covered.any(1)].max())) < offsets.max() - clock.HOUR + fleet.step:
        yield f"The weather ends at {clock.show(origin + reach, zone)}, so later leads are much less accurate."


def _overdue_since(deliveries: np.ndarray, origin: int) -> int | None:
    """When the last run arrived, if the next is two hours later than the longest of the usual waits."""
    lately = deliveries[(deliveries <= origin) & (deliveries > origin - 30 * clock.DAY)]
    waits = np.diff(lately)
    waits = waits[waits >= clock.HOUR]
    return (
        int(lately[-1]) if len(waits) > 2 and origin - lately[-1] > np.quantile(waits, 0.8) + 2 * clock.HOUR else None
    )
