"""Times as people spell them, to seconds since 1970 in UTC."""

from datetime import date, datetime

import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.io.config import FleetConfig
from windahead.io.sheets import ROW, Sheet, per_distinct
from windahead.progress import log

Instant = str | datetime | date

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_STAMP = (
    r"^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. 年]) ?(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., 月]+(?<c>\d{1,4})[日.]?"
    r"(?:(?:[t_, ]+| at )(?<hour>\d{1,2})(?:(?<fold>[ab])\b)?"
    r"(?:[:.h](?<minute>\d\d))?(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)?)?"
    r" ?(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?"
    r"(?: ?\(?[a-z]{1,3}t(?:/[a-z]{1,3}t)?\)?)?$"  # a name like CET is used too loosely to settle the zone
)
_EXAMPLE = "Write times like 2026-03-01 14:30."


def _fields(cells: pl.Series) -> pl.DataFrame:
    """The parts of each spelling."""
    text = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    text = text.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d)", "$1-$2-$3 $4:$5")
    text = text.str.replace(r"( \d\d:\d\d)(\d\d)", "$1:$2").str.replace(
        r"^((?:19|20)\d\d)(\d\d)(\d\d)( |$)", "$1-$2-$3$4"
    )
    return cells.alias("text").to_frame().with_columns(text.str.extract_groups(_STAMP).alias("parts")).unnest("parts")


def _number(field: str) -> pl.Expr:
    month = pl.col(field).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    return pl.col(field).cast(pl.Int64, strict=False).fill_null(month)


def _day_first(sheet: Sheet, column: str, fields: pl.DataFrame) -> bool:
    """Whether 01/02/2026 is in February, if other dates in the column settle it."""
    unsettled = fields.filter(pl.col("a").str.contains(r"^\d\d?$"), pl.col("b").str.contains(r"^\d"))
    first, second = (unsettled[field].cast(pl.Int64) for field in "ab")
    if (first > 12).any() or (unsettled["mark"] == ".").all():
        return True
    if not (second > 12).any() and len(doubtful := unsettled.filter(first != second)["text"]):
        why = "may have the day or the month first."
        sheet.doubt(pl.col(column).is_in(doubtful.implode()), column, why, "day_first", "true")
    return False


def _from_number(number: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """A spreadsheet's day count, which is local, or Unix time in seconds or milliseconds."""
    wall = (
        pl.when(number.is_between(20_000, 80_000))
        .then(((number - 25_569) * clock.DAY).round())
        .when(number.is_between(3e8, 2e9))
        .then(number)
        .when(number.is_between(3e11, 2e12))
        .then(number / 1000)
    )
    return wall, pl.when(number > 80_000).then(0)


def _wall_clock(sheet: Sheet, column: str, day_first: bool | None) -> pl.DataFrame:
    """For each row `wall`, what the clock showed in seconds since 1970; `offset` from UTC; and `fold`, true for 2B."""
    cells = sheet.rows[column]
    if cells.dtype in (pl.Datetime, pl.Date):
        offset = pl.lit(0 if getattr(cells.dtype, "time_zone", None) else None, pl.Int64)
        wall = -(-cells.dt.epoch("ms") // 1000)
        return pl.DataFrame({"wall": wall}).with_columns(offset=offset, fold=pl.lit(None, pl.Boolean))
    return per_distinct(cells.cast(pl.String), lambda texts: _parsed(sheet, column, _fields(texts), day_first))


def _parsed(sheet: Sheet, column: str, fields: pl.DataFrame, day_first: bool | None) -> pl.DataFrame:
    day_first = _day_first(sheet, column, fields) if day_first is None else day_first
    a, b, c, hour = (_number(field) for field in ("a", "b", "c", "hour"))
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    month_second = year_first | pl.col("b").str.contains("^[a-z]") | (pl.col("a").str.contains(r"^\d") & day_first)
    year = pl.when(year_first).then(a).when(c < 70).then(c + 2000).when(c < 100).then(c + 1900).otherwise(c)
    month = pl.when(month_second).then(b).otherwise(a)
    day = pl.when(year_first).then(c).when(month_second).then(a).otherwise(b)
    midnight = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "p"))
    minute, second = (
        _number("minute").fill_null(0),
        pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0),
    )
    of_day = hour.fill_null(0) * clock.HOUR + minute * clock.MINUTE + second
    wall = pl.when((of_day <= clock.DAY) & (minute < 60) & (second < 61)).then(midnight + of_day)
    east = (_number("hours") * clock.HOUR + _number("minutes").fill_null(0) * 60) * (1 - 2 * (pl.col("sign") == "-"))
    offset = east.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))
    count, count_offset = _from_number(pl.col("text").str.replace(",", ".").cast(pl.Float64, strict=False))
    offset = pl.when(wall.is_null()).then(count_offset).otherwise(offset)
    return fields.select(
        wall=wall.fill_null(count).ceil().cast(pl.Int64, strict=False), offset=offset, fold=pl.col("fold") == "b"
    )


def read_times(
    sheet: Sheet, column: str, config: FleetConfig, series: list[str] | None = None, ends: bool = False
) -> pl.Series:
    """A column of times, rounded up to seconds.

    When clocks go back an hour repeats. Within each `series` the order of rows tells the two apart, and a stamp that
    comes only once is null. Without `series` the later instant is taken, so that nothing is known too early. Stamps
    that mark `ends` may be on the clock of their interval's start, as in 02:00 on the night when clocks skip it.
    """
    read = _wall_clock(sheet, column, config.day_first)
    given, wall = sheet.rows[column].is_not_null(), read["wall"]
    sheet.refuse(given & wall.is_null(), column, f"is not a time. {_EXAMPLE}")
    sheet.refuse(~wall.is_between(0, 4_100_000_000), column, "is not between 1970 and 2099. Correct the year.")
    local = given & read["offset"].is_null()
    if config.timezone is None:
        sheet.doubt(local, column, "has no time zone.", "timezone", '"Europe/Berlin"')
    if config.timezone in (None, "UTC") or not local.any():
        return (wall - read["offset"].fill_null(0)).alias(column)
    times, absent = _localised(sheet, read, local, str(config.timezone), series, 0)
    if ends and (local & times.is_null()).any():
        other = _localised(sheet, read, local, str(config.timezone), series, 1)
        times, absent = (times, absent) if (local & other[0].is_null()).any() else other
    sheet.refuse(
        absent, column, f"did not exist in {config.timezone}: clocks went forward. Correct it, or the time zone."
    )
    if place := sheet.where(local & times.is_null(), column):
        log.warning(f"{place} came twice that night, as clocks went back, but is given once. Such rows are left out.")
    return (wall - read["offset"]).fill_null(times).alias(column)


def _localised(
    sheet: Sheet, read: pl.DataFrame, local: pl.Series, zone: str, series: list[str] | None, before: int
) -> tuple[pl.Series, pl.Series]:
    """Instants by the clock `before` seconds earlier, null where they cannot be told; and rows that never existed."""
    walls = read["wall"].drop_nulls().unique().sort()
    naive, index = pl.from_epoch(walls - before, "s"), walls.search_sorted(read["wall"].fill_null(walls[0]))
    early, late = (
        (naive.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("s") + before).gather(index)
        for which in ("earliest", "latest")
    )
    absent, repeated = local & late.is_null(), (local & (early != late)).fill_null(False)
    if series is None or not repeated.any():
        return late, absent
    near = (
        late.is_in(pl.concat([late.filter(repeated) + hours * clock.HOUR for hours in (-2, 0, 1)]).unique().implode())
    ).arg_true()
    rows = sheet.rows[near].select(
        *series, early=early[near], late=late[near], repeated=repeated[near], fold=read["fold"][near]
    )
    forwards = (pl.col("late").diff().sign().sum() >= 0).over(series or pl.col("late").is_null())
    count, rank = pl.len().over(*series, "late"), pl.int_range(1, pl.len() + 1).over(*series, "late")
    second = pl.col("fold").fill_null(pl.when(count > 1).then((2 * rank <= count) != forwards))
    chosen = pl.when(~pl.col("repeated") | second).then("late").when(~second).then("early")
    return late.clone().scatter(near, rows.select(chosen)[:, 0]), absent


def instant(value: Instant, zone: str, name: str) -> int:
    """A time given as an option. Without an offset it is in `zone`."""
    text = str(value).strip()
    if text.lower() == "now":
        return clock.now()
    cell = Sheet(name, pl.DataFrame({ROW: [1], "time": [text]}))
    try:
        return int(read_times(cell, "time", FleetConfig.model_construct(timezone=zone))[0])
    except InputError as error:
        why = str(error).partition("column time: ")[2].partition(". ")[0]
        raise InputError(f"{name}: {why}. {_EXAMPLE}") from None


def zone_of(value: Instant | None, zone: str) -> str:
    """The zone whose calendar a series that starts at `value` follows: UTC if it was given in UTC."""
    return "UTC" if str(value).strip().lower().endswith(("z", "+00:00", "utc")) else zone
