"""Each farm's last reading, however long ago it was."""

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.timeline import Timeline

# The search goes back in windows of stamps. They start narrow, since most farms have a fresh reading, and then widen,
# so that a meter that has been silent for a year takes few rounds.
_FIRST_WIDTH = 2
_WIDENING = 4
_MOST_VALUES_IN_A_WINDOW = 4_000_000  # bounds the memory
_NO_STAMP = -1  # a time at which no timeline has a value


def last_readings(
    measurements: Timeline, origins: Int[np.ndarray, " origin"], farms: Int[np.ndarray, " farm"]
) -> tuple[Float[np.ndarray, "origin farm"], Float[np.ndarray, "origin farm"]]:
    """The newest power that had arrived by each origin, as a share of capacity, and its age in seconds; else NaN."""
    power = np.full((len(origins), len(farms)), np.nan, np.float32)
    age = np.full_like(power, np.nan)
    newest_unseen = np.searchsorted(measurements.times, origins, "right") - 1  # a position in the timeline's times
    width = _FIRST_WIDTH
    while True:
        pending = np.isnan(power) & (newest_unseen >= 0)[:, None]
        if not pending.any():
            return power, age
        open_origins = np.flatnonzero(pending.any(axis=1))
        open_farms = np.flatnonzero(pending.any(axis=0))
        positions = newest_unseen[open_origins] - np.arange(width)[:, None]
        found, found_age = _newest_in(measurements, positions, origins[open_origins], farms[open_farms])

        block = np.ix_(open_origins, open_farms)
        is_new = pending[block] & ~np.isnan(found)
        power[block] = np.where(is_new, found, power[block])
        age[block] = np.where(is_new, found_age, age[block])

        newest_unseen = newest_unseen - width
        widest = max(_FIRST_WIDTH, _MOST_VALUES_IN_A_WINDOW // found.size)
        width = min(_WIDENING * width, widest)


def _newest_in(
    measurements: Timeline,
    positions: Int[np.ndarray, "back origin"],
    origins: Int[np.ndarray, " origin"],
    farms: Int[np.ndarray, " farm"],
) -> tuple[Float[np.ndarray, "origin farm"], Int[np.ndarray, "origin farm"]]:
    """The first power in a window whose positions run back in time, or NaN, and its age in seconds."""
    times = np.where(positions >= 0, measurements.times[positions.clip(0)], _NO_STAMP)
    (window,) = measurements.at(["power"], origins, times, farms)
    steps_back = np.isnan(window).argmin(axis=0)
    (power,) = np.take_along_axis(window, steps_back[None], axis=0)
    stamp = np.take_along_axis(times.T, steps_back, axis=1)
    return power, origins[:, None] - stamp
