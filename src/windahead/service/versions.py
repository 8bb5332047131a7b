"""The successive models that have served under one name. The file that the user gave is never changed."""

import json
import shutil
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from windahead import clock, files
from windahead.errors import InputError
from windahead.service.given import GivenModel

_MODELS_KEPT = 5
_EVENTS_KEPT = 50


@dataclass(frozen=True)
class VersionHistory:
    """What versions.json holds.

    Attributes:
        given: The digest of the model that the user last gave.
        stack: The numbers of the kept models, with the one in use last.
        count: The highest number so far.
        tried: When the last retraining started.
        events: The `time` and a sentence for each `event`, with the latest last.
    """

    format: int = 1
    given: str | None = None
    stack: list[int] = field(default_factory=list)
    count: int = 0
    tried: int = 0
    events: list[dict[str, str]] = field(default_factory=list)


class Versions:
    """A folder of numbered model files. A given model that is not the one last given goes on top."""

    def __init__(self, folder: Path, given: GivenModel):
        self.folder = folder
        self._path = folder / "versions.json"
        files.remove_drafts(folder)
        self.history = self._read(given)
        digest = given.digest()
        if digest != self.history.given:
            history = replace(self._with_copy_of(given.path), given=digest)
            self._save(history, clock.now(), f"Took the model in {given.path.name}.")

    def _read(self, given: GivenModel) -> VersionHistory:
        if not self._path.exists():
            return VersionHistory()
        try:
            return VersionHistory(**json.loads(self._path.read_text(encoding="utf-8")))
        except (TypeError, ValueError):
            message = f"{self._path} is damaged. Remove it, to start again from {given.path}."
            raise InputError(message, file=self._path) from None

    @property
    def current(self) -> Path:
        return self._file(self.history.stack[-1])

    @property
    def earlier(self) -> Path:
        """The model before the one in use."""
        if len(self.history.stack) < 2:
            raise InputError(f"'{self.folder.name}' has no earlier model to go back to.")
        return self._file(self.history.stack[-2])

    def _file(self, number: int) -> Path:
        return self.folder / f"{number}.windahead"

    def record_retraining(self, started: int, now: int, verdict: str, winner: Path | None) -> None:
        """Note a retraining's verdict, and put the challenger's file on top if it is the `winner`."""
        history = self._with_copy_of(winner) if winner else self.history
        self._save(replace(history, tried=started), now, verdict)

    def go_back(self, now: int) -> None:
        """Use the earlier model, and let a whole period pass before the next retraining."""
        event = f"Restored {self.earlier.name}."
        self._save(replace(self.history, stack=self.history.stack[:-1], tried=now), now, event)

    def _with_copy_of(self, model: Path) -> VersionHistory:
        """Copy a model file in, and give the history that has it on top. It counts only once that is saved."""
        number = self.history.count + 1
        with files.staged(self._file(number)) as draft:
            shutil.copyfile(model, draft)
        stack = [*self.history.stack, number]
        return replace(self.history, stack=stack[-_MODELS_KEPT:], count=number)

    def _save(self, history: VersionHistory, now: int, event: str) -> None:
        events = [*history.events, {"time": clock.show(now), "event": event}]
        history = replace(history, events=events[-_EVENTS_KEPT:])
        with files.staged(self._path) as draft:
            files.write_json(asdict(history), draft)
        self.history = history
        self._remove_old_files()

    def _remove_old_files(self) -> None:
        in_stack = set(map(self._file, self.history.stack))
        for file in set(self.folder.glob("[0-9]*.windahead")) - in_stack:
            if file.stem.isdecimal() and int(file.stem) <= self.history.count - _MODELS_KEPT:
                file.unlink()
