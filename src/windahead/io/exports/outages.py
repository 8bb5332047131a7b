"""Outage exports and turbines' status logs, as spans in which less than all is available."""

import re
import shlex
from dataclasses import replace

import polars as pl

from windahead.errors import some
from windahead.io.exports.columns import Columns
from windahead.io.exports.layout import Layout
from windahead.io.sheets import Sheet

_CANCELLED = re.compile(r"cancel|withdraw|dismiss|revoked|inactive|deleted|storn|annul")
_RUNNING = re.compile(
    r"info|warn|communic|^(ok|normal|run|operat|produc|generat|ready|available|online|in service|start)|curtail"
)
_OUT = re.compile(
    r"stop|fault|error|fail|outage|mainten|service|repair|down|offline|unavail"
    r"|forced|planned|active|störung|wartung|closed|complete|ended|confirmed"
)


def outage_rows(sheet: Sheet, columns: Columns, layout: Layout) -> pl.DataFrame:
    """Rows with `start` and `cancelled`, and maybe `end`, `announced_at`, `available_mw` or `unavailable_mw`.

    A row with neither amount is the stop of a whole turbine.
    """
    export, rows = columns.export, sheet.rows
    has_amount = layout.has("available_mw") or layout.has("unavailable_mw")
    if not has_amount and "turbine" not in rows.columns and not layout.has("status") and not layout.filters:
        columns.ask_which(
            "--column available_mw=COLUMN",
            columns.numeric() or columns.free(),
            " For one turbine's stops, give --turbine NAME in its place.",
        )
    elif not has_amount and "turbine" not in rows.columns:
        export.ask(
            "--turbine NAME",
            f"{export.name} has no MW, so it is taken for a log of one turbine's stops. Or give --turbine-column, "
            "--files turbines, or --column available_mw=COLUMN.",
        )
    if "end" not in rows.columns and layout.has("status") and not has_amount:  # each state lasts until the next
        owners = [name for name in ("farm", "turbine") if name in rows.columns]
        rows = rows.sort("start", maintain_order=True).with_columns(end=pl.col("start").shift(-1).over(owners))
    elif "end" not in rows.columns:
        columns.ask_which("--column end=COLUMN", columns.free())

    kinds = {
        "end": pl.Int64,
        "announced_at": pl.Int64,
        "available_mw": pl.Float64,
        "unavailable_mw": pl.Float64,
        "status": pl.String,
    }
    rows = rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in kinds.items() if name not in rows.columns)
    meanings = {status: _meaning(status) for status in rows["status"].drop_nulls().unique(maintain_order=True)}
    if (unknown := [status for status, meaning in meanings.items() if not meaning]) and not has_amount:
        heading = columns.headings[layout.labels["status"]]
        why = f"which status means that the turbine is stopped. {export.name} has {some(unknown, 10)}."
        export.ask(f"--where {shlex.quote(f'{heading}=VALUE')}", why)
    meaning = pl.col("status").replace_strict(meanings, default=None, return_dtype=pl.String)
    rows = rows.with_columns(cancelled=meaning.eq_missing("cancelled"))
    if not has_amount:
        rows = rows.filter(meaning.ne_missing("running"))
    if passed_over := [
        status for status, meant in meanings.items() if meant == "cancelled" or (meant == "running" and not has_amount)
    ]:
        export.notices.append(f"{export.name}: rows with the status {some(passed_over)} are no outages.")

    checked = replace(sheet, rows=rows.filter(~pl.col("cancelled")))
    checked.refuse(
        pl.col("end") < pl.col("start"), "end", "is before the start. Correct it, or leave it empty if it is unknown."
    )
    for name in ("available_mw", "unavailable_mw"):
        checked.refuse(pl.col(name) < 0, name, "is below zero. Correct it.")
    if has_amount:
        name = "available_mw" if layout.has("available_mw") else "unavailable_mw"
        checked.refuse(pl.col(name).is_null(), name, "where a value is needed. Fill it in, or remove the row.")
    if export.options.rating and not has_amount:
        rows = rows.with_columns(unavailable_mw=pl.lit(export.options.rating))
    return rows.filter(pl.col("end").ne_missing(pl.col("start"))).drop("status")


def _meaning(status: str) -> str | None:
    patterns = {"cancelled": _CANCELLED, "running": _RUNNING, "out": _OUT}
    return next((meaning for meaning, pattern in patterns.items() if pattern.search(status.lower())), None)
