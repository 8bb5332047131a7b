"""Every forecast that a deployment has issued, as a Parquet file for each origin in a folder for each day."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from windahead import files
from windahead.notice import Notice

_DAY_PATTERN = "????-??-??"
_FILE_PATTERN = "????-??-??T??????Z.parquet"
# Notices as data go in a file's metadata and not in columns, so that the files of all releases read as one table.
_NOTICES_KEY = "windahead.notices"
_DAYS_WITH_DRAFTS = 2  # the newest folders, in which a killed service may have left a draft


class ForecastArchive:
    """A file is written once, and never changed."""

    def __init__(self, folder: Path):
        self.folder = folder
        for day in self._days()[-_DAYS_WITH_DRAFTS:]:
            files.remove_drafts(day)

    def _days(self) -> list[Path]:
        return sorted(self.folder.glob(_DAY_PATTERN))

    def _path(self, origin: int) -> Path:
        when = datetime.fromtimestamp(origin, UTC)
        return self.folder / f"{when:%Y-%m-%d}" / f"{when:%Y-%m-%dT%H%M%SZ}.parquet"

    def has(self, origin: int) -> bool:
        return self._path(origin).exists()

    def add(self, origin: int, table: pl.DataFrame, notices: Sequence[Notice]) -> None:
        if not self.has(origin):
            encoded = json.dumps([asdict(notice) for notice in notices], default=int)  # NumPy's integers
            files.keep(table, self._path(origin), {_NOTICES_KEY: encoded})

    def notices(self, origin: int) -> list[Notice]:
        """A file from a release that kept only their sentences gives them the kind "other"."""
        with self._path(origin).open("rb") as file:
            encoded = pl.read_parquet_metadata(file).get(_NOTICES_KEY)
        if encoded is None:
            return [Notice("other", sentence) for sentence in self.read(origin)["notices"][0].splitlines()]
        return [Notice(**fields | {"farms": tuple(fields["farms"])}) for fields in json.loads(encoded)]

    def read(self, origin: int) -> pl.DataFrame:
        return pl.read_parquet(self._path(origin), glob=False)

    def origins(self, first: int, last: int) -> list[int]:
        """Those from `first` to `last`, in order."""
        first_day = self._path(first).parent
        last_day = self._path(last).parent
        origins = []
        for day in self._days():
            if first_day <= day <= last_day:
                origins += [origin for origin in _origins_in(day) if first <= origin <= last]
        return origins

    def last_origin(self) -> int | None:
        for day in reversed(self._days()):
            if origins := _origins_in(day):
                return origins[-1]
        return None


def _origins_in(day: Path) -> list[int]:
    times = [datetime.fromisoformat(file.stem) for file in day.glob(_FILE_PATTERN)]
    return sorted(int(time.timestamp()) for time in times)
