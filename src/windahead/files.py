"""Writing results, so that a failure leaves either the old file or the new one."""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from windahead.errors import InputError

PathLike = str | os.PathLike[str]
TABLE_SUFFIXES = (".parquet", ".csv", ".xlsx")
XLSX_ROWS = 1_048_575
_DRAFT = ".windahead-"


def output_path(path: PathLike, *, folder: bool = False) -> Path:
    """Check, before any long work, that a result can go to `path`."""
    target = Path(path).expanduser().resolve()
    if target.exists() and target.is_dir() != folder:
        kind = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {kind}. Give the name of a {kind} to write.")
    parent = next(above for above in target.parents if above.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(f"Cannot write {path}: {parent} is not a folder that you may write to. Choose another place.")
    return target


def table_path(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}. End the name in one of {', '.join(TABLE_SUFFIXES)}.")
    return output_path(path)


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or a folder to, which moves to `target` only if the block succeeds.

    In a folder that exists already, each entry is replaced on its own and other entries stay.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(target if target.is_dir() else target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        if target.is_dir():
            for entry in draft.iterdir():
                place = target / entry.name
                if entry.is_dir() and place.is_dir():
                    place.replace(scratch / f"old-{entry.name}")
                entry.replace(place)
        else:
            with_data_on_disk(draft).replace(target)


def with_data_on_disk(path: Path) -> Path:
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return path


def keep(table: pl.DataFrame, path: Path) -> None:
    """Write Parquet that will outlast a crash or a power cut once this returns. A full disk raises an OSError."""
    table.write_parquet(data := io.BytesIO(), compression="lz4")
    folders = [path.parent, *(folder.parent for folder in path.parents if not folder.exists())]
    with staged(path) as draft:
        draft.write_bytes(data.getbuffer())
    for folder in folders if os.name == "posix" else ():
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def remove_drafts(folder: Path) -> None:
    """Clear away the scratch that a killed process left in a folder."""
    for scratch in folder.glob(f"{_DRAFT}*"):
        shutil.rmtree(scratch, ignore_errors=True)


def spelled(table: pl.DataFrame) -> pl.DataFrame:
    """With times in ISO 8601, and names as plain strings."""
    return table.with_columns(cs.enum().cast(pl.String), cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))


def write_csv(table: pl.DataFrame, target: Path | io.BytesIO) -> None:
    """No text can become a spreadsheet formula."""
    guarded = spelled(table).with_columns(cs.string().str.replace(r"^([=+\-@\t\r])", "'$1"))
    guarded.write_csv(target, float_precision=6)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write Parquet, CSV or xlsx by the suffix."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return table.write_parquet(path, compression="lz4")
    if suffix == ".csv":
        return write_csv(table, path)
    if table.height > XLSX_ROWS:
        raise InputError(f"{table.height:,} rows do not fit in {path.name}. Write .parquet or .csv instead.")
    from xlsxwriter import Workbook

    with Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        spelled(table).write_excel(book, sheet, autofit=True, freeze_panes=(1, 0))


@contextmanager
def checkpoints_beside(result: Path | None) -> Iterator[Path | None]:
    """A folder for checkpoints, which outlives the block only if it is interrupted."""
    folder = result and result.with_name(f"{result.name}.checkpoints")
    yield folder
    if folder and folder.is_dir():
        remove_drafts(folder)
        for file in folder.glob("[0-9a-f]" * 24 + ".???"):
            file.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()


def write_json(values: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False, default=str) + "\n", encoding="utf-8")


def write_toml(keys: Mapping[str, Any], path: Path, comment: str = "") -> None:
    lines = [f"# {comment}\n"] * bool(comment) + [f"{key} = {json.dumps(value)}\n" for key, value in keys.items()]
    path.write_text("".join(lines), encoding="utf-8")


def write_tables(tables: Mapping[str, pl.DataFrame], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")


def also_written(table: pl.DataFrame, path: Path | None) -> pl.DataFrame:
    if path:
        with staged(path) as draft:
            write_table(table, draft)
    return table


@contextmanager
def staged_together(folder: Path, paths: list[Path]) -> Iterator[Path]:
    """A folder in which to write `paths`. They then all move into `folder`; after any failure, none has."""
    if not folder.exists():
        with staged(folder) as draft:
            for path in paths:
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
            yield draft
        return
    with scratch_in(folder) as scratch, ExitStack() as undo:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        for path in paths:
            for side in (new, old):
                (side / path).parent.mkdir(parents=True, exist_ok=True)
        yield new
        for path in paths:
            with_data_on_disk(new / path)
            if (folder / path).exists():
                shutil.copy2(folder / path, old / path)
                undo.callback((old / path).replace, folder / path)
            else:
                if not (folder / path).parent.exists():
                    (folder / path).parent.mkdir()
                    undo.callback((folder / path).parent.rmdir)
                undo.callback((folder / path).unlink, missing_ok=True)
        for path in paths:
            (new / path).replace(folder / path)
        undo.pop_all()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other windahead processes from changing a folder. The lock is a file in the user's cache."""
    from filelock import FileLock, Timeout
    from platformdirs import user_cache_path

    name = hashlib.sha256(str(folder.resolve()).encode()).hexdigest()[:24]
    lock = FileLock(user_cache_path("windahead", ensure_exists=True) / f"{name}.lock")
    try:
        lock.acquire(timeout=30)
    except Timeout:
        raise InputError(f"Another windahead process is changing {folder}. Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()
