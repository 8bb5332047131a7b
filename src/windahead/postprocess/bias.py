"""Bias correction."""

from dataclasses import replace
from typing import ClassVar, Self

from pydantic import Field

from windahead.models import quantiles
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

FOLLOWS = 0.7  # less than all, since calibration rests on few errors and part of its move is noise


class Bias(Step):
    """Lets the mean follow the quantiles as calibration moves them."""

    name: ClassVar = "bias"

    follows: float = Field(description="The share of the quantiles' move that the mean makes.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        return cls(follows=FOLLOWS) if evidence.model.follows_recent_errors else None

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        move = quantiles.mean_of(forecast.knots - forecast.uncalibrated)
        return replace(forecast, mean=(forecast.mean + self.follows * move).clip(0, 1))
