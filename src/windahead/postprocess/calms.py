"""Calms. A farm without wind reads exactly zero, which a smooth model only comes near."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import FarmForecast, Step

CALM_SHARE = 0.0015  # of capacity: 75 kW at a farm of 50 MW, which is less than one turbine gives in a light wind


def snap_to_zero(shares: np.ndarray, below: float) -> np.ndarray:
    """Zero up to `below`, unchanged from twice that, and a straight line between, so that order is kept."""
    return np.minimum(shares, 2 * (shares - below)).clip(0)


class Calms(Step):
    """Makes a quantile that is a mere trace of power exactly zero, as the meter reads in a calm."""

    name: ClassVar = "calms"

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        return replace(forecast, knots=snap_to_zero(forecast.knots, below=CALM_SHARE))
