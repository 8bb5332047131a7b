"""Durations and instants. Inside the package both are whole seconds, instants since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta
from typing import TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead.errors import InputError

MINUTE, HOUR, DAY = 60, 3600, 86400
Duration = str | timedelta
Column = TypeVar("Column", pl.Series, pl.Expr)

_SECONDS = {"mo": 31 * DAY, "w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_SPELLINGS = {"mo": "mo|months?", "w": "w|weeks?", "d": "d|days?", "h": "h|hrs?|hours?", "m": "m|mins?|minutes?"}
_SPELLINGS["s"] = "s|secs?|seconds?"


def _parts(duration: Duration, name: str) -> list[tuple[float, str]]:
    if isinstance(duration, timedelta):
        duration = f"{duration.total_seconds():.0f}s"
    if re.fullmatch(r"[\d. ]+M", str(duration).strip()):
        raise InputError(f"{name}: '{duration}' may mean minutes or months. Write it like 15m or 1mo.")
    text = str(duration).lower().replace(" ", "")
    term = r"(\d{1,9}(?:\.\d+)?)([a-z]+)"
    parts = [
        (float(count), next((unit for unit, words in _SPELLINGS.items() if re.fullmatch(words, word)), ""))
        for count, word in re.findall(term, text)
    ]
    if not re.fullmatch(f"({term})+", text) or not all(unit for _, unit in parts):
        raise InputError(f"{name}: '{duration}' is not a duration. Write it like 10m, 4h, 2d or 1mo.")
    return parts


def seconds(duration: Duration, name: str) -> int:
    """The length of a duration such as `1h30m`. A month counts as 31 days."""
    return round(sum(count * _SECONDS[unit] for count, unit in _parts(duration, name)))


def spell(length: int) -> str:
    """A number of seconds as a duration, such as `1d6h`."""
    text = ""
    for unit in "dhms":
        count, length = divmod(length, _SECONDS[unit])
        text += f"{count}{unit}" if count else ""
    return text or "0m"


def series(first: int, last: int, every: Duration, zone: str, name: str) -> Int[np.ndarray, " time"]:
    """Instants from `first` to `last`. Days, weeks and months follow the calendar of `zone`."""
    parts, length = _parts(every, name), seconds(every, name)
    if length < MINUTE:
        raise InputError(f"{name}: '{every}' is too short. Give at least 1m.")
    if length > last - first + 4 * DAY or not all(unit in ("mo", "w", "d") and n.is_integer() for n, unit in parts):
        return np.arange(first, last + 1, length)
    start, end = (datetime.fromtimestamp(instant, ZoneInfo(zone)) for instant in (first, last))
    interval = "".join(f"{count:.0f}{unit}" for count, unit in parts)
    days = pl.datetime_range(start.replace(tzinfo=None), end.replace(tzinfo=None), interval, eager=True)
    return np.array([int(day.replace(tzinfo=start.tzinfo).timestamp()) for day in days])


def now() -> int:
    return int(datetime.now(UTC).timestamp())


def utc_offset(instant: int, zone: str) -> int:
    """Seconds by which the clocks of `zone` were ahead of UTC."""
    offset = datetime.fromtimestamp(int(instant), ZoneInfo(zone)).utcoffset() or timedelta()
    return int(offset.total_seconds())


def show(instant: int, zone: str = "UTC", seconds: bool = False) -> str:
    """An instant as people read it, in a form that every option for a time accepts."""
    text = datetime.fromtimestamp(int(instant), ZoneInfo(zone)).isoformat(" ", "seconds" if seconds else "minutes")
    return text.replace("+00:00", "Z")


def as_datetime(instants: Column, zone: str = "UTC") -> Column:
    return (instants.cast(pl.Int64) * 10**6).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def datetimes(instants: Int[np.ndarray, " time"], zone: str = "UTC") -> pl.Series:
    return as_datetime(pl.Series(instants), zone)
