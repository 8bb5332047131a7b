"""The evidence that a farm's output is a fixed part of what it was in training: none, less or more."""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.postprocess.states.expectation import EDGES, ZERO, Expectation
from windahead.postprocess.states.signs import FREAK, NEEDED, RULED_OUT, Guess, Kind, Sample

_LEVELS = {  # that are tried, as factors on the output
    Kind.DOWN: np.zeros(1, np.float32),
    Kind.DERATED: np.array([0.05, 0.1, 0.15, 0.2, 0.27, 0.35, 0.43, 0.52, 0.61, 0.7], np.float32),
    Kind.GROWN: np.array([1.15, 1.3, 1.5, 1.75, 2, 2.5, 3.2, 4.5, 7], np.float32),
}
_KIND_OF_LEVEL = np.repeat(list(_LEVELS), [len(levels) for levels in _LEVELS.values()])
_BIN_EDGES = np.array([ZERO, 0.025, *np.linspace(0.05, 1.1, 22), *np.geomspace(1.2, 7, 12)], np.float32)  # of the peak
_LEVEL_MARGIN = 1.05  # one reading beyond this many times what a level allows ends it
_INDEPENDENT_AFTER = 4 * HOUR  # readings that are closer share their evidence, since a witness's error lasts
_DOUBT_OF_NEW_FARMS = 2  # a farm whose ways training did not see needs this many times the evidence

# How much a reading in each class of expected power counts. A calm can last for days, and in light wind a season's
# bias looks just like a derating.
_TELLING_OF_A_STOP = np.array([0, 0.3, 1, 1, 1, 1, 1, 0.5], np.float32)
_TELLING_OF_A_DERATING = np.array([0, 0, 0.1, 0.4, 0.8, 1, 1, 0.3], np.float32)

# A level is only partly believed, halfway (in proportion) with this much evidence to spare. The model follows the rest.
_HALF_BELIEVED_AT = {Kind.DERATED: 12.0, Kind.GROWN: 4.0}
_SLIGHT_WITHIN = 0.75  # of the usual output, either way; a season does as much, and calibration follows that
_GROWN_AFTER = 36 * HOUR  # a windy day is no growth


class Levels:
    """Guesses at the farms that `expectation` is for."""

    def __init__(self, expectation: Expectation):
        self._doubt = np.where(expectation.is_learnt, 1, _DOUBT_OF_NEW_FARMS)
        of_levels = [_evidence(expectation, kind, level) for kind, levels in _LEVELS.items() for level in levels]
        self._evidence: Float[np.ndarray, "farm class bin level"] = np.stack(of_levels, -1, dtype=np.float32)

    def __call__(self, sample: Sample) -> list[Guess]:
        """That each farm is down, that it is derated, and that it has grown."""
        most, first = self._most_evidence(sample)

        def guess(kind: Kind) -> Guess:
            is_of_kind = kind == _KIND_OF_LEVEL
            evidence = most[..., is_of_kind]
            odds = np.exp(evidence - evidence.max(-1, keepdims=True))
            level = odds @ _LEVELS[kind] / odds.sum(-1)
            began = np.take_along_axis(first[..., is_of_kind], evidence.argmax(-1, keepdims=True), -1)[..., 0]
            return Guess(kind, evidence.max(-1) - NEEDED[kind] * self._doubt[sample.rows], began, scale=level)

        down, derated, grown = map(guess, _LEVELS)
        # A farm has grown only by as much as it has passed its peak.
        growth = np.minimum(grown.scale, np.fmax.reduce(sample.power, initial=1))
        has_lasted = sample.lags[grown.first] >= _GROWN_AFTER
        grown = grown._replace(scale=growth, spare=np.where(has_lasted, grown.spare, RULED_OUT))
        return [down._replace(scale=1.0), _partly_believed(derated), _partly_believed(grown)]

    def _most_evidence(self, sample: Sample) -> tuple[Float[np.ndarray, "origin farm level"], Int[np.ndarray, "..."]]:
        """For each level, the largest sum from the newest reading back, and the position of the lag where it was."""
        bins = np.searchsorted(_BIN_EDGES, sample.power)
        cells = np.ravel_multi_index((sample.rows, sample.classes, bins), self._evidence.shape[:-1])
        by_cell = self._evidence.reshape(-1, len(_KIND_OF_LEVEL))
        total = np.zeros((*cells.shape[1:], len(_KIND_OF_LEVEL)), np.float32)
        most = np.full_like(total, -np.inf)
        first = np.zeros(total.shape, np.int8)
        for position, weight in enumerate(sample.weights(_INDEPENDENT_AFTER)[..., None]):
            total += by_cell.take(cells[position], axis=0) * weight
            np.copyto(first, position, where=(total >= most) & (weight > 0))
            np.maximum(most, total, out=most)
        return most, first


def _partly_believed(guess: Guess) -> Guess:
    spare = guess.spare.clip(0)
    scale = guess.scale ** (spare / (spare + _HALF_BELIEVED_AT[guess.kind]))
    is_slight = (scale > _SLIGHT_WITHIN) & (scale < 1 / _SLIGHT_WITHIN)
    return guess._replace(scale=scale, spare=np.where(is_slight, RULED_OUT, guess.spare))


def _evidence(expectation: Expectation, kind: Kind, level: float) -> Float[np.ndarray, "farm class bin"]:
    """What a reading in each bin says for one level. The first bin holds the zeros."""
    working = _probabilities(expectation, level=1)
    if kind == Kind.DOWN:
        evidence = np.full_like(working, RULED_OUT)
        evidence[..., 0] = -np.log(working[..., 0].clip(max=1)) * _TELLING_OF_A_STOP
        return evidence

    evidence = np.log(_probabilities(expectation, level) / working)
    if kind == Kind.DERATED:
        evidence *= _TELLING_OF_A_DERATING[:, None]
    lower_edges = np.append(0, _BIN_EDGES)
    evidence[..., lower_edges >= _LEVEL_MARGIN * level] = RULED_OUT
    evidence[..., 0] = 0  # zeros are for a calm or for being down to explain
    return evidence


def _probabilities(expectation: Expectation, level: float) -> Float[np.ndarray, "farm class bin"]:
    """Of a reading in each bin, at a farm that gives `level` times its usual output."""
    to_bin_edges = arrays.interpolation((_BIN_EDGES / level).clip(ZERO), EDGES).T
    below = expectation.below @ to_bin_edges
    return np.diff(below, prepend=np.float32(0), append=np.float32(1)) + FREAK
