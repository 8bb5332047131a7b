"""Searching a model's settings."""

from functools import partial

from windahead import clock
from windahead.evaluation.search import Search, Space
from windahead.evaluation.tuning import FILES, Tuning, run_search
from windahead.features.own import FeaturesLike
from windahead.files import PathLike
from windahead.fleet.load import FleetLike
from windahead.forecasting import arguments
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.recipes import ModelLike, Values, recipes
from windahead.models.registry import DEFAULT
from windahead.postprocess.chain import StepNames, step_names


def tune(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    model: ModelLike = DEFAULT,
    search: Space | str | None = None,
    trials: int = 20,
    until: Instant | None = None,
    score: str = "farm_rmse",
    features: FeaturesLike = None,
    skip: StepNames = None,
    preset: str | None = None,
    settings: Values = None,
    seed: int = 0,
    weather: bool = True,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Tuning:
    """Search a model's settings, by backtests on the last quarter of what had arrived by `until`.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        horizon: How far ahead to forecast, like "10m" or "2d". By default 4 hours.
        model: The one model whose settings to search.
        search: The values to try for each setting, like `{"rounds": [100, 300]}`. By default the model's own space;
            "paper" is the Informer paper's grid.
        trials: How many to run in all, with those of earlier calls that had the same `out`.
        until: Where the test period starts; nothing that arrived later is seen. By default, where a default backtest
            begins.
        score: What to lower: "farm_rmse", "farm_pinball", "total_rmse" or "total_pinball".
        features: Features of your own: functions (see `feature`), or the names of their entry points.
        skip: The steps after the model to switch off, in a list or like "bias,states".
        preset: A named set of settings for every trial, such as "fast".
        settings: Values for every trial, by the names that `models` lists.
        seed: The same seed gives the same numbers.
        weather: False leaves the fleet's weather unread.
        ray: The address of a Ray cluster, "HOST:PORT" or "auto", on which as many trials run at once as it has cores.
        out: A folder for the study, trials.csv and best.json, which `train` and `backtest` take as `tuned`. With it,
            the same call resumes an interrupted search.

    Returns:
        The best settings, and every trial with its score as a share of capacity.
    """
    folder = outputs.folder_for(out, FILES)
    make_recipes = partial(recipes, model, preset, features=features, skip=step_names(skip))
    checked = Search.of(make_recipes, settings, search, trials, score)
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed)
    return run_search(checked, loaded, steps, until, seed, ray, folder)
