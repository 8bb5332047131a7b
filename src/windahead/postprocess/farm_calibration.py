"""Calibration of single farms, whose recent errors may differ from their fleet's."""

from dataclasses import replace
from typing import ClassVar

from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.postprocess.calibration import positions_that_prove_true
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import FarmForecast, Step


class FarmCalibration(Step):
    """Moves each farm's quantiles by how its own recent errors differ from the fleet's."""

    name: ClassVar = "farm-calibration"
    reads_recent_errors: ClassVar = True

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        positions = positions_that_prove_true(KNOTS + recent.farm_drift)
        return replace(forecast, knots=quantiles.at(forecast.knots, positions).clip(0, 1))
