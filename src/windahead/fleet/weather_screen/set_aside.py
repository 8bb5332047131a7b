"""The record of the weather that the screen has set aside. All instants are seconds since 1970."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from windahead import clock
from windahead.errors import some
from windahead.fleet.row_index import NO_ROW, VersionedIndex
from windahead.fleet.timeline import Timeline
from windahead.io.plausibility import Remark, quantity_of
from windahead.io.tables import FARM

DEAD = "zeros for {}"  # the fault of a dead run, with its column


@dataclass(frozen=True)
class SetAside:
    """Runs of one source that have one fault.

    Attributes:
        source: Its name.
        column: The column at fault.
        fault: What the runs have, like "wind_speed as if in km/h".
        pieces: A row for each run and farm: `farm` (its position), `arrival`, `issued_at` (or null), `start` and `end`
            (its first and last stamps), and `rows`.
    """

    source: str
    column: str
    fault: str
    pieces: pl.DataFrame

    @classmethod
    def of(
        cls, source: str, column: str, fault: str, rows: pl.DataFrame, arrivals: Int[np.ndarray, " row"]
    ) -> "SetAside":
        """From rows of the weather table."""
        issued = pl.col("issued_at") if "issued_at" in rows.columns else pl.lit(None, pl.Int64)
        keyed = rows.select("time", farm=FARM, arrival=pl.Series(arrivals), issued_at=issued)
        times = pl.col("time")
        pieces = keyed.group_by("farm", "arrival", "issued_at").agg(start=times.min(), end=times.max(), rows=pl.len())
        return cls(source, column, fault, pieces)

    @property
    def start(self) -> int:
        return int(self.pieces["start"].to_numpy().min())

    @property
    def end(self) -> int:
        return int(self.pieces["end"].to_numpy().max())

    @property
    def is_whole(self) -> bool:
        """Whether all columns were set aside, and not only the one at fault."""
        return quantity_of(self.column) == "wind_speed"

    @property
    def may_be_a_storm(self) -> bool:
        """Whether it is wind that was set aside for being too strong."""
        return self.is_whole and self.fault != DEAD.format(self.column)

    def farms(self, names: list[str]) -> tuple[str, ...]:
        """The farms' names, or none if it is about all of `names`."""
        farms = self.pieces["farm"].unique().sort()
        return () if len(farms) == len(names) else tuple(names[farm] for farm in farms)

    def describe(self, names: list[str], timezone: str) -> str:
        """Like "the run issued at 2026-01-05 12:00Z has zeros for wind_speed at north"."""
        issues = self.pieces["issued_at"].drop_nulls().unique().sort()
        if issues.is_empty():
            runs = f"the rows from {clock.show(self.start, timezone)} to {clock.show(self.end, timezone)} have"
        elif len(issues) == 1:
            runs = f"the run issued at {clock.show(issues[0], timezone)} has"
        else:
            first, last = clock.show(issues[0], timezone), clock.show(issues[-1], timezone)
            runs = f"{len(issues):,} runs issued from {first} to {last} have"
        farms = self.farms(names)
        return f"{runs} {self.fault}" + (f" at {some(farms)}" if farms else "")

    def wanted(self, passed: Timeline | None, origin: int, until: int) -> "SetAside | None":
        """The part that a forecast from `origin` to `until` would have read. `passed` is the source's other weather."""
        pieces = self.pieces.filter(pl.col("arrival") <= origin, pl.col("end") > origin, pl.col("start") <= until)
        if passed is not None and pieces.height:
            first_replaced = _is_replaced(pieces, pieces["start"].to_numpy().clip(origin + 1), passed, origin)
            last_replaced = _is_replaced(pieces, pieces["end"].to_numpy().clip(max=until), passed, origin)
            pieces = pieces.filter(~(first_replaced & last_replaced))
        return replace(self, pieces=pieces) if pieces.height else None


def _is_replaced(
    pieces: pl.DataFrame, times: Int[np.ndarray, " piece"], passed: Timeline, origin: int
) -> Bool[np.ndarray, " piece"]:
    """Whether a later run had brought the first stamp from each of `times`, and that lies within the piece."""
    index = passed.index
    if not isinstance(index, VersionedIndex):
        return np.zeros(len(times), bool)
    positions = np.searchsorted(index.times, times).clip(max=len(index.times) - 1)
    rows = index.rows(np.array(origin), positions, pieces["farm"].to_numpy())
    is_within = (index.times[positions] >= times) & (index.times[positions] <= pieces["end"].to_numpy())
    return is_within & (rows != NO_ROW) & (index.arrivals[rows] > pieces["arrival"].to_numpy())


def merged(set_aside: Sequence[SetAside]) -> list[SetAside]:
    """One for each source and fault."""
    by_fault: dict[tuple[str, str], list[SetAside]] = {}
    for runs in set_aside:
        by_fault.setdefault((runs.source, runs.fault), []).append(runs)
    return [replace(alike[0], pieces=pl.concat(runs.pieces for runs in alike)) for alike in by_fault.values()]


def remarks_on(set_aside: Sequence[SetAside], names: list[str], timezone: str) -> Iterator[Remark]:
    """What `check` reports."""
    for runs in set_aside:
        farms = runs.farms(names)
        detail = f"In the weather source '{runs.source}', {runs.describe(names, timezone)}."
        yield Remark("bad weather run", farms[0] if len(farms) == 1 else None, int(runs.pieces["rows"].sum()), detail)
