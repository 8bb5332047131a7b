"""Which columns tell a row's time, and in what manner."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Literal

import polars as pl

from windahead.io.exports import headings
from windahead.io.exports.columns import Columns
from windahead.io.exports.header import is_clock, is_date
from windahead.io.exports.questions import is_python_calling
from windahead.io.schema import WEATHER

# How the time within a day is told: by a clock, by the number of its hour or settlement period, or by digits like 1430.
Manner = Literal["clock", "hour", "period", "digits", "fraction"]

_HOUR = (
    r"(delivery|opr|operating)?(hours?|hr|he|h)(ending|end|beginning|starting|start)?"
    r"|stunde|heures?|hora|ora|uur|godzina"
)
_PERIOD = (
    r"(settlement|trading|delivery|dispatch)?(period|interval|block|slot)(id|no|number)?"
    r"|sp|tp|isp|ptu|mtu|pte|quarter(hour)?|halfhour|viertelstunde|periodo?e?"
)
_MINUTE = r"minutes?|min|minuto"
_PARTS = (
    r"year|yr|yyyy|jahr|annee|année|ano|año|anno",
    r"month|mo|mm|monat|mois|mes|mese",
    r"day|dy|dd|tag|jour|dia|día|giorno",
    rf"{_HOUR}|hh",
    _MINUTE,
    r"seconds?|sec",
)
_TIME = r"(valid)?time(stamp)?|datetime|epoch|unix(time)?|date|zeit(stempel)?"
_SAMPLED_ROWS = 2000  # at the start of a file, which show whether two columns are a start and an end
_LEAST_CHAINED = 0.3  # of the rows, whose end must be the next start. Gaps break the chain.
_FEWEST_TIMES_ACROSS = 4  # headings that are times of day, which make a file one with a row for each day
_FEWEST_HOURS = 23  # on the day that clocks go forward
_MOST_HOURS = 25  # on the day that clocks go back
_MOST_PERIODS_IN_AN_HOUR = 12  # of 5 minutes, the shortest that markets use
_YEARS = (1970, 2099)  # those that a time may lie in
_DAYS_OF_A_MONTH = (1, 31)
_HIGHEST_ON_A_CLOCK = (24, 59, 59)  # hour, minute and second


@dataclass(frozen=True)
class TimeColumns:
    """`date` is one column with a date or a whole stamp, or three with its parts, or none if the title has the date.

    `of_day` is the time within that day, in the given `manner`: one column, or an hour followed by finer parts.
    `end` is a column with the end of each interval, if the others give its start. In a file with a row for each day,
    `across` lists the columns whose headings are the times of day.
    """

    date: tuple[int, ...] = ()
    of_day: tuple[int, ...] = ()
    manner: Manner = "clock"
    end: int | None = None
    across: tuple[int, ...] = ()
    is_issue: bool = False  # the time is that of a weather run, and a column of leads tells its rows apart

    @property
    def used(self) -> list[int]:
        return [*self.date, *self.of_day, *([] if self.end is None else [self.end])]


def choose_time(columns: Columns, told: list[int], power: list[int]) -> TimeColumns | None:
    """From the columns that the option `time` named, or else by their look. None if that is a question."""
    chosen = _as_told(columns, told) if told else _by_parts(columns) or _by_cells(columns)
    if chosen is None:
        return None
    columns.take(chosen.used)
    if len(chosen.date) == 1 and not chosen.of_day:
        return _with_times_across(columns, chosen, power)
    return chosen


def _as_told(columns: Columns, told: list[int]) -> TimeColumns:
    first, *rest = told
    if len(told) >= 3 and not columns.mostly(first, is_date):
        return _of_day(columns, tuple(told[:3]), told[3:])
    if not rest and columns.export.preamble.date and _is_time_of_day(columns, first):
        return _of_day(columns, (), told)
    if rest and columns.mostly(rest[0], is_date):  # a start and an end, or a time of day and then its date
        if columns.mostly(first, is_date):
            return _span(columns, first, rest[0])
        return _of_day(columns, (rest[0],), [first])
    if not rest and columns.mostly(first, is_date) and not _has_time_of_day(columns, first):
        rest = _times_of_day(columns, without=first)
    return _of_day(columns, (first,), rest)


def _is_time_of_day(columns: Columns, index: int) -> bool:
    return columns.mostly(index, lambda cell: is_clock(cell) or (cell.isdecimal() and len(cell) <= 4))


def _whole_numbers(columns: Columns, index: int) -> pl.Series:
    """The distinct whole numbers of a column, or none if it mostly holds other things."""
    if not columns.mostly(index, lambda cell: re.fullmatch(r"\d{1,4}(\.0)?", cell)):
        return pl.Series([], dtype=pl.Int64)
    return columns.texts(index).str.strip_suffix(".0").cast(pl.Int64, strict=False).drop_nulls()


def _lies_within(columns: Columns, index: int, low: int, high: int) -> bool:
    numbers = _whole_numbers(columns, index)
    return len(numbers) > 0 and bool(numbers.is_between(low, high).all())


def _by_parts(columns: Columns) -> TimeColumns | None:
    """Year, month, day and so on in columns of their own, unless the file has whole stamps too."""
    dated = columns.dated()
    found = [headed[0] for headed in takewhile(bool, map(columns.headed, _PARTS))]
    if len(found) >= 3 and _lies_within(columns, found[2], *_DAYS_OF_A_MONTH):
        if any(_has_time_of_day(columns, index) for index in dated):
            return None
        return _of_day(columns, tuple(found[:3]), found[3:] or _times_of_day(columns))
    has_no_header = all(heading.isdecimal() for heading in columns.headings)
    return _around_the_year(columns) if has_no_header and not dated else None


def _around_the_year(columns: Columns) -> TimeColumns | None:
    """Without a header: a column of years, the month and day before or after it, and then hour, minute and second."""
    year = next((index for index in columns.free() if _lies_within(columns, index, *_YEARS)), None)
    if year is None:
        return None
    year_is_last = year >= 2 and all(_lies_within(columns, index, *_DAYS_OF_A_MONTH) for index in (year - 2, year - 1))
    first = year - 2 if year_is_last else year
    following = list(range(first + 3, len(columns.headings)))
    if not following:
        return None
    of_day: list[int] = []
    following.pop()  # the last column must hold the power
    for index, highest in zip(following, _HIGHEST_ON_A_CLOCK, strict=False):
        is_second = len(of_day) == 2  # a column of seconds is told from a reading only if it never changes
        if not _lies_within(columns, index, 0, highest) or (is_second and len(_whole_numbers(columns, index)) > 1):
            break
        of_day.append(index)
    return _of_day(columns, (first, first + 1, first + 2), of_day)


def _has_time_of_day(columns: Columns, index: int) -> bool:
    timed = [
        cell
        for cell in columns.samples[index]
        if re.search(r"\d[:h]\d\d|[ t_]\d\d?\.\d\d|t\d{2}|\d{10}|\d [ap]m", cell.lower())
    ]
    return any(not re.search(r"[ T]00?:00(:00(\.0+)?)?Z?$", cell) for cell in timed)


def _times_of_day(columns: Columns, without: int | None = None) -> list[int]:
    """The columns that may go with a date: clocks if there are any, else an hour and its parts, else a period."""
    clocks = [index for index in columns.free() if index != without and columns.mostly(index, is_clock)]
    hours = [index for index in columns.headed(f"{_HOUR}|time|uhrzeit|hhmm") if index != without]
    periods = [index for index in columns.headed(_PERIOD) if len(_whole_numbers(columns, index))]
    if clocks:
        return clocks
    if not hours:
        return periods[:1]
    within_hour = [index for index in periods if _lies_within(columns, index, 1, _MOST_PERIODS_IN_AN_HOUR)]
    if periods and not within_hour:  # they count through the day, so the hour adds nothing
        return periods[:1]
    minutes = columns.headed(_MINUTE)
    return hours[:1] + (minutes or within_hour)[:1]


def _by_cells(columns: Columns) -> TimeColumns | None:
    """One column of stamps, a start and an end, a date and a time of day, or a time of day under a dated title."""
    dated = columns.dated()
    timed = [index for index in dated if _has_time_of_day(columns, index)]
    of_day = [index for index in _times_of_day(columns) if index not in dated]
    clocks = [index for index in of_day if columns.mostly(index, is_clock)]
    named = columns.headed(_TIME)

    if len(timed) == 1 and not (len(dated) == 2 and _is_span(columns, *dated)):
        return TimeColumns((timed[0],))
    if len(dated) == 2 and timed and columns.export.schema is not WEATHER and _is_span(columns, *dated):
        return _span(columns, *dated)
    if len(dated) == 1 and (len(clocks) < 2 or (len(clocks) == 2 and _is_span(columns, *clocks))):
        return _of_day(columns, (dated[0],), of_day)
    if not dated and of_day and columns.export.preamble.date and _is_time_of_day(columns, of_day[0]):
        return _of_day(columns, (), of_day)
    # Counts of days or seconds look like any other number, so only their headings tell them.
    if len(named) == 1 and not columns.mostly(named[0], is_clock):
        heading = columns.letters(named[0])
        if not dated or heading in ("time", "validtime"):
            return _of_day(columns, (named[0],), of_day if heading == "date" else [])
    if not dated and len(named) == 2 and {columns.letters(index) for index in named} == {"date", "time"}:
        date, time = sorted(named, key=columns.letters)
        return _of_day(columns, (date,), [time])
    how = "Give a list of two" if is_python_calling() else "Give it twice"
    columns.ask_which("time", "COLUMN", timed or dated + of_day or columns.free(), f" {how} for a date and a time.")
    return None


def _is_span(columns: Columns, first: int, second: int) -> bool:
    """Whether two columns are a start and an end: by their headings, or because most ends are starts too."""
    starts = columns.headed(headings.START)
    ends = columns.headed(headings.END)
    if {first, second} == {*starts[:1], *ends[:1]}:
        return True
    if any(re.search(r"(?i)utc|gmt|local", columns.headings[index]) for index in (first, second)):
        return False  # the same time in two zones, which may be an hour apart just as a start and an end are
    sample = columns.export.cells.columns[:_SAMPLED_ROWS]
    one, other = (sample[:, index].cast(pl.String) for index in (first, second))
    next_after = dict(pairwise(one.unique(maintain_order=True)))
    chained = sum(next_after.get(start) == end for start, end in zip(one, other, strict=True))
    return chained > _LEAST_CHAINED * len(one) and not (one == other).any()


def _span(columns: Columns, first: int, second: int) -> TimeColumns:
    start, end = _in_order(columns, first, second)
    return TimeColumns((start,), end=end)


def _in_order(columns: Columns, first: int, second: int) -> tuple[int, int]:
    return (second, first) if re.fullmatch(headings.END, columns.letters(first)) else (first, second)


def _of_day(columns: Columns, date: tuple[int, ...], of_day: list[int]) -> TimeColumns:
    if not of_day:
        return TimeColumns(date)
    if len(of_day) == 2 and all(columns.mostly(index, is_clock) for index in of_day):
        start, end = _in_order(columns, *of_day)
        return TimeColumns(date, (start,), end=end)
    return TimeColumns(date, tuple(of_day), _manner(columns, of_day, in_parts=len(date) == 3))


def _manner(columns: Columns, of_day: list[int], in_parts: bool) -> Manner:
    first = of_day[0]
    letters = columns.letters(of_day[0])
    if len(of_day) > 1:
        return "period" if re.fullmatch(_PERIOD, columns.letters(of_day[1])) else "clock"
    if columns.mostly(first, lambda cell: re.fullmatch(r"0[.,]\d{3,}", cell)):
        return "fraction"
    if columns.mostly(first, lambda cell: re.fullmatch(r"(?i)(he|h|hour) ?\d\d?", cell)):
        return "hour"
    numbers = _whole_numbers(columns, first).to_numpy()
    if not len(numbers):
        return "clock"
    if re.fullmatch(_PERIOD, letters):
        return "period"
    if numbers.max() >= 100 and (numbers % 100 < 60).all():
        return "digits"
    is_called_hour = in_parts or re.fullmatch(f"{_HOUR}|time", letters)
    return "hour" if is_called_hour and numbers.max() <= _MOST_HOURS else "period"


def _with_times_across(columns: Columns, chosen: TimeColumns, power: list[int]) -> TimeColumns:
    """A row for each day has times of day as headings, or the numbers of its hours or periods."""
    candidates = sorted({*columns.free(), *power})
    if _has_time_of_day(columns, chosen.date[0]):
        return chosen
    clocks = [index for index in candidates if is_clock(columns.headings[index])]
    if len(clocks) >= _FEWEST_TIMES_ACROSS:
        return TimeColumns(chosen.date, across=tuple(clocks))
    numbered = [
        index
        for index in candidates
        if re.fullmatch(r"(h|he|hr|hour|sp|tp|p|period|q)?\d{1,3}", columns.letters(index))
    ]
    numbers = [int(re.sub(r"\D", "", columns.letters(index))) for index in numbered]
    if len(numbers) < _FEWEST_HOURS or numbers[0] not in (0, 1):
        return chosen
    counts_up = numbers == list(range(numbers[0], numbers[-1] + 1))
    if not counts_up or columns.headings[0] == "1":  # the columns of a file without a header are numbered too
        return chosen
    return TimeColumns(chosen.date, manner="hour" if len(numbers) <= _MOST_HOURS else "period", across=tuple(numbered))
