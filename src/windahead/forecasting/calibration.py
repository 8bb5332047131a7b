"""Calibration: which of a model's quantiles to report for each probability, so that it proves true.

It starts from held-out errors, by lead and level, and follows the errors made since training, by lead, level and farm.
Those are worked out afresh from a fixed lattice of past origins, so no forecast depends on which others were asked for.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, parallel
from windahead.clock import DAY, HOUR
from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting import quantiles
from windahead.forecasting.rehearsal import ROWS_AT_ONCE, Rehearsal, lead_bands
from windahead.modelling.protocol import KNOTS, positions
from windahead.modelling.task import Task
from windahead.stored import Stored

Raw = Callable[[Known, np.ndarray], tuple[np.ndarray, np.ndarray]]  # a model's means and knots at some leads

LEVELS = np.array([0.02, 0.15, 0.45, 0.85])  # of the forecast mean, as shares of capacity
LATTICE = 5 * HOUR  # between the past origins whose errors are reviewed; it visits every hour of the day
MEMORY = 42 * DAY
_HELD_OUT_DOUBT = 200  # held-out paths that count as much as the model's own belief
_FLEET_DOUBT, _FARM_DOUBT = 40, 80  # likewise, in recent origins
_GROWTH_OVER = 14 * DAY
_NEW_FARM_STRETCH, _NEW_FOR = 0.4, 20 * DAY


@dataclass(frozen=True)
class Review:
    """What the errors since training say at the start of each day: how far from each knot's probability they were."""

    days: Int[np.ndarray, " day"]
    fleet_drift: Float[np.ndarray, "day band level knot"]
    farm_drift: Float[np.ndarray, "day farm knot"]
    growth: Float[np.ndarray, "day band farm"]  # the factor on forecasts of a farm that has outgrown its training
    judged: Float[np.ndarray, "day farm"]  # the weight of each farm's own errors, from 0 to 1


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
        peaks = np.append(arrays.fill(np.fmax.reduce(task.targets), 1), 1).clip(0.02 if grows else 1)
        return cls(
            below=np.array(table),
            history=history,
            peaks=peaks,
            farms=task.history.names,
            horizon=task.horizon,
            until=task.until,
        )

    def review(self, fleet: Fleet, origins: Int[np.ndarray, " origin"], raw: Raw) -> Review:
        days, bands = np.unique(origins // DAY * DAY), lead_bands(self.horizon)
        leads = np.array([np.flatnonzero(bands == band)[: 2**band].mean() + 1 for band in range(bands.max() + 1)], int)[
            :, None
        ]
        shapes = (self.below.shape, (len(fleet.names), len(KNOTS)), (len(leads), len(fleet.names)), (len(fleet.names),))
        found = [np.zeros((len(days), *shape), np.float32) for shape in shapes]
        found[2] += 1
        ticks = np.arange(max(days[0] - MEMORY, self.until) // LATTICE + 1, days[-1] // LATTICE + 1) * LATTICE
        lattice = np.unique(ticks - (ticks - fleet.grid.phase) % fleet.step)
        lattice = lattice[
            (lattice >= self.until) & (lattice > days[np.searchsorted(days, lattice)] - MEMORY + fleet.step)
        ]
        if not len(lattice):
            return Review(days, *found)
        known, at_once = fleet.as_of(lattice), ROWS_AT_ONCE // (len(leads) * min(len(fleet.names), 64))
        said = parallel.each(lambda part: raw(known.at(part), leads), parallel.batches(len(lattice), at_once))
        mean, knots = (np.concatenate(parts, 1) for parts in zip(*said, strict=True))
        levels = arrays.interpolation(mean, LEVELS)
        usual = levels @ self.below.astype(np.float32)[:, None]
        times, missed, seen = (
            lattice + leads * fleet.step,
            np.zeros_like(usual),
            np.full(mean.shape, np.nan, np.float32),
        )
        peaks = self.peaks[positions(fleet.names, self.farms)]
        for index, day in enumerate(days):
            recent = slice(*np.searchsorted(lattice, [day - MEMORY + fleet.step, day], "right"))
            outcome = fleet.trusted(times[:, recent], day) if recent.stop > recent.start else seen[:, recent]
            news = ~np.isnan(outcome) & (outcome != seen[:, recent])  # so each outcome is judged once, unless corrected
            lately = lattice[recent, None] > day - _GROWTH_OVER
            found[2][index] = growth = _growth(np.where(lately, outcome, np.nan), mean[:, recent], peaks)
            grown = knots[:, recent][news] * np.broadcast_to(growth[:, None], news.shape)[news][:, None]
            chance = quantiles.probability(grown.clip(max=1), outcome[news])
            missed[:, recent][news], seen[:, recent] = quantiles.share_below(chance) - usual[:, recent][news], outcome
            weights = (~np.isnan(outcome) * (1 - (day - lattice[recent, None]) / MEMORY)).astype(np.float32)
            by_level = (weights[..., None] * levels[:, recent]).transpose(0, 2, 3, 1)
            found[0][index], found[1][index], found[3][index] = _shrunk(
                by_level @ missed[:, recent].swapaxes(1, 2), by_level.sum(-1)
            )
        return Review(days, *found)

    def apply(
        self, review: Review, known: Known, mean: np.ndarray, knots: np.ndarray, follow: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the calibrated knots. The mean follows the share `follow` of their move."""
        day, bands = np.searchsorted(review.days, known.origins // DAY * DAY), lead_bands(self.horizon)
        by_level = quantiles.position(_inverse(self.below + review.fleet_drift[day])).swapaxes(0, 1)[bands]
        by_farm = quantiles.position(_inverse(KNOTS + review.farm_drift[day]))
        growth = review.growth[day].swapaxes(0, 1)[bands]
        knots = (knots * growth[..., None]).clip(max=1)
        before, knots = (
            knots,
            quantiles.at(quantiles.at(knots, arrays.interpolation(mean, LEVELS) @ by_level), by_farm).clip(0, 1),
        )
        mean = (mean * growth + follow * quantiles.mean_of(knots - before)).clip(0, 1)
        newness = np.exp(-self.history[positions(known.names, self.farms)] / _NEW_FOR) * (1 - review.judged[day])
        if newness.max() > 0.001:
            median = knots[..., len(KNOTS) // 2, None]
            knots += (_NEW_FARM_STRETCH * (newness - 0.001).clip(0)[..., None] * (knots - median)).astype(np.float32)
        return mean, np.minimum(knots, 2 * knots - 0.003).clip(0, 1)  # a trace of power is none, as in a calm


def _growth(outcome: Float[np.ndarray, "band origin farm"], mean: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """How far outcomes have run above forecasts, up to how far they have passed the highest in training."""
    above = (np.nansum(outcome, 1) + 1) / ((mean * ~np.isnan(outcome)).sum(1) + 1)
    return above.clip(1, np.fmax.reduce(outcome / peaks, (0, 1), initial=1)).astype(np.float32)


def _shrunk(
    sums: Float[np.ndarray, "band farm level knot"], counts: Float[np.ndarray, "band farm level"]
) -> list[np.ndarray]:
    """The drift of each band, then what is left for each level, then for each farm; each drawn towards none."""
    counts = counts[..., None]
    band = sums.mean(1).sum(1, keepdims=True) / (counts.mean(1).sum(1, keepdims=True) + _FLEET_DOUBT)
    fleet = band + (sums - counts * band[:, None]).mean((0, 1)) / (counts.mean((0, 1)) + _FLEET_DOUBT / 2)
    own = counts.sum(2).mean(0)
    return [
        fleet,
        (sums - counts * fleet[:, None]).sum(2).mean(0) / (own + _FARM_DOUBT),
        (own / (own + _FARM_DOUBT))[:, 0],
    ]


def _inverse(below: Float[np.ndarray, "*any knot"]) -> np.ndarray:
    """The probabilities whose quantiles had each knot's share of outcomes below them."""
    shares = np.maximum.accumulate(below.clip(0, 1), -1) * 0.9 + 0.1 * KNOTS  # never flat, so that it has an inverse
    edges = np.pad(shares, [(0, 0)] * (shares.ndim - 1) + [(1, 1)], constant_values=(0, 1))
    passed = ((KNOTS[:, None] - edges[..., None, :-1]) / np.diff(edges)[..., None, :]).clip(0, 1)
    return passed @ np.diff(np.concatenate([[0], KNOTS, [1]]))
