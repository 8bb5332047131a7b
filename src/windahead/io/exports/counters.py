"""Energy meters that count up, and may start again from zero each day."""

import re

import polars as pl

from windahead import clock
from windahead.io.exports.export import Export

_CALLED_A_COUNTER = re.compile(r"(?i)cumul|kumul|acumul|counter|zähler|zaehler|meter ?reading|lifetime|so far|累计")
_FEWEST_RISES = 5  # for each fall, and in all. The energy of real intervals falls about as often as it rises.
_SHORTEST_COUNT = 12 * clock.HOUR  # between two resets


def is_counter(rows: pl.DataFrame, series: list[str], headings: list[str], export: Export) -> bool:
    """Whether a column of energy counts up. If it only looks so, that becomes a question."""
    if export.options.counter is not None:
        return export.options.counter
    change = pl.col("power_mw").sort_by("time").drop_nulls().diff()
    span = pl.col("time").max() - pl.col("time").min()
    each = rows.group_by(series).agg(
        rises=(change > 0).sum(), falls=(change < 0).sum(), resets=1 + span // _SHORTEST_COUNT
    )
    rises, falls, resets = each.select(pl.sum("rises", "falls", "resets")).row(0)
    if all(map(_CALLED_A_COUNTER.search, headings)) and falls <= resets:
        return True
    if rises >= _FEWEST_RISES * max(falls, 1) and falls <= resets:
        export.ask(
            "--counter|--no-counter",
            f"the energy in {export.name} nearly always rises. Is it a meter's running count, or that of each interval?",
        )
    return False


def counted_energy(rows: pl.DataFrame, series: list[str], zone: str) -> pl.DataFrame:
    """With the energy of each interval in place of the count. `time` is its end, and `interval` its seconds.

    It is a gap where the count before is unknown: at the start, after a lost reading, and after a reset at no set time.
    """
    count = pl.col("power_mw")
    rows = rows.filter(count.is_not_null()).unique([*series, "time", "power_mw"]).sort(*series, "time")
    rows = rows.with_columns(
        before=count.shift().over(series),
        two_before=count.shift(2).over(series),
        follows=(pl.col("time").diff() == pl.col("interval")).over(series),
    )
    starts_afresh = _first_of_day(rows, zone)
    recovers = (pl.col("before") < pl.col("two_before")) & (count >= pl.col("two_before")) & ~starts_afresh.shift()
    is_sound = pl.col("follows") & (count >= pl.col("before")) & ~recovers.fill_null(False)
    energy = pl.when(starts_afresh).then(count).when(is_sound).then(count - pl.col("before"))
    return rows.with_columns(power_mw=energy).drop("before", "two_before", "follows")


def _first_of_day(rows: pl.DataFrame, zone: str) -> pl.Expr:
    """The readings that count from zero, if the meter is reset each day: at a local time, or at one in UTC."""
    count, start = pl.col("power_mw"), pl.col("time") - pl.col("interval")
    falls = pl.col("follows") & (count < pl.col("before"))
    for clock_zone in (zone, "UTC"):
        time_of_day = clock.as_datetime(start, clock_zone).dt.time()
        fell_at = rows.filter(falls).select(time_of_day.mode().min()).item()
        is_then = time_of_day == (pl.time(0) if fell_at is None else fell_at)
        then = rows.filter(is_then)
        if fell_at is None:  # a file of one day, whose first count is no larger than a step of it
            largest_step = rows.select((count - pl.col("before")).max()).item() or 0
            is_daily = (
                then.height > 0 and then.select((pl.col("before").is_null() & (count <= 2 * largest_step)).all()).item()
            )
        else:
            after_output = then.filter(pl.col("before") > 0)
            is_daily = (
                2 * after_output.filter(falls).height > after_output.height
                and 2 * then.filter(falls).height > rows.filter(falls).height
            )
            is_daily = is_daily and 2 * then.filter(falls, count == 0).height <= then.filter(falls).height
        if is_daily:
            return is_then
    return pl.col("time").is_null()
