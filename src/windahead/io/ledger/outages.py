"""Imported outages and turbines' stops, as the rows of a fleet's outages table.

A forecast may use only what was known at its origin. An outage without an announcement is thus known from its start,
and its end only once it has ended, unless the export was saved before then. So it becomes two announcements.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from windahead.io.ledger.overlay import SAVED_AT

_OPEN = 2**62  # the end of an outage that has none yet


class _Outage(NamedTuple):
    start: int
    end: int
    available_mw: float
    announced_at: int


class _Stop(NamedTuple):
    """Of one turbine. `announced_at` is None if it came without warning."""

    turbine: str
    start: int
    end: int
    lost_mw: float
    announced_at: int | None


def announcements(
    rows: pl.DataFrame, capacities: dict[str, float], ratings_of: Callable[[str], dict[str, float]]
) -> pl.DataFrame:
    """From the merged rows of outage imports."""
    saved_before = pl.when(pl.col(SAVED_AT) <= pl.col("start")).then(SAVED_AT)
    rows = rows.with_columns(pl.col("end").fill_null(_OPEN), known=pl.coalesce("announced_at", saved_before))
    if "turbine" not in rows.columns:
        rows = rows.with_columns(turbine=pl.lit(None, pl.String))
    table = []
    for (farm,), own in rows.sort("start", "known").partition_by("farm", as_dict=True).items():
        capacity = capacities.get(farm, 0.0)
        outages = list(_of_the_farm(own.filter(pl.col("turbine").is_null()), capacity))
        if (of_turbines := own.drop_nulls("turbine")).height:
            stops = _stops(of_turbines, ratings_of(farm))
            planned = [stop for stop in stops if stop.announced_at is not None]
            outages += _apart_from(outages, _summed(planned, capacity, planned=True))
            outages += _apart_from(outages, _summed(stops, capacity, planned=False))
        table += [(farm, *outage) for outage in outages]
    schema = {
        "farm": pl.String,
        "start": pl.Int64,
        "end": pl.Int64,
        "available_mw": pl.Float64,
        "announced_at": pl.Int64,
    }
    return pl.DataFrame(table, schema, orient="row").with_columns(pl.col("end").replace(_OPEN, None))


def _unannounced(start: int, end: int, available: float, end_known_at: int) -> Iterator[_Outage]:
    yield _Outage(start, _OPEN, available, start)
    if end != _OPEN:
        yield _Outage(start, end, available, end_known_at)


def _of_the_farm(rows: pl.DataFrame, capacity: float) -> Iterator[_Outage]:
    announced: dict[int, int] = {}  # the end of each outage so far, by its start
    for row in rows.iter_rows(named=True):
        start, end = row["start"], row["end"]
        if row["cancelled"]:
            if start in announced and row["announced_at"]:
                yield _Outage(start, announced[start], capacity, row["announced_at"])
            continue
        available = max(capacity - _lost(row, capacity), 0.0)
        announced[start] = end
        if row["known"] is None:
            yield from _unannounced(start, end, available, min(end, row[SAVED_AT]))
        else:
            yield _Outage(start, end, available, row["known"])


def _lost(row: dict, whole: float) -> float:
    """The MW that a row takes from a farm or turbine of size `whole`."""
    if row["available_mw"] is not None:
        return max(whole - row["available_mw"], 0.0)
    return whole if row["unavailable_mw"] is None else row["unavailable_mw"]


def _stops(rows: pl.DataFrame, rating: dict[str, float]) -> list[_Stop]:
    """Only a stop's last revision counts, from when it was announced."""
    rows = rows.unique(["turbine", "start"], keep="last", maintain_order=True).filter(~pl.col("cancelled"))
    return [
        _Stop(row["turbine"], row["start"], row["end"], _lost(row, rating.get(row["turbine"], 0.0)), row["known"])
        for row in rows.iter_rows(named=True)
    ]


def _summed(stops: list[_Stop], capacity: float, planned: bool) -> Iterator[_Outage]:
    """An outage for each span between two starts or ends. Unless `planned`, only those with an unannounced stop."""
    waiting, holding = sorted(stops, key=lambda stop: -stop.start), list[_Stop]()
    for start, end in pairwise(sorted({edge for stop in stops for edge in (stop.start, stop.end)})):
        while waiting and waiting[-1].start <= start:
            holding.append(waiting.pop())
        holding = [stop for stop in holding if stop.end > start]
        lost = {
            stop.turbine: stop.lost_mw for stop in sorted(holding, key=lambda stop: stop.lost_mw)
        }  # each one's worst
        available = max(capacity - sum(lost.values()), 0.0)
        if planned and holding:
            yield _Outage(start, end, available, max(stop.announced_at or 0 for stop in holding))
        elif any(stop.announced_at is None for stop in holding):
            yield from _unannounced(start, end, available, end)


def _apart_from(others: list[_Outage], outages: Iterator[_Outage]) -> list[_Outage]:
    """Outages with one start count as revisions of each other, so one that only coincides starts a second later."""
    taken = {outage.start for outage in others}
    moved = []
    for outage in outages:
        while outage.start in taken:
            outage = outage._replace(start=outage.start + 1)
        moved += [outage] * (outage.start < outage.end)
    return moved
