"""Outage exports and turbines' status logs, as spans in which less than all is available, or the output is capped."""

import re
from dataclasses import replace

import polars as pl

from windahead import clock
from windahead.errors import some, typed
from windahead.io.exports.columns import Columns
from windahead.io.exports.headings import CAPPING_CAUSE
from windahead.io.exports.layout import Layout
from windahead.io.exports.questions import options_named
from windahead.io.schema import IN_PERCENT
from windahead.io.sheets import Sheet
from windahead.io.tables import name_key

# The `kind` of a row. In a log of states, which has no ends, a row says that its turbine STOPS or RUNS from then on.
OUTAGE = "outage"
CANCELLED = "cancelled"
STOPS = "stops"
RUNS = "runs"
_REMARK = "remark"  # such as a warning, which neither starts nor ends a stop

_MEANINGS = (  # the first that fits a status counts
    (CANCELLED, r"cancel|withdraw|dismiss|revoked|reject|postponed|inactive|deleted|storn|annul"),
    (RUNS, r"^(no|kein\w*) |cleared|reset|^in service"),
    (_REMARK, r"^(info|warn|communication|curtail)"),
    (
        OUTAGE,
        r"stop|fault|error|fail|outage|mainten|service|repair|down|offline|unavail|forced|planned|störung|wartung",
    ),
    (OUTAGE, r"^(active|closed|completed?|ended|confirmed)$"),
    (RUNS, r"^(ok|normal|run|operat|produc|generati|ready|available|online|start|betrieb)"),
)
_MOST_LISTED = 10  # statuses, in a message
_OPTIONAL = {"end": pl.Int64, "announced_at": pl.Int64, "available_mw": pl.Float64, "unavailable_mw": pl.Float64}
_AS_A_CAP = {"available": "limit", "unavailable": "withheld"}  # what each amount is, where the cause is a cap
AMOUNTS = (*IN_PERCENT, *IN_PERCENT.values())
_SECONDS_IN = {"s|sec|secs|seconds": 1, "min|mins|minutes": clock.MINUTE, "h|hr|hrs|hours": clock.HOUR}


def outage_rows(sheet: Sheet, columns: Columns, layout: Layout) -> pl.DataFrame:
    """Rows with `start` and `kind`, and maybe `end`, `announced_at` and some of AMOUNTS.

    A row without any amount is about a whole turbine. `source` is the outage's own identifier, if it has one.
    """
    export = columns.export
    amounts = [name for name in AMOUNTS if name in sheet.rows.columns]
    rows = _with_ends(sheet, columns, layout).rename({"outage_id": "source"}, strict=False)
    is_log_of_states = "end" not in rows.columns and layout.has("status") and not amounts
    if not amounts and "turbine" not in rows.columns:
        _ask_what_is_out(columns, layout)
    if "end" not in rows.columns and not is_log_of_states:
        more = f" For a log of states, give {typed('column', 'status=COLUMN')} in its place."
        columns.ask_which("column", "end=COLUMN", columns.free(), more)

    rows = rows.with_columns(
        pl.lit(None, kind).alias(name) for name, kind in _OPTIONAL.items() if name not in rows.columns
    )
    if layout.has("status") and not layout.has("cause"):
        rows = rows.with_columns(cause="status")
    rows = _with_kinds(rows, columns, bool(amounts), is_log_of_states)
    outages = replace(sheet, rows=rows.filter(kind=OUTAGE))
    is_backwards = outages.rows["end"] < outages.rows["start"]
    spelled = outages.with_columns(clock.as_datetime(pl.col("end")).dt.to_string("%Y-%m-%d %H:%MZ"))
    spelled.refuse(is_backwards, "end", "is before the start. Correct it, or leave it empty if it is unknown.")
    if amounts:
        _check_amounts(outages, amounts)
        rows = _with_caps_apart(rows, amounts, columns)
    elif export.options.rating:
        rows = rows.with_columns(unavailable_mw=pl.lit(export.options.rating))
    return rows.filter(pl.col("end").ne_missing(pl.col("start"))).drop("cause", strict=False)


def _check_amounts(outages: Sheet, amounts: list[str]) -> None:
    for name in amounts:
        outages.refuse(pl.col(name) < 0, name, "is below zero. Correct it.")
        if name in IN_PERCENT.values() and "turbine" in outages.rows.columns:
            is_of_a_turbine = pl.col(name).is_not_null() & pl.col("turbine").is_not_null()
            outages.refuse(is_of_a_turbine, name, "is in percent, which is read only for whole farms. Give it in MW.")
    outages.filter(pl.all_horizontal(pl.col(amounts).is_null())).refuse_empty(amounts[0])


def _with_caps_apart(rows: pl.DataFrame, amounts: list[str], columns: Columns) -> pl.DataFrame:
    """What a curtailment or the grid leaves of a farm is a limit, though the export may call it available."""
    if "cause" not in rows.columns:
        return rows
    caps = rows["cause"].str.contains(CAPPING_CAUSE).fill_null(False)
    if not caps.any():
        return rows
    causes = some(rows["cause"].filter(caps).unique(maintain_order=True), _MOST_LISTED)
    columns.export.notices.append(f"{columns.export.name}: rows with {causes} cap the output, and do not scale it.")
    for name in amounts:
        amount, _, unit = name.partition("_")
        if amount in _AS_A_CAP:
            cap = f"{_AS_A_CAP[amount]}_{unit}"
            moved = pl.coalesce(f"^{cap}$", pl.when(caps).then(name))  # as a pattern, it may be absent
            rows = rows.with_columns(moved.alias(cap), pl.when(~caps).then(name).alias(name))
    return rows


def _ask_what_is_out(columns: Columns, layout: Layout) -> None:
    if layout.has("status") or layout.filters:
        columns.export.ask(
            "turbine",
            "NAME",
            f"{columns.export.name} has no MW, so it is taken for a log of one turbine's stops. Or give "
            f"{options_named('turbine_column')}, {typed('files', 'turbines')}, "
            f"or {typed('column', 'available_mw=COLUMN')}.",
        )
    else:
        more = (
            f" For an export limit or a curtailment, give {typed('column', 'limit_mw=COLUMN')} in its place, and for "
            f"one turbine's stops {typed('turbine', 'NAME')}."
        )
        columns.ask_which("column", "available_mw=COLUMN", columns.numeric() or columns.free(), more)


def _with_ends(sheet: Sheet, columns: Columns, layout: Layout) -> pl.DataFrame:
    """With ends from a column of durations; or a day later, where bare dates show that the last day is included."""
    rows = sheet.rows
    if "end" not in rows.columns and layout.has("duration"):
        seconds = _duration_seconds(columns.headings[layout.labels["duration"]])
        unread = pl.col("duration").is_not_null() & seconds.is_null()
        sheet.refuse(
            unread, "duration", "is not a duration. Write it like 2:30:00, or put a unit such as (min) in its heading."
        )
        rows = rows.with_columns(end=pl.col("start") + seconds.round().cast(pl.Int64))
    elif layout.has("end") and (rows["end"] == rows["start"]).any() and "end" not in layout.dates:
        cells = columns.samples[layout.labels["end"]]
        if not any(re.search(r"\d:\d\d", cell.removesuffix(" 00:00:00")) for cell in cells):
            rows = rows.with_columns(pl.col("end") + clock.DAY)
    elif "end" in layout.dates and layout.dates["end"] == layout.dates.get("start"):  # 22:00 to 06:00 on one date
        is_overnight = pl.col("end") < pl.col("start")
        rows = rows.with_columns(end=pl.when(is_overnight).then(pl.col("end") + clock.DAY).otherwise("end"))
    return rows.drop("duration", strict=False)


def _duration_seconds(heading: str) -> pl.Expr:
    text = pl.col("duration").cast(pl.String).str.strip_prefix("1899-12-31 ")  # as a spreadsheet dates a bare time
    parts = text.str.extract_groups(r"^(?:(\d+) ?d(?:ays?)?,? )?(\d+):(\d\d)(?::(\d\d))?$").struct
    days, hours, minutes, seconds = (parts[index].cast(pl.Float64) for index in range(4))
    spelled = days.fill_null(0) * clock.DAY + hours * clock.HOUR + minutes * clock.MINUTE + seconds.fill_null(0)
    for words, unit in _SECONDS_IN.items():
        if re.search(rf"(?i)[\s_(\[]({words})[)\]]?$", heading):
            return spelled.fill_null(text.str.replace(",", ".").cast(pl.Float64, strict=False) * unit)
    return spelled


def _with_kinds(rows: pl.DataFrame, columns: Columns, has_amount: bool, is_log_of_states: bool) -> pl.DataFrame:
    """With `kind` in place of `status`, and without the rows that say nothing about availability."""
    if "status" not in rows.columns:
        return rows.with_columns(kind=pl.lit(OUTAGE))
    export = columns.export
    stopped = set(map(name_key, export.options.stopped))
    meanings = {status: _meaning(status, stopped) for status in rows["status"].drop_nulls().unique(maintain_order=True)}
    if has_amount:  # the MW say what is out
        meanings = {status: CANCELLED if meant == CANCELLED else OUTAGE for status, meant in meanings.items()}
    unknown = [status for status, meant in meanings.items() if meant is None]
    if unknown:
        listed = some(unknown, _MOST_LISTED)
        why = f"which statuses mean that the turbine is stopped; give it for each. {export.name} has {listed}."
        export.ask("stopped", "STATUS", why)
    passed_over = [status for status, meant in meanings.items() if meant != OUTAGE]
    if passed_over:
        export.notices.append(f"{export.name}: rows with the status {some(passed_over, _MOST_LISTED)} are no outages.")

    kind = pl.col("status").replace_strict(meanings, default=OUTAGE, return_dtype=pl.String)
    rows = rows.with_columns(kind=kind).drop("status")
    if is_log_of_states:
        return rows.filter(pl.col("kind").is_in([OUTAGE, RUNS])).with_columns(pl.col("kind").replace(OUTAGE, STOPS))
    return rows.filter(pl.col("kind").is_in([OUTAGE, CANCELLED]))


def _meaning(status: str, stopped: set[str]) -> str | None:
    """`stopped` are the statuses that the user named. With them, no other status is a stop."""
    meant = next((meaning for meaning, pattern in _MEANINGS if re.search(pattern, name_key(status))), None)
    if not stopped:
        return meant
    if name_key(status) in stopped:
        return OUTAGE
    return meant if meant in (_REMARK, CANCELLED) else RUNS
