"""Importing people's files into a fleet folder, and looking after its imports."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from windahead import files
from windahead.errors import validated
from windahead.files import PathLike
from windahead.fleet.load import bring_up_to_date, fleet_folder
from windahead.io.exports.options import Options
from windahead.io.ledger import amending
from windahead.io.ledger.importing import Imported, import_exports


def import_files(paths: PathLike | Sequence[PathLike], into: PathLike, **options: Any) -> Imported:
    """Read files, or folders of them, into the fleet folder `into`, which is made if need be.

    The options are those of `windahead import`, with underscores: `power="Active power", unit="kW", day_first=True`.
    They are saved with the fleet, and files of the same layout then need none. Whatever the files leave open raises
    an InputError that asks for it, and nothing is stored.
    """
    given = validated(Options, {name: value for name, value in options.items() if value not in (None, [])}, "import")
    asked = [Path(path).expanduser() for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    command = f"{shlex.join(['windahead', 'import', *map(str, asked), '--into', str(into)])} {given.as_typed()}".strip()
    return import_exports(asked, files.output_path(into, folder=True), given, command)


def imports(fleet: PathLike, *, undo: int | None = None) -> pl.DataFrame:
    """A fleet's imports, a row for each, oldest first. With `undo`, the import of that number is first taken back.

    The columns are number, imported_at, table, status, files, farms, rows, first, last and options.
    """
    folder = fleet_folder(fleet)
    if undo is None:
        bring_up_to_date(folder, migrate=True)
    else:
        amending.undo(folder, undo)
    return amending.listing(folder)


def rename(fleet: PathLike, old: str, new: str) -> None:
    """Give a farm a new name. Its history follows, and so do later files that still use the old name."""
    amending.rename(fleet_folder(fleet), old, new)
