"""The evidence that a farm is held at one value: by a cap, or by a meter that is stuck."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.clock import DAY, HOUR, MINUTE
from windahead.fleet import quality
from windahead.fleet.fleet import Known
from windahead.postprocess.states.expectation import Expectation
from windahead.postprocess.states.signs import FREAK, NEEDED, Guess, Kind, Sample

_WINDOWS = (0, 12 * HOUR, 3 * DAY)  # the highest reading in each is tried as a cap
_BAND = np.array([-0.016, 0.008])  # of the peak, around that reading; a controller holds its set-point this closely
_LOWEST_CAP, _HIGHEST_CAP = 0.06, 0.7  # of the peak; beyond these a farm is steady by nature, or short of a turbine
_INDEPENDENT_AFTER = 90 * MINUTE  # the wind by itself keeps a farm within that band for less than this
REPEATS_SEEN = 80  # steps
_FEWEST_REPEATS = 2


def caps(expectation: Expectation, sample: Sample) -> list[Guess]:
    return [_cap(expectation, sample, np.fmax.reduce(sample.power[sample.lags <= window])) for window in _WINDOWS]


def _cap(expectation: Expectation, sample: Sample, cap: Float[np.ndarray, "origin farm"]) -> Guess:
    """Each stay at the cap counts for it, back to the last reading that was above it."""
    bottom, top = cap + _BAND[:, None, None]
    is_plausible = (cap > _LOWEST_CAP) & (cap < _HIGHEST_CAP)
    is_before_it = np.logical_or.accumulate(sample.power > top)
    is_at_cap = (sample.power >= bottom) & ~is_before_it & is_plausible
    padded = np.pad(is_at_cap, ((1, 1), (0, 0), (0, 0)))
    is_at_cap &= padded[2:] | padded[:-2]  # a plateau, and not a reading that passes by

    _, origin, farm = np.nonzero(is_at_cap)
    bounds = np.stack([bottom[origin, farm], top[origin, farm]])
    below_bottom, below_top = expectation.probability_below(sample.rows[farm], sample.classes[is_at_cap], bounds)
    odds = (1 - below_bottom + FREAK) / (below_top - below_bottom + FREAK)
    evidence = np.zeros_like(sample.power)
    evidence[is_at_cap] = np.log(odds) * (1 - below_top)  # as far as the wind was enough for more
    evidence *= sample.weights(_INDEPENDENT_AFTER)
    spare = evidence.sum(0) - evidence.max(0) - NEEDED[Kind.CAPPED]  # one reading is there by definition
    return Guess(Kind.CAPPED, spare, arrays.last_true(is_at_cap), held_at=cap * expectation.peaks[sample.rows])


class Repeats(NamedTuple):
    """The run of equal readings that each farm's newest reading ends. Times are in seconds."""

    is_stuck: Bool[np.ndarray, "origin farm"]
    value: Float[np.ndarray, "origin farm"]
    times: Int[np.ndarray, "origin farm"]
    age: Int[np.ndarray, "origin farm"]
    staleness: Int[np.ndarray, "origin farm"]


def repeats(known: Known, delay: int) -> Repeats:
    """A meter that repeats one value needs no witness. A gap does not end a run, as a stuck feed has many."""
    (recent,) = known.measured(["power"], -delay - np.arange(REPEATS_SEEN)[:, None] * known.step)
    newest = np.isnan(recent).argmin(0)
    (value,) = np.take_along_axis(recent, newest[None], 0)
    is_same = recent == value
    in_the_run = is_same & np.logical_and.accumulate(is_same | np.isnan(recent))
    times = in_the_run.sum(0) - 1
    age = (arrays.last_true(in_the_run) - newest).clip(0) * known.step
    is_stuck = (times >= _FEWEST_REPEATS) & quality.can_freeze(value)
    return Repeats(is_stuck, value, times, age, delay + newest * known.step)
