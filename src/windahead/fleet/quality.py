"""Which readings to believe."""

import numpy as np
from jaxtyping import Bool, Float

from windahead.clock import HOUR

FROZEN_AFTER = 6 * HOUR


def frozen(share: Float[np.ndarray, "time farm"], step: int) -> Bool[np.ndarray, "time farm"]:
    """Readings in a long run of one value. A calm and full power are steady by nature, and do not count."""
    position = np.arange(len(share), dtype=np.int32)[:, None]
    changed = np.diff(share, axis=0, prepend=np.float32("nan"), append=np.float32("nan")) != 0
    first = np.maximum.accumulate(np.where(changed[:-1], position, 0))
    last = np.minimum.accumulate(np.where(changed[1:], position, len(share))[::-1])[::-1]
    return (last - first >= frozen_repeats(step)) & can_freeze(share)


def frozen_repeats(step: int) -> int:
    return max(FROZEN_AFTER // step, 6)


def can_freeze(share: np.ndarray) -> np.ndarray:
    return (share > 0.02) & (share < 0.9)


def held_back(share: np.ndarray, curtailed: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Readings that show a limit and not the wind: flagged as curtailed, or up against a reduced availability."""
    return (curtailed > 0) | ((available < 0.98) & (share >= 0.95 * available))
