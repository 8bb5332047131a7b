"""What the step `weather-end` gains on the leads beyond the weather's end, with the default model's fast preset.

usage: run weather_end FLEETS      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import windahead
from windahead.clock import DAY, HOUR
from windahead.models.quantiles import KNOTS
from windahead.postprocess.weather_end import WeatherEnd, last_lead_with_weather

DECILES = (KNOTS > 0.09) & (KNOTS < 0.91)


class Case(NamedTuple):
    fleet: str
    until: str
    horizon: str
    first_origin: int  # hours after the cut-off; one follows each day
    days: int
    run_hours: int | None = None  # after training, each run is cut to this length


CASES = [
    Case("longyuan", "2022-08-01", "37h", 12, 90),
    Case("gefcom2012", "2010-10-01", "37h", 12, 88, run_hours=14),
    Case("europe", "2014-01-01", "35h", 12, 179),
]


def cut_short(folder: Path, hours: int) -> windahead.Fleet:
    weather = pl.read_parquet(folder / "weather.parquet")
    tables = {
        "farms": pl.read_csv(folder / "farms.csv"),
        "measurements": pl.read_parquet(folder / "measurements.parquet"),
        "weather": weather.filter(pl.col("time") - pl.col("issued_at") <= pl.duration(hours=hours)),
    }
    return windahead.load_fleet(tables | tomllib.loads((folder / "fleet.toml").read_text()))


def measure(fleets: Path, case: Case) -> None:
    fleet = windahead.load_fleet(fleets / case.fleet)
    model = windahead.train(fleet, case.horizon, until=case.until, preset="fast")
    if case.run_hours:
        fleet = cut_short(fleets / case.fleet, case.run_hours)
    origins = model.until + case.first_origin * HOUR + np.arange(case.days) * DAY
    known = fleet.as_of(origins)
    leads = np.arange(1, model.horizon + 1)[:, None]
    step = next(step for step in model.steps if isinstance(step, WeatherEnd))
    reach = last_lead_with_weather(step.weather, known, model.horizon)
    is_beyond = (leads > reach) & (reach > 0)
    print(f"{case.fleet}: the weather ends early at {is_beyond.any(0).sum()} of {len(origins)} origins")
    if not is_beyond.any():
        return

    actual = fleet.actual_mw(origins + leads * fleet.step) / fleet.capacity
    scored = is_beyond[..., None] & ~np.isnan(actual)
    recent_errors = model.error_tracker(fleet).for_days_of(fleet, origins)
    for name, forecaster in (("off", model.without(WeatherEnd.name)), ("on", model)):
        forecast = forecaster.distributions_from(known, recent_errors)
        rmse = np.sqrt(np.mean((actual - forecast.mean)[scored] ** 2))
        misses = actual[scored][:, None] - forecast.knots[scored][:, DECILES]
        pinball = np.maximum(KNOTS[DECILES] * misses, (KNOTS[DECILES] - 1) * misses).mean()
        covered = np.mean((misses[:, 0] >= 0) & (misses[:, -1] <= 0))
        total = forecast.mean @ fleet.capacity / fleet.capacity.sum()
        largest_step = (np.abs(np.diff(total, axis=0)) * is_beyond[1:]).max(0)[is_beyond.any(0)].mean()
        print(f"| {case.fleet} | {name} | {rmse:.1%} | {pinball:.2%} | {covered:.0%} | {largest_step:.1%} |")


if __name__ == "__main__":
    for case in CASES:
        measure(Path(sys.argv[1]), case)
