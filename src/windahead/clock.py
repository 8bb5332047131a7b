"""Durations and instants. Inside the package both are whole seconds, instants since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead.errors import InputError, bad_argument

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
Duration = str | timedelta
Column = TypeVar("Column", pl.Series, pl.Expr)

_MICROSECONDS = 10**6  # in a second
_SECONDS = {"mo": 31 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}  # by Polars' names of units
_SPELLINGS = {
    "mo": ("mo", "month", "months"),
    "w": ("w", "week", "weeks"),
    "d": ("d", "day", "days"),
    "h": ("h", "hr", "hrs", "hour", "hours"),
    "m": ("m", "min", "mins", "minute", "minutes"),
    "s": ("s", "sec", "secs", "second", "seconds"),
}
_CALENDAR_UNITS = ("mo", "w", "d")
_CALENDAR_SLACK = 4 * DAY  # February is three days short of the 31 that a month counts as, and clocks may change
_TERM = r"(\d{1,9}(?:\.\d+)?)([a-z]+)"  # a number and a word


class _Term(NamedTuple):
    """A part of a duration, such as the 30m of 1h30m."""

    amount: float
    unit: str

    @property
    def follows_calendar(self) -> bool:
        return self.unit in _CALENDAR_UNITS and self.amount.is_integer()


def _terms(duration: Duration, name: str) -> list[_Term]:
    given = f"{duration.total_seconds():.0f}s" if isinstance(duration, timedelta) else str(duration)
    if re.fullmatch(r"[\d. ]+M", given.strip()):
        raise bad_argument(name, given, "may mean minutes or months. Write it like 15m or 1mo.")
    text = given.lower().replace(" ", "")
    if not re.fullmatch(f"({_TERM})+", text):
        raise _not_a_duration(given, name)
    terms = []
    for amount, word in re.findall(_TERM, text):
        unit = _unit_of(word)
        if unit is None:
            raise _not_a_duration(given, name)
        terms.append(_Term(float(amount), unit))
    return terms


def _unit_of(word: str) -> str | None:
    for unit, spellings in _SPELLINGS.items():
        if word in spellings:
            return unit
    return None


def _not_a_duration(given: str, name: str) -> InputError:
    return bad_argument(name, given, "is not a duration. Write it like 10m, 4h, 2d or 1mo.")


def seconds(duration: Duration, name: str) -> int:
    """The length of a duration such as `1h30m`, with a month as 31 days. `name` is the argument, as it was typed."""
    return round(sum(term.amount * _SECONDS[term.unit] for term in _terms(duration, name)))


def spell(length: int) -> str:
    """A number of seconds as a duration, such as `1d6h`."""
    text = ""
    for unit in ("d", "h", "m", "s"):
        count, length = divmod(length, _SECONDS[unit])
        if count:
            text += f"{count}{unit}"
    return text or "0m"


def series(first: int, last: int, every: Duration, zone: str, name: str) -> Int[np.ndarray, " time"]:
    """Instants from `first` to `last`. Days, weeks and months follow the calendar of `zone`.

    So "1d" keeps the time of day when the clocks change, and "24h" does not. `name` is the argument that gave `every`.
    """
    length = seconds(every, name)
    if length < MINUTE:
        raise bad_argument(name, str(every), "is too short. Give at least 1m.")
    terms = _terms(every, name)
    may_recur = length <= last - first + _CALENDAR_SLACK  # a far longer one could leave the calendar's range
    if may_recur and all(term.follows_calendar for term in terms):
        return _calendar_series(first, last, terms, ZoneInfo(zone))
    return np.arange(first, last + 1, length)


def _calendar_series(first: int, last: int, every: list[_Term], zone: ZoneInfo) -> Int[np.ndarray, " time"]:
    """It steps through wall-clock times without a zone, since Polars refuses those that a change of clocks skips."""
    start = datetime.fromtimestamp(first, zone).replace(tzinfo=None)
    end = datetime.fromtimestamp(last, zone).replace(tzinfo=None)
    interval = "".join(f"{term.amount:.0f}{term.unit}" for term in every)
    wall_clock_times = pl.datetime_range(start, end, interval, eager=True)
    return np.array([int(time.replace(tzinfo=zone).timestamp()) for time in wall_clock_times])


def now() -> int:
    return int(datetime.now(UTC).timestamp())


def utc_offset(instant: int, zone: str) -> int:
    """Seconds by which the clocks of `zone` were ahead of UTC."""
    offset = datetime.fromtimestamp(int(instant), ZoneInfo(zone)).utcoffset() or timedelta()
    return int(offset.total_seconds())


def show(instant: int, zone: str = "UTC", seconds: bool = False) -> str:
    """An instant as people read it, like `2026-03-01 12:00Z`. Every option for a time accepts this form."""
    time = datetime.fromtimestamp(int(instant), ZoneInfo(zone))
    text = time.isoformat(" ", "seconds" if seconds else "minutes")
    return text.replace("+00:00", "Z")


def as_datetime(instants: Column, zone: str = "UTC") -> Column:
    """A Polars column or expression of instants, as datetimes in `zone`."""
    microseconds = instants.cast(pl.Int64) * _MICROSECONDS
    return microseconds.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def datetimes(instants: Int[np.ndarray, " time"], zone: str = "UTC") -> pl.Series:
    """An array of instants, as datetimes in `zone`."""
    return as_datetime(pl.Series(instants), zone)
