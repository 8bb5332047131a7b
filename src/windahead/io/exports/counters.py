"""Energy meters that count up, and may start again from zero each day."""

import re

import polars as pl

from windahead import clock
from windahead.io.exports.export import Export
from windahead.io.exports.questions import Answer

_CALLED_A_COUNTER = re.compile(r"(?i)cumul|kumul|acumul|counter|zähler|zaehler|meter ?reading|lifetime|so far|累计")
_FEWEST_RISES = 5  # for each fall, and in all. The energy of real intervals falls about as often as it rises.
_SHORTEST_COUNT = 12 * clock.HOUR  # between two resets
# A net meter runs back a little in a calm. A fall of up to this fraction of a large rise is that, and no reset.
_IDLE_FRACTION = 0.05
_LARGE_RISE = 0.95  # the quantile of the changes between readings
_FALLS = pl.col("follows") & (pl.col("power_mw") < pl.col("before") - pl.col("idle"))


def is_counter(rows: pl.DataFrame, series: list[str], headings: list[str], export: Export) -> bool:
    """Whether a column of energy counts up. If it only looks so, that becomes a question."""
    if export.options.counter is not None:
        return export.options.counter
    change = pl.col("power_mw").sort_by("time").drop_nulls().diff()
    span = pl.col("time").max() - pl.col("time").min()
    each = rows.group_by(series).agg(
        rises=(change > 0).sum(),
        falls=(change < -_IDLE_FRACTION * change.quantile(_LARGE_RISE).clip(0)).sum(),
        resets=1 + span // _SHORTEST_COUNT,
    )
    rises, falls, resets = each.select(pl.sum("rises", "falls", "resets")).row(0)
    if all(map(_CALLED_A_COUNTER.search, headings)) and falls <= resets:
        return True
    if rises >= _FEWEST_RISES * max(falls, 1) and falls <= resets:
        export.questions.ask(
            Answer("counter"),
            f"the energy in {export.name} nearly always rises. Is it a meter's running count, or that of each "
            "interval?",
        )
    return False


def counted_energy(rows: pl.DataFrame, series: list[str], zone: str) -> pl.DataFrame:
    """With the energy of each interval in place of the count. `time` is its end, and `interval` its seconds.

    It is a gap where the count before is unknown: at the start, after a lost reading, and after a reset at no set time.
    """
    count = pl.col("power_mw")
    rows = rows.filter(count.is_not_null()).unique([*series, "time", "power_mw"]).sort(*series, "time")
    rows = _with_counts_before(rows, series)
    starts_afresh = _first_of_day(rows, zone)
    if starts_afresh is None:  # such a meter shows 0 only while its link is down
        has_not_begun = count.cum_max().over(series) == 0
        rows = _with_counts_before(rows.filter((count != 0) | has_not_begun), series)
        starts_afresh = pl.lit(False)
    rows = rows.with_columns(is_first=starts_afresh)
    had_dipped = (pl.col("before") < pl.col("two_before") - pl.col("idle")) & ~pl.col("is_first").shift()
    recovers = had_dipped & (count >= pl.col("two_before"))
    is_sound = pl.col("follows") & ~_FALLS & ~recovers.fill_null(False)
    energy = pl.when("is_first").then(count).when(is_sound).then(count - pl.col("before"))
    return rows.with_columns(power_mw=energy).drop("before", "two_before", "follows", "idle", "is_first")


def _with_counts_before(rows: pl.DataFrame, series: list[str]) -> pl.DataFrame:
    count = pl.col("power_mw")
    return rows.with_columns(
        idle=_IDLE_FRACTION * count.diff().quantile(_LARGE_RISE).clip(0).fill_null(0).over(series),
        before=count.shift().over(series),
        two_before=count.shift(2).over(series),
        follows=(pl.col("time").diff() == pl.col("interval")).over(series),
    )


def _first_of_day(rows: pl.DataFrame, zone: str) -> pl.Expr | None:
    """The readings that count from zero, if the meter is reset each day: at a local time, or at one in UTC."""
    falls = rows.filter(_FALLS)
    for clock_zone in (zone, "UTC"):
        time_of_day = clock.as_datetime(pl.col("time") - pl.col("interval"), clock_zone).dt.time()
        if falls.height:
            is_first = time_of_day == falls.select(time_of_day.mode().min()).item()
            is_daily = _falls_each_day(rows.filter(is_first), falls.height)
        else:
            is_first = time_of_day == pl.time(0)
            is_daily = _starts_from_zero(rows, is_first)
        if is_daily:
            return is_first
    return None


def _falls_each_day(firsts: pl.DataFrame, all_falls: int) -> bool:
    """From the readings at one time of day. A count that mostly falls to exactly 0 was reset after that interval."""
    falls = firsts.filter(_FALLS)
    could_fall = firsts.filter(pl.col("before") > 0).height
    to_zero = falls.filter(pl.col("power_mw") == 0).height
    return 2 * falls.height > max(could_fall, all_falls) and 2 * to_zero <= falls.height


def _starts_from_zero(rows: pl.DataFrame, is_first: pl.Expr) -> bool:
    """For a file of one day: whether it opens at midnight with no more than an interval could have added."""
    count = pl.col("power_mw")
    largest_rise = rows.select((count - pl.col("before")).max()).item() or 0
    opens_low = rows.filter(is_first).select(pl.col("before").is_null() & (count <= 2 * largest_rise)).to_series()
    return len(opens_low) > 0 and opens_low.all()
