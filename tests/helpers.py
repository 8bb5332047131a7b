import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

import windahead
from windahead import clock

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "released"
DATA = Path(os.environ.get("WINDAHEAD_DATA", ROOT.parent / "shared"))  # public data, which is not part of the project
START = datetime(2026, 1, 1, tzinfo=UTC)
T0 = int(START.timestamp())
HOUR = 3600
HOSTILE = '</script><img src=x onerror="document.title=1">風'
NUMBERS = cs.matches(r"^(mean_mw|q\d+)$")


def run(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "windahead", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def hours(*offsets):
    return [None if offset is None else START + timedelta(hours=offset) for offset in offsets]


def frames(power, capacity=10.0, **more):
    """A fleet with hourly readings from START. `power` maps each farm to its MW."""
    readings = [
        pl.DataFrame({"time": hours(*range(len(mw))), "farm": farm, "power_mw": pl.Series(mw, dtype=pl.Float64)})
        for farm, mw in power.items()
    ]
    return {
        "farms": pl.DataFrame({"farm": list(power), "capacity_mw": capacity}),
        "measurements": pl.concat(readings),
        **more,
    }


def numbers(table):
    return table.sort("origin", "time", "unit").select(NUMBERS).to_numpy()


def shares(table, farms):
    """A forecast table's numbers as shares of each unit's capacity."""
    capacity = dict(farms.select("farm", "capacity_mw").rows()) | {"total": farms["capacity_mw"].sum()}
    capacity["cluster-1"] = capacity["total"]  # so few farms make one cluster
    if "region" in farms.columns:
        capacity |= dict(farms.drop_nulls("region").group_by("region").agg(pl.col("capacity_mw").sum()).rows())
    table = table.filter(pl.col("unit").is_in(capacity))
    return numbers(table.with_columns(NUMBERS / pl.col("unit").replace_strict(capacity)))


def assert_same(first, second, farms, within=1e-5):
    np.testing.assert_allclose(shares(first, farms), shares(second, farms), atol=within, rtol=0)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def readings(folder, farm=None, variable="power_mw"):
    """One farm's final values, by the end of their interval in UTC, as in {"2026-01-13 01:00": 1.5}."""
    fleet = windahead.load_fleet(folder)
    times, index = fleet.measurements.times, np.array([fleet.names.index(farm) if farm else 0])
    values = fleet.measurements.at([variable], 2**60, times, index)[0, :, 0]
    return {
        clock.show(time)[:-1]: round(float(value), 4)
        for time, value in zip(times, values, strict=True)
        if value == value
    }


def export(values, heading="Power (MW)", first=1, minutes=60):
    """A file with one reading each step, from `first` steps after START. None leaves a row out."""
    stamps = (START + timedelta(minutes=minutes * (first + count)) for count in range(len(values)))
    rows = (
        f"{stamp:%Y-%m-%d %H:%M},{value}\n" for stamp, value in zip(stamps, values, strict=True) if value is not None
    )
    return f"Time,{heading}\n" + "".join(rows)


def breeze(count, phase=0.0, peak=8.0):
    """Smooth readings between a quarter of `peak` and `peak`."""
    return (peak * (0.625 + 0.375 * np.sin(np.arange(count) / 5 + phase))).round(2).tolist()
