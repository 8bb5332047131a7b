"""What the control room's page shows."""

import json
from typing import Any

import numpy as np
import polars as pl

from windahead import clock
from windahead.evaluation.scores import MEAN_OF_FARMS
from windahead.forecasting.notices import is_stale
from windahead.products.scenarios import Ramp
from windahead.report.html import packed
from windahead.service.archive import SCORED_DAYS
from windahead.service.desk import Desk, Issue
from windahead.service.loop import Service

_FAN = ["mean_mw", "q10", "q30", "q70", "q90"]
_MOST_POINTS = 96
_RAMP_SIZE, _RAMPS_AHEAD = 0.2, 6 * clock.HOUR


def board(service: Service, desk: Desk, issue: Issue) -> str:
    """As JSON. The part under `forecast` changes only with the issue."""
    fleet, now, units = service.fleet, service.now(), issue.engine.summary.units
    past = _thinned(issue.origin - np.arange(max(issue.engine.model.horizon, 6))[::-1] * fleet.step)
    age = fleet.as_of(np.array([now + 1])).latest()[1][0]
    same_farms = fleet.farms is issue.engine.farms
    actual = fleet.actual_mw(past) if same_farms else issue.distributions.known.fleet.actual_mw(past)
    stale, scores = is_stale(fleet, age), service.scores.get(desk.name)
    state = {
        "stale": service.is_stale(desk),
        "problems": service.problems(),
        "past": _local(past, fleet.timezone),
        "actual": packed((units.actuals(actual)[0] / units.capacity).T),
        "silent": {
            name: "never" if np.isnan(seconds) else f"{clock.spell(int(seconds) // 60 * 60)} ago"
            for name, seconds in zip(np.array(fleet.names)[stale].tolist(), age[stale], strict=True)
        },
        "scores": None if scores is None else _accuracy(scores),
    }
    forecast = issue.answer("board", lambda: json.dumps(_forecast(issue)).encode())
    return f'{json.dumps(state)[:-1]}, "forecast": {forecast.decode()}}}'


def _thinned(values: np.ndarray) -> np.ndarray:
    return values[::-1][:: -(-len(values) // _MOST_POINTS)][::-1]


def _local(instants: Any, zone: str) -> list[str]:
    return clock.datetimes(np.atleast_1d(instants), zone).dt.to_string("%Y-%m-%d %H:%M").to_list()


def _forecast(issue: Issue) -> dict[str, Any]:
    fleet, units, model = issue.distributions.known.fleet, issue.engine.summary.units, issue.engine.model
    table, leads = issue.table, _thinned(np.arange(model.horizon))
    if table["unit"].to_list() != units.names * model.horizon:  # issued before a restart, with other farms or model
        table = issue.engine.table(issue.name, issue.distributions)
    fans = table[_FAN].to_numpy().reshape(model.horizon, -1, len(_FAN))[leads] / units.capacity[:, None]
    ramp = Ramp.of(_RAMP_SIZE, None, fleet.step)
    return {
        "origin": _local(issue.origin, fleet.timezone)[0],
        "zone": fleet.timezone,
        "about": f"{model.name}, trained until {_local(model.until, fleet.timezone)[0]}",
        "notices": issue.notices,
        "units": units.names,
        "levels": units.levels,
        "capacity": units.capacity.tolist(),
        "times": _local(issue.origin + (leads + 1) * fleet.step, fleet.timezone),
        "fans": packed(fans.transpose(1, 2, 0)),
        "rampRule": f"A change of {ramp.size:.0%} of capacity within {clock.spell(ramp.steps * fleet.step)}, with a "
        f"chance of {ramp.warn:.0%} or more in the next {clock.spell(min(_RAMPS_AHEAD, model.horizon * fleet.step))}.",
        "ramps": _warnings(issue.ramps(ramp).head(max(_RAMPS_AHEAD // fleet.step, 1) * len(units.names)), ramp),
    }


def _warnings(chances: pl.DataFrame, ramp: Ramp) -> list[dict[str, Any]]:
    """Each unit's likely rises and falls, those of groups first."""
    ways = [
        chances.group_by("unit", "level", maintain_order=True).agg(
            way=pl.lit(way),
            chance=pl.last(f"{way}_by"),
            time=pl.col("time").get(pl.col(way).arg_max()).dt.to_string("%H:%M"),
        )
        for way in ("rise", "fall")
    ]
    likely = pl.concat(ways).filter(pl.col("chance") >= ramp.warn)
    return likely.sort(pl.col("level") != "total", pl.col("level") == "farm", -pl.col("chance"), "unit").to_dicts()


def _accuracy(scores: pl.DataFrame) -> dict[str, Any]:
    scores = scores.filter(pl.col("n") > 0).select(
        "unit", "level", "lead_minutes", "rmse", "bias", "coverage80", "skill"
    )
    overall = scores.filter(pl.col("lead_minutes").is_null())
    return {
        "days": SCORED_DAYS,
        "wholes": overall.filter(pl.col("level").is_in(["total", MEAN_OF_FARMS])).reverse().to_dicts(),
        "rmse": dict(overall.select("unit", "rmse").rows()),
    }
