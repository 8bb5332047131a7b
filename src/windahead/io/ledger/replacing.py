"""Which parts an import adds to the ledger, and which earlier parts of the same files they replace."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from windahead import files
from windahead.io.ledger.batch import Batch, without_places
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Part
from windahead.io.ledger.inputs import InputFile, current_parts
from windahead.io.ledger.overlay import overlaid
from windahead.io.ledger.parts import describe
from windahead.io.ledger.recall import options_to_save
from windahead.io.tables import FILE

_HOW_TO_READ = ("timezone", "stamps", "unit", "day_first", "decimal", "interval", "counter")
_KEY_BY_OPTION = {  # of fleet.toml
    "timezone": "timezone",
    "step": "step",
    "known_ahead": "weather_known_ahead",
    "weather_delay": "weather_delay",
}


@dataclass(frozen=True)
class Replacement:
    """Of the parts that stood before, some are `leaving` and the others `staying`.

    `replaced` adds those that the leaving ones had replaced in turn, which must not return if only they are undone.
    """

    added: list[Part]
    leaving: list[Part]
    staying: list[Part]
    replaced: list[Part]


def add_parts(batch: Batch, rows: pl.DataFrame, number: int, draft: Draft) -> Replacement:
    """Put the rows of each file that says something new into the draft, as parts of the import `number`."""
    earlier = [part for entry in draft.ledger.not_undone for part in entry.parts]
    standing = draft.ledger.standing()
    added: list[Part] = []
    replaced: dict[str, Part] = {}
    for file, own in _rows_by_file(batch, rows):
        part = _part(batch, file, own, f"{number}-{len(added) + 1}")
        same_cells = [old for old in earlier if _is_same_file(part, old) and _reads_the_same_cells(part, old, draft)]
        # A file that was put back after another version of it counts anew. A mere copy does not.
        current = {old.id for old in current_parts(file, standing)}
        current |= {old.id for old in standing if old.path != part.path}
        if not any(old.id in current and _adds_nothing(old, own, batch, draft) for old in same_cells):
            draft.put(part.file, own)
            added.append(part)
            replaced |= {old.id: old for old in same_cells}
    leaving = [part for part in standing if part.id in replaced]
    staying = [part for part in standing if part.id not in replaced]
    return Replacement(added, leaving, staying, list(replaced.values()))


def _rows_by_file(batch: Batch, rows: pl.DataFrame) -> Iterator[tuple[InputFile, pl.DataFrame]]:
    """A workbook's sheets are parsed one by one, but are one part."""
    by_table = {(0,): rows} if len(batch.parsed) == 1 else rows.partition_by(FILE, as_dict=True)
    first = 0
    for file in batch.inputs:
        numbers = range(first, first + len(file.parsed))
        first = numbers.stop
        sheets = [without_places(by_table[number,]) for number in numbers if (number,) in by_table]
        if sheets:
            own = overlaid(sheets)
            is_whole_farms = "turbine" in own.columns and not own["turbine"].count()  # the column is another file's
            yield file, own.drop("turbine") if is_whole_farms else own


def _part(batch: Batch, file: InputFile, rows: pl.DataFrame, part_id: str) -> Part:
    tables = [table for table in file.parsed if table]
    turbines = [(batch.farm(farm), batch.turbine(farm, name)) for table in tables for farm, name in table.turbines]
    part = describe(part_id, batch.table, file.path.resolve(), file.digest, rows, turbines)
    part.typed = batch.given.model_dump(exclude_unset=True)
    part.selection = json.dumps([table.selection for table in tables], ensure_ascii=False)
    by_layout = {tuple(saved.headings): saved for saved in map(options_to_save, file.exports)}
    part.saved_options = list(by_layout.values())
    return part


def _is_same_file(new: Part, old: Part) -> bool:
    """By its content; or it has only grown since, and an option now corrects how it was read."""
    if new.table != old.table:
        return False
    if new.digest == old.digest:
        return True
    used = old.read_with
    is_corrected = any(name in used and new.typed.get(name, used[name]) != used[name] for name in _HOW_TO_READ)
    has_grown = new.path == old.path and new.size > old.size
    return is_corrected and has_grown and files.digest(Path(new.path), old.size) == old.digest


def _reads_the_same_cells(new: Part, old: Part, draft: Draft) -> bool:
    """Of one file, for the same farm or from the same columns. Else the file just holds several farms."""

    def owners(part: Part) -> set[tuple[str, str | None]]:
        return {(draft.farm(farm), turbine) for farm in part.farms for turbine in part.turbines.get(farm, [None])}

    return bool(owners(new) & owners(old)) or (new.path, new.selection) == (old.path, old.selection)


def _adds_nothing(old: Part, rows: pl.DataFrame, batch: Batch, draft: Draft) -> bool:
    """Whether an earlier part has these very rows, and no option corrects what it stated in fleet.toml."""
    stated = {fact.key.partition(".")[0] for fact in draft.ledger.entry_of(old).facts}
    for option, key in _KEY_BY_OPTION.items():
        if key in stated and getattr(batch.given, option) not in (None, old.typed.get(option)):
            return False
    return draft.rows_of(old).equals(rows)
