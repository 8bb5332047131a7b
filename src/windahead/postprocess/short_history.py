"""Models that were trained on only a few days. Those days were alike, so their out-of-fold errors are too small."""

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

# On four public fleets, widening gained with five and with nine days of history. With fourteen it no longer did, and
# nor did it for a farm that joined an older fleet.
_SHORT_BELOW = 12 * DAY
_MOST_WIDENING = 0.4  # for a farm without any history
_NEW_FOR = 20 * DAY  # with this much history, a farm is about a third as new
_NEGLIGIBLE = 0.001  # a newness below this is none


class ShortHistory(Step):
    """Widens the intervals of a model trained on under 12 days by up to 40%, until its recent errors are known."""

    name: ClassVar = "short-history"
    reads_recent_errors: ClassVar = True

    farms: list[str] = Field(description="The farms that training saw.")
    history: Float[np.ndarray, " farm"] = Field(description="Each one's seconds of readings, and 0 for a new farm.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        task = evidence.task
        history = (~np.isnan(task.targets)).sum(0) * task.step
        if history.max() >= _SHORT_BELOW:
            return None
        return cls(farms=task.history.names, history=np.append(history, 0.0))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        history = self.history[positions(forecast.known.names, self.farms)]
        newness = np.exp(-history / _NEW_FOR) * (1 - recent.farm_weight)
        widening = _MOST_WIDENING * (newness - _NEGLIGIBLE).clip(0).astype(np.float32)
        from_median = forecast.knots - forecast.knots[..., MEDIAN, None]
        return replace(forecast, knots=(forecast.knots + widening[..., None] * from_median).clip(0, 1))
