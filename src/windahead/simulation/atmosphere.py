"""Weather over a map: sums of waves that drift downwind, and forecasts of them that lose track as the lead grows.

The constants are not fitted to data. They are round figures that give weather like that of northern Europe.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Complex, Float

# The waves.
WAVES = 96
DRIFT_KMH = 40.0  # from west to east
_SHORTEST_KM = 60
_LONGEST_KM = 6000
_OWN_SPEED_KMH = 12  # the spread of the waves' speeds beside the drift, which makes the pattern change as it moves
_WIND_EXPONENT = 0.55  # a wave's wind grows as its length to this power

# A forecast misplaces each wave by a random phase, in radians, and by more for shorter waves.
_FIRST_PHASE_ERROR = 0.2
_PHASE_ERROR_AN_HOUR = 0.012
_TYPICAL_KM = 1500  # the length of a wave that has just these errors
_RESOLVED_KM = 120  # shorter waves fade from a forecast

# The climate. A spread is a standard deviation, and a swing is the amplitude of a yearly or daily cycle.
_HOURS_A_YEAR = 8766
_HOURS_A_DAY = 24
_MEAN_EASTWARD_WIND = 3.5  # m/s, as are the next two
_MEAN_NORTHWARD_WIND = 1.0
_WIND_SPREAD = 4.6
_WINTER_WIND_GAIN = 0.15  # a share of the speed, as is the next
_NIGHT_WIND_GAIN = 0.06
_MEAN_C = 10
_YEARLY_SWING_C = 9
_DAILY_SWING_C = 3
_SPREAD_C = 3
_MEAN_HPA = 1005
_SPREAD_HPA = 9
_MEAN_HUMIDITY_PCT = 72
_DAILY_SWING_PCT = 10
_SPREAD_PCT = 9
_DRIEST_PCT = 15


@dataclass(frozen=True)
class Air:
    """The wind at 100 m, in m/s and in degrees from which it blows, and the rest at the ground."""

    wind_speed: Float[np.ndarray, "time farm"]
    wind_direction: Float[np.ndarray, "time farm"]
    temperature_c: Float[np.ndarray, "time farm"]
    pressure_hpa: Float[np.ndarray, "time farm"]
    humidity_pct: Float[np.ndarray, "time farm"]


class Atmosphere:
    """Waves from 60 km to 6,000 km long. Pressure is their sum, and the wind blows along its contours.

    A wave at a time and a farm is a complex number: the product of a factor for the time and a factor for the farm. So
    the weather at all times and farms is one matrix product.

    Args:
        east_km: Each farm's position on the map.
        north_km: Likewise.
        rng: Draws the waves' headings, speeds and phases.
    """

    def __init__(
        self, east_km: Float[np.ndarray, " farm"], north_km: Float[np.ndarray, " farm"], rng: np.random.Generator
    ):
        self._length_km = np.geomspace(_SHORTEST_KM, _LONGEST_KM, WAVES)
        heading = rng.uniform(0, 2 * np.pi, WAVES)
        own_speed_kmh = rng.normal(0, _OWN_SPEED_KMH, WAVES)
        self._first_phase = rng.uniform(0, 2 * np.pi, WAVES)

        radians_a_km = 2 * np.pi / self._length_km
        radians_a_km_east = radians_a_km * np.cos(heading)
        radians_a_km_north = radians_a_km * np.sin(heading)
        self._radians_an_hour = radians_a_km_east * DRIFT_KMH + radians_a_km * own_speed_kmh

        phase_at_farm = radians_a_km_east[:, None] * east_km + radians_a_km_north[:, None] * north_km
        at_farms = _amplitudes(self._length_km, heading)[..., None] * np.exp(1j * phase_at_farm)
        # Only the real part of the product is wanted, which is real * real - imaginary * imaginary.
        self._at_farms = np.concatenate([at_farms.real, -at_farms.imag], axis=1).astype(np.float32)

    def actual(self, hours: Float[np.ndarray, " time"]) -> Air:
        """The weather at `hours` since 1970."""
        waves = np.exp(1j * self._phase(hours))
        return self._air(hours, waves)

    def forecast(
        self, issued: Float[np.ndarray, " run"], leads: Float[np.ndarray, " lead"], rng: np.random.Generator
    ) -> Air:
        """Runs, one after another. Each misplaces each wave, more with the lead, and cannot see the shortest ones.

        `issued` is in hours since 1970, and `leads` in hours.
        """
        hours = issued[:, None] + leads
        typical_error = _FIRST_PHASE_ERROR + _PHASE_ERROR_AN_HOUR * leads[:, None]
        error_spread = typical_error * (_TYPICAL_KM / self._length_km) ** 0.5
        phase_error = rng.standard_normal((len(issued), 1, WAVES)) * error_spread
        fading = (_RESOLVED_KM / self._length_km) ** 2
        waves = np.exp(1j * (self._phase(hours) + phase_error) - fading)
        return self._air(hours.ravel(), waves.reshape(-1, WAVES))

    def _phase(self, hours: Float[np.ndarray, "*time"]) -> Float[np.ndarray, "*time wave"]:
        return self._first_phase - self._radians_an_hour * hours[..., None]

    def _air(self, hours: Float[np.ndarray, " time"], waves: Complex[np.ndarray, "time wave"]) -> Air:
        at_times = np.hstack([waves.real, waves.imag]).astype(np.float32)
        eastward, northward, pressure, warmth = at_times @ self._at_farms  # each with mean 0 and variance near 1
        winter = _cycle(hours, _HOURS_A_YEAR)
        night = _cycle(hours, _HOURS_A_DAY)

        eastward_wind = _MEAN_EASTWARD_WIND + _WIND_SPREAD * eastward
        northward_wind = _MEAN_NORTHWARD_WIND + _WIND_SPREAD * northward
        wind_gain = 1 + _WINTER_WIND_GAIN * winter + _NIGHT_WIND_GAIN * night
        humidity = _MEAN_HUMIDITY_PCT + _DAILY_SWING_PCT * night - _SPREAD_PCT * pressure
        return Air(
            wind_speed=np.hypot(eastward_wind, northward_wind) * wind_gain,
            wind_direction=np.degrees(np.arctan2(-eastward_wind, -northward_wind)) % 360,
            temperature_c=_MEAN_C - _YEARLY_SWING_C * winter - _DAILY_SWING_C * night + _SPREAD_C * warmth,
            pressure_hpa=_MEAN_HPA + _SPREAD_HPA * pressure,
            humidity_pct=humidity.clip(_DRIEST_PCT, 100),
        )


def _amplitudes(
    length_km: Float[np.ndarray, " wave"], heading: Float[np.ndarray, " wave"]
) -> Complex[np.ndarray, "4 wave"]:
    """Each wave's part in the eastward wind, the northward wind, the pressure and the warmth.

    They are scaled so that each sum has a variance of 1. A wave's variance is half its squared amplitude, and the wind
    splits that between two directions. A factor of 1j is a shift by a quarter of a wave.
    """
    wind_variance = (length_km ** (2 * _WIND_EXPONENT)).sum() / 4
    wind = length_km**_WIND_EXPONENT / np.sqrt(wind_variance)
    pressure = wind * length_km  # since the wind follows the pressure's slope
    pressure_variance = (pressure**2).sum() / 2
    pressure = pressure / np.sqrt(pressure_variance)

    eastward = -1j * wind * np.sin(heading)
    northward = 1j * wind * np.cos(heading)
    warmth = 1j * pressure
    return np.stack([eastward, northward, pressure, warmth])


def _cycle(hours: Float[np.ndarray, " time"], period_hours: int) -> Float[np.ndarray, "time 1"]:
    """From 1 at the start of a year or of a day in UTC, to -1 half a period later."""
    return np.cos(2 * np.pi * hours[:, None] / period_hours).astype(np.float32)
