"""Someone else's forecasts, as one more model in a backtest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from windahead import arrays
from windahead.errors import InputError, typed
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import Troubles, timeline_of
from windahead.fleet.timeline import Timeline
from windahead.io.schema import RIVAL
from windahead.io.sheets import sheets_of
from windahead.io.tables import read_table
from windahead.products.table import Forecasts
from windahead.progress import log

# A file, a list of files, or a mapping from names to files and to Polars or pandas frames.
Rivals = Mapping[str, object] | Sequence[str | Path] | str | Path | None

_ALWAYS_KNOWN = 0  # the time of issue, in seconds since 1970, of a forecast that states none
_NOTABLE_GAPS = 0.001  # a rival that lacks a larger share of the forecasts gets a notice


def read_rivals(rivals: Rivals, fleet: Fleet, taken: list[str]) -> dict[str, Timeline]:
    """Read each rival's forecasts.

    Args:
        rivals: Tables of `time`, `farm`, `power_mw` and maybe `issued_at`, stamped like the fleet's measurements.
        fleet: The fleet that they forecast.
        taken: The names of the models, which no rival may have.
    """
    timelines = {}
    for name, source in _by_name(rivals).items():
        if name in taken:
            message = f"The rival '{name}' has the name of a model. Rename it."
            raise InputError(message, argument=typed("rivals"), value=name)
        timelines[name] = _read_rival(name, source, fleet)
    return timelines


def _by_name(rivals: Rivals) -> Mapping[str, object]:
    """A file is named by its stem, or by its whole path if another has the same stem."""
    if isinstance(rivals, Mapping):
        return rivals
    paths = [rivals] if isinstance(rivals, str | Path) else rivals or []
    stems = [Path(path).stem for path in paths]
    named = {}
    for stem, path in zip(stems, paths, strict=True):
        name = stem if stems.count(stem) == 1 else str(path)
        named[name] = path
    return named


def _read_rival(name: str, source: object, fleet: Fleet) -> Timeline:
    file = source if isinstance(source, str | Path) else None
    sheets = sheets_of(source, RIVAL, fleet.config.encoding)
    table = read_table(sheets, RIVAL, fleet.config, fleet.names)
    if not table.rows.height:
        message = f"{table.files[0]}, column power_mw: there are no forecasts in it."
        raise InputError(message, file=file, column="power_mw")

    table = table.moved(fleet.stamp_to_end)
    issued = table.issued
    if issued.has_nulls():
        log.warning(f"{name} has no issued_at, so it counts as known at every origin, though it may be older or newer.")
    troubles = Troubles()
    timeline = timeline_of(table, issued.fill_null(_ALWAYS_KNOWN).to_numpy(), fleet.farms, troubles, "Add issued_at.")
    if troubles.faults:
        raise InputError(troubles.faults[0].message, file=file)
    return timeline


def rival_run(name: str, timeline: Timeline, fleet: Fleet, reference: Forecasts) -> Forecasts:
    """The rival's latest forecast at each origin of `reference`, as means with no quantiles.

    `reference` is persistence. It fills the rival's gaps, so that all models face the same rows.
    """
    farms = np.arange(len(fleet.names))
    (shares,) = timeline.around(["power"], reference.origins[:, None], reference.times, farms)
    farms_mw = shares * fleet.capacity
    lacking = np.isnan(farms_mw).mean()
    if lacking == 1:
        message = f"{name} has no forecast for this span that was issued by its origin. Check its times."
        raise InputError(message, argument=typed("rivals"), value=name)
    if lacking > _NOTABLE_GAPS:
        log.warning(f"{name} lacks {lacking:.1%} of the forecasts, and persistence stands in for those.")

    run = replace(reference, model=name, values=np.full_like(reference.values, np.nan))
    run.mean[:] = reference.units.summed(arrays.fill(farms_mw, reference.mean[..., farms]))
    return replace(run, possible=run.mean)
