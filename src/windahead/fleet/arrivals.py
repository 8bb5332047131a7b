"""When each row of a table arrived, in seconds since 1970: at its own `received_at`, or as fleet.toml says."""

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock
from windahead.io.config import FleetConfig
from windahead.io.schema import PLAIN_SOURCE
from windahead.io.tables import Table

ASSUMED_WEATHER_DELAY = 6 * clock.HOUR  # global models publish a run four to seven hours after its issue time


def measurement_arrivals(table: Table, config: FleetConfig) -> Int[np.ndarray, " row"]:
    """For rows whose `time` is the end of their interval. No reading arrives before that."""
    times = table.rows["time"].to_numpy()
    usual = times + config.measurement_delay
    if "received_at" not in table.rows.columns:
        return usual
    received = table.rows["received_at"].fill_null(pl.Series(usual)).to_numpy()
    return np.maximum(received, times)


def by_source(table: Table) -> dict[str, Table]:
    """The weather of each source, by its name in lower case, in the order of the names."""
    if "source" not in table.rows.columns:
        return {PLAIN_SOURCE: table} if table.rows.height else {}
    rows = table.rows.with_columns(pl.col("source").fill_null(PLAIN_SOURCE).str.to_lowercase())
    parts = {source: part for (source,), part in rows.partition_by("source", as_dict=True).items()}
    return {source: Table(table.files, parts[source]) for source in sorted(parts)}


def weather_arrivals(
    table: Table, source: str, config: FleetConfig, assumed_delay: int = ASSUMED_WEATHER_DELAY
) -> Int[np.ndarray, " row"]:
    """A row's own `received_at`; else by its issue time and the delay, or by how far ahead it was known.

    Args:
        table: The weather of one source.
        source: Its name.
        config: May state the source's delay.
        assumed_delay: Seconds from issue to arrival, if it does not.
    """
    stated_delay = config.stated_delay(source)
    delay = assumed_delay if stated_delay is None else stated_delay
    if "received_at" not in table.rows.columns:
        return _usual_arrivals(table, delay, config)
    received = table.rows["received_at"].clone()
    if received.has_nulls():
        unstated = received.is_null()
        usual = _usual_arrivals(Table(table.files, table.rows.filter(unstated)), delay, config)
        received.scatter(unstated.arg_true(), usual)
    not_before_issue = pl.max_horizontal(pl.lit(received), pl.lit(table.issued))
    return pl.select(not_before_issue).to_series().to_numpy()


def assumes_delay(table: Table, source: str, config: FleetConfig) -> bool:
    """Whether some run's arrival rests on ASSUMED_WEATHER_DELAY."""
    if config.stated_delay(source) is not None:
        return False
    needs_a_delay = table.issued.is_not_null()
    if "received_at" in table.rows.columns:
        needs_a_delay &= table.rows["received_at"].is_null()
    return bool(needs_a_delay.any())


def _usual_arrivals(table: Table, delay: int, config: FleetConfig) -> Int[np.ndarray, " row"]:
    issued = table.issued
    if not issued.has_nulls():
        return issued.to_numpy() + delay
    if config.weather_known_ahead is None:
        problem = (
            "has no column issued_at, so this may be a record of what happened, which would make any backtest look "
            "wonderful. Add the time when each forecast was issued, or say in fleet.toml how far ahead it was known: "
            'weather_known_ahead = "24h".'
        )
        error = table.error(issued.is_null().arg_true()[0], None, problem)
        error.column = "issued_at"  # the message names it already
        raise error
    known_ahead = table.rows["time"] - config.weather_known_ahead
    return (issued + delay).fill_null(known_ahead).to_numpy()
