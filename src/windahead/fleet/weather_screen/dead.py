"""Dead runs: a wind of exactly zero, which a weather model gives only for moments and a broken feed for days."""

import numpy as np
from jaxtyping import Bool, Float

from windahead.clock import DAY, HOUR
from windahead.fleet.nearest import WIDEST_GAP
from windahead.fleet.weather_screen.pieces import Pieces

_LONGEST_CALM = DAY - WIDEST_GAP  # from the first to the last stamp of a day, at the widest step
_LONGEST_CALM_RUN = 6 * HOUR  # a run that is nothing but zeros for this long is dead
_BREEZE, _LONGEST_DROPOUT = 4.0, 2 * HOUR  # from this many m/s, no wind drops to nothing and stays there so long
_LAST_BREATH = 1.5  # m/s. A real calm is entered from no more than this, even where speeds are whole numbers.


def dead_pieces(pieces: Pieces, speed: Float[np.ndarray, " row"]) -> Bool[np.ndarray, " piece"]:
    """Those in which zeros have lasted a day or cut off a breeze, and all-zero ones that are long or abrupt."""
    is_zero = speed == 0
    if not is_zero.any():
        return np.zeros(len(pieces.starts), bool)

    same_farm = np.diff(pieces.farms, prepend=-1) == 0
    since_row_before = np.diff(pieces.times, prepend=0)
    goes_on = same_farm & (since_row_before > 0) & (since_row_before <= WIDEST_GAP)
    continues_zeros = is_zero & np.roll(is_zero, 1) & goes_on
    first_zero = np.maximum.accumulate(np.where(continues_zeros, 0, np.arange(len(speed))))

    has_lasted = pieces.times - pieces.times[first_zero] >= _LONGEST_CALM
    began_abruptly = same_farm[first_zero] & (speed[first_zero - 1] > _LAST_BREATH)
    dropped_out = same_farm[first_zero] & (speed[first_zero - 1] > _BREEZE)
    has_lasted |= dropped_out & (pieces.times - pieces.times[first_zero] >= _LONGEST_DROPOUT)
    is_all_zeros = pieces.sums(is_zero) == pieces.lengths
    is_long = pieces.last_time - pieces.first_time >= _LONGEST_CALM_RUN
    return (pieces.sums(has_lasted) > 0) | (is_all_zeros & (is_long | began_abruptly[pieces.starts]))
