"""A backtest's report. Python reduces the results, and the page draws what is chosen."""

import json
from typing import Any

import numpy as np
import polars as pl

from windahead import clock
from windahead.evaluation.backtest import REFERENCE, Backtest
from windahead.evaluation.scores import ALL_FARMS, MEAN_OF_FARMS
from windahead.report import details
from windahead.report.html import packed, render

_FAN_VALUES = 2_400_000  # over all models and units; it bounds the page's size
_FAN_POINTS = 1500  # for one unit
_MOST_LEADS = 96


def backtest_page(result: Backtest) -> str:
    summary, units = result.summary.to_dicts(), result.runs[0].units
    overall = result.scores.filter(pl.col("lead_minutes").is_null())
    best = overall.filter(pl.col("level") != MEAN_OF_FARMS, model=summary[0]["model"])
    data = {
        "models": [run.model for run in result.runs],
        "best": summary[0]["model"],
        "units": units.names,
        "capacity": units.capacity.tolist(),
        "zone": result.fleet.timezone,
        "simulated": result.fleet.simulated,
        "byLead": _by_lead(result),
        "fans": _fans(result),
        "reliability": details.reliability(result),
        "clusters": details.clusters(result),
        "insides": details.insides(result),
    }
    return render(
        "backtest.html",
        fleet=result.fleet,
        settings=result.settings,
        settings_text=json.dumps(result.settings, indent=2, ensure_ascii=False, default=str),
        origins=len(result.actual_mw),
        step=clock.spell(result.fleet.step),
        verdict=_verdict(summary),
        summary=summary,
        overall=overall.filter(pl.col("level").is_in([MEAN_OF_FARMS, "total"])).sort("level", "rmse").to_dicts(),
        units=best.with_columns(capacity=units.capacity).with_row_index().to_dicts(),
        all_farms=ALL_FARMS,
        judged=details.sums(result),
        by_hour=details.by_hour(result),
        data=data,
    )


def _verdict(summary: list[dict[str, Any]]) -> str:
    best, *rest = summary
    text = f"{best['model']} has the lowest farm RMSE: {100 * best['farm_rmse']:.2f}% of capacity"
    rivals = [row for row in rest if (row is rest[0] or row["model"] == REFERENCE) and row["farm_rmse"]]
    margins = [f"{100 * (1 - best['farm_rmse'] / row['farm_rmse']):.1f}% below {row['model']}" for row in rivals]
    text += f", {' and '.join(margins)}." if margins else "."
    on_total = min(summary, key=lambda row: np.inf if row["total_rmse"] is None else row["total_rmse"])
    return text + (f" On the total, {on_total['model']} is best." if on_total is not best else "")


def _by_lead(result: Backtest) -> dict[str, Any]:
    """Scores as (model, unit, lead), with the mean over farms as the first unit."""
    offsets = result.runs[0].offsets
    keep = np.unique(np.linspace(0, len(offsets) - 1, _MOST_LEADS).round().astype(int))
    scores = result.scores.drop_nulls("lead_minutes").with_columns(-pl.col("max_negative_error"))
    shape = (len(result.runs), -1, len(offsets))
    names = (
        "rmse",
        "mae",
        "pinball",
        "coverage80",
        "extreme_share",
        "qualified_rate",
        "max_positive_error",
        "max_negative_error",
    )
    return {
        "hours": (offsets[keep] / clock.HOUR).tolist(),
        **{n: packed(scores[n].to_numpy().reshape(shape)[..., keep]) for n in names},
    }


def _fans(result: Backtest) -> dict[str, Any]:
    """The last forecasts that do not overlap, end to end, as (unit, point) for the actual and for each model's fan."""
    first, units = result.runs[0], result.runs[0].units
    points = min(_FAN_POINTS, _FAN_VALUES // (len(units.names) * (1 + 5 * len(result.runs))))
    leads = np.arange(len(first.offsets))[:: 1 + len(first.offsets) // max(points // 2, 1)]
    chosen = [len(first.origins) - 1]
    for index in reversed(range(len(first.origins))):
        if first.times[index, -1] <= first.origins[chosen[0]] and (len(chosen) + 1) * len(leads) <= points:
            chosen.insert(0, index)
    levels = np.array(first.percents)
    outputs = np.abs(levels - np.array([[10], [30], [70], [90]])).argmin(1)

    def by_unit(mw: np.ndarray) -> str:
        return packed(np.moveaxis(mw / units.capacity, -1, 0))

    times = clock.datetimes(first.times[chosen][:, leads].ravel(), result.fleet.timezone)
    return {
        "times": times.dt.to_string("%Y-%m-%d %H:%M").to_list(),
        "leads": len(leads),
        "levels": levels[outputs].tolist(),
        "actual": by_unit(units.actuals(result.actual_mw[chosen][:, leads])[0]),
        "models": [
            by_unit(run.values[np.ix_(np.append(0, 1 + outputs), np.array(chosen), leads)]) for run in result.runs
        ],
    }
