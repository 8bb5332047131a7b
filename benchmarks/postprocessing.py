"""What each step after the model gains: the default model's scores with the step, and with it alone switched off.

usage: run postprocessing FLEETS [CASE ...]      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
from collections import defaultdict
from pathlib import Path

import polars as pl
from cases import CASES, NEW_FLEET_CASES, fleet_of
from compare import parser
from measuring import show

from windahead import clock, load_fleet
from windahead.evaluation.scores import Thresholds, score, summary
from windahead.evaluation.timetable import Timetable
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.models.recipes import recipes
from windahead.postprocess.chain import STEPS
from windahead.products.percents import parse_percents
from windahead.products.table import Forecasts

ALL_ON = None
SCORES = {"farm_rmse": "RMSE", "farm_pinball": "pinball loss"}


def scores_without_each(folder: Path, options: str) -> dict[str | None, dict[str, float]]:
    """The scores of one case by the step that is off. Each model is trained once, and refitted as a backtest does."""
    given = vars(parser.parse_args([str(folder), *options.split()]))
    fleet = load_fleet(folder)
    horizon = clock.seconds(given["horizon"], "--horizon") // fleet.step
    timetable = Timetable.of(fleet, horizon, given["from"], given["to"], given["every"], given["refit"])
    percents = parse_percents(given["quantiles"])
    (recipe,) = recipes("fleetnet")

    first_task = Task.of(fleet, horizon, int(timetable.origins[0]), seed=0)
    clusters = Clusters.fit(first_task, "auto", "fuzzy")
    first = Forecaster.fit(recipe, first_task, clusters)
    pieces = defaultdict(list)
    for origins in timetable.origins_by_fit():
        model = first
        if origins[0] != first_task.until:
            task = Task.of(fleet, horizon, int(origins[0]), seed=0).with_folds_of(first_task)
            model = Forecaster.fit(recipe, task, clusters, first.model)
        for step in [ALL_ON, *STEPS]:
            pieces[step].append(model.without(step).predict(fleet, origins, percents))

    results = {}
    for step in list(pieces):
        run = Forecasts.joined(pieces.pop(step))
        scores: pl.DataFrame = score(run, fleet.actual_mw(run.times), run.mean, Thresholds())
        results[step] = summary(scores).row(0, named=True)
    return results


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    cases = CASES | NEW_FLEET_CASES
    rows = defaultdict(list)
    for case in sys.argv[2:] or cases:
        with fleet_of(Path(sys.argv[1]), case) as folder:
            results = scores_without_each(folder, cases[case])
        for name in SCORES:
            with_all = results[ALL_ON][name]
            losses = {step: f"{100 * (results[step][name] / with_all - 1):+.2f}" for step in STEPS}
            rows[name].append({"Case": case, "With all steps": f"{with_all:.5f}"} | losses)
    for name, words in SCORES.items():
        print(f"The farms' {words}, and its rise in % without each step:\n")
        show(rows[name], f"postprocessing-{name}")
