"""A whole simulated fleet, as tables or as a folder.

Every step draws from one generator, so a seed's numbers depend on the order of the draws.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock, files
from windahead.clock import DAY, HOUR, MINUTE
from windahead.errors import bad_argument, typed
from windahead.io.stamps import Instant, instant
from windahead.simulation import failures
from windahead.simulation.atmosphere import Atmosphere
from windahead.simulation.sites import Sites, place, produce

# These keep a simulation within a laptop's memory.
MOST_FARMS = 2000
MOST_READINGS = 100_000_000
_MOST_DAYS = 7305  # 20 years
_LONGEST_STEP = 3 * HOUR

# Weather runs come as those of a global model do: twice a day, some hours late, hourly at first and then coarser.
_RUNS_EVERY = 12 * HOUR
_RUN_DELAY = 4 * HOUR
_LEAD_HOURS = np.concatenate([np.arange(1, 18), np.arange(18, 67, 3)])

_DECIMALS = 3
_SMALL_TABLES = ("farms", "outages")  # written as CSV, for people to read and edit


class SimulatedFleet(TypedDict):
    """A plain dictionary of a fleet's tables and of the keys of its fleet.toml."""

    farms: pl.DataFrame
    measurements: pl.DataFrame
    weather: pl.DataFrame
    outages: pl.DataFrame
    timezone: str
    stamps: str
    weather_delay: str
    simulated: bool


def simulate(
    farms: int = 12,
    days: int = 120,
    *,
    step: clock.Duration = "15m",
    end: Instant = "now",
    missing: float = 0.01,
    seed: int = 0,
) -> SimulatedFleet:
    """Make up a fleet, with readings, weather runs and outages. Simulated data backs no claim of accuracy.

    The weather is a sum of waves that drift east. Runs come twice a day, reach 66 hours ahead, and misplace the waves
    more as the lead grows. The farms have gusts, wakes, cut-out in storms, outages and lost readings.

    Args:
        farms: How many, from 1 to 2,000.
        days: Days of history, up to 20 years. All farms together may have 100 million readings.
        step: The time between readings, in whole minutes up to "3h".
        end: The time of the last reading, which is rounded down to a step. A time without a zone is in UTC.
        missing: The probability that a reading is lost, from 0 to below 1.
        seed: From 0. The same seed gives the same numbers, if `end` and the other arguments are the same too.

    Returns:
        A dictionary that stands for a fleet folder in `train`, `backtest`, `load_fleet` and the like. It has the Polars
        frames `farms`, `measurements` (`power_mw`, and `wind_speed` in m/s), `weather` and `outages`, and the keys
        `timezone`, `stamps`, `weather_delay` and `simulated` of fleet.toml.

    Raises:
        InputError: An argument is out of range.
    """
    step_seconds = _step_seconds(step)
    _check_ranges(farms, days, step_seconds, missing, seed)
    last = instant(end, "UTC", typed("end")) // step_seconds * step_seconds
    steps_before_last = np.arange(days * DAY // step_seconds)[::-1]
    times = last - steps_before_last * step_seconds

    rng = np.random.default_rng(seed)
    sites = place(farms, rng)
    atmosphere = Atmosphere(sites.east_km, sites.north_km, rng)
    midpoint_hours = (times - step_seconds / 2) / HOUR
    speed, share = produce(sites, atmosphere.actual(midpoint_hours), step_seconds, rng)
    outages, available = failures.outages(sites, times, rng)
    power_mw = np.minimum(share, available) * sites.capacity_mw
    readings = _long_table(sites, {"time": times}, {"power_mw": power_mw, "wind_speed": speed})
    is_lost = failures.lost_readings(len(times), farms, missing, rng)
    return SimulatedFleet(
        farms=sites.table,
        measurements=readings.filter(~is_lost.ravel()),
        weather=_weather_runs(sites, atmosphere, times, rng),
        outages=outages,
        timezone="UTC",
        stamps="end",
        weather_delay=clock.spell(_RUN_DELAY),
        simulated=True,
    )


def _step_seconds(step: clock.Duration) -> int:
    seconds = clock.seconds(step, typed("step"))
    if not MINUTE <= seconds <= _LONGEST_STEP or seconds % MINUTE:
        problem = f"is out of range. Give whole minutes, up to {clock.spell(_LONGEST_STEP)}."
        raise bad_argument(typed("step"), step, problem)
    return seconds


def _check_ranges(farms: int, days: int, step_seconds: int, missing: float, seed: int) -> None:
    if not 1 <= farms <= MOST_FARMS:
        raise bad_argument(typed("farms"), farms, f"is out of range. Give from 1 to {MOST_FARMS:,}.")
    if not 0 <= missing < 1:
        raise bad_argument(typed("missing"), missing, "is out of range. Give from 0 to below 1.")
    if seed < 0:
        raise bad_argument(typed("seed"), seed, "is out of range. Give 0 or more.")
    readings = farms * (days * DAY // step_seconds)
    if not 1 <= days <= _MOST_DAYS or readings > MOST_READINGS:
        problem = f"is out of range. Give from 1 day to 20 years, and {MOST_READINGS:,} readings at most."
        raise bad_argument(typed("days"), days, problem)


def _weather_runs(
    sites: Sites, atmosphere: Atmosphere, times: Int[np.ndarray, " time"], rng: np.random.Generator
) -> pl.DataFrame:
    """The weather table, from a run that was known at the first of `times` to the last that was known at the last."""
    first_issue = (times[0] // _RUNS_EVERY - 1) * _RUNS_EVERY
    issued = np.arange(first_issue, times[-1] - _RUN_DELAY + 1, _RUNS_EVERY)
    air = atmosphere.forecast(issued / HOUR, _LEAD_HOURS, rng)
    valid_times = issued[:, None] + _LEAD_HOURS * HOUR
    instants = {"issued_at": issued.repeat(len(_LEAD_HOURS)), "time": valid_times.ravel()}
    values = {
        "wind_speed_100m": air.wind_speed,
        "wind_direction_100m": air.wind_direction,
        "temperature_c": air.temperature_c,
        "pressure_hpa": air.pressure_hpa,
        "humidity_pct": air.humidity_pct,
    }
    return _long_table(sites, instants, values)


def _long_table(
    sites: Sites, instants: dict[str, Int[np.ndarray, " time"]], values: dict[str, Float[np.ndarray, "time farm"]]
) -> pl.DataFrame:
    """A row for each time and farm. `instants` are in seconds since 1970."""
    names = sites.table["farm"]
    columns = {name: clock.datetimes(seconds.repeat(len(names))) for name, seconds in instants.items()}
    farm_of_row = np.tile(np.arange(len(names), dtype=np.uint32), len(instants["time"]))
    columns["farm"] = names.cast(pl.Enum(names)).gather(farm_of_row)
    for name, grid in values.items():
        columns[name] = pl.Series(grid.astype(np.float32).round(_DECIMALS).ravel())
    return pl.DataFrame(columns)


def write_fleet(fleet: Mapping[str, object], folder: Path) -> None:
    """Write a mapping of tables and keys, such as `simulate` gives, as a fleet folder."""
    folder.mkdir(parents=True, exist_ok=True)
    keys = {}
    for name, value in fleet.items():
        if isinstance(value, pl.DataFrame):
            suffix = "csv" if name in _SMALL_TABLES else "parquet"
            files.write_table(value, folder / f"{name}.{suffix}")
        else:
            keys[name] = value
    files.write_toml(keys, folder / "fleet.toml", "A simulated fleet. It backs no claim of accuracy.")
