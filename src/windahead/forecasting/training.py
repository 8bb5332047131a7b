"""Training one model on a fleet, and saving it with its settings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock, files, remote
from windahead.errors import InputError, typed
from windahead.features.clustering.clusters import Clusters
from windahead.features.clustering.given import Grouping
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.task import Task
from windahead.forecasting import arguments, notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import save_model
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.recipes import Recipe
from windahead.progress import log


@dataclass(frozen=True)
class Training:
    """The checked arguments of `windahead.train`, which describes them. `horizon` is in steps."""

    recipe: Recipe
    fleet: Fleet
    horizon: int
    gate: str | None
    until: int
    clusters: Grouping
    cluster_method: str
    seed: int

    def run(self, ray: str | None, path: Path | None) -> Forecaster:
        with remote.cluster(ray), files.checkpoints_beside(path) as checkpoints:
            task = Task.of(self.fleet, self.horizon, self.until, self.seed, checkpoints)
            notices.about_reach(self.fleet, self._usual_origins(task), self.horizon)
            clusters = Clusters.fit(task, self.clusters, self.cluster_method)
            forecaster = Forecaster.fit(self.recipe, task, clusters)
            if path:
                save_model(forecaster, path)
                self._save_settings(_settings_beside(path))
        return forecaster

    def _usual_origins(self, task: Task) -> Int[np.ndarray, " origin"]:
        """Past origins like those that the model is for: with a gate its closures, and else any."""
        if self.gate is None:
            return task.times
        gate = arguments.gate_of(self.gate, self.fleet)
        closures = [gate.closes(day) for day in gate.days(task.times[0], task.times[-1])]
        return np.array(closures) if closures else task.times

    def _save_settings(self, path: Path) -> None:
        settings = arguments.describe(self.fleet, [self.recipe], self.horizon, self.seed)
        settings["until"] = clock.show(self.until)
        settings["clusters"] = str(self.clusters)
        settings["cluster_method"] = self.cluster_method
        with files.staged(path) as draft:
            files.write_json(settings, draft)


def model_path(out: PathLike | None) -> Path | None:
    """Where to save. It is checked before training, as is the place of the settings, so that no work is lost."""
    if out is None:
        return None
    path = outputs.file_for(out, "model")
    _settings_beside(path)
    return path


def _settings_beside(model: Path) -> Path:
    return outputs.file_for(model.with_name(f"{model.name}.settings.json"), "settings")


def only_recipe(recipes: list[Recipe]) -> Recipe:
    if len(recipes) > 1:
        raise InputError("train takes one model. To compare several, use backtest.", argument=typed("model"))
    return recipes[0]


def cluster_table(fleet: Fleet, grouping: Grouping, method: str, until: Instant | None, seed: int) -> pl.DataFrame:
    """The clusters that training would find. The log says what they rest on."""
    arguments.check_seed(seed)
    task = Task.of(fleet, 1, arguments.cutoff(fleet, until), seed)
    clusters = Clusters.fit(task, grouping, method)
    if "speed_mean" not in clusters.statistics:
        log.warning("The fleet has no wind speed, so only the three statistics of power are used.")
    if method == "physics" and fleet.farms["latitude"].has_nulls():
        log.warning("Some or all farms have no coordinates, so lagged correlation stands in for their location.")
    if len(clusters.validity) > 1:
        tried = ", ".join(f"{count}: {index:.3f}" for count, index in clusters.validity.items())
        log.info(f"The Xie-Beni index by number of clusters, of which the lowest wins: {tried}.")
    return fleet.labelled(clusters.table(fleet))
