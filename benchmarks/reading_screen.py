"""How many real readings the screen sets aside, and why.

usage: run reading_screen FLEETS
"""

import sys
from pathlib import Path

import numpy as np
from measuring import show

from windahead import load_fleet
from windahead.fleet import screen, telegrams

KINDS = (screen.IMPOSSIBLE, telegrams.SPIKE, telegrams.LOST_LINK, telegrams.WRONG_UNIT, telegrams.ALL_AT_ONCE)


def row_of(folder: Path) -> dict[str, object]:
    """The share leaves out the impossible readings, which have always been gaps."""
    fleet = load_fleet(folder)
    readings = int(np.isfinite(fleet.measurements.column("power_mw")).sum())
    kinds = fleet.meters.set_aside["kind"]
    counts = {kind.capitalize(): int((kinds == kind).sum()) for kind in KINDS}
    share = (kinds != screen.IMPOSSIBLE).sum() / readings
    return {"Fleet": folder.name, "Readings": f"{readings:,}", **counts, "Share": f"{share:.4%}"}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    show([row_of(farms.parent) for farms in sorted(Path(sys.argv[1]).glob("*/farms.csv"))], "reading-screen")
