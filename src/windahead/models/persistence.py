"""The last reading, held."""

import numpy as np
from pydantic import Field

from windahead import arrays
from windahead.fleet.fleet import Known
from windahead.fleet.task import FOLDS, Task
from windahead.models.base import Fit, FittedModel, Leads, Prediction, Settings


class Persistence(FittedModel):
    """Holds each farm's last reading. The reference for skill."""

    usual: float = Field(description="The mean share of capacity in training, for a fleet without any reading.")

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        model = cls(usual=float(np.nanmean(task.targets)))
        return Fit(model, [model] * FOLDS)

    @property
    def may_read_weather(self) -> bool:
        return False

    @property
    def lookback(self) -> None:
        return None

    @property
    def repeats_the_meter(self) -> bool:
        return True

    def predict(self, known: Known, leads: Leads) -> Prediction:
        last, _ = known.latest()
        of_other_farms = arrays.mean(last, -1, keepdims=True)
        last = arrays.fill(arrays.fill(last, of_other_farms), self.usual)
        return Prediction(np.broadcast_to(last, (len(leads), *last.shape)))
