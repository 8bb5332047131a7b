"""The errors that a model has made since training, as they were known at the start of each day.

They are worked out afresh from a fixed lattice of past origins, so no forecast depends on which others were asked for.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, parallel
from windahead.clock import DAY, HOUR
from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting import quantiles
from windahead.forecasting.rehearsal import forecast_batches, lead_bands
from windahead.modelling.protocol import KNOTS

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


def review(
    fleet: Fleet, origins: np.ndarray, raw: Raw, below: np.ndarray, peaks: np.ndarray, horizon: int, until: int
) -> Review:
    """For the days of `origins`, at one lead in each band. `below` and `peaks` are those of the Calibration."""
    days, leads, farms = np.unique(origins // DAY * DAY), reviewed_leads(horizon), len(fleet.names)
    lattice = reviewed_origins(fleet, days, until)
    mean, knots = (
        np.empty((len(leads), len(lattice), farms), np.float32),
        np.empty((len(leads), len(lattice), farms, len(KNOTS)), np.float32),
    )

    def forecast(part: slice) -> None:
        mean[:, part], knots[:, part] = raw(fleet.as_of(lattice[part]), leads)

    parallel.each(forecast, forecast_batches(len(lattice), len(leads), farms))
    levels = arrays.interpolation(mean, LEVELS)
    usual = levels @ below.astype(np.float32)[:, None]
    missed, judged_as, verdicts = np.zeros_like(usual), np.full((2, *mean.shape), np.nan, np.float32), []
    for day in days:
        recent = slice(*np.searchsorted(lattice, [day - MEMORY, day], "right"))
        age = day - lattice[recent, None]
        outcome = fleet.trusted(lattice[recent] + leads * fleet.step, day) if len(age) else mean[:, recent]
        growth = _growth(np.where(age < _GROWTH_OVER, outcome, np.nan), mean[:, recent], peaks)
        case = np.stack(np.broadcast_arrays(outcome, growth[:, None]))
        news = ~np.isnan(outcome) & (case != judged_as[:, :, recent]).any(
            0
        )  # most cases are the same as the day before
        chance = quantiles.probability((knots[:, recent][news] * case[1][news][:, None]).clip(max=1), outcome[news])
        missed[:, recent][news], judged_as[:, :, recent] = quantiles.share_below(chance) - usual[:, recent][news], case
        weights = (~np.isnan(outcome) * (1 - age / MEMORY)).astype(np.float32)
        by_level = (weights[..., None] * levels[:, recent]).transpose(0, 2, 3, 1)
        verdicts.append((growth, *_shrunk(by_level @ missed[:, recent].swapaxes(1, 2), by_level.sum(-1))))
    return Review(days, *map(np.array, zip(*verdicts, strict=True)))


def reviewed_leads(horizon: int) -> Int[np.ndarray, "band 1"]:
    bands = lead_bands(horizon)
    return np.array([[np.flatnonzero(bands == band)[: 2**band].mean() + 1] for band in np.unique(bands)], int)


def reviewed_origins(fleet: Fleet, days: np.ndarray, until: int) -> Int[np.ndarray, " origin"]:
    """The lattice's origins since training that some day remembers."""
    ticks = np.arange((days[0] - MEMORY) // LATTICE, (days[-1] + fleet.step) // LATTICE + 1) * LATTICE
    origins = np.unique(ticks - (ticks - fleet.grid.phase) % fleet.step)
    origins = origins[(origins >= until) & (origins <= days[-1])]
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
