"""Forecast wind through each farm's fitted curve."""

from typing import ClassVar, cast

import numpy as np
from jaxtyping import Int

from windahead import arrays
from windahead.features.curves import Curves, corrected_speed
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.climatology import Climatology
from windahead.progress import log


class PowerCurve(FittedModel):
    """Density-corrected forecast wind through a curve fitted to each farm. It reads no recent measurements."""

    follows_meter: ClassVar = False

    curves: Curves | None
    usual: Climatology  # for leads that no weather reaches

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        usual, curves = cast(Climatology, Climatology.fit(task, settings).model), Curves.fit(task)
        if not (curves and any(source.speed for source in curves.weather.sources)):
            log.warning("power-curve has no forecast wind speed to read, so it gives each farm's mean.")
        blind = [cls(curves=Curves.fit(task.without(fold)), usual=usual) for fold in range(3)]
        return Fit(cls(curves=curves, usual=usual), blind)

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        usual = self.usual.predict(known, leads).mean
        if self.curves is None:
            return Prediction(usual)
        speed = corrected_speed(self.curves.weather, known, leads * known.step)
        return Prediction(arrays.fill(self.curves(speed, known.names), usual))
