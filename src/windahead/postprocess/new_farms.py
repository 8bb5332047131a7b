"""Farms that training saw little or nothing of."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead.clock import DAY
from windahead.fleet.names import positions
from windahead.models.quantiles import MEDIAN
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

_MOST_WIDENING = 0.4  # for a farm that is wholly new
_NEW_FOR = 20 * DAY  # with this much history, a farm is about a third as new
_YOUNG_BELOW = 0.5  # of the longest history in the fleet
_NEGLIGIBLE = 0.001  # a newness below this is none, so that most fleets skip the step


class NewFarms(Step):
    """Widens the intervals of a farm that is younger than its fleet by up to 40%, until its own errors are known."""

    name: ClassVar = "new-farms"
    reads_recent_errors: ClassVar = True

    farms: list[str] = Field(description="The farms that training saw.")
    history: Float[np.ndarray, " farm"] = Field(
        description="Each one's seconds of readings: 0 for a new farm, and infinite for one that is not young."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        task = evidence.task
        readings = (~np.isnan(task.targets)).sum(0)
        # The out-of-fold errors already show how little is known of a fleet that is young as a whole.
        is_young = readings < _YOUNG_BELOW * readings.max()
        history = np.where(is_young, readings * task.step, np.inf)
        return cls(farms=task.history.names, history=np.append(history, 0.0))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        history = self.history[positions(forecast.known.names, self.farms)]
        newness = np.exp(-history / _NEW_FOR) * (1 - recent.farm_weight)
        widening = _MOST_WIDENING * (newness - _NEGLIGIBLE).clip(0).astype(np.float32)
        if not widening.any():
            return forecast
        from_median = forecast.knots - forecast.knots[..., MEDIAN, None]
        return replace(forecast, knots=(forecast.knots + widening[..., None] * from_median).clip(0, 1))
