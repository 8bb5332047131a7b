"""Meters that repeat one value.

Models never learn from frozen readings, so they forecast the wind. But a farm that sits at a set-point, or whose feed
has stuck, often goes on showing the same value, and a forecast is of what the meter will show.
"""

import numpy as np
from jaxtyping import Float

from windahead import parallel
from windahead.fleet import quality
from windahead.fleet.fleet import Fleet, Known
from windahead.models.quantiles import KNOTS, weights
from windahead.stored import Stored

_REPEATS = np.array([2, 4, 8, 16, 32, 64, 10**9])  # edges of the classes of how often a value has repeated
REPEATS_SEEN = 80  # readings
_PRIOR = 20  # readings' worth of belief that a meter does not stay stuck


class Stuck(Stored):
    """The share of past repeats of each class that proved frozen, and still were at each lead."""

    holds: Float[np.ndarray, "lead repeats"]

    @classmethod
    def fit(cls, fleet: Fleet, horizon: int, until: int) -> "Stuck":
        times = fleet.stamps(until)
        counts = np.zeros(len(times) + 1)
        for part in parallel.batches(len(fleet.names), 64):
            power = fleet.measurements.at(["power"], until, times, np.arange(part.start, part.stop))[0].T.ravel()
            starts = np.flatnonzero(np.diff(power, prepend=np.float32("nan")) != 0)
            lengths = np.diff(starts, append=len(power))[quality.can_freeze(power[starts])]
            counts += np.bincount(lengths.clip(max=len(times)), minlength=len(counts))
        lengths = np.flatnonzero(counts)
        leads = np.arange(horizon + 1)[:, None, None]
        origins = (np.minimum(lengths - leads, _REPEATS[1:, None]) - _REPEATS[:-1, None]).clip(0)
        frozen = lengths > quality.frozen_repeats(fleet.step)
        holds = origins[1:] @ (counts[lengths] * frozen) / (origins[0] @ counts[lengths] + _PRIOR)
        return cls(holds=np.c_[np.zeros(horizon), holds].astype(np.float32))

    def mix(self, known: Known, mean: Float[np.ndarray, "lead origin farm"], knots: np.ndarray) -> None:
        """Mix in, in place, the chance that a repeating meter holds its value."""
        last, count = repeats(known)
        chance = self.holds[:, np.searchsorted(_REPEATS, count, "right")]
        cells = chance > 0.005
        held, chance = np.broadcast_to(last, mean.shape)[cells][:, None], chance[cells][:, None]
        mean[cells] += (chance * (held - mean[cells][:, None]))[:, 0]
        low, high = ((weights(p / (1 - chance)) * knots[cells][:, None]).sum(-1) for p in (KNOTS - chance, KNOTS))
        knots[cells] = held.clip(np.where(chance < KNOTS, low, 0), np.where(1 - chance > KNOTS, high, 1))


def repeats(known: Known) -> tuple[Float[np.ndarray, "origin farm"], np.ndarray]:
    """Each farm's last reading, and how often it has repeated."""
    last = known.latest()[0]
    recent = known.measured(["power"], -np.arange(REPEATS_SEEN)[:, None] * known.step)[0]
    unbroken = np.logical_and.accumulate((recent == last) | np.isnan(recent))
    return last, ((recent == last) & unbroken).sum(0) * quality.can_freeze(last) - 1
