"""Which weather runs are wanted, and from where."""

import os
from dataclasses import dataclass, field

from windahead import clock
from windahead.clock import DAY, HOUR
from windahead.errors import bad_argument, choices, typed
from windahead.fleet.fleet import Fleet
from windahead.io.stamps import Instant, instant
from windahead.weather import open_meteo

URL_SETTING = "WINDAHEAD_OPEN_METEO_URL"
KEY_SETTING = "WINDAHEAD_OPEN_METEO_KEY"
PUBLISHED_AFTER = 6 * HOUR  # global runs take four to six hours
MOST_HOURS = 14 * 24  # about as far as global models reach
_FEWEST_HOURS = 12
_PERIODS = (3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)  # weather models are run at these intervals from midnight UTC
_CELL_SELECTIONS = ("nearest", "land", "sea")


@dataclass(frozen=True)
class Request:
    """The runs over a span of time, and those of the last day. Instants are seconds since 1970.

    Attributes:
        models: Open-Meteo's names of weather models.
        first: The span's start. The run before it is wanted too, unless one was issued just then.
        last: The span's end.
        period: Seconds from one run to the next.
        hours: How far ahead of its issue each run is wanted.

    The others are the arguments of `windahead.weather`.
    """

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

    def __post_init__(self) -> None:
        if self.cell not in _CELL_SELECTIONS:
            raise bad_argument(typed("cell"), self.cell, f"is not known. {choices(str(self.cell), _CELL_SELECTIONS)}")

    def runs(self, now: int) -> list[int]:
        """The issue times that are wanted and have been published by `now`, newest first."""
        newest = newest_run(now, self.period)
        published = range(newest, self.first - self.period, -self.period)
        return [issued for issued in published if issued <= self.last or issued >= newest - DAY]

    def server(self) -> tuple[str, str | None]:
        """The URL and the key: as given, or else from the environment, or else Open-Meteo's URL for that tier."""
        key = self.key or os.environ.get(KEY_SETTING)
        usual_url = open_meteo.CUSTOMER_URL if key else open_meteo.FREE_URL
        url = self.url or os.environ.get(URL_SETTING) or usual_url
        return url, key


def newest_run(now: int, period: int) -> int:
    """The issue time of the last run that should have been published by `now`."""
    return (now - PUBLISHED_AFTER) // period * period


def period_of(every: clock.Duration) -> int:
    """The argument `every`, in seconds."""
    period = clock.seconds(every, typed("every"))
    if period not in _PERIODS:
        raise bad_argument(typed("every"), every, "is not a time between runs. Give 3h, 6h, 12h or 24h.")
    return period


def hours_of(ahead: clock.Duration) -> int:
    """The argument `ahead`, in whole hours."""
    hours = clock.seconds(ahead, typed("ahead")) // HOUR
    if not _FEWEST_HOURS <= hours <= MOST_HOURS:
        raise bad_argument(typed("ahead"), ahead, "is out of range. Give from 12h to 14d.")
    return hours


def span_of(fleet: Fleet, start: Instant | None) -> tuple[int, int]:
    """From `start` to the last reading. By default, from early enough for a run to be known at the first reading."""
    stamps = fleet.stamps()
    last = int(stamps[-1])
    if start is None:
        return int(stamps[0]) - PUBLISHED_AFTER, last
    return instant(start, fleet.timezone, typed("start")), last
