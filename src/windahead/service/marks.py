"""The files of a fleet folder, each with a mark that changes when it does."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from windahead.io.folder import config_path, table_files
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, WEATHER, Schema

FEEDS = (MEASUREMENTS, WEATHER, OUTAGES)  # the tables that grow while the service runs
SETTLED_AFTER = 1.0  # seconds without a change, after which a file is taken to be complete


class FileMark(NamedTuple):
    changed_ns: int
    size: int

    @classmethod
    def of(cls, path: Path) -> "FileMark":
        status = path.stat()
        return cls(status.st_mtime_ns, status.st_size)

    def is_settled(self) -> bool:
        """A time in the future counts too, since a share's clock may be ahead of ours."""
        return abs(time.time() - self.changed_ns / 1e9) > SETTLED_AFTER


class FeedFile(NamedTuple):
    path: Path
    schema: Schema
    mark: FileMark


def feed_files(folder: Path) -> list[FeedFile]:
    found = []
    for schema in FEEDS:
        for path in table_files(folder, schema):
            with suppress(FileNotFoundError):  # removed since it was listed
                found.append(FeedFile(path, schema, FileMark.of(path)))
    return found


def basis_marks(folder: Path) -> dict[Path, FileMark]:
    """Of the files that all the others are read by: the farms table and fleet.toml."""
    paths = [*table_files(folder, FARMS), config_path(folder)]
    return {path: FileMark.of(path) for path in paths if path.exists()}
