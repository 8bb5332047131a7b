"""From the rows that were read to a part of the ledger: merging repeats, and describing what is left."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import some, typed
from windahead.io.exports.outages import AMOUNTS, CANCELLED
from windahead.io.exports.questions import is_python_calling, options_named
from windahead.io.ledger.entries import Part
from windahead.io.ledger.overlay import keys_of, values_of
from windahead.io.places import file_of
from windahead.io.schema import IN_PERCENT
from windahead.io.sheets import ROW
from windahead.io.tables import FARM, FILE, MAX_FARMS, Table

# Loggers repeat a few stamps with other values, mostly when clocks change. If more than this fraction of the times
# clash, the rows are rather of different turbines or farms.
_MOST_CLASHES = 0.1
_MOST_LISTED = 50  # times, in a notice
_HOURS_ON_A_DIAL = 12  # an interval that starts in the last of them may end at 13:00


def describe(
    part_id: str, table: str, path: Path, digest: str, rows: pl.DataFrame, turbines: Iterable[tuple[str, str]] = ()
) -> Part:
    """`turbines` are farms and names that the file lists, whether or not they have rows."""
    if "interval" not in rows.columns:
        farms = dict.fromkeys(rows["farm"].unique(maintain_order=True), 0)
    elif rows["interval"].min() == rows["interval"].max():
        farms = dict.fromkeys(rows["farm"].unique(maintain_order=True), rows["interval"][0])
    else:
        newest = pl.col("interval").get(pl.col("time").arg_max())
        farms = dict(rows.group_by("farm", maintain_order=True).agg(newest).rows())
    if "turbine" in rows.columns:
        turbines = [*turbines, *rows.select("farm", "turbine").drop_nulls().unique(maintain_order=True).rows()]
    by_farm: dict[str, list[str]] = {}
    for farm, turbine in dict.fromkeys(turbines):
        by_farm.setdefault(farm, []).append(turbine)
    first = last = None
    if "time" in rows.columns:
        first, last = rows.select(first=pl.min("time"), last=pl.max("time")).row(0)
    return Part(
        id=part_id,
        table=table,
        path=str(path),
        digest=digest,
        size=path.stat().st_size,
        saved_at=int(path.stat().st_mtime),
        rows=rows.height,
        first=first,
        last=last,
        farms=farms,
        turbines=by_farm,
        has_percents=not set(IN_PERCENT.values()).isdisjoint(rows.columns),
    )


def without_repeats(table: Table, zone: str, notices: list[str]) -> pl.DataFrame:
    """One row for each farm and time. Equal rows merge; a few that disagree become gaps, and more are refused."""
    rows = table.rows
    keys = keys_of(table.rows)
    if _all_differ(rows, keys):
        return rows
    if "kind" in rows.columns:
        return _worst_outages(rows, keys)
    values = pl.col(values_of(rows))
    by_key = rows.with_row_index("#index").group_by(keys, maintain_order=True)
    groups = by_key.agg(
        "#index", files=pl.col(FILE).n_unique(), clash=pl.any_horizontal(values.drop_nulls().n_unique() > 1)
    )
    if groups["clash"].any():
        rows = _without_clashes(table, groups, zone, notices)
    return rows.group_by(FILE, *keys, maintain_order=True).agg(pl.all().drop_nulls().first())


def _without_clashes(table: Table, groups: pl.DataFrame, zone: str, notices: list[str]) -> pl.DataFrame:
    """`groups` has a row for each key: the `#index` of its rows, their number of `files`, and whether they `clash`."""
    rows = table.rows
    clashes = groups.filter("clash")
    example = clashes["#index"][0]
    first = example[0]
    second = example[-1]
    has_times = "time" in rows.columns
    when = f" at {clock.show(rows['time'][first], zone)}" if has_times else ""
    problem = f"and {table.place(first)} have different values for '{rows['farm'][first]}'{when}"

    # Files that follow each other may share their boundary. More than that is one correcting the other.
    between_files = clashes.filter(pl.col("files") > 1)
    is_correction = has_times and between_files["time"].n_unique() >= len(table.files)
    if not has_times or is_correction or clashes.height > _MOST_CLASHES * groups.height:
        cause = _cause(table, first, second, zone)
        raise table.error(second, None, f"{problem} ({clashes.height:,} times in all). {cause}")

    times = clashes["time"].unique().sort()
    listed = some((clock.show(time, zone) for time in times), _MOST_LISTED)
    notices.append(f"{table.place(second)} {problem}. All {len(times):,} such times are left as gaps: {listed}.")
    clashing = clashes["#index"].explode().cast(pl.Int64)
    return rows.filter(~pl.int_range(pl.len()).is_in(clashing.implode()))


def _all_differ(rows: pl.DataFrame, keys: list[str]) -> bool:
    if keys != ["time", "farm"]:
        return not rows.select(keys).is_duplicated().any()
    pairs = rows["time"].to_numpy() * MAX_FARMS + rows[FARM].to_numpy()  # much quicker than comparing the names
    return bool((np.diff(pairs) > 0).all() or np.diff(np.sort(pairs)).all())


def _worst_outages(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """A log often has several alarms for one stop. Of the rows with one start, the longest and lowest holds.

    A cancellation removes the rows that it repeats. Any other row with its start is the version that replaced them.
    A cap and an outage with one start are two things.
    """
    amounts = [name for name in AMOUNTS if name in rows.columns]
    left = [name for name in amounts if name.startswith(("available", "limit"))]
    lost = [name for name in amounts if name not in left]
    caps = [name for name in amounts if name.startswith(("limit", "withheld"))]
    is_cap = pl.any_horizontal(False, *(pl.col(name).is_not_null() for name in caps))
    rows = rows.with_columns(is_cap.alias("#is_cap"))
    keys = [*keys, "#is_cap"]

    is_cancelled = pl.col("kind") == CANCELLED
    rows = rows.filter(is_cancelled | ~is_cancelled.any().over(*keys, "end", *amounts))
    rows = rows.filter(~is_cancelled | is_cancelled.all().over(keys))
    worst = rows.group_by(FILE, *keys, maintain_order=True).agg(
        pl.first(ROW, FARM),
        pl.last("kind"),
        pl.col(left).min(),
        pl.col(lost).max(),
        end=pl.when(~pl.col("end").has_nulls()).then(pl.max("end")),
    )
    return worst.drop("#is_cap")


def _cause(table: Table, first: int, second: int, zone: str) -> str:
    if "time" not in table.rows.columns:
        return "Keep one row for each."
    hours = clock.datetimes(table.rows["time"].unique().to_numpy(), zone).dt.hour()
    if hours.n_unique() >= _HOURS_ON_A_DIAL and hours.is_between(1, _HOURS_ON_A_DIAL + 1).all():
        return (
            "Every time lies from 1:00 to 12:59, so this is a 12-hour clock that has lost its AM and PM. Export it "
            "with them, or with a 24-hour clock."
        )
    first_name, second_name = (table.name_of(index) for index in (first, second))
    if first_name == second_name:
        owners = options_named("turbine_column", "farm_column", "where", last="or")
        how = "add it to the list in the option" if is_python_calling() else "give it as a second"
        return (
            f"If the rows are of different turbines or farms, give {owners}. If a column holds the time of day, "
            f"{how} {typed('time')}. Else remove one."
        )
    if file_of(first_name) == file_of(second_name):
        return (
            f"If each sheet is a turbine or a farm, give {typed('sheets', 'turbines')} or {typed('sheets', 'farms')}."
        )
    return (
        f"If each file is a turbine or a farm, name it so and give {typed('files', 'turbines')} or "
        f"{typed('files', 'farms')}. If one corrects the other, import it afterwards."
    )
