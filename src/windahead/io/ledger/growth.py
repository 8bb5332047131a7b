"""A column of installed capacity beside the readings, as dated rows of the farms table."""

from collections.abc import Iterator

import polars as pl

from windahead import clock
from windahead.io.ledger.capacities import Capacity

# A smaller change waits until it has added up, so that a capacity that is interpolated gives few rows.
_LEAST_CHANGE = 0.002
_BLIP = clock.DAY  # a value that gives way to the one before it within this time is a fault of the export
_DECIMALS = 6  # of a MW, which is a watt


def dated_capacities(readings: pl.DataFrame, held: Capacity | None, last_held: int | None) -> dict[int | None, float]:
    """The rows that one farm's readings state, as MW by `valid_from`.

    Args:
        readings: With `time`, `interval` and `capacity_mw`, of which some are above zero.
        held: The farm's rows so far, if it has any.
        last_held: When its readings so far end. Those after the new ones keep the capacity that they had.
    """
    (start, first_mw), *changes = _changes(readings)
    rows: dict[int | None, float] = {start: first_mw}
    if held is None:
        return rows | dict(changes)
    row = held.row_at(start)
    since = held.valid_from[row]
    if (since is None or since <= start) and _is_alike(first_mw, held.mw[row]):
        rows = {since: held.mw[row]}
    rows |= dict(changes)

    end = readings.select(pl.max("time")).item()
    is_dated_later = any(since is not None and since >= end for since in held.valid_from)
    is_followed = last_held is not None and last_held > end and not is_dated_later
    if is_followed and not _is_alike(held.at(end), list(rows.values())[-1]):
        rows[end] = held.at(end)
    return rows


def _is_alike(mw: float, other_mw: float) -> bool:
    return abs(mw - other_mw) < _LEAST_CHANGE * other_mw


def _changes(readings: pl.DataFrame) -> Iterator[tuple[int, float]]:
    """From when each capacity holds: the start of the first interval that has it."""
    mw = pl.col("mw")
    start = pl.col("start")
    stated = readings.filter(pl.col("capacity_mw") > 0).sort("time")
    stated = stated.select(start=pl.col("time") - pl.col("interval"), mw=pl.col("capacity_mw").round(_DECIMALS))
    spells = stated.filter(mw.ne_missing(mw.shift()))
    is_blip = (mw.shift() == mw.shift(-1)) & (start.shift(-1) - start < _BLIP)
    last_mw = None
    for since, spell_mw in spells.filter(~is_blip.fill_null(False)).rows():
        if last_mw is None or not _is_alike(spell_mw, last_mw):
            last_mw = spell_mw
            yield since, spell_mw
