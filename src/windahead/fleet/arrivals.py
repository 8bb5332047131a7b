"""When each row of a table arrived: at its own `received_at`, or as fleet.toml says."""

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock
from windahead.errors import InputError
from windahead.io.config import FleetConfig
from windahead.io.schema import PLAIN_SOURCE
from windahead.io.tables import Table

ASSUMED_WEATHER_DELAY = 6 * clock.HOUR  # global models publish a run four to seven hours after its issue time


def measurement_arrivals(table: Table, config: FleetConfig) -> Int[np.ndarray, " row"]:
    """For rows whose `time` is the end of their interval."""
    times = table.rows["time"].to_numpy()
    arrivals = times + config.measurement_delay
    if "received_at" not in table.rows.columns:
        return arrivals
    return np.maximum(table.rows["received_at"].fill_null(pl.Series(arrivals)).to_numpy(), times)


def by_source(table: Table) -> dict[str, Table]:
    if "source" not in table.rows.columns:
        return {PLAIN_SOURCE: table} if table.rows.height else {}
    rows = table.rows.with_columns(pl.col("source").fill_null(PLAIN_SOURCE).str.to_lowercase())
    parts = rows.partition_by("source", as_dict=True)
    return {source: Table(table.files, parts[source,]) for (source,) in sorted(parts)}


def weather_arrivals(
    table: Table, source: str, config: FleetConfig, assumed_delay: int = ASSUMED_WEATHER_DELAY
) -> Int[np.ndarray, " row"]:
    """A row's own `received_at`; else by its issue time and the delay, or by how far ahead it was known."""
    stated = config.stated_delay(source)
    delay = assumed_delay if stated is None else stated
    if "received_at" not in table.rows.columns:
        return _usual_arrivals(table, delay, config)
    received = table.rows["received_at"].clone()
    if received.has_nulls():
        rest = Table(table.files, table.rows.filter(received.is_null()))
        received.scatter(received.is_null().arg_true(), _usual_arrivals(rest, delay, config))
    return table.rows.select(pl.max_horizontal(pl.lit(received), "^issued_at$"))[:, 0].to_numpy()


def assumes_delay(table: Table, source: str, config: FleetConfig) -> bool:
    """Whether some run's arrival rests on ASSUMED_WEATHER_DELAY."""
    if config.stated_delay(source) is not None:
        return False
    issued = table.issued.is_not_null()
    return bool((issued & table.rows["received_at"].is_null() if "received_at" in table.rows.columns else issued).any())


def _usual_arrivals(table: Table, delay: int, config: FleetConfig) -> np.ndarray:
    issued = table.issued
    if not issued.has_nulls():
        return issued.to_numpy() + delay
    if config.weather_known_ahead is None:
        raise InputError(
            f"{table.place(issued.is_null().arg_true()[0])} has no column issued_at, so this may be a record of what "
            "happened, which would make any backtest look wonderful. Add the time when each forecast was issued, or "
            'say in fleet.toml how far ahead it was known: weather_known_ahead = "24h".'
        )
    return (issued + delay).fill_null(table.rows["time"] - config.weather_known_ahead).to_numpy()
