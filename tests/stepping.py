"""Small inputs for the steps after the model."""

from types import SimpleNamespace

import numpy as np

from windahead import load_fleet
from windahead.features.leads import lead_bands
from windahead.fleet.task import Task
from windahead.models.quantiles import KNOTS
from windahead.postprocess.recent_errors import LOADS, RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast

LEADS = 2
BANDS = lead_bands(LEADS).max() + 1


def uniform(tables, low=0.0, high=1.0):
    """A forecast from the last reading, that every farm is uniform from `low` to `high` at two leads."""
    fleet = load_fleet(tables)
    known = fleet.as_of(np.array([fleet.latest_origin()]))
    shape = (LEADS, 1, len(fleet.names))
    knots = np.tile(low + (high - low) * KNOTS, (*shape, 1)).astype(np.float32)
    return FarmForecast.of_model(known, np.full(shape, (low + high) / 2, np.float32), knots)


def recent(farms=1, fleet_drift=0, farm_drift=0, farm_weight=0):
    """By default, no errors have come since training."""
    return RecentErrors(
        fleet_drift + np.zeros((1, BANDS, len(LOADS), len(KNOTS))),
        farm_drift + np.zeros((1, farms, len(KNOTS))),
        farm_weight + np.zeros((1, farms)),
    )


def evidence(tables, errors=None, follows=True):
    """For a model trained on all of `tables`, which follows its meter and its recent errors, or neither."""
    fleet = load_fleet(tables)
    model = SimpleNamespace(follows_recent_errors=follows, repeats_the_meter=False, may_read_weather=True)
    return Evidence(Task.of(fleet, LEADS, fleet.latest_origin(), seed=0), model, errors)


def q(forecast, percent, farm=0):
    """One of the knots at the first lead."""
    return forecast.knots[0, 0, farm, np.abs(KNOTS - percent / 100).argmin()]
