"""Farms that have never produced. A model shared by all farms would give them a little power all the same."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from windahead.clock import DAY
from windahead.fleet.names import positions
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

_IDLE_FOR = 30 * DAY


class IdleFarms(Step):
    """Forecasts zero for a farm that produced nothing in training, and nothing in the last 30 days."""

    name: ClassVar = "idle-farms"

    farms: list[str] = Field(description="The farms whose every reading in training was zero.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        peaks = np.fmax.reduce(evidence.task.targets)
        return cls(farms=[name for name, peak in zip(evidence.task.history.names, peaks, strict=True) if peak == 0])

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        known = forecast.known
        were_idle = np.flatnonzero(positions(known.names, self.farms) >= 0)
        if not len(were_idle):
            return forecast
        (lately,) = known.of(were_idle).measured(["power"], -np.arange(0, _IDLE_FOR, known.step)[:, None])
        is_running = np.ones((len(known.origins), len(known.farms)), bool)
        is_running[:, were_idle] = (lately > 0).any(0)
        return replace(forecast, mean=forecast.mean * is_running, limit=forecast.limit * is_running)

    def lookback(self, step: int) -> int:
        return _IDLE_FOR if self.farms else 0
