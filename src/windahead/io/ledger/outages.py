"""Imported outages and turbines' stops, as the rows of a fleet's outages table.

A forecast may use only what was known at its origin. An outage without an announcement is thus known from its start,
and its end only once it has ended, unless the export was saved before then. So it becomes two announcements.

What scales a farm and what caps it follow the same rules, but apart from each other.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import polars as pl

from windahead.io.exports.outages import CANCELLED, OUTAGE, RUNS, STOPS
from windahead.io.ledger.capacities import Capacity
from windahead.io.ledger.overlay import SAVED_AT, keys_of
from windahead.io.schema import IN_PERCENT

_OPEN = 2**62  # the end of an outage that has none yet
_TABLE = {"farm": pl.String, "start": pl.Int64, "end": pl.Int64, "left_mw": pl.Float64, "announced_at": pl.Int64}
_AMOUNTS = {False: ("available_mw", "unavailable_mw"), True: ("limit_mw", "withheld_mw")}  # left and lost, by `caps`
_OPTIONAL = {"turbine": pl.String, "source": pl.String} | dict.fromkeys(IN_PERCENT, pl.Float64)


class _Announcement(NamedTuple):
    start: int
    end: int
    left_mw: float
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
    layers: list[pl.DataFrame], capacities: dict[str, Capacity], ratings_of: Callable[[str], dict[str, float]]
) -> pl.DataFrame:
    """From the rows of all outage imports, oldest first."""
    table = []
    for (farm,), rows in _latest_rows(layers).partition_by("farm", as_dict=True).items():
        capacity = capacities.get(farm, Capacity([None], [0.0]))
        ratings = ratings_of(farm) if rows["turbine"].count() else {}
        announced: list[_Announcement] = []
        for caps in _AMOUNTS:
            for versions in _outages(rows.filter(caps=caps), capacity, ratings):
                new = _apart_from(announced, versions)
                announced += new
                table += [(farm, *announcement, caps) for announcement in new]
    rows = pl.DataFrame(table, _TABLE | {"caps": pl.Boolean}, orient="row")
    rows = rows.select(
        "farm",
        "start",
        pl.col("end").replace(_OPEN, None),
        available_mw=pl.when(~pl.col("caps")).then("left_mw"),
        limit_mw=pl.when("caps").then("left_mw"),
        announced_at="announced_at",
    )
    return rows if rows["limit_mw"].count() else rows.drop("limit_mw")


def _outages(rows: pl.DataFrame, capacity: Capacity, ratings: dict[str, float]) -> Iterator[Iterable[_Announcement]]:
    """One farm's announcements, in sets that must not replace each other.

    Of what is left of a farm, the lowest holds. What is lost adds up.
    """
    says_what_is_left = pl.col("turbine").is_null() & pl.col("lost_mw").is_null()
    for versions in rows.filter(says_what_is_left).partition_by("identity"):
        yield _versions(versions, max(capacity.mw))
    losses = _losses(rows.filter(~says_what_is_left), ratings)
    yield _planned_losses(losses, capacity)
    yield _sudden_losses(losses, capacity)


def _scales_and_caps(rows: pl.DataFrame) -> pl.DataFrame:
    """With `caps`, `left_mw` and `lost_mw` in place of the amounts, and two rows for one that does both.

    A cancellation without an amount is about both. A version of a numbered outage lifts what it no longer states.
    """
    is_cancelled = pl.col("kind") == CANCELLED
    has_no_amount = pl.all_horizontal(pl.col(*IN_PERCENT).is_null())
    rows = rows.with_row_index()
    halves = []
    for caps, (left, lost) in _AMOUNTS.items():
        is_stated = pl.col(left).is_not_null() | pl.col(lost).is_not_null() | (has_no_amount & (not caps))
        lifts = (is_cancelled & has_no_amount) | pl.col("source").is_not_null()
        half = rows.with_columns(is_stated=is_stated, caps=caps, left_mw=left, lost_mw=lost)
        halves.append(half.filter(is_stated | (lifts & is_stated.any())))
    rows = pl.concat(halves).sort("index", maintain_order=True)
    rows = rows.with_columns(kind=pl.when("is_stated").then("kind").otherwise(pl.lit(CANCELLED)))
    return rows.drop("index", "is_stated", *IN_PERCENT)


def _latest_rows(layers: list[pl.DataFrame]) -> pl.DataFrame:
    """In the order in which they became known. Rows with one `identity` are versions of one outage."""
    rows = _scales_and_caps(pl.concat([*layers, pl.DataFrame(schema=_OPTIONAL)], how="diagonal_relaxed"))
    keys = [*keys_of(rows), "caps"]
    rows = rows.unique(keys, keep="last", maintain_order=True)  # a later import replaces a row whole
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
    lost_mw = pl.col("lost_mw").max().over("farm", "caps", "identity")
    rows = rows.with_columns(lost_mw=pl.when(kind=CANCELLED).then(lost_mw).otherwise("lost_mw"))
    return rows.sort("announced_at", nulls_last=True, maintain_order=True)


def _unannounced(start: int, end: int, left_mw: float, saved_at: int) -> Iterator[_Announcement]:
    yield _Announcement(start, _OPEN, left_mw, start)
    if end != _OPEN:
        yield _Announcement(start, end, left_mw, max(min(end, saved_at), start + 1))


def _versions(versions: pl.DataFrame, capacity: float) -> Iterator[_Announcement]:
    """One outage's announcements. A version that moves or cancels it lifts the one before."""
    last_unannounced = versions.filter(pl.col("announced_at").is_null()).tail(1)
    before: _Announcement | None = None
    for row in pl.concat([versions.drop_nulls("announced_at"), last_unannounced]).iter_rows(named=True):
        start = row["start"]
        end = row["end"]
        left_mw = min(row["left_mw"] or 0.0, capacity)  # which may have been lowered since
        known_at = row["known_at"]
        if before:
            known_at = max(row["announced_at"] or row[SAVED_AT], before.announced_at + 1)
            if row["kind"] == CANCELLED or start != before.start:
                yield before._replace(left_mw=capacity, announced_at=known_at)
        if row["kind"] == CANCELLED:
            before = None
        elif known_at is None:
            yield from _unannounced(start, end, left_mw, row[SAVED_AT])
        else:
            before = _Announcement(start, end, left_mw, known_at)
            yield before


def _losses(rows: pl.DataFrame, ratings: dict[str, float]) -> list[_Loss]:
    """Only the last version of each counts, from when it was announced."""

    def lost_mw(row: dict[str, Any]) -> float:
        if row["lost_mw"] is not None:
            return row["lost_mw"]
        return max(ratings.get(row["turbine"], 0.0) - (row["left_mw"] or 0.0), 0.0)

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


def _spans(losses: list[_Loss], capacity: Capacity) -> Iterator[tuple[int, int, float, list[_Loss]]]:
    """Each span in which something is lost, and neither that nor the capacity changes: the MW left, and the losses."""
    waiting = sorted(losses, key=lambda loss: loss.start, reverse=True)
    holding: list[_Loss] = []
    edges = {loss.start for loss in losses} | {loss.end for loss in losses} | set(capacity.changes)
    for start, end in pairwise(sorted(edges)):
        while waiting and waiting[-1].start <= start:
            holding.append(waiting.pop())
        holding = [loss for loss in holding if loss.end > start]
        worst_by_cause = {loss.cause: loss.mw for loss in sorted(holding, key=lambda loss: loss.mw)}
        if holding:
            yield start, end, max(capacity.at(start) - sum(worst_by_cause.values()), 0.0), holding


def _planned_losses(losses: list[_Loss], capacity: Capacity) -> Iterator[_Announcement]:
    planned = [loss for loss in losses if loss.known_at is not None]
    for start, end, left_mw, holding in _spans(planned, capacity):
        yield _Announcement(start, end, left_mw, max(loss.known_at or 0 for loss in holding))


def _sudden_losses(losses: list[_Loss], capacity: Capacity) -> Iterator[_Announcement]:
    for start, end, left_mw, holding in _spans(losses, capacity):
        sudden = [loss for loss in holding if loss.known_at is None]
        if sudden:
            yield from _unannounced(start, end, left_mw, max(loss.saved_at for loss in sudden))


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
