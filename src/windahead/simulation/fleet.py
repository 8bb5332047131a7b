"""A whole simulated fleet, as tables or as a folder."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError
from windahead.io.stamps import Instant, instant
from windahead.simulation import sites as farm_model
from windahead.simulation.atmosphere import Atmosphere

MOST_FARMS, MOST_READINGS = 2000, 100_000_000
_RUNS_EVERY, _RUN_DELAY = 12 * clock.HOUR, 4 * clock.HOUR
_LEAD_HOURS = np.r_[np.arange(1, 18), np.arange(18, 67, 3)]  # hourly and then coarser, as real runs are


def simulate(
    farms: int = 12,
    days: int = 120,
    *,
    step: clock.Duration = "15m",
    end: Instant = "now",
    missing: float = 0.01,
    seed: int = 0,
) -> dict[str, Any]:
    """A simulated fleet, as the mapping of frames that every verb accepts. `missing` is the share of lost readings."""
    seconds = clock.seconds(step, "step")
    if not 1 <= farms <= MOST_FARMS:
        raise InputError(f"--farms: {farms} is out of range. Give from 1 to {MOST_FARMS:,}.")
    if not clock.MINUTE <= seconds <= 3 * clock.HOUR or seconds % clock.MINUTE or not 0 <= missing < 1 or seed < 0:
        raise InputError("Give a step of whole minutes up to 3h, a missing share from 0 to below 1, and a seed from 0.")
    stamps = days * clock.DAY // seconds
    if not 1 <= days <= 7305 or stamps * farms > MOST_READINGS:
        raise InputError(
            f"--days: {days} is out of range. Give from 1 day to 20 years, and {MOST_READINGS:,} readings at most."
        )
    rng = np.random.default_rng(seed)
    times = (instant(end, "UTC", "end") // seconds - np.arange(stamps)[::-1]) * seconds
    sites = farm_model.place(farms, rng)
    atmosphere = Atmosphere(sites.east_km, sites.north_km, rng)
    names, capacity = sites.table["farm"], sites.table["capacity_mw"].to_numpy()

    def long(stamps: dict[str, np.ndarray], **values: np.ndarray) -> pl.DataFrame:
        columns = {name: clock.datetimes(instants.repeat(farms)) for name, instants in stamps.items()}
        columns["farm"] = names.cast(pl.Enum(names)).gather(
            np.tile(np.arange(farms, dtype=np.uint32), len(stamps["time"]))
        )
        return pl.DataFrame(columns | {name: grid.astype(np.float32).round(3).ravel() for name, grid in values.items()})

    speed, share = farm_model.produce(sites, atmosphere.actual((times - seconds / 2) / clock.HOUR), seconds, rng)
    outages, available = farm_model.outages(sites, times, rng)
    measurements = long({"time": times}, power_mw=np.minimum(share, available) * capacity, wind_speed=speed)
    measurements = measurements.filter(~farm_model.gaps(share.shape, missing, rng).ravel())

    issued = np.arange((times[0] // _RUNS_EVERY - 1) * _RUNS_EVERY, times[-1] - _RUN_DELAY + 1, _RUNS_EVERY)
    air = atmosphere.forecast(issued / clock.HOUR, _LEAD_HOURS, rng)
    weather = long(
        {"issued_at": issued.repeat(len(_LEAD_HOURS)), "time": (issued[:, None] + _LEAD_HOURS * clock.HOUR).ravel()},
        wind_speed_100m=air.wind_speed,
        wind_direction_100m=air.wind_direction,
        temperature_c=air.temperature_c,
        pressure_hpa=air.pressure_hpa,
        humidity_pct=air.humidity_pct,
    )
    tables = {"farms": sites.table, "measurements": measurements, "weather": weather, "outages": outages}
    return tables | {"timezone": "UTC", "stamps": "end", "weather_delay": clock.spell(_RUN_DELAY), "simulated": True}


def write_fleet(fleet: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tables = {name: table for name, table in fleet.items() if isinstance(table, pl.DataFrame)}
    for name, table in tables.items():
        files.write_table(table, folder / f"{name}.{'csv' if name in ('farms', 'outages') else 'parquet'}")
    keys = {key: value for key, value in fleet.items() if key not in tables}
    files.write_toml(keys, folder / "fleet.toml", "A simulated fleet. It backs no claim of accuracy.")
