"""Keeping a fleet folder supplied with Open-Meteo's runs. Instants are seconds since 1970."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx
import polars as pl

from windahead import clock, files, parallel
from windahead.errors import InputError, some
from windahead.fleet.fleet import Fleet
from windahead.progress import bar, log
from windahead.weather import open_meteo
from windahead.weather.archive import RunArchive
from windahead.weather.open_meteo import OpenMeteo, Place
from windahead.weather.request import Request, newest_run

FarmsByPlace = dict[Place, list[str]]

_LOCK = ".weather.lock"
_SETTLED_AFTER = 2 * clock.DAY  # a run that is absent by then is not asked for again


@dataclass(frozen=True)
class Fetched:
    """What a fetch did. Calls are counted as Open-Meteo does: one for each place in each run.

    Attributes:
        calls_needed: For all that the fleet lacked.
        calls_made: Fewer than were needed in a dry run, or if the limit on calls was reached.
        runs_absent: The requests, each for one run at up to 50 places, for which Open-Meteo had no wind.
    """

    calls_needed: int
    calls_made: int
    runs_absent: int


@dataclass(frozen=True)
class _Download:
    """One request to the server: a run, at the places where some farms lack it."""

    archive: RunArchive
    issued: int
    farms: FarmsByPlace

    @property
    def calls(self) -> int:
        return len(self.farms)


def model_names(model: str | Sequence[str], argument: str | None = None) -> list[str]:
    """The distinct names in a list, or in text like "ecmwf_ifs,icon_global". `argument` is as its caller typed it."""
    given = model.split(",") if isinstance(model, str) else model
    names = [name.strip().lower() for name in given]
    if not all(_is_single_model(name) for name in names):
        message = f"'{model}' does not name single weather models. Write it like ecmwf_ifs,icon_global."
        raise InputError(f"{argument}: {message}" if argument else message, argument=argument, value=model)
    return list(dict.fromkeys(names))


def _is_single_model(name: str) -> bool:
    """Stitched products mix in later runs, so a backtest on them would leak."""
    is_stitched = "seamless" in name or name == "best_match"
    return bool(re.fullmatch(r"\w+", name)) and not is_stitched


def latest_runs(folder: Path, models: list[str], fleet: Fleet) -> str | None:
    """Fetch the last day's runs, as often and as far ahead as the fleet's own.

    Returns:
        A sentence for each model whose newest run is not there, or None if all are.
    """
    now = clock.now()
    sentences = []
    for model in models:
        period, hours = RunArchive(folder, model).period_and_hours()
        fetch_runs(folder, fleet, Request([model], first=now - clock.DAY, last=now, period=period, hours=hours))
        newest = newest_run(now, period)
        if not RunArchive(folder, model).is_settled(newest):
            sentences.append(f"Open-Meteo gave no wind for the {model} run of {clock.show(newest, fleet.timezone)}.")
    return " ".join(sentences) or None


def fetch_runs(folder: Path, fleet: Fleet, request: Request) -> Fetched:
    """Fetch the runs that the folder lacks, newest first. Each is stored as it comes, so a second call resumes."""
    url, key = request.server()
    farms = _farms_by_place(folder, fleet)
    runs = request.runs(clock.now())
    with files.locked(folder / _LOCK):
        archives = [RunArchive(folder, model, fleet.config.renamed) for model in request.models]
        downloads = _downloads(archives, runs, farms)
        needed = sum(download.calls for download in downloads)
        usual_limit = open_meteo.FREE_CALLS_A_DAY if url == open_meteo.FREE_URL else needed
        limit = request.most_calls or usual_limit
        _announce_calls(downloads, needed, limit)
        _warn_of_late_archives(request)
        if request.dry_run:
            return Fetched(needed, calls_made=0, runs_absent=0)

        made = 0
        absent = 0
        http = httpx.Client(timeout=open_meteo.TIMEOUT_SECONDS)
        with http, bar("Fetching weather", min(needed, limit)) as advance:
            client = OpenMeteo(http, url, key, request.cell, request.hours)
            for download in downloads:
                if made + download.calls > limit:
                    break
                had_wind = _fetch_and_store(client, download)
                if not had_wind:
                    absent += 1
                made += download.calls
                advance(download.calls)
    return Fetched(needed, made, absent)


def _farms_by_place(folder: Path, fleet: Fleet) -> FarmsByPlace:
    """Farms that share their coordinates share their calls."""
    located = fleet.farms.drop_nulls(["latitude", "longitude"])
    if located.is_empty():
        message = f"{folder}: no farm has a latitude and a longitude. Add those columns to the farms table."
        raise InputError(message, file=folder)
    unlocated = sorted(set(fleet.names) - set(located["farm"]))
    if unlocated:
        log.warning(f"No coordinates, so no weather of their own: {some(unlocated)}.")
    places = located.group_by("latitude", "longitude", maintain_order=True).agg("farm")
    return {(latitude, longitude): farms for latitude, longitude, farms in places.rows()}


def _downloads(archives: list[RunArchive], runs: list[int], farms: FarmsByPlace) -> list[_Download]:
    """The requests for all that the archives lack, in the order of `runs`."""
    downloads = []
    for issued in runs:
        for archive in archives:
            if issued >= open_meteo.archive_starts(archive.model):
                downloads += _downloads_of_run(archive, issued, farms)
    return downloads


def _downloads_of_run(archive: RunArchive, issued: int, farms: FarmsByPlace) -> list[_Download]:
    wanted = []
    for place, names in farms.items():
        lacking = archive.lacking(issued, names)
        if lacking:
            wanted.append((place, lacking))
    batches = parallel.batches(len(wanted), open_meteo.PLACES_AT_ONCE)
    return [_Download(archive, issued, dict(wanted[batch])) for batch in batches]


def _announce_calls(downloads: list[_Download], needed: int, limit: int) -> None:
    if not needed:
        return
    runs = {(download.archive.model, download.issued) for download in downloads}
    message = f"{needed:,} calls are needed, for {len(runs):,} runs."
    if needed > limit:
        message += f" This command makes at most {limit:,}; repeat it to go on."
    log.info(f"{message}\n{open_meteo.TERMS}")


def _warn_of_late_archives(request: Request) -> None:
    for model in request.models:
        starts = open_meteo.archive_starts(model)
        if request.first < starts:
            day, _, _ = clock.show(starts).partition(" ")
            log.warning(f"Open-Meteo has runs of {model} only from {day}, so earlier readings get none.")


def _fetch_and_store(client: OpenMeteo, download: _Download) -> bool:
    """False if the run had no wind at any of the places."""
    archive, issued = download.archive, download.issued
    rows = client.run(archive.model, issued, list(download.farms))
    farms = _numbered_places(download.farms)
    served: set[str] = set()
    if not rows.is_empty():
        rows = rows.join(farms, on="place", maintain_order="left").drop("place")
        archive.add(issued, rows)
        served = set(rows["farm"])

    unserved = set(farms["farm"]) - served
    if unserved and issued < clock.now() - _SETTLED_AFTER:
        archive.mark_absent(issued, unserved)
    return bool(served)


def _numbered_places(farms: FarmsByPlace) -> pl.DataFrame:
    """A row for each `farm`, with the position of its `place`."""
    rows = []
    for position, names in enumerate(farms.values()):
        rows += [(position, name) for name in names]
    return pl.DataFrame(rows, {"place": pl.Int32, "farm": pl.String}, orient="row")
