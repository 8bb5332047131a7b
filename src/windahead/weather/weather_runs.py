"""Keeping a fleet folder supplied with Open-Meteo's runs."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from windahead import clock, files, parallel
from windahead.errors import InputError, some
from windahead.fleet.fleet import Fleet
from windahead.io.schema import OPEN_METEO
from windahead.progress import bar, log
from windahead.weather import open_meteo
from windahead.weather.open_meteo import OpenMeteo

URL_SETTING, KEY_SETTING = "WINDAHEAD_OPEN_METEO_URL", "WINDAHEAD_OPEN_METEO_KEY"
PUBLISHED_AFTER = 6 * clock.HOUR  # global runs take four to six hours
_SETTLED_AFTER = 2 * clock.DAY  # a run that is absent by then is not asked for again


@dataclass(frozen=True)
class Fetched:
    """Calls are counted as Open-Meteo does: one for each place in each run."""

    calls_needed: int
    calls_made: int
    runs_absent: int


@dataclass(frozen=True)
class Request:
    """Runs from `first` to `last`, and the latest, every `period` seconds and `hours` ahead."""

    models: list[str]
    first: int
    last: int
    period: int
    hours: int
    cell: str = "nearest"
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    most_calls: int | None = None
    dry_run: bool = False


class _Archive:
    """One weather model's runs in a fleet: a file for each month, and a list of the runs that Open-Meteo lacks."""

    def __init__(self, fleet: Path, model: str, renamed: dict[str, str] | None = None):
        self.model, self.folder = model, fleet / "weather" / f"{OPEN_METEO}{model}"
        listed = self.folder / "absent.json"
        self.absent = (
            {(issued, farm) for issued, farms in json.loads(listed.read_text("utf-8")).items() for farm in farms}
            if listed.is_file()
            else set()
        )
        self.held = {(int(issued), farm) for issued, farm in self.absent}
        for file in self.folder.glob("*.parquet"):
            self.held |= set(
                pl.scan_parquet(file, glob=False)
                .select(pl.col("issued_at").dt.epoch("s"), "farm")
                .unique()
                .collect()
                .rows()
            )
        self.held |= {(issued, renamed[farm]) for issued, farm in self.held if renamed and farm in renamed}

    def habit(self) -> tuple[int, int]:
        """The seconds between the runs that are held, and the hours that they reach ahead."""
        if not (months := sorted(self.folder.glob("*.parquet"))[-2:]):
            return 12 * clock.HOUR, 72
        rows = pl.concat([pl.read_parquet(month, columns=["issued_at", "time"], glob=False) for month in months])
        issued, times = (rows[name].dt.epoch("s").to_numpy() for name in rows.columns)
        period = int(np.gcd.reduce(issued, initial=clock.DAY if np.ptp(issued) else 12 * clock.HOUR))
        return period, min(-(-int((times - issued).max()) // (12 * clock.HOUR)) * 12, 336)

    def add(self, issued: int, rows: pl.DataFrame) -> None:
        moments = {"time": pl.col("time"), "issued_at": pl.lit(issued), "received_at": pl.lit(issued + PUBLISHED_AFTER)}
        stamps = {name: clock.as_datetime(seconds).dt.cast_time_unit("ms") for name, seconds in moments.items()}
        rows = rows.with_columns(**stamps, source=pl.lit(self.folder.name))
        path = self.folder / f"{clock.show(issued)[:7]}.parquet"
        files.also_written(pl.concat([pl.read_parquet(path, glob=False), rows]) if path.is_file() else rows, path)

    def mark_absent(self, issued: int, farms: list[str]) -> None:
        self.absent |= {(str(issued), farm) for farm in farms}
        by_run: dict[str, list[str]] = {}
        for run, farm in sorted(self.absent):
            by_run.setdefault(run, []).append(farm)
        with files.staged(self.folder / "absent.json") as draft:
            files.write_json(by_run, draft)


def model_names(model: str | Sequence[str]) -> list[str]:
    names = [name.strip().lower() for name in (model.split(",") if isinstance(model, str) else model)]
    if not all(re.fullmatch(r"\w+", name) and "seamless" not in name and name != "best_match" for name in names):
        raise InputError(f"'{model}' does not name single weather models. Write it like ecmwf_ifs,icon_global.")
    return list(dict.fromkeys(names))


def latest_runs(folder: Path, models: list[str], fleet: Fleet) -> str | None:
    """Fetch the last day's runs, as often and as far ahead as the fleet's own. Says so if the newest is not there."""
    now, lacking = clock.now(), []
    for model in models:
        period, hours = _Archive(folder, model).habit()
        fetch_runs(folder, fleet, Request([model], now - clock.DAY, now, period, hours))
        newest = (now - PUBLISHED_AFTER) // period * period
        if not any(run == newest for run, _ in _Archive(folder, model).held):
            lacking.append(f"Open-Meteo gave no wind for the {model} run of {clock.show(newest, fleet.timezone)}.")
    return " ".join(lacking) or None


def fetch_runs(folder: Path, loaded: Fleet, request: Request) -> Fetched:
    key = request.key or os.environ.get(KEY_SETTING)
    url = request.url or os.environ.get(URL_SETTING) or (open_meteo.CUSTOMER_URL if key else open_meteo.FREE_URL)
    models, first, period = request.models, request.first, request.period
    located = loaded.farms.drop_nulls(["latitude", "longitude"])
    if lacking := sorted(set(loaded.names) - set(located["farm"])):
        if located.is_empty():
            raise InputError(f"{folder}: no farm has a latitude and a longitude. Add those columns to the farms table.")
        log.warning(f"No coordinates, so no weather of their own: {some(lacking)}.")
    places = {
        (north, east): farms
        for north, east, farms in located.group_by("latitude", "longitude", maintain_order=True).agg("farm").rows()
    }

    latest = (clock.now() - PUBLISHED_AFTER) // period * period
    wanted = [run for run in range(latest, first - period, -period) if run <= request.last or run >= latest - clock.DAY]
    with files.locked(folder / ".weather.lock"):
        archives = [_Archive(folder, name, loaded.config.renamed) for name in models]
        jobs = [
            (archive, run, missing)
            for run in wanted
            for archive in archives
            if run >= open_meteo.archive_starts(archive.model)
            if (
                missing := [
                    place for place, farms in places.items() if any((run, farm) not in archive.held for farm in farms)
                ]
            )
        ]
        needed = sum(len(missing) for _, _, missing in jobs)
        limit = request.most_calls or (open_meteo.FREE_CALLS_A_DAY if url == open_meteo.FREE_URL else needed)
        _announce(models, first, len(jobs), needed, limit)
        made = absent = 0
        with httpx.Client(timeout=60) as http, bar("Fetching weather", min(needed, limit)) as advance:
            client = OpenMeteo(http, url, key, request.cell, request.hours)
            for archive, run, missing in [] if request.dry_run else jobs:
                for part in (missing[batch] for batch in parallel.batches(len(missing), open_meteo.PLACES_AT_ONCE)):
                    if made + len(part) > limit:
                        return Fetched(needed, made, absent)
                    absent += not _fetch(client, archive, run, {place: places[place] for place in part})
                    made += len(part)
                    advance(len(part))
    return Fetched(needed, made, absent)


def _announce(models: list[str], first: int, runs: int, needed: int, limit: int) -> None:
    split = f" This command makes at most {limit:,}; repeat it to go on." if needed > limit else ""
    if needed:
        log.info(f"{needed:,} calls are needed, for {runs:,} runs.{split}\n{open_meteo.TERMS}")
    for model in models:
        if first < (starts := open_meteo.archive_starts(model)):
            log.warning(
                f"Open-Meteo has runs of {model} only from {clock.show(starts)[:10]}, so earlier readings get none."
            )


def _fetch(client: OpenMeteo, archive: _Archive, run: int, places: dict[tuple[float, float], list[str]]) -> bool:
    """Store one run for some places. False if it had nothing for any of them."""
    rows = client.run(archive.model, run, list(places))
    wanted = [
        (number, farm)
        for number, farms in enumerate(places.values())
        for farm in farms
        if (run, farm) not in archive.held
    ]
    farms = pl.DataFrame(wanted, {"place": pl.Int32, "farm": pl.String}, orient="row")
    if rows.height:
        archive.add(run, rows := rows.join(farms, on="place", maintain_order="left").drop("place"))
    lacking = [farm for _, farm in wanted if not rows.height or farm not in rows["farm"]]
    if lacking and run < clock.now() - _SETTLED_AFTER:
        archive.mark_absent(run, lacking)
    return bool(rows.height)
