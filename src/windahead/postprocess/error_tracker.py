"""Online calibration: the errors that a model has made since training, as they were known at the start of each day.

They are those of probes: forecasts from a fixed lattice of past origins, at one lead in each band. So a forecast never
depends on which others were asked for, and nothing needs to be stored between runs.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import parallel
from windahead.clock import DAY, HOUR
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Fleet, Known
from windahead.models import quantiles
from windahead.models.base import Leads
from windahead.models.quantiles import KNOTS
from windahead.postprocess.batching import batches_of_origins
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.chain import restored
from windahead.postprocess.recent_errors import LOADS, MEMORY, RecentErrors, RememberedProbes, from_misses, load_weights
from windahead.postprocess.step import Step

LATTICE = 5 * HOUR  # between probes, which so visit every hour of the day

ModelOutput = Callable[[Known, Leads], tuple[np.ndarray, np.ndarray]]  # the mean and the knots, before any step
GroupDrift = Callable[[Fleet, RememberedProbes, RecentErrors], np.ndarray]  # gives `RecentErrors.group_drift`


class DailyErrors(NamedTuple):
    """The recent errors at the start of each of some UTC days."""

    days: Int[np.ndarray, " day"]
    by_day: RecentErrors

    def at(self, origins: Int[np.ndarray, " origin"]) -> RecentErrors:
        day = np.searchsorted(self.days, origins // DAY * DAY)
        return RecentErrors(*(values[day] for values in self.by_day))


class _Probes(NamedTuple):
    """Past forecasts, with how each fared when it was last judged."""

    mean: Float[np.ndarray, "band origin farm"]
    knots: Float[np.ndarray, "band origin farm knot"]
    load_weights: Float[np.ndarray, "band origin farm load"]
    misses: Float[np.ndarray, "band origin farm knot"]  # whether the outcome was below, less how often it should be
    judged_outcome: Float[np.ndarray, "band origin farm"]  # the outcome that `misses` is for
    to_potential: Float[np.ndarray, "band origin farm"]  # the factor on an outcome; NaN for a farm that was in a state

    @classmethod
    def blank(cls, *shape: int) -> "_Probes":
        def zeros(*more: int) -> np.ndarray:
            return np.zeros(shape + more, np.float32)

        return cls(zeros(), zeros(len(KNOTS)), zeros(len(LOADS)), zeros(len(KNOTS)), zeros() + np.nan, zeros())

    def of(self, origins: slice) -> "_Probes":
        """Views, through which the probes can be changed."""
        return _Probes(*(values[:, origins] for values in self))


class ErrorTracker:
    """Works out a model's recent errors on one fleet, and keeps its probes for the next call."""

    def __init__(
        self,
        model: ModelOutput,
        steps: Sequence[Step],
        horizon: int,
        until: int,
        farms: int,
        groups: GroupDrift | None = None,
    ):
        steps = [step for step in steps if step.on]
        self._model = model
        self._until = until
        self._groups = groups
        self._is_needed = any(step.reads_recent_errors for step in steps)
        self._steps = steps
        self._leads = _middle_leads(horizon)
        self._expected_below = _expected_below(steps, bands=len(self._leads))
        self._origins = np.empty(0, int)
        self._probes = _Probes.blank(len(self._leads), 0, farms)

    def for_days_of(self, fleet: Fleet, origins: np.ndarray, known_by: int | None = None) -> DailyErrors:
        """An earlier `known_by` gives a provisional result, whose probes then make the real one quick."""
        days = np.unique(origins // DAY * DAY)
        if self._is_needed:
            lattice = _lattice(fleet, days, self._until)
            self._probe(fleet, lattice if known_by is None else lattice[lattice <= known_by])
        by_day = [self._on_day(fleet, day) for day in days]
        return DailyErrors(days, RecentErrors(*map(np.array, zip(*by_day, strict=True))))

    def forget(self, since: int) -> None:
        """What was known from `since` onwards has changed."""
        kept = slice(np.searchsorted(self._origins, since))
        self._origins = self._origins[kept]
        self._probes = self._probes.of(kept)

    def _probe(self, fleet: Fleet, origins: np.ndarray) -> None:
        """Hold the probes from these origins and no others, making only those that are missing."""
        if np.array_equal(origins, self._origins):
            return
        probes = _Probes.blank(len(self._leads), len(origins), len(fleet.names))
        is_held = np.isin(origins, self._origins)
        is_still_wanted = np.isin(self._origins, origins)
        for new, old in zip(probes, self._probes, strict=True):
            new[:, is_held] = old[:, is_still_wanted]
        missing = np.flatnonzero(~is_held)

        def forecast(batch: slice) -> None:
            index = missing[batch]
            shown = restored(self._steps, fleet.as_of(origins[index]))
            mean, knots = self._model(shown, self._leads)
            probes.to_potential[:, index] = math.prod(step.to_potential(shown) for step in self._steps)
            probes.mean[:, index] = mean
            probes.knots[:, index] = knots
            probes.load_weights[:, index] = load_weights(mean)

        parallel.each(forecast, batches_of_origins(len(missing), len(self._leads), len(fleet.names)))
        self._origins = origins
        self._probes = probes

    def _on_day(self, fleet: Fleet, day: int) -> RecentErrors:
        remembered = slice(*np.searchsorted(self._origins, [day - MEMORY, day], "right"))
        origins = self._origins[remembered]
        probes = self._probes.of(remembered)
        outcome = np.empty_like(probes.mean)
        if len(origins):
            outcome = fleet.potential(origins + self._leads * fleet.step, until=day) * probes.to_potential
        age = day - origins[:, None]
        self._judge(probes, outcome)

        weight = ~np.isnan(outcome) * (1 - age / MEMORY).astype(np.float32)
        weights = (weight[..., None] * probes.load_weights).transpose(0, 2, 3, 1)  # (band, farm, load, origin)
        totals = weights @ probes.misses.swapaxes(1, 2)
        recent = from_misses(totals, counts=weights.sum(-1))
        if self._groups is None:
            return recent
        by_age = 1 - (day - origins) / MEMORY
        of_farms = RememberedProbes(origins, self._leads, probes.mean, probes.knots, outcome, by_age)
        return recent._replace(group_drift=self._groups(fleet, of_farms, recent))

    def _judge(self, probes: _Probes, outcome: np.ndarray) -> None:
        """Bring `misses` up to date, in place. On most days only a few outcomes are new or corrected."""
        changed = np.nonzero((outcome != probes.judged_outcome) & ~np.isnan(outcome))
        band, _, _ = changed
        was_below = quantiles.is_below(quantiles.rank_of(outcome[changed], probes.knots[changed]))
        expected = np.einsum("pl,plk->pk", probes.load_weights[changed], self._expected_below[band])
        probes.misses[changed] = was_below - expected
        probes.judged_outcome[changed] = outcome[changed]


def _middle_leads(horizon: int) -> Leads:
    """A lead in the middle of each band. The last band may run on for days, so only its start counts."""
    bands = lead_bands(horizon)
    middles = [np.flatnonzero(bands == band)[: 2**band].mean() + 1 for band in np.unique(bands)]
    return np.array(middles, int)[:, None]


def _expected_below(steps: Sequence[Step], bands: int) -> Float[np.ndarray, "band load knot"]:
    """How often outcomes fell below each knot out of fold or, without calibration, should do."""
    for step in steps:
        if isinstance(step, Calibration):
            return step.below.astype(np.float32)
    return np.broadcast_to(KNOTS, (bands, len(LOADS), len(KNOTS)))


def _lattice(fleet: Fleet, days: np.ndarray, until: int) -> Int[np.ndarray, " origin"]:
    """The lattice's origins since training that some day remembers."""
    first, last = days[0] - MEMORY, days[-1] + fleet.step
    ticks = np.arange(first // LATTICE, last // LATTICE + 1) * LATTICE
    origins = np.unique(ticks - (ticks - fleet.grid.phase) % fleet.step)
    origins = origins[(origins >= until) & (origins < days[-1])]
    next_day = days[np.searchsorted(days, origins)]
    return origins[origins > next_day - MEMORY]
