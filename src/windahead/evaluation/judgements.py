"""Tables that judge a backtest beyond its scores: reliability, differences between models, grid scores and costs."""

from datetime import timedelta

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays, clock
from windahead.evaluation import significance
from windahead.fleet.fleet import Fleet
from windahead.products.schedule import Gate, Prices, energy
from windahead.products.table import Forecasts

Actual = Float[np.ndarray, "origin lead unit"]  # in MW


def _levels(run: Forecasts) -> dict[str, slice]:
    return {"farm": slice(len(run.units.farm_capacity)), "total": slice(-1, None)}


def reliability(runs: list[Forecasts], actual: Actual) -> pl.DataFrame:
    """The share of outcomes below each quantile, and at or below it. The two differ by ties, mostly at zero."""
    rows = []
    for run in runs:
        for level, units in _levels(run).items():
            outcome = actual[..., units]
            count = max(1, int((~np.isnan(outcome)).sum()))
            for percent, quantile in zip(run.percents, run.values[1:, ..., units], strict=True):
                shares = (np.count_nonzero(side) / count for side in (outcome < quantile, outcome <= quantile))
                rows += [(run.model, level, percent / 100, *shares)] * run.has_quantiles
    return pl.DataFrame(rows, ["model", "level", "probability", "below", "at_or_below"], orient="row")


def coverage(runs: list[Forecasts], actual: Actual) -> pl.DataFrame:
    """The share inside q10 to q90 with its interval, the share of outcomes tied with q10 at zero, and what that adds.

    Where q10 is zero nothing can fall below it, so the tenth that should have counts as inside.
    """
    rows = []
    for run in (run for run in runs if run.has_quantiles and {10, 90} <= set(run.percents)):
        for level, units in _levels(run).items():
            low, high = (run.values[1 + list(run.percents).index(percent), ..., units] for percent in (10, 90))
            outcome = actual[..., units]
            inside, there = (((low <= outcome) & (outcome <= high)).sum((1, 2)), (~np.isnan(outcome)).sum((1, 2)))
            cover = significance.bootstrap(run.origins, int(run.offsets[-1]), significance.share(inside, there))
            ties = np.count_nonzero((outcome == 0) & (low == 0)) / max(there.sum(), 1)
            excess = 0.1 * np.count_nonzero(~np.isnan(outcome) & (low == 0)) / max(there.sum(), 1)
            rows.append((run.model, level, cover.value, cover.low, cover.high, ties, excess))
    schema = dict.fromkeys(["model", "level"], pl.String) | dict.fromkeys(
        ["coverage80", "low", "high", "tied_at_zero", "excess_from_ties"], pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def differences(runs: list[Forecasts], actual: Actual, best: str) -> pl.DataFrame:
    """The share by which the best model's RMSE is below each other's, with its interval."""
    rows, first = [], runs[0]
    for level, units in _levels(first).items():
        errors = {
            run.model: (actual[..., units] - run.values[0, ..., units]) / run.units.capacity[units] for run in runs
        }
        for rival in (model for model in errors if model != best):
            gain = significance.gain(first.origins, int(first.offsets[-1]), errors[best], errors[rival])
            rows.append((best, rival, level, gain.value, gain.low, gain.high))
    schema = dict.fromkeys(["model", "rival", "level"], pl.String) | dict.fromkeys(
        ["rmse_gain", "low", "high"], pl.Float64
    )
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def grid_scores(runs: list[Forecasts], actual: Actual, fleet: Fleet, band: float) -> pl.DataFrame:
    """Accuracy (1 - RMSE) overall, at 4 hours and in the fourth hour, and deviation beyond a band."""
    first, units, parts = runs[0], runs[0].units, []
    shares = fleet.outages.available(first.origins[:, None], first.times, fleet.step, np.arange(len(fleet.names)))
    allowed, hours = band * units.summed(shares * fleet.capacity), first.offsets / clock.HOUR
    spans = {"accuracy": hours > 0, "accuracy_at_4h": hours == 4, "accuracy_4th_hour": (hours > 3) & (hours <= 4)}
    for run in runs:
        error = np.abs(actual - run.values[0])
        squares, counts = arrays.fill(error**2, 0).astype(np.float64).sum(0), (~np.isnan(error)).sum(0)
        columns = {
            name: 1 - np.sqrt(arrays.ratio(squares[leads].sum(0), counts[leads].sum(0))) / units.capacity
            for name, leads in spans.items()
        }
        columns["beyond_band"] = arrays.ratio((error > allowed).sum((0, 1)), counts.sum(0))
        columns["charged_energy"] = arrays.ratio(
            np.nansum((error - allowed).clip(0), (0, 1)), np.nansum(actual, (0, 1))
        )
        parts.append(
            pl.DataFrame({"model": run.model, "unit": units.names, "level": units.levels} | columns, nan_to_null=True)
        )
    return pl.concat(parts)


def costs(runs: list[Forecasts], actual: Actual, gate: Gate, prices: Prices) -> pl.DataFrame:
    """The cost of deviations over the delivery days, for the schedule and for scheduling the mean."""
    parts, first = [], runs[0]
    hours = np.zeros(first.times.shape)
    for row, origin in zip(hours, first.origins.tolist(), strict=True):
        day = gate.day_of(origin + first.step - 1) + timedelta(days=1)
        row[:] = energy(np.eye(len(row)), origin, first.step, np.array(gate.delivery(day)))[0]
    for run in runs:
        scheduled = run.values[1 + list(run.percents).index(prices.level) if run.has_quantiles else 0]
        mwh = {
            "delivered_mwh": actual,
            "schedule_cost": prices.cost(scheduled, actual),
            "mean_cost": prices.cost(run.values[0], actual),
        }
        columns = {name: np.nansum(values * hours[..., None], (0, 1)) for name, values in mwh.items()}
        parts.append(pl.DataFrame({"model": run.model, "unit": run.units.names, "level": run.units.levels} | columns))
    return pl.concat(parts)
