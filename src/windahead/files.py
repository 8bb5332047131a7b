"""Writing results, so that a failure leaves either the old file or the new one."""

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import polars.selectors as cs

from windahead.errors import InputError

PathLike = str | os.PathLike[str]
Table = TypeVar("Table", bound=pl.DataFrame)
XLSX_ROWS = 1_048_575
_DRAFT = ".windahead-"
_LOCK_WAIT = 120  # seconds, in which even a large import ends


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


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=folder, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path to write a file or a folder to, which moves to `target` only if the block succeeds.

    In a folder that exists already, each file is replaced on its own and other files stay.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(target if target.is_dir() else target.parent) as scratch:
        draft = scratch / target.name
        yield draft
        if target.is_dir():
            for file in [file for file in draft.rglob("*") if file.is_file()]:
                place = target / file.relative_to(draft)
                place.parent.mkdir(parents=True, exist_ok=True)
                file.replace(place)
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
    sync_folders(folders)


def sync_folders(folders: Iterable[Path]) -> None:
    """Put their lists of files on disk, so that a rename outlasts a power cut."""
    for folder in filter(Path.is_dir, folders) if os.name == "posix" else ():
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


def also_written(table: Table, path: Path | None) -> Table:
    if path:
        with staged(path) as draft:
            write_table(table, draft)
    return table


def digest(path: Path, size: int | None = None) -> str:
    """Of a file, or of its first `size` bytes."""
    with path.open("rb") as file:
        if size is not None:
            return hashlib.sha256(file.read(size)).hexdigest()
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path`, which every user of its folder shares. It is there only while it is held."""
    from filelock import FileLock, Timeout

    handles: list[int] = []
    lock = FileLock(path, timeout=_LOCK_WAIT, mode=0o666, on_acquired=handles.append)
    try:
        lock.acquire()
        while not os.fstat(handles[-1]).st_nlink:  # its last holder removed it while we waited, so it locks nothing
            lock.release()
            lock.acquire()
    except Timeout:
        raise InputError(
            f"Another windahead process is changing {path.parent}. Try again when it has finished."
        ) from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()
