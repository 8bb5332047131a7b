"""Simulated farms: where they stand, and what they make of the wind.

The constants are not fitted to data. They are round figures that are usual for farms on land. A pair is a range.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import clock, physics
from windahead.simulation.atmosphere import Air

# The map. 12 farms get 2 regions within 270 km, and 2,000 get 12 within 1,200 km.
_CENTRE_LATITUDE = 52.0
_CENTRE_LONGITUDE = 10.0
_KM_PER_DEGREE = 111.2
_MOST_REGIONS = 12
_REGIONS_DIVISOR = 1.5  # of the square root of the number of farms
_NARROWEST_KM = 120
_WIDEST_KM = 1200
_WIDTH_EXPONENT = 0.33  # the map widens as the number of farms to this power
_REGIONS_ACROSS = 10  # the map's width over the spread of a region's farms

# The farms.
_LOG_CAPACITY_MEAN = 4.2  # a median of 67 MW
_LOG_CAPACITY_SPREAD = 0.6
_CAPACITY_MW = (10, 400)
_HUB_HEIGHTS_M = [80.0, 100.0, 120.0, 140.0]
_REGION_EXPOSURE = (0.9, 1.12)
_FARM_EXPOSURE = (0.95, 1.05)
_RATED_SPEED = (11, 13)  # m/s

# From wind to power.
_WIND_HEIGHT_M = 100  # of the atmosphere's wind
_GUST_SPREAD = 0.08  # a share of the speed
_GUST_MEMORY = 1.5 * clock.HOUR  # in which the correlation of gusts falls to 1/e
_WAKE_LOSS = 0.07  # the share of the speed that is lost when the wind blows along the rows
_WAKE_NARROWNESS = 4  # a power of the cosine of the angle to the rows
_CURVE_RATED_SPEED = 12  # m/s, that of `physics.turbine_curve`
_CURVE_SPEEDS = np.linspace(0, 40, 401)  # m/s
_TURBINE_SPEED_FACTORS = np.linspace(0.88, 1.12, 25)  # each turbine's speed over the farm's
_EFFICIENCY = 0.97


@dataclass(frozen=True)
class Sites:
    """The farms table, and what a forecaster is not told about the farms.

    Attributes:
        table: The fleet's `farms`.
        east_km: The distance from the map's centre.
        north_km: Likewise.
        exposure: The site's wind over the weather model's.
        wake_direction: The direction of the rows of turbines, in degrees.
        rated_speed: The speed at which the turbines reach full power, in m/s.
    """

    table: pl.DataFrame
    east_km: Float[np.ndarray, " farm"]
    north_km: Float[np.ndarray, " farm"]
    exposure: Float[np.ndarray, " farm"]
    wake_direction: Float[np.ndarray, " farm"]
    rated_speed: Float[np.ndarray, " farm"]

    @property
    def capacity_mw(self) -> Float[np.ndarray, " farm"]:
        return self.table["capacity_mw"].to_numpy()


def place(count: int, rng: np.random.Generator) -> Sites:
    """Farms scattered around a few centres, which are their regions."""
    regions = int(np.clip(round(count**0.5 / _REGIONS_DIVISOR), 1, _MOST_REGIONS))
    region_of_farm = np.arange(count) % regions
    width_km = min(_NARROWEST_KM * count**_WIDTH_EXPONENT, _WIDEST_KM)
    centres_km = rng.uniform(-width_km / 2, width_km / 2, (2, regions))
    offsets_km = rng.normal(0, width_km / _REGIONS_ACROSS, (2, count))
    east_km, north_km = centres_km[:, region_of_farm] + offsets_km

    capacity_mw = rng.lognormal(_LOG_CAPACITY_MEAN, _LOG_CAPACITY_SPREAD, count).clip(*_CAPACITY_MW)
    latitude = _CENTRE_LATITUDE + north_km / _KM_PER_DEGREE
    longitude = _CENTRE_LONGITUDE + east_km / _KM_PER_DEGREE / np.cos(np.radians(_CENTRE_LATITUDE))
    digits = len(str(count))
    table = pl.DataFrame(
        {
            "farm": [f"sim-{number:0{digits}d}" for number in range(1, count + 1)],
            "capacity_mw": capacity_mw.round(1),
            "latitude": latitude.round(4),
            "longitude": longitude.round(4),
            "hub_height_m": rng.choice(_HUB_HEIGHTS_M, count),
            "region": [f"region-{region + 1}" if regions > 1 else None for region in region_of_farm],
        },
        schema_overrides={"region": pl.String},
    )

    region_exposure = rng.uniform(*_REGION_EXPOSURE, regions)
    exposure = region_exposure[region_of_farm] * rng.uniform(*_FARM_EXPOSURE, count)
    wake_direction = rng.uniform(0, 360, count)
    rated_speed = rng.uniform(*_RATED_SPEED, count)
    return Sites(table, east_km, north_km, exposure, wake_direction, rated_speed)


def produce(
    sites: Sites, air: Air, step: int, rng: np.random.Generator
) -> tuple[Float[np.ndarray, "time farm"], Float[np.ndarray, "time farm"]]:
    """What the farms make of the air, at times that are `step` seconds apart.

    Returns:
        The speed at the hubs in m/s, with gusts. And the output as a share of capacity, after wakes and air density.
    """
    hub_height_m = sites.table["hub_height_m"].to_numpy()
    site_gain = physics.speed_at_height(sites.exposure, _WIND_HEIGHT_M, hub_height_m).astype(np.float32)
    speed = air.wind_speed * site_gain * _gust_gain(air.wind_speed.shape, step, rng)

    density = physics.air_density(air.temperature_c, air.pressure_hpa, air.humidity_pct)
    effective_speed = physics.density_corrected_speed(speed * _wake_gain(sites, air), density)
    return speed, farm_curve(effective_speed * _CURVE_RATED_SPEED / sites.rated_speed)


def _gust_gain(shape: tuple[int, ...], step: int, rng: np.random.Generator) -> Float[np.ndarray, "time farm"]:
    """Factors around 1, from noise that remembers its last value and keeps a variance of 1."""
    memory = np.exp(-step / _GUST_MEMORY)
    novelty = (1 - memory**2) ** 0.5
    gusts = rng.standard_normal(shape, np.float32)
    for index in range(1, len(gusts)):
        gusts[index] = memory * gusts[index - 1] + novelty * gusts[index]
    return (1 + _GUST_SPREAD * gusts).clip(0)


def _wake_gain(sites: Sites, air: Air) -> Float[np.ndarray, "time farm"]:
    """The share of the speed that the turbines' wakes leave."""
    angle_to_rows = np.radians(air.wind_direction - sites.wake_direction.astype(np.float32))
    return 1 - _WAKE_LOSS * np.cos(angle_to_rows) ** _WAKE_NARROWNESS


def farm_curve(speed: Float[np.ndarray, "*any"]) -> Float[np.ndarray, "*any"]:
    """The share of capacity at a speed in m/s: the mean of turbines that each see a slightly different speed."""
    turbine_shares = physics.turbine_curve(_CURVE_SPEEDS * _TURBINE_SPEED_FACTORS[:, None])
    farm_shares = _EFFICIENCY * turbine_shares.mean(axis=0)
    return np.interp(speed, _CURVE_SPEEDS, farm_shares)
