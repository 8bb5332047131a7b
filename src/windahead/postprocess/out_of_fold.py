"""Forecasts of the past by models that had not trained on it. Uncertainty is learnt from these errors."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float

from windahead import parallel
from windahead.fleet.task import Task
from windahead.models.base import Fit
from windahead.models.quantiles import probability
from windahead.progress import bar

_ROWS, _FEWEST_PATHS, _MOST_PATHS = 600_000, 48, 768
ROWS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Rehearsal:
    """Whole paths over leads and farms. `unseen` marks the targets that lay in the fold which the model held out."""

    mean: Float[np.ndarray, "lead path farm"]
    outcome: Float[np.ndarray, "lead path farm"]
    probability: Float[np.ndarray, "2 lead path farm"] | None
    unseen: Bool[np.ndarray, "lead path"]


def forecast_batches(origins: int, leads: int, farms: int) -> list[slice]:
    """Batches of origins of about ROWS_AT_ONCE rows. A large fleet is read a cohort at a time, so it counts as 64."""
    most = max(ROWS_AT_ONCE // (leads * min(farms, 64)), 1)
    count = -(-origins // most)
    return parallel.batches(origins, -(-origins // max(count + count % 2 * (count > 1), 1)))  # even, for two cores


def rehearse(fit: Fit, task: Task) -> Rehearsal:
    rng, leads = task.rng("rehearsal"), np.arange(1, task.horizon + 1)[:, None]
    rows = task.horizon * len(task.history.farms)
    paths = int(np.clip(_ROWS // rows, _FEWEST_PATHS, _MOST_PATHS)) // len(fit.blind)
    jobs = []
    for fold in range(len(fit.blind)):
        inside = np.flatnonzero(task.folds == fold)
        inside = inside[((np.arange(paths) + rng.random(paths)) * len(inside) / paths).astype(int)]
        ahead = np.where(np.arange(paths) % 2, 1, rng.integers(1, task.horizon + 1, paths))
        known = task.history.at((inside - ahead).clip(0))
        jobs += [(fold, known.at(part)) for part in parallel.batches(paths, ROWS_AT_ONCE // rows)]

    def run(job: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]:
        fold, known = jobs[job]
        said, (outcome, folds) = fit.blind[fold].predict(known, leads), task.continued(known, leads)
        chance = None if said.quantiles is None else probability(said.quantiles, outcome)
        advance(1)
        return said.mean.clip(0, 1), outcome, chance, folds == fold

    with bar("Measuring held-out errors", len(jobs)) as advance:
        mean, outcome, chance, unseen = zip(*parallel.each(run, range(len(jobs))), strict=True)
    chances = None if chance[0] is None else np.concatenate(chance, 2)
    return Rehearsal(np.concatenate(mean, 1), np.concatenate(outcome, 1), chances, np.concatenate(unseen, 1))
