"""Forecasts with a third of the farms unmetered, against scaling up the forecast of the rest by capacity.

usage: run unmetered FLEETS [CASE ...] [--random] [--first] [--preset=fast] [--model=NAME]

Each row is a backtest with `unmetered`; --first runs only that of every third farm from the first. With --random, one
model is trained on all farms, and the step alone is run on its forecasts for many random thirds.
"""

import sys
from pathlib import Path

import numpy as np
from cases import ALL_CASES
from compare import parser
from measuring import show

from windahead import Backtest, Fleet, backtest, load_fleet
from windahead.fleet.metering import hiding
from windahead.postprocess.step import FarmForecast
from windahead.postprocess.unmetered import Unmetered

RANDOM_THIRDS = 200


def named_thirds(farms: list[str]) -> dict[str, list[str]]:
    third = round(len(farms) / 3)
    every_third = {f"Every third, from {first + 1}": farms[first::3] for first in range(3)}
    return every_third | {"The first third": farms[:third], "The last third": farms[-third:]}


def run_case(fleet: Fleet, case: str, **more: object) -> Backtest:
    given = vars(parser.parse_args([fleet.name, *ALL_CASES[case].split()]))
    return backtest(fleet, given["horizon"], start=given["from"], end=given["to"], every=given["every"], **more)


def rmse(errors: np.ndarray, axis: tuple[int, int] | None = None) -> np.ndarray:
    return np.sqrt(np.nanmean(errors**2, axis))


def total_rmses(mean_mw: np.ndarray, actual_mw: np.ndarray, fleet: Fleet) -> tuple[float, float]:
    """Of the farms' sum, and of the metered farms' sum scaled up, where every farm has a reading."""
    capacity = fleet.capacity.sum()
    actual = actual_mw.sum(-1) / capacity
    scaled_up = mean_mw[..., fleet.metered].sum(-1) / fleet.capacity[fleet.metered].sum()
    return float(rmse(mean_mw.sum(-1) / capacity - actual)), float(rmse(scaled_up - actual))


def coverage(low: np.ndarray, high: np.ndarray, actual: np.ndarray) -> str:
    inside = (low <= actual) & (actual <= high)
    return f"{100 * inside[~np.isnan(actual)].mean():.1f}"


def backtest_row(fleet: Fleet, case: str, hidden: list[str], options: dict[str, str]) -> dict[str, str]:
    result = run_case(fleet, case, unmetered=hidden, quantiles=(10, 90), **options)
    mean_mw, low_mw, high_mw = result.runs[0].values
    farms = np.flatnonzero(~result.fleet.metered)
    actual_mw = result.actual_mw
    ours, scaled_up = total_rmses(mean_mw[..., : len(fleet.names)], actual_mw, result.fleet)
    farm_errors = (mean_mw[..., farms] - actual_mw[..., farms]) / fleet.capacity[farms]
    return {
        "Total's RMSE": f"{ours:.4f}",
        "Scaled up": f"{scaled_up:.4f}",
        "Total's coverage": coverage(low_mw[..., -1], high_mw[..., -1], actual_mw.sum(-1)),
        "Unmetered farms' RMSE": f"{np.nanmean(rmse(farm_errors, axis=(0, 1))):.4f}",
        "Their coverage": coverage(low_mw[..., farms], high_mw[..., farms], actual_mw[..., farms]),
    }


def random_row(fleet: Fleet, case: str, options: dict[str, str]) -> dict[str, str]:
    """The metered farms' forecasts have seen the hidden farms' readings here, on both sides of the comparison."""
    result = run_case(fleet, case, **options)
    (model,) = result.models
    (step,) = [step for step in model.steps if isinstance(step, Unmetered)]
    origins = result.runs[0].origins
    recent = model.error_tracker(fleet).for_days_of(fleet, origins)
    full = model.distributions_from(fleet.as_of(origins), recent)

    rng = np.random.default_rng(0)
    ratios = np.empty(RANDOM_THIRDS)
    for trial in range(RANDOM_THIRDS):
        partly = hiding(fleet, rng.choice(fleet.names, round(len(fleet.names) / 3), replace=False).tolist())
        forecast = FarmForecast.of_model(partly.as_of(origins), full.possible, full.knots)
        mean = np.where(partly.metered, full.mean, step.apply(forecast, recent.at(origins)).mean)
        mean_mw = mean.swapaxes(0, 1) * fleet.capacity
        ours, scaled_up = total_rmses(mean_mw, result.actual_mw, partly)
        ratios[trial] = ours / scaled_up
    return {
        "No worse": f"{np.mean(ratios <= 1):.0%}",
        "Within 1%": f"{np.mean(ratios <= 1.01):.0%}",
        "Mean change": f"{ratios.mean() - 1:+.1%}",
        "Worst": f"{ratios.max() - 1:+.1%}",
    }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    flags = [word for word in sys.argv[2:] if word.startswith("--")]
    options = dict(flag.removeprefix("--").split("=") for flag in flags if "=" in flag)
    for case in [word for word in sys.argv[2:] if word not in flags] or ["taiwan-4h", "nz-4h"]:
        fleet = load_fleet(Path(sys.argv[1], case.partition("-")[0]))
        if "--random" in flags:
            show([{"Case": case} | random_row(fleet, case, options)], f"unmetered-random-{case}")
            continue
        thirds = list(named_thirds(fleet.names).items())[: 1 if "--first" in flags else None]
        rows = [{"Case": case, "Unmetered": name} | backtest_row(fleet, case, farms, options) for name, farms in thirds]
        show(rows, f"unmetered-{case}")
