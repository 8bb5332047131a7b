"""Limits that nobody announced, but that the readings report."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from jaxtyping import Float

from windahead.clock import DAY, HOUR
from windahead.fleet.fleet import Known
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import FarmForecast, Step

_LASTING = 3 * DAY  # a limit that has been reported for this long is taken to go on
_LEAST_REPORTED = 0.5  # the part of that time in which the availability must have been reported


class LastingLimits(Step):
    """Caps a farm at an `available_mw` that has stayed low for three days, as while it is being built."""

    name: ClassVar = "lasting-limits"

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        return replace(forecast, limit=np.minimum(forecast.limit, _lasting_limit(forecast.known)))

    def lookback(self, step: int) -> int:
        return _LASTING


def _lasting_limit(known: Known) -> Float[np.ndarray, "origin farm"]:
    """The most that each farm has reported as available in the last three days, as a share of capacity.

    It is 1 if announced outages covered all that time, since their own ends say when the limit lifts.
    """
    if "available" not in known.fleet.measurements.variables:
        return np.ones((len(known.origins), len(known.farms)), np.float32)
    steps_in_an_hour = max(HOUR // known.step, 1)
    offsets = -np.arange(0, _LASTING, steps_in_an_hour * known.step)[:, None]
    (reported,) = known.measured(["available"], offsets)
    is_reported = (~np.isnan(reported)).mean(axis=0) > _LEAST_REPORTED
    is_unannounced = (known.available(offsets) == 1).any(axis=0)
    highest = np.fmax.reduce(reported).clip(0, 1)
    return np.where(is_reported & is_unannounced, highest, np.float32(1))
