"""Limits that nobody announced, but that the readings report."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import FarmForecast, Step


class LastingLimits(Step):
    """Caps a farm at an `available_mw` that has stayed low for three days, as while it is being built."""

    name: ClassVar = "lasting-limits"

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        return replace(forecast, limit=np.minimum(forecast.limit, forecast.known.lasting_limit()))
