"""Which state each farm is in at an origin, and since when.

Each state is a guess at why the latest readings are what they are. Its evidence is the logarithm of how much likelier
they are under it than for a working farm, added up from the newest reading back. The guess with the most evidence
wins, if that is enough, and the state began where the sum was largest.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import DAY, HOUR, MINUTE
from windahead.fleet import quality
from windahead.fleet.fleet import Known
from windahead.postprocess.states.expectation import CLASSES, EDGES, ZERO, ByLag, Expectation


class Kind(IntEnum):
    WORKING = 0
    DOWN = 1
    DERATED = 2
    GROWN = 3
    CAPPED = 4
    STUCK = 5


SEEN_OVER = 14 * DAY
# The past is sampled ever more sparsely, at strides that visit all hours of the day.
_LAGS = np.concatenate(
    [
        np.array([0, 20, 40, 60, 90]) * MINUTE,
        np.array([2, 3, 4, 6, 8, 10, *range(12, 48, 3), *range(48, 120, 7), *range(127, 336, 19), 336]) * HOUR,
    ]
)
# Readings that are closer than this share their evidence: a witness's error lasts for hours, and a plateau less long.
_INDEPENDENT_AFTER, _PLATEAU_ENDS_AFTER = 4 * HOUR, 90 * MINUTE

_DERATED_LEVELS = np.array([0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.43, 0.52, 0.61, 0.7], np.float32)
_GROWN_LEVELS = np.array([1.15, 1.3, 1.5, 1.75, 2, 2.5, 3.2, 4.5, 7], np.float32)
_LEVELS = np.concatenate([[0], _DERATED_LEVELS, _GROWN_LEVELS]).astype(np.float32)  # zero is down
_DERATED, _GROWN = slice(1, 1 + len(_DERATED_LEVELS)), slice(1 + len(_DERATED_LEVELS), None)
_BIN_EDGES = np.array([ZERO, 0.025, *np.linspace(0.05, 1.1, 22), *np.geomspace(1.2, 7, 12)], np.float32)
_FREAK = 0.002  # the probability of any bin at all, so that a single odd reading settles nothing
_RULED_OUT = -1000.0
# How much a reading in each class of expected power counts. A calm can last for days, and in light wind a season's
# bias looks just like a derating.
_TELLING_OF_A_STOP = np.array([0, 0.3, 1, 1, 1, 1, 1, 0.5], np.float32)
_TELLING_OF_A_LEVEL = np.array([0, 0, 0.1, 0.4, 0.8, 1, 1, 0.3], np.float32)
_LEVEL_MARGIN = 1.05  # one reading beyond this many times what a level allows ends it

# The evidence that each state needs. Chosen on the public fleets, before their test periods.
_NEEDED = {Kind.DOWN: 3.0, Kind.DERATED: 1.5, Kind.GROWN: 3.0, Kind.CAPPED: 4.0}
# A level is only partly believed, halfway (in proportion) with this much evidence to spare. The model follows the rest.
_DERATING_HALF_BELIEVED, _GROWTH_HALF_BELIEVED = 12.0, 4.0
_SLIGHT_WITHIN = 0.75  # of the usual output, either way; a season does as much, and calibration follows that
_SURE_AFTER = 1.5  # each so much evidence to spare takes away two thirds of the doubt
_GROWN_AFTER = 36 * HOUR  # a windy day is no growth
_TIME_PROVEN = 90 * MINUTE  # by each unit of evidence; zeros in a calm make a state no older
_DOUBT_OF_NEW_FARMS = 2  # a farm whose ways training did not see needs this many times as much

_CAP_WINDOWS = (0, 12 * HOUR, 3 * DAY)  # the highest reading in each is tried as a cap
_CAP_BAND = 0.008  # of the peak, either way; a controller holds its set-point this closely
_CAP_RANGE = (0.06, 0.85)  # of the peak; beyond these a farm is steady by nature
_REPEATS_SEEN = 80  # steps
_FEWEST_REPEATS = 2


class Signs(NamedTuple):
    """Each farm's state at each origin.

    Attributes:
        kind: One of `Kind`.
        value: The factor on the output of a farm that is down, derated or grown. For one that is capped or stuck, the
            potential at which it is held.
        age: Seconds from the first reading that shows the state to the newest.
        staleness: Seconds from the newest reading to the origin.
        proven_age: As much of the age as the evidence bears out.
        belief: The probability that it is in that state at all.
    """

    kind: Int[np.ndarray, "origin farm"]
    value: Float[np.ndarray, "origin farm"]
    age: Int[np.ndarray, "origin farm"]
    staleness: Int[np.ndarray, "origin farm"]
    proven_age: Int[np.ndarray, "origin farm"]
    belief: Float[np.ndarray, "origin farm"]


class _Guess(NamedTuple):
    kind: Kind
    margin: Float[np.ndarray, "origin farm"]  # of its evidence over what it needs
    value: Float[np.ndarray, "origin farm"]
    first: Int[np.ndarray, "origin farm"]  # the position among the lags of the first reading in it


class Detector:
    """Finds the states of the farms that `expectation` is for. Readings are usually `delay` seconds old."""

    def __init__(self, expectation: Expectation, delay: int):
        self._expectation = expectation
        self._delay = delay
        self._evidence_of_levels = _evidence_of_levels(expectation)

    def __call__(self, known: Known) -> Signs:
        """`known` must hold the whole fleet, since farms are judged by their neighbours."""
        expectation = self._expectation
        rows = expectation.rows(known)
        lags = np.unique(_LAGS // known.step * known.step)
        offsets = -self._delay - lags[:, None]
        (potential,) = known.measured(["power"], offsets)
        classes = expectation.classes(known, offsets, potential)
        power = potential / expectation.peaks[rows]
        is_there = ~np.isnan(power)

        guesses = self._levels(rows, classes, power, lags)
        guesses += [self._cap(rows, classes, power, lags, window) for window in _CAP_WINDOWS]
        margins, values, firsts = (np.stack(field) for field in list(zip(*guesses, strict=True))[1:])
        best = np.where(margins[0] > 0, 0, margins.argmax(0))  # being down outweighs any earlier state
        margin = np.choose(best, margins)
        kind = np.where(margin > 0, np.array([guess.kind for guess in guesses])[best], Kind.WORKING)
        newest = lags[is_there.argmax(0)]
        first = np.choose(best, firsts)
        has_always_held = ~(is_there & (np.arange(len(lags))[:, None, None] > first)).any(0)
        age = np.where(has_always_held & (lags[first] > SEEN_OVER // 2), SEEN_OVER, (lags[first] - newest).clip(0))
        evidence = margin.clip(0) + np.array([0, *_NEEDED.values()])[kind]
        belief = 1 - np.exp(-margin.clip(0) / _SURE_AFTER)
        proven_age = np.minimum(age, evidence * _TIME_PROVEN).astype(int)
        return self._with_stuck_meters(
            known, Signs(kind, np.choose(best, values), age, newest + self._delay, proven_age, belief)
        )

    def _levels(self, rows: np.ndarray, classes: np.ndarray, power: ByLag, lags: np.ndarray) -> list[_Guess]:
        """That a farm's output is a fixed part of what it was in training: none, less or more."""
        weights = _weights(power, lags, _INDEPENDENT_AFTER)
        table = self._evidence_of_levels
        bins = np.searchsorted(_BIN_EDGES, power).clip(max=len(_BIN_EDGES))
        cells = (rows * CLASSES + classes) * table.shape[2] + bins
        by_cell = table.reshape(-1, table.shape[-1])
        total = np.zeros((*power.shape[1:], len(_LEVELS)), np.float32)
        most = np.full_like(total, -np.inf)
        first = np.zeros(most.shape, np.int8)
        for lag, (cell, weight) in enumerate(zip(cells, weights, strict=True)):
            total += by_cell.take(cell, axis=0) * weight[..., None]
            np.copyto(first, lag, where=(total >= most) & (weight > 0)[..., None])
            np.maximum(most, total, out=most)

        doubt = np.where(np.array(self._expectation.is_learnt)[rows], 1, _DOUBT_OF_NEW_FARMS)

        def guess(kind: Kind, levels: slice) -> _Guess:
            evidence = most[..., levels]
            odds = np.exp(evidence - evidence.max(-1, keepdims=True))
            level = odds @ _LEVELS[levels] / odds.sum(-1)
            began = np.take_along_axis(first[..., levels], evidence.argmax(-1, keepdims=True), -1)[..., 0]
            return _Guess(kind, evidence.max(-1) - _NEEDED[kind] * doubt, level, began)

        down, derated, grown = guess(Kind.DOWN, slice(1)), guess(Kind.DERATED, _DERATED), guess(Kind.GROWN, _GROWN)
        # A farm has grown only by as much as it has passed its peak.
        grown = grown._replace(value=np.minimum(grown.value, np.fmax.reduce(power, initial=1)))
        has_grown = (grown.value >= _GROWN_LEVELS[0]) & (lags[grown.first] >= _GROWN_AFTER)
        grown = grown._replace(margin=np.where(has_grown, grown.margin, _RULED_OUT))
        return [
            down,
            _partly_believed(derated, _DERATING_HALF_BELIEVED),
            _partly_believed(grown, _GROWTH_HALF_BELIEVED),
        ]

    def _cap(self, rows: np.ndarray, classes: np.ndarray, power: ByLag, lags: np.ndarray, window: int) -> _Guess:
        """That the highest reading in the window is a limit. Each return to it counts, and one above it ends it."""
        cap = np.fmax.reduce(power[lags <= window])
        is_plausible = (cap > _CAP_RANGE[0]) & (cap < _CAP_RANGE[1])
        is_since_passed = np.logical_or.accumulate(power > cap + _CAP_BAND)
        is_at_cap = (power >= cap - 2 * _CAP_BAND) & ~is_since_passed & is_plausible
        neighbours = np.pad(is_at_cap, ((1, 1), (0, 0), (0, 0)))
        is_at_cap &= neighbours[2:] | neighbours[:-2]  # a plateau, and not a reading that passes by
        lag, origin, farm = np.nonzero(is_at_cap)
        bounds = cap[origin, farm] + np.array([[-2], [1]]) * _CAP_BAND
        below_band, up_to_top = self._expectation.probability_below(rows[farm], classes[is_at_cap], bounds)
        evidence = np.zeros_like(power)
        odds = (1 - below_band + _FREAK) / (up_to_top - below_band + _FREAK)
        evidence[lag, origin, farm] = np.log(odds) * (1 - up_to_top)  # as far as the wind was enough for more
        evidence *= _weights(power, lags, _PLATEAU_ENDS_AFTER)
        margin = evidence.sum(0) - evidence.max(0) - _NEEDED[Kind.CAPPED]  # one reading is there by definition
        first = len(power) - 1 - is_at_cap[::-1].argmax(0)
        return _Guess(Kind.CAPPED, margin, cap * self._expectation.peaks[rows], first)

    def _with_stuck_meters(self, known: Known, signs: Signs) -> Signs:
        """A meter that repeats one value needs no witness. A gap does not end a run, as a stuck feed has many."""
        offsets = -self._delay - np.arange(_REPEATS_SEEN)[:, None] * known.step
        (recent,) = known.measured(["power"], offsets)
        newest = np.isnan(recent).argmin(0)
        (value,) = np.take_along_axis(recent, newest[None], 0)
        is_same = recent == value
        in_the_run = is_same & np.logical_and.accumulate(is_same | np.isnan(recent))
        repeats = in_the_run.sum(0) - 1
        age = (len(recent) - 1 - in_the_run[::-1].argmax(0) - newest).clip(0) * known.step
        is_capped = signs.kind == Kind.CAPPED
        has_dipped = is_capped & (signs.age > age + _INDEPENDENT_AFTER) & (repeats < _REPEATS_SEEN // 2)
        is_stuck = (repeats >= _FEWEST_REPEATS) & quality.can_freeze(value) & ~has_dipped
        age = np.where(is_capped, np.maximum(age, signs.age), age)
        stuck = Signs(np.array(Kind.STUCK), value, age, newest * known.step + self._delay, age, np.array(1.0))
        return Signs(*(np.where(is_stuck, new, old) for new, old in zip(stuck, signs, strict=True)))


def _partly_believed(guess: _Guess, half_believed_at: float) -> _Guess:
    spare = guess.margin.clip(0)
    level = guess.value ** (spare / (spare + half_believed_at))
    is_slight = (level > _SLIGHT_WITHIN) & (level < 1 / _SLIGHT_WITHIN)
    return guess._replace(value=level, margin=np.where(is_slight, _RULED_OUT, guess.margin))


def _weights(power: ByLag, lags: np.ndarray, independent_after: int) -> ByLag:
    """How much of an independent reading each is, by the time that it stands for."""
    return ~np.isnan(power) * (np.gradient(lags) / independent_after).clip(max=1).astype(np.float32)[:, None, None]


def _evidence_of_levels(expectation: Expectation) -> Float[np.ndarray, "farm class bin level"]:
    """What a reading in each bin says for each level, in each class of expected power."""

    def probabilities(level: float) -> Float[np.ndarray, "farm class bin"]:
        below = expectation.below @ arrays.interpolation((_BIN_EDGES / level).clip(ZERO), EDGES).T
        return np.diff(below, prepend=np.float32(0), append=np.float32(1)) + _FREAK

    working = probabilities(1)
    down = np.full_like(working, _RULED_OUT)
    down[..., 0] = -np.log(working[..., 0].clip(max=1)) * _TELLING_OF_A_STOP
    scaled = np.stack([np.log(probabilities(level) / working) for level in _LEVELS[1:]], -1)
    scaled[..., _DERATED.start - 1 : _DERATED.stop - 1] *= _TELLING_OF_A_LEVEL[:, None, None]
    scaled[:, :, 1:][:, :, _BIN_EDGES[:, None] >= _LEVEL_MARGIN * _LEVELS[1:]] = _RULED_OUT
    scaled[:, :, 0] = 0  # zeros are for a calm or for being down to explain
    return np.concatenate([down[..., None], scaled], -1, dtype=np.float32)
