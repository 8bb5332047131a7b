"""Time imports.

usage: run importing FOLDER ROWS ...      long CSV files, beside a bare Polars read with dates parsed
       run importing FOLDER daily DAYS    loading a fleet of daily imports, beside one import of the same rows
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from measuring import WINDAHEAD, measure

import windahead
from windahead import clock

FARMS = 100
OPTIONS = {"timezone": "Asia/Tokyo", "stamps": "start"}


def best(work, before=lambda: None) -> float:
    times = []
    for _ in range(3):
        before()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def main(folder: Path, rows: int) -> None:
    path, fleet, names = folder / "export.csv", folder / "fleet", pl.Series([f"farm-{n}" for n in range(FARMS)])
    stamps = clock.datetimes(1_600_000_200 + 600 * (np.arange(rows) // FARMS)).dt.replace_time_zone(None)
    power = np.random.default_rng(0).uniform(0, 50_000, rows).round(1)
    export = pl.DataFrame({"Timestamp": stamps, "Site": names.gather(np.arange(rows) % FARMS), "Power (kW)": power})
    export.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    del export, stamps, power

    def empty_fleet() -> None:
        shutil.rmtree(fleet, ignore_errors=True)
        fleet.mkdir()
        pl.DataFrame({"farm": names, "capacity_mw": 50}).write_csv(fleet / "farms.csv")

    empty_fleet()
    command, gib = measure(
        [*WINDAHEAD, "import", str(path), "--into", str(fleet), *(f"--{k}={v}" for k, v in OPTIONS.items())]
    )
    bare = best(lambda: pl.read_csv(path, try_parse_dates=True))
    ours = best(lambda: windahead.import_files(path, fleet, **OPTIONS), empty_fleet)
    print(
        f"{rows:,} rows: Polars {bare:.2f} s, import {ours:.2f} s, ratio {ours / bare:.1f}; command {command:.1f} s, "
        f"{gib:.2f} GiB"
    )


def daily(folder: Path, days: int, farms: int = 10) -> None:
    fleet = windahead.simulate(farms, days, step="10m", end="2026-01-01", missing=0)
    rows = fleet["measurements"].select("time", pl.col("farm").cast(pl.String), "power_mw")
    fleets = {name: folder / name for name in ("daily", "once")}
    for path in fleets.values():
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        fleet["farms"].write_csv(path / "farms.csv")
    for day in rows.iter_slices(144 * farms):
        day.write_csv(folder / "day.csv")
        started = time.perf_counter()
        windahead.import_files(folder / "day.csv", fleets["daily"])
    last = time.perf_counter() - started
    rows.write_csv(folder / "all.csv")
    windahead.import_files(folder / "all.csv", fleets["once"])

    many, one = (best(lambda path=path: windahead.load_fleet(path)) for path in fleets.values())
    print(
        f"{days:,} imports of {rows.height:,} rows load in {many:.3f} s, and one import of them in {one:.3f} s: "
        f"ratio {many / one:.2f}. The last daily import took {last:.2f} s."
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case [folder, "daily", days]:
            daily(Path(folder), int(days))
        case [folder, *counts] if counts:
            for count in counts:
                main(Path(folder), int(count))
        case _:
            sys.exit(__doc__)
