"""What each farm usually produces."""

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Leads, Prediction, Settings
from windahead.models.quantiles import KNOTS

HELD_OUT_FOLDS = 3  # for a model that is so quick to fit that each fold can have its own
_MOST_READINGS = 1_000_003  # for the whole fleet's quantiles; a prime, so that thinning visits every farm


class Climatology(FittedModel):
    """Each farm's mean and quantiles over the training span, whatever the origin."""

    farms: list[str] = Field(description="The farms that training saw.")
    mean: Float[np.ndarray, " farm"] = Field(description="Each farm's mean share of capacity, and last the fleet's.")
    knots: Float[np.ndarray, "farm knot"] = Field(description="Each farm's quantiles, and last the fleet's.")

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        return Fit(cls.of(task), [cls.of(task.without(fold)) for fold in range(HELD_OUT_FOLDS)])

    @classmethod
    def of(cls, task: Task) -> "Climatology":
        """A farm without readings gets the whole fleet's figures."""
        of_fleet = _present(task.targets.ravel()[:: 1 + task.targets.size // _MOST_READINGS], otherwise=np.zeros(1))
        samples = [*(_present(readings, otherwise=of_fleet) for readings in task.targets.T), of_fleet]
        mean = np.array([sample.mean() for sample in samples], np.float32)
        knots = np.array([np.quantile(sample, KNOTS) for sample in samples], np.float32)
        return cls(farms=task.history.names, mean=mean, knots=knots)

    @property
    def may_read_weather(self) -> bool:
        return False

    def predict(self, known: Known, leads: Leads) -> Prediction:
        slots = positions(known.names, self.farms)
        shape = (len(leads), len(known.origins), len(slots))
        mean = np.broadcast_to(self.mean[slots], shape)
        return Prediction(mean, np.broadcast_to(self.knots[slots], (*shape, len(KNOTS))))


def _present(readings: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    readings = readings[~np.isnan(readings)]
    return readings if len(readings) else otherwise
