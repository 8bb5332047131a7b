"""The tails of single farms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Bool, Int
from pydantic import Field

from windahead.features.leads import lead_bands
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.calms import CALM_SHARE, Calms, snap_to_zero
from windahead.postprocess.out_of_fold import OutOfFold
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast, Step
from windahead.postprocess.tail_moves import Bands, TailMoves

_LEADS_IN_A_BAND = 4  # that tails are learnt from; the others would tell much the same


class Tails(Step):
    """Moves q1, q4, q96 and q99 outwards as far as the out-of-fold errors call for, with outages that began."""

    name: ClassVar = "tails"

    moves: TailMoves = Field(description="The moves, and where q0.1 and q99.9 lie.")

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        errors = evidence.errors
        leads = errors.telling_leads(_LEADS_IN_A_BAND)
        bands = lead_bands(evidence.task.horizon)[leads]
        earlier_steps = [Calibration.fit(evidence), Calms()]
        knots = out_of_fold_knots(earlier_steps, errors, leads)
        return cls(moves=TailMoves.fit(knots, errors.unseen_outcome(leads), bands))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        return replace(forecast, knots=self.moves.widened(forecast.knots, lead_bands(forecast.horizon)))


def tail_moves(steps: Sequence[Step]) -> TailMoves | None:
    """What training learnt of the farms' tails. It places the extremes even if the step is switched off."""
    return next((step.moves for step in steps if isinstance(step, Tails)), None)


def out_of_fold_knots(steps: Sequence[Step], errors: OutOfFold, leads: Int[np.ndarray, " lead"]) -> ByKnot:
    """`as_trained`, for the out-of-fold forecasts at some places among the leads."""
    bands = lead_bands(len(errors.mean))[leads]
    return as_trained(steps, errors.mean[leads], errors.knots[leads], bands, errors.no_weather[leads])


def as_trained(
    steps: Sequence[Step], mean: ByFarm, knots: ByKnot, bands: Bands, no_weather: Bool[np.ndarray, "lead origin"]
) -> ByKnot:
    """A model's knots as the steps leave them while there are no recent errors, and the plant is as usual."""
    knots = knots.astype(np.float32)
    for step in steps:
        if not step.on:
            continue
        if isinstance(step, Calibration):
            knots = step.without_drift(mean, knots, bands, no_weather).clip(0, 1)
        elif isinstance(step, Tails):
            knots = step.moves.widened(knots, bands)
        elif isinstance(step, Calms):
            knots = snap_to_zero(knots, below=CALM_SHARE)
    return knots
