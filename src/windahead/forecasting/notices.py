"""What a user should know about the inputs of a model or a forecast."""

import numpy as np

from windahead import clock
from windahead.errors import some
from windahead.fleet import quality
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.stuck import repeats
from windahead.modelling.protocol import positions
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
    """What the forecast from `origin` lacks, up to `until` or over its whole horizon."""
    known, names, zone = fleet.as_of(np.array([origin])), np.array(fleet.names), fleet.timezone
    if model.simulated and not fleet.simulated:
        log.warning("This model was trained on simulated data. Train one on this fleet.")
    if origin < model.until:
        log.warning(
            f"The model has seen data up to {clock.show(model.until, zone)}, after this origin, so this forecast is no "
            "test of it. For a fair one, train with --until or use backtest."
        )
    if (new := positions(fleet.names, model.farms) < 0).any():
        log.warning(f"Not in training, so forecast as a typical farm: {some(names[new])}.")
    age = known.latest()[1][0]
    stale = ~(age <= fleet.measurements.delay + max(3 * fleet.step, clock.HOUR))
    if stale.all():
        since = "" if np.isnan(age).all() else f" for {clock.spell(int(np.nanmin(age)))}"
        rest = "weather alone" if model.weather and not np.nanmin(age, initial=1e9) < clock.DAY else "older data"
        log.warning(f"No farm has reported{since} before the origin, so the forecast rests on {rest}.")
    elif stale.any():
        log.warning(f"No recent readings, so forecast from older ones and the rest of the fleet: {some(names[stale])}.")
    if (frozen := repeats(known)[1][0] >= quality.frozen_repeats(fleet.step)).any():
        log.warning(f"One value for hours, so the meter may be frozen or the farm held back: {some(names[frozen])}.")
    if not model.weather:
        return
    offsets = np.arange(fleet.step, (until - origin if until else model.horizon * fleet.step) + 1, fleet.step)[:, None]
    covered = np.zeros((len(offsets), len(names)), bool)
    for source in model.weather:
        values = known.weather(source, known.weather_variables.get(source, ()), offsets)
        covered |= (there := ~np.isnan(values).all(0)[:, 0])
        if len(model.weather) > 1 and not there.any():
            log.warning(f"The weather source '{source}' has nothing for this forecast.")
    if not covered.any():
        log.warning(
            "No weather that had arrived covers this forecast, so it is much less accurate. Add the latest run."
        )
        return
    if (lacking := ~covered.any(0)).any():
        log.warning(f"No weather of their own, so forecast from the rest of the fleet: {some(names[lacking])}.")
    if (reach := int(offsets[covered.any(1)].max())) < offsets.max() - clock.HOUR + fleet.step:
        log.warning(f"The weather ends at {clock.show(origin + reach, zone)}, so later leads are much less accurate.")
