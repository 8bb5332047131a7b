"""Fleet folders of format 1, which merged all imports into one file for each table, become ledgers.

Each of those files becomes one import. It is a single change of the journal, so a kill leaves format 1 as it was.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.io import steps
from windahead.io.exports.options import Options
from windahead.io.exports.outages import OUTAGE
from windahead.io.folder import imported_path
from windahead.io.ledger import facts, merge
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Entry, SavedOptions
from windahead.io.ledger.parts import describe
from windahead.io.ledger.state import FORMAT_1_OPTIONS
from windahead.io.places import file_error
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER

_TURBINES = Path("turbines.parquet")
_RECENTLY = 14 * clock.DAY  # a step that has held for most of this long is the fleet's, and no passing thinning


def migrate(draft: Draft) -> None:
    draft.ledger.format_1_options = _saved_options(draft.folder / FORMAT_1_OPTIONS)
    draft.put(FORMAT_1_OPTIONS, None)
    readings = draft.imported(MEASUREMENTS.name)
    if readings is not None:
        _carry_measurements(draft, readings)
    weather = draft.imported(WEATHER.name)
    if weather is not None:
        _carry(draft, WEATHER.name, imported_path(WEATHER.name), weather)
    outages = draft.imported(OUTAGES.name)
    if outages is not None:
        outages = outages.with_columns(unavailable_mw=pl.lit(None, pl.Float32), kind=pl.lit(OUTAGE))
        _carry(draft, OUTAGES.name, imported_path(OUTAGES.name), outages)
    merge.merge_all(draft)
    draft.commit()


def _saved_options(path: Path) -> list[SavedOptions]:
    try:
        saved = json.loads(path.read_bytes()) if path.is_file() else []
        carried = []
        for layout in saved:
            for name in layout["files"]:
                options = Options(**layout["choices"]).lasting()
                carried.append(SavedOptions(headings=layout["headings"], name=name, folder=None, options=options))
        return carried
    except (ValueError, KeyError, TypeError):
        raise file_error(path, "is damaged. Delete it, and give the options again.") from None


def _carry_measurements(draft: Draft, readings: pl.DataFrame) -> None:
    """Format 1 stamped readings as fleet.toml says, and turbines' at their end. It kept no intervals."""
    readings = _with_intervals(readings, draft.config.stamps, draft.config.step)
    facts.state_grid(draft, [], readings, draft.config.step)
    by_turbine = draft.table(_TURBINES)
    if by_turbine is not None and {"time", "farm", "turbine", "power_mw"} <= set(by_turbine.columns):
        _carry(draft, MEASUREMENTS.name, _TURBINES, _with_intervals(by_turbine, "end", draft.ledger.step))
        draft.put(_TURBINES, None)
        # Sums that the turbines give again are left to them, so that they follow a corrected capacity. Any other
        # reading stays as it was, since a farm's own export may have corrected it.
        sums = merge.merged_rows(draft, MEASUREMENTS.name, merge.Scope())
        if sums is not None:
            both = readings.join(sums.select("time", "farm", summed="power_mw"), on=["time", "farm"], how="left")
            is_sum = ~merge.differ("power_mw", "summed") & pl.col("available_mw").is_not_null()
            if "received_at" in readings.columns:
                is_sum &= pl.col("received_at").is_null()
            readings = both.filter(~is_sum.fill_null(False)).drop("summed")
    if readings.height:
        _carry(draft, MEASUREMENTS.name, imported_path(MEASUREMENTS.name), readings)


def _with_intervals(rows: pl.DataFrame, stamps: str, step: int | None) -> pl.DataFrame:
    times = rows["time"].to_numpy()
    recent_gaps = np.diff(steps.distinct_times(times[times > times.max() - _RECENTLY]))
    if step is None and len(recent_gaps) and times.max() - times.min() > _RECENTLY:
        step = steps.commonest(recent_gaps)
    lengths = steps.intervals(times, (rows["farm"].rank("dense") - 1).to_numpy(), stamps, step)
    lengths = np.where(lengths > 0, lengths, clock.HOUR).astype(np.int32)  # a single reading does not show its own
    ends = times + lengths if stamps == "start" else times
    return rows.with_columns(time=ends, interval=lengths)


def _carry(draft: Draft, table: str, path: Path, rows: pl.DataFrame) -> None:
    number = len(draft.ledger.entries) + 1
    source = draft.folder / path
    part = describe(f"{number}-1", table, source, files.digest(source), rows)
    draft.put(part.file, rows)
    entry = Entry(
        number=number, imported_at=part.saved_at, table=table, options="(all imports before the ledger)", parts=[part]
    )
    draft.ledger.entries.append(entry)
