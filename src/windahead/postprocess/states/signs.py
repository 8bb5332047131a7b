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
_INDEPENDENT_AFTER = 4 * HOUR  # readings that are closer share their evidence, since a forecast's error lasts

_DERATED_LEVELS = np.array([0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.43, 0.52, 0.61, 0.7], np.float32)
_GROWN_LEVELS = np.array([1.15, 1.3, 1.5, 1.75, 2, 2.5, 3.2, 4.5, 7], np.float32)
_LEVELS = np.concatenate([[0], _DERATED_LEVELS, _GROWN_LEVELS]).astype(np.float32)  # zero is down
_DERATED, _GROWN = slice(1, 1 + len(_DERATED_LEVELS)), slice(1 + len(_DERATED_LEVELS), None)
_BIN_EDGES = np.array([ZERO, 0.025, *np.linspace(0.05, 1.1, 22), *np.geomspace(1.2, 7, 12)], np.float32)
_FREAK = 0.002  # the probability of any bin at all, so that a single odd reading settles nothing
_RULED_OUT = -1000.0
# How much a reading in each class counts towards a derating. In light wind, a season's bias looks just like one.
_TELLING = np.array([0, 0, 0.1, 0.4, 0.8, 1, 1, 0.3], np.float32)
_LEVEL_MARGIN = 1.05  # one reading beyond this many times what a level allows ends it

# The evidence that each state needs. Chosen on the public fleets, before their test periods.
_NEEDED = {Kind.DOWN: 3.0, Kind.DERATED: 6.0, Kind.GROWN: 3.0, Kind.CAPPED: 5.0}
_DOUBT_OF_NEW_FARMS = 2  # a farm whose ways training did not see needs this many times as much

_CAP_WINDOWS = (0, 12 * HOUR, 3 * DAY)  # the highest reading in each is tried as a cap
_CAP_BAND = 0.008  # of the peak, either way; a controller holds its set-point this closely
_CAP_RANGE = (0.04, 0.85)  # of the peak; beyond these a farm is steady by nature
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
    """

    kind: Int[np.ndarray, "origin farm"]
    value: Float[np.ndarray, "origin farm"]
    age: Int[np.ndarray, "origin farm"]
    staleness: Int[np.ndarray, "origin farm"]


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
        weights = is_there * (np.gradient(lags) / _INDEPENDENT_AFTER).clip(max=1).astype(np.float32)[:, None, None]

        guesses = self._levels(rows, classes, power, weights)
        guesses += [self._cap(rows, classes, power, weights, lags <= window) for window in _CAP_WINDOWS]
        margins, values, firsts = (np.stack(field) for field in list(zip(*guesses, strict=True))[1:])
        best = margins.argmax(0)
        kind = np.where(margins.max(0) > 0, np.array([guess.kind for guess in guesses])[best], Kind.WORKING)
        newest = lags[is_there.argmax(0)]
        first = np.choose(best, firsts)
        has_always_held = ~(is_there & (np.arange(len(lags))[:, None, None] > first)).any(0)
        age = np.where(has_always_held & (lags[first] > SEEN_OVER // 2), SEEN_OVER, (lags[first] - newest).clip(0))
        return self._with_stuck_meters(known, Signs(kind, np.choose(best, values), age, newest + self._delay))

    def _levels(self, rows: np.ndarray, classes: np.ndarray, power: ByLag, weights: ByLag) -> list[_Guess]:
        """That a farm's output is a fixed part of what it was in training: none, less or more."""
        table = self._evidence_of_levels
        bins = np.searchsorted(_BIN_EDGES, power).clip(max=len(_BIN_EDGES))
        cells = (rows * CLASSES + classes) * table.shape[2] + bins
        by_cell = table.reshape(-1, len(_LEVELS))
        total = np.zeros((*power.shape[1:], len(_LEVELS)), np.float32)
        most = np.full_like(total, -np.inf)
        first = np.zeros(total.shape, np.int8)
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
        # A windy fortnight is no growth: a farm has grown only by as much as it has passed its peak.
        level = np.minimum(grown.value, np.fmax.reduce(power, initial=0))
        has_grown = (level >= _GROWN_LEVELS[0]) & (down.margin <= 0)
        return [
            down,
            derated._replace(margin=np.where(down.margin <= 0, derated.margin, _RULED_OUT)),
            grown._replace(margin=np.where(has_grown, grown.margin, _RULED_OUT), value=level),
        ]

    def _cap(self, rows: np.ndarray, classes: np.ndarray, power: ByLag, weights: ByLag, window: np.ndarray) -> _Guess:
        """That the highest reading in the window is a limit. Each return to it counts, and one above it ends it."""
        cap = np.fmax.reduce(power[window])
        is_plausible = (cap > _CAP_RANGE[0]) & (cap < _CAP_RANGE[1])
        is_since_passed = np.logical_or.accumulate(power > cap + _CAP_BAND)
        is_at_cap = (power >= cap - 2 * _CAP_BAND) & ~is_since_passed & is_plausible
        lag, origin, farm = np.nonzero(is_at_cap)
        bounds = cap[origin, farm] + np.array([[-2], [1]]) * _CAP_BAND
        below_band, up_to_top = self._expectation.probability_below(rows[farm], classes[is_at_cap], bounds)
        evidence = np.zeros_like(power)
        evidence[lag, origin, farm] = np.log((1 - below_band + _FREAK) / (up_to_top - below_band + _FREAK))
        evidence *= weights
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
        stuck = Signs(np.array(Kind.STUCK), value, age, newest * known.step + self._delay)
        return Signs(*(np.where(is_stuck, new, old) for new, old in zip(stuck, signs, strict=True)))


def _evidence_of_levels(expectation: Expectation) -> Float[np.ndarray, "farm class bin level"]:
    """What a reading in each bin says for each level, in each class of expected power."""

    def probabilities(level: float) -> Float[np.ndarray, "farm class bin"]:
        below = expectation.below @ arrays.interpolation((_BIN_EDGES / level).clip(ZERO), EDGES).T
        return np.diff(below, prepend=np.float32(0), append=np.float32(1)) + _FREAK

    working = probabilities(1)
    down = np.full_like(working, _RULED_OUT)
    down[..., 0] = -np.log(working[..., 0].clip(max=1))
    scaled = np.stack([np.log(probabilities(level) / working) for level in _LEVELS[1:]], -1)
    scaled[..., _DERATED.start - 1 : _DERATED.stop - 1] *= _TELLING[:, None, None]
    scaled[:, :, 1:][:, :, _BIN_EDGES[:, None] >= _LEVEL_MARGIN * _LEVELS[1:]] = _RULED_OUT
    scaled[:, :, 0] = 0  # zeros are for a calm or for being down to explain
    return np.concatenate([down[..., None], scaled], -1, dtype=np.float32)
