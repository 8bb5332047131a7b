"""What an import gives back, and how that reads in a terminal or a notebook."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from windahead import clock
from windahead.errors import some
from windahead.io.config import zone_label
from windahead.io.exports.parsing import ParsedTable
from windahead.io.ledger.counts import Counts
from windahead.io.ledger.entries import Fact

_MOST_LISTED = 8  # facts, or columns that were not read


@dataclass(frozen=True, repr=False)
class Imported:
    """What an import did. It displays itself as a short report.

    Attributes:
        table: The fleet's table that the files were for, like `measurements`.
        number: Its number among the fleet's imports, or None if it had nothing new.
        readings: How each file or sheet was read.
        rows: What was read, with power in MW and times in seconds since 1970.
        counts: How many of the table's rows it added, changed, left alone and removed.
        replaced: The numbers of earlier imports of the same files, which it replaces.
        skipped: The files that had been imported before, and were left alone.
        facts: The values that it wrote into the farms table and fleet.toml.
    """

    table: str
    number: int | None = None
    readings: list[ParsedTable] = field(default_factory=list)
    rows: pl.DataFrame = field(default_factory=pl.DataFrame)
    counts: Counts = field(default_factory=Counts)
    replaced: list[int] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)

    @property
    def changed(self) -> bool:
        """Whether the fleet is any different for it."""
        return self.number is not None

    def __repr__(self) -> str:
        return "\n".join([*self.how_read(), *self.outcome()])

    def how_read(self) -> list[str]:
        """Lines that say which columns, zone and step were found. Files that were read alike are named together."""
        read_alike: dict[tuple[str, ...], list[str]] = {}
        for parsed in self.readings:
            read_alike.setdefault(tuple(_findings(parsed)), []).append(parsed.name)
        lines = []
        for findings, names in read_alike.items():
            lines.append(some(names))
            lines += [f"  {finding}" for finding in findings]
        return lines

    def outcome(self, fleet: str = "the fleet") -> list[str]:
        """Sentences that say what changed. `fleet` is what they call the fleet."""
        lines = []
        if self.skipped:
            lines.append(f"Imported before, and left alone: {some(map(str, self.skipped))}.")
        if not self.changed:
            return [*lines, f"These {self.table} were in {fleet} already, so nothing changed."]
        if self.facts:
            lines.append(f"Stated: {some(map(_spelled, self.facts), _MOST_LISTED)}.")
        if self.replaced:
            lines.append(f"This replaces the earlier reading in import {some(map(str, self.replaced))}.")
        counts = self.counts
        removed = f", {counts.removed:,} removed" if counts.removed else ""
        lines.append(
            f"Import {self.number}, rows of {self.table}: {counts.added:,} added, {counts.changed:,} changed, "
            f"{counts.unchanged:,} unchanged{removed}."
        )
        return lines


def _findings(parsed: ParsedTable) -> list[str]:
    lines = [f"{name}: {read_from}" for name, read_from in parsed.columns.items()]
    if parsed.columns.keys() & {"time", "start"}:
        lines.append(f"time zone: {zone_label(parsed.zone or 'as each time says')}")
    if parsed.steps:
        steps = ", ".join(map(clock.spell, parsed.steps))
        lines.append(f"step: {steps}; times mark the {parsed.stamps} of each interval")
    if parsed.unread:
        lines.append(f"not read: {some(parsed.unread, _MOST_LISTED)}")
    return lines


def _spelled(fact: Fact) -> str:
    before = "" if fact.was is None else f" (was {fact.was})"
    since = f" from {fact.valid_from}" if fact.valid_from else ""
    return f"{fact.farm or 'fleet.toml'}{since}: {fact.key} = {fact.value}{before}"
