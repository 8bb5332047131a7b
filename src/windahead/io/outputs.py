"""Where a result may be written: never among a fleet's tables, and only over an earlier result of its own kind.

An earlier result is told by its content, so it may have been copied, moved or written by another release.
"""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from windahead import files
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.io.cells import SUFFIXES
from windahead.io.folder import CONFIG, IMPORTS, SERVICE, table_files
from windahead.io.places import file_error
from windahead.io.schema import FARMS, SCHEMAS
from windahead.io.workbooks import read_workbook
from windahead.stored import INDEX

TABLE_SUFFIXES = (".parquet", ".csv", ".xlsx")
_COLUMNS = {  # that a table of each kind has, among others
    "forecasts": {"origin", "time", "unit", "level", "model", "mean_mw"},
    "scenarios": {"origin", "time", "unit", "level", "scenario", "power_mw"},
    "ramps": {"origin", "time", "unit", "rise", "fall"},
    "schedule": {"start", "end", "unit", "schedule_mw", "schedule_mwh", "mean_mw"},
    "warnings": {"kind", "unit", "start", "end", "chance", "at_stake_mw"},
    "notices": {"model", "kind", "unit", "sentence", "first_origin"},
    "lost_energy": {"unit", "outage_mwh", "curtailment_mwh"},
    "features": {"origin", "time", "farm", "lead_hours", "last_power"},
    "clusters": {"farm", "cluster", "capacity_mw", "membership"},
    "scores": {"model", "unit", "level", "lead_minutes", "rmse"},
    "attention": {"model", "unit", "kind", "weight"},
    "branches": {"model", "origin", "uncorrected_mw"},
    "components": {"model", "unit", "component", "variance_share"},
    "inputs": {"model", "unit", "input", "effect"},
    "costs": {"model", "unit", "schedule_cost"},
    "coverage": {"model", "level", "coverage80"},
    "differences": {"model", "rival", "rmse_gain"},
    "grid": {"model", "unit", "accuracy", "beyond_band"},
    "joint": {"model", "draws", "energy_score"},
    "ramp_scores": {"model", "direction", "brier"},
    "reliability": {"model", "probability", "at_or_below"},
    "claims": {"claim", "paper", "ours", "verdict"},
    "trials": {"trial"},
}
_KEYS = {"settings": {"windahead", "horizon", "models"}, "best": {"model", "settings", "until"}}  # of JSON files
_TITLES = {"report": b"Backtest of ", "check": b"Check of "}  # of pages
_START_BYTES = 1000  # of a page or a study, within which it says what it is
_LONGEST_HEADER_BYTES = 10_000


def file_for(path: PathLike, kind: str) -> Path:
    """Check, before any long work, that a result of some kind can go to `path`."""
    target = files.output_path(path)
    _refuse_within_fleet(target, is_folder=False)
    if not may_replace(target, kind):
        raise file_error(
            path, "exists, and is not an earlier result of this command. Give another name, or move it away."
        )
    return target


def table_for(path: PathLike | None, kind: str) -> Path | None:
    if path is not None and Path(path).suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(
            f"Cannot tell the format of {path}. End the name in one of {', '.join(TABLE_SUFFIXES)}.", file=path
        )
    return None if path is None else file_for(path, kind)


def folder_for(path: PathLike | None, names: Iterable[str]) -> Path | None:
    """For a folder that will get the files `names`, each named after its kind."""
    if path is None:
        return None
    target = files.output_path(path, folder=True)
    _refuse_within_fleet(target, is_folder=True)
    for name in names:
        file_for(Path(path, name), Path(name).stem)
    return target


@contextmanager
def staged_folder(folder: Path) -> Iterator[Path]:
    """A draft of a folder of results. None of it moves into place if any of it would replace someone else's file."""
    with files.staged(folder) as draft:
        yield draft
        folder_for(folder, [file.name for file in draft.iterdir()])


def _refuse_within_fleet(target: Path, is_folder: bool) -> None:
    """A file that only had a table's name would be read as part of the fleet."""
    tables = [schema.name for schema in SCHEMAS]
    for folder in target.parents:
        entry = Path(target.relative_to(folder).parts[0].strip().lower())
        is_inside = is_folder or folder != target.parent
        is_table = entry.stem in tables and (is_inside or entry.suffix in SUFFIXES)
        is_kept = entry.name == CONFIG or (is_inside and entry.name in (IMPORTS, SERVICE))
        if (is_table or is_kept) and table_files(folder, FARMS):
            raise file_error(
                target, f"is part of the fleet {folder}, which results never replace or join. Give another name."
            )


def may_replace(path: Path, kind: str) -> bool:
    """Whether nothing would be lost but an earlier result of this kind."""
    if not path.exists() or not path.stat().st_size:
        return True
    try:
        if kind in _COLUMNS:
            return _COLUMNS[kind] <= set(_headings(path))
        if kind == "rmse":  # its columns depend on the paper
            return _headings(path)[:2] in (["model", "farms"], ["model", "total"])
        if kind in _KEYS:
            return _KEYS[kind] <= set(json.loads(path.read_bytes()))
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        if kind in _TITLES:
            return b'<link rel="icon" href="data:,">\n<title>' + _TITLES[kind] in start.replace(b"\r", b"")
        if kind == "study":
            return b'"study_name":"windahead"' in start.replace(b" ", b"")
        if path.suffix == ".windahead" and start.startswith(b"PK"):  # even if it is damaged
            return True
        with zipfile.ZipFile(path) as model:
            return INDEX in model.namelist()
    except (ValueError, TypeError, IndexError, zipfile.BadZipFile, pl.exceptions.PolarsError):
        return False


def _headings(path: Path) -> list[str]:
    if path.suffix.lower() == ".xlsx":
        return list(next(iter(read_workbook(path).sheets.values())).row(0))
    with path.open("rb") as file:
        if path.suffix.lower() == ".parquet":
            return list(pl.read_parquet_schema(file))
        return re.findall(r"\w+", file.readline(_LONGEST_HEADER_BYTES).decode("latin-1"))
