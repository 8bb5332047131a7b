"""Rerunning the papers' comparisons."""

from windahead.api.backtests import backtest
from windahead.evaluation.papers.catalogue import paper_named
from windahead.evaluation.papers.claims import Reproduction
from windahead.features.clustering.given import Grouping
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import arguments
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.report.folder import CLAIMS_FILES, write_claims


def reproduce(
    paper: str,
    fleet: FleetLike | None = None,
    *,
    quick: bool = False,
    start: Instant | None = None,
    end: Instant | None = None,
    clusters: Grouping = "auto",
    preset: str | None = None,
    settings: arguments.Values = None,
    seed: int = 0,
    out: PathLike | None = None,
) -> Reproduction:
    """Rerun a paper's comparisons, and set its claims beside our results.

    Args:
        paper: "stan" for the cluster paper, or "msin" for the multi-step Informer paper.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`. By default a simulated one, which backs no
            claim.
        quick: Whether to train only briefly, which shows that everything runs and settles nothing.
        start: The first origin, and the cut-off of the first training. The default depends on the paper.
        end: The last origin.
        clusters: "auto", a number of clusters, "region", or a table with the columns `farm` and `cluster`.
        preset: A named set of settings, such as "paper".
        settings: Values by the names that `models` lists. A key like "msin.steps" is for one model.
        seed: The same seed gives the same numbers.
        out: A folder for the backtest's files, with claims.csv and rmse.csv.

    Returns:
        The claims with their verdicts, each model's RMSE as a share of capacity, and the backtest behind them.
    """
    chosen = paper_named(paper)
    arguments.check_seed(seed)
    folder = outputs.folder_for(out, CLAIMS_FILES)
    loaded = load_fleet(chosen.simulated_fleet(seed) if fleet is None else fleet)
    experiment = chosen.experiment(loaded, quick)
    result = backtest(
        loaded,
        experiment.horizon,
        model=experiment.models,
        start=start or experiment.start,
        end=end or None,
        every=experiment.every,
        refit=experiment.refit,
        clusters=clusters,
        preset=preset,
        settings={**experiment.settings, **(settings or {})},
        seed=seed,
        out=out,
    )
    reproduction = chosen.judge(result)
    if folder:
        write_claims(reproduction, folder)
    return reproduction
