"""The runs of one weather model that a fleet folder holds. Instants are seconds since 1970."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.clock import DAY, HOUR
from windahead.io.schema import OPEN_METEO
from windahead.weather.request import MOST_HOURS, PUBLISHED_AFTER

RunAtFarm = tuple[int, str]  # an issue time and a farm's name

_ABSENT = "absent.json"
_USUAL_PERIOD = 12 * HOUR  # these two are the defaults of `windahead.weather`
_USUAL_HOURS = 72
_RECENT_MONTHS = 2  # the newest file alone may hold a single run
_ROUND_HOURS = 12  # a run's last hours may be empty, so its reach is rounded up to a multiple of this


class RunArchive:
    """A Parquet file for each month of issue times, and a list of the runs that Open-Meteo lacks.

    Args:
        fleet: The fleet's folder.
        model: Open-Meteo's name of the weather model.
        renamed: Farms' new names by their old ones, under which earlier runs may be stored.
    """

    def __init__(self, fleet: Path, model: str, renamed: Mapping[str, str] | None = None):
        self.model = model
        self._folder = fleet / "weather" / f"{OPEN_METEO}{model}"
        self._absent = self._read_absent()
        self._settled = self._absent | self._read_stored()
        if renamed:
            self._settled |= {(issued, renamed[farm]) for issued, farm in self._settled if farm in renamed}

    def lacking(self, issued: int, farms: Iterable[str]) -> list[str]:
        """The farms for which a run was neither stored nor known to be absent when the archive was opened."""
        return [farm for farm in farms if (issued, farm) not in self._settled]

    def is_settled(self, issued: int) -> bool:
        """Whether a run was stored or known to be absent, for any farm, when the archive was opened."""
        return any(run == issued for run, _ in self._settled)

    def period_and_hours(self) -> tuple[int, int]:
        """The seconds between the recent runs, and the hours that they reach ahead."""
        months = self._months()[-_RECENT_MONTHS:]
        if not months:
            return _USUAL_PERIOD, _USUAL_HOURS
        rows = pl.concat([pl.read_parquet(month, columns=["issued_at", "time"], glob=False) for month in months])
        issued = rows["issued_at"].dt.epoch("s").to_numpy()
        times = rows["time"].dt.epoch("s").to_numpy()

        is_one_run = issued.min() == issued.max()
        longest_period = _USUAL_PERIOD if is_one_run else DAY
        period = int(np.gcd.reduce(issued, initial=longest_period))  # runs are issued at multiples of it
        longest_lead_hours = (times - issued).max() / HOUR
        hours = math.ceil(longest_lead_hours / _ROUND_HOURS) * _ROUND_HOURS
        return period, min(hours, MOST_HOURS)

    def add(self, issued: int, rows: pl.DataFrame) -> None:
        """Store a run's rows, which have `time`, `farm` and the variables."""
        rows = rows.with_columns(
            time=_stamp(pl.col("time")),
            issued_at=_stamp(pl.lit(issued)),
            received_at=_stamp(pl.lit(issued + PUBLISHED_AFTER)),
            source=pl.lit(self._folder.name),
        )
        month = clock.show(issued)[: len("2026-01")]
        path = self._folder / f"{month}.parquet"
        if path.is_file():
            rows = pl.concat([pl.read_parquet(path, glob=False), rows])
        with files.staged(path) as draft:
            files.write_table(rows, draft)

    def mark_absent(self, issued: int, farms: Iterable[str]) -> None:
        """Note that Open-Meteo lacks a run for some farms, so that it is not asked for again."""
        self._absent |= {(issued, farm) for farm in farms}
        farms_by_run: dict[str, list[str]] = {}
        for run, farm in sorted(self._absent):
            farms_by_run.setdefault(str(run), []).append(farm)
        with files.staged(self._folder / _ABSENT) as draft:
            files.write_json(farms_by_run, draft)

    def _months(self) -> list[Path]:
        return sorted(self._folder.glob("*.parquet"))

    def _read_stored(self) -> set[RunAtFarm]:
        stored: set[RunAtFarm] = set()
        for month in self._months():
            pairs = pl.scan_parquet(month, glob=False).select(pl.col("issued_at").dt.epoch("s"), "farm")
            stored.update(pairs.unique().collect().rows())
        return stored

    def _read_absent(self) -> set[RunAtFarm]:
        path = self._folder / _ABSENT
        if not path.is_file():
            return set()
        absent: set[RunAtFarm] = set()
        for issued, farms in json.loads(path.read_text("utf-8")).items():
            absent.update((int(issued), farm) for farm in farms)
        return absent


def _stamp(instants: pl.Expr) -> pl.Expr:
    return clock.as_datetime(instants).dt.cast_time_unit("ms")
