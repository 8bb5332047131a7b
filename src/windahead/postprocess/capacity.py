"""A capacity that was edited after training. The farm's turbines are what they were, whatever the table now says."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

_ROUNDING = 0.001  # a smaller change is none


class TrainedCapacity(Step):
    """Keeps a farm at the size that it had in training, if its stated capacity has since been edited."""

    name: ClassVar = "capacity"

    until: int = Field(description="The cut-off of training, in seconds since 1970.")
    farms: list[str] = Field(description="The farms that training saw.")
    capacity_mw: Float[np.ndarray, " farm"] = Field(description="Each one's capacity at the cut-off.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        task = evidence.task
        fleet = task.history.fleet
        return cls(until=task.until, farms=fleet.names, capacity_mw=_capacity_at(fleet, task.until))

    def ratio(self, fleet: Fleet) -> Float[np.ndarray, " farm"]:
        """Each farm's capacity in training, over what the fleet now says that it was then."""
        trained_mw = np.append(self.capacity_mw, np.float32("nan"))[positions(fleet.names, self.farms)]
        ratio = arrays.ratio(trained_mw, _capacity_at(fleet, self.until))
        return np.where((np.abs(ratio - 1) > _ROUNDING) & (ratio > 0), ratio, np.float32(1))

    def restored(self, known: Known) -> Known:
        ratio = self.ratio(known.fleet)
        if (ratio == 1).all():
            return known
        return replace(known, restore=lambda view, offsets, potential: potential / ratio[view.farms])

    def to_potential(self, shown: Known) -> np.ndarray:
        return 1 / self.ratio(shown.fleet)

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        ratio = self.ratio(forecast.known.fleet)
        return forecast if (ratio == 1).all() else forecast.scaled(ratio)


def _capacity_at(fleet: Fleet, instant: int) -> Float[np.ndarray, " farm"]:
    return fleet.capacity * fleet.meters.dated.built(np.array(instant), np.arange(len(fleet.names)))
