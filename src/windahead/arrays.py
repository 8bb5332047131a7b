"""Array operations in which NaN is a gap."""

import numpy as np


def mean(values: np.ndarray, axis: int | tuple[int, ...], *, keepdims: bool = False) -> np.ndarray:
    """The mean of what is there, and NaN where nothing is."""
    there = ~np.isnan(values)
    count = there.sum(axis, keepdims=keepdims, dtype=values.dtype)
    return ratio(np.where(there, values, 0).sum(axis, keepdims=keepdims), count)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A quotient that is NaN wherever the divisor is zero."""
    return above / np.where(below == 0, np.nan, below)


def fill(values: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    return np.where(np.isnan(values), other, values)


def unit_deviations(columns: np.ndarray) -> np.ndarray:
    """Each column less its mean, at length one and with gaps as zero, so that products of columns are correlations."""
    centred = fill(columns - mean(columns, 0), 0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-6)


def carry(values: np.ndarray) -> np.ndarray:
    """Fill each gap along the first axis, in place, with the value before it."""
    for index in range(1, len(values)):
        np.copyto(values[index], values[index - 1], where=np.isnan(values[index]))
    return values


def interpolation(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Weights, with one more axis than `points`, that interpolate linearly between values given at `knots`."""
    return np.stack([np.interp(points, knots, row) for row in np.eye(len(knots))], -1).astype(np.float32)
