"""Stamps posted rows with their arrival.

The stamps keep one promise: a row never counts as known at an origin whose forecast has gone out without it. So a
backtest of the folder sees what the live forecasts saw.

Here, an entry is a time and a farm, and for weather a source too. Its rows are its versions: corrected readings, or
the successive runs of a weather model.
"""

import polars as pl

from windahead import clock
from windahead.fleet.arrivals import ASSUMED_WEATHER_DELAY, by_source, measurement_arrivals, weather_arrivals
from windahead.io.schema import MEASUREMENTS, OUTAGES, Schema
from windahead.io.tables import FARM, Table
from windahead.service.live import LiveFleet
from windahead.service.scheduler import Moment

_TIED_WITHIN = clock.MINUTE  # an announcement up to this long before the last one for its outage ties with it
_ARRIVAL = pl.col("received_at")

# Working columns, under names that no user's column has.
_LAST_ARRIVAL = "#last"  # of the entry's held rows
_HELD_COUNT = "#count"  # of the entry's held rows
_NEWEST_RUN = "#newest"  # the entry's latest issue time, held or posted
_HELD = "#held"  # ends the name of a variable's held value


def with_arrivals(table: Table, schema: Schema, live: LiveFleet, is_posted: bool = False) -> pl.DataFrame:
    """The rows, each with the `received_at` that the fleet's rules give it.

    A run that `is_posted` has plainly arrived, so no delay is assumed for it where the fleet states none.
    """
    if schema is MEASUREMENTS:
        ends = table.moved(live.fleet.stamp_to_end)
        return table.rows.with_columns(received_at=measurement_arrivals(ends, live.config))
    assumed_delay = 0 if is_posted else ASSUMED_WEATHER_DELAY
    parts = []
    for source, part in by_source(table).items():
        arrivals = weather_arrivals(part, source, live.config, assumed_delay)
        parts.append(part.rows.with_columns(source=pl.lit(source), received_at=arrivals))
    if not parts:
        return table.rows.with_columns(source=pl.lit(""), received_at=pl.col("time"))
    return pl.concat(parts)


def stamped(table: Table, schema: Schema, live: LiveFleet, moment: Moment) -> Table:
    """The rows that say something new, each arriving after any row that it corrects.

    A weather run that comes after a newer one is stamped just before that one, so that it does not displace it.
    """
    held = live.rows.frames.get(schema, table.rows.clear())
    if schema is OUTAGES:
        return Table(table.files, _with_ties_broken(table.rows, held))
    if table.rows.is_empty():
        return table
    posted = with_arrivals(table, schema, live, is_posted=True)
    held = _held_at_times_of(posted, held, schema, live)
    entry = [name for name in ("time", FARM, "source") if name in posted.columns]
    has_runs = "issued_at" in posted.columns

    new = _new_rows(posted, held, [*entry, "issued_at"] if has_runs else entry, table.variables)
    history = held.group_by(entry).agg(_ARRIVAL.max().alias(_LAST_ARRIVAL), pl.len().cast(pl.Int64).alias(_HELD_COUNT))
    new = new.join(history, on=entry, how="left", maintain_order="left")
    on_time_or_receipt = pl.when(_ARRIVAL.gt(moment.closed)).then(_ARRIVAL).otherwise(moment.receipt)
    new = new.with_columns(received_at=pl.max_horizontal(on_time_or_receipt, pl.col(_LAST_ARRIVAL) + 1))
    if has_runs:
        new = _with_older_runs_first(new, _newest_runs(posted, held, entry), entry)
    return Table(table.files, new.select(posted.columns))


def _held_at_times_of(posted: pl.DataFrame, held: pl.DataFrame, schema: Schema, live: LiveFleet) -> pl.DataFrame:
    """The held rows within the posted rows' span of time, with their arrivals and all the posted rows' columns."""
    first, last = posted.select(first=pl.min("time"), last=pl.max("time")).row(0)
    held = held.filter(pl.col("time").is_between(first, last))
    held = with_arrivals(Table([], held), schema, live)
    return pl.concat([posted.clear(), held], how="diagonal_relaxed")


def _new_rows(posted: pl.DataFrame, held: pl.DataFrame, key: list[str], variables: list[str]) -> pl.DataFrame:
    """Those with a value that is not the last one held for the same `key`."""
    in_order = held.sort(_ARRIVAL, maintain_order=True)
    last_values = in_order.group_by(key).agg(pl.col(variables).drop_nulls().last())
    both = posted.join(last_values, on=key, how="left", suffix=_HELD, maintain_order="left")
    differs = [pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(name + _HELD)) for name in variables]
    return both.filter(pl.any_horizontal(differs))


def _newest_runs(posted: pl.DataFrame, held: pl.DataFrame, entry: list[str]) -> pl.DataFrame:
    runs = pl.concat([held.select(*entry, "issued_at"), posted.select(*entry, "issued_at")])
    return runs.group_by(entry).agg(pl.max("issued_at").alias(_NEWEST_RUN))


def _with_older_runs_first(new: pl.DataFrame, newest_runs: pl.DataFrame, entry: list[str]) -> pl.DataFrame:
    """Stamp each superseded run some seconds before its entry's last arrival: the older, the earlier."""
    new = new.join(newest_runs, on=entry, how="left", maintain_order="left")
    is_superseded = pl.col("issued_at") < pl.col(_NEWEST_RUN)
    new = new.with_columns(received_at=pl.when(~is_superseded).then(_ARRIVAL))  # the others are null for now
    last_arrival = pl.max_horizontal(_ARRIVAL.max().over(entry), _LAST_ARRIVAL)
    rank_by_age = pl.col("issued_at").rank("dense", descending=True).over(entry)
    seconds_before = pl.col(_HELD_COUNT).fill_null(0) + rank_by_age
    return new.with_columns(_ARRIVAL.fill_null(last_arrival - seconds_before))


def _with_ties_broken(outages: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """An announcement that ties with another for the same farm and start comes a second later, and so replaces it."""
    key = [FARM, "start"]
    announced = pl.col("announced_at")
    last = pl.col(_LAST_ARRIVAL)
    last_announcements = held.group_by(key).agg(announced.max().alias(_LAST_ARRIVAL))
    both = outages.join(last_announcements, on=key, how="left", maintain_order="left")
    is_tied = (last - announced).is_between(0, _TIED_WITHIN)
    return both.with_columns(announced_at=pl.when(is_tied).then(last + 1).otherwise(announced)).drop(_LAST_ARRIVAL)
