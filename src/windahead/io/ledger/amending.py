"""Listing a fleet's imports, taking one back, and renaming a farm."""

from pathlib import Path
from typing import Any

import polars as pl

from windahead import clock
from windahead.errors import InputError, choices, typed
from windahead.io.folder import folder_config
from windahead.io.ledger import capacities, facts, merge
from windahead.io.ledger.entries import Entry, Ledger
from windahead.io.ledger.opening import changing, merge_on_stated_step
from windahead.io.tables import farm_spellings, name_key

_LISTING: dict[str, Any] = {
    "number": pl.Int64,
    "imported_at": pl.Int64,
    "table": pl.String,
    "status": pl.String,
    "files": pl.List(pl.String),
    "farms": pl.List(pl.String),
    "rows": pl.Int64,
    "first": pl.Int64,
    "last": pl.Int64,
    "options": pl.String,
}


def listing(folder: Path) -> pl.DataFrame:
    ledger = Ledger.read(folder)
    config = folder_config(folder)
    replaced_by = {part_id: entry.number for entry in ledger.not_undone for part_id in entry.replaces}
    now_called = farm_spellings([], config.renamed)

    def status(entry: Entry) -> str:
        if entry.undone_at is not None:
            return "undone"
        later = [replaced_by[part.id] for part in entry.parts if part.id in replaced_by]
        if not later:
            return "stands"
        how = "replaced" if len(later) == len(entry.parts) else "partly replaced"
        return f"{how} by {max(later)}"

    def row(entry: Entry) -> tuple[object, ...]:
        farms = [farm for part in entry.parts for farm in part.farms] + [fact.farm for fact in entry.facts if fact.farm]
        return (
            entry.number,
            entry.imported_at,
            entry.table,
            status(entry),
            [part.path for part in entry.parts],
            list(dict.fromkeys(now_called.get(name_key(farm), farm) for farm in farms)),
            sum(part.rows for part in entry.parts),
            min((part.first for part in entry.parts if part.first), default=None),
            max((part.last for part in entry.parts if part.last), default=None),
            entry.options,
        )

    table = pl.DataFrame(list(map(row, ledger.entries)), _LISTING, orient="row")
    zone = config.timezone or "UTC"
    return table.with_columns(clock.as_datetime(pl.col(name), zone) for name in ("imported_at", "first", "last"))


def undo(folder: Path, number: int) -> None:
    """Leave the fleet as if an import had never been made. Its rows stay on disk."""
    with changing(folder) as draft:
        ledger = draft.ledger
        if not 1 <= number <= len(ledger.entries):
            raise InputError(
                f"{typed('undo')}: {folder} has no import {number}. `windahead imports {folder}` lists the "
                f"{len(ledger.entries)} that it has.",
                value=number,
                argument=typed("undo"),
            )
        entry = ledger.entries[number - 1]
        if entry.undone_at is not None:
            raise InputError(
                f"{typed('undo')}: import {number} was undone on {clock.show(entry.undone_at)}. To have it back, "
                "import its files again.",
                value=number,
                argument=typed("undo"),
            )
        before = {part.id: part for part in ledger.standing()}
        capacities_before = draft.dated_capacities
        in_force_before = ledger.in_force
        entry.undone_at = clock.now()
        after = {part.id: part for part in ledger.standing()}
        facts.take_back(draft, entry)
        facts.follow_dated_rows(draft, in_force_before)
        facts.keep_what_is_needed(draft)
        if draft.config.step != ledger.step and ledger.step:
            merge_on_stated_step(draft)
        else:
            changed = [(before | after)[part_id] for part_id in sorted(before.keys() ^ after.keys())]
            merge.merge_changed(draft, changed, capacities.resized(capacities_before, draft.dated_capacities))
        draft.commit()


def rename(folder: Path, old: str, new: str) -> None:
    """Stored rows keep the old name, and fleet.toml says what it stands for. So the user's own files need no change."""
    with changing(folder) as draft:
        listed = {name_key(farm): farm for farm in draft.farms["farm"]}
        old = draft.farm(old.strip())
        new = new.strip()
        is_listed = name_key(old) in listed
        is_respelling = name_key(old) == name_key(new)
        is_taken = name_key(draft.farm(new)) in listed.keys() - {name_key(old)}
        if not new or (is_listed and is_taken and not is_respelling):
            message = f"'{new}' is empty, or is or was the name of another farm. Choose another name."
            raise InputError(message, value=new)
        if not is_listed and name_key(new) not in listed:
            raise InputError(f"{folder} has no farm '{old}'. {choices(old, listed.values())}", value=old)
        rows = draft.rows_of_farms([old]) if is_listed else []
        if draft.editable(rows) != rows:
            raise InputError(
                f"First change '{old}' to '{new}' in the farms table, which windahead does not rewrite, and in "
                "farms/imported.csv if it is there too. Then run this again.",
                value=old,
            )
        if is_listed:
            draft.edit_farms({row: {"farm": new} for row in rows})
        else:  # the user has already changed the farms table
            new = listed[name_key(new)]

        former = [name for name, current in draft.config.renamed.items() if name_key(current) == name_key(old)]
        for name in [*former, old]:
            draft.set_setting(f"renamed.{name}", None if name_key(name) == name_key(new) else new)
        merge.merge_all(draft)
        draft.commit()
