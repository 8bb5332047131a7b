"""States that nobody declared: a farm that is down, derated, capped or grown, or whose meter is stuck.

Before the model runs, each farm's state is found (`detector.py`) and taken out of its readings (`restoring.py`), so
that the model forecasts the potential. Afterwards the state is mixed back in, with its probability of holding at each
lead (`holding.py`).
"""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead.fleet.fleet import Known
from windahead.postprocess.mixing import State
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.states import holding
from windahead.postprocess.states.detector import Detector
from windahead.postprocess.states.expectation import Expectation
from windahead.postprocess.states.restoring import Restorer
from windahead.postprocess.states.signs import SEEN_OVER, Kind
from windahead.postprocess.step import Evidence, FarmForecast, Step


class States(Step):
    """Mixes in the probability that a farm stays down, derated, capped, grown or stuck, though nobody declared it."""

    name: ClassVar = "states"

    delay: int = Field(description="How old the freshest readings usually were in training, in seconds.")
    horizon: int = Field(description="The horizon in steps.")
    expectation: Expectation = Field(description="What each farm reads while it works.")
    holds: Float[np.ndarray, "kind age lead"] = Field(
        description="The probability that a state still holds: by its kind (none, down, derated, grown, capped, "
        "stuck), by its age (up to 1, 3, 7 ... steps), and at leads of 1, 2, 4 ... steps and the horizon."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        if evidence.model.repeats_the_meter:
            return None
        task = evidence.task
        expectation = Expectation.fit(task)
        holds = holding.fit_holds(task, expectation)
        return cls(delay=task.delay, horizon=task.horizon, expectation=expectation, holds=holds)

    @cached_property
    def _detect(self) -> Detector:
        return Detector(self.expectation, self.delay)

    def restored(self, known: Known) -> Known:
        signs = self._detect(known)
        probability = holding.probability(self.holds, signs, known.step, self.horizon)
        unseen = (signs.staleness - self.delay).clip(0)  # in which the state may have ended already
        probability *= holding.lasting(signs.age, unseen).astype(np.float32)
        return replace(known, restore=Restorer(known, signs, probability))

    def to_potential(self, shown: Known) -> np.ndarray:
        found = _found_in(shown)
        kind = found.likely_kind
        return np.select([kind == Kind.WORKING, found.signs.scale != 1], [1, 1 / found.signs.scale], np.nan)

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        found = _found_in(forecast.known)
        signs = found.signs
        since = forecast.known.origins[:, None] - signs.staleness - signs.age - forecast.known.step

        def of_kind(kind: Kind) -> np.ndarray:
            return found.probability * (signs.kind == kind)

        forecast = forecast.mixed_with(State("grown", of_kind(Kind.GROWN), signs.scale, ceiling=np.inf, since=since))
        possible = forecast.mean
        for state in (
            State("down", of_kind(Kind.DOWN), scale=0.0),
            State("derated", of_kind(Kind.DERATED), scale=signs.scale),
            State("capped", of_kind(Kind.CAPPED), ceiling=signs.held_at),
            State("stuck", of_kind(Kind.STUCK), floor=signs.held_at, ceiling=signs.held_at),
        ):
            forecast = forecast.mixed_with(state._replace(since=since))
        return replace(forecast, possible=possible)

    def lookback(self, step: int) -> int:
        return SEEN_OVER + self.delay


def _found_in(known: Known) -> Restorer:
    """What `restored` found. No step before this one in the chain restores anything, so it is the outermost."""
    assert isinstance(known.restore, Restorer)
    return known.restore
