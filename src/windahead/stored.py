"""Objects that are saved as data: one zip file of JSON and NumPy arrays, from which no code is ever run."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from windahead.files import staged

INDEX = "model.json"


class Stored(BaseModel):
    """A frozen record whose fields are JSON values, arrays and other such records."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


def write_archive(tree: dict[str, Any], path: Path) -> None:
    with staged(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def set_aside(array: np.ndarray) -> dict[str, str]:
            name = f"arrays/{len(archive.namelist())}.npy"
            with archive.open(name, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
            return {"$array": name}

        archive.writestr(INDEX, json.dumps(tree, default=set_aside, ensure_ascii=False, indent=1))


def read_archive(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:

        def restore(node: dict[str, Any]) -> Any:
            return np.load(archive.open(node["$array"]), allow_pickle=False) if set(node) == {"$array"} else node

        return json.loads(archive.read(INDEX), object_hook=restore)
