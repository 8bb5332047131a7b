"""Distributions given as quantiles at the models' knots, and linear between them."""

import numpy as np
from jaxtyping import Float

from windahead import arrays

KNOTS = np.array([0.01, 0.04, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 0.99], np.float32)
_TIE = 0.0004  # of capacity
_WITH_ENDS = np.concatenate([[0], KNOTS, [1]])
_MASS = np.diff(np.concatenate([[0], (KNOTS[1:] + KNOTS[:-1]) / 2, [1]])).astype(np.float32)


def weights(probabilities: np.ndarray) -> Float[np.ndarray, "*any knot"]:
    """The weights of the knots in the quantile at each probability."""
    return arrays.interpolation(probabilities, KNOTS)


def _with_ends(knots: Float[np.ndarray, "*any knot"]) -> np.ndarray:
    """The knots with a lowest and a highest value, as far out again as they are from q30 and q70."""
    return np.concatenate([2 * knots[..., :1] - knots[..., 4:5], knots, 2 * knots[..., -1:] - knots[..., -5:-4]], -1)


def position(probabilities: np.ndarray) -> np.ndarray:
    """Where probabilities lie among the knots, as the fractional index that `at` takes."""
    return np.interp(probabilities, _WITH_ENDS, np.arange(len(_WITH_ENDS))).astype(np.float32)


def at(knots: Float[np.ndarray, "*any knot"], positions: Float[np.ndarray, "*any level"]) -> np.ndarray:
    """Each distribution's quantiles at its own positions."""
    padded = _with_ends(knots)
    below = np.minimum(positions.astype(np.int32), len(KNOTS))
    index = below + np.arange(0, padded.size, padded.shape[-1]).reshape(*knots.shape[:-1], 1)
    low = padded.take(index)
    return low + (positions - below.astype(np.float32)) * (padded.take(index + 1) - low)


def probability(knots: Float[np.ndarray, "*any knot"], outcome: np.ndarray) -> Float[np.ndarray, "2 *any"]:
    """The probability that the forecast gave to values just below the outcome, and just above. A tie spans the two."""
    padded = _with_ends(knots)
    middle, slope = (padded[..., 1:] + padded[..., :-1]) / 2, 1 / (np.diff(padded) + np.float32(_TIE / 4))
    passed = ((0.5 + (outcome[..., None] + shift - middle) * slope).clip(0, 1) for shift in (-_TIE, _TIE))
    return np.stack([share @ np.diff(_WITH_ENDS).astype(np.float32) for share in passed])


def share_below(chance: Float[np.ndarray, "2 *any"]) -> Float[np.ndarray, "*any knot"]:
    """Whether each outcome was below each knot. Its mean is the knot's probability if forecasts are calibrated."""
    return (0.5 + (KNOTS - chance.mean(0)[..., None]) / (chance[1] - chance[0] + 0.01)[..., None]).clip(0, 1)


def mean_of(knots: Float[np.ndarray, "*any knot"]) -> np.ndarray:
    return knots @ _MASS


def capped(mean: np.ndarray, quantiles: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and quantiles of the lesser of the power and a limit."""
    lost = mean_of((quantiles - limit[..., None]).clip(0))
    return (mean - lost).clip(0, limit), np.minimum(quantiles, limit[..., None])
