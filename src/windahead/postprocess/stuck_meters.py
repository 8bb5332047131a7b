"""Meters that repeat one value.

Models never learn from frozen readings, so they forecast the wind. But a farm that sits at a set-point, or whose feed
has stuck, often goes on showing the same value, and a forecast is of what the meter will show.
"""

from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import parallel
from windahead.fleet import quality
from windahead.fleet.fleet import Fleet, Known
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.parallel import FARMS_AT_ONCE
from windahead.postprocess.recent_errors import RecentErrors
from windahead.postprocess.step import Evidence, FarmForecast, Step

# Runs are classed by how often their value has repeated so far. The first class is that of fewer than two repeats.
_CLASS_EDGES = np.array([2, 4, 8, 16, 32, 64, 10**9])
_READINGS_SEEN = 80  # enough to reach the last class
_STRENGTH = 20  # readings' worth of belief that a meter does not stay stuck
_NEGLIGIBLE = 0.005  # a probability below this is not mixed in


class Repeats(NamedTuple):
    value: Float[np.ndarray, "origin farm"]  # the last reading
    repeated: Int[np.ndarray, "origin farm"]  # how often it has repeated; below zero for a calm or full power


class StuckMeters(Step):
    """Mixes in the probability that a meter which repeats one value goes on showing it."""

    name: ClassVar = "stuck-meters"

    holds: Float[np.ndarray, "lead class"] = Field(
        description="The probability that the value still holds at each lead, after 0, 2, 4, ... 64 or more repeats."
    )

    @classmethod
    def fit(cls, evidence: Evidence) -> Self | None:
        task = evidence.task
        return cls.of(task.history.fleet, task.horizon, task.until) if evidence.model.follows_meter else None

    @classmethod
    def of(cls, fleet: Fleet, horizon: int, until: int) -> Self:
        """Of the past origins in each class, the share whose run proved frozen and still went on at each lead."""
        runs_by_length = _count_runs(fleet, until)
        lengths = np.flatnonzero(runs_by_length)
        runs = runs_by_length[lengths]
        frozen_runs = runs * (lengths > quality.frozen_repeats(fleet.step))

        def origins_in_a_run(lead: np.ndarray | int) -> Int[np.ndarray, "*lead class length"]:
            """How many origins of each class a run of each length holds, whose target still lies in the run."""
            return (np.minimum(lengths - lead, _CLASS_EDGES[1:, None]) - _CLASS_EDGES[:-1, None]).clip(0)

        still_held = origins_in_a_run(np.arange(1, horizon + 1)[:, None, None]) @ frozen_runs
        holds = still_held / (origins_in_a_run(0) @ runs + _STRENGTH)
        return cls(holds=np.column_stack([np.zeros(horizon), holds]).astype(np.float32))

    def apply(self, forecast: FarmForecast, recent: RecentErrors) -> FarmForecast:
        value, repeated = repeats(forecast.known)
        probability = self.holds[:, np.searchsorted(_CLASS_EDGES, repeated, "right")]
        matters = probability > _NEGLIGIBLE
        if not matters.any():
            return forecast
        probability = probability[matters]
        value = np.broadcast_to(value, matters.shape)[matters]
        mean = forecast.mean.copy()
        knots = forecast.knots.copy()
        mean[matters] += probability * (value - mean[matters])
        knots[matters] = _mixed(knots[matters], value[:, None], probability[:, None])
        return replace(forecast, mean=mean, knots=knots, possible=forecast.mean)

    def lookback(self, step: int) -> int:
        return _READINGS_SEEN * step


def repeats(known: Known, steps_seen: int = _READINGS_SEEN) -> Repeats:
    """A gap does not end a run, since a stuck feed often drops readings too."""
    value, _ = known.latest()
    (recent,) = known.measured(["power"], -np.arange(steps_seen)[:, None] * known.step)
    is_same = recent == value
    in_the_run = np.logical_and.accumulate(is_same | np.isnan(recent))
    readings = (is_same & in_the_run).sum(0)
    return Repeats(value, np.where(quality.can_freeze(value), readings, 0) - 1)


def _count_runs(fleet: Fleet, until: int) -> Float[np.ndarray, " length"]:
    """How many runs of one value there were of each length, leaving out calms and full power."""
    times = fleet.stamps(until)
    counts = np.zeros(len(times) + 1)
    for farms in parallel.batches(len(fleet.names), FARMS_AT_ONCE):
        (power,) = fleet.measurements.at(["power"], until, times, np.arange(farms.start, farms.stop))
        farm_after_farm = power.T.ravel()
        starts = np.flatnonzero(np.diff(farm_after_farm, prepend=np.float32("nan")) != 0)
        lengths = np.diff(starts, append=len(farm_after_farm))
        lengths = lengths[quality.can_freeze(farm_after_farm[starts])]
        counts += np.bincount(lengths.clip(max=len(times)), minlength=len(counts))
    return counts


def _mixed(knots: Float[np.ndarray, "row knot"], value: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The knots of a mixture: `value` with `probability`, and else the distribution that `knots` give.

    Each knot is the value itself, unless the rest of the mixture alone puts that knot above or below it.
    """

    def of_the_rest(probabilities: np.ndarray) -> np.ndarray:
        return (quantiles.weights(probabilities / (1 - probability)) * knots[:, None]).sum(-1)

    if_above_value = np.where(probability < KNOTS, of_the_rest(KNOTS - probability), 0)
    if_below_value = np.where(1 - probability > KNOTS, of_the_rest(KNOTS), 1)
    return value.clip(if_above_value, if_below_value)
