"""Opening a fleet folder, to read it or to change it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from windahead.errors import InputError
from windahead.io import steps
from windahead.io.folder import folder_config, imported_path, listed_farms
from windahead.io.ledger import journal, merge, migration
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import LEDGER


def bring_up_to_date(folder: Path, migrate: bool = False) -> None:
    """Before reading a fleet: take back an import that broke off, and follow edits to the farms and fleet.toml.

    Mostly there is nothing to do, and then nothing is locked or written. A folder of format 1 is read as it is,
    unless `migrate`.
    """
    if journal.is_half_done(folder) or _is_stale(folder) or (migrate and migration.is_needed(folder)):
        if not os.access(folder, os.W_OK):
            raise InputError(
                f"The imported tables of {folder} must be merged again, and you may not write there. "
                f"Have its owner run `windahead imports {folder}`."
            )
        with changing(folder):
            pass


@contextmanager
def changing(folder: Path) -> Iterator[Draft]:
    """A draft of an up-to-date fleet in the current format, which no other process changes meanwhile."""
    with journal.exclusive(folder):
        if migration.is_needed(folder):
            migration.migrate(Draft(folder))
        elif _is_stale(folder):
            draft = Draft(folder)
            merge_on_stated_step(draft)
            draft.commit()
        yield Draft(folder)


def _is_stale(folder: Path) -> bool:
    if not (folder / LEDGER).is_file():  # format 1 is read as it is, unless a stated step asks for its readings on it
        return migration.is_needed(folder) and folder_config(folder).step is not None
    basis, config = merge.read_basis(folder), folder_config(folder)
    if basis is None or basis["settings"] != merge.settings_of(config, basis["settings"]["step"]):
        return True
    if not all((folder / imported_path(table)).is_file() for table in basis["tables"]):
        return True
    if not basis["capacities"]:
        return False
    capacities = dict(listed_farms(folder, config).select("farm", "capacity_mw").rows())
    return any(capacities.get(farm, mw) != mw for farm, mw in basis["capacities"].items())


def merge_on_stated_step(draft: Draft) -> None:
    """Merge everything anew, following a step that fleet.toml now has."""
    ledger, step = draft.ledger, draft.config.step
    if step and ledger.step and step != ledger.step:
        newest = max((part.last or 0 for part in ledger.standing()), default=0)
        ledger.step, ledger.phase = step, steps.local_grid(step, draft.config.timezone or "UTC", newest).phase
    merge.merge_all(draft)
