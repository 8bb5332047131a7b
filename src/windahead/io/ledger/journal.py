"""Changing several files of a fleet as one: all of them or, whenever the process dies, none.

New files are first written to a work folder, beside copies of those that they replace. A list of them is then written,
the new files move into place, and the list is deleted. So a list that is found means that a change broke off half way,
and whoever opens the fleet next puts the copies back.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from windahead import files

Content = pl.DataFrame | str | None  # None removes the file

_LOCK = ".lock"
_WORK = ".unfinished"
_LIST = Path(_WORK, "moving.json")


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other processes from changing the fleet, and first take back any change that broke off.

    A folder that does not exist is made, and goes again if nothing is put into it.
    """
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with files.locked(folder / _LOCK):
            _roll_back(folder)
            yield
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


def is_half_done(folder: Path) -> bool:
    return (folder / _LIST).exists()


def commit(folder: Path, contents: Mapping[Path, Content]) -> None:
    """Write or remove files, given by their paths within the folder. Call it inside `exclusive`."""
    if not contents:
        return
    try:
        _prepare(folder, contents)
        for path, content in contents.items():
            if content is None:
                (folder / path).unlink(missing_ok=True)
            else:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / _WORK / "new" / path).replace(folder / path)
        files.sync_folders({folder / above for path in contents for above in path.parents})
        (folder / _LIST).unlink()
        files.sync_folders([folder / _WORK])
    finally:
        _roll_back(folder)  # after a success, this only clears the work folder
    _remove_empty_folders(folder, [path for path, content in contents.items() if content is None])


def _prepare(folder: Path, contents: Mapping[Path, Content]) -> None:
    work = folder / _WORK
    listed = {}
    for path, content in contents.items():
        new = work / "new" / path
        old = work / "old" / path
        new.parent.mkdir(parents=True, exist_ok=True)
        old.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            new.write_bytes(content.encode())
        elif content is not None:
            with new.open("wb") as file:
                content.write_parquet(file, compression="lz4")
        existed = (folder / path).is_file()
        if existed:
            files.with_data_on_disk(Path(shutil.copy2(folder / path, old)))
        files.with_data_on_disk(new)
        listed[path.as_posix()] = {
            "existed": existed,
            "digest": files.digest(new) if isinstance(content, str) else None,
        }
    files.sync_folders({(work / "old" / path).parent for path in contents})
    (work / "list").write_text(json.dumps(listed), encoding="utf-8")
    files.with_data_on_disk(work / "list").replace(folder / _LIST)
    files.sync_folders([work, folder])


def _roll_back(folder: Path) -> None:
    """Safe to repeat, and to break off."""
    if is_half_done(folder):
        listed = json.loads((folder / _LIST).read_text(encoding="utf-8"))
        for path, about in listed.items():
            target = folder / path
            old = folder / _WORK / "old" / path
            if about["digest"] and target.is_file() and files.digest(target) != about["digest"]:
                continue  # it was never replaced, or the user has edited it since
            if not about["existed"]:
                target.unlink(missing_ok=True)
            elif old.exists():
                old.replace(target)
        _remove_empty_folders(folder, list(map(Path, listed)))
        (folder / _LIST).unlink()
    shutil.rmtree(folder / _WORK, ignore_errors=True)


def _remove_empty_folders(folder: Path, paths: list[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            for above in path.parents[:-1]:
                (folder / above).rmdir()
