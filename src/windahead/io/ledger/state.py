"""Whether a fleet folder can be read as it is. Every load asks, so this imports little and reads only small files."""

import json
from pathlib import Path
from typing import Any

from windahead.io.config import FleetConfig
from windahead.io.folder import IMPORTS, folder_config, imported_path, listed_farms
from windahead.io.ledger import journal
from windahead.io.ledger.capacities import by_farm
from windahead.io.places import file_error
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER

LEDGER = Path(IMPORTS, "ledger.json")
BASIS = Path(IMPORTS, "merged.json")  # the settings and capacities that the merged tables were made with
FORMAT_1_OPTIONS = Path("imports.json")
MERGED_TABLES = (MEASUREMENTS.name, WEATHER.name, OUTAGES.name)


def is_format_1(folder: Path) -> bool:
    """Whether it has imports from before the ledger."""
    if (folder / LEDGER).exists():
        return False
    if any((folder / IMPORTS).glob("rows/*.parquet")) and not journal.is_half_done(folder):
        raise file_error(folder / LEDGER, "is missing, though the fleet has imports. Restore it from a backup.")
    return any((folder / path).is_file() for path in (FORMAT_1_OPTIONS, *map(imported_path, MERGED_TABLES)))


def is_stale(folder: Path) -> bool:
    """Whether a merged table is lost, or the user has edited something that it rests on."""
    if not (folder / LEDGER).is_file():  # format 1 is read as it is, unless a stated step asks for its readings on it
        return is_format_1(folder) and folder_config(folder).step is not None
    basis = read_basis(folder)
    config = folder_config(folder)
    if basis is None or basis["settings"] != settings_of(config, basis["settings"]["step"]):
        return True
    if not all((folder / imported_path(table)).is_file() for table in basis["tables"]):
        return True
    if not basis["capacities"]:
        return False
    capacities = {farm: capacity.basis for farm, capacity in by_farm(listed_farms(folder, config)).items()}
    return any(capacities.get(farm, mw) != mw for farm, mw in basis["capacities"].items())


def settings_of(config: FleetConfig, last_step: int | None) -> dict[str, Any]:
    return config.model_dump(include={"stamps", "measurement_delay", "renamed"}) | {"step": config.step or last_step}


def read_basis(folder: Path) -> dict[str, Any] | None:
    try:
        return json.loads((folder / BASIS).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
