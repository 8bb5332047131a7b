"""Fetching weather runs for a fleet's farms."""

from collections.abc import Sequence

from windahead import clock
from windahead.errors import typed
from windahead.files import PathLike
from windahead.fleet.load import fleet_folder, load_fleet
from windahead.io.stamps import Instant
from windahead.weather.request import Request, hours_of, period_of, span_of
from windahead.weather.weather_runs import Fetched, fetch_runs, model_names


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

    Each run is stored in the fleet's `weather` folder as it comes, so the same call resumes an interrupted one.

    Args:
        fleet: A fleet folder whose farms have a `latitude` and a `longitude`.
        model: Open-Meteo's names of weather models, as a list or like "ecmwf_ifs,icon_global". Each becomes a source.
        start: The time of the first run. By default, the last run that was known at the first reading. A time without
            a zone is in the fleet's.
        every: The time between runs: "3h", "6h", "12h" or "24h".
        ahead: How much of each run to keep, from "12h" to "14d".
        cell: Which point of the weather model's grid stands for a farm: "nearest", "land" or "sea".
        url: Another server. By default the environment's WINDAHEAD_OPEN_METEO_URL, or else Open-Meteo's.
        key: A paying user's key. By default the environment's WINDAHEAD_OPEN_METEO_KEY. It reaches no log or file.
        most_calls: Stop after so many calls, of which each place in each run is one. By default 10,000 on the free
            tier, which is a day's quota, and no limit on other servers.
        dry_run: Whether only to count the calls.

    Returns:
        The counts `calls_needed`, `calls_made` and `runs_absent`.

    Raises:
        NetworkError: The server is out of reach or at fault, or a quota is spent. Try again later.
        InputError: The fleet or an argument is wrong, or the server refuses the model or the key.
    """
    models = model_names(model, typed("model"))
    period = period_of(every)
    hours = hours_of(ahead)
    loaded = load_fleet(fleet, weather=False)
    first, last = span_of(loaded, start)
    request = Request(models, first, last, period, hours, cell, url, key, most_calls, dry_run)
    return fetch_runs(fleet_folder(fleet), loaded, request)
