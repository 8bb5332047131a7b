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
XLSX_ROWS = 1_048_575  # the most that Excel allows below a header
_DRAFT = ".windahead-"  # how the name of a scratch folder starts
_CSV_DECIMALS = 6  # a watt, in MW
_FORMULA_START = r"^([=+\-@\t\r])"  # a spreadsheet runs text that starts like this
_CHECKPOINT = "[0-9a-f]" * 24 + ".???"  # matches the names of checkpoints, which are digests of what they belong to
_LOCK_WAIT = 120  # seconds, in which even a large import ends


def output_path(path: PathLike, *, folder: bool = False) -> Path:
    """Check, before any long work, that a result can go to `path`."""
    target = Path(path).expanduser().resolve()
    if target.exists() and target.is_dir() != folder:
        kind = "folder" if folder else "file"
        raise InputError(f"{path} exists and is not a {kind}. Give the name of a {kind} to write.", file=path)
    parent = next(above for above in target.parents if above.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        message = f"Cannot write {path}: {parent} is not a folder that you may write to. Choose another place."
        raise InputError(message, file=path)
    return target


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A temporary folder on the same disk as `folder`, so that files move out of it in one step."""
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
            _move_each_file(draft, target)
        else:
            with_data_on_disk(draft).replace(target)


def _move_each_file(draft: Path, target: Path) -> None:
    drafted = [file for file in draft.rglob("*") if file.is_file()]
    for file in drafted:
        place = target / file.relative_to(draft)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)


def with_data_on_disk(path: Path) -> Path:
    """The same path, once a file's content has left the system's cache for the disk."""
    if path.is_file():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    return path


def keep(table: pl.DataFrame, path: Path, metadata: dict[str, str] | None = None) -> None:
    """Write Parquet that will outlast a crash or a power cut once this returns. A full disk raises an OSError."""
    data = io.BytesIO()
    table.write_parquet(data, compression="lz4", metadata=metadata)
    new_folders = [folder for folder in path.parents if not folder.exists()]
    changed_folders = [path.parent] + [folder.parent for folder in new_folders]
    with staged(path) as draft:
        draft.write_bytes(data.getbuffer())
    sync_folders(changed_folders)


def sync_folders(folders: Iterable[Path]) -> None:
    """Put their lists of files on disk, so that a rename outlasts a power cut."""
    if os.name != "posix":  # Windows cannot open a folder
        return
    for folder in filter(Path.is_dir, folders):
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
    names = cs.enum().cast(pl.String)
    times = cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%:z")
    return table.with_columns(names, times)


def write_csv(table: pl.DataFrame, target: Path | io.BytesIO) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    guarded = spelled(table).with_columns(cs.string().str.replace(_FORMULA_START, "'$1"))
    guarded.write_csv(target, float_precision=_CSV_DECIMALS)


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Write Parquet, CSV or xlsx by the suffix."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        table.write_parquet(path, compression="lz4")
    elif suffix == ".csv":
        write_csv(table, path)
    else:
        _write_xlsx(table, path)


def _write_xlsx(table: pl.DataFrame, path: Path) -> None:
    """All text is written as text, never as a formula or a link."""
    if table.height > XLSX_ROWS:
        raise InputError(f"{table.height:,} rows do not fit in {path.name}. Write .parquet or .csv instead.")
    from xlsxwriter import Workbook  # slow to import

    with Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        spelled(table).write_excel(book, sheet, autofit=True, freeze_panes=(1, 0))


@contextmanager
def checkpoints_beside(result: Path | None) -> Iterator[Path | None]:
    """A folder for checkpoints, which outlives the block only if it is interrupted."""
    if result is None:
        yield None
        return
    folder = result.with_name(f"{result.name}.checkpoints")
    yield folder
    if folder.is_dir():
        _remove_checkpoints(folder)


def _remove_checkpoints(folder: Path) -> None:
    """Anyone else's files stay, and then so does the folder."""
    remove_drafts(folder)
    for file in folder.glob(_CHECKPOINT):
        file.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()


def write_json(values: Mapping[str, Any], path: Path) -> None:
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False, default=str) + "\n", encoding="utf-8")


def write_toml(keys: Mapping[str, Any], path: Path, comment: str = "") -> None:
    """For text, numbers, truth values and lists of them, which JSON and TOML spell alike."""
    lines = [f"# {comment}\n"] if comment else []
    for key, value in keys.items():
        lines.append(f"{key} = {json.dumps(value)}\n")
    path.write_text("".join(lines), encoding="utf-8")


def write_tables(tables: Mapping[str, pl.DataFrame], folder: Path) -> None:
    """Write each as CSV, under its name."""
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")


def also_written(table: Table, path: Path | None) -> Table:
    """The same table, once it has been written to `path`, if one is given."""
    if path:
        with staged(path) as draft:
            write_table(table, draft)
    return table


def digest(path: Path, size: int | None = None) -> str:
    """The SHA-256 of a file, or of its first `size` bytes."""
    with path.open("rb") as file:
        if size is not None:
            return hashlib.sha256(file.read(size)).hexdigest()
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock file `path`, which every user of its folder shares. It is there only while it is held."""
    from filelock import FileLock, Timeout

    handles: list[int] = []  # of the lock file, each time that it is acquired
    lock = FileLock(path, timeout=_LOCK_WAIT, mode=0o666, on_acquired=handles.append)
    try:
        lock.acquire()
        while _is_removed(handles[-1]):  # by its last holder while we waited, so it locks nothing
            lock.release()
            lock.acquire()
    except Timeout:
        message = f"Another windahead process is changing {path.parent}. Try again when it has finished."
        raise InputError(message, file=path.parent) from None
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        lock.release()


def _is_removed(handle: int) -> bool:
    return os.fstat(handle).st_nlink == 0
