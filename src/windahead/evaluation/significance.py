"""Intervals on scores, by a circular block bootstrap over origins, since errors last for days."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, clock

_DRAWS, _FEWEST_BLOCKS = 1000, 5
_BLOCK = 3 * clock.DAY


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is NaN where the origins span too few blocks."""

    value: float
    low: float
    high: float


def bootstrap(
    origins: Int[np.ndarray, " origin"], horizon: int, figure: Callable[[np.ndarray], np.ndarray]
) -> Estimate:
    """`figure` maps how often each origin is drawn, as (draw, origin), to a figure for each draw.

    A block spans three days or, if that is longer, the horizon (in seconds).
    """
    count, value = len(origins), float(figure(np.ones((1, len(origins))))[0])
    length = int(np.ceil(max(_BLOCK, horizon) / np.median(np.diff(origins)))) if count > 1 else 1
    if count < _FEWEST_BLOCKS * length:
        return Estimate(value, np.nan, np.nan)
    starts = np.random.default_rng(0).integers(count, size=(_DRAWS, -(-count // length), 1))
    drawn = ((starts + np.arange(length)) % count).reshape(_DRAWS, -1)[:, :count]
    figures = figure(np.stack([np.bincount(row, minlength=count) for row in drawn]).astype(float))
    figures = figures[~np.isnan(figures)]
    return Estimate(value, *(np.quantile(figures, [0.025, 0.975]).tolist() if len(figures) else (np.nan, np.nan)))


def rmse(errors: Float[np.ndarray, "origin lead unit"]) -> Callable[[np.ndarray], np.ndarray]:
    """The mean over units of their RMSE, as a figure for `bootstrap`."""
    squares, counts = np.nansum(errors**2, 1, np.float64), (~np.isnan(errors)).sum(1)
    return lambda drawn: arrays.mean(np.sqrt(arrays.ratio(drawn @ squares, drawn @ counts)), 1)


def gain(origins: np.ndarray, horizon: int, errors: np.ndarray, rivals_errors: np.ndarray) -> Estimate:
    """The share by which one RMSE is below a rival's, on the same draws of origins."""
    own, rivals = rmse(errors), rmse(rivals_errors)
    return bootstrap(origins, horizon, lambda drawn: 1 - arrays.ratio(own(drawn), rivals(drawn)))


def share(
    counts: Float[np.ndarray, " origin"], out_of: Float[np.ndarray, " origin"]
) -> Callable[[np.ndarray], np.ndarray]:
    return lambda drawn: arrays.ratio(drawn @ counts, drawn @ out_of)
