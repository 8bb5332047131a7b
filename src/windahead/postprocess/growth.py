"""Farms that are still being built."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays
from windahead.clock import DAY
from windahead.features.leads import lead_bands
from windahead.fleet.names import positions
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

JUDGED_OVER = 14 * DAY
_LOWEST_PEAK = 0.02  # of capacity, so that a farm that made next to nothing is not multiplied without bound
_STRENGTH = 1.0  # one forecast at full power that came true, so that a few calm days prove nothing


class Growth(Step):
    """Scales up a farm that has passed its highest output in training, and outruns its forecasts."""

    name: ClassVar = "growth"
    reads_recent_errors: ClassVar = True

    farms: list[str] = Field(description="The farms that training saw.")
    peaks: Float[np.ndarray, " farm"] = Field(description="Each one's highest share in training, and 1 for a new farm.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        if not evidence.model.follows_recent_errors:
            return None
        peaks = arrays.fill(np.fmax.reduce(evidence.task.targets), 1)
        return cls(farms=evidence.task.history.names, peaks=np.append(peaks, np.ones(1)).clip(_LOWEST_PEAK))

    def factor(
        self, names: list[str], outcome: Float[np.ndarray, "band origin farm"], mean: np.ndarray
    ) -> Float[np.ndarray, "band farm"]:
        """How far recent outcomes have run above their forecasts, but no further than they have passed the peak."""
        produced = np.nansum(outcome, 1)
        forecast = (mean * ~np.isnan(outcome)).sum(1)
        outrun_by = (produced + _STRENGTH) / (forecast + _STRENGTH)
        past_the_peak = np.fmax.reduce(outcome / self.peaks[positions(names, self.farms)], (0, 1), initial=1)
        return outrun_by.clip(1, past_the_peak).astype(np.float32)

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        factor = recent.growth.swapaxes(0, 1)[lead_bands(forecast.horizon)]
        knots = (forecast.knots * factor[..., None]).clip(max=1)
        return replace(forecast, mean=forecast.mean * factor, knots=knots, uncalibrated=knots)
