"""Array operations in which NaN is a gap, and a few other small ones."""

from typing import TypeVar

import numpy as np
from jaxtyping import Float, Int

Whole = TypeVar("Whole", int, np.ndarray)

_TINY_LENGTH = 1e-6  # keeps a constant column from being divided by zero
_TINY_WIDTH = 1e-7  # and this a line that rises straight up


def ceil_div(above: Whole, below: int) -> Whole:
    """A quotient of whole numbers, rounded up."""
    return -(-above // below)


def mean(values: np.ndarray, axis: int | tuple[int, ...], *, keepdims: bool = False) -> np.ndarray:
    """The mean of what is there, and NaN where nothing is. Unlike `np.nanmean`, it does not warn of that."""
    is_there = ~np.isnan(values)
    count = is_there.sum(axis, keepdims=keepdims, dtype=values.dtype)
    total = np.where(is_there, values, 0).sum(axis, keepdims=keepdims)
    return ratio(total, count)


def ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """A quotient that is NaN wherever the divisor is zero."""
    return above / np.where(below == 0, np.nan, below)


def fill(values: np.ndarray, other: np.ndarray | float) -> np.ndarray:
    """A copy of `values` with `other` in its gaps."""
    return np.where(np.isnan(values), other, values)


def unit_deviations(columns: Float[np.ndarray, "row column"]) -> Float[np.ndarray, "row column"]:
    """Each column less its mean, at length one and with gaps as zero, so that products of columns are correlations."""
    deviations = fill(columns - mean(columns, axis=0), 0)
    lengths = np.linalg.norm(deviations, axis=0)
    return deviations / (lengths + _TINY_LENGTH)


def carry(values: np.ndarray) -> np.ndarray:
    """Fill each gap along the first axis, in place, with the value before it."""
    for index in range(1, len(values)):
        np.copyto(values[index], values[index - 1], where=np.isnan(values[index]))
    return values


def interpolation(
    points: Float[np.ndarray, "*point"], anchors: Float[np.ndarray, " anchor"]
) -> Float[np.ndarray, "*point anchor"]:
    """Weights that interpolate linearly, at `points`, between values that are given at the rising `anchors`.

    The point 2.5 between the anchors 0 and 10 has the weights 0.75 and 0.25. Beyond the ends, the nearest has it all.
    """
    one_at_each_anchor = np.eye(len(anchors))
    weights = [np.interp(points, anchors, values) for values in one_at_each_anchor]
    return np.stack(weights, axis=-1).astype(np.float32)


def ranges(starts: Int[np.ndarray, " range"], ends: Int[np.ndarray, " range"]) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number from each start to just below its end, and before that the range that each belongs to.

    The starts 5 and 2 with the ends 7 and 3 give the ranges 0, 0, 1 and the numbers 5, 6, 2.
    """
    lengths = ends - starts
    of_range = np.arange(len(starts)).repeat(lengths)
    first_place = lengths.cumsum() - lengths
    return of_range, np.arange(len(of_range)) + (starts - first_place)[of_range]


def along_line(
    points: Float[np.ndarray, "row point"], x: Float[np.ndarray, "row corner"], y: Float[np.ndarray, "#row corner"]
) -> Float[np.ndarray, "row point"]:
    """`np.interp` for each row. Where the line rises straight up, a point takes its top."""
    y = np.broadcast_to(y, x.shape)
    passed = (points[:, :, None] >= x[:, None, :]).sum(-1)
    lower = (passed - 1).clip(0)
    upper = passed.clip(max=x.shape[1] - 1)
    x_low, x_high, y_low, y_high = (np.take_along_axis(v, i, 1) for v in (x, y) for i in (lower, upper))
    fraction = ((points - x_low) / (x_high - x_low + _TINY_WIDTH)).clip(0, 1)
    return y_low + fraction * (y_high - y_low)


def last_true(chosen: np.ndarray) -> np.ndarray:
    """The position of the last True along the first axis."""
    return len(chosen) - 1 - chosen[::-1].argmax(0)
