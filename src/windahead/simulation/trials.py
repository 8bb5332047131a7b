"""Changes to a simulated fleet's tables that put a model to the test."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import polars as pl

Tables = dict[str, Any]  # as `simulate` gives them

_LATE_ROWS_APART, _LATE_BY = 7, timedelta(hours=3)
_CORRECTED_SPAN = timedelta(hours=30)
_WEATHER_DELAY = timedelta(hours=4)  # of a simulated run, from its issue to its arrival
_REMOVED_ROWS_APART = 5
_BY_FARM = ("farms", "measurements", "weather", "outages")


def with_late_readings(tables: Tables, corrected_after: Sequence[datetime]) -> Tables:
    """Some readings come hours late, and those before each of some origins are halved a second after it."""
    is_late = pl.int_range(pl.len()) % _LATE_ROWS_APART == 0
    delay = pl.when(is_late).then(_LATE_BY).otherwise(timedelta(0))
    readings = tables["measurements"].with_columns(received_at=pl.col("time") + delay)

    corrections = []
    for origin in corrected_after:
        recent = readings.filter(pl.col("time").is_between(origin - _CORRECTED_SPAN, origin))
        just_after = pl.lit(origin + timedelta(seconds=1))
        corrections.append(recent.with_columns(pl.col("power_mw") / 2, received_at=just_after))
    return tables | {"measurements": pl.concat([readings, *corrections])}


def spoiled_after(tables: Tables, origin: datetime) -> Tables:
    """Whatever arrived after `origin` is replaced by extremes or removed, and an outage of the past is announced."""
    measurements = _spoiled(tables["measurements"], pl.col("received_at") > origin, power_mw=9, wind_speed=60)

    arrived_later = pl.col("issued_at") + _WEATHER_DELAY > origin
    weather = _spoiled(tables["weather"], arrived_later, wind_speed_100m=70, temperature_c=55)
    weather = weather.with_columns(gust=pl.when(pl.col("issued_at") > origin).then(30.0))

    surprise = {
        "farm": tables["farms"]["farm"][0],
        "start": origin - timedelta(days=9),
        "end": origin + timedelta(days=1),
        "available_mw": 0.0,
        "announced_at": origin + timedelta(minutes=1),
    }
    announced = tables["outages"].filter(pl.col("announced_at") <= origin)
    outages = pl.concat([announced, pl.DataFrame(surprise)])
    return tables | {"measurements": measurements, "weather": weather, "outages": outages}


def _spoiled(table: pl.DataFrame, is_later: pl.Expr, **extremes: float) -> pl.DataFrame:
    changed = {name: pl.when(is_later).then(extreme).otherwise(name) for name, extreme in extremes.items()}
    is_removed = is_later & (pl.int_range(pl.len()) % _REMOVED_ROWS_APART == 0)
    return table.with_columns(**changed).filter(~is_removed)


def with_farm_renamed(tables: Tables, old: str, new: str) -> Tables:
    renamed = pl.col("farm").cast(pl.String).replace(old, new)
    return tables | {name: tables[name].with_columns(renamed) for name in _BY_FARM}
