"""The last reading, held."""

import numpy as np
from jaxtyping import Int

from windahead import arrays
from windahead.fleet.fleet import Known
from windahead.fleet.task import FOLDS, Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings


class Persistence(FittedModel):
    """Holds each farm's last reading. The reference for skill."""

    usual: float  # for a fleet without any reading

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        model = cls(usual=float(np.nanmean(task.targets)))
        return Fit(model, [model] * FOLDS)

    @property
    def lookback(self) -> None:
        return None

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        last = known.latest()[0]
        last = arrays.fill(arrays.fill(last, arrays.mean(last, -1, keepdims=True)), self.usual)
        return Prediction(np.broadcast_to(last, (len(leads), *last.shape)))
