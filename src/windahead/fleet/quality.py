"""Frozen readings. Power is a share of capacity."""

import numpy as np
from jaxtyping import Bool, Float

from windahead.clock import HOUR

FROZEN_AFTER = 6 * HOUR  # of one unchanged value
_FEWEST_REPEATS = 6  # with long steps, so that a few equal readings are not enough
_CALM_SHARE = 0.02  # up to here, a steady reading may be a calm
_FULL_SHARE = 0.9  # from here, it may be full power


def frozen(share: Float[np.ndarray, "time farm"], step: int) -> Bool[np.ndarray, "time farm"]:
    """Readings in a long run of one value. A calm and full power are steady by nature, and do not count."""
    gap = np.float32("nan")
    changes = np.diff(share, axis=0, prepend=gap, append=gap) != 0  # before each reading, and after the last
    starts_a_run = changes[:-1]
    ends_a_run = changes[1:]
    position = np.arange(len(share), dtype=np.int32)[:, None]
    first_of_run = np.maximum.accumulate(np.where(starts_a_run, position, 0))
    last_of_run = np.minimum.accumulate(np.where(ends_a_run, position, len(share))[::-1])[::-1]
    return (last_of_run - first_of_run >= frozen_repeats(step)) & can_freeze(share)


def frozen_repeats(step: int) -> int:
    """How often a reading must be repeated to count as frozen, with readings `step` seconds apart."""
    return max(FROZEN_AFTER // step, _FEWEST_REPEATS)


def can_freeze(share: Float[np.ndarray, "*any"]) -> Bool[np.ndarray, "*any"]:
    """Readings at which the wind would not hold a farm steady."""
    return (share > _CALM_SHARE) & (share < _FULL_SHARE)
