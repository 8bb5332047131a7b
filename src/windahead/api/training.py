"""Training, and what goes into it."""

from typing import Any

import numpy as np
import polars as pl

from windahead import clock, files, remote
from windahead.errors import InputError
from windahead.features.clustering.clusters import Clusters
from windahead.features.clustering.given import Grouping
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.task import Task
from windahead.forecasting import arguments, notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import save_model
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.registry import MODELS, model_class
from windahead.products.schedule import Gate
from windahead.progress import log


def train(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    gate: str | None = None,
    model: Any = None,
    until: Instant | None = None,
    clusters: Grouping = "auto",
    cluster_method: str = "fuzzy",
    preset: str | None = None,
    settings: arguments.Values = None,
    tuned: PathLike | None = None,
    seed: int = 0,
    weather: bool = True,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Forecaster:
    """Train a model (fleetnet, another by name, or a scikit-learn regressor) on what had arrived by `until`, or on all.

    The horizon is 4 hours unless it is given, or `gate` (like "12:00") asks for the whole of the next day.
    With `out`, save it there, and its settings beside it as `<out>.settings.json`. If training is interrupted, the same
    call resumes it from `<out>.checkpoints`. `ray` is the address of a Ray cluster to spread the networks over.
    """
    path = None if out is None else outputs.file_for(out, "model")
    beside = path and outputs.file_for(path.with_name(f"{path.name}.settings.json"), "settings")
    (recipe, *others), _ = arguments.asked_for(model, preset, settings, tuned)
    if others:
        raise InputError("train takes one model. To compare several, use backtest.")
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed, gate)
    with remote.cluster(ray), files.checkpoints_beside(path) as checkpoints:
        task = Task.of(loaded, steps, arguments.cutoff(loaded, until), seed, checkpoints)
        closure = None if gate is None else Gate.of(gate, loaded.local_zone("--gate"))
        closures = [closure.closes(day) for day in closure.days(task.times[0], task.times[-1])] if closure else []
        notices.about_reach(loaded, np.array(closures or task.times), steps)
        trained = Forecaster.fit(recipe, task, Clusters.fit(task, clusters, cluster_method))
        if path and beside:
            save_model(trained, path)
            more = {"until": clock.show(task.until), "clusters": str(clusters), "cluster_method": cluster_method}
            with files.staged(beside) as draft:
                files.write_json(arguments.describe(loaded, [recipe], steps, seed, **more), draft)
    return trained


def clusters(
    fleet: FleetLike,
    clusters: Grouping = "auto",
    *,
    method: str = "fuzzy",
    until: Instant | None = None,
    seed: int = 0,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """Group a fleet's farms: a row for each, with its cluster, its memberships and its fluctuation statistics.

    `clusters` is "auto", a count, "region", or a file, frame or mapping from farm to cluster. `method` is "fuzzy",
    "kmeans" or "physics".
    """
    path, loaded = outputs.table_for(out, "clusters"), load_fleet(fleet)
    arguments.check_seed(seed)
    found = Clusters.fit(Task.of(loaded, 1, arguments.cutoff(loaded, until), seed), clusters, method)
    if "speed_mean" not in found.statistics:
        log.warning("The fleet has no wind speed, so only the three statistics of power are used.")
    if method == "physics" and loaded.farms["latitude"].has_nulls():
        log.warning("Some or all farms have no coordinates, so lagged correlation stands in for their location.")
    if len(found.validity) > 1:
        tried = ", ".join(f"{count}: {index:.3f}" for count, index in found.validity.items())
        log.info(f"The Xie-Beni index by number of clusters, of which the lowest wins: {tried}.")
    return files.also_written(loaded.labelled(found.table(loaded)), path)


def models() -> pl.DataFrame:
    """The built-in models: a row for each, with its settings' defaults and meanings, and its presets."""
    rows = []
    for name in MODELS:
        kind = model_class(name)
        fields = kind.settings_type.model_fields.items()
        settings = [{"name": key, "default": str(field.default), "meaning": field.description} for key, field in fields]
        named = {preset: values.items() for preset, values in kind.settings_type.presets.items() if values}
        presets = [f"{preset}: {' '.join(f'{key}={value}' for key, value in pairs)}" for preset, pairs in named.items()]
        rows.append(
            {"model": name, "about": str(kind.__doc__).splitlines()[0], "settings": settings, "presets": presets}
        )
    return pl.DataFrame(rows)
