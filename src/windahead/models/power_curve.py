"""Forecast wind through each farm's fitted curve."""

from typing import ClassVar

from pydantic import Field

from windahead import arrays
from windahead.features.curves import Curves, corrected_speed
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Leads, Prediction, Settings
from windahead.models.climatology import HELD_OUT_FOLDS, Climatology
from windahead.progress import log


class PowerCurve(FittedModel):
    """Density-corrected forecast wind through a curve fitted to each farm. It reads no recent measurements."""

    needs_no_readings: ClassVar = True

    curves: Curves | None = Field(description="The power curves, or null if the fleet had no weather.")
    usual: Climatology = Field(description="For leads that no weather reaches.")

    @classmethod
    def fit(cls, task: Task, settings: Settings) -> Fit:
        usual = Climatology.of(task)
        curves = Curves.fit(task)
        if curves is None or "wind_speed" not in curves.weather.quantities:
            log.warning("power-curve has no forecast wind speed to read, so it gives each farm's mean.")
        blind = [cls(curves=Curves.fit(task.without(fold)), usual=usual) for fold in range(HELD_OUT_FOLDS)]
        return Fit(cls(curves=curves, usual=usual), blind)

    @property
    def weather_scale(self) -> WeatherScale | None:
        return self.curves.weather if self.curves else None

    def predict(self, known: Known, leads: Leads) -> Prediction:
        usual = self.usual.predict(known, leads).mean
        if self.curves is None:
            return Prediction(usual)
        speed = corrected_speed(self.curves.weather, known, leads * known.step)
        return Prediction(arrays.fill(self.curves(speed, known.names), usual))
