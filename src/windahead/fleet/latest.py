"""Each farm's last reading, however long ago it was."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

# The search goes back in windows of stamps. They start narrow, since most farms have a fresh reading, and then widen,
# so that a meter that has been silent for a year takes few rounds.
_FIRST_WIDTH = 2
_WIDENING = 4
_MOST_VALUES_IN_A_WINDOW = 4_000_000  # bounds the memory
_NO_STAMP = -1  # a time at which no timeline has a value


# Given the positions of some origins and of some farms, and offsets from those origins, it gives the values there.
Read = Callable[[np.ndarray, np.ndarray, Int[np.ndarray, "back origin"]], Float[np.ndarray, "back origin farm"]]


def last_readings(
    read: Read,
    stamps: Int[np.ndarray, " time"],
    origins: Int[np.ndarray, " origin"],
    earliest: Int[np.ndarray, " farm"],
) -> tuple[Float[np.ndarray, "origin farm"], Float[np.ndarray, "origin farm"]]:
    """The newest value that `read` gives at any of `stamps` up to each origin, and its age in seconds; else NaN.

    `earliest` is each farm's first position among the stamps that is worth reading.
    """
    power = np.full((len(origins), len(earliest)), np.nan, np.float32)
    age = np.full_like(power, np.nan)
    newest_unseen = np.searchsorted(stamps, origins, "right") - 1  # a position in the stamps
    width = _FIRST_WIDTH
    while True:
        pending = np.isnan(power) & (newest_unseen[:, None] >= earliest)
        if not pending.any():
            return power, age
        open_origins = np.flatnonzero(pending.any(axis=1))
        open_farms = np.flatnonzero(pending.any(axis=0))
        positions = newest_unseen[open_origins] - np.arange(width)[:, None]
        offsets = np.where(positions >= 0, stamps[positions.clip(0)], _NO_STAMP) - origins[open_origins]
        window = read(open_origins, open_farms, offsets)
        steps_back = np.isnan(window).argmin(axis=0)
        (found,) = np.take_along_axis(window, steps_back[None], axis=0)
        found_age = -np.take_along_axis(offsets.T, steps_back, axis=1)

        block = np.ix_(open_origins, open_farms)
        is_new = pending[block] & ~np.isnan(found)
        power[block] = np.where(is_new, found, power[block])
        age[block] = np.where(is_new, found_age, age[block])

        newest_unseen = newest_unseen - width
        widest = max(_FIRST_WIDTH, _MOST_VALUES_IN_A_WINDOW // found.size)
        width = min(_WIDENING * width, widest)
