"""Rows that are posted to the service: checked, stamped with their arrival, and added to the fleet folder.

The stamps keep one promise: a row never counts as known at an origin whose forecast has gone out without it. So a
backtest of the folder sees what the live forecasts saw.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError
from windahead.fleet.arrivals import ASSUMED_WEATHER_DELAY, by_source, measurement_arrivals, weather_arrivals
from windahead.io.plausibility import screen
from windahead.io.schema import MEASUREMENTS, OUTAGES, TEXTS, TIMES, WEATHER, Schema
from windahead.io.sheets import ROW, Sheet, frame_sheet, text_sheet
from windahead.io.steps import on_the_minute
from windahead.io.tables import FARM, FILE, Table, read_table
from windahead.service.live import FEEDS, LiveFleet

REQUEST, RECEIVED = "The request", "received"
MOST_COLUMNS = 64
_EARLY_BY = {"time": 2 * clock.MINUTE, "issued_at": clock.HOUR, "announced_at": clock.HOUR}  # clocks differ a little
_OLDEST, _FURTHEST = 366 * clock.DAY, 62 * clock.DAY
_ROWS_IN_A_FILE = 200_000


@dataclass(frozen=True)
class Moment:
    """`closed` is the last origin that can no longer learn anything, and `receipt` the stamp of whatever is late."""

    now: int
    closed: int
    receipt: int


def read_body(body: bytes, is_json: bool, schema: Schema, live: LiveFleet, moment: Moment) -> Table:
    """CSV as in a fleet's file, or JSON: an object for a row, or a list of them. An outage is announced on receipt."""
    usual = {"announced_at": clock.show(moment.receipt, seconds=True)} if schema is OUTAGES else {}
    lenient = Schema(schema.name, tuple(set(schema.required) - {"end", *usual}), schema.required + schema.optional)
    layout, config = lenient if usual else schema, live.config
    if is_json:
        sheet, config = frame_sheet(_json_frame(body), layout, REQUEST), config.model_copy(update={"decimal": "."})
    elif body.lstrip()[:1] in (b"[", b"{"):
        raise InputError("The request looks like JSON. Send it with the header Content-Type: application/json.")
    else:
        sheet = text_sheet(body, layout, config.encoding, REQUEST)
    for column in (name for name in sheet.rows.columns if name not in (ROW, *TEXTS)):
        endless = pl.col(column).str.contains(r"(?i)^[-+]?(inf|infinity|[\d.]+e\+?\d{3,})$")
        sheet.refuse(endless, column, "is not a number. Correct it, or leave the cell empty.")
    if sheet.rows.width > MOST_COLUMNS:
        raise InputError(f"The request has more than {MOST_COLUMNS} columns. Send only those that are needed.")
    if usual:
        given = {name: pl.coalesce(f"^{name}$", pl.lit(usual.get(name), pl.String)) for name in ("end", *usual)}
        sheet = Sheet(REQUEST, sheet.rows.with_columns(**given))
    return read_table([sheet], schema, config, live.names)


def _json_frame(body: bytes) -> pl.DataFrame:
    try:
        rows = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON: {str(error)[:100]}. Correct it.") from None
    rows = rows if isinstance(rows, list) else [rows]
    if not rows or not all(isinstance(row, dict) and row for row in rows):
        raise InputError('The request is not a list of rows. Send one like [{"time": ..., "farm": ..., ...}].')
    names = list(dict.fromkeys(name for row in rows for name in row))[: MOST_COLUMNS + 1]
    cells = [[None if row.get(name) is None else _text(row[name]) for row in rows] for name in names]
    return pl.DataFrame([pl.Series(_text(name), column, pl.String) for name, column in zip(names, cells, strict=True)])


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def check(table: Table, schema: Schema, live: LiveFleet, now: int | None) -> Table:
    """Refuse impossible values, and times that the fleet could not take. Without `now`, the readings set the clock."""
    fleet, rows = live.fleet, table.rows

    def refuse(bad: pl.Series, column: str, why: str) -> None:
        if bad.any():
            index = bad.arg_true()[0]
            value = clock.show(rows[column][index], fleet.timezone) if column in TIMES else f"{rows[column][index]:g}"
            raise InputError(f"{table.place(index)}, column {column}: '{value}' {why}")

    for name in table.variables:
        _, faults, remarks = screen(table, name, np.zeros(rows.height, np.int8), fleet.capacity)
        if faults or remarks:
            raise InputError(faults[0].message if faults else f"{remarks[0].detail} Correct it, or leave it empty.")
    if "available_mw" in rows.columns:
        share = rows["available_mw"] / fleet.capacity[rows[FARM].to_numpy()]
        refuse(~share.is_between(0, 1.5), "available_mw", "is not between zero and the capacity. Give it in MW.")
    present = int(fleet.measurements.times[-1]) if now is None else now
    if "time" in rows.columns:
        refuse(rows["time"] < present - _OLDEST, "time", "is over a year old. Add history as a file in the folder.")
        refuse(rows["time"] > present + _FURTHEST, "time", "is far in the future. Check its date.")
    stamp = {MEASUREMENTS: "time", WEATHER: "issued_at", OUTAGES: "announced_at"}[schema]
    if now is not None and stamp in rows.columns:
        ends = rows[stamp] + fleet.stamp_to_end * (schema is MEASUREMENTS)
        refuse(ends > now + _EARLY_BY[stamp], stamp, "is still in the future. Check its time zone and the clocks.")
    if now is not None and "received_at" in rows.columns:
        refuse(rows["received_at"] > now + clock.HOUR, "received_at", "is still in the future. Leave it out.")
    if schema is not MEASUREMENTS:
        return table
    times = pl.Series(on_the_minute(rows["time"].to_numpy()))
    why = f"is off the fleet's {clock.spell(fleet.step)} grid. Send the mean of each step."
    refuse((times - fleet.grid.phase) % fleet.step != 0, "time", why)
    return Table(table.files, rows.with_columns(time=times))


def with_arrivals(table: Table, schema: Schema, live: LiveFleet, is_posted: bool = False) -> pl.DataFrame:
    """The rows, each with the `received_at` that the fleet's rules give it.

    A run that `is_posted` has plainly arrived, so no delay is assumed for it where the fleet states none.
    """
    if schema is MEASUREMENTS:
        ends = table.moved(live.fleet.stamp_to_end)
        return table.rows.with_columns(received_at=measurement_arrivals(ends, live.config))
    assumed = 0 if is_posted else ASSUMED_WEATHER_DELAY
    parts = [
        part.rows.with_columns(source=pl.lit(source), received_at=weather_arrivals(part, source, live.config, assumed))
        for source, part in by_source(table).items()
    ]
    return pl.concat(parts) if parts else table.rows.with_columns(source=pl.lit(""), received_at=pl.col("time"))


def stamped(table: Table, schema: Schema, live: LiveFleet, moment: Moment) -> Table:
    """The rows that say something new, each arriving after any row that it corrects.

    A weather run that comes after a newer one is stamped just before that one, so that it does not displace it.
    """
    held = live.rows.get(schema, table.rows.clear())
    if schema is OUTAGES:
        return Table(table.files, _announced(table.rows, held))
    if table.rows.is_empty():
        return table
    rows, values, arrival = with_arrivals(table, schema, live, is_posted=True), table.variables, pl.col("received_at")
    held = held.filter(pl.col("time").is_between(*rows.select(a=pl.min("time"), b=pl.max("time")).row(0)))
    held = pl.concat([rows.clear(), with_arrivals(Table([], held), schema, live)], how="diagonal_relaxed")
    cell = [name for name in ("time", FARM, "source") if name in rows.columns]
    run, superseded = [*cell, *(["issued_at"] if "issued_at" in rows.columns else [])], pl.lit(False)
    last = held.sort(arrival, maintain_order=True).group_by(run).agg(pl.col(values).drop_nulls().last())
    both = rows.join(last, on=run, how="left", suffix="#run", maintain_order="left")
    in_cell = held.group_by(cell).agg(arrival.max().alias("#last"), pl.len().cast(pl.Int64).alias("#count"))
    both = both.join(in_cell, on=cell, how="left", maintain_order="left")
    if "issued_at" in run:
        newest = pl.concat([held.select(run), rows.select(run)]).group_by(cell).agg(pl.max("issued_at"))
        both = both.join(newest, on=cell, how="left", suffix="#newest", maintain_order="left")
        superseded = pl.col("issued_at") < pl.col("issued_at#newest")
    both = both.filter(
        pl.any_horizontal(
            pl.col(name).ne_missing(pl.col(f"{name}#run")) & pl.col(name).is_not_null() for name in values
        )
    )
    on_time = pl.when(arrival > moment.closed).then(arrival).otherwise(moment.receipt)
    both = both.with_columns(received_at=pl.when(~superseded).then(pl.max_horizontal(on_time, pl.col("#last") + 1)))
    if "issued_at" in run:
        behind = pl.col("#count").fill_null(0) + pl.col("issued_at").rank("dense", descending=True).over(cell)
        both = both.with_columns(arrival.fill_null(pl.max_horizontal(arrival.max().over(cell), "#last") - behind))
    return Table(table.files, both.select(rows.columns))


def _announced(rows: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """An announcement that ties with another for the same farm and start comes a second later, and so replaces it."""
    key, announced = [FARM, "start"], pl.col("announced_at")
    both = rows.join(held.group_by(key).agg(last=announced.max()), on=key, how="left", maintain_order="left")
    tied = (pl.col("last") - announced).is_between(0, clock.MINUTE)
    return both.with_columns(announced_at=pl.when(tied).then(pl.col("last") + 1).otherwise(announced)).drop("last")


def as_stored(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Rows as a fleet's own file has them."""
    times = [clock.as_datetime(pl.col(name)) for name in TIMES if name in rows.columns]
    return rows.with_columns(*times, farm=pl.Series(names).gather(rows[FARM])).drop(ROW, FILE, FARM)


class Journal:
    """The files in a fleet's `<table>/received`. Each is replaced whole as it grows, so no reader sees half of one."""

    def __init__(self, folder: Path):
        self.folder, self._day = folder, ""
        self._open: dict[tuple[str, ...], tuple[Path, pl.DataFrame]] = {}
        for schema in FEEDS:
            files.remove_drafts(folder / schema.name / RECEIVED)

    def add(self, schema: Schema, rows: pl.DataFrame, now: int) -> Path:
        """Store rows for good, or raise an OSError and store none."""
        if (day := clock.show(now)[:10]) != self._day:
            self._day, self._open = day, {}
        kind, folder = (schema.name, *sorted(rows.columns)), self.folder / schema.name / RECEIVED
        if kind in self._open and self._open[kind][1].height < _ROWS_IN_A_FILE and self._open[kind][0].exists():
            path, before = self._open[kind]
            rows = pl.concat([before, rows.select(before.columns)], how="vertical_relaxed", rechunk=True)
        else:
            paths = (folder / f"{day}-{number:03}.parquet" for number in range(1, 10**9))
            path = next(path for path in paths if not path.exists())
        files.keep(rows, path)
        self._open[kind] = path, rows
        return path
