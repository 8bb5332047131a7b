"""The scores of archived forecasts, against the readings so far."""

import threading
import zlib
from bisect import bisect_left
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock, files
from windahead.evaluation.losses import lost_energy
from windahead.evaluation.scores import Sums, Thresholds, score_table, tally
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.names import positions
from windahead.models.persistence import Persistence
from windahead.products.distributions import Aggregator
from windahead.products.percents import column_name
from windahead.service.archive import ForecastArchive
from windahead.service.deployment import Deployment
from windahead.service.failures import Failures
from windahead.service.issued import ReadyModel
from windahead.service.state import ServiceState

SCORED_DAYS = 7  # how far back scores.csv and the page reach, and so the tallies that are kept
_BLOCK = 6 * clock.HOUR  # origins that are tallied together, and again only when their readings change


class Scoring:
    """Scores on request, and those of the last days kept up to date in `recent` and in the file `path`."""

    def __init__(self, state: ServiceState, failures: Failures, path: Path):
        self.recent: dict[str, pl.DataFrame] = {}  # by deployment
        self._state = state
        self._failures = failures
        self._path = path
        self._tallies = {name: _Tallies(deployment.archive) for name, deployment in state.deployments.items()}
        self._tallying = threading.Lock()
        self._recent_basis: object = None

    def of(self, deployment: Deployment, days: int) -> pl.DataFrame | None:
        """The scores of the forecasts issued in the last `days`, or None if none has met a reading yet."""
        latest = deployment.latest
        if latest is None:
            return None
        first = latest.origin - days * clock.DAY
        with self._tallying:
            return self._tallies[deployment.name].scores(self._state.fleet, latest.ready, first, latest.origin)

    def lost_energy(self, deployment: Deployment, days: int) -> pl.DataFrame | None:
        """The energy lost in the last `days` up to the latest origin, or None before the first forecast."""
        latest = deployment.latest
        if latest is None:
            return None
        fleet = self._state.fleet
        times = np.arange(latest.origin, latest.origin - days * clock.DAY, -fleet.step)[::-1]
        possible_mw = _archived_possible(deployment.archive, fleet, times)
        table = lost_energy(fleet, latest.ready.units, times, possible_mw, END_OF_TIME)
        return fleet.labelled(table.with_columns(model=pl.lit(deployment.name)))

    def update(self) -> None:
        """Score again if a reading has come or a forecast has gone out."""
        deployments = self._state.deployments
        last_origins = [deployment.last_archived for deployment in deployments.values()]
        basis = (id(self._state.fleet.measurements), last_origins)
        if basis == self._recent_basis:
            return
        with self._failures.attempt("Scoring"):
            tables = {name: self.of(deployment, SCORED_DAYS) for name, deployment in deployments.items()}
            self.recent = {name: table for name, table in tables.items() if table is not None}
            self._recent_basis = basis
            if self.recent:
                files.also_written(pl.concat(self.recent.values()), self._path)


def _archived_possible(
    archive: ForecastArchive, fleet: Fleet, times: Int[np.ndarray, " time"]
) -> Float[np.ndarray, "time farm"]:
    """The farms' `possible_mw` from the last forecast before each time. Only times with a declaration need it."""
    possible_mw = np.full((len(times), len(fleet.names)), np.nan, np.float32)
    if not fleet.meters.declares:
        return possible_mw
    plant, is_curtailed = fleet.meters.declared(END_OF_TIME, times, np.arange(len(fleet.names)))
    origins = archive.origins(int(times[0]) - clock.DAY, int(times[-1]))
    for place in np.flatnonzero((is_curtailed | (plant.most < plant.built)).any(1)):
        earlier = bisect_left(origins, times[place])
        if earlier:
            is_at_time = pl.col("time").dt.epoch("s") == times[place]
            rows = archive.read(origins[earlier - 1]).filter(is_at_time, level="farm")
            with_gap = np.append(rows["possible_mw"].to_numpy(), np.nan)
            possible_mw[place] = with_gap[positions(fleet.names, rows["unit"].to_list())]
    return possible_mw


class _BlockTally(NamedTuple):
    basis: tuple[list[int], int]  # the origins, and a checksum of their readings
    sums: Sums | None


class _Tallies:
    """The sums behind one archive's scores, kept by block of origins."""

    def __init__(self, archive: ForecastArchive):
        self._archive = archive
        self._blocks: dict[int, _BlockTally] = {}

    def scores(self, fleet: Fleet, ready: ReadyModel, first: int, last: int) -> pl.DataFrame | None:
        """Of the forecasts from `first` to `last` that have the units and horizon of `ready`."""
        offsets = np.arange(1, ready.model.horizon + 1) * fleet.step
        archived = self._archive.origins(max(first, 0), last)
        scored = []
        for block, origins in groupby(archived, lambda origin: origin // _BLOCK):
            sums = self._block_sums(block, np.array(list(origins)), offsets, fleet, ready.aggregator)
            if sums and sums["n"].any():
                scored.append(sums)
        self._forget_before(last - SCORED_DAYS * clock.DAY)
        if not scored:
            return None
        return fleet.labelled(score_table(self._archive.folder.name, ready.units, offsets, scored))

    def _forget_before(self, instant: int) -> None:
        for block in list(self._blocks):
            block_end = (block + 1) * _BLOCK
            if block_end < instant:
                del self._blocks[block]

    def _block_sums(
        self,
        block: int,
        origins: Int[np.ndarray, " origin"],
        offsets: Int[np.ndarray, " lead"],
        fleet: Fleet,
        aggregator: Aggregator,
    ) -> Sums | None:
        actual_mw = fleet.actual_mw(origins[:, None] + offsets)
        basis = (origins.tolist(), zlib.crc32(actual_mw.tobytes()))
        if block not in self._blocks or self._blocks[block].basis != basis:
            self._blocks[block] = _BlockTally(basis, self._tally(origins, actual_mw, fleet, aggregator))
        return self._blocks[block].sums

    def _tally(
        self,
        origins: Int[np.ndarray, " origin"],
        actual_mw: Float[np.ndarray, "origin lead farm"],
        fleet: Fleet,
        aggregator: Aggregator,
    ) -> Sums | None:
        units = aggregator.units
        _, horizon, _ = actual_mw.shape
        tables = [self._archive.read(int(origin)) for origin in origins]
        is_alike = np.array([table["unit"].to_list() == units.names * horizon for table in tables])
        if not is_alike.any():
            return None
        origins = origins[is_alike]
        tables = [table for table, alike in zip(tables, is_alike, strict=True) if alike]

        outputs = ["possible_mw", "mean_mw", *map(column_name, aggregator.percents)]
        values = np.stack([table[outputs].to_numpy().T for table in tables], axis=1)
        values = values.reshape(len(outputs), len(origins), horizon, len(units.names))
        issued = aggregator.forecasts("", origins, values)

        leads = issued.offsets[:, None] // fleet.step
        persistence = Persistence(usual=np.nan).predict(fleet.as_of(origins), leads)
        reference_mw = units.summed(persistence.mean.swapaxes(0, 1) * fleet.capacity)
        return tally(issued, actual_mw[is_alike], reference_mw, Thresholds())
