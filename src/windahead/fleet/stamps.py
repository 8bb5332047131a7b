"""Times as people spell them, to seconds since 1970 in UTC."""

from datetime import date, datetime

import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet.config import FleetConfig
from windahead.fleet.sheets import ROW, Sheet
from windahead.progress import log

Instant = str | datetime | date

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_STAMP = (
    r"^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/. 年]) ?(?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?"
    r"[-/., 月]+(?<c>\d{1,4})[日.]?"
    r"(?:(?:[t_, ]+| at )(?<hour>\d{1,2})(?:[:.h](?<minute>\d\d))?(?:[:.](?<second>\d\d(?:[.,]\d+)?))?"
    r" ?(?:(?<half>[ap])\.?m\.?)?)?"
    r" ?(?<utc>z|utc|gmt)?(?:(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?)?$"
)
_EXAMPLE = "Write times like 2026-03-01 14:30."


def _fields(cells: pl.Series) -> pl.DataFrame:
    """The parts of each distinct spelling."""
    text = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    text = text.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d):?(\d\d)", "$1-$2-$3 $4:$5")
    text = text.str.replace(r"( \d\d:\d\d)(\d\d)", "$1:$2").str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
    distinct = cells.drop_nulls().unique(maintain_order=True).alias("text").to_frame()
    return distinct.with_columns(text.str.extract_groups(_STAMP).alias("parts")).unnest("parts")


def _number(field: str) -> pl.Expr:
    month = pl.col(field).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None, return_dtype=pl.Int64)
    return pl.col(field).cast(pl.Int64, strict=False).fill_null(month)


def _day_first(sheet: Sheet, column: str, fields: pl.DataFrame) -> bool:
    """Whether 01/02/2026 is in February, if other dates in the column settle it."""
    unsettled = fields.filter(pl.col("a").str.contains(r"^\d\d?$"), pl.col("b").str.contains(r"^\d"))
    first, second = (unsettled[field].cast(pl.Int64) for field in "ab")
    if (first > 12).any() or (unsettled["mark"] == ".").all():
        return True
    if not (second > 12).any():
        why = "may have the day or the month first. Put day_first = true or day_first = false in fleet.toml."
        sheet.refuse(pl.col(column).is_in(unsettled.filter(first != second)["text"].implode()), column, why)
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
    """For each row, `wall` (what the clock showed, in seconds since 1970) and `offset` (from UTC, if it is given)."""
    cells = sheet.rows[column]
    if cells.dtype in (pl.Datetime, pl.Date):
        offset = pl.lit(0 if getattr(cells.dtype, "time_zone", None) else None, pl.Int64)
        return pl.DataFrame({"wall": cells.dt.epoch("ms") / 1000}).with_columns(offset=offset)
    cells = cells.cast(pl.String)
    fields = _fields(cells)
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
    read = fields.select(
        "text", wall=wall.fill_null(count), offset=pl.when(wall.is_null()).then(count_offset).otherwise(offset)
    )
    return cells.alias("text").to_frame().join(read, on="text", how="left", maintain_order="left")


def read_times(sheet: Sheet, column: str, config: FleetConfig, series: list[str] | None = None) -> pl.Series:
    """A column of times, rounded up to seconds.

    When clocks go back an hour repeats. Within each `series` the order of rows tells the two apart, and a stamp that
    comes only once is null. Without `series` the later instant is taken, so that nothing is known too early.
    """
    read = _wall_clock(sheet, column, config.day_first)
    given = sheet.rows[column].is_not_null()
    sheet.refuse(given & read["wall"].is_null(), column, f"is not a time. {_EXAMPLE}")
    sheet.refuse(~read["wall"].is_between(0, 4.1e9), column, "is not between 1970 and 2099. Correct the year.")
    wall = read["wall"].ceil().cast(pl.Int64)
    local = given & read["offset"].is_null()
    if not local.any():
        return (wall - read["offset"]).alias(column)
    if config.timezone is None:
        sheet.refuse(local, column, 'has no time zone. Name it in fleet.toml, like timezone = "Europe/Berlin".')
    naive = pl.from_epoch(wall, "s")
    early, late = (
        naive.dt.replace_time_zone(config.timezone, ambiguous=which, non_existent="null").dt.epoch("s")
        for which in ("earliest", "latest")
    )
    why = f"did not exist in {config.timezone}: clocks went forward. Correct it, or the timezone in fleet.toml."
    sheet.refuse(local & late.is_null(), column, why)
    if series is not None and (repeated := local & (early != late)).any():
        late = _by_order(sheet, column, series, early, late, repeated)
    return (wall - read["offset"]).fill_null(late).alias(column)


def _by_order(
    sheet: Sheet, column: str, series: list[str], early: pl.Series, late: pl.Series, repeated: pl.Series
) -> pl.Series:
    rows = sheet.rows.select(ROW, *series, early=early, late=late, repeated=repeated)
    forwards = (pl.col("late").diff().sign().sum() >= 0).over(series)
    count, rank = pl.len().over(*series, "late"), pl.col(ROW).rank("ordinal").over(*series, "late")
    instant = pl.when("repeated", (2 * rank <= count) == forwards).then("early").otherwise("late")
    times = rows.select(pl.when(~pl.col("repeated") | (count > 1)).then(instant))[:, 0]
    if place := sheet.where(repeated & times.is_null(), column):
        log.warning(f"{place} came twice that night, as clocks went back, but is given once. Such rows are left out.")
    return times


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
