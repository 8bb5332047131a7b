"""From a user's arguments to the three things that every forecast starts with: a model, a fleet and an origin."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from windahead.errors import InputError, typed
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model
from windahead.io.stamps import Instant, instant
from windahead.postprocess.chain import StepNames
from windahead.postprocess.storms import Storms

ForecasterLike = Forecaster | PathLike


class Prepared(NamedTuple):
    forecaster: Forecaster
    fleet: Fleet
    origin: int


def prepare(model: ForecasterLike, fleet: FleetLike, at: Instant | None, skip: StepNames = None) -> Prepared:
    """Load them, and tell the user what the forecast will lack."""
    forecaster = forecaster_of(model).without(skip)
    prepared = load_for(forecaster, fleet, lambda loaded: origin_of(at, loaded))
    if at is None:
        notices.about_latest(prepared.fleet)
    notices.about_forecast(*prepared)
    return prepared


def forecaster_of(model: ForecasterLike) -> Forecaster:
    if isinstance(model, Forecaster):
        return model
    if not isinstance(model, str | os.PathLike):
        argument = typed("model")
        message = f"{argument}: this is not a trained model or its file. Give what windahead.train returns."
        raise InputError(message, argument=argument, value=model)
    return load_model(model)


def origin_of(at: Instant | None, fleet: Fleet) -> int:
    """The fleet's last step at or before `at`, or else the first by which its latest measurement had arrived."""
    if at is None:
        return fleet.latest_origin()
    return fleet.grid.floor(instant(at, fleet.timezone, typed("at")))


def load_for(forecaster: Forecaster, fleet: FleetLike, origin_in: Callable[[Fleet], int]) -> Prepared:
    """Leave out the history that the model was trained on, so that its length costs no time.

    From an origin after its training, a model reads back to `lookback` before its cut-off, for its recent errors.
    """
    watches_storms = any(isinstance(step, Storms) and step.reads_weather for step in forecaster.steps)
    has_weather = bool(forecaster.weather) or watches_storms  # a fleet may have gained weather since the training
    if forecaster.lookback is not None and not isinstance(fleet, Fleet):
        with suppress(InputError):  # the whole fleet, below, then shows whether anything is wrong
            recent = load_fleet(fleet, weather=has_weather, since=forecaster.until - forecaster.lookback)
            origin = origin_in(recent)
            if recent.step == forecaster.step and origin >= forecaster.until:
                return Prepared(forecaster, recent, origin)

    whole = load_fleet(fleet, weather=has_weather)
    forecaster.check_fits(whole)
    return Prepared(forecaster, whole, origin_in(whole))
