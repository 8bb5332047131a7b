"""Where things are in a fleet folder."""

from pathlib import Path

import polars as pl

from windahead.io.cells import SUFFIXES
from windahead.io.config import FleetConfig, read_config
from windahead.io.schema import FARMS, Schema
from windahead.io.sheets import Sheet, read_sheets
from windahead.io.tables import FARM_TYPES, read_farms

CONFIG = "fleet.toml"
IMPORTS = "imports"  # the ledger's folder
IMPORTED = "imported.parquet"  # in a table's folder: the merge of its imports
SERVICE = "service"


def config_path(folder: Path) -> Path:
    """The folder's fleet.toml in any letter case, or where it would be."""
    return next((entry for entry in folder.glob("*") if entry.name.lower() == CONFIG), folder / CONFIG)


def folder_config(folder: Path) -> FleetConfig:
    path = config_path(folder)
    return read_config(path) if path.exists() else FleetConfig()


def table_files(folder: Path, schema: Schema) -> list[Path]:
    """A table's files, without the hidden and lock files that other programs leave."""
    entries = [entry for entry in folder.glob("*") if entry.stem.strip().lower() == schema.name]
    files: list[Path] = []
    for entry in entries:
        files += entry.rglob("*") if entry.is_dir() else [entry]
    return [
        file
        for file in sorted(files)
        if file.is_file()
        and file.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]


def imported_path(table: str) -> Path:
    """Within the fleet folder."""
    return Path(table, IMPORTED)


def own_sheets(folder: Path, schema: Schema, config: FleetConfig, since: int | None = None) -> list[Sheet]:
    """What a table holds apart from imports: the user's own files, posted rows and fetched weather."""
    own = [file for file in table_files(folder, schema) if file != folder / imported_path(schema.name)]
    return [sheet for file in own for sheet in read_sheets(file, schema, config.encoding, since)]


def listed_farms(folder: Path, config: FleetConfig) -> pl.DataFrame:
    """The farms table, with a row for each farm and `valid_from`. It may be empty."""
    return farms_in(own_sheets(folder, FARMS, config), config)


def farms_in(sheets: list[Sheet], config: FleetConfig) -> pl.DataFrame:
    """As `read_farms`, but there may be none."""
    sheets = [sheet for sheet in sheets if sheet.rows.height]
    if sheets:
        return read_farms(sheets, config)
    return pl.DataFrame(schema=FARM_TYPES)
