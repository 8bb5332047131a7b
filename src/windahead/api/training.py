"""Training, and what goes into it."""

import polars as pl

from windahead import clock, files
from windahead.features.clustering.given import Grouping
from windahead.features.own import FeaturesLike
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.metering import FarmNames, with_unmetered
from windahead.forecasting import arguments, feature_frames, notices, training
from windahead.forecasting.feature_frames import Origins
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.preparing import ForecasterLike
from windahead.frames import ClusterTable, FeatureTable
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.listing import model_table
from windahead.models.recipes import ModelLike, Values
from windahead.postprocess.chain import StepNames


def train(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    gate: str | None = None,
    model: ModelLike | None = None,
    until: Instant | None = None,
    features: FeaturesLike = None,
    skip: StepNames = None,
    unmetered: FarmNames = None,
    clusters: Grouping = "auto",
    cluster_method: str = "fuzzy",
    preset: str | None = None,
    settings: Values = None,
    tuned: PathLike | None = None,
    seed: int = 0,
    weather: bool = True,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Forecaster:
    """Train a model on a fleet's history.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        horizon: How far ahead to forecast, like "10m" or "2d". By default 4 hours.
        gate: In place of a horizon, a local time like "12:00", from which to forecast the whole of the next day.
        model: A name that `models` lists, a scikit-learn regressor, or a class or instance that follows `Model`. By
            default "fleetnet".
        until: Use only what had arrived by then. By default, all. A time without a zone is in the fleet's.
        features: Features of your own: functions (see `feature`), or the names of their entry points.
        skip: The steps after the model to switch off, in a list or like "bias,states".
        unmetered: Farms whose readings the models must not see, as if `metered` were false: a list, or like "A,B".
            The model goes on ignoring those readings when it forecasts.
        clusters: "auto", a number of clusters, "region", or a table with the columns `farm` and `cluster`.
        cluster_method: "fuzzy", "kmeans" or "physics".
        preset: A named set of settings, such as "fast".
        settings: Values by the names that `models` lists.
        tuned: A folder that `tune` wrote, whose model and settings to take.
        seed: The same seed gives the same numbers.
        weather: False leaves the fleet's weather unread.
        ray: The address of a Ray cluster to spread the networks over: "HOST:PORT" or "auto".
        out: A file to save the model in, with its settings beside it as `<out>.settings.json`. With it, the same call
            resumes an interrupted training from `<out>.checkpoints`.

    Returns:
        The trained model.
    """
    path = training.model_path(out)
    recipes, tuned_until = arguments.asked_for(model, preset, settings, tuned, features, skip)
    recipe = training.only_recipe(recipes)
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed, gate)
    loaded = with_unmetered(loaded, unmetered)
    cutoff = arguments.cutoff(loaded, until)
    notices.about_tuning(tuned_until, cutoff)
    return training.Training(recipe, loaded, steps, gate, cutoff, clusters, cluster_method, seed).run(ray, path)


def features(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    model: ForecasterLike | None = None,
    at: Origins = None,
    features: FeaturesLike = None,
    weather: bool = True,
    out: PathLike | None = None,
) -> FeatureTable:
    """The named features that models read, each as it was known at its origin.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        horizon: How far ahead the rows reach, like "10m" or "2d". By default 4 hours.
        model: A trained model or its file, in place of `horizon` and `features`, to see just what it reads. Without
            one, power curves are learnt from what had arrived by the first origin.
        at: The origin, or a list of them: times, or "now". By default the latest measurement.
        features: Features of your own to add: functions (see `feature`), or the names of their entry points.
        weather: False leaves the fleet's weather unread. A trained model reads what it was trained with.
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each `origin`, `farm` and `time`, with a column for each feature. Its `meanings` gives their units.
    """
    path = outputs.table_for(out, "features")
    if model is None:
        table = feature_frames.of_new_model(fleet, horizon, at, features, weather)
    else:
        feature_frames.refuse_beside_a_model(horizon=horizon, features=features)
        table = feature_frames.of_trained_model(model, fleet, at)
    return files.also_written(table, path)


def clusters(
    fleet: FleetLike,
    clusters: Grouping = "auto",
    *,
    method: str = "fuzzy",
    until: Instant | None = None,
    seed: int = 0,
    out: PathLike | None = None,
) -> ClusterTable:
    """Group a fleet's farms by how their wind and power fluctuate.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        clusters: "auto", a number of clusters, "region", or a file, frame or mapping from farm to cluster.
        method: "fuzzy" (c-means), "kmeans", or "physics" (with location and lagged correlation).
        until: Use only what had arrived by then. By default, all.
        seed: The same seed gives the same clusters.
        out: A file to write the table to as well, which `clusters=` takes back: .parquet, .csv or .xlsx.

    Returns:
        A row for each farm, with its cluster, its memberships from 0 to 1, and its fluctuation statistics.
    """
    path = outputs.table_for(out, "clusters")
    table = training.cluster_table(load_fleet(fleet), clusters, method, until, seed)
    return files.also_written(ClusterTable(table), path)


def models() -> pl.DataFrame:
    """List the built-in models, and those that are installed under the entry point `windahead.models`.

    Returns:
        A row for each, with `model`, `about`, its `settings` with their defaults and meanings, and its `presets`.
    """
    return model_table()
