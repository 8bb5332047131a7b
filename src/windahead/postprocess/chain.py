"""The steps after the model, in their order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from windahead.errors import InputError, choices, typed
from windahead.fleet.fleet import Known
from windahead.models import quantiles
from windahead.models.base import all_leads
from windahead.postprocess.bias import Bias
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.calms import Calms
from windahead.postprocess.capacity import TrainedCapacity
from windahead.postprocess.farm_calibration import FarmCalibration
from windahead.postprocess.icing import Icing
from windahead.postprocess.plant import DeclaredPlant
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.short_history import ShortHistory
from windahead.postprocess.states.step import States
from windahead.postprocess.step import Evidence, FarmForecast, Step
from windahead.postprocess.storms import Storms
from windahead.postprocess.tails import Tails
from windahead.postprocess.unmetered import Unmetered
from windahead.postprocess.unseen_weather import UnseenWeather
from windahead.postprocess.weather_end import WeatherEnd

# First what the wind will allow, then what the plant and its meter make of that.
_IN_ORDER: list[type[Step]] = [
    Calibration,
    FarmCalibration,
    Bias,
    ShortHistory,
    Tails,
    WeatherEnd,
    Calms,
    UnseenWeather,
    Storms,
    Icing,
    Unmetered,
    States,
    TrainedCapacity,
    DeclaredPlant,
]
STEPS = {step.name: step for step in _IN_ORDER}

StepNames = str | Sequence[str] | None


def fit_steps(evidence: Evidence) -> list[Step]:
    fitted = (step.fit(evidence) for step in STEPS.values())
    return [step for step in fitted if step is not None]


def restored(steps: Sequence[Step], known: Known) -> Known:
    """What the model is to read. The readings go back through the steps, from the last to the first."""
    for step in reversed(steps):
        if step.on:
            known = step.restored(known)
    return known


def apply_steps(steps: Sequence[Step], forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
    """Run the steps that are on, and cap the forecast at the limit that they have left.

    Until then, power is a share of the capacity of the day. The result is in shares of each farm's largest.
    """
    for step in steps:
        if step.on:
            forecast = step.apply(forecast, recent)
    mean, knots = quantiles.capped(forecast.mean, forecast.knots.clip(0), forecast.limit)
    forecast = replace(forecast, mean=mean, knots=knots, possible=forecast.by_wind.clip(max=1))
    known = forecast.known
    if not known.fleet.meters.dated.by_farm:
        return forecast
    built = known.plant(all_leads(forecast.horizon) * known.step).built
    return replace(forecast.scaled(built), limit=forecast.limit * built)


def step_names(names: StepNames) -> tuple[str, ...]:
    """The steps that a user named, in a list or with commas."""
    if names is None:
        return ()
    listed = names if isinstance(names, list | tuple | set) else str(names).split(",")
    plain = [str(name).strip().lower().replace("_", "-") for name in listed if str(name).strip()]
    for name in plain:
        if name not in STEPS:
            argument = typed("skip")
            message = f"{argument}: there is no step '{name}'. {choices(name, STEPS)}"
            raise InputError(message, argument=argument, value=name)
    return tuple(plain)


def _with_name(step: Step) -> dict[str, Any]:
    return {"name": step.name, **step.model_dump()}


def _by_name(value: Step | dict[str, Any]) -> Step:
    if isinstance(value, Step):
        return value
    return STEPS[value["name"]].model_validate({key: field for key, field in value.items() if key != "name"})


AnyStep = Annotated[Step, PlainValidator(_by_name), PlainSerializer(_with_name)]  # saved with its name
