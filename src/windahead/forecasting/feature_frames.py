"""The named features as a frame, for people to look at."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from windahead import clock
from windahead.errors import InputError, typed
from windahead.features.feature_set import FeatureSet
from windahead.features.own import FeaturesLike, functions_of
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.task import Task
from windahead.forecasting import arguments
from windahead.forecasting.preparing import ForecasterLike, forecaster_of, origin_of
from windahead.frames import FeatureTable
from windahead.io.stamps import Instant
from windahead.models.base import all_leads

MAX_ROWS = 5_000_000  # about 2 GB

Origins = Instant | Sequence[Instant] | None


def of_new_model(
    fleet: FleetLike, horizon: clock.Duration | None, at: Origins, own: FeaturesLike, weather: bool
) -> FeatureTable:
    """The features of a model trained at the first origin, so that no curve has seen what came after any origin."""
    functions = functions_of(own)
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed=0)
    origins = _origins(at, loaded, steps)
    task = Task.of(loaded, steps, until=int(origins[0]), seed=0)
    return _table(FeatureSet.fit(task, functions), loaded, origins)


def of_trained_model(model: ForecasterLike, fleet: FleetLike, at: Origins) -> FeatureTable:
    forecaster = forecaster_of(model)
    features = forecaster.model.feature_set
    if features is None or forecaster.level != "farm":
        raise InputError(
            f"{forecaster.name} reads no named features of farms. fleetnet, lightgbm and your own models do.",
            argument=typed("model"),
            value=forecaster.name,
        )
    loaded = load_fleet(fleet, weather=bool(forecaster.weather))
    forecaster.check_fits(loaded)
    return _table(features, loaded, _origins(at, loaded, features.horizon))


def refuse_beside_a_model(**given: object) -> None:
    """A trained model has its own horizon and features."""
    for name, value in given.items():
        if value is not None:
            message = f"A trained model has its own {name}. Give one of {typed('model')} and {typed(name)}."
            raise InputError(message, argument=typed(name), value=value)


def _origins(at: Origins, fleet: Fleet, horizon: int) -> Int[np.ndarray, " origin"]:
    times = [at] if at is None or isinstance(at, Instant) else list(at)
    rows = len(times) * horizon * len(fleet.names)
    if not 0 < rows <= MAX_ROWS:
        message = f"{typed('at')}: {len(times):,} origins make {rows:,} rows. Give enough for 1 to {MAX_ROWS:,}."
        raise InputError(message, argument=typed("at"))
    return np.unique([origin_of(time, fleet) for time in times])


def _table(features: FeatureSet, fleet: Fleet, origins: Int[np.ndarray, " origin"]) -> FeatureTable:
    rows = features.frame(fleet.as_of(origins), all_leads(features.horizon))
    table = FeatureTable(fleet.labelled(rows))
    table.meanings = features.meanings
    return table
