"""What the report shows of the clusters and of the models' insides."""

from typing import Any

import polars as pl

from windahead import clock
from windahead.evaluation.backtest import Backtest
from windahead.features.clustering.clusters import sizes

_HOURS = (1, 2, 3, 4)
_BRANCH_UNITS, _BRANCH_ORIGINS = 24, 4


def clusters(result: Backtest) -> dict[str, Any] | None:
    """The farms by cluster: on a map where all have coordinates, else by the mean and variance of their power."""
    table = result.clusters
    if table.height < 2:
        return None
    mapped = not (table["latitude"].has_nulls() or table["longitude"].has_nulls())
    x, y = ("longitude", "latitude") if mapped else ("power_mean", "power_variance")
    groups = table.group_by("cluster").agg("farm", "capacity_mw", "membership", x=x, y=y)
    summary = sizes(table).join(groups.rename({"capacity_mw": "capacities"}), on="cluster", maintain_order="left")
    return {"mapped": mapped, "groups": summary.to_dicts()}


def reliability(result: Backtest) -> list[dict[str, Any]]:
    return (
        result.judgements["reliability"]
        .group_by("model", "level", maintain_order=True)
        .agg(pl.selectors.float())
        .to_dicts()
    )


def sums(result: Backtest) -> dict[str, list[dict[str, Any]]]:
    """The judgements that the page lists, with farms taken together and no other unit but the total."""
    tables = {name: table for name, table in result.judgements.items() if name != "reliability"}
    for name, combine in (("grid", pl.Expr.mean), ("costs", pl.Expr.sum)):
        if name in tables:
            chosen = tables[name].filter(pl.col("level").is_in(["farm", "total"]))
            tables[name] = chosen.group_by("model", "level", maintain_order=True).agg(
                combine(pl.selectors.float().as_expr())
            )
    return {name: table.to_dicts() for name, table in tables.items()}


def by_hour(result: Backtest) -> list[dict[str, Any]]:
    """The scores of the clusters and the total at one to four hours."""
    chosen = pl.col("lead_minutes").is_in([60 * hours for hours in _HOURS]) & pl.col("level").is_in(
        ["cluster", "total"]
    )
    return result.scores.filter(chosen).to_dicts()


def insides(result: Backtest) -> dict[str, list[dict[str, Any]]]:
    """For each kind of explanation, a list of panels: one for each model and unit."""
    shapes = {
        "components": _components,
        "attention": _attention,
        "inputs": _inputs,
        "branches": lambda rows: _branches(rows, result),
    }
    panels = {}
    for name, table in result.explanations.items():
        parts = table.partition_by("model", "unit", as_dict=True)
        chosen = list(parts.items())[: _BRANCH_UNITS * len(result.models) if name == "branches" else None]
        panels[name] = [{"label": f"{model}: {unit}", **shapes[name](rows)} for (model, unit), rows in chosen]
    return panels


def _components(rows: pl.DataFrame) -> dict[str, Any]:
    return {"quantities": rows.group_by("quantity", maintain_order=True).agg("variance_share", "kept").to_dicts()}


def _inputs(rows: pl.DataFrame) -> dict[str, Any]:
    return {
        "lines": rows.group_by("input", maintain_order=True)
        .agg(pl.col("lead_minutes") / 60, pl.col("effect") * 100)
        .to_dicts()
    }


def _attention(rows: pl.DataFrame) -> dict[str, Any]:
    panel: dict[str, Any] = {"hours": (rows["lead_minutes"].unique().sort() / 60).to_list()}
    for (kind,), part in rows.partition_by("kind", as_dict=True).items():
        weights = part.group_by("input", maintain_order=True).agg(pl.col("weight").round(4))
        panel[kind] = {"inputs": weights["input"].to_list(), "weights": weights["weight"].to_list()}
    return panel


def _branches(rows: pl.DataFrame, result: Backtest) -> dict[str, Any]:
    """The last few forecasts, each with what happened."""
    forecasts, first = [], result.runs[0]
    actuals = first.units.actuals(result.actual_mw[-200:])[0][..., first.units.names.index(rows["unit"][0])]
    for part in rows.partition_by("origin")[::-1][:_BRANCH_ORIGINS]:
        origin = part["origin"].dt.epoch("s")[0]
        figures = part.select(pl.selectors.float().cast(pl.Float64).round(3))
        series = {column.name: column.to_list() for column in figures if column.count()}
        if len(index := (first.origins[-200:] == origin).nonzero()[0]):
            series["actual_mw"] = pl.Series(actuals[index[0]], nan_to_null=True).to_list()
        times = part["time"].dt.to_string("%Y-%m-%d %H:%M").to_list()
        forecasts.append({"label": clock.show(origin, result.fleet.timezone), "times": times, "series": series})
    return {"forecasts": forecasts}
