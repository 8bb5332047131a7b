"""The date from which a row of the farms table holds: how people type it, and how imports write it."""

from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl

from windahead import clock
from windahead.io.dates import DateOrder
from windahead.io.sheets import Sheet
from windahead.io.stamps import read_times

COLUMN = "valid_from"
_YEAR = r"((?:19|20)\d\d)"
_FIRST_DAYS = (  # of a year or a month, however that is spelled
    (rf"^{_YEAR}(?:[.,]0+)?$", "${1}-01-01"),
    (rf"^{_YEAR}[-/](\d\d?)$", "${1}-${2}-01"),
    (rf"^(\d\d?)[-/.]{_YEAR}$", "${2}-${1}-01"),
    (rf"^(\p{{L}}{{3,}})\.?[- ]{_YEAR}$", "1 ${1} ${2}"),
)


def whole_dates(cells: pl.Series) -> pl.Series:
    """With a bare year or month as its first day."""
    if cells.dtype.is_temporal():
        return cells
    texts = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    for pattern, first_day in _FIRST_DAYS:
        texts = texts.str.replace(pattern, first_day)
    return texts


def read(sheet: Sheet, zone: str | None, order: DateOrder | None) -> pl.Series:
    """In seconds since 1970. Where no zone is known UTC serves, since a few hours of a capacity hardly matter."""
    return read_times(sheet.with_columns(whole_dates(sheet.rows[COLUMN])), COLUMN, zone or "UTC", order)


def spelled(instant: int, zone: str | None) -> str:
    """A bare date if it is midnight in the fleet's `zone`, and else a time with its offset."""
    text = clock.show(instant, zone or "UTC", seconds=bool(instant % clock.MINUTE))
    day = text.partition(" ")[0]
    return day if instant_of(day, zone) == instant else text


def instant_of(text: str, zone: str | None) -> int:
    """The reverse of `spelled`."""
    time = datetime.fromisoformat(text)
    return int(time.replace(tzinfo=time.tzinfo or ZoneInfo(zone or "UTC")).timestamp())
