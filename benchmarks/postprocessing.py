"""What each step after the model gains: the default model's scores with the step, and with it alone switched off.

usage: run postprocessing FLEETS [CASE ...]      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
import tomllib
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from cases import ALL_CASES, fleet_of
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
LIMITED = "longyuan-limited"  # no public fleet declares its limits, so this is longyuan-24h with made-up ones


def with_made_up_limits(folder: Path, start: datetime) -> Fleet:
    """The first farm never produces. From `start`, the second reports that only 30% of it is available, and the
    third is shut for ten days, with a day's notice."""
    farms = pl.read_csv(folder / "farms.csv")
    idle, limited, shut, *_ = farms["farm"]
    end = start + timedelta(days=10)
    is_limited = (pl.col("farm") == limited) & (pl.col("time") > start)
    is_shut = (pl.col("farm") == shut) & pl.col("time").is_between(start, end, closed="right")
    available = pl.col("capacity_mw") * pl.when(is_limited).then(0.3).otherwise(1)
    scaled = pl.col("power_mw") * available / pl.col("capacity_mw")
    power = pl.when(is_shut | (pl.col("farm") == idle)).then(0).otherwise(scaled)

    readings = pl.read_parquet(folder / "measurements.parquet").cast({"farm": pl.String})
    readings = readings.join(farms.select("farm", "capacity_mw"), on="farm")
    outage = {"farm": shut, "start": start, "end": end, "available_mw": 0.0, "announced_at": start - timedelta(days=1)}
    tables = {
        "farms": farms,
        "measurements": readings.with_columns(power_mw=power, available_mw=available).drop("capacity_mw"),
        "weather": pl.read_parquet(folder / "weather.parquet"),
        "outages": pl.DataFrame(outage),
    }
    return load_fleet(tables | tomllib.loads((folder / "fleet.toml").read_text()))


def scores_without_each(folder: Path, case: str) -> dict[str | None, dict[str, float]]:
    """The farms' mean scores by the step that is off. A model is trained once, and refitted as a backtest does."""
    options = ALL_CASES["longyuan-24h" if case == LIMITED else case]
    given = vars(parser.parse_args([str(folder), *options.split()]))
    start = datetime.fromisoformat(given["from"])
    fleet = with_made_up_limits(folder, start + timedelta(days=30)) if case == LIMITED else load_fleet(folder)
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
        scores = score(run, fleet.actual_mw(run.times), run.mean, Thresholds())
        of_farms = scores.filter(pl.col("lead_minutes").is_null(), level="farm")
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
    tables = {"rmse": [], "pinball": [], "coverage80": []}
    for case in sys.argv[2:] or [*ALL_CASES, LIMITED]:
        with fleet_of(Path(sys.argv[1]), case) as folder:
            results = scores_without_each(folder, case)
        for name, rows in tables.items():
            rows.append({"Case": case} | row_of(results, name))
    for name, rows in tables.items():
        print(name)
        show(rows, f"postprocessing-{name}")
