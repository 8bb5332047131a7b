"""Every forecast that a model has issued, as a Parquet file for each origin, and the scores of recent ones."""

import zlib
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.evaluation.scores import Sums, Thresholds, score_table, tally
from windahead.fleet.fleet import Fleet
from windahead.models.persistence import Persistence
from windahead.products.distributions import Aggregator
from windahead.products.percents import column_name

_NAME = "%Y-%m-%dT%H%M%SZ"
SCORED_DAYS = 7  # whose tallies are kept
_SCORED_TOGETHER = 6 * clock.HOUR


class Archive:
    """A file is written once, and never changed."""

    def __init__(self, folder: Path):
        self.folder = folder
        self._tallies: dict[int, tuple[object, Sums | None]] = {}
        for day in self._days()[-2:]:
            files.remove_drafts(day)

    def _days(self) -> list[Path]:
        return sorted(self.folder.glob("????-??-??"))

    def path(self, origin: int) -> Path:
        name = datetime.fromtimestamp(origin, UTC).strftime(_NAME)
        return self.folder / name[:10] / f"{name}.parquet"

    def add(self, origin: int, table: pl.DataFrame) -> None:
        if not self.path(origin).exists():
            files.keep(table, self.path(origin))

    def read(self, origin: int) -> pl.DataFrame:
        return pl.read_parquet(self.path(origin), glob=False)

    def origins(self, first: int, last: int) -> list[int]:
        first_day, last_day = self.path(first).parent, self.path(last).parent
        days = [day for day in self._days() if first_day <= day <= last_day]
        return [origin for day in days for origin in _origins_in(day) if first <= origin <= last]

    def latest(self) -> int | None:
        return next((origins[-1] for day in reversed(self._days()) if (origins := _origins_in(day))), None)

    def scores(self, fleet: Fleet, summary: Aggregator, horizon: int, first: int, last: int) -> pl.DataFrame | None:
        """Of the forecasts from `first` to `last` that have today's units and horizon, against the readings so far."""
        offsets, tallies = np.arange(1, horizon + 1) * fleet.step, []
        for block, found in groupby(self.origins(max(first, 0), last), lambda origin: origin // _SCORED_TOGETHER):
            origins = np.array(list(found))
            actual = fleet.actual_mw(origins[:, None] + offsets)
            basis = (origins.tolist(), zlib.crc32(actual.tobytes()))
            if self._tallies.get(block, [None])[0] != basis:
                self._tallies[block] = basis, self._tally(fleet, summary, origins, actual)
            tallies.append(self._tallies[block][1])
        for block in [
            block for block in self._tallies if (block + 1) * _SCORED_TOGETHER < last - SCORED_DAYS * clock.DAY
        ]:
            del self._tallies[block]
        scored = [sums for sums in tallies if sums and sums["n"].any()]
        return fleet.labelled(score_table(self.folder.name, summary.units, offsets, scored)) if scored else None

    def _tally(self, fleet: Fleet, summary: Aggregator, origins: np.ndarray, actual: np.ndarray) -> Sums | None:
        units, tables = summary.units, [self.read(int(origin)) for origin in origins]
        alike = np.array([table["unit"].to_list() == units.names * actual.shape[1] for table in tables])
        if not alike.any():
            return None
        columns = ["possible_mw", "mean_mw", *map(column_name, summary.percents)]
        values = np.stack([table[columns].to_numpy().T for table, same in zip(tables, alike, strict=True) if same], 1)
        issued = summary.forecasts("", origins[alike], values.reshape(*values.shape[:2], -1, len(units.names)))
        held = Persistence(usual=np.nan).predict(fleet.as_of(origins[alike]), issued.offsets[:, None] // fleet.step)
        return tally(issued, actual[alike], units.summed(held.mean.swapaxes(0, 1) * fleet.capacity), Thresholds())


def _origins_in(day: Path) -> list[int]:
    names = sorted(file.stem for file in day.glob("????-??-??T??????Z.parquet"))
    return [int(datetime.fromisoformat(f"{name[:13]}:{name[13:15]}:{name[15:]}").timestamp()) for name in names]
