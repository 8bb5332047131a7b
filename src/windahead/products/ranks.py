"""Ranks: where past outcomes fell in their forecast distributions, kept in a byte each."""

import numpy as np
from jaxtyping import Float, Int, UInt8

from windahead import arrays
from windahead.features.leads import lead_bands

RANKS = 256  # as many as a byte holds
_BORROWING_ROUNDS = 3  # how often a gap looks at another farm, before it gets a random probability
_TIE_BREAKER = 1e-4  # the most that is added to a probability, so that equal ones fall in a random order


def to_ranks(
    probability: Float[np.ndarray, "lead path farm"], rng: np.random.Generator
) -> UInt8[np.ndarray, "lead path farm"]:
    """Each outcome's rank among its farm's outcomes in the same band of leads, from 0 (lowest) to 255 (highest).

    Args:
        probability: What each forecast gave to values below its outcome, and NaN where the outcome is missing.
        rng: Fills the gaps and breaks the ties.
    """
    leads, paths, farms = probability.shape
    bands = lead_bands(leads)
    ranks = np.empty(probability.shape, np.uint8)
    for band in range(bands.max() + 1):
        in_band = bands == band
        samples = _without_gaps(probability[in_band].reshape(-1, farms), rng)
        # All farms of a sample get the same nudge, so farms that are tied together stay together.
        samples = samples + _TIE_BREAKER * rng.random((len(samples), 1))
        places = samples.argsort(axis=0).argsort(axis=0)
        ranks[in_band] = (places * RANKS // len(samples)).reshape(-1, paths, farms)
    return ranks


def _without_gaps(
    samples: Float[np.ndarray, "sample farm"], rng: np.random.Generator
) -> Float[np.ndarray, "sample farm"]:
    """A gap takes the probability of another farm at the same time or, failing that, a random one."""
    count, farms = samples.shape
    for _ in range(_BORROWING_ROUNDS):
        others = samples[:, rng.permutation(farms)]
        samples = arrays.fill(samples, others)
    return arrays.fill(samples, rng.random((count, 1)))


def rank_columns(
    slots: Int[np.ndarray, " farm"], rows: Int[np.ndarray, "row 1"], trained_farms: int
) -> Int[np.ndarray, "row farm"]:
    """The column of the ranks that each farm reads in each of `rows`.

    A farm reads its own column, which is its slot. A farm that training never saw has the slot -1, and borrows a
    column that changes from row to row.
    """
    borrowed = (rows + np.arange(len(slots))) % trained_farms
    return np.where(slots < 0, borrowed, slots)


def even_probabilities(count: int) -> Float[np.ndarray, " count"]:
    """The middles of `count` equal parts of the range from 0 to 1. For 4: 0.125, 0.375, 0.625 and 0.875."""
    return (np.arange(count) + 0.5) / count
