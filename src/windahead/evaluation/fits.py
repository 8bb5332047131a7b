"""A backtest's jobs: for each model and each refit, a training and the forecasts that follow it."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jaxtyping import Int

from windahead import remote
from windahead.errors import WindaheadError
from windahead.evaluation.joint import JointScores, JointTally
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model, write_model
from windahead.models.base import FittedModel
from windahead.models.nn import checkpoint
from windahead.models.recipes import Recipe
from windahead.notice import Notice
from windahead.products.distributions import Distributions
from windahead.products.scenarios import Ramp
from windahead.products.table import Forecasts
from windahead.progress import log

_NAME_LENGTH = 24  # hex digits in a saved fit's name, by which `files.checkpoints_beside` knows it


@dataclass(frozen=True)
class FitJob:
    """Train a model on what had arrived by the first of `origins`, and forecast from all of them."""

    recipe: Recipe
    origins: Int[np.ndarray, " origin"]
    ramp: Ramp | None  # None if no scenarios are to be scored
    wants_notices: bool = True
    earlier: FittedModel | None = None  # the model of the first cut-off, if training goes on from it
    trained: Forecaster | None = None  # the model, if an interrupted run had finished it

    @property
    def cutoff(self) -> int:
        return int(self.origins[0])


@dataclass(frozen=True)
class FitResult:
    """What a job gives. `joint` is None if it scored no scenarios."""

    model: Forecaster
    forecasts: Forecasts
    joint: JointTally | None
    notices: dict[int, list[Notice]]  # by origin


@dataclass
class FitInputs:
    """What all jobs share."""

    first_task: Task  # without its targets, since only its cut-off and its folds are needed later
    latest_task: Task  # kept, since the next job often has the same cut-off
    clusters: Clusters
    percents: Sequence[float]
    scenarios: int

    @classmethod
    def starting_with(cls, task: Task, clusters: Clusters, percents: Sequence[float], scenarios: int) -> "FitInputs":
        without_targets = replace(task, targets=task.targets[:0].copy(), spells=None)
        return cls(without_targets, task, clusters, percents, scenarios)

    def task_for(self, job: FitJob) -> Task:
        """What the job's model is to learn.

        Folds move as history grows. A model that goes on from the first one keeps that one's folds, or else its
        out-of-fold forecasts would be of targets that it had trained on.
        """
        task = self.latest_task
        if task.until != job.cutoff:
            task = Task.of(task.history.fleet, task.horizon, job.cutoff, task.seed, task.checkpoints)
            self.latest_task = task
        if job.earlier is None:
            return task
        return task.with_folds_of(self.first_task)


def results(inputs: FitInputs, jobs: list[FitJob], afresh: bool) -> Iterator[tuple[int, FitResult]]:
    """Do the jobs, here or on a Ray cluster. Models that an interrupted run had finished are not trained again.

    Args:
        inputs: What the jobs share.
        jobs: In order of cut-off.
        afresh: Whether every refit starts from nothing. If not, one that can starts from its recipe's first model,
            and not from the one before it, so that refits can still run at once.

    Yields:
        Each job's place in `jobs` and its result, in any order.
    """
    saved = _SavedFits(inputs.first_task, inputs.clusters)
    if remote.workers():  # other machines cannot reach the folder of checkpoints
        inputs = replace(inputs, latest_task=replace(inputs.latest_task, checkpoints=None))

    warm_names = set() if afresh else {job.recipe.name for job in jobs if job.recipe.starts_warm}
    # Warm refits must wait for the first models. Without any, all jobs are in the second wave.
    first_jobs = sum(job.cutoff == inputs.first_task.until for job in jobs) if warm_names else 0
    first_models: dict[str, FittedModel] = {}
    for numbers in (range(first_jobs), range(first_jobs, len(jobs))):
        wave = []
        for number in numbers:
            job = replace(jobs[number], earlier=first_models.get(jobs[number].recipe.name))
            wave.append(replace(job, trained=saved.load(job)))
        finished = sum(job.trained is not None for job in wave)
        if finished:
            log.info(f"Resuming the backtest, with {finished} models that had been trained.")

        for place, result in remote.spread(_fit_and_forecast, inputs, wave, "Training and forecasting"):
            saved.keep(wave[place], result.model)
            if result.model.name in warm_names:
                first_models.setdefault(result.model.name, result.model.model)
            yield numbers[place], result


def _fit_and_forecast(inputs: FitInputs, job: FitJob) -> FitResult:
    fleet = inputs.first_task.history.fleet
    model = job.trained or Forecaster.fit(job.recipe, inputs.task_for(job), inputs.clusters, job.earlier)
    joint = JointScores(model, fleet, inputs.scenarios, job.ramp) if job.ramp else None
    by_origin: dict[int, list[Notice]] = {}

    def look_at(distributions: Distributions) -> None:
        if job.wants_notices:
            by_origin.update(notices.of_forecasts(model, distributions))
        if joint:
            joint.add(distributions)

    forecasts = model.predict(fleet, job.origins, inputs.percents, look_at)
    return FitResult(model, forecasts, joint.tally if joint else None, by_origin)


@dataclass
class _SavedFits:
    """The finished models of a long backtest, among its checkpoints, in files named after all that they depend on."""

    first_task: Task
    clusters: Clusters
    started: float = field(default_factory=time.monotonic)

    def load(self, job: FitJob) -> Forecaster | None:
        """The job's model, if an earlier run saved it and the file is whole."""
        folder = self.first_task.checkpoints
        if folder is None or not folder.is_dir():
            return None
        try:
            return load_model(self._path(folder, job))
        except WindaheadError:
            return None

    def keep(self, job: FitJob, model: Forecaster) -> None:
        """Save a new model, once the run is long enough to have checkpoints.

        A model with a user's code in it is not kept, since its description may not tell it from another.
        """
        folder = self.first_task.checkpoints
        if folder is None or job.trained or not job.recipe.is_built_in:
            return
        is_long = time.monotonic() - self.started >= checkpoint.EVERY_SECONDS
        if is_long or folder.is_dir():
            write_model(model, self._path(folder, job))

    def _path(self, folder: Path, job: FitJob) -> Path:
        started_from = None if job.earlier is None else self.first_task.until
        description = f"{self._shared_description} {job.recipe} {job.cutoff} {started_from}"
        digest = hashlib.sha256(description.encode()).hexdigest()
        return folder / f"{digest[:_NAME_LENGTH]}.fit"

    @cached_property
    def _shared_description(self) -> str:
        task = self.first_task
        data = task.history.fleet.fingerprint()
        clusters = f"{self.clusters.names} {self.clusters.memberships.tolist()}"
        return f"{version('windahead')} {data} {task.horizon} {task.seed} {clusters}"
