"""Rerunning the papers' comparisons."""

from typing import Any

from windahead import files
from windahead.api.backtests import backtest
from windahead.errors import InputError, choices
from windahead.evaluation.papers import msin, stan
from windahead.evaluation.papers.claims import Reproduction
from windahead.features.clustering.clusters import Grouping
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import arguments
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.simulation.fleet import simulate

PAPERS: dict[str, Any] = {"stan": stan, "msin": msin}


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
    """Rerun the comparisons of the paper "stan" or "msin" on a fleet, or on a simulated one.

    `quick` trains briefly, so it shows that everything runs and settles nothing. With `out`, write the backtest there,
    with claims.csv and rmse.csv.
    """
    if (module := PAPERS.get(paper.strip().lower())) is None:
        raise InputError(f"There is no paper '{paper}'. {choices(paper, PAPERS)}")
    arguments.check_seed(seed)
    folder = outputs.folder_for(out, ["claims.csv", "rmse.csv"])
    loaded = load_fleet(simulate(**module.SIMULATED, end="2026-01-01", seed=seed) if fleet is None else fleet)
    options = module.options(loaded, quick) | {key: time for key, time in (("start", start), ("end", end)) if time}
    options["settings"] = options["settings"] | dict(settings or {})
    result = module.judge(backtest(loaded, **options, clusters=clusters, preset=preset, seed=seed, out=out))
    if folder:
        with files.staged(folder) as draft:
            files.write_tables({"claims": loaded.labelled(result.claims), "rmse": loaded.labelled(result.rmse)}, draft)
    return result
