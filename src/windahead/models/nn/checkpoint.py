"""The state of a long training, on disk."""

import hashlib
import time
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from windahead.files import staged

EVERY_SECONDS = 20.0


@dataclass
class Checkpoint:
    """A file named after everything that the training depends on, so that no other training can resume from it."""

    folder: Path | None
    description: str
    inputs: list[Any]
    written: float = field(default_factory=time.monotonic)

    @cached_property
    def _name(self) -> str:
        sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in self.inputs]
        return hashlib.sha256(f"{self.description} {sums}".encode()).hexdigest()[:24] + ".npz"

    def read(self) -> tuple[int, list[np.ndarray]] | None:
        if self.folder is None or not self.folder.is_dir() or not (self.folder / self._name).is_file():
            return None
        with np.load(self.folder / self._name, allow_pickle=False) as file:
            done, *leaves = file.values()
        return int(done), leaves

    def write(self, done: int, leaves: list[Any], finished: bool) -> None:
        """Save every so often, and at the end of a training that is part of a long job."""
        if self.folder and (time.monotonic() - self.written >= EVERY_SECONDS or (finished and self.folder.is_dir())):
            with staged(self.folder / self._name) as draft:
                np.savez(draft, done, *leaves)
            self.written = time.monotonic()
