"""What the control room's page shows. The keys are those that board.js reads."""

import json
import math

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock
from windahead.evaluation.scores import MEAN_OF_FARMS
from windahead.fleet.fleet import Fleet
from windahead.forecasting.feed_notices import is_stale
from windahead.products.scenarios import Ramp
from windahead.products.warnings import STATES
from windahead.report.html import packed
from windahead.service.deployment import Deployment
from windahead.service.issued import IssuedForecast
from windahead.service.scoring import SCORED_DAYS
from windahead.service.service import Service
from windahead.service.web.queries import json_with
from windahead.service.web.results import USUAL_RAMP_SIZE

_FAN = ["mean_mw", "q10", "q30", "q70", "q90"]
_MOST_POINTS = 96  # in a chart, on each side of the origin
_FEWEST_PAST_STEPS = 6  # otherwise a chart reaches as far back as ahead
_MOST_WARNINGS = 10  # in the list of storms and farms
_RAMPS_AHEAD = 6 * clock.HOUR  # how far ahead ramps are warned of


def board(service: Service, deployment: Deployment, forecast: IssuedForecast) -> str:
    """As JSON. The part under `forecast` is worked out once for each forecast."""
    fleet = service.fleet
    past_steps = max(forecast.ready.model.horizon, _FEWEST_PAST_STEPS)
    past = _thinned(forecast.origin - np.arange(past_steps)[::-1] * fleet.step)
    scores = service.scoring.recent.get(deployment.name)
    state = {
        "stale": service.scheduler.is_stale(deployment),
        "problems": service.problems(),
        "past": _local_times(past, fleet.timezone),
        "actual": packed(_actual_shares(fleet, forecast, past)),
        "silent": _silent_farms(fleet, service.clock.now()),
        "scores": None if scores is None else _accuracy(scores),
    }
    encoded = forecast.answers.get_or_make("board", lambda: json.dumps(_forecast(forecast)).encode())
    return json_with(state, "forecast", encoded.decode())


def _thinned(values: Int[np.ndarray, " all"]) -> Int[np.ndarray, " some"]:
    """Evenly spaced, and with the last among them."""
    stride = math.ceil(len(values) / _MOST_POINTS)
    first = (len(values) - 1) % stride
    return values[first::stride]


def _local_times(instants: Int[np.ndarray, " time"], zone: str) -> list[str]:
    return clock.datetimes(instants, zone).dt.to_string("%Y-%m-%d %H:%M").to_list()


def _local_time(instant: int, zone: str) -> str:
    (text,) = _local_times(np.array([instant]), zone)
    return text


def _actual_shares(
    fleet: Fleet, forecast: IssuedForecast, times: Int[np.ndarray, " time"]
) -> Float[np.ndarray, "unit time"]:
    if fleet.farms is not forecast.ready.farms:  # the farms have changed since the forecast
        fleet = forecast.fleet
    units = forecast.ready.units
    actual_mw, _ = units.actuals(fleet.actual_mw(times))
    return (actual_mw / units.capacity).T


def _silent_farms(fleet: Fleet, now: int) -> dict[str, str]:
    """When each stale farm last reported, in words."""
    ages_by_origin = fleet.as_of(np.array([now + 1])).silence()  # a late row can be stamped a second ahead
    (ages,) = ages_by_origin
    return {fleet.names[farm]: _ago(ages[farm]) for farm in np.flatnonzero(is_stale(fleet, ages))}


def _ago(seconds: float) -> str:
    if np.isnan(seconds):
        return "never"
    minutes = int(seconds) // clock.MINUTE
    return f"{clock.spell(minutes * clock.MINUTE)} ago"


def _forecast(forecast: IssuedForecast) -> dict[str, object]:
    model = forecast.ready.model
    units = forecast.ready.units
    step = forecast.fleet.step
    zone = forecast.fleet.timezone
    leads = _thinned(np.arange(1, model.horizon + 1))
    ramp = Ramp.of(USUAL_RAMP_SIZE, None, step)
    ramp_leads = max(_RAMPS_AHEAD // step, 1)
    ramps = forecast.ramps(ramp)
    near_ramps = ramps.head(ramp_leads * len(units.names))
    return {
        "origin": _local_time(forecast.origin, zone),
        "zone": zone,
        "about": f"{model.name}, trained until {_local_time(model.until, zone)}",
        "notices": forecast.sentences,
        "warnings": _other_warnings(forecast.warnings(ramp, ramps)),
        "units": units.names,
        "levels": units.levels,
        "capacity": units.capacity.tolist(),
        "times": _local_times(forecast.origin + leads * step, zone),
        "fans": packed(_fans(forecast, leads)),
        "rampRule": _ramp_rule(ramp, step, model.horizon),
        "ramps": _ramp_warnings(near_ramps, ramp),
    }


def _fans(forecast: IssuedForecast, leads: Int[np.ndarray, " lead"]) -> Float[np.ndarray, "unit line lead"]:
    """The lines of `_FAN`, as shares of capacity."""
    units = forecast.ready.units
    horizon = forecast.ready.model.horizon
    table = forecast.table
    if table["unit"].to_list() != units.names * horizon:  # issued before a restart, with other farms or another model
        table = forecast.ready.table(forecast.name, forecast.distributions)
    mw = table[_FAN].to_numpy().reshape(horizon, len(units.names), len(_FAN))
    shares = mw[leads - 1] / units.capacity[:, None]
    return np.moveaxis(shares, 0, -1)


def _ramp_rule(ramp: Ramp, step: int, horizon: int) -> str:
    within = clock.spell(ramp.steps * step)
    ahead = clock.spell(min(_RAMPS_AHEAD, horizon * step))
    return (
        f"A change of {ramp.size:.0%} of capacity within {within}, "
        f"with a chance of {ramp.warn:.0%} or more in the next {ahead}."
    )


def _ramp_warnings(ramps: pl.DataFrame, ramp: Ramp) -> list[dict[str, object]]:
    """Each unit's likely rises and falls: the total's first, then those of groups, and the likelier first."""
    ways = []
    for way in ("rise", "fall"):
        likeliest_time = pl.col("time").get(pl.col(way).arg_max())
        by_unit = ramps.group_by("unit", "level", maintain_order=True).agg(
            way=pl.lit(way),
            probability=pl.last(f"{way}_by"),
            time=likeliest_time.dt.to_string("%H:%M"),
        )
        ways.append(by_unit)
    likely = pl.concat(ways).filter(pl.col("probability") >= ramp.warn)
    in_order = likely.sort(pl.col("level") != "total", pl.col("level") == "farm", -pl.col("probability"), "unit")
    return in_order.to_dicts()


def _other_warnings(warnings: pl.DataFrame) -> list[str]:
    """The largest of those about the farms' states. Ramps and feeds have lists of their own."""
    sentences = warnings.filter(pl.col("kind").is_in(list(STATES)))["sentence"].to_list()
    rest = len(sentences) - _MOST_WARNINGS
    return sentences[:_MOST_WARNINGS] + ([f"And {rest:,} more, at /warnings."] if rest > 0 else [])


def _accuracy(scores: pl.DataFrame) -> dict[str, object]:
    over_all_leads = scores.filter(pl.col("n") > 0, pl.col("lead_minutes").is_null())
    shown = over_all_leads.select("unit", "level", "lead_minutes", "rmse", "bias", "coverage80", "skill")
    return {
        "days": SCORED_DAYS,
        "wholes": shown.filter(pl.col("level").is_in(["total", MEAN_OF_FARMS])).reverse().to_dicts(),
        "rmse": dict(shown.select("unit", "rmse").rows()),
    }
