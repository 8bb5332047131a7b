"""A backtest's report. Python reduces the results, and the page draws what is chosen."""

import json
from collections.abc import Sequence

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock
from windahead.evaluation.arrangement import REFERENCE
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.scores import ALL_FARMS, MEAN_OF_FARMS
from windahead.products.table import Forecasts
from windahead.report import details
from windahead.report.html import local_times, packed, percent, render

# These three bound the page's size.
_FAN_VALUES = 2_400_000  # over all models and units
_FAN_POINTS = 1500  # for one unit
_MOST_LEADS = 96  # in a chart of scores

_FAN_PERCENTS = (10, 30, 70, 90)  # the edges of the two bands; of a backtest's percents, the nearest are drawn
_SCORES_BY_LEAD = (
    "rmse",
    "mae",
    "pinball",
    "coverage80",
    "extreme_share",
    "qualified_rate",
    "max_positive_error",
    "max_negative_error",
)


def backtest_page(backtest: Backtest) -> str:
    """The whole report, as HTML."""
    overall = backtest.scores.filter(pl.col("lead_minutes").is_null())
    farms_and_total = overall.filter(pl.col("level").is_in([MEAN_OF_FARMS, "total"]))
    best_by_unit = overall.filter(pl.col("level") != MEAN_OF_FARMS, model=backtest.best_model)
    return render(
        "backtest.html",
        fleet=backtest.fleet,
        settings=backtest.settings,
        settings_text=json.dumps(backtest.settings, indent=2, ensure_ascii=False, default=str),
        origins=len(backtest.actual_mw),
        step=clock.spell(backtest.fleet.step),
        verdict=_verdict(backtest.summary),
        summary=backtest.summary.to_dicts(),
        overall=farms_and_total.sort("level", "rmse").to_dicts(),
        units=best_by_unit.with_columns(capacity=backtest.units.capacity).with_row_index().to_dicts(),
        all_farms=ALL_FARMS,
        notices=_notices(backtest),
        lost=backtest.lost_energy.filter(pl.col("outage_mwh") + pl.col("curtailment_mwh") > 0).to_dicts(),
        judged=details.judgements(backtest),
        by_hour=details.by_hour(backtest),
        data=_chart_data(backtest),
    )


def _chart_data(backtest: Backtest) -> dict[str, object]:
    """What assets/backtest.js and assets/details.js read."""
    return {
        "models": [run.model for run in backtest.runs],
        "best": backtest.best_model,
        "units": backtest.units.names,
        "capacity": backtest.units.capacity.tolist(),
        "zone": backtest.fleet.timezone,
        "simulated": backtest.fleet.simulated,
        "byLead": _scores_by_lead(backtest),
        "fans": _fans(backtest),
        "reliability": details.reliability(backtest),
        "clusters": details.clusters(backtest),
        "insides": details.explanations(backtest),
    }


def _notices(backtest: Backtest) -> list[dict[str, object]]:
    """For each kind of notice: how many units and origins had it, and what was said of its longest run."""
    origins_by_kind: dict[str, set[int]] = {}
    for by_origin in backtest.notices_by_model.values():
        for origin, notices in by_origin.items():
            for notice in notices:
                origins_by_kind.setdefault(notice.kind, set()).add(origin)
    longest_first = backtest.notices.sort("origins", descending=True, maintain_order=True)
    kinds = longest_first.group_by("kind", maintain_order=True).agg(pl.first("sentence"), units=pl.n_unique("unit"))
    return [row | {"origins": len(origins_by_kind[row["kind"]])} for row in kinds.to_dicts()]


def _verdict(summary: pl.DataFrame) -> str:
    """Which model is best, and by how much it beats the runner-up and persistence."""
    best, *others = summary.to_dicts()
    margins = []
    for place, other in enumerate(others):
        is_compared = place == 0 or other["model"] == REFERENCE
        if is_compared and other["farm_rmse"]:
            gain = 1 - best["farm_rmse"] / other["farm_rmse"]
            margins.append(f"{percent(gain, 1)}% below {other['model']}")

    text = f"{best['model']} has the lowest farm RMSE: {percent(best['farm_rmse'])}% of capacity"
    text += f", {' and '.join(margins)}." if margins else "."
    best_on_total = summary.sort("total_rmse", nulls_last=True, maintain_order=True)["model"][0]
    if best_on_total != best["model"]:
        text += f" On the total, {best_on_total} is best."
    return text


def _scores_by_lead(backtest: Backtest) -> dict[str, object]:
    """Scores packed as (model, unit, lead), with the mean over farms as the first unit."""
    offsets = backtest.runs[0].offsets
    shown = np.unique(np.linspace(0, len(offsets) - 1, _MOST_LEADS).round().astype(int))
    scores = backtest.scores.drop_nulls("lead_minutes")
    scores = scores.with_columns(-pl.col("max_negative_error"))  # packed numbers have no sign; the page puts it back

    data: dict[str, object] = {"hours": (offsets[shown] / clock.HOUR).tolist()}
    for name in _SCORES_BY_LEAD:
        values = scores[name].to_numpy().reshape(len(backtest.runs), -1, len(offsets))
        data[name] = packed(values[..., shown])
    return data


def _fans(backtest: Backtest) -> dict[str, object]:
    """The last forecasts that do not overlap, end to end, with what happened."""
    first = backtest.runs[0]
    units = backtest.units
    curves = 1 + len(backtest.runs) * (1 + len(_FAN_PERCENTS))  # the actual, and each model's mean and quantiles
    most_points = min(_FAN_POINTS, _FAN_VALUES // (len(units.names) * curves))
    most_leads = max(most_points // 2, 1)  # so that two forecasts fit
    leads = np.arange(0, len(first.offsets), 1 + len(first.offsets) // most_leads)
    origins = _last_without_overlap(first, most=most_points // len(leads))
    shown = np.ix_(origins, leads)
    percents = [_nearest(first.percents, wanted) for wanted in _FAN_PERCENTS]

    def by_unit(mw: Float[np.ndarray, "*curve origin lead unit"]) -> str:
        return packed(np.moveaxis(mw / units.capacity, -1, 0))

    fans = []
    for run in backtest.runs:
        quantiles = [run.quantile(own)[shown] for own in percents]
        fans.append(by_unit(np.stack([run.mean[shown], *quantiles])))
    actual_mw, _ = units.actuals(backtest.actual_mw[shown])
    return {
        "times": local_times(first.times[shown].ravel(), backtest.fleet.timezone),
        "leads": len(leads),
        "levels": percents,
        "actual": by_unit(actual_mw),
        "models": fans,
    }


def _nearest(percents: Sequence[float], wanted: float) -> float:
    return min(percents, key=lambda own: abs(own - wanted))


def _last_without_overlap(run: Forecasts, most: int) -> Int[np.ndarray, " origin"]:
    """The places of the last origin and, going back, of each whose horizon ends by the next one chosen."""
    horizon_seconds = run.offsets[-1]
    chosen = [len(run.origins) - 1]
    for index in reversed(range(len(run.origins))):
        if len(chosen) < most and run.origins[index] + horizon_seconds <= run.origins[chosen[-1]]:
            chosen.append(index)
    return np.array(chosen[::-1])
