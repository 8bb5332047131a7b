"""One import: read the files, work out the fleet as it would be, check that, and only then store it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from windahead import clock, files
from windahead.files import PathLike
from windahead.io.config import zone_label
from windahead.io.exports.options import Options
from windahead.io.exports.questions import Answer, ImportCall
from windahead.io.ledger import capacities, describing, facts, merge, vetting
from windahead.io.ledger.batch import Batch, without_places
from windahead.io.ledger.counts import Counts, count_changes
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Entry, Fact, Part
from windahead.io.ledger.inputs import find_inputs, is_imported, read_inputs
from windahead.io.ledger.opening import changing
from windahead.io.ledger.overlay import ORDER
from windahead.io.ledger.replacing import Replacement, add_parts
from windahead.io.ledger.result import Imported
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER
from windahead.progress import log


def import_exports(paths: PathLike | Sequence[PathLike], into: PathLike, given: Options) -> Imported:
    """Read files, or folders of them, into the fleet folder `into`, with the options that the user has `given`."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    call = ImportCall([Path(path).expanduser() for path in listed], str(into), given)
    folder = files.output_path(into, folder=True)
    found = find_inputs(call.paths)
    with changing(folder) as draft:
        standing = draft.ledger.standing()
        skipped = [file.path for file in found if is_imported(file, given, standing, draft)]
        inputs = [file for file in found if file.path not in skipped]
        if not inputs:
            table = next(part.table for part in standing if part.digest == found[0].digest)
            return Imported(table, skipped=skipped)
        read_inputs(inputs, given, draft)
        result = _store(Batch(inputs, given, draft), draft, call)
        return replace(result, skipped=skipped)


def _store(batch: Batch, draft: Draft, call: ImportCall) -> Imported:
    """Everything up to the commit changes only the draft, so a question or a refusal leaves the fleet as it was."""
    table = batch.table
    number = len(draft.ledger.entries) + 1
    capacities_before = draft.dated_capacities
    in_force_before = draft.ledger.in_force
    farms = describing.described_farms(batch, draft)
    _ask_weather_delay(batch, draft)
    batch.settle(call)

    # What the import would add to the ledger
    stated = facts.state_farms(draft, farms)
    rows = batch.screened()
    replacement = add_parts(batch, rows, number, draft)
    stated += _state_settings(batch, rows, replacement.replaced, draft)
    news = [fact for fact in stated if fact.value != fact.was]
    counts = Counts(unchanged=rows.height)
    result = Imported(table, readings=batch.parsed, rows=without_places(rows), counts=counts, facts=news)
    if not replacement.added and not news:
        return result

    # The fleet as it would then be
    history = vetting.history_of(draft) if table == MEASUREMENTS.name else None
    draft.ledger.entries.append(_entry(batch, number, replacement, stated))
    if replacement.leaving:
        facts.follow_dated_rows(draft, in_force_before)
        facts.keep_what_is_needed(draft)
    resized = capacities.resized(capacities_before, draft.dated_capacities)
    merged = merge.merge_changed(draft, replacement.added + replacement.leaving, resized).get(table)
    first_order = len(draft.ledger.standing(table)) - len(replacement.added)  # the ORDER of this import's first part

    # Whether that is likely to be right
    if table == OUTAGES.name:
        vetting.vet_stops(batch, replacement, draft)
        vetting.name_open_outages(batch, merged.after if merged else None)
    if table == MEASUREMENTS.name and replacement.added and merged and merged.after is not None:
        vetting.vet_turbines(batch, rows, replacement, draft)
        stored = merged.after.filter(pl.col(ORDER) >= first_order)
        vetting.vet_readings(batch, rows, stored, history, replacement, draft)
    vetting.name_early_readings(batch, draft)
    batch.settle(call)

    if replacement.added:
        counts = count_changes(draft, table, merged, rows, first_order)
    draft.commit()
    for notice in batch.notices:
        log.warning(notice)
    replaced = sorted({draft.ledger.entry_of(part).number for part in replacement.leaving})
    return replace(result, number=number, counts=counts, replaced=replaced)


def _entry(batch: Batch, number: int, replacement: Replacement, stated: list[Fact]) -> Entry:
    return Entry(
        number=number,
        imported_at=clock.now(),
        table=batch.table,
        options=batch.given.as_flags(),
        parts=replacement.added,
        replaces=[part.id for part in replacement.replaced],
        facts=stated,
    )


def _ask_weather_delay(batch: Batch, draft: Draft) -> None:
    unstated = [source for source in batch.sources_needing_delay if draft.config.stated_delay(source) is None]
    if unstated and batch.given.weather_delay is None:
        batch.questions.ask(
            Answer("weather_delay", ("DURATION",)),
            f"how long after its issue time a run of '{unstated[0]}' reaches you. Global models take 4h to 7h, and "
            "too short a delay lets backtests see the future. Give 0m if the issue time is when it arrived.",
        )


def _state_settings(batch: Batch, rows: pl.DataFrame, replaced: list[Part], draft: Draft) -> list[Fact]:
    """Write into fleet.toml what it lacks. A recalled option may fill a gap, but only a typed one can conflict."""
    stated: list[Fact] = []
    if batch.table == MEASUREMENTS.name:
        zone = batch.options.timezone
        if zone and (draft.config.timezone is None or facts.was_stated_by(draft, "timezone", replaced)):
            stated += facts.state(draft, "timezone", zone_label(zone))
        options = batch.options if facts.is_step_open(draft, replaced) else batch.given
        stated += facts.state_grid(draft, replaced, rows, options.seconds("step"))
    elif batch.table == WEATHER.name:
        held = draft.config.weather_known_ahead
        wanted = (batch.options if held is None else batch.given).seconds("known_ahead")
        stated += facts.state_duration(draft, replaced, "weather_known_ahead", held, wanted, "known_ahead")
        for source in batch.sources_needing_delay:
            held = draft.config.stated_delay(source)
            wanted = batch.given.seconds("weather_delay")
            stated += facts.state_duration(draft, replaced, f"weather_delay.{source}", held, wanted, "weather_delay")
    return stated
