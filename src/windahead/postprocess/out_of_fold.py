"""Forecasts of the past by stand-ins that had not trained on it. Uncertainty is learnt from their errors."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays, parallel
from windahead.features.leads import lead_bands
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models import quantiles
from windahead.models.base import Fit, Leads, all_leads
from windahead.models.quantiles import Rank
from windahead.models.spread import Spread
from windahead.postprocess.batching import ROWS_AT_ONCE
from windahead.postprocess.no_weather import lacks_weather
from windahead.progress import bar

_ROWS = 600_000  # (lead, path, farm) in all, if the bounds below allow
_FEWEST_PATHS, _MOST_PATHS = 48, 768


@dataclass(frozen=True)
class OutOfFold:
    """Paths, each a whole forecast over leads and farms from one origin. Power is a share of capacity."""

    origins: Int[np.ndarray, " path"]
    mean: Float[np.ndarray, "lead path farm"]
    outcome: Float[np.ndarray, "lead path farm"]  # NaN where there is no target
    rank: Rank  # of each outcome in its forecast
    unseen: Bool[np.ndarray, "lead path"]  # whether the target lay in the fold that its stand-in held out
    spread: Spread | None  # the quantiles that these errors give a model that has none of its own
    knots: Float[np.ndarray, "lead path farm knot"]  # in half precision, to save memory
    any_outcome: Float[np.ndarray, "lead path farm"]  # also in a spell that began after the origin
    no_weather: Bool[np.ndarray, "lead path"]

    def unseen_outcome(self, leads: Int[np.ndarray, " lead"]) -> Float[np.ndarray, "lead path farm"]:
        """`any_outcome` at some places among the leads, and NaN where the stand-in had trained on it."""
        return np.where(self.unseen[leads, :, None], self.any_outcome[leads], np.nan)

    def telling_leads(self, in_a_band: int) -> Int[np.ndarray, " lead"]:
        """The places of up to so many leads from each band, spread evenly over it."""
        bands = lead_bands(len(self.mean))
        chosen = []
        for band in np.unique(bands):
            leads = np.flatnonzero(bands == band)
            parts = np.array_split(leads, min(in_a_band, len(leads)))
            chosen += [part[len(part) // 2] for part in parts]
        return np.array(chosen)


class _Part(NamedTuple):
    mean: np.ndarray
    outcome: np.ndarray
    unseen: np.ndarray
    rank: Rank | None
    knots: np.ndarray | None


def out_of_fold(fit: Fit, task: Task) -> OutOfFold:
    task = replace(task, held_out_from=fit.held_out_from)
    leads = all_leads(task.horizon)
    jobs = _draw_origins(fit, task)

    def forecast(job: tuple[int, Known]) -> _Part:
        fold, known = job
        prediction = fit.stand_ins[fold].predict(known, leads)
        outcome, folds = task.outcomes_with_spells(known, leads)
        advance(1)
        part = _Part(prediction.mean.clip(0, 1), outcome, folds == fold, rank=None, knots=None)
        return part if prediction.quantiles is None else _with_knots(part, prediction.quantiles)

    with bar("Measuring out-of-fold errors", len(jobs)) as advance:
        parts = parallel.each(forecast, jobs)
    mean = np.concatenate([part.mean for part in parts], 1)
    outcome = np.concatenate([part.outcome for part in parts], 1)
    unseen = np.concatenate([part.unseen for part in parts], 1)

    spread = None
    if parts[0].knots is None:
        spread = Spread.fit(mean, outcome, unseen)
        parts = [_with_knots(part, spread.about(part.mean, leads)) for part in parts]
    rank = Rank(*np.concatenate([part.rank for part in parts if part.rank is not None], 2))
    knots = np.concatenate([part.knots for part in parts if part.knots is not None], 1)
    origins = np.concatenate([known.origins for _, known in jobs])
    known = replace(task.history, origins=origins)
    any_outcome = arrays.fill(outcome, _spell_readings(task, known, leads))
    return OutOfFold(origins, mean, outcome, rank, unseen, spread, knots, any_outcome, lacks_weather(known, leads))


def _with_knots(part: _Part, knots: Float[np.ndarray, "lead path farm knot"]) -> _Part:
    return part._replace(rank=quantiles.rank_of(part.outcome, knots), knots=knots.clip(0, 1).astype(np.float16))


def _spell_readings(task: Task, known: Known, leads: Leads) -> np.ndarray | float:
    """The readings that training sets aside as likely outages and the like, and NaN for the rest."""
    if task.spells is None:
        return np.nan
    of_spells = replace(task, targets=task.spells)
    return of_spells.outcomes(known, leads).power


def _draw_origins(fit: Fit, task: Task) -> list[tuple[int, Known]]:
    """For each stand-in, batches of origins whose forecasts reach into its fold.

    Half start just before a stamp of the fold, and half up to a horizon before it, so that all leads are covered.
    """
    rng = task.rng("out of fold")
    rows_in_a_path = task.horizon * len(task.history.farms)
    paths_in_all = int(np.clip(_ROWS // rows_in_a_path, _FEWEST_PATHS, fit.most_paths or _MOST_PATHS))
    paths = paths_in_all // len(fit.stand_ins)
    jobs = []
    for fold in range(len(fit.stand_ins)):
        in_fold = np.flatnonzero(task.folds == fold)
        evenly = (np.arange(paths) + rng.random(paths)) * len(in_fold) / paths
        targets = in_fold[evenly.astype(int)]
        steps_before = np.where(np.arange(paths) % 2, 1, rng.integers(1, task.horizon + 1, paths))
        known = task.history.at((targets - steps_before).clip(0))
        jobs += [(fold, known.at(part)) for part in parallel.batches(paths, ROWS_AT_ONCE // rows_in_a_path)]
    return jobs
