"""What posted rows are refused for: impossible values, and times that the fleet could not take."""

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet.fleet import Fleet
from windahead.io.plausibility import refuse_impossible_amounts, screen
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER, Schema
from windahead.io.steps import on_the_minute
from windahead.io.tables import Table

_OLDEST = 366 * clock.DAY  # before the present; history belongs in files
_FURTHEST = 62 * clock.DAY  # after the present; later is taken to be a wrong date

# The column that says when a row came to be, and how far in the future it may lie, since clocks differ a little.
_MADE_AT = {MEASUREMENTS: "time", WEATHER: "issued_at", OUTAGES: "announced_at"}
_EARLY_BY = {"time": 2 * clock.MINUTE, "issued_at": clock.HOUR, "announced_at": clock.HOUR, "received_at": clock.HOUR}


def checked(table: Table, schema: Schema, fleet: Fleet, now: int | None) -> Table:
    """The same rows, with the times of readings on the minute, or an InputError for the first that is wrong.

    Without `now`, the readings set the clock, so that none is in the future.
    """
    _check_values(table, fleet)
    present = int(fleet.measurements.times[-1]) if now is None else now
    _check_near_present(table, fleet, present)
    if now is not None:
        _check_has_happened(table, schema, fleet, now)
    return _on_the_grid(table, fleet) if schema is MEASUREMENTS else table


def _check_values(table: Table, fleet: Fleet) -> None:
    refuse_impossible_amounts(table, fleet.capacity)
    arrivals = np.zeros(table.rows.height, np.int8)  # they only date the faults
    for name in table.variables:
        _, faults, remarks = screen(table, name, arrivals, fleet.capacity)
        if faults:
            raise faults[0].error()
        if remarks:
            raise InputError(f"{remarks[0].detail} Correct it, or leave it empty.", column=name)


def _check_near_present(table: Table, fleet: Fleet, present: int) -> None:
    if "time" not in table.rows.columns:
        return
    times = table.rows["time"]
    too_old = "is over a year old. Add history as a file in the folder."
    _refuse(table, fleet, times < present - _OLDEST, "time", too_old)
    _refuse(table, fleet, times > present + _FURTHEST, "time", "is far in the future. Check its date.")


def _check_has_happened(table: Table, schema: Schema, fleet: Fleet, now: int) -> None:
    rows = table.rows
    column = _MADE_AT[schema]
    if column in rows.columns:
        made_at = rows[column] + fleet.stamp_to_end if schema is MEASUREMENTS else rows[column]
        why = "is still in the future. Check its time zone and the clocks."
        _refuse(table, fleet, made_at > now + _EARLY_BY[column], column, why)
    if "received_at" in rows.columns:
        is_early = rows["received_at"] > now + _EARLY_BY["received_at"]
        _refuse(table, fleet, is_early, "received_at", "is still in the future. Leave it out.")


def _on_the_grid(readings: Table, fleet: Fleet) -> Table:
    times = pl.Series(on_the_minute(readings.rows["time"].to_numpy()))
    is_off_grid = (times - fleet.grid.phase) % fleet.step != 0
    why = f"is off the fleet's {clock.spell(fleet.step)} grid. Send the mean of each step."
    _refuse(readings, fleet, is_off_grid, "time", why)
    return Table(readings.files, readings.rows.with_columns(time=times))


def _refuse(table: Table, fleet: Fleet, is_bad: pl.Series, column: str, why: str) -> None:
    if not is_bad.any():
        return
    index = is_bad.arg_true()[0]
    value = table.rows[column][index]
    shown = clock.show(value, fleet.timezone)
    raise table.error(index, column, f"'{shown}' {why}", shown)
