"""Means of few samples, drawn towards what was believed before them."""

import numpy as np


def shrink(total: np.ndarray, count: np.ndarray, *, towards: np.ndarray | float, strength: float) -> np.ndarray:
    """The mean of `count` samples that sum to `total`, as if `strength` more samples had the value `towards`."""
    return (total + strength * towards) / (count + strength)
