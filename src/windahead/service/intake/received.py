"""The files of posted rows, in a fleet's `<table>/received`."""

from itertools import count
from pathlib import Path
from typing import NamedTuple

import polars as pl

from windahead import clock, files
from windahead.io.schema import TIMES, Schema
from windahead.io.sheets import ROW
from windahead.io.tables import FARM, FILE
from windahead.service.marks import FEEDS

RECEIVED = "received"
_ROWS_IN_A_FILE = 200_000  # from here on a new file is begun, since each request writes its file again


def as_stored(rows: pl.DataFrame, farms: list[str]) -> pl.DataFrame:
    """Rows as a fleet's own file has them."""
    times = [clock.as_datetime(pl.col(name)) for name in TIMES if name in rows.columns]
    return rows.with_columns(*times, farm=pl.Series(farms).gather(rows[FARM])).drop(ROW, FILE, FARM)


class _GrowingFile(NamedTuple):
    path: Path
    rows: pl.DataFrame

    def takes_more(self) -> bool:
        return self.rows.height < _ROWS_IN_A_FILE and self.path.exists()


class ReceivedFiles:
    """A file for each day and set of columns. It is replaced whole as it grows, so no reader sees half of one."""

    def __init__(self, fleet_folder: Path):
        self._fleet_folder = fleet_folder
        self._day = ""
        self._growing: dict[tuple[str, frozenset[str]], _GrowingFile] = {}  # by table and columns
        for schema in FEEDS:
            files.remove_drafts(self._folder(schema))

    def _folder(self, schema: Schema) -> Path:
        return self._fleet_folder / schema.name / RECEIVED

    def add(self, schema: Schema, rows: pl.DataFrame, now: int) -> Path:
        """Store rows for good and name their file, or raise an OSError and store none."""
        day, _, _ = clock.show(now).partition(" ")
        if day != self._day:
            self._day = day
            self._growing = {}
        kind = (schema.name, frozenset(rows.columns))
        file = self._growing.get(kind)
        if file and file.takes_more():
            path = file.path
            rows = pl.concat([file.rows, rows.select(file.rows.columns)], how="vertical_relaxed", rechunk=True)
        else:
            path = self._unused_path(schema)
        files.keep(rows, path)
        self._growing[kind] = _GrowingFile(path, rows)
        return path

    def _unused_path(self, schema: Schema) -> Path:
        folder = self._folder(schema)
        candidates = (folder / f"{self._day}-{number:03}.parquet" for number in count(1))
        return next(path for path in candidates if not path.exists())
