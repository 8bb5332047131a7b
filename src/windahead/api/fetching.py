"""Fetching weather runs for a fleet's farms."""

from collections.abc import Sequence
from pathlib import Path

from windahead import clock
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.load import load_fleet
from windahead.io.stamps import Instant, instant
from windahead.weather.weather_runs import PUBLISHED_AFTER, Fetched, Request, fetch_runs, model_names

_CELLS = ("nearest", "land", "sea")


def weather(
    fleet: PathLike,
    model: str | Sequence[str] = "ecmwf_ifs",
    *,
    start: Instant | None = None,
    every: clock.Duration = "12h",
    ahead: clock.Duration = "72h",
    cell: str = "nearest",
    url: str | None = None,
    key: str | None = None,
    most_calls: int | None = None,
    dry_run: bool = False,
) -> Fetched:
    """Fetch from Open-Meteo the runs that a fleet lacks, newest first: the latest, and those over its measurements.

    `url` and `key` default to the environment's WINDAHEAD_OPEN_METEO_URL and WINDAHEAD_OPEN_METEO_KEY.
    """
    models = model_names(model)
    period, hours = clock.seconds(every, "--every"), clock.seconds(ahead, "--ahead") // clock.HOUR
    if (
        period not in (3 * clock.HOUR, 6 * clock.HOUR, 12 * clock.HOUR, clock.DAY)
        or not 12 <= hours <= 336
        or cell not in _CELLS
    ):
        raise InputError(
            f"Give --every as 3h, 6h, 12h or 24h, --ahead from 12h to 14d, and --cell as one of {', '.join(_CELLS)}."
        )
    loaded = load_fleet(fleet, weather=False)
    stamps = loaded.stamps()
    first = int(stamps[0]) - PUBLISHED_AFTER if start is None else instant(start, loaded.timezone, "--from")
    request = Request(models, first, int(stamps[-1]), period, hours, cell, url, key, most_calls, dry_run)
    return fetch_runs(Path(fleet).expanduser(), loaded, request)
