"""Intervals on scores, by a circular block bootstrap over origins, since errors last for days."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, clock

_DRAWS = 1000
_BLOCK_SECONDS = 3 * clock.DAY  # origins this close are drawn together, since their errors are alike
_FEWEST_BLOCKS = 5  # a shorter backtest gets no interval
_INTERVAL = (0.025, 0.975)

# From how often each draw holds each origin, to a figure for each draw.
Statistic = Callable[[Float[np.ndarray, "draw origin"]], Float[np.ndarray, " draw"]]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is NaN where the origins span too few blocks."""

    value: float
    low: float = np.nan
    high: float = np.nan


def bootstrap(origins: Int[np.ndarray, " origin"], horizon: int, statistic: Statistic) -> Estimate:
    """A statistic with its interval. The same input always gives the same interval.

    Args:
        origins: In order, in seconds.
        horizon: In seconds. A block spans three days or, if that is longer, the horizon.
        statistic: What to estimate, such as `rmse(errors)`.
    """
    count = len(origins)
    each_origin_once = np.ones((1, count))
    value = float(statistic(each_origin_once)[0])
    if count < _FEWEST_BLOCKS:
        return Estimate(value)
    block_length = math.ceil(max(_BLOCK_SECONDS, horizon) / np.median(np.diff(origins)))
    if count < _FEWEST_BLOCKS * block_length:
        return Estimate(value)

    figures = statistic(_draw_blocks(count, block_length))
    figures = figures[~np.isnan(figures)]
    if not len(figures):
        return Estimate(value)
    low, high = np.quantile(figures, _INTERVAL).tolist()
    return Estimate(value, low, high)


def _draw_blocks(count: int, block_length: int) -> Float[np.ndarray, "draw origin"]:
    """How often each draw holds each of `count` origins. A block that passes the last origin goes on at the first."""
    blocks = math.ceil(count / block_length)
    starts = np.random.default_rng(0).integers(count, size=(_DRAWS, blocks, 1))
    members = (starts + np.arange(block_length)) % count
    draws = members.reshape(_DRAWS, -1)[:, :count]
    return np.stack([np.bincount(draw, minlength=count) for draw in draws]).astype(float)


def rmse(errors: Float[np.ndarray, "origin lead unit"]) -> Statistic:
    """The mean over units of their RMSE. An error that is NaN is left out."""
    squares = np.nansum(errors**2, axis=1, dtype=np.float64)
    counts = (~np.isnan(errors)).sum(axis=1)

    def statistic(drawn: Float[np.ndarray, "draw origin"]) -> Float[np.ndarray, " draw"]:
        by_unit = np.sqrt(arrays.ratio(drawn @ squares, drawn @ counts))
        return arrays.mean(by_unit, 1)

    return statistic


def share(counts: Float[np.ndarray, " origin"], out_of: Float[np.ndarray, " origin"]) -> Statistic:
    """The sum of `counts` over that of `out_of`."""
    return lambda drawn: arrays.ratio(drawn @ counts, drawn @ out_of)


def gain(
    origins: Int[np.ndarray, " origin"],
    horizon: int,
    errors: Float[np.ndarray, "origin lead unit"],
    rivals_errors: Float[np.ndarray, "origin lead unit"],
) -> Estimate:
    """The share by which one RMSE is below a rival's, on the same draws of origins. `horizon` is in seconds."""
    own_rmse = rmse(errors)
    rivals_rmse = rmse(rivals_errors)
    return bootstrap(origins, horizon, lambda drawn: 1 - arrays.ratio(own_rmse(drawn), rivals_rmse(drawn)))
