"""An export's times: from its columns to one spelling, and from that to instants."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import Unsettled, typed
from windahead.io import dates, valid_from
from windahead.io.dates import DateOrder
from windahead.io.exports import periods
from windahead.io.exports.columns import Columns
from windahead.io.exports.export import Export
from windahead.io.exports.layout import Layout
from windahead.io.exports.periods import NUMBER, WITHIN_HOUR
from windahead.io.exports.preamble import zone_in
from windahead.io.exports.questions import Answer, is_python_calling
from windahead.io.exports.time_columns import TimeColumns
from windahead.io.schema import MEASUREMENTS, TIMES
from windahead.io.sheets import Sheet, per_distinct
from windahead.io.stamps import read_times, wall_clock

Result = TypeVar("Result")

UNTIL = "#until"  # the end of a row's interval, as the file spells it
_CLOCK = r"\d\d?[ab]?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
# Two times in one cell. A hyphen without spaces parts them only after a bare time of day: 14:00-05:00 may be an offset.
_RANGE = (
    r"(?i)^(?<start>.*?\d[ab]?:\d\d\S*?(?: ?[ap]m)?)"
    r"(?: [-\u2013~] | to | bis |/| ?[\u2013~] ?)"
    r"(?<end>.*\d[ab]?:\d\d.*?)(?<zone> ?\(.*\))?$"
)
_SHORT_RANGE = rf"(?i)^(?<start>(?:.*[ t])?{_CLOCK})-(?<end>\d\d?:\d\d(?::\d\d)?)(?<zone>)$"
_MIDNIGHT = r"^00?:00(:00)?$"
_NO_END = r"9999|2999"  # years that stand for an open end
_MOST_ODD_RANGES = 0.005  # of the rows, whose length may differ from the stated interval
_SAMPLED_ROWS = 2000  # which show how a file's times are spelled


@dataclass(frozen=True)
class Timing:
    """How times were read. `stamps` says which end of an interval they mark, and `interval` its stated seconds."""

    zone: str | None
    stamps: str | None
    interval: int | None = None


def time_texts(columns: Columns, time: TimeColumns, across: int | None = None) -> dict[str, pl.Expr]:
    """The column `time`, spelled in one piece; or the date, with the number of an hour or a period beside it.

    In a file with a row for each day, `across` is the column whose heading is the time of day.
    """

    def text(index: int) -> pl.Expr:
        return pl.col(columns.label(index)).cast(pl.String).str.strip_suffix(".0")

    texts = {} if time.end is None else {UNTIL: text(time.end)}
    of_day = list(map(text, time.of_day)) if across is None else [pl.lit(columns.name(across))]
    if len(time.date) == 1 and not of_day:
        return texts | {"time": pl.col(columns.label(time.date[0]))}

    if not time.date:
        day = pl.lit(columns.export.preamble.date)
    elif len(time.date) == 3:
        day = pl.concat_str([text(index).str.zfill(2) for index in time.date], separator="/")
    else:
        day = _without_midnight(text(time.date[0]), columns.export)
    if not of_day:
        return {"time": day}
    if time.manner in ("hour", "period"):
        numbers = [part.str.replace(r"(?i)^[a-z]+[ _]?(\d)", "$1") for part in of_day]
        return {"time": day} | dict(zip((NUMBER, WITHIN_HOUR), numbers, strict=False))
    of_the_day = _clock(of_day, time)
    if across is None:
        closes_day = _closes_its_day(of_the_day, day) & (time.end is None)
    else:
        closes_day = of_the_day.str.contains(_MIDNIGHT) & (across == time.across[-1])
    return texts | {"time": day + " " + pl.when(closes_day).then(pl.lit("24:00")).otherwise(of_the_day)}


def _closes_its_day(of_day: pl.Expr, day: pl.Expr) -> pl.Expr:
    """A 00:00 that comes last in its date, right after the hour from 23:00, means 24:00."""
    is_midnight = of_day.str.contains(_MIDNIGHT)
    is_last_hour = of_day.filter(~is_midnight).last().str.starts_with("23")
    return is_midnight & (is_midnight.last() & ~is_midnight.first() & is_last_hour).over(day)


def dated_clock(columns: Columns, date: int, of_day: int) -> pl.Expr:
    """One spelling from a column of dates and one of times of day."""
    day, time = (pl.col(columns.label(index)).cast(pl.String) for index in (date, of_day))
    return _without_midnight(day, columns.export) + " " + _clock([time], TimeColumns())


def _without_midnight(day: pl.Expr, export: Export) -> pl.Expr:
    """A date without the 00:00 that a spreadsheet gives it. A bare day count is spelled out."""
    first_day = pl.date(1904, 1, 1) if export.cells.counts_from_1904 else pl.date(1899, 12, 30)
    count = pl.when(day.str.contains(r"^[2-7]\d{4}$")).then(day).cast(pl.Int64)
    counted = (first_day + pl.duration(days=count)).cast(pl.String)
    return pl.coalesce(counted, day.str.replace(r"[ T]00?:00(:00(\.0+)?)?Z?$", ""))


def _clock(parts: list[pl.Expr], time: TimeColumns) -> pl.Expr:
    if len(parts) > 1:
        return pl.concat_str([part.str.zfill(2) for part in parts], separator=":")
    (text,) = parts
    if time.manner == "digits":
        return text.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", "$1:$2")
    if time.manner == "fraction":
        seconds = (text.str.replace(",", ".").cast(pl.Float64, strict=False) * clock.DAY).round().cast(pl.Int64)
        fields = (seconds // clock.HOUR, seconds // clock.MINUTE % 60, seconds % 60)
        return pl.concat_str([field.cast(pl.String).str.zfill(2) for field in fields], separator=":").fill_null(text)
    # A spreadsheet dates a bare time at its day zero, and 24:00 a day later.
    text = text.str.replace(r"^1900-01-01 00:00:00", "24:00")
    return text.str.replace(r"^(1899-12-3[01]|1900-01-00|1904-01-01) ", "")


def split_ranges(sheet: Sheet, column: str, into: str) -> Sheet:
    """Where cells hold a start and an end, keep the start, and put the end in the column `into`."""
    cells = sheet.rows[column]
    if cells.dtype != pl.String:
        return sheet
    sample = cells.head(_SAMPLED_ROWS).drop_nulls()
    short_ends = sample.str.extract(_SHORT_RANGE, 2).drop_nulls()
    if sample.str.contains(_RANGE).any():
        pattern = _RANGE
    elif short_ends.n_unique() > 2 or (short_ends.n_unique() == sample.n_unique() == 2):  # an offset would not vary so
        pattern = _SHORT_RANGE
    else:
        return sheet

    def split(texts: pl.Series) -> pl.DataFrame:
        parts = texts.str.extract_groups(pattern).struct.unnest()
        zone = parts["zone"].fill_null("")
        return pl.DataFrame({column: (parts["start"] + zone).fill_null(texts), into: parts["end"] + zone})

    return sheet.with_columns(*per_distinct(cells, split))


def read_instants(sheet: Sheet, columns: Columns, layout: Layout) -> tuple[Sheet, Timing]:
    """With every column of times as seconds in UTC. Doubts become the export's questions."""
    export = columns.export
    if "time" in sheet.rows.columns:
        sheet = split_ranges(sheet, "time", UNTIL)
    if valid_from.COLUMN in sheet.rows.columns:
        sheet = sheet.with_columns(valid_from.whole_dates(sheet.rows[valid_from.COLUMN]))
    names = [name for name in TIMES if name in sheet.rows.columns]
    for name in {"time", "issued_at", "start"}.intersection(names):
        sheet.refuse_empty(name)
    if "end" in names and sheet.rows["end"].dtype == pl.String:
        is_open = pl.col("end").str.contains(rf"(^|[-/. ])({_NO_END})([-/. T]|$)")
        sheet = sheet.with_columns(pl.when(~is_open).then("end"))
    order = _date_order(sheet, names, export)
    timing = Timing(
        zone=_zone(sheet, names, order, columns, layout),
        stamps=_stamps(sheet, columns, layout),
        interval=_stated_interval(sheet),
    )
    series: list[str] = [name for name in ("farm", "turbine", "source", "issued_at") if name in sheet.rows.columns]

    def read(name: str, zone: str | None) -> pl.Series:
        if name == valid_from.COLUMN:
            return valid_from.read(sheet, zone, order)
        if name != "time":
            may_have_own_zone = name in ("issued_at", "announced_at", "received_at")
            heading = columns.headings[layout.labels[name]] if may_have_own_zone else ""
            return read_times(sheet, name, zone_in(heading) or zone, order)
        return read_times(sheet, name, zone, order, series, export.schema is MEASUREMENTS and timing.stamps == "end")

    instants = []
    if NUMBER in sheet.rows.columns:
        numbered = _in_zone(lambda zone: periods.read(sheet, columns, layout, zone, order, series), timing.zone, export)
        instants.append(numbered.times)
        names.remove("time")
        stamps = _agreed_stamps(numbered.stamps, timing.stamps, export)
        timing = replace(timing, interval=numbered.interval, stamps=stamps)
    instants += [_in_zone(partial(read, name), timing.zone, export) for name in names]
    if export.schema is MEASUREMENTS and not timing.stamps:
        why = "whether a time marks the start or the end of its interval. For a meter's count at that moment, the end."
        export.ask("stamps", "start|end", why)

    rows = sheet.rows.with_columns(instants).drop(NUMBER, WITHIN_HOUR, UNTIL, strict=False)
    return replace(sheet, rows=rows.drop_nulls("time") if "time" in rows.columns else rows), timing


def _in_zone(read: Callable[[str | None], Result], zone: str | None, export: Export) -> Result:
    """If the zone is needed and unknown, ask for it and go on in UTC, so that the other questions are found too."""
    try:
        return read(zone)
    except Unsettled as doubt:
        known = export.fleet.config.timezone
        export.ask("timezone", "ZONE", doubt.cause + (f" The fleet's is {known}." if known else ""))
        return read("UTC")


def _date_order(sheet: Sheet, names: list[str], export: Export) -> DateOrder:
    """A typed option counts first, then the file's own dates, then what earlier files of this layout had."""
    told = dates.told_order(export.given.day_first, export.given.year_first)
    if told:
        return told
    recalled = dates.told_order(export.options.day_first, export.options.year_first)
    try:
        shown = dates.date_order(sheet, names)
    except Unsettled as doubt:
        if not recalled:
            _ask_date_order(doubt, export)
        return recalled or ("ymd" if doubt.key == "year_first" else "dmy")  # it reads, so other questions are found
    if shown:
        export.learnt |= {"day_first": shown == "dmy", "year_first": None}
    return shown or recalled or "dmy"


def _ask_date_order(doubt: Unsettled, export: Export) -> None:
    why = doubt.cause
    if doubt.key == "year_first" and is_python_calling():  # the command line offers all three orders as flags
        why += f" If it is last, give {typed('day_first', True)} or {typed('day_first', False)} in place of this."
    export.questions.ask(Answer(doubt.key), why)


def _time_headings(columns: Columns, layout: Layout) -> list[str]:
    others = [index for name, index in layout.labels.items() if name in ("start", "end")]
    return [columns.headings[index] for index in (layout.time.used if layout.time else others)]


def _is_in_our_columns(columns: Columns, layout: Layout) -> bool:
    """Whether the file is laid out as a fleet's own tables are, so that fleet.toml holds for it."""
    return [heading.lower() for heading in _time_headings(columns, layout)] == ["time"] and layout.has("farm")


def _zone(sheet: Sheet, names: list[str], order: DateOrder, columns: Columns, layout: Layout) -> str | None:
    """The zone of times without an offset."""
    export = columns.export
    told = export.options.timezone
    said = next(filter(None, map(zone_in, _time_headings(columns, layout))), export.preamble.zone)
    if not said:
        follows_fleet = not layout.time or _is_in_our_columns(columns, layout)
        return told or (export.fleet.config.timezone if follows_fleet else None)
    if not told or not names:
        return said
    sample = replace(sheet, rows=sheet.rows.gather_every(1 + sheet.rows.height // _SAMPLED_ROWS))
    local = wall_clock(sample, names[0], order).filter(pl.col("offset").is_null())["wall"].drop_nulls().unique()
    if all(clock.utc_offset(wall, said) == clock.utc_offset(wall, told) for wall in local):
        return said
    if told == export.preamble.place_zone and "timezone" not in export.options.confirm:
        offset = clock.show(local[0], said)[-len("+01:00") :]
        export.notices.append(f"{export.name} is for {told}, but gives all its times at {offset}. They are read so.")
        return said
    return export.file_or_option("timezone", said, told, bool(export.given.timezone))


def _stamps(sheet: Sheet, columns: Columns, layout: Layout) -> str | None:
    """Which end of its interval a time marks, if the file or an option says."""
    export = columns.export
    if UNTIL in sheet.rows.columns:
        return "start"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", " ".join(_time_headings(columns, layout))).lower()
    patterns = {"start": r"\b(start(ing)?|begin(ning)?|from|von)\b", "end": r"\b(end(ing)?|to|he|bis)\b"}
    said = [end for end, pattern in patterns.items() if re.search(pattern, words)]
    usual = export.fleet.config.stamps if _is_in_our_columns(columns, layout) else None
    return _agreed_stamps(said[0] if len(said) == 1 else None, export.options.stamps, export) or usual


def _agreed_stamps(said: str | None, told: str | None, export: Export) -> str | None:
    if said and told and said != told and export.schema is MEASUREMENTS:
        return export.file_or_option("stamps", said, told, bool(export.given.stamps))
    return said or told


def _stated_interval(sheet: Sheet) -> int | None:
    """The seconds from start to end, if nearly all rows agree. Those at a clock change do not."""
    if UNTIL not in sheet.rows.columns:
        return None
    sample = sheet.rows.gather_every(1 + sheet.rows.height // _SAMPLED_ROWS).select("time", UNTIL).cast(pl.String)

    def minute_of_day(name: str) -> pl.Expr:
        parts = pl.col(name).str.extract_groups(r"(\d\d?)[abAB]?:(\d\d)").struct
        return parts[0].cast(pl.Int64) * 60 + parts[1].cast(pl.Int64)

    half_day = 12 * 60  # so that a clock with AM and PM needs no care
    lengths = sample.select((minute_of_day(UNTIL) - minute_of_day("time")) % half_day)
    minutes = lengths.to_series().drop_nulls().to_numpy()
    minutes = minutes + (minutes % 5 == 4)  # 00:00 to 00:14 is a quarter of an hour
    if not len(minutes):
        return None
    usual = int(np.median(minutes))
    at_clock_change = [(usual + 60) % half_day, (usual - 60) % half_day]
    odd_fraction = 1 - np.isin(minutes, [usual, *at_clock_change]).mean()
    return usual * clock.MINUTE if usual and odd_fraction <= _MOST_ODD_RANGES else None
