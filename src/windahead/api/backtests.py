"""Scoring models on the past."""

from windahead import clock, files, remote
from windahead.evaluation import runner
from windahead.evaluation.arrangement import BacktestRequest, arrange
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.rivals import Rivals
from windahead.evaluation.scores import Thresholds
from windahead.evaluation.timetable import DEFAULT_EVERY
from windahead.features.clustering.given import Grouping
from windahead.features.own import FeaturesLike
from windahead.files import PathLike
from windahead.fleet.load import FleetLike
from windahead.fleet.metering import FarmNames, with_unmetered
from windahead.forecasting import arguments
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.recipes import ModelLike, Values
from windahead.postprocess.chain import StepNames
from windahead.products.percents import DECILES, Percents, parse_percents
from windahead.products.schedule import Prices
from windahead.report.folder import BACKTEST_FILES, write_backtest


def backtest(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    gate: str | None = None,
    model: ModelLike | None = None,
    start: Instant | None = None,
    end: Instant | None = None,
    every: clock.Duration = DEFAULT_EVERY,
    refit: clock.Duration | None = None,
    afresh: bool = False,
    quantiles: Percents = DECILES,
    qualified: float = Thresholds.qualified,
    extreme: float = Thresholds.extreme,
    band: float = Thresholds.band,
    scenarios: int = 0,
    ramp_size: float = 0.2,
    ramp_within: clock.Duration | None = None,
    shortfall: float = 1.0,
    surplus: float = 1.0,
    rivals: Rivals = None,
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
) -> Backtest:
    """Forecast from past origins, each with only what had arrived by then, and score the forecasts.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        horizon: How far ahead to forecast, like "10m" or "2d". By default 4 hours.
        gate: In place of a horizon, the local time like "12:00" by which the next day's schedule is due. The origins
            are then its closures, and the schedule's cost is worked out.
        model: One model, a list of them, or a mapping from labels to models. By default "fleetnet". Persistence is
            always scored too.
        start: The first origin, and the cut-off of the first training. By default the origins span the last fifth of
            the history. A time without a zone is in the fleet's.
        end: The last origin.
        every: The time between origins. 7 hours visits every hour of the day.
        refit: The time between trainings, like "1mo". By default each model trains once.
        afresh: Whether each refit starts from nothing, as `train` does, and not from the first model.
        quantiles: Percents from 0.1 to 99.9, as numbers or like "5,50,95", "1:99" or "0.1%". Bare numbers that are
            all below 1 are probabilities.
        qualified: The largest error that qualifies, as a share of capacity.
        extreme: Errors beyond this share of capacity are extreme.
        band: Deviations beyond this share of the available capacity are charged.
        scenarios: How many joint paths to draw at each origin, to score them and ramp warnings. 0 draws none.
        ramp_size: The change that is a ramp, as a share of capacity.
        ramp_within: The time within which that change counts. By default an hour, or a step if that is longer.
        shortfall: With a gate, the cost of each MWh delivered short of the schedule.
        surplus: With a gate, the cost of each MWh delivered beyond the schedule.
        rivals: Others' forecasts to score, with the columns `time`, `farm`, `power_mw` and maybe `issued_at`: a file,
            a list of files, or a mapping from names to files or frames.
        features: Features of your own: functions (see `feature`), or the names of their entry points.
        skip: The steps after the model to switch off, in a list or like "bias,states".
        unmetered: Farms whose readings the models must not see, as if `metered` were false: a list, or like "A,B".
            They are still scored.
        clusters: "auto", a number of clusters, "region", or a table with the columns `farm` and `cluster`.
        cluster_method: "fuzzy", "kmeans" or "physics".
        preset: A named set of settings, such as "fast".
        settings: Values by the names that `models` lists. A key like "lightgbm.rounds" is for one model.
        tuned: A folder that `tune` wrote, whose model and settings to take.
        seed: The same seed gives the same numbers.
        weather: False leaves the fleet's weather unread.
        ray: The address of a Ray cluster to spread the work over: "HOST:PORT" or "auto".
        out: A folder for report.html, forecasts.parquet, scores.csv, settings.json and the other tables. With it, the
            same call resumes an interrupted run.

    Returns:
        The forecasts, in MW, and their scores, as shares of capacity.
    """
    folder = outputs.folder_for(out, BACKTEST_FILES)
    recipes, tuned_until = arguments.asked_for(model, preset, settings, tuned, features, skip)
    request = BacktestRequest(
        recipes=recipes,
        tuned_until=tuned_until,
        gate=gate,
        start=start,
        end=end,
        every=every,
        refit=refit,
        afresh=afresh,
        percents=parse_percents(quantiles),
        thresholds=Thresholds(qualified, extreme, band),
        scenarios=scenarios,
        ramp_size=ramp_size,
        ramp_within=ramp_within,
        prices=Prices(shortfall, surplus),
        rivals=rivals,
        clusters=clusters,
        cluster_method=cluster_method,
        seed=seed,
    )
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed, gate)
    loaded = with_unmetered(loaded, unmetered)
    arrangement = arrange(request, loaded, steps)
    with remote.cluster(ray), files.checkpoints_beside(folder) as checkpoints:
        result = runner.run(arrangement, checkpoints)
        if folder:
            write_backtest(result, folder)
    return result
