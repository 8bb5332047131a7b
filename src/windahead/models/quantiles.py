"""Distributions of power, given as quantiles at the probabilities KNOTS and taken to be linear between them."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from windahead import arrays

KNOTS = np.array([0.01, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99], np.float32)
MEDIAN = len(KNOTS) // 2
WITH_ENDS = np.concatenate([[0], KNOTS, [1]])
EXTREMES = np.array([0.001, 0.999])  # the rarest quantiles that are forecast; they are placed once the knots are final

_EXACT_KNOTS = KNOTS.astype(float).round(6)  # in single precision 0.01 is a little less, and q1 would take some of q4
_Q30, _Q70 = 4, 8  # places among the knots
_TIE = 0.0004  # of capacity; an outcome this near a quantile counts as equal to it
_LEAST_RANGE = 0.01  # of probability, over which "below a knot" turns from 0 to 1
_MIDPOINTS = np.concatenate([[0], (KNOTS[1:] + KNOTS[:-1]) / 2, [1]])
_MASS = np.diff(_MIDPOINTS).astype(np.float32)  # the probability that each knot stands for

Knots = Float[np.ndarray, "*any knot"]


class Rank(NamedTuple):
    """Where outcomes fell in their forecast distributions, as probabilities. They differ for a tie, as at zero."""

    lowest: Float[np.ndarray, "*any"]
    highest: Float[np.ndarray, "*any"]


def weights(probabilities: np.ndarray) -> Knots:
    """The weights of the knots in the quantile at each probability."""
    return arrays.interpolation(probabilities, _EXACT_KNOTS)


def position(probabilities: np.ndarray) -> np.ndarray:
    """Where probabilities lie among WITH_ENDS, as the fractional index that `at` takes."""
    return np.interp(probabilities, WITH_ENDS, np.arange(len(WITH_ENDS))).astype(np.float32)


def position_with_extremes(probabilities: np.ndarray) -> np.ndarray:
    """Where probabilities lie among q0.1, the knots and q99.9, as the fractional index that `along` takes.

    Beyond the knots, equal strides make an outcome rarer by equal factors: q0.32 lies half way from q1 to q0.1.
    """
    among_knots = np.interp(probabilities, _EXACT_KNOTS, np.arange(1, len(KNOTS) + 1))
    rarity = np.minimum(probabilities, 1 - probabilities).clip(EXTREMES[0], _EXACT_KNOTS[0])
    beyond = np.log(_EXACT_KNOTS[0] / rarity) / np.log(_EXACT_KNOTS[0] / EXTREMES[0])
    return (among_knots + np.sign(probabilities - 0.5) * beyond).astype(np.float32)


def at(knots: Knots, positions: Float[np.ndarray, "*any quantile"]) -> Float[np.ndarray, "*any quantile"]:
    """Each distribution's quantiles at its own positions."""
    return along(with_ends(knots), positions)


def along(
    extended: Float[np.ndarray, "*any knot+2"], positions: Float[np.ndarray, "*any quantile"]
) -> Float[np.ndarray, "*any quantile"]:
    """Like `at`, for knots that already have a value before them and one after."""
    lower = np.minimum(positions.astype(np.int32), len(KNOTS))
    fraction = positions - lower.astype(np.float32)
    row_starts = np.arange(0, extended.size, len(WITH_ENDS)).reshape(*extended.shape[:-1], 1)
    flat_index = row_starts + lower  # a flat look-up is much quicker than take_along_axis
    low = extended.take(flat_index)
    high = extended.take(flat_index + 1)
    return low + fraction * (high - low)


def with_ends(knots: Knots) -> np.ndarray:
    """The knots with a lowest and a highest value, as far out again as q1 is from q30, and q99 from q70."""
    lowest = 2 * knots[..., 0] - knots[..., _Q30]
    highest = 2 * knots[..., -1] - knots[..., _Q70]
    return np.concatenate([lowest[..., None], knots, highest[..., None]], -1)


def rank_of(outcome: Float[np.ndarray, "*any"], knots: Knots) -> Rank:
    """The probability that each forecast gave to values just below its outcome, and just above."""
    extended = with_ends(knots)
    middles = (extended[..., 1:] + extended[..., :-1]) / 2
    steepness = 1 / (np.diff(extended) + np.float32(_TIE / 4))
    masses = np.diff(WITH_ENDS).astype(np.float32)

    def probability_below(value: np.ndarray) -> np.ndarray:
        share_of_each_segment = (0.5 + (value[..., None] - middles) * steepness).clip(0, 1)
        return share_of_each_segment @ masses

    return Rank(probability_below(outcome - _TIE), probability_below(outcome + _TIE))


def is_below(rank: Rank) -> Knots:
    """Whether each outcome was below each knot: 0 or 1, or between them for a tie.

    Over many forecasts its mean is the knot's probability, if they are calibrated.
    """
    middle = (rank.lowest + rank.highest) / 2
    width = rank.highest - rank.lowest + _LEAST_RANGE
    return (0.5 + (KNOTS - middle[..., None]) / width[..., None]).clip(0, 1)


def mean_of(knots: Knots) -> Float[np.ndarray, "*any"]:
    return knots @ _MASS


def capped(mean: np.ndarray, knots: Knots, limit: np.ndarray) -> tuple[np.ndarray, Knots]:
    """The mean and knots of the lesser of the power and a limit."""
    lost = mean_of((knots - limit[..., None]).clip(0))
    return (mean - lost).clip(0, limit), np.minimum(knots, limit[..., None])


def from_other_quantiles(values: Float[np.ndarray, "*any given"], probabilities: list[float]) -> Knots:
    """Knots from two or more quantiles at rising probabilities.

    Between and beyond them, the quantiles are taken to be linear in the normal score, so that the tails widen.
    """
    scores = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
    wanted = np.array([NormalDist().inv_cdf(float(probability)) for probability in KNOTS])
    upper = np.searchsorted(scores, wanted).clip(1, len(scores) - 1)
    lower = upper - 1
    fraction = (wanted - scores[lower]) / (scores[upper] - scores[lower])
    values = np.sort(values, -1)
    return (values[..., lower] + fraction * (values[..., upper] - values[..., lower])).astype(np.float32)
