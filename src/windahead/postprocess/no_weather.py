"""Forecasts beyond the end of the weather. They err in other ways than those with weather, and are kept apart."""

import numpy as np
from jaxtyping import Bool

from windahead.arrays import ceil_div
from windahead.fleet.fleet import Known
from windahead.models.base import Leads

_FARMS_ASKED = 4  # a feed ends for all farms at once, so a few will do


def lacks_weather(known: Known, leads: Leads) -> Bool[np.ndarray, "lead origin"]:
    """Whether most farms have no forecast of the wind."""
    farms = len(known.farms)
    some_farms = known.of(np.arange(0, farms, ceil_div(farms, _FARMS_ASKED)))
    return np.isnan(some_farms.hub_wind(leads * known.step)).mean(-1) > 0.5
