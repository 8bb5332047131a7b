"""Announced outages."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from windahead.models.base import all_leads
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import FarmForecast, Step


class AnnouncedOutages(Step):
    """Caps each farm at what is available under the outages that had been announced by the origin."""

    name: ClassVar = "outages"

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        available = forecast.known.available(all_leads(forecast.horizon) * forecast.known.step)
        return replace(forecast, limit=np.minimum(forecast.limit, available))
