"""A fleet's history, fed to the service step by step as it once arrived."""

import time
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.fleet.grid import on_one_grid
from windahead.io.schema import MEASUREMENTS, OUTAGES, Schema
from windahead.io.tables import FILE, Table
from windahead.progress import log
from windahead.service import receipts
from windahead.service.live import LiveFleet
from windahead.service.loop import Service


class Replay:
    """Writes what had arrived by `first` into `folder`, as a fleet of its own, and holds the rest up to `last`."""

    def __init__(self, source: LiveFleet, first: int, last: int, folder: Path):
        self.origins, self._later = range(first, last + 1, source.fleet.step), dict[Schema, pl.DataFrame]()
        for schema, rows in source.rows.items():
            if schema is MEASUREMENTS and (table := source.table(schema)):
                rows = on_one_grid(table, source.names, source.config)[1].moved(-source.fleet.stamp_to_end).rows
            rows = rows if schema is OUTAGES else receipts.with_arrivals(Table([], rows), schema, source)
            rows = rows.with_columns(pl.lit(0, pl.Int32).alias(FILE)).sort(_arrival(schema), maintain_order=True)
            self._later[schema] = rows.filter(pl.col(_arrival(schema)).is_between(first, last, "right"))
            if (past := rows.filter(pl.col(_arrival(schema)) <= first)).height:
                past = past.drop(column.name for column in past if column.name == "issued_at" and column.has_nulls())
                files.write_table(receipts.as_stored(past, source.names), folder / f"{schema.name}.parquet")
        files.write_table(source.farms, folder / "farms.parquet")
        keys = {"timezone": source.fleet.timezone, "stamps": source.config.stamps, "simulated": source.config.simulated}
        keys |= {
            "step": clock.spell(source.fleet.step),
            "measurement_delay": clock.spell(source.config.measurement_delay),
        }
        files.write_toml(keys, folder / "fleet.toml")

    def drive(self, service: Service, pace: float | None) -> None:
        """Take `pace` seconds over each step, or as long as the work needs. With None, wait for each retraining too."""
        for origin in self.origins:
            started = time.monotonic()
            with service.lock:
                if service.stopping.is_set():
                    return
                service.advance(origin)
                for schema, rows in self._later.items():
                    bounds = np.array([origin - self.origins.step, origin])
                    first, end = rows[_arrival(schema)].search_sorted(bounds, "right")
                    service.store(schema, Table(["The history"], rows[first:end]))
                service.tick(at_once=True)
            service.tidy()
            if pace is None:
                service.retrainer.start_if_due(wait=True)
            else:
                service.stopping.wait(max(pace - (time.monotonic() - started), 0.001))
        log.info("The replay has reached its end.")


def _arrival(schema: Schema) -> str:
    return "announced_at" if schema is OUTAGES else "received_at"
