"""Distributions given as quantiles at the models' knots, and linear between them."""

import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.errors import InputError
from windahead.modelling.protocol import KNOTS

Levels = str | Sequence[float]
DECILES = "10:90:10"
_WITH_ENDS = np.concatenate([[0], KNOTS, [1]])
_MASS = np.diff(np.concatenate([[0], (KNOTS[1:] + KNOTS[:-1]) / 2, [1]])).astype(np.float32)


def percent_levels(levels: Levels) -> list[float]:
    """Levels in percent, from `5,50,95`, from `1:99` or `10:90:10`, or from numbers. All below 1 are probabilities."""
    text = levels if isinstance(levels, str) else ",".join(map(str, levels))
    found: list[float] = []
    try:
        for part in re.split(r"[,;\s]+", re.sub("[qp%]", "", text.lower()).strip()):
            first, last, step = (*map(float, part.split(":")), 1)[:3] if ":" in part else (float(part), float(part), 1)
            found += np.arange(max(first, 0), min(last, 100) + 1e-9, max(step, 0.01)).tolist() or [0]
    except ValueError:
        found = [0]
    found = sorted({round(level * (100 if max(found) < 1 else 1), 6) for level in found})
    if found[0] < 1 or found[-1] > 99 or len(found) > 200:
        raise InputError(
            f"--quantiles: '{text}' is not valid. Give up to 200 levels from 1 to 99, like 5,50,95 or 1:99."
        )
    return found


def column_name(level: float) -> str:
    return f"q{level:g}"


def weights(probabilities: np.ndarray) -> Float[np.ndarray, "*any knot"]:
    """The weights of the knots in the quantile at each probability."""
    return arrays.interpolation(probabilities, KNOTS)


def probability(quantiles: Float[np.ndarray, "*any knot"], outcome: Float[np.ndarray, "*any"]) -> np.ndarray:
    """The probability that the forecast gave to values below the outcome; the middle of the range where they tie."""
    knots = np.concatenate([quantiles[..., :1] - 0.05, quantiles, quantiles[..., -1:] + 0.05], -1)
    passed = 0.5 + (outcome[..., None] - (knots[..., 1:] + knots[..., :-1]) / 2) / (np.diff(knots) + 1e-6)
    return passed.clip(0, 1) @ np.diff(_WITH_ENDS).astype(np.float32)


def capped(mean: np.ndarray, quantiles: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and quantiles of the lesser of the power and a limit."""
    lost = (quantiles - limit[..., None]).clip(0) @ _MASS
    return (mean - lost).clip(0, limit), np.minimum(quantiles, limit[..., None])
