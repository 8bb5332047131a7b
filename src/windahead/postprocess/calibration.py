"""Calibration: which of a model's quantiles to report for each probability, so that it proves true.

It starts from held-out errors, by lead and level, and follows the review of those made since training.
"""

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.clock import DAY
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.postprocess.out_of_fold import Rehearsal
from windahead.postprocess.recent_errors import LEVELS, Ledger, Raw, Review
from windahead.stored import Stored

_HELD_OUT_DOUBT = 200  # held-out paths that count as much as the model's own belief
_NEW_FARM_STRETCH, _NEW_FOR = 0.4, 20 * DAY


class Calibration(Stored):
    """`below` is the share of held-out outcomes below each knot, and `history` each farm's seconds of readings."""

    below: Float[np.ndarray, "band level knot"]
    history: Float[np.ndarray, " farm"]
    peaks: Float[np.ndarray, " farm"]  # the highest share in training, or 1 where growth is not to be followed
    farms: list[str]
    horizon: int
    until: int

    @classmethod
    def fit(
        cls, rehearsal: Rehearsal, chance: Float[np.ndarray, "2 lead path farm"], task: Task, grows: bool
    ) -> "Calibration":
        bands, table = lead_bands(task.horizon), []
        for band in range(bands.max() + 1):
            cells = np.flatnonzero((rehearsal.unseen & (bands == band)[:, None])[..., None] & ~np.isnan(chance[0]))
            cells = cells[:: 1 + len(cells) // 40_009]
            weights = arrays.interpolation(rehearsal.mean.flat[cells], LEVELS).T
            weights *= rehearsal.unseen[bands == band].any(0).sum() / max(len(cells), 1)
            miss = weights @ (quantiles.share_below(chance.reshape(2, -1)[:, cells]) - KNOTS)
            overall = miss.sum(0) / (weights.sum() + _HELD_OUT_DOUBT)
            table.append(KNOTS + (miss + _HELD_OUT_DOUBT * overall) / (weights.sum(1)[:, None] + _HELD_OUT_DOUBT))
        history = np.append((~np.isnan(task.targets)).sum(0) * task.step, 0.0)
        peaks = np.append(arrays.fill(np.fmax.reduce(task.targets), 1), np.ones(1)).clip(0.02 if grows else 1)
        return cls(
            below=np.array(table),
            history=history,
            peaks=peaks,
            farms=task.history.names,
            horizon=task.horizon,
            until=task.until,
        )

    def ledger(self, fleet: Fleet, raw: Raw) -> Ledger:
        return Ledger(raw, self.below, self.peaks[positions(fleet.names, self.farms)], self.horizon, self.until)

    def apply(
        self, review: Review, known: Known, mean: np.ndarray, knots: np.ndarray, follow: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the calibrated knots. The mean follows the share `follow` of their move."""
        day, bands = np.searchsorted(review.days, known.origins // DAY * DAY), lead_bands(self.horizon)
        by_level = quantiles.position(_inverse(self.below + review.fleet_drift[day])).swapaxes(0, 1)[bands]
        by_farm = quantiles.position(_inverse(KNOTS + review.farm_drift[day]))
        growth = review.growth[day].swapaxes(0, 1)[bands]
        before = (knots * growth[..., None]).clip(max=1)
        knots = quantiles.at(quantiles.at(before, arrays.interpolation(mean, LEVELS) @ by_level), by_farm).clip(0, 1)
        mean = (mean * growth + follow * quantiles.mean_of(knots - before)).clip(0, 1)
        newness = np.exp(-self.history[positions(known.names, self.farms)] / _NEW_FOR) * (1 - review.judged[day])
        if newness.max() > 0.001:
            median = knots[..., len(KNOTS) // 2, None]
            knots += (_NEW_FARM_STRETCH * (newness - 0.001).clip(0)[..., None] * (knots - median)).astype(np.float32)
        return mean, np.minimum(knots, 2 * knots - 0.003).clip(0, 1)  # a trace of power is none, as in a calm


def _inverse(below: Float[np.ndarray, "*any knot"]) -> np.ndarray:
    """The probabilities whose quantiles had each knot's share of outcomes below them."""
    shares = np.maximum.accumulate(below.clip(0, 1), -1) * 0.9 + 0.1 * KNOTS  # never flat, so that it has an inverse
    edges = np.pad(shares, [(0, 0)] * (shares.ndim - 1) + [(1, 1)], constant_values=(0, 1))
    passed = ((KNOTS[:, None] - edges[..., None, :-1]) / np.diff(edges)[..., None, :]).clip(0, 1)
    return passed @ np.diff(np.concatenate([[0], KNOTS, [1]]))
