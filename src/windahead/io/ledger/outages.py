"""Imported outages and turbines' stops, as the rows of a fleet's outages table.

A forecast may use only what was known at its origin. An outage without an announcement is thus known from its start,
and its end only once it has ended, unless the export was saved before then. So it becomes two announcements.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from windahead.io.exports.outages import CANCELLED, OUTAGE, RUNS, STOPS
from windahead.io.ledger.overlay import SAVED_AT, keys_of

_OPEN = 2**62  # the end of an outage that has none yet
_TABLE = {"farm": pl.String, "start": pl.Int64, "end": pl.Int64, "available_mw": pl.Float64, "announced_at": pl.Int64}


class _Announcement(NamedTuple):
    start: int
    end: int
    available_mw: float
    announced_at: int


class _Loss(NamedTuple):
    """MW that one `cause` takes from a farm: a turbine, or an outage. `known_at` is None if it came without warning."""

    cause: str
    start: int
    end: int
    mw: float
    known_at: int | None
    saved_at: int


def announcements(
    layers: list[pl.DataFrame], capacities: dict[str, float], ratings_of: Callable[[str], dict[str, float]]
) -> pl.DataFrame:
    """From the rows of all outage imports, oldest first."""
    table = []
    for (farm,), rows in _latest_rows(layers).partition_by("farm", as_dict=True).items():
        capacity = capacities.get(farm, 0.0)
        # What is left of a farm is a limit, of which the lowest holds. What is lost adds up.
        is_limit = pl.col("turbine").is_null() & pl.col("unavailable_mw").is_null()
        announced: list[_Announcement] = []
        for versions in rows.filter(is_limit).partition_by("identity"):
            announced += _apart_from(announced, _limit(versions, capacity))
        ratings = ratings_of(farm) if rows["turbine"].count() else {}
        losses = _losses(rows.filter(~is_limit), ratings)
        announced += _apart_from(announced, _planned_losses(losses, capacity))
        announced += _apart_from(announced, _sudden_losses(losses, capacity))
        table += [(farm, *announcement) for announcement in announced]
    return pl.DataFrame(table, _TABLE, orient="row").with_columns(pl.col("end").replace(_OPEN, None))


def _latest_rows(layers: list[pl.DataFrame]) -> pl.DataFrame:
    """In the order in which they became known. Rows with one `identity` are versions of one outage."""
    optional_columns = pl.DataFrame(schema={"turbine": pl.String, "source": pl.String})
    rows = pl.concat([*layers, optional_columns], how="diagonal_relaxed")
    rows = rows.unique(keys_of(rows), keep="last", maintain_order=True)  # a later import replaces a row whole
    states = rows.filter(pl.col("kind").is_in([STOPS, RUNS])).sort("start", maintain_order=True)
    stops = states.with_columns(end=pl.col("start").shift(-1).over("farm", "turbine")).filter(kind=STOPS)
    rows = pl.concat([rows.filter(pl.col("kind").is_in([OUTAGE, CANCELLED])), stops])

    identifier_or_start = pl.coalesce("source", pl.col("start").cast(pl.String))
    identity = pl.format("{} {}", pl.col("turbine").fill_null(""), identifier_or_start)
    saved_before = pl.when(pl.col(SAVED_AT) <= pl.col("start")).then(SAVED_AT)
    rows = rows.with_columns(
        pl.col("end").fill_null(_OPEN), identity=identity, known_at=pl.coalesce("announced_at", saved_before)
    )
    # A cancellation that names only its start is about the outage that starts then, whatever that one's amount.
    lost_mw = pl.col("unavailable_mw").max().over("farm", "identity")
    rows = rows.with_columns(unavailable_mw=pl.when(kind=CANCELLED).then(lost_mw).otherwise("unavailable_mw"))
    return rows.sort("announced_at", nulls_last=True, maintain_order=True)


def _unannounced(start: int, end: int, available: float, saved_at: int) -> Iterator[_Announcement]:
    yield _Announcement(start, _OPEN, available, start)
    if end != _OPEN:
        yield _Announcement(start, end, available, max(min(end, saved_at), start + 1))


def _limit(versions: pl.DataFrame, capacity: float) -> Iterator[_Announcement]:
    """One outage's announcements. A version that moves or cancels it lifts the one before."""
    last_unannounced = versions.filter(pl.col("announced_at").is_null()).tail(1)
    before: _Announcement | None = None
    for row in pl.concat([versions.drop_nulls("announced_at"), last_unannounced]).iter_rows(named=True):
        start = row["start"]
        end = row["end"]
        known_at = row["known_at"]
        if before:
            known_at = max(row["announced_at"] or row[SAVED_AT], before.announced_at + 1)
            if row["kind"] == CANCELLED or start != before.start:
                yield before._replace(available_mw=capacity, announced_at=known_at)
        if row["kind"] == CANCELLED:
            before = None
        elif known_at is None:
            yield from _unannounced(start, end, row["available_mw"], row[SAVED_AT])
        else:
            before = _Announcement(start, end, row["available_mw"], known_at)
            yield before


def _losses(rows: pl.DataFrame, ratings: dict[str, float]) -> list[_Loss]:
    """Only the last version of each counts, from when it was announced."""

    def lost_mw(row: dict[str, Any]) -> float:
        if row["unavailable_mw"] is not None:
            return row["unavailable_mw"]
        return max(ratings.get(row["turbine"], 0.0) - (row["available_mw"] or 0.0), 0.0)

    last = rows.unique("identity", keep="last", maintain_order=True).filter(pl.col("kind") != CANCELLED)
    return [
        _Loss(
            cause=row["turbine"] or row["identity"],
            start=row["start"],
            end=row["end"],
            mw=lost_mw(row),
            known_at=row["known_at"],
            saved_at=row[SAVED_AT],
        )
        for row in last.iter_rows(named=True)
    ]


def _spans(losses: list[_Loss], capacity: float) -> Iterator[tuple[int, int, float, list[_Loss]]]:
    """Each span between two starts or ends in which something is lost: the MW that are left, and the losses."""
    waiting = sorted(losses, key=lambda loss: loss.start, reverse=True)
    holding: list[_Loss] = []
    edges = {loss.start for loss in losses} | {loss.end for loss in losses}
    for start, end in pairwise(sorted(edges)):
        while waiting and waiting[-1].start <= start:
            holding.append(waiting.pop())
        holding = [loss for loss in holding if loss.end > start]
        worst_by_cause = {loss.cause: loss.mw for loss in sorted(holding, key=lambda loss: loss.mw)}
        if holding:
            yield start, end, max(capacity - sum(worst_by_cause.values()), 0.0), holding


def _planned_losses(losses: list[_Loss], capacity: float) -> Iterator[_Announcement]:
    planned = [loss for loss in losses if loss.known_at is not None]
    for start, end, available, holding in _spans(planned, capacity):
        yield _Announcement(start, end, available, max(loss.known_at or 0 for loss in holding))


def _sudden_losses(losses: list[_Loss], capacity: float) -> Iterator[_Announcement]:
    for start, end, available, holding in _spans(losses, capacity):
        sudden = [loss for loss in holding if loss.known_at is None]
        if sudden:
            yield from _unannounced(start, end, available, max(loss.saved_at for loss in sudden))


def _apart_from(others: list[_Announcement], new: Iterable[_Announcement]) -> list[_Announcement]:
    """Outages with one start count as versions of each other, so one that only coincides starts a second later."""
    taken = {announcement.start for announcement in others}
    moved = []
    for announcement in new:
        while announcement.start in taken:
            announcement = announcement._replace(start=announcement.start + 1)
        if announcement.start < announcement.end:
            moved.append(announcement)
    return moved
