"""The steps after the model, in their order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from windahead.errors import InputError, choices, typed
from windahead.models import quantiles
from windahead.postprocess.bias import Bias
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.calms import Calms
from windahead.postprocess.farm_calibration import FarmCalibration
from windahead.postprocess.growth import Growth
from windahead.postprocess.idle_farms import IdleFarms
from windahead.postprocess.lasting_limits import LastingLimits
from windahead.postprocess.outages import AnnouncedOutages
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.short_history import ShortHistory
from windahead.postprocess.step import Evidence, FarmForecast, Step
from windahead.postprocess.stuck_meters import StuckMeters
from windahead.postprocess.tails import Tails

# First what the wind will allow, then what the plant and its meter make of that.
_IN_ORDER: list[type[Step]] = [
    Growth,
    Calibration,
    FarmCalibration,
    Bias,
    ShortHistory,
    Tails,
    Calms,
    IdleFarms,
    StuckMeters,
    AnnouncedOutages,
    LastingLimits,
]
STEPS = {step.name: step for step in _IN_ORDER}

StepNames = str | Sequence[str] | None


def fit_steps(evidence: Evidence) -> list[Step]:
    fitted = (step.fit(evidence) for step in STEPS.values())
    return [step for step in fitted if step is not None]


def apply_steps(steps: Sequence[Step], forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
    """Run the steps that are on, and then cap the forecast at the limit that they have left."""
    for step in steps:
        if step.on:
            forecast = step.apply(forecast, recent)
    mean, knots = quantiles.capped(forecast.mean, forecast.knots.clip(0, 1), forecast.limit)
    return replace(forecast, mean=mean, knots=knots, possible=forecast.by_wind.clip(max=1))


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
