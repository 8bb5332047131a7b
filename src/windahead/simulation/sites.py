"""Simulated farms: where they stand, what they make of the wind, and how they fail."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import clock, physics
from windahead.simulation.atmosphere import Air

_CENTRE = (52.0, 10.0)
_KM_PER_DEGREE = 111.2


@dataclass(frozen=True)
class Sites:
    table: pl.DataFrame
    east_km: np.ndarray
    north_km: np.ndarray
    exposure: np.ndarray  # the site's wind over the weather model's
    wake_direction: np.ndarray
    rated_speed: np.ndarray


def place(count: int, rng: np.random.Generator) -> Sites:
    """Farms scattered around a few centres, which are their regions."""
    regions = int(np.clip(round(count**0.5 / 1.5), 1, 12))
    width = min(120 * count**0.33, 1200)
    region = np.arange(count) % regions
    east, north = rng.uniform(-width / 2, width / 2, (2, regions))[:, region] + rng.normal(0, width / 10, (2, count))
    table = pl.DataFrame(
        {
            "farm": [f"sim-{number:0{len(str(count))}d}" for number in range(1, count + 1)],
            "capacity_mw": rng.lognormal(4.2, 0.6, count).clip(10, 400).round(1),
            "latitude": (_CENTRE[0] + north / _KM_PER_DEGREE).round(4),
            "longitude": (_CENTRE[1] + east / _KM_PER_DEGREE / np.cos(np.radians(_CENTRE[0]))).round(4),
            "hub_height_m": rng.choice([80.0, 100.0, 120.0, 140.0], count),
            "region": [f"region-{number + 1}" if regions > 1 else None for number in region],
        },
        schema_overrides={"region": pl.String},
    )
    exposure = rng.uniform(0.9, 1.12, regions)[region] * rng.uniform(0.95, 1.05, count)
    return Sites(table, east, north, exposure, rng.uniform(0, 360, count), rng.uniform(11, 13, count))


def produce(sites: Sites, air: Air, step: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Hub-height speed, and output as a share of capacity: with gusts, density, wakes, and turbines that differ."""
    gusts = rng.standard_normal(air.wind_speed.shape, np.float32)
    memory = np.exp(-step / (1.5 * clock.HOUR))
    for index in range(1, len(gusts)):
        gusts[index] = memory * gusts[index - 1] + (1 - memory**2) ** 0.5 * gusts[index]
    gain = physics.speed_at_height(sites.exposure, 100, sites.table["hub_height_m"].to_numpy()).astype(np.float32)
    speed = air.wind_speed * gain * (1 + 0.08 * gusts).clip(0)
    wakes = 1 - 0.07 * np.cos(np.radians(air.wind_direction - sites.wake_direction.astype(np.float32))) ** 4
    density = physics.air_density(air.temperature_c, air.pressure_hpa, air.humidity_pct)
    return speed, farm_curve(physics.density_corrected_speed(speed * wakes, density) * 12 / sites.rated_speed)


def farm_curve(speed: np.ndarray) -> np.ndarray:
    """The mean of turbines that each see a slightly different speed, less 3% of losses."""
    speeds = np.linspace(0, 40, 401)
    return np.interp(speed, speeds, 0.97 * physics.turbine_curve(speeds * np.linspace(0.88, 1.12, 25)[:, None]).mean(0))


def outages(
    sites: Sites, times: np.ndarray, rng: np.random.Generator
) -> tuple[pl.DataFrame, Float[np.ndarray, "time farm"]]:
    """About one outage in two months for each farm, and the share available. Faults are announced as they start."""
    farms, step = sites.table.height, int(times[1] - times[0])
    count = rng.poisson(farms * len(times) * step / (60 * clock.DAY))
    farm, first = rng.integers(farms, size=count), rng.integers(len(times), size=count)
    length = np.ceil(rng.uniform(3, 36, count) * clock.HOUR / step).astype(int)
    left = rng.choice([0, 0.3, 0.5, 0.7], count)
    available = np.ones((len(times), farms), np.float32)
    for index, start, steps, share in zip(farm, first, length, left, strict=True):
        available[start : start + steps, index] = available[start : start + steps, index].clip(max=share)
    begins = times[first] - step
    table = pl.DataFrame(
        {
            "farm": sites.table["farm"].gather(farm),
            "start": clock.datetimes(begins),
            "end": clock.datetimes(begins + length * step),
            "available_mw": (left * sites.table["capacity_mw"].to_numpy()[farm]).round(3),
            "announced_at": clock.datetimes(begins - rng.choice([0, 3 * clock.DAY], count, p=[0.3, 0.7])),
        }
    )
    return table.sort("start", "farm"), available


def gaps(shape: tuple[int, int], share: float, rng: np.random.Generator) -> np.ndarray:
    """Which readings are lost: half of them singly, and half in runs of twelve."""
    starts = rng.random((shape[0] // 12 + 1, shape[1])) < share / 2
    return starts.repeat(12, 0)[: shape[0]] | (rng.random(shape, np.float32) < share / (2 - share))
