"""States that nobody declared: a farm that is down, derated, capped or grown, or whose meter is stuck.

Before the model runs, each farm's state is found (`detector.py`) and taken out of its readings (`restoring.py`), so
that the model forecasts the potential. Afterwards the state is mixed back in, with its probability of holding at each
lead (`holding.py`).
"""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from windahead.fleet.fleet import Known
from windahead.postprocess.mixing import State
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.states import holding
from windahead.postprocess.states.detector import Detector
from windahead.postprocess.states.expectation import Expectation
from windahead.postprocess.states.restoring import Restorer
from windahead.postprocess.states.signs import SEEN_OVER, Kind, Signs
from windahead.postprocess.step import Evidence, FarmForecast, Step

_SAME_LEVEL = 0.15  # of capacity; a level that was guessed is not known more closely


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

        probability = found.probability * ~_is_announced(forecast.known, signs, since)

        def of_kind(kind: Kind) -> np.ndarray:
            return probability * (signs.kind == kind)

        forecast = forecast.mixed_with(State("grown", of_kind(Kind.GROWN), signs.scale, ceiling=np.inf, since=since))
        # A model that was left the zeros of a farm that may be down forecasts zeros, which are not its potential.
        reads_zeros = (signs.kind == Kind.DOWN) & (found.likely_kind == Kind.WORKING)
        hidden = reads_zeros * (signs.belief * signs.expected - forecast.mean).clip(0).astype(np.float32)
        possible = forecast.mean + hidden
        for state in (
            State("down", of_kind(Kind.DOWN), scale=0.0),
            State("derated", of_kind(Kind.DERATED), scale=signs.scale),
            State("capped", of_kind(Kind.CAPPED), ceiling=signs.held_at),
            State("stuck", of_kind(Kind.STUCK), floor=signs.held_at, ceiling=signs.held_at),
        ):
            forecast = forecast.mixed_with(state._replace(since=since))
        states = [
            held._replace(at_stake=held.at_stake + hidden) if held.kind == "down" else held for held in forecast.states
        ]
        return replace(forecast, possible=possible, states=tuple(states))

    def lookback(self, step: int) -> int:
        return SEEN_OVER + self.delay


def _is_announced(known: Known, signs: Signs, since: np.ndarray) -> Bool[np.ndarray, "origin farm"]:
    """Whether an outage that is in force now, and began after the state did, says as much, and so when it ends."""
    if not known.fleet.meters.declares:
        return np.zeros(since.shape, bool)
    outages = known.fleet.meters.announced
    coming = known.plant(np.array(known.step))
    level = np.select([signs.kind == Kind.DOWN, signs.kind == Kind.DERATED], [0, signs.scale], signs.held_at)
    says_as_much = (coming.most < coming.built) & (coming.most <= (level + _SAME_LEVEL) * coming.built)
    is_announced = says_as_much & (signs.kind != Kind.WORKING) & (signs.kind != Kind.GROWN)
    for origin, farm in np.argwhere(is_announced):
        then = outages(known.origins[origin], np.array(since[origin, farm] + known.step), known.farms[farm, None])
        is_announced[origin, farm] = then.most.item() > coming.most[origin, farm]
    return is_announced


def _found_in(known: Known) -> Restorer:
    """What `restored` found. No step before this one in the chain restores anything, so it is the outermost."""
    assert isinstance(known.restore, Restorer)
    return known.restore
