"""Putting an import through the checks. Doubts become its questions, and what is only worth knowing its notices."""

import polars as pl

from windahead import clock
from windahead.errors import some, typed
from windahead.io.exports.questions import Answer
from windahead.io.ledger import checks, merge
from windahead.io.ledger.batch import Batch
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.overlay import overlaid
from windahead.io.ledger.replacing import Replacement
from windahead.io.ledger.turbines import known_turbines, stated_ratings
from windahead.io.schema import MEASUREMENTS

_MOST_LISTED = 20  # turbines, in a notice
_MOST_OFFERED = 8  # turbines, in a question


def history_of(draft: Draft) -> pl.DataFrame | None:
    """The power that a fleet holds, from all its files, at the ends of the intervals."""
    held = (merge.own_final_readings(draft), merge.imported_rows(draft, MEASUREMENTS.name))
    layers = [rows.select("time", "farm", "power_mw") for rows in held if rows is not None]
    return overlaid(layers) if layers else None


def vet_turbines(batch: Batch, rows: pl.DataFrame, replacement: Replacement, draft: Draft) -> None:
    """For measurements: are the turbines those that the farm has?"""
    before = known_turbines(draft, replacement.staying)
    for farm, names in known_turbines(draft, replacement.added).items():
        known = before.get(farm, [])
        own = rows.filter(farm=farm).drop_nulls("turbine")
        is_listed = bool(stated_ratings(draft, farm))
        spans = _spans(farm, known, replacement, draft)
        batch.questions.doubt("turbines", checks.doubtful_turbines(farm, own, names, spans, is_listed))
        batch.questions.doubt("values", checks.doubtful_sizes(farm, own, draft.capacities()[farm]))

        added = [name for name in names if name not in known]
        if known and added:
            batch.notices.append(
                f"'{farm}' now has {len(known) + len(added)} turbines. New: {some(added, _MOST_LISTED)}."
            )
        reporting = set(own.drop_nulls("power_mw")["turbine"].unique())
        silent = [name for name in known + added if name not in reporting]
        if silent:
            batch.notices.append(
                f"'{farm}': this import has no power for {some(silent, _MOST_LISTED)}. Where a turbine has no "
                "reading the others are scaled up for it or, if it has never reported, it counts as unavailable."
            )


def _spans(farm: str, known: list[str], replacement: Replacement, draft: Draft) -> dict[str, checks.Span]:
    """From the first to the last time of the files in which each of a farm's turbines stood."""
    times: dict[str, list[int]] = {name: [] for name in known}
    for part in replacement.staying:
        if part.table == MEASUREMENTS.name and part.first and part.last:
            for name in known_turbines(draft, [part]).get(farm, []):
                times[name] += [part.first, part.last]
    return {name: (min(edges), max(edges)) if edges else None for name, edges in times.items()}


def vet_stops(batch: Batch, replacement: Replacement, draft: Draft) -> None:
    """For outages: a turbine's stop needs its rating."""
    if batch.options.rating is not None:
        return
    known = known_turbines(draft, replacement.staying)
    for part in replacement.added:
        for farm, names in part.turbines.items():
            unknown = [name for name in names if name not in known.get(farm, [])]
            if unknown:
                why = f"the rating of the turbine {some(unknown)}, which '{farm}' does not list."
                if farm in known:
                    offered = some(known[farm], _MOST_OFFERED)
                    why += f" If it is one of {offered}, give {typed('turbine', 'NAME')} in place of this."
                why += f" Or first import {typed('table', 'turbines')}."
                batch.questions.ask(Answer("rating", ("MW",)), why)


def name_open_outages(batch: Batch, announcements: pl.DataFrame | None) -> None:
    """One without an end lowers every forecast until another import ends it."""
    if announcements is not None:
        latest = announcements.sort("announced_at").unique(["farm", "start"], keep="last")
        unended = latest.filter(pl.col("end").is_null(), pl.col("farm").is_in(batch.farms))
        for farm, start in unended.group_by("farm").agg(pl.min("start")).rows():
            batch.notices.append(
                f"'{farm}' has an outage from {clock.show(start)} with no end. It holds until an import ends it."
            )


def name_early_readings(batch: Batch, draft: Draft) -> None:
    """Before its first date a farm has no capacity, so that models learn nothing from readings of that time."""
    parts = draft.ledger.standing(MEASUREMENTS.name)
    firsts = {farm: capacity.valid_from[0] for farm, capacity in draft.dated_capacities.items() if farm in batch.farms}
    dated = {farm: since for farm, since in firsts.items() if since is not None}
    if not dated or not any(part.first and part.first <= max(dated.values()) for part in parts):
        return
    readings = merge.imported_rows(draft, MEASUREMENTS.name)
    if readings is None:
        return
    first_date = pl.col("farm").replace_strict(dated, default=None, return_dtype=pl.Int64)
    early = readings.filter(pl.col("time") <= first_date, pl.col("power_mw") > 0)
    for farm, count in early.group_by("farm").len().sort("farm").rows():
        batch.notices.append(
            f"'{farm}' has {count:,} readings from before its first valid_from, {draft.date(dated[farm])}, when it had "
            "no capacity. To use them, add a row without a date to the farms table."
        )


def vet_readings(
    batch: Batch,
    rows: pl.DataFrame,
    stored: pl.DataFrame,
    history: pl.DataFrame | None,
    replacement: Replacement,
    draft: Draft,
) -> None:
    """`rows` are as they were read, and `stored` as the farms would get them, on the fleet's step."""
    capacities = draft.capacities()
    step = draft.ledger.step or 0
    if not stored["power_mw"].count() and "turbine" not in rows.columns:
        batch.notices.append(
            f"These readings cover no step of {clock.spell(step)} by more than half, so they add nothing yet."
        )
    trusted_history = None if replacement.leaving else history
    batch.questions.doubt("values", checks.doubtful_values(stored, trusted_history, capacities))
    batch.questions.doubt("values", checks.unheeded_amount(stored, capacities))

    # A second import of a file is meant to change what the first gave.
    corrected = {draft.farm(farm) for part in replacement.leaving for farm in part.farms}
    # One more turbine changes every sum, so where a farm had turbines already, each is compared with itself.
    earlier = known_turbines(draft, [part for part in replacement.staying if part.table == MEASUREMENTS.name])
    by_turbine = earlier.keys() & known_turbines(draft, replacement.added).keys()
    if history is not None:
        whole_farms = stored.filter(~pl.col("farm").is_in([*corrected, *by_turbine]))
        batch.questions.doubt("overwrite", checks.rewritten_history(whole_farms, history, capacities, step))
    farms = frozenset(by_turbine - corrected)
    if farms:
        added = frozenset(part.id for part in replacement.added)
        layers = merge.layers_of(draft, MEASUREMENTS.name, merge.Scope(farms), without=added)
        layers = [layer for layer in layers if "turbine" in layer.columns]
        if layers:
            batch.questions.doubt("overwrite", checks.rewritten_history(rows, overlaid(layers), capacities, step))
