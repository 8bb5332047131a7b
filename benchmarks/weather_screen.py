"""The screen for weather runs on the public fleets: its false alarms, and the share of planted faults that it catches.

usage: run weather_screen FLEETS      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from windahead.clock import DAY
from windahead.fleet.sources import FolderSource
from windahead.fleet.weather_screen.screening import screened
from windahead.io.config import FleetConfig
from windahead.io.schema import FARMS, PLAIN_SOURCE, WEATHER
from windahead.io.tables import FARM, Table, read_farms, read_table

TRIALS = 30
DAYS_BEFORE, DAYS_AFTER = 7, 8  # of real weather around each fault
SPEEDS = pl.col("^wind_speed.*$")


class Fault(NamedTuple):
    """Speeds become `scale` times their value plus `offset`, in the runs of so many days."""

    scale: float
    offset: float = 0
    days: int = 1
    one_farm: bool = False


FAULTS = {
    "zeros": Fault(0),
    "km/h": Fault(3.6),
    "km/h, 4 days": Fault(3.6, days=4),
    "km/h, 1 farm": Fault(3.6, one_farm=True),
    "knots": Fault(1.944),
    "mph": Fault(2.237),
    "storm of 28": Fault(0, 28),
    "calm of 1": Fault(0, 1),
}


def read(folder: Path) -> tuple[Table, int, FleetConfig]:
    source = FolderSource(folder, str(folder))
    names = read_farms(source.sheets(FARMS), source.config)["farm"].to_list()
    return read_table(source.sheets(WEATHER), WEATHER, source.config, names), len(names), source.config


def is_set_aside(table: Table, farms: int, config: FleetConfig) -> np.ndarray:
    """For each row, whether it lost its wind or any other value."""
    numbered = table.rows.with_row_index("#number")
    passed, _, _ = screened(Table(table.files, numbered), None, PLAIN_SOURCE, farms, config)
    return ~numbered["#number"].is_in(passed.rows.drop_nulls()["#number"].implode()).to_numpy()


def planted(table: Table, farms: int, config: FleetConfig, fault: Fault) -> str:
    """The share of the planted rows that were set aside, and the mean days' worth of sound rows that went with them."""
    made = pl.col("issued_at" if "issued_at" in table.rows.columns else "time")
    first, last = table.rows.select(first=made.min(), last=made.max()).row(0)
    caught, lost = [], []
    for day in np.linspace(first // DAY + DAYS_BEFORE, last // DAY - DAYS_AFTER, TRIALS).astype(int):
        rows = table.rows.filter((made // DAY).is_between(day - DAYS_BEFORE, day + DAYS_AFTER))
        in_days = (made // DAY).is_between(day, day + fault.days - 1)
        is_planted = in_days & (pl.col(FARM) == 0) if fault.one_farm else in_days
        wrong = rows.with_columns(pl.when(is_planted).then(SPEEDS * fault.scale + fault.offset).otherwise(SPEEDS))
        aside = is_set_aside(Table(table.files, wrong), farms, config)
        mask = rows.select(is_planted).to_series().to_numpy()
        if mask.any():
            caught.append(aside[mask].mean())
            lost.append(aside[~mask].sum() / rows.height * (DAYS_BEFORE + DAYS_AFTER + 1))
    return f"{np.mean(caught):.0%} ({np.mean(lost):.2f})"


def main(fleets: Path) -> None:
    print("| Fleet | Rows | False alarms | " + " | ".join(FAULTS) + " |")
    for weather in sorted(fleets.glob("*/weather.parquet")):
        table, farms, config = read(weather.parent)
        false_alarms = is_set_aside(table, farms, config).sum()
        cells = [planted(table, farms, config, fault) for fault in FAULTS.values()]
        print(f"| {weather.parent.name} | {table.rows.height:,} | {false_alarms:,} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
