"""From a user's arguments to a model, a fleet and an origin, and on to the farms' distributions and their notices."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from windahead import parallel
from windahead.errors import InputError, typed
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.metering import have_all_reported
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model
from windahead.io.stamps import Instant, instant
from windahead.notice import Notice
from windahead.postprocess.chain import StepNames
from windahead.products.distributions import Distributions
from windahead.products.units import Units

ForecasterLike = Forecaster | PathLike


class Loaded(NamedTuple):
    forecaster: Forecaster
    fleet: Fleet
    origin: int


@dataclass(frozen=True)
class Prepared:
    """The farms' distributions from one origin, and their notices. Every table of results is made from these."""

    forecaster: Forecaster
    distributions: Distributions
    notices: list[Notice]

    @classmethod
    @parallel.one_blas_thread
    def of(cls, loaded: Loaded, span: int | None = None, more_notices: Sequence[Notice] = ()) -> "Prepared":
        """Forecast, and tell the user the notices for `span` seconds after the origin, or for the whole horizon."""
        forecaster, fleet, origin = loaded
        distributions = forecaster.distributions(fleet, origin)
        given = [*more_notices, *notices.of_forecasts(forecaster, distributions, span)[origin]]
        notices.tell(given)
        return cls(forecaster, distributions, given)

    @property
    def fleet(self) -> Fleet:
        return self.distributions.known.fleet

    @property
    def origins(self) -> Int[np.ndarray, " 1"]:
        return self.distributions.known.origins

    @cached_property
    def units(self) -> Units:
        return self.forecaster.units(self.fleet)


def prepare(model: ForecasterLike, fleet: FleetLike, at: Instant | None, skip: StepNames = None) -> Prepared:
    """Load the model and the fleet, choose the origin, and forecast from it."""
    forecaster = forecaster_of(model).without(skip)
    loaded = load_for(forecaster, fleet, lambda read: origin_of(at, read))
    if at is None:
        notices.about_latest(loaded.fleet)
    return Prepared.of(loaded)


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


def load_for(forecaster: Forecaster, fleet: FleetLike, origin_in: Callable[[Fleet], int]) -> Loaded:
    """Leave out the history that the model was trained on, so that its length costs no time.

    From an origin after its training, a model reads back to `lookback` before its cut-off, for its recent errors.
    Only the whole history tells whether a farm without readings since then is silent or unmetered, and whether
    the meter has overruled an outage that began before then.
    """
    if forecaster.lookback is not None and not isinstance(fleet, Fleet):
        since = forecaster.until - forecaster.lookback
        with suppress(InputError):  # the whole fleet, below, then shows whether anything is wrong
            recent = forecaster.view_of(load_fleet(fleet, weather=forecaster.reads_weather, since=since))
            origin = origin_in(recent)
            fits = recent.step == forecaster.step and origin >= forecaster.until
            has_older_outage = any(outage.start < since < outage.end for outage in recent.outages.rows)
            if fits and have_all_reported(recent, origin) and not has_older_outage:
                return Loaded(forecaster, recent, origin)

    whole = forecaster.view_of(load_fleet(fleet, weather=forecaster.reads_weather))
    forecaster.check_fits(whole)
    return Loaded(forecaster, whole, origin_in(whole))
