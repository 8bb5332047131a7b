"""The errors that a model has made since training, as they were known at the start of each day.

They follow from a fixed lattice of past origins, so no forecast depends on which others were asked for.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, parallel
from windahead.clock import DAY, HOUR
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Fleet, Known
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.postprocess.out_of_fold import forecast_batches

Raw = Callable[[Known, np.ndarray], tuple[np.ndarray, np.ndarray]]  # a model's means and knots at some leads

LEVELS = np.array([0.02, 0.15, 0.45, 0.85])  # of the forecast mean, as shares of capacity
LATTICE = 5 * HOUR  # between the past origins; it visits every hour of the day
MEMORY, _GROWTH_OVER = 42 * DAY, 14 * DAY
_FLEET_DOUBT, _FARM_DOUBT = 40, 80  # how many recent origins count as much as the belief that nothing has changed


class Review(NamedTuple):
    """A drift is how far the share of outcomes below each knot has moved from what it was on held-out data."""

    days: Int[np.ndarray, " day"]
    growth: Float[np.ndarray, "day band farm"]  # the factor on forecasts of a farm that has outgrown its training
    fleet_drift: Float[np.ndarray, "day band level knot"]
    farm_drift: Float[np.ndarray, "day farm knot"]
    judged: Float[np.ndarray, "day farm"]  # the weight of each farm's own errors, from 0 to 1


class _Cases(NamedTuple):
    """Past forecasts as (band, origin, farm, ...), with how each fared when it was last judged."""

    mean: np.ndarray
    knots: np.ndarray
    levels: np.ndarray  # the weight of each of LEVELS
    missed: np.ndarray  # by knot: whether the outcome was below it, less how often that was so on held-out data
    judged_as: np.ndarray  # the outcome and the growth that `missed` is for


class Ledger:
    """Reviews a model at one lead in each band, and keeps its work for the next review.

    `below` and `peaks` are those of the Calibration, and `until` is the model's cut-off.
    """

    def __init__(self, raw: Raw, below: np.ndarray, peaks: np.ndarray, horizon: int, until: int):
        self._raw, self._below, self._peaks, self._until = raw, below.astype(np.float32), peaks, until
        bands = lead_bands(horizon)
        self._leads = np.array(
            [[np.flatnonzero(bands == band)[: 2**band].mean() + 1] for band in np.unique(bands)], int
        )
        self._origins, self._cases = np.empty(0, int), self._blank(0)

    def review(self, fleet: Fleet, origins: np.ndarray, known_by: int | None = None) -> Review:
        """For the days of `origins`. An earlier `known_by` gives a provisional one, which makes the real one quick."""
        days = np.unique(origins // DAY * DAY)
        lattice = _lattice(fleet, days, self._until)
        self._cover(fleet, lattice if known_by is None else lattice[lattice <= known_by])
        return Review(days, *map(np.array, zip(*(self._verdict(fleet, day) for day in days), strict=True)))

    def forget(self, since: int) -> None:
        """What was known from `since` onwards has changed."""
        kept = np.searchsorted(self._origins, since)
        self._origins, self._cases = self._origins[:kept], _Cases(*(values[:, :kept] for values in self._cases))

    def _blank(self, origins: int) -> _Cases:
        shape = (len(self._leads), origins, len(self._peaks))
        cases = _Cases(
            *(np.zeros(shape + axis, np.float32) for axis in ((), KNOTS.shape, LEVELS.shape, KNOTS.shape, (2,)))
        )
        cases.judged_as.fill(np.nan)
        return cases

    def _cover(self, fleet: Fleet, lattice: np.ndarray) -> None:
        """Hold the forecasts from these origins, and no others."""
        if np.array_equal(lattice, self._origins):
            return
        cases, held = self._blank(len(lattice)), np.isin(lattice, self._origins)
        for new, old in zip(cases, self._cases, strict=True):
            new[:, held] = old[:, np.isin(self._origins, lattice)]
        missing = np.flatnonzero(~held)

        def forecast(part: slice) -> None:
            mean, cases.knots[:, missing[part]] = self._raw(fleet.as_of(lattice[missing[part]]), self._leads)
            cases.mean[:, missing[part]], cases.levels[:, missing[part]] = mean, arrays.interpolation(mean, LEVELS)

        parallel.each(forecast, forecast_batches(len(missing), len(self._leads), len(fleet.names)))
        self._origins, self._cases = lattice, cases

    def _verdict(self, fleet: Fleet, day: int) -> tuple[np.ndarray, ...]:
        recent = slice(*np.searchsorted(self._origins, [day - MEMORY, day], "right"))
        mean, knots, levels, missed, judged_as = (values[:, recent] for values in self._cases)
        age = day - self._origins[recent, None]
        outcome = fleet.trusted(self._origins[recent] + self._leads * fleet.step, day) if len(age) else mean
        growth = _growth(np.where(age < _GROWTH_OVER, outcome, np.nan), mean, self._peaks)
        there, factor = ~np.isnan(outcome), np.broadcast_to(growth[:, None], outcome.shape)
        news = np.nonzero(there & ((outcome != judged_as[..., 0]) | (factor != judged_as[..., 1])))  # few, most days
        chance = quantiles.probability((knots[news] * factor[news][:, None]).clip(max=1), outcome[news])
        missed[news] = quantiles.share_below(chance) - np.einsum("nl,nlk->nk", levels[news], self._below[news[0]])
        judged_as[news] = np.c_[outcome[news], factor[news]]
        by_level = ((there * (1 - age / MEMORY).astype(np.float32))[..., None] * levels).transpose(0, 2, 3, 1)
        return growth, *_shrunk(by_level @ missed.swapaxes(1, 2), by_level.sum(-1))


def _lattice(fleet: Fleet, days: np.ndarray, until: int) -> Int[np.ndarray, " origin"]:
    """The lattice's origins since training that some day remembers."""
    ticks = np.arange((days[0] - MEMORY) // LATTICE, (days[-1] + fleet.step) // LATTICE + 1) * LATTICE
    origins = np.unique(ticks - (ticks - fleet.grid.phase) % fleet.step)
    origins = origins[(origins >= until) & (origins < days[-1])]
    return origins[origins > days[np.searchsorted(days, origins)] - MEMORY]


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
