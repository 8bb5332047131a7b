"""Takes in the files that are added, changed or removed in the fleet folder.

A change wakes the watcher. It also looks unasked, since network shares send no events.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import watchfiles

from windahead.io.folder import CONFIG
from windahead.io.schema import SCHEMAS
from windahead.progress import log
from windahead.service.clocks import origin_of_newest_reading
from windahead.service.failures import Failures
from windahead.service.intake.received import RECEIVED
from windahead.service.marks import SETTLED_AFTER
from windahead.service.pacing import resting_after
from windahead.service.scheduler import Scheduler
from windahead.service.state import ServiceState

UNASKED_LOOK_AFTER = 3.0  # seconds; this keeps the docs' "within a few seconds" true on a network share
_WAKE_UP_MS = 250  # how often the watch returns without a change, to see whether a look is due
_LONGEST_REST = 10.0  # seconds, after a look that was slow
_TABLES = {schema.name for schema in SCHEMAS}


class FileWatcher:
    def __init__(self, state: ServiceState, scheduler: Scheduler, failures: Failures):
        self._state = state
        self._scheduler = scheduler
        self._failures = failures
        self._root = state.live.folder.absolute()

    def look(self, only_settled: bool = True) -> None:
        """Take in what has changed. With `only_settled`, a file that may still be being written has to wait."""
        state = self._state
        with state.lock, self._failures.attempt("Reading the fleet's files"):
            before = state.fleet
            state.live = state.live.refreshed(only_settled)
            if state.fleet is not before:
                log.info("Took in changes to the fleet's files.")
                self._scheduler.advance(origin_of_newest_reading(state.fleet))

    def watch(self) -> None:
        """Look whenever that is needed. It returns when the service stops, or has other folders to watch."""
        folders = self._folders()
        next_look = time.monotonic()  # at once, for what changed before the watch began
        for has_changed in self._wake_ups(folders):
            if not has_changed and time.monotonic() < next_look:
                continue
            with resting_after(self._state.stopping, 0, _LONGEST_REST):
                self.look()
                pause = SETTLED_AFTER if self._state.live.has_unsettled else UNASKED_LOOK_AFTER
                next_look = time.monotonic() + pause
            if self._folders() != folders:
                return

    def _folders(self) -> set[Path]:
        """The fleet folder, and those in it that hold a table's files.

        They are watched one by one, to leave out what the service itself writes: its own folder, and the posted rows.
        """
        with self._state.lock:
            parents = {path.parent for path in self._state.live.marks}
        folders = {self._root}
        for parent in parents:
            folder = parent.absolute()
            folders.update(above for above in (folder, *folder.parents) if above.is_relative_to(self._root))
        return {folder for folder in folders if folder == self._root or folder.name != RECEIVED}

    def _wake_ups(self, folders: set[Path]) -> Iterator[bool]:
        """Several times a second, whether a file of the fleet has changed."""
        stopping = self._state.stopping
        try:
            for changes in watchfiles.watch(
                *folders,
                watch_filter=None,  # with a filter, each ignored change would put off the timeout
                recursive=False,
                debounce=_WAKE_UP_MS,
                rust_timeout=_WAKE_UP_MS,
                yield_on_timeout=True,
                stop_event=stopping,
            ):
                yield any(self._is_the_fleets(Path(path)) for _, path in changes)
        except (OSError, RuntimeError) as error:  # as when the system has no watches left
            log.info(f"The fleet's files cannot be watched, so they are listed every few seconds. {error}")
            while not stopping.wait(_WAKE_UP_MS / 1000):
                yield False

    def _is_the_fleets(self, path: Path) -> bool:
        """Beside the tables and fleet.toml, the fleet folder may hold anything, such as the service's log."""
        if path.parent != self._root:
            return True
        return path.name.lower() == CONFIG or path.stem.strip().lower() in _TABLES
