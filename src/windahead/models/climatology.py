"""What each farm usually produces."""

from typing import ClassVar

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.quantiles import KNOTS


class Climatology(FittedModel):
    """Each farm's mean and quantiles over the training span, whatever the origin."""

    follows_meter: ClassVar = False

    farms: list[str]
    summary: Float[np.ndarray, "farm mean_and_knots"]

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        def over(targets: np.ndarray) -> Climatology:
            fleet = _summary(task.targets.ravel()[:: 1 + task.targets.size // 1_000_003], np.zeros(1 + len(KNOTS)))
            summary = np.stack([*(_summary(farm, fleet) for farm in targets.T), fleet])
            return cls(farms=task.history.names, summary=summary.astype(np.float32))

        return Fit(over(task.targets), [over(task.targets[task.folds != fold]) for fold in range(3)])

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        summary = self.summary[positions(known.names, self.farms)]
        summary = np.broadcast_to(summary, (len(leads), len(known.origins), *summary.shape))
        return Prediction(summary[..., 0], summary[..., 1:])


def _summary(shares: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    shares = shares[~np.isnan(shares)]
    return np.append(shares.mean(), np.quantile(shares, KNOTS)) if len(shares) else otherwise
