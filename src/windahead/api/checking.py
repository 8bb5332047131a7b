"""Checking a fleet's data."""

from windahead.evaluation.health import Health, examine
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.io import outputs
from windahead.report.check import write_check_page


def check(fleet: FleetLike, *, out: PathLike | None = None) -> Health:
    """Look for gaps, bad meters, wrong units and shifted weather.

    Args:
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`. It may have faults that stop training.
        out: An HTML file for the findings, with charts of each farm's coverage and power curve.

    Returns:
        The findings, each with what training does about it. Its `ok` is False if training would refuse the fleet.
    """
    path = None if out is None else outputs.file_for(out, "check")
    health = examine(load_fleet(fleet, strict=False))
    if path:
        write_check_page(health, path)
    return health
