"""What a step after the model is, and the forecast that passes from one step to the next."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import FittedModel
from windahead.postprocess.mixing import Held, State, mixture
from windahead.postprocess.out_of_fold import OutOfFold
from windahead.postprocess.recent_errors import RecentErrors
from windahead.stored import Stored

ByFarm = Float[np.ndarray, "lead origin farm"]
ByKnot = Float[np.ndarray, "lead origin farm knot"]


@dataclass(frozen=True)
class FarmForecast:
    """The farms' distributions at every lead from some origins, as shares of capacity."""

    known: Known
    mean: ByFarm
    knots: ByKnot
    limit: ByFarm  # the most that each farm can give; it caps the mean and the knots after the last step
    load: ByFarm  # the model's own mean
    uncalibrated: ByKnot  # the knots before calibration moved them
    possible: ByFarm | None = None  # the mean that the wind would allow, once a step has made `mean` differ from it
    states: tuple[Held, ...] = ()  # those that steps have mixed in

    @classmethod
    def of_model(cls, known: Known, mean: ByFarm, knots: ByKnot) -> "FarmForecast":
        return cls(known, mean, knots, limit=np.ones_like(mean), load=mean, uncalibrated=knots)

    @property
    def by_wind(self) -> ByFarm:
        """The mean that the wind would allow."""
        return self.mean if self.possible is None else self.possible

    def mixed_with(self, state: State) -> "FarmForecast":
        """The forecast of farms that are in `state` with its probability, and else as they were."""
        mean, knots, held = mixture(self.mean, self.knots, state)
        return replace(self, mean=mean, knots=knots, states=(*self.states, held))

    def scaled(self, factor: np.ndarray) -> "FarmForecast":
        """All its power times a factor, which broadcasts against the mean."""
        return replace(
            self,
            mean=self.mean * factor,
            knots=self.knots * factor[..., None],
            possible=self.by_wind * factor,
            states=tuple(held._replace(at_stake=held.at_stake * factor) for held in self.states),
        )

    @property
    def horizon(self) -> int:
        return len(self.mean)


class Evidence(NamedTuple):
    """What steps learn from."""

    task: Task
    model: FittedModel
    errors: OutOfFold


class Step(Stored):
    """One correction of a model's forecast. Its docstring's first line is what users are shown."""

    name: ClassVar[str]
    reads_recent_errors: ClassVar[bool] = False

    on: bool = Field(default=True, description="False if the step is switched off.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        """None where the step is not for this model."""
        return cls()

    def restored(self, known: Known) -> Known:
        """The view for the model: with what this step puts into a forecast taken out of the readings."""
        return known

    def to_potential(self, shown: Known) -> Float[np.ndarray, "#origin farm"] | float:
        """The factor that takes the same out of later readings. NaN where those say nothing of the model's errors."""
        return 1.0

    @abstractmethod
    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        """The corrected forecast. `recent` has a first axis for the forecast's origins."""

    def lookback(self, step: int) -> int:
        """The seconds of readings that it reads, in a fleet whose step is `step`."""
        return 0
