"""A backtest's jobs: for each model and each refit, a training and the forecasts that follow it."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from jaxtyping import Int

from windahead import remote
from windahead.errors import InputError
from windahead.evaluation.joint import JointScores, JointTally
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model, write_model
from windahead.models.base import FittedModel
from windahead.models.nn import checkpoint
from windahead.models.recipes import Recipe
from windahead.products.scenarios import Ramp
from windahead.products.table import Forecasts
from windahead.progress import log


@dataclass(frozen=True)
class Job:
    """The model trains on what had arrived by the first origin, unless it is `trained` already."""

    recipe: Recipe
    origins: Int[np.ndarray, " origin"]
    ramp: Ramp | None  # if scenarios are to be scored
    earlier: FittedModel | None = None  # to start from
    trained: Forecaster | None = None


@dataclass(frozen=True)
class Part:
    model: Forecaster
    forecasts: Forecasts
    joint: JointTally | None


@dataclass
class Common:
    """What all jobs share. `task` is that of the last refit, which the next job may well be of too."""

    task: Task
    clusters: Clusters
    percents: Sequence[float]
    scenarios: int


def _do(common: Common, job: Job) -> Part:
    task, until = common.task, int(job.origins[0])
    fleet = task.history.fleet
    if not job.trained and task.until != until:
        common.task = task = Task.of(fleet, task.horizon, until, task.seed, task.checkpoints)
    model = job.trained or Forecaster.fit(job.recipe, task, common.clusters, job.earlier)
    if job.ramp is None:
        return Part(model, model.predict(fleet, job.origins, common.percents), None)
    joint = JointScores(model, fleet, common.scenarios, job.ramp)
    return Part(model, model.predict(fleet, job.origins, common.percents, joint.add), joint.tally)


@dataclass
class _Shelf:
    """The finished models of a long backtest, in files named after all that they depend on."""

    folder: Path | None
    common: Common
    first: int  # the first cut-off, whose model a refit may start from
    opened: float = field(default_factory=time.monotonic)

    @cached_property
    def _basis(self) -> str:
        task, clusters = self.common.task, self.common.clusters
        data = task.history.fleet.fingerprint()
        return (
            f"{version('windahead')} {data} {task.horizon} {task.seed} {clusters.names} {clusters.memberships.tolist()}"
        )

    def _path(self, folder: Path, job: Job) -> Path:
        about = f"{self._basis} {job.recipe} {job.origins[0]} {job.earlier and self.first}"
        return folder / f"{hashlib.sha256(about.encode()).hexdigest()[:24]}.fit"

    def resumed(self, job: Job) -> Job:
        with suppress(InputError):
            if self.folder and self.folder.is_dir():
                return replace(job, trained=load_model(self._path(self.folder, job)))
        return job

    def keep(self, job: Job, model: Forecaster) -> None:
        """A user's regressor is not kept, since its description may not tell it from another."""
        long = time.monotonic() - self.opened >= checkpoint.EVERY_SECONDS
        if self.folder and (long or self.folder.is_dir()) and not job.trained and job.recipe.is_built_in:
            write_model(model, self._path(self.folder, job))


def parts(common: Common, jobs: list[Job], afresh: bool) -> Iterator[tuple[int, Part]]:
    """Each job's number and result, in any order. Models that an interrupted run had finished are not trained again.

    Unless `afresh`, a refit starts from its recipe's first model if it can, so refits can still run at once.
    """
    first, earlier = common.task.until, dict[str, FittedModel]()
    shelf = _Shelf(common.task.checkpoints, common, first)
    if remote.workers():
        common = replace(common, task=replace(common.task, checkpoints=None))
    warm = {job.recipe.name for job in jobs if job.recipe.starts_warm and not afresh}
    opening = sum(job.origins[0] == first for job in jobs) if warm else 0
    for start, wave in ((0, jobs[:opening]), (opening, jobs[opening:])):
        wave = [shelf.resumed(replace(job, earlier=earlier.get(job.recipe.name))) for job in wave]
        if done := sum(job.trained is not None for job in wave):
            log.info(f"Resuming the backtest, with {done} models that had been trained.")
        for number, part in remote.spread(_do, common, wave, "Training and forecasting"):
            shelf.keep(wave[number], part.model)
            if part.model.name in warm:
                earlier.setdefault(part.model.name, part.model.model)
            yield start + number, part
