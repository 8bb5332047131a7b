"""Times as people spell them, to seconds since 1970 in UTC."""

from datetime import date, datetime
from typing import Literal, NamedTuple

import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.io import dates
from windahead.io.dates import DateOrder
from windahead.io.sheets import ROW, Sheet, per_distinct
from windahead.progress import log

Instant = str | datetime | date

_TIME_OF_DAY = (
    r"(?<hour>\d{1,2})(?:(?<fold>[ab])\b)?"
    r"(?:[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?: ?(?<half>[ap])\.?m\.?| ?h| uhr)?"
)
_OFFSET = r" ?\(?(?<utc>z|utc|gmt)?(?: ?(?<sign>[-+])(?<hours>\d\d?)(?::?(?<minutes>[0-5]\d))?)?\)?"
_ZONE_NAME = r"(?: ?\(?[a-z]{1,3}t(?:/[a-z]{1,3}t)?\)?)?"  # a name like CET is used too loosely to settle the zone
_STAMP = rf"{dates.DATE}(?:(?:[t_, ]+| at | - ){_TIME_OF_DAY})?{_OFFSET}{_ZONE_NAME}$"
_COMPACT = (  # digits without marks, and the same with them
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d)(?::?(\d\d))?", "$1-$2-$3 $4:$5:$6"),
    (r"^(\d{4}-\d\d-\d\d \d\d:\d\d):(\D|$)", "$1$2"),
    (r"^(20\d\d)(\d\d)(\d\d)[t_]?(\d\d)(z|$)", "$1-$2-$3 $4:00$5"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)([ ,]|$)", "$1-$2-$3$4"),
)
_EXAMPLE = "Write times like 2026-03-01 14:30."
_WIDEST_OFFSET = 14 * clock.HOUR
_DAY_COUNTS = (20_000, 80_000)  # a spreadsheet's counts for the years 1954 to 2119
_DAYS_BEFORE_1970 = {False: 25_569, True: 24_107}  # by whether the workbook counts from 1904
_UNIX_SECONDS = (3e8, 2e9)  # the years 1979 to 2033; beyond lie stamps like 2025011400
_LAST_INSTANT = 4_102_444_799  # the end of 2099
# From a repeated time's later instant to the hour before the two, itself, and the hour after. They show which way a
# file's rows run.
_HOURS_AROUND_A_REPEAT = (-2, 0, 1)


def _fields(texts: pl.Series) -> pl.DataFrame:
    """The parts of each spelling."""
    text = dates.plain(pl.col("text")).str.replace(r"^(\d{8,14})\.0$", "$1")
    for pattern, marked in _COMPACT:
        text = text.str.replace(pattern, marked)
    return texts.alias("text").to_frame().with_columns(parts=text.str.extract_groups(_STAMP)).unnest("parts")


def _whole(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Int64, strict=False)


def _seconds_of_day() -> pl.Expr:
    """Null for a time that no clock shows. 24:00 is the next midnight."""
    hour = _whole("hour").fill_null(0)
    minute = _whole("minute").fill_null(0)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    is_afternoon = pl.col("half") == "p"
    hour = (
        pl.when(pl.col("half").is_null() | (is_afternoon & hour.is_between(13, 23)))
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * is_afternoon)
    )
    seconds = hour * clock.HOUR + minute * clock.MINUTE + second
    return pl.when(seconds <= clock.DAY, minute < 60, second < 61).then(seconds)


def _offset() -> pl.Expr:
    """Seconds east of UTC, or null if the spelling gives none."""
    size = _whole("hours") * clock.HOUR + _whole("minutes").fill_null(0) * clock.MINUTE
    east = pl.when(pl.col("sign") == "-").then(-size).otherwise(size)
    return east.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))


def _from_number(counts_from_1904: bool) -> tuple[pl.Expr, pl.Expr]:
    """The wall clock and offset of a spreadsheet's day count, which is local, or of Unix seconds or milliseconds."""
    number = pl.col("text").str.replace(",", ".").cast(pl.Float64, strict=False)
    wall = (
        pl.when(number.is_between(*_DAY_COUNTS))
        .then(((number - _DAYS_BEFORE_1970[counts_from_1904]) * clock.DAY).round())
        .when(number.is_between(*_UNIX_SECONDS))
        .then(number)
        .when((number / 1000).is_between(*_UNIX_SECONDS))
        .then(number / 1000)
    )
    return wall, pl.when(number > _DAY_COUNTS[1]).then(0)


def wall_clock(sheet: Sheet, column: str, order: DateOrder | None) -> pl.DataFrame:
    """For each row `wall`, what the clock showed in seconds since 1970; `offset` from UTC; and `fold`, true for 2B."""
    cells = sheet.rows[column]
    if cells.dtype in (pl.Datetime, pl.Date):
        offset = pl.lit(0 if getattr(cells.dtype, "time_zone", None) else None, pl.Int64)
        wall = -(-cells.dt.epoch("ms") // 1000)  # rounded up
        read = pl.DataFrame({"wall": wall}).with_columns(offset=offset, fold=pl.lit(None, pl.Boolean))
    else:
        read = per_distinct(cells.cast(pl.String), lambda texts: parse_texts(texts, sheet, column, order))
    sheet.refuse(cells.is_not_null() & read["wall"].is_null(), column, f"is not a time. {_EXAMPLE}")
    sheet.refuse(~read["wall"].is_between(0, _LAST_INSTANT), column, "is not between 1970 and 2099. Correct the year.")
    return read


def parse_texts(texts: pl.Series, sheet: Sheet, column: str, order: DateOrder | None) -> pl.DataFrame:
    """As `wall_clock`, for the distinct `texts` of a column, with null where one is no time."""
    order = order or dates.order_of(texts, sheet, [column]) or "dmy"
    wall = dates.midnight(order) + _seconds_of_day()
    offset = _offset()
    # In 2026-01-13-05, the last number may be an hour as well as an offset.
    is_unclear = pl.col("hour").is_null() & pl.col("sign").is_not_null() & pl.col("utc").is_null()
    wall = pl.when(~is_unclear, offset.abs().fill_null(0) <= _WIDEST_OFFSET).then(wall)
    counted, counted_offset = _from_number(sheet.counts_from_1904)
    return _fields(texts).select(
        wall=wall.fill_null(counted).ceil().cast(pl.Int64, strict=False),
        offset=pl.when(wall.is_null()).then(counted_offset).otherwise(offset),
        fold=pl.col("fold") == "b",
    )


def read_times(
    sheet: Sheet,
    column: str,
    zone: str | None,
    order: DateOrder | None = None,
    series: list[str] | None = None,
    ends: bool = False,
) -> pl.Series:
    """A column of times, rounded up to seconds. Those without an offset are in `zone`.

    When clocks go back an hour repeats. Within each `series` the order of rows tells the two apart, and a stamp that
    comes only once is null. Without `series` the later instant is taken, so that nothing is known too early. Stamps
    that mark `ends` may be on the clock of their interval's start, as in 02:00 on the night when clocks skip it.
    """
    read = wall_clock(sheet, column, order)
    wall = read["wall"]
    local = sheet.rows[column].is_not_null() & read["offset"].is_null()
    if zone is None:
        sheet.refuse_unsettled(local, column, "has no time zone.", "timezone", '"Europe/Berlin"')
    if zone in (None, "UTC") or not local.any():
        return (wall - read["offset"].fill_null(0)).alias(column)
    localised = _localised(sheet, read, local, str(zone), series, before=0)
    if ends and (local & localised.times.is_null()).any():
        by_start = _localised(sheet, read, local, str(zone), series, before=1)
        if not (local & by_start.times.is_null()).any():
            localised = by_start
    problem = f"did not exist in {zone}: clocks went forward. Correct it, or the time zone."
    sheet.refuse(localised.never_existed, column, problem)
    cell = sheet.first_bad(local & localised.times.is_null(), column)
    if cell:
        log.warning(f"{cell} came twice that night, as clocks went back, but is given once. Such rows are left out.")
    return localised.times.zip_with(local, wall - read["offset"]).alias(column)


class _Localised(NamedTuple):
    """For each row its instant, or null if that cannot be told; and whether clocks skipped its time."""

    times: pl.Series
    never_existed: pl.Series


def _localised(
    sheet: Sheet, read: pl.DataFrame, local: pl.Series, zone: str, series: list[str] | None, before: int
) -> _Localised:
    """The `local` rows of a wall clock as instants, by the offset that `zone` had `before` seconds earlier."""
    walls = read["wall"].drop_nulls().unique().sort()
    naive = pl.from_epoch(walls - before, "s")
    wall_of_row = walls.search_sorted(read["wall"].fill_null(walls[0]))

    def instants(if_repeated: Literal["earliest", "latest"]) -> pl.Series:
        zoned = naive.dt.replace_time_zone(zone, ambiguous=if_repeated, non_existent="null")
        return (zoned.dt.epoch("s") + before).gather(wall_of_row)

    early = instants("earliest")
    late = instants("latest")
    never_existed = local & late.is_null()
    repeated = (local & (early != late)).fill_null(False)
    if series is None or not repeated.any():
        return _Localised(late, never_existed)

    around = pl.concat([late.filter(repeated) + hours * clock.HOUR for hours in _HOURS_AROUND_A_REPEAT])
    near = late.is_in(around.unique().implode()).arg_true()
    rows = sheet.rows[near].select(
        *series, early=early[near], late=late[near], repeated=repeated[near], fold=read["fold"][near]
    )
    chosen = rows.select(_early_or_late(series)).to_series()
    return _Localised(late.clone().scatter(near, chosen), never_existed)


def _early_or_late(series: list[str]) -> pl.Expr:
    """Of a repeated time's rows in one series, the first half are early; or late, in a file that runs backwards."""
    runs_forwards = (pl.col("late").diff().sign().sum() >= 0).over(series or pl.col("late").is_null())
    count = pl.len().over(*series, "late")
    rank = pl.int_range(1, pl.len() + 1).over(*series, "late")
    is_in_first_half = 2 * rank <= count
    is_late = pl.col("fold").fill_null(pl.when(count > 1).then(is_in_first_half != runs_forwards))
    return pl.when(~pl.col("repeated") | is_late).then("late").when(~is_late).then("early")


def instant(value: Instant, zone: str, name: str) -> int:
    """A time given as an option. Without an offset it is in `zone`. `name` is the option, as its caller typed it."""
    text = str(value).strip()
    if text.lower() == "now":
        return clock.now()
    cell = Sheet(name, pl.DataFrame({ROW: [1], "time": [text]}))
    try:
        return int(read_times(cell, "time", zone)[0])
    except InputError as error:
        _, _, complaint = str(error).partition("column time: ")
        cause, _, _ = complaint.partition(". ")  # what follows it is advice about files
        raise InputError(f"{name}: {cause}. {_EXAMPLE}", value=value, argument=name) from None


def zone_of(value: Instant | None, zone: str) -> str:
    """The zone whose calendar a series that starts at `value` follows: UTC if it was given in UTC."""
    return "UTC" if str(value).strip().lower().endswith(("z", "+00:00", "utc")) else zone
