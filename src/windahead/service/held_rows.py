"""The rows of a fleet's measurements, weather and outages in memory, each with the file that it came from."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from windahead.errors import InputError
from windahead.fleet.fleet import END_OF_TIME
from windahead.io.places import file_of
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER, Schema
from windahead.io.steps import on_the_minute
from windahead.io.tables import FARM, FILE, Table
from windahead.service.marks import FeedFile

_NO_READING = -1  # in place of a time


class _SheetOnDisk(NamedTuple):
    path: Path
    name: str  # as in `Table.files`


class HeldRows:
    """Rows can be added and taken away by file.

    Args:
        weather_known_ahead: Seconds before its time that weather without an issue time counts as known.

    Attributes:
        frames: Each table's rows, with FILE counted over the whole folder.
        changed_since: The earliest instant whose knowledge has changed.
    """

    def __init__(self, weather_known_ahead: int):
        self.frames: dict[Schema, pl.DataFrame] = {}
        self.changed_since = END_OF_TIME
        self._weather_known_ahead = weather_known_ahead
        self._sheets: list[_SheetOnDisk] = []  # FILE indexes this

    def table(self, schema: Schema) -> Table | None:
        rows = self.frames.get(schema)
        if rows is None or rows.is_empty():
            return None
        return Table([sheet.name for sheet in self._sheets], rows)

    def file_at_fault(self, error: InputError) -> Path | None:
        """The file that an error points to, if it is one that rows came from."""
        paths = {file_of(sheet.name): sheet.path for sheet in self._sheets}
        return paths.get(error.file) if error.file else None

    def exchange(self, dropped: set[Path], added: Iterable[tuple[FeedFile, Table]]) -> None:
        """Take away the rows of some files, and put those of others after the rest."""
        parts = {schema: [rows] for schema, rows in self._without(dropped).items()}
        for file, table in added:
            parts.setdefault(file.schema, []).append(self._numbered(table, file.schema, file.path))
        self.frames = {schema: pl.concat(frames, how="diagonal_relaxed") for schema, frames in parts.items()}

    def drop(self, path: Path) -> None:
        self.frames = self._without({path})

    def append(self, schema: Schema, rows: pl.DataFrame, path: Path, is_new_file: bool) -> None:
        """Add rows that have just been written to the end of a file."""
        if is_new_file:
            rows = self._numbered(Table([str(path)], rows), schema, path)
        else:
            number = self._sheets.index(_SheetOnDisk(path, str(path)))
            rows = rows.with_columns(pl.lit(number, pl.Int32).alias(FILE))
            self._note_change(rows)
        before = self.frames.get(schema, rows.clear())
        self.frames[schema] = pl.concat([before, rows], how="diagonal_relaxed", rechunk=False)

    def drop_before(self, start: int) -> None:
        """Keep what is for `start` or later, all outages, and each farm's last reading before `start`."""
        self.frames = {schema: _recent(rows, schema, start) for schema, rows in self.frames.items()}

    def _numbered(self, table: Table, schema: Schema, path: Path) -> pl.DataFrame:
        rows = table.rows.with_columns(pl.col(FILE) + len(self._sheets))
        self._sheets += [_SheetOnDisk(path, name) for name in table.files]
        self._note_change(rows)
        if schema is MEASUREMENTS:
            rows = rows.with_columns(time=on_the_minute(rows["time"].to_numpy()))
        return rows

    def _without(self, paths: set[Path]) -> dict[Schema, pl.DataFrame]:
        numbers = [number for number, sheet in enumerate(self._sheets) if sheet.path in paths]
        is_theirs = pl.col(FILE).is_in(numbers)
        for rows in self.frames.values():
            self._note_change(rows.filter(is_theirs))
        return {schema: rows.filter(~is_theirs) for schema, rows in self.frames.items()}

    def _note_change(self, rows: pl.DataFrame) -> None:
        """Move `changed_since` back to a time before which none of these rows can have arrived."""
        if rows.is_empty():
            return
        # As patterns, the names of columns that the rows lack are passed over.
        arrival = pl.coalesce("^announced_at$", "^received_at$", "^issued_at$", "^time$")
        earliest = rows.select(arrival.min()).item()
        if "power_mw" not in rows.columns:
            earliest -= self._weather_known_ahead
        self.changed_since = min(self.changed_since, earliest)


def _recent(rows: pl.DataFrame, schema: Schema, start: int) -> pl.DataFrame:
    if schema is OUTAGES:
        return rows
    is_old = pl.col("time") < start
    if schema is WEATHER or not rows.select(is_old.any()).item():
        return rows.filter(~is_old).rechunk()
    old_readings = rows.filter(is_old, pl.col("power_mw").is_not_null())
    last_readings = old_readings.group_by(FARM).agg(pl.col("time").max())
    farm_count = rows.select(pl.col(FARM).max()).item() + 1
    last_time_by_farm = np.full(farm_count, _NO_READING)
    last_time_by_farm[last_readings[FARM]] = last_readings["time"]
    is_farms_last = pl.col("time") == pl.lit(pl.Series(last_time_by_farm)).gather(FARM)
    return rows.filter(~is_old | is_farms_last).rechunk()
