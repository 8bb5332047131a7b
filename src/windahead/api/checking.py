"""Checking a fleet's data."""

from windahead import files
from windahead.evaluation.health import Health, examine
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.io import outputs


def check(fleet: FleetLike, *, out: PathLike | None = None) -> Health:
    """Look for gaps, bad meters, wrong units and shifted weather. With `out`, write the findings as an HTML page."""
    path, health = None if out is None else outputs.file_for(out, "check"), examine(load_fleet(fleet, strict=False))
    if path:
        from windahead.report.check import check_page

        with files.staged(path) as draft:
            draft.write_text(check_page(health), encoding="utf-8")
    return health
