"""Tables that judge a backtest beyond its scores: reliability, differences between models, grid scores and costs.

Each function takes the forecasts of all models, which share their origins and units, and the actuals in MW.
"""

from datetime import timedelta

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays, clock
from windahead.evaluation import significance
from windahead.evaluation.scores import HIGH_PERCENT, LOW_PERCENT, has_interval
from windahead.fleet.fleet import Fleet
from windahead.products.schedule import Gate, Prices, energy
from windahead.products.table import Forecasts

Megawatts = Float[np.ndarray, "origin lead unit"]

_GRID_HOUR = 4  # the hour of lead at which grid operators in China judge accuracy
_ORIGIN_AND_LEAD = (0, 1)
_LEAD_AND_UNIT = (1, 2)


def _farms_and_total(run: Forecasts) -> dict[str, slice]:
    """Where these two levels lie on the unit axis."""
    return {"farm": slice(len(run.units.farm_capacity)), "total": slice(-1, None)}


def _table(rows: list[tuple[str | float, ...]], labels: list[str], figures: list[str]) -> pl.DataFrame:
    """A table whose columns have their types even if it has no rows."""
    schema = dict.fromkeys(labels, pl.String) | dict.fromkeys(figures, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _by_unit(run: Forecasts, columns: dict[str, Float[np.ndarray, " unit"]]) -> pl.DataFrame:
    keys = {"model": run.model, "unit": run.units.names, "level": run.units.levels}
    return pl.DataFrame(keys | columns, nan_to_null=True)


def reliability(runs: list[Forecasts], actual_mw: Megawatts) -> pl.DataFrame:
    """The share of outcomes below each quantile, and at or below it. The two differ by ties, mostly at zero."""
    rows: list[tuple[str | float, ...]] = []
    for run in runs:
        if not run.has_quantiles:
            continue
        for level, units in _farms_and_total(run).items():
            outcome = actual_mw[..., units]
            count = max(int(np.count_nonzero(~np.isnan(outcome))), 1)
            for percent in run.percents:
                quantile = run.quantile(percent)[..., units]
                below = np.count_nonzero(outcome < quantile) / count
                at_or_below = np.count_nonzero(outcome <= quantile) / count
                rows.append((run.model, level, percent / 100, below, at_or_below))
    return _table(rows, ["model", "level"], ["probability", "below", "at_or_below"])


def coverage(runs: list[Forecasts], actual_mw: Megawatts) -> pl.DataFrame:
    """The share inside q10 to q90 with its interval, the share of outcomes tied with q10 at zero, and what that adds.

    Where q10 is zero nothing can fall below it, so the tenth that should have counts as inside.
    """
    rows: list[tuple[str | float, ...]] = []
    for run in filter(has_interval, runs):
        for level, units in _farms_and_total(run).items():
            low = run.quantile(LOW_PERCENT)[..., units]
            high = run.quantile(HIGH_PERCENT)[..., units]
            outcome = actual_mw[..., units]
            measured = ~np.isnan(outcome)
            inside = (low <= outcome) & (outcome <= high)
            share_inside = significance.share(inside.sum(_LEAD_AND_UNIT), measured.sum(_LEAD_AND_UNIT))
            cover = significance.bootstrap(run.origins, int(run.offsets[-1]), share_inside)

            count = max(int(np.count_nonzero(measured)), 1)
            tied = np.count_nonzero((outcome == 0) & (low == 0)) / count
            excess = LOW_PERCENT / 100 * np.count_nonzero(measured & (low == 0)) / count
            rows.append((run.model, level, cover.value, cover.low, cover.high, tied, excess))
    return _table(rows, ["model", "level"], ["coverage80", "low", "high", "tied_at_zero", "excess_from_ties"])


def differences(runs: list[Forecasts], actual_mw: Megawatts, best: str) -> pl.DataFrame:
    """The share by which the RMSE of the model `best` is below each other's, with its interval."""
    first = runs[0]
    horizon_seconds = int(first.offsets[-1])
    rows: list[tuple[str | float, ...]] = []
    for level, units in _farms_and_total(first).items():
        capacity = first.units.capacity[units]
        errors = {run.model: (actual_mw[..., units] - run.mean[..., units]) / capacity for run in runs}
        best_errors = errors.pop(best)
        for rival, rivals_errors in errors.items():
            gain = significance.gain(first.origins, horizon_seconds, best_errors, rivals_errors)
            rows.append((best, rival, level, gain.value, gain.low, gain.high))
    return _table(rows, ["model", "rival", "level"], ["rmse_gain", "low", "high"])


def grid_scores(runs: list[Forecasts], actual_mw: Megawatts, fleet: Fleet, band: float) -> pl.DataFrame:
    """Accuracy (1 - RMSE) overall, at 4 hours and in the fourth hour, and deviation beyond a band.

    `band` is a share of the capacity that was known at the origin to be available.
    """
    first = runs[0]
    farms = np.arange(len(fleet.names))
    available = fleet.meters.announced(first.origins[:, None], first.times, farms).most
    allowed_mw = band * first.units.summed(available * fleet.capacity)
    hours = first.offsets / clock.HOUR
    leads_of = {
        "accuracy": hours > 0,
        "accuracy_at_4h": hours == _GRID_HOUR,
        "accuracy_4th_hour": (hours > _GRID_HOUR - 1) & (hours <= _GRID_HOUR),
    }

    tables = []
    for run in runs:
        deviation_mw = np.abs(actual_mw - run.mean)
        squares = arrays.fill(deviation_mw**2, 0).astype(np.float64).sum(axis=0)
        counts = (~np.isnan(deviation_mw)).sum(axis=0)
        columns = {}
        for name, leads in leads_of.items():
            rmse_mw = np.sqrt(arrays.ratio(squares[leads].sum(axis=0), counts[leads].sum(axis=0)))
            columns[name] = 1 - rmse_mw / run.units.capacity

        beyond_count = (deviation_mw > allowed_mw).sum(_ORIGIN_AND_LEAD)
        beyond_mw = np.nansum((deviation_mw - allowed_mw).clip(0), _ORIGIN_AND_LEAD)
        columns["beyond_band"] = arrays.ratio(beyond_count, counts.sum(axis=0))
        columns["charged_energy"] = arrays.ratio(beyond_mw, np.nansum(actual_mw, _ORIGIN_AND_LEAD))
        tables.append(_by_unit(run, columns))
    return pl.concat(tables)


def costs(runs: list[Forecasts], actual_mw: Megawatts, gate: Gate, prices: Prices) -> pl.DataFrame:
    """The cost of deviations over the delivery days, for the schedule and for scheduling the mean.

    A rival has no quantiles, so its schedule is its mean.
    """
    hours = _delivery_hours(runs[0], gate)[..., None]
    tables = []
    for run in runs:
        scheduled_mw = run.quantile(prices.percent) if run.has_quantiles else run.mean
        per_hour = {
            "delivered_mwh": actual_mw,
            "schedule_cost": prices.cost(scheduled_mw, actual_mw),
            "mean_cost": prices.cost(run.mean, actual_mw),
        }
        columns = {name: np.nansum(rate * hours, _ORIGIN_AND_LEAD) for name, rate in per_hour.items()}
        tables.append(_by_unit(run, columns))
    return pl.concat(tables)


def _delivery_hours(run: Forecasts, gate: Gate) -> Float[np.ndarray, "origin lead"]:
    """How many hours of each lead's step lie in the day that its origin schedules."""
    one_mw_at_each_lead = np.eye(len(run.offsets))
    hours = []
    for origin in run.origins.tolist():
        # The origin is the gate rounded down to the grid, so the gate closes within the step that follows it.
        gate_day = gate.day_of(origin + run.step - 1)
        start_and_end = np.array(gate.delivery(gate_day + timedelta(days=1)))
        hours.append(energy(one_mw_at_each_lead, origin, run.step, start_and_end))
    return np.concatenate(hours)
