"""How honest the default model's quantiles and ramp probabilities are, for the total above all.

The total is scored where every farm has a reading. In brackets are 95% intervals, from resampling blocks of days.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from cases import CASES
from compare import parser as backtest_parser
from measuring import WORK, show

from windahead import Fleet, clock, load_fleet, load_model
from windahead.evaluation import significance
from windahead.evaluation.joint import JointScores
from windahead.evaluation.timetable import Timetable
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import write_model
from windahead.models.recipes import recipes
from windahead.products.scenarios import FEWEST_SCENARIOS, Ramp
from windahead.products.table import Forecasts

MORE_CASES = {"taiwan-6h": "--horizon 6h --every 5h --from 2025-07-01T00:00Z --to 2026-02-28T00:00Z"}
EARLIER = {  # by fleet, the spans before the test periods on which the settings were chosen
    "taiwan": "--from 2025-03-01T00:00Z --to 2025-06-30T00:00Z",
    "longyuan": "--from 2022-05-01T00:00Z --to 2022-07-30T00:00Z",
    "sotavento": "--from 2016-07-01T00:00Z --to 2016-09-29T00:00Z",
    "gefcom2012": "--from 2010-05-01T00:00Z --to 2010-08-29T00:00Z",
    "gefcom2014": "--from 2012-09-01T00:00Z --to 2012-12-01T00:00Z --refit 12mo",
    "europe": "--from 2013-07-01T12:00Z --to 2013-12-30T12:00Z",
    "hornsrev": "--from 2016-03-01T00:00Z --to 2017-02-27T00:00Z",
    "nz": "--from 2023-01-01T00:00Z --to 2023-12-31T00:00Z",
}
UNSCORED = {"europe-day": 12 * clock.HOUR}  # a day-ahead bid counts only on the day of delivery
DECILES = list(range(10, 100, 10))
PERCENTS = [0.1, 1, *DECILES, 99, 99.9]
COOK_STRAIT = -41.5  # the latitude that parts New Zealand's islands, which serve as its regions
RAMP_SIZE = 0.2

parser = argparse.ArgumentParser("run uncertainty", description=__doc__)
parser.add_argument("fleets", type=Path, help="holds the fleet folders that docs/benchmarks.md lists")
parser.add_argument("cases", nargs="*", default=list(CASES), help=f"by default all but {', '.join(MORE_CASES)}")
parser.add_argument("--models", type=Path, default=WORK / "models", help="keeps trained models; empty it to train anew")
parser.add_argument("--earlier", action="store_true", help="score spans before the test periods")
parser.add_argument("--ramps", default="taiwan-4h,nz-4h", help="the cases whose ramps are scored; default: %(default)s")


class Share(NamedTuple):
    """How often something happened at each origin, and how often it could have."""

    counts: np.ndarray
    out_of: np.ndarray


class Result(NamedTuple):
    origins: np.ndarray
    horizon: int  # in seconds
    shares: dict[str, Share]  # by level and heading, like "total: Under q1"
    pinball: dict[str, float]  # by level
    ramps: list[dict[str, str]]


def with_islands(fleet: Fleet) -> Fleet:
    island = pl.when(pl.col("latitude") > COOK_STRAIT).then(pl.lit("north")).otherwise(pl.lit("south"))
    return replace(fleet, farms=fleet.farms.with_columns(region=island))


def models_of(case: str, fleet: Fleet, timetable: Timetable, folder: Path) -> Iterator[tuple[Forecaster, np.ndarray]]:
    """Each model with its origins. They are trained and refitted as a backtest does, unless `folder` has them."""
    (recipe,) = recipes("fleetnet")
    first = None
    for origins in timetable.origins_by_fit():
        path = folder / f"{case}-{datetime.fromtimestamp(origins[0], UTC):%Y%m%d}.windahead"
        if not path.exists():
            task = Task.of(fleet, timetable.horizon, int(origins[0]), seed=0)
            if first is None:
                model = Forecaster.fit(recipe, task, Clusters.fit(task, "auto", "fuzzy"))
            else:
                task = task.with_folds_of(Task.of(fleet, timetable.horizon, first.until, seed=0))
                model = Forecaster.fit(recipe, task, first.clusters, first.model)
            folder.mkdir(parents=True, exist_ok=True)
            write_model(model, path)
        model = load_model(path)
        first = first or model
        yield model, origins


def is_scored(case: str, run: Forecasts) -> np.ndarray:
    """By origin and lead. A forecast of gefcom2014 counts to the end of its month."""
    scored = np.broadcast_to(run.offsets > UNSCORED.get(case, 0), run.times.shape)
    if case != "gefcom2014":
        return scored
    months = (run.times - 1).astype("datetime64[s]").astype("datetime64[M]")
    return scored & (months == months[:, :1])


def shares_of(run: Forecasts, actual_mw: np.ndarray, units: np.ndarray) -> dict[str, Share]:
    """For the units that `units` marks. `actual_mw` is NaN where nothing is scored."""
    actual = actual_mw[..., units]
    quantile = {percent: run.quantile(percent)[..., units] for percent in PERCENTS}
    measured = ~np.isnan(actual)
    in_first_hour = measured & (run.offsets <= max(clock.HOUR, run.step))[:, None]

    def share(happened: np.ndarray, among: np.ndarray) -> Share:
        return Share((happened * among).sum((1, 2)), among.sum((1, 2)))

    # Where q10 is zero nothing can fall below it, so the tenth that should have is taken off.
    inside = ((quantile[10] <= actual) & (actual <= quantile[90])) - 0.1 * (quantile[10] == 0)
    return {
        "80% interval": share(inside, measured),
        "Under q1": share(actual < quantile[1], measured),
        "Over q99": share(actual > quantile[99], measured),
        "Under q1, first hour": share(actual < quantile[1], in_first_hour),
        "Over q99, first hour": share(actual > quantile[99], in_first_hour),
        "Under q0.1": share(actual < quantile[0.1], measured),
        "Over q99.9": share(actual > quantile[99.9], measured),
    }


def pinball_of(run: Forecasts, actual_mw: np.ndarray, units: np.ndarray) -> float:
    """Over the deciles, as a share of capacity, and as a mean over the units."""
    losses = []
    for percent in DECILES:
        miss = (actual_mw - run.quantile(percent))[..., units] / run.units.capacity[units]
        losses.append(miss * (percent / 100 - (miss < 0)))
    loss = np.mean(losses, 0)
    return float(np.nanmean(loss[..., ~np.isnan(loss).all((0, 1))], (0, 1)).mean())


def ramp_rows(case: str, joint: JointScores, horizon: int) -> list[dict[str, str]]:
    origins = np.array(sorted(joint.tally.ramps))
    _, brier, usual_brier, hits, misses, _ = np.stack([joint.tally.ramps[origin] for origin in origins], 1)
    levels = np.array(joint.units.levels)
    rows = []
    for level in dict.fromkeys(levels):
        row = {"Case": case, "Level": level}
        for index, direction in enumerate(("Rises", "Falls")):
            own, usual, came = (
                terms[:, index, levels == level].sum(1) for terms in (brier, usual_brier, hits + misses)
            )
            row[direction] = f"{came.sum():,.0f}"
            row[f"{direction}: skill"] = in_percent(origins, horizon, Share(usual - own, usual), "+.1f")
        rows.append(row)
    return rows


def in_percent(origins: np.ndarray, horizon: int, share: Share, style: str) -> str:
    if not share.out_of.any():
        return ""
    estimate = significance.bootstrap(origins, horizon, significance.share(*share))
    interval = "" if np.isnan(estimate.low) else f" ({100 * estimate.low:{style}} to {100 * estimate.high:{style}})"
    return f"{100 * estimate.value:{style}}{interval}"


def result_of(case: str, asked: argparse.Namespace) -> Result:
    name, _, _ = case.partition("-")
    options = (CASES | MORE_CASES)[case].split() + EARLIER[name].split() * asked.earlier
    given = vars(backtest_parser.parse_args([name, *options]))
    fleet = load_fleet(asked.fleets / name)
    fleet = with_islands(fleet) if name == "nz" else fleet
    horizon = clock.seconds(given["horizon"], "--horizon")
    timetable = Timetable.of(fleet, horizon // fleet.step, given["from"], given["to"], given["every"], given["refit"])

    pieces, ramps = [], []
    for model, origins in models_of(case, fleet, timetable, asked.models):
        if case in asked.ramps.split(","):
            joint = JointScores(model, fleet, FEWEST_SCENARIOS, Ramp.of(RAMP_SIZE, None, fleet.step))
            pieces.append(model.predict(fleet, origins, PERCENTS, joint.add))
            ramps += ramp_rows(case, joint, horizon)
        else:
            pieces.append(model.predict(fleet, origins, PERCENTS))
    run = Forecasts.joined(pieces)

    actual_mw = np.where(is_scored(case, run)[..., None], run.units.summed(fleet.actual_mw(run.times)), np.nan)
    shares, pinball = {}, {}
    for level, units in units_by_level(run).items():
        shares |= {f"{level}: {heading}": share for heading, share in shares_of(run, actual_mw, units).items()}
        pinball[level] = pinball_of(run, actual_mw, units)
    return Result(run.origins, horizon, shares, pinball, ramps)


def units_by_level(run: Forecasts) -> dict[str, np.ndarray]:
    levels = np.array(run.units.levels)
    marks = {"total": levels == "total", "groups": np.isin(levels, ["region", "cluster"]), "farms": levels == "farm"}
    return {level: units for level, units in marks.items() if units.any()}


def table_of(level: str, results: dict[str, Result]) -> list[dict[str, str]]:
    """A row for each case, and one for all their forecasts together."""
    rows = []
    pooled: dict[str, np.ndarray] = {}
    for case, result in results.items():
        if level not in result.pinball:
            continue
        row = {"Case": case, "Pinball": f"{result.pinball[level]:.5f}"}
        for key, share in result.shares.items():
            if key.startswith(level):
                heading = key.removeprefix(f"{level}: ")
                row[heading] = in_percent(result.origins, result.horizon, share, ".1f" if "%" in heading else ".2f")
                pooled[heading] = pooled.get(heading, 0) + np.sum(share, 1) * (case in CASES)
        rows.append(row)
    together = {heading: f"{100 * count / out_of:.2f}" for heading, (count, out_of) in pooled.items() if out_of}
    return [*rows, {"Case": "Pooled"} | together]


if __name__ == "__main__":
    asked = parser.parse_args()
    results = {case: result_of(case, asked) for case in asked.cases}
    for level in ("total", "groups", "farms"):
        print(f"In %, for the {level}")
        show(table_of(level, results), f"uncertainty-{level}")
    if ramps := [row for result in results.values() for row in result.ramps]:
        print("Ramps that came, and the % by which the Brier score is below climatology's")
        show(ramps, "uncertainty-ramps")
