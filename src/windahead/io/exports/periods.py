"""Times that are given as a date and a number: the hours of a day, or its settlement periods."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from windahead import clock
from windahead.io.dates import DateOrder
from windahead.io.exports.columns import Columns
from windahead.io.exports.export import Export
from windahead.io.exports.layout import Layout
from windahead.io.exports.questions import options_named
from windahead.io.sheets import Sheet
from windahead.io.stamps import read_times, wall_clock

NUMBER = "#number"  # of the hour or period in its day
WITHIN_HOUR = "#within"  # the number of a period within an hour
_HOURS_IN_A_DAY = 24
_EXTRA_HOUR = 25  # what some markets call the hour that is repeated
_LATEST_REPEATED_HOUR = 3  # clocks go back no later in the night
_LENGTHS = tuple(minutes * clock.MINUTE for minutes in (5, 10, 15, 20, 30, 60))  # those that markets use


class Numbered(NamedTuple):
    """`stamps` is None where the numbers leave open which end of an interval the `times` are."""

    times: pl.Series
    interval: int | None
    stamps: str | None


def read(
    sheet: Sheet, columns: Columns, layout: Layout, zone: str | None, order: DateOrder, series: list[str]
) -> Numbered:
    assert layout.time
    if zone is None:
        sheet.refuse_unsettled(pl.col("time").is_not_null(), "time", "has no time zone.", "timezone", '"Europe/Berlin"')
    rows = _days_and_numbers(sheet, str(zone), order)

    def on_the_clock(seconds: pl.Expr, ends: bool = True) -> pl.Series:
        walls = rows.select(time=pl.from_epoch(pl.col("day") + seconds, "s"))
        return read_times(sheet.with_columns(*walls), "time", zone, order, series, ends)

    number = pl.col("number")
    counts_from_zero = _counts_from_zero(rows, columns.export)
    if WITHIN_HOUR in sheet.rows.columns:
        within = _whole_numbers(sheet, WITHIN_HOUR, 1)
        length = columns.export.options.seconds("interval") or _length_within_hour(within, columns)
        hours_before = number + counts_from_zero - 1
        return Numbered(on_the_clock(hours_before * clock.HOUR + pl.lit(within) * length), length, "end")

    length = clock.HOUR if layout.time.manner == "hour" else _period_length(rows, columns, layout)
    if layout.time.manner == "hour" and (counts_from_zero or (rows["number"] < _HOURS_IN_A_DAY).all()):
        ends_short_day = (rows["length"] < clock.DAY) & (rows["number"] == _HOURS_IN_A_DAY - 1)
        is_full_short_day = ends_short_day.any() and not counts_from_zero
        if not is_full_short_day:  # these may be a clock's hours, at either end of their intervals
            return Numbered(on_the_clock(number * clock.HOUR, columns.export.options.stamps != "start"), None, None)

    rows = rows.with_columns(number + counts_from_zero)
    follows_clock = rows.select(_follows_clock(length)).to_series()
    too_high = (rows["number"] * length > rows["length"]) & ~follows_clock
    too_high &= not columns.export.questions.open  # the zone may be only a stand-in
    _with_numbers(sheet, rows).refuse(
        too_high,
        "period",
        f"is more than that day has periods of {clock.spell(length)} in {zone}. "
        f"Check {options_named('interval', 'timezone')}.",
    )
    times = (rows["midnight"] + rows["number"] * length).alias("time")
    if follows_clock.any():
        repeated = pl.when(_is_named_repeat(length)).then(number.shift()).otherwise(number)
        times = on_the_clock(pl.when(follows_clock).then(repeated * length)).zip_with(follows_clock, times)
    # A numbered period is the whole of its interval, so `stamps` has nothing to add. Hours could have been a clock's.
    stamps = "end" if layout.time.manner == "hour" else columns.export.options.stamps or "end"
    return Numbered(times - length if stamps == "start" else times, length, stamps)


def _counts_from_zero(rows: pl.DataFrame, export: Export) -> bool:
    """A file that starts late in the day does not show it, so it is remembered from those that do."""
    if (rows["number"] == 0).any():
        export.learnt["first_period"] = 0
        return True
    return export.options.first_period == 0


def _with_numbers(sheet: Sheet, rows: pl.DataFrame) -> Sheet:
    return sheet.with_columns(rows["number"].alias("period"))


def _whole_numbers(sheet: Sheet, column: str, lowest: int) -> pl.Series:
    numbers = sheet.rows[column].cast(pl.Int64, strict=False)
    shown = replace(sheet, rows=sheet.rows.rename({column: "period"}))
    shown.refuse(
        numbers.is_null() | (numbers < lowest), "period", "is not the number of an hour or a period. Correct it."
    )
    return numbers


def _days_and_numbers(sheet: Sheet, zone: str, order: DateOrder) -> pl.DataFrame:
    """For each row its `number`, its `day` on the wall clock, that day's first instant `midnight`, and its `length`."""

    def midnight(day: int) -> int:
        return int(datetime.fromtimestamp(day, UTC).replace(tzinfo=ZoneInfo(zone)).timestamp())

    days = wall_clock(sheet, "time", order)["wall"] // clock.DAY * clock.DAY
    starts = {day: midnight(day) for day in days.unique()}
    lengths = {day: midnight(day + clock.DAY) - start for day, start in starts.items()}
    return pl.DataFrame(
        {
            "number": _whole_numbers(sheet, NUMBER, 0),
            "day": days,
            "midnight": days.replace_strict(starts),
            "length": days.replace_strict(lengths),
        }
    )


def _is_named_repeat(length: int) -> pl.Expr:
    """Whether a row is the extra hour, listed in its place in the night and not at the end of its day."""
    number = pl.col("number")
    follows_night_hour = (number.shift() <= _LATEST_REPEATED_HOUR) & (pl.col("day").shift() == pl.col("day"))
    return (number == _EXTRA_HOUR) & follows_night_hour & (length == clock.HOUR)


def _follows_clock(length: int) -> pl.Expr:
    """Whether the numbers of a day on which clocks change skip or repeat with the clock, and do not just count on.

    A short day then lacks the numbers of an hour. A long one stops at the usual last number.
    """
    number = pl.col("number")
    usual_count = clock.DAY // length
    is_short = pl.col("length") < clock.DAY
    is_long = pl.col("length") > clock.DAY
    skips = number.max() * length > pl.col("length").first()
    stops_as_usual = (number.max() == usual_count) | _is_named_repeat(length).any()
    return (is_short & skips.over("day")) | (is_long & stops_as_usual.over("day"))


def _period_length(rows: pl.DataFrame, columns: Columns, layout: Layout) -> int:
    """As told, or from a whole day. Periods that end at 24 may be a day of hours, or a morning of half-hours."""
    export = columns.export
    told = export.given.seconds("interval")
    if told:
        return told
    counts_from_zero = int(_counts_from_zero(rows, export))
    days = rows.group_by("day").agg(pl.first("length"), last=pl.max("number") + counts_from_zero).sort("day")
    whole_days = days if layout.time and layout.time.across else days.filter(pl.col("day").shift(-1).is_not_null())

    def fits(length: int, days: pl.DataFrame) -> bool:
        is_whole = (days["last"] * length == days["length"]) | (days["last"] * length == clock.DAY)
        return bool(is_whole.any()) and bool((rows["number"] * length <= clock.DAY + clock.HOUR).all())

    found = [length for length in _LENGTHS if fits(length, whole_days)]
    recalled = export.options.seconds("interval")
    if recalled and not found:
        return recalled
    if not found:
        heading = columns.letters(layout.time.of_day[0]) if layout.time and layout.time.of_day else ""
        customary = [30 * clock.MINUTE] if re.match("settlement|trading|sp$|tp$|halfhour", heading) else []
        likely = [5 * clock.MINUTE, 15 * clock.MINUTE, *customary, export.fleet.config.step or clock.DAY]
        found = [length for length in likely if length in _LENGTHS and fits(length, days)]
    if found:
        export.learnt["interval"] = clock.spell(found[0])
        return found[0]
    export.ask(
        "interval",
        "DURATION",
        f"the length of a period, like 30m or 15m. {export.name} numbers them up to {days['last'].max()!r}, and has no "
        "whole day to show it.",
    )
    return clock.MINUTE  # any number of these fits in a day, so reading goes on to the other questions


def _length_within_hour(within: pl.Series, columns: Columns) -> int:
    count = int(within.to_numpy().max())
    if clock.HOUR // count not in _LENGTHS or clock.HOUR % count:
        columns.export.ask(
            "interval", "DURATION", f"the length of a period, of which {columns.export.name} has {count} in an hour."
        )
    return clock.HOUR // count
