"""Objects that are saved as data: one zip file of JSON and NumPy arrays, from which no code is ever run."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from windahead.files import staged

INDEX = "model.json"
_ARRAY = "$array"  # in the JSON, an object with only this key stands for an array, and names its file
_QUICKEST = 1  # of the degrees of compression


class Stored(BaseModel):
    """A frozen record whose fields are JSON values, arrays and other such records."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


def write_archive(tree: dict[str, Any], path: Path) -> None:
    """Write nested JSON values, with each NumPy array among them in a file of its own."""
    with (
        staged(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=_QUICKEST) as archive,
    ):

        def set_aside(array: np.ndarray) -> dict[str, str]:
            name = f"arrays/{len(archive.namelist())}.npy"
            with archive.open(name, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
            return {_ARRAY: name}

        index = json.dumps(tree, default=set_aside, ensure_ascii=False, indent=1)
        archive.writestr(INDEX, index)


def read_archive(path: Path) -> dict[str, Any]:
    """What `write_archive` was given."""
    with zipfile.ZipFile(path) as archive:

        def restore(node: dict[str, Any]) -> Any:
            if set(node) != {_ARRAY}:
                return node
            with archive.open(node[_ARRAY]) as file:
                return np.load(file, allow_pickle=False)

        return json.loads(archive.read(INDEX), object_hook=restore)
