"""What each step after the model gains: the default model's scores with the step, and with it alone switched off.

usage: run postprocessing FLEETS [CASE ...]      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import polars as pl
from cases import CASES, NEW_FLEET_CASES, fleet_of
from compare import parser
from measuring import show

from windahead import Fleet, clock, load_fleet
from windahead.evaluation.scores import Thresholds, score
from windahead.evaluation.timetable import Timetable
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.models.recipes import recipes
from windahead.postprocess.chain import STEPS
from windahead.products.percents import parse_percents
from windahead.products.table import Forecasts

ALL_ON = None
JOINED_CASES = {  # every third farm is unknown to training, and only those are scored, for their first 30 days
    "europe-joined": "--horizon 35h --every 24h --from 2014-01-01T12:00Z --to 2014-01-31T12:00Z",
    "gefcom2012-joined": "--horizon 48h --every 12h --from 2010-09-01T00:00Z --to 2010-10-01T00:00Z",
    "longyuan-joined": "--horizon 24h --every 7h --from 2022-08-01T00:00Z --to 2022-08-31T00:00Z",
}


def without_farms(folder: Path, farms: list[str]) -> Fleet:
    tables = {name: pl.read_parquet(folder / f"{name}.parquet") for name in ("measurements", "weather")}
    tables["farms"] = pl.read_csv(folder / "farms.csv")
    kept = {name: table.filter(~pl.col("farm").is_in(farms)) for name, table in tables.items()}
    return load_fleet(kept | tomllib.loads((folder / "fleet.toml").read_text()))


def scores_without_each(folder: Path, options: str, has_joined: bool) -> dict[str | None, dict[str, float]]:
    """The farms' mean scores by the step that is off. A model is trained once, and refitted as a backtest does."""
    given = vars(parser.parse_args([str(folder), *options.split()]))
    fleet = load_fleet(folder)
    scored = fleet.names[::3] if has_joined else fleet.names
    horizon = clock.seconds(given["horizon"], "--horizon") // fleet.step
    timetable = Timetable.of(fleet, horizon, given["from"], given["to"], given["every"], given["refit"])
    percents = parse_percents(given["quantiles"])
    (recipe,) = recipes("fleetnet")

    trained_on = without_farms(folder, scored) if has_joined else fleet
    first_task = Task.of(trained_on, horizon, int(timetable.origins[0]), seed=0)
    clusters = Clusters.fit(first_task, "auto", "fuzzy")
    first = Forecaster.fit(recipe, first_task, clusters)
    pieces = defaultdict(list)
    for origins in timetable.origins_by_fit():
        model = first
        if origins[0] != first_task.until:
            task = Task.of(trained_on, horizon, int(origins[0]), seed=0).with_folds_of(first_task)
            model = Forecaster.fit(recipe, task, clusters, first.model)
        for step in [ALL_ON, *STEPS]:
            pieces[step].append(model.without(step).predict(fleet, origins, percents))

    results = {}
    for step in list(pieces):
        run = Forecasts.joined(pieces.pop(step))
        scores = score(run, fleet.actual_mw(run.times), run.mean, Thresholds())
        of_farms = scores.filter(pl.col("lead_minutes").is_null(), pl.col("unit").is_in(scored), level="farm")
        results[step] = of_farms.select("rmse", "pinball", "coverage80").mean().row(0, named=True)
    return results


def row_of(results: dict[str | None, dict[str, float]], name: str) -> dict[str, str]:
    """An error is given as its rise in % without each step, and coverage as itself in %."""
    with_all = results[ALL_ON][name]
    if name == "coverage80":
        return {step or "With all": f"{100 * scores[name]:.1f}" for step, scores in results.items()}
    rises = {step: f"{100 * (results[step][name] / with_all - 1):+.2f}" for step in STEPS}
    return {"With all": f"{with_all:.5f}"} | rises


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cases = CASES | NEW_FLEET_CASES | JOINED_CASES
    tables = {"rmse": [], "pinball": [], "coverage80": []}
    for case in sys.argv[2:] or cases:
        with fleet_of(Path(sys.argv[1]), case) as folder:
            results = scores_without_each(folder, cases[case], case in JOINED_CASES)
        for name, rows in tables.items():
            rows.append({"Case": case} | row_of(results, name))
    for name, rows in tables.items():
        print(name)
        show(rows, f"postprocessing-{name}")
