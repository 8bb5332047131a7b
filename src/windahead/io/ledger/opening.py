"""Opening a fleet folder, to change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from windahead.io import steps
from windahead.io.ledger import journal, merge, migration
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.state import is_format_1, is_stale


@contextmanager
def changing(folder: Path) -> Iterator[Draft]:
    """A draft of an up-to-date fleet in the current format, which no other process changes meanwhile."""
    with journal.exclusive(folder):
        if is_format_1(folder):
            migration.migrate(Draft(folder))
        elif is_stale(folder):
            draft = Draft(folder)
            merge_on_stated_step(draft)
            draft.commit()
        yield Draft(folder)


def merge_on_stated_step(draft: Draft) -> None:
    """Merge everything anew, following a step that fleet.toml now has."""
    ledger = draft.ledger
    step = draft.config.step
    if step and ledger.step and step != ledger.step:
        newest = max((part.last or 0 for part in ledger.standing()), default=0)
        ledger.step = step
        ledger.phase = steps.local_grid(step, draft.config.timezone or "UTC", newest).phase
    merge.merge_all(draft)
