"""A fleet's history, fed to the service step by step as it once arrived."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError, typed
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.grid import on_one_grid
from windahead.io import outputs
from windahead.io.folder import CONFIG, SERVICE
from windahead.io.schema import MEASUREMENTS, OUTAGES, Schema
from windahead.io.stamps import Instant, instant
from windahead.io.tables import FILE, Table
from windahead.progress import log
from windahead.service.intake.received import as_stored
from windahead.service.intake.stamping import with_arrivals
from windahead.service.live import LiveFleet
from windahead.service.service import Service

_SEEN_HISTORY_REPLAYED = 3 * clock.DAY  # by default, when the models have seen everything
_STEPS_BEFORE_FIRST_ORIGIN = 2  # so that the copy has readings to start from
_SHORTEST_PAUSE = 0.001  # seconds between steps, in which other threads can take the lock


class Replay:
    """Writes what had arrived by `first` into `folder`, as a fleet of its own, and holds the rest up to `last`."""

    def __init__(self, source: LiveFleet, first: int, last: int, folder: Path):
        self.origins = range(first, last + 1, source.fleet.step)
        self._to_come: dict[Schema, pl.DataFrame] = {}
        for schema in source.rows.frames:
            rows = _in_order_of_arrival(source, schema)
            arrival = pl.col(_arrival_column(schema))
            self._to_come[schema] = rows.filter(arrival.is_between(first, last, closed="right"))
            _write_past(rows.filter(arrival <= first), source.names, folder / f"{schema.name}.parquet")
        files.write_table(source.farms, folder / "farms.parquet")
        _write_config(source, folder / CONFIG)

    @classmethod
    def of(cls, source: Path, copy: Path, cutoff: int, start: Instant | None, end: Instant | None) -> "Replay":
        """From `start` to `end`. By default, all after the models' `cutoff`, or the last days if that is nothing."""
        live = LiveFleet(source)
        fleet = live.fleet
        first, last = _span(fleet, cutoff, start, end)
        zone = fleet.timezone
        log.info(f"Replaying {fleet.name} from {clock.show(first, zone)} to {clock.show(last, zone)}.")
        return cls(live, first, last, copy)

    def drive(self, service: Service, pace: float | None) -> None:
        """Take `pace` seconds over each step, or as long as the work needs. With None, wait for each retraining too."""
        state = service.state
        for origin in self.origins:
            started = time.monotonic()
            with state.lock:
                if state.stopping.is_set():
                    return
                service.scheduler.advance(origin)
                for schema in self._to_come:
                    service.intake.store(schema, self._arriving(schema, origin))
                service.scheduler.issue_due(at_once=True)
            service.scheduler.prepare_next()
            if pace is None:
                service.retrainer.start_if_due(wait=True)
            else:
                time_left = pace - (time.monotonic() - started)
                state.stopping.wait(max(time_left, _SHORTEST_PAUSE))
        log.info("The replay has reached its end.")

    def _arriving(self, schema: Schema, origin: int) -> Table:
        """The rows that arrived in the step up to `origin`."""
        rows = self._to_come[schema]
        bounds = np.array([origin - self.origins.step, origin])
        first, end = rows[_arrival_column(schema)].search_sorted(bounds, "right")
        return Table(["The history"], rows[first:end])


@contextmanager
def replay_folder(source: Path, out: PathLike | None) -> Iterator[Path]:
    """An empty folder for the copy of a fleet: `out`, or one that goes when the block ends."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="windahead-replay-", ignore_cleanup_errors=True) as scratch:
            copy = Path(scratch, f"{source.resolve().name} (replay)")
            copy.mkdir()
            yield copy
        return
    copy = files.output_path(out, folder=True)
    if copy.exists() and any(copy.iterdir()):
        raise InputError(f"{out} is not empty. Give a new folder for the replay.", file=out, argument=typed("out"))
    outputs.folder_for(copy, [])
    copy.mkdir(parents=True, exist_ok=True)
    yield copy
    log.info(f"The replay's forecasts are in {Path(out, SERVICE, 'forecasts')}.")


def _span(fleet: Fleet, cutoff: int, start: Instant | None, end: Instant | None) -> tuple[int, int]:
    """The first and the last origin."""
    zone = fleet.timezone
    stamps = fleet.stamps()
    last = fleet.latest_origin()
    if end:
        last = min(last, fleet.grid.floor(instant(end, zone, typed("end"))))

    earliest_stamp = stamps[min(len(stamps) - 1, _STEPS_BEFORE_FIRST_ORIGIN)]
    earliest = int(earliest_stamp) + fleet.config.measurement_delay
    if start:
        first = fleet.grid.floor(instant(start, zone, typed("start")))
    else:
        usual = cutoff if cutoff < last else last - _SEEN_HISTORY_REPLAYED
        first = fleet.grid.floor(max(usual, earliest))

    if not earliest - fleet.step < first <= last:
        readings = f"{clock.show(stamps[0], zone)} to {clock.show(stamps[-1], zone)}"
        advice = f"Check {typed('start')} and {typed('end')}."
        raise InputError(f"There is nothing to replay. The readings run from {readings}. {advice}")
    return first, last


def _arrival_column(schema: Schema) -> str:
    return "announced_at" if schema is OUTAGES else "received_at"


def _in_order_of_arrival(source: LiveFleet, schema: Schema) -> pl.DataFrame:
    """A table's rows as if from one file, with readings on the fleet's grid."""
    rows = source.rows.frames[schema]
    readings = source.rows.table(schema) if schema is MEASUREMENTS else None
    if readings:
        _, on_grid, _ = on_one_grid(readings, source.names, source.config)
        rows = on_grid.moved(-source.fleet.stamp_to_end).rows
    if schema is not OUTAGES:
        rows = with_arrivals(Table([], rows), schema, source)
    rows = rows.with_columns(pl.lit(0, pl.Int32).alias(FILE))
    return rows.sort(_arrival_column(schema), maintain_order=True)


def _write_past(rows: pl.DataFrame, farms: list[str], path: Path) -> None:
    if rows.is_empty():
        return
    if "issued_at" in rows.columns and rows["issued_at"].has_nulls():  # a file has it for all rows, or for none
        rows = rows.drop("issued_at")
    files.write_table(as_stored(rows, farms), path)


def _write_config(source: LiveFleet, path: Path) -> None:
    keys = {
        "timezone": source.fleet.timezone,
        "stamps": source.config.stamps,
        "simulated": source.config.simulated,
        "step": clock.spell(source.fleet.step),
        "measurement_delay": clock.spell(source.config.measurement_delay),
    }
    files.write_toml(keys, path)
