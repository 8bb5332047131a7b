"""The successive models that have served under one name. The file that the user gave is never changed."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from windahead import clock, files
from windahead.errors import InputError

_KEPT, _LOGGED = 5, 50


class Versions:
    """`stack` numbers the kept models, with the one in use last. `tried` is when the last retraining started."""

    def __init__(self, folder: Path, given: Path):
        self.folder, self._path = folder, folder / "versions.json"
        files.remove_drafts(folder)
        self.state: dict[str, Any] = {"format": 1, "given": None, "stack": [], "count": 0, "tried": 0, "events": []}
        if self._path.exists():
            try:
                self.state |= json.loads(self._path.read_text(encoding="utf-8"))
            except (TypeError, ValueError):
                raise InputError(f"{self._path} is damaged. Remove it, to start again from {given}.") from None
        if (digest := hashlib.sha256(given.read_bytes()).hexdigest()) != self.state["given"]:
            self.push(given, clock.now(), f"Took the model in {given.name}.", given=digest)

    @property
    def current(self) -> Path:
        return self._file(self.state["stack"][-1])

    @property
    def earlier(self) -> Path:
        if len(self.state["stack"]) < 2:
            raise InputError(f"'{self.folder.name}' has no earlier model to go back to.")
        return self._file(self.state["stack"][-2])

    def _file(self, number: int) -> Path:
        return self.folder / f"{number}.windahead"

    def push(self, model: Path, now: int, event: str, **more: Any) -> None:
        number = self.state["count"] + 1
        with files.staged(self._file(number)) as draft:
            shutil.copyfile(model, draft)
        self.note(now, event, stack=[*self.state["stack"], number][-_KEPT:], count=number, **more)

    def pop(self, now: int) -> None:
        """Go back, and let a whole period pass before the next retraining."""
        self.note(now, f"Restored {self.earlier.name}.", stack=self.state["stack"][:-1], tried=now)

    def note(self, now: int, event: str, **changes: Any) -> None:
        events = [*self.state["events"], {"time": clock.show(now), "event": event}][-_LOGGED:]
        state = self.state | changes
        state["events"] = events
        with files.staged(self._path) as draft:
            files.write_json(state, draft)
        self.state = state
        for file in set(self.folder.glob("[0-9]*.windahead")) - set(map(self._file, state["stack"])):
            if file.stem.isdecimal() and int(file.stem) <= state["count"] - _KEPT:
                file.unlink()
