"""What the search for states works on, and what it finds."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead.clock import DAY
from windahead.postprocess.states.expectation import ByLag

SEEN_OVER = 14 * DAY  # how far back the readings are looked at
FREAK = 0.002  # the probability of any reading at all, so that a single odd one settles nothing
RULED_OUT = -1000.0  # as evidence


class Kind(IntEnum):
    WORKING = 0
    DOWN = 1
    DERATED = 2
    GROWN = 3
    CAPPED = 4
    STUCK = 5


# The evidence that each state needs, as chosen on the public fleets. A stuck meter is told without any.
NEEDED = {Kind.DOWN: 3.0, Kind.DERATED: 1.5, Kind.GROWN: 3.0, Kind.CAPPED: 4.0}


class Sample(NamedTuple):
    """A fleet's past, newest first.

    Attributes:
        lags: Seconds before the first sample.
        rows: Each farm's row in the `Expectation`.
        power: The potential, as a part of the farm's peak.
        classes: The class of power that the witnesses expected.
    """

    lags: Int[np.ndarray, " lag"]
    rows: Int[np.ndarray, " farm"]
    power: ByLag
    classes: Int[np.ndarray, "lag origin farm"]

    def weights(self, independent_after: int) -> ByLag:
        """How much of an independent reading each is, by the time that it stands for."""
        by_lag = (np.gradient(self.lags) / independent_after).clip(max=1).astype(np.float32)
        return ~np.isnan(self.power) * by_lag[:, None, None]


class Guess(NamedTuple):
    """That each farm is in one kind of state. `scale` and `held_at` are as in `Signs`."""

    kind: Kind
    spare: Float[np.ndarray, "origin farm"]  # its evidence, less what it needs
    first: Int[np.ndarray, "origin farm"]  # the position among the lags of the first reading in it
    scale: Float[np.ndarray, "origin farm"] | float = 1.0
    held_at: Float[np.ndarray, "origin farm"] | float = np.nan


class Signs(NamedTuple):
    """Each farm's state at each origin.

    Attributes:
        kind: One of `Kind`.
        scale: The factor on the output of a farm that is derated or grown, and else 1.
        held_at: The potential at which a farm is capped or stuck, as a share of capacity.
        age: Seconds from the first reading that shows the state to the newest.
        staleness: Seconds from the newest reading to the origin.
        proven_age: As much of the age as the evidence bears out.
        belief: The probability that it is in that state at all.
        expected: What the witnesses expect of it at the newest sample, as a share of capacity.
    """

    kind: Int[np.ndarray, "origin farm"]
    scale: Float[np.ndarray, "origin farm"]
    held_at: Float[np.ndarray, "origin farm"]
    age: Int[np.ndarray, "origin farm"]
    staleness: Int[np.ndarray, "origin farm"]
    proven_age: Int[np.ndarray, "origin farm"]
    belief: Float[np.ndarray, "origin farm"]
    expected: Float[np.ndarray, "origin farm"]
