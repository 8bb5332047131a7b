"""Ranks: where past outcomes fell in their forecast distributions, kept in a byte each."""

from statistics import NormalDist

import numpy as np
from jaxtyping import Float, Int, UInt8

from windahead import arrays
from windahead.features.leads import lead_bands

RANKS = 256  # as many as a byte holds
_BORROWING_ROUNDS = 3  # how often a gap looks at another path and farm, before it gets a random number
_TIE_BREAKER = 1e-4  # the most that is added to a probability, so that equal ones fall in a random order
_MOST_CORRELATION = 0.999  # so that each farm has an error of its own, however small


def even_probabilities(count: int) -> Float[np.ndarray, " count"]:
    """The middles of `count` equal parts of the range from 0 to 1. For 4: 0.125, 0.375, 0.625 and 0.875."""
    return (np.arange(count) + 0.5) / count


NORMAL_SCORE_OF_RANK = np.array([NormalDist().inv_cdf(middle) for middle in even_probabilities(RANKS)], np.float32)


def to_ranks(
    probability: Float[np.ndarray, "lead path farm"], rng: np.random.Generator
) -> UInt8[np.ndarray, "lead path farm"]:
    """Each outcome's rank among its farm's outcomes in the same band of leads, from 0 (lowest) to 255 (highest).

    Args:
        probability: What each forecast gave to values below its outcome, and NaN where the outcome is missing.
        rng: Fills the gaps and breaks the ties.
    """
    _, paths, _ = probability.shape
    # All farms and leads of a path get the same nudge, so those that are tied together stay together.
    nudge = _TIE_BREAKER * rng.random((paths, 1), np.float32)
    ranks = _ranked_in_bands(probability + nudge)
    is_gap = np.isnan(probability)
    if not is_gap.any():
        return ranks
    scores = np.where(is_gap, np.nan, NORMAL_SCORE_OF_RANK[ranks])
    return _ranked_in_bands(_without_gaps(scores, rng) + nudge)


def _ranked_in_bands(values: Float[np.ndarray, "lead path farm"]) -> UInt8[np.ndarray, "lead path farm"]:
    """Gaps are left out of the count, and get the highest rank."""
    leads, paths, farms = values.shape
    bands = lead_bands(leads)
    ranks = np.empty(values.shape, np.uint8)
    for band in range(bands.max() + 1):
        samples = values[bands == band].reshape(-1, farms)
        places = samples.argsort(axis=0).argsort(axis=0)
        counts = (~np.isnan(samples)).sum(axis=0).clip(1)
        middles = (2 * places + 1) * RANKS // (2 * counts)
        ranks[bands == band] = middles.clip(max=RANKS - 1).reshape(-1, paths, farms)
    return ranks


def _without_gaps(
    scores: Float[np.ndarray, "lead path farm"], rng: np.random.Generator
) -> Float[np.ndarray, "lead path farm"]:
    """A gap takes what the other farms let one expect at that time, and the surprise of some farm on another path.

    So it moves with the fleet as much as farms usually do. A copy of another farm would make sums too wide, and a
    random number too narrow.
    """
    _, paths, farms = scores.shape
    expected, deviation = _given_the_others(scores)
    surprise = (scores - expected) / deviation
    borrowed = np.full_like(scores, np.nan)
    for _ in range(_BORROWING_ROUNDS):
        others = surprise[:, rng.integers(paths, size=(paths, farms)), rng.integers(farms, size=(paths, farms))]
        borrowed = arrays.fill(borrowed, others)
    borrowed = arrays.fill(borrowed, rng.standard_normal((paths, farms), np.float32))
    return arrays.fill(scores, expected + deviation * borrowed)


def _given_the_others(scores: Float[np.ndarray, "lead path farm"]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each normal score, if all pairs of farms correlate alike at a lead."""
    is_there = ~np.isnan(scores)
    filled = arrays.fill(scores, 0)
    others = is_there.sum(-1, keepdims=True, dtype=np.float32) - is_there
    sum_of_others = filled.sum(-1, keepdims=True) - filled
    products = (filled * sum_of_others).sum((1, 2), keepdims=True)
    pairs = (is_there * others).sum((1, 2), keepdims=True)
    correlation = (products / pairs.clip(1)).clip(0, _MOST_CORRELATION)
    weight_of_each = correlation / (1 + (others - 1) * correlation)
    return weight_of_each * sum_of_others, np.sqrt((1 - correlation * others * weight_of_each).clip(1 - correlation))


def rank_columns(
    slots: Int[np.ndarray, " farm"], rows: Int[np.ndarray, "row 1"], trained_farms: int
) -> Int[np.ndarray, "row farm"]:
    """The column of the ranks that each farm reads in each of `rows`.

    A farm reads its own column, which is its slot. A farm that training never saw has the slot -1, and borrows a
    column that changes from row to row.
    """
    borrowed = (rows + np.arange(len(slots))) % trained_farms
    return np.where(slots < 0, borrowed, slots)
