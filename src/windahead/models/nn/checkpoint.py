"""The state of a long training, on disk."""

import hashlib
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from windahead.files import staged

EVERY_SECONDS = 20.0  # the time between two saves, and so the most work that an interruption loses
_NAME_LENGTH = 24  # hexadecimal digits of the hash that names a file


class SavedTraining(NamedTuple):
    """How many steps were done, and the weights and the optimiser's state after them."""

    steps_done: int
    arrays: list[np.ndarray]


@dataclass
class Checkpoint:
    """A file named after everything that the training depends on, so that no other training can resume from it.

    Attributes:
        folder: Where the file goes. With None, nothing is saved.
        description: The training's settings, as text.
        inputs: Its starting weights and its data.
    """

    folder: Path | None
    description: str
    inputs: Sequence[ArrayLike]
    last_written: float = field(default_factory=time.monotonic)

    @cached_property
    def _name(self) -> str:
        checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in self.inputs]
        digest = hashlib.sha256(f"{self.description} {checksums}".encode()).hexdigest()
        return f"{digest[:_NAME_LENGTH]}.npz"

    def read(self) -> SavedTraining | None:
        """What an earlier run of this same training saved, if anything."""
        if self.folder is None or not self.folder.is_dir():  # asked first, since the name costs a pass over the data
            return None
        path = self.folder / self._name
        if not path.is_file():
            return None
        with np.load(path, allow_pickle=False) as file:
            steps_done, *arrays = file.values()
        return SavedTraining(int(steps_done), arrays)

    def write(self, steps_done: int, arrays: Sequence[ArrayLike], finished: bool) -> None:
        """Save every so often, and at the end of a training that is part of a long job."""
        if self.folder is None:
            return
        is_due = time.monotonic() - self.last_written >= EVERY_SECONDS
        ends_part_of_long_job = finished and self.folder.is_dir()  # only a job that has saved before has the folder
        if is_due or ends_part_of_long_job:
            with staged(self.folder / self._name) as draft:
                np.savez(draft, steps_done, *arrays)
            self.last_written = time.monotonic()
