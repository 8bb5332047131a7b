"""What the report shows of the judgements, the clusters and the models' explanations."""

from collections.abc import Callable
from functools import partial

import polars as pl
import polars.selectors as cs

from windahead import clock
from windahead.evaluation.backtest import Backtest
from windahead.features.clustering.clusters import sizes
from windahead.report.html import MINUTE_FORMAT

Row = dict[str, object]
Panel = dict[str, object]  # what assets/details.js needs to draw one explanation of one model and unit

_HOURS = (1, 2, 3, 4)  # the leads in the table of clusters

# These bound the page's size.
_BRANCH_UNITS = 24  # panels of MSIN's branches, for each model
_BRANCH_ORIGINS = 4  # forecasts in each
_WEIGHT_DIGITS = 4
_BRANCH_DIGITS = 3


def clusters(backtest: Backtest) -> dict[str, object] | None:
    """The farms by cluster: on a map where all have coordinates, else by the mean and variance of their power."""
    farms = backtest.clusters
    if farms.height < 2:
        return None
    mapped = not (farms["latitude"].has_nulls() or farms["longitude"].has_nulls())
    x, y = ("longitude", "latitude") if mapped else ("power_mean", "power_variance")
    members = farms.group_by("cluster").agg("farm", pl.col("capacity_mw").alias("capacities"), "membership", x=x, y=y)
    groups = sizes(farms).join(members, on="cluster", maintain_order="left")
    return {"mapped": mapped, "groups": groups.to_dicts()}


def reliability(backtest: Backtest) -> list[Row]:
    """A row for each model and level, with its curve as lists."""
    table = backtest.judgements["reliability"]
    return table.group_by("model", "level", maintain_order=True).agg(cs.float()).to_dicts()


def judgements(backtest: Backtest) -> dict[str, list[Row]]:
    """The judgements that the page lists, with farms taken together and no other unit but the total."""
    tables = {name: table for name, table in backtest.judgements.items() if name != "reliability"}
    tables["grid"] = _farms_together(tables["grid"], cs.float().mean())
    if "costs" in tables:
        tables["costs"] = _farms_together(tables["costs"], cs.float().sum())
    return {name: table.to_dicts() for name, table in tables.items()}


def _farms_together(by_unit: pl.DataFrame, combined: pl.Expr) -> pl.DataFrame:
    farms_and_total = by_unit.filter(pl.col("level").is_in(["farm", "total"]))
    return farms_and_total.group_by("model", "level", maintain_order=True).agg(combined)


def by_hour(backtest: Backtest) -> list[Row]:
    """The scores of the clusters and the total at one to four hours."""
    at_those_hours = pl.col("lead_minutes").is_in([60 * hours for hours in _HOURS])
    return backtest.scores.filter(at_those_hours, pl.col("level").is_in(["cluster", "total"])).to_dicts()


def explanations(backtest: Backtest) -> dict[str, list[Panel]]:
    """For each kind of explanation that the page can draw, a panel for each model and unit."""
    panel_makers: dict[str, Callable[[pl.DataFrame], Panel]] = {
        "components": _components,
        "attention": _attention,
        "inputs": _inputs,
        "branches": partial(_branches, backtest),
    }
    panels = {}
    for kind, table in backtest.explanations.items():
        if kind not in panel_makers:
            continue
        parts = list(table.partition_by("model", "unit", as_dict=True).items())
        if kind == "branches":
            parts = parts[: _BRANCH_UNITS * len(backtest.models)]
        panels[kind] = [{"label": f"{model}: {unit}", **panel_makers[kind](rows)} for (model, unit), rows in parts]
    return panels


def _components(rows: pl.DataFrame) -> Panel:
    quantities = rows.group_by("quantity", maintain_order=True).agg("variance_share", "kept")
    return {"quantities": quantities.to_dicts()}


def _inputs(rows: pl.DataFrame) -> Panel:
    in_hours = pl.col("lead_minutes") / 60
    in_percent = pl.col("effect") * 100
    return {"lines": rows.group_by("input", maintain_order=True).agg(in_hours, in_percent).to_dicts()}


def _attention(rows: pl.DataFrame) -> Panel:
    hours = rows["lead_minutes"].unique().sort() / 60
    panel: Panel = {"hours": hours.to_list()}
    for (kind,), part in rows.partition_by("kind", as_dict=True).items():
        weights = part.group_by("input", maintain_order=True).agg(pl.col("weight").round(_WEIGHT_DIGITS))
        panel[kind] = {"inputs": weights["input"].to_list(), "weights": weights["weight"].to_list()}
    return panel


def _branches(backtest: Backtest, rows: pl.DataFrame) -> Panel:
    """The last few forecasts, the newest first, each with what happened."""
    origins = backtest.runs[0].origins.tolist()
    unit = backtest.units.names.index(rows["unit"][0])
    newest_first = rows.partition_by("origin")[::-1]
    forecasts = []
    for part in newest_first[:_BRANCH_ORIGINS]:
        origin = part["origin"].dt.epoch("s")[0]
        figures = part.select(cs.float().cast(pl.Float64).round(_BRANCH_DIGITS))
        series = {column.name: column.to_list() for column in figures if column.count()}
        if origin in origins:
            actual_mw, _ = backtest.units.actuals(backtest.actual_mw[origins.index(origin)])
            series["actual_mw"] = pl.Series(actual_mw[:, unit], nan_to_null=True).to_list()
        times = part["time"].dt.to_string(MINUTE_FORMAT).to_list()
        forecasts.append({"label": clock.show(origin, backtest.fleet.timezone), "times": times, "series": series})
    return {"forecasts": forecasts}
