"""Someone else's forecasts, as one more model in a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from windahead import arrays
from windahead.errors import InputError
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import Troubles, timeline_of
from windahead.fleet.timeline import Timeline
from windahead.io.schema import RIVAL
from windahead.io.sheets import sheets_of
from windahead.io.tables import read_table
from windahead.products.table import Forecasts
from windahead.progress import log

Rivals = Mapping[str, Any] | Sequence[str | Path] | str | Path | None  # files, or files and frames by name


def read_rivals(rivals: Rivals, fleet: Fleet, taken: list[str]) -> dict[str, Timeline]:
    """Tables of `time`, `farm`, `power_mw` and maybe `issued_at`, stamped like the fleet's measurements."""
    if not isinstance(rivals, Mapping):
        paths = [rivals] if isinstance(rivals, str | Path) else rivals or []
        names = [Path(path).stem for path in paths]
        rivals = {name if names.count(name) == 1 else str(path): path for name, path in zip(names, paths, strict=True)}
    timelines = {}
    for name, source in rivals.items():
        if name in taken:
            raise InputError(f"The rival '{name}' has the name of a model. Rename it.")
        table = read_table(sheets_of(source, RIVAL, fleet.config.encoding), RIVAL, fleet.config, fleet.names)
        if not table.rows.height:
            raise InputError(f"{table.files[0]}, column power_mw: there are no forecasts in it.")
        table = table.moved(fleet.stamp_to_end)
        issued = table.issued
        if issued.has_nulls():
            log.warning(
                f"{name} has no issued_at, so it counts as known at every origin, though it may be older or newer."
            )
        troubles = Troubles()
        timelines[name] = timeline_of(table, issued.fill_null(0).to_numpy(), fleet.farms, troubles, "Add issued_at.")
        if troubles.faults:
            raise InputError(troubles.faults[0].message)
    return timelines


def rival_run(name: str, timeline: Timeline, fleet: Fleet, reference: Forecasts) -> Forecasts:
    """The rival's latest forecast at each origin. Persistence fills its gaps, so that all models face the same rows."""
    farms = np.arange(len(fleet.names))
    mw = timeline.around(["power"], reference.origins[:, None], reference.times, farms)[0] * fleet.capacity
    if (lacking := np.isnan(mw).mean()) == 1:
        raise InputError(f"{name} has no forecast for this span that was issued by its origin. Check its times.")
    if lacking > 0.001:
        log.warning(f"{name} lacks {lacking:.1%} of the forecasts, and persistence stands in for those.")
    values = np.full_like(reference.values, np.nan)
    values[0] = reference.units.summed(arrays.fill(mw, reference.values[0][..., farms]))
    return replace(reference, model=name, values=values, possible=values[0])
