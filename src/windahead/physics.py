"""Air and turbines. Every function takes numbers or arrays, and a gap (NaN) stays a gap."""

import numpy as np
from numpy.typing import ArrayLike

STANDARD_DENSITY = 1.225  # kg/m³, at 15 °C and 1013.25 hPa
DRY_AIR, VAPOUR = 287.05, 461.5  # gas constants in J/(kg K)


def air_density(temperature_c: ArrayLike, pressure_hpa: ArrayLike, humidity_pct: ArrayLike = 0.0) -> np.ndarray:
    """Density of moist air in kg/m³, as an ideal mixture of dry air and vapour.

    The vapour pressure comes from the Magnus formula (Alduchov and Eskridge, 1996), valid from -40 to 50 °C.
    """
    celsius = np.asarray(temperature_c)
    vapour = np.multiply(humidity_pct, 6.1094 * np.exp(17.625 * celsius / (celsius + 243.04)))  # Pa
    return ((np.multiply(pressure_hpa, 100) - vapour) / DRY_AIR + vapour / VAPOUR) / (celsius + 273.15)


def density_corrected_speed(wind_speed: ArrayLike, density: ArrayLike) -> np.ndarray:
    """The speed in m/s that carries the same power in standard air, given the density in kg/m³ (IEC 61400-12-1)."""
    return np.multiply(wind_speed, np.cbrt(np.divide(density, STANDARD_DENSITY)))


def speed_at_height(wind_speed: ArrayLike, from_m: ArrayLike, to_m: ArrayLike, shear: ArrayLike = 1 / 7) -> np.ndarray:
    """Speed moved to another height by the power law, which holds up to about 200 m. 1/7 suits open land."""
    return np.multiply(wind_speed, np.power(np.divide(to_m, from_m), shear))


def turbine_curve(
    wind_speed: ArrayLike, cut_in: ArrayLike = 3.0, rated: ArrayLike = 12.0, cut_out: ArrayLike = 25.0
) -> np.ndarray:
    """An ideal turbine's output as a share of its rating: cubic from cut-in to rated, and zero from cut-out (m/s)."""
    start, full = np.power(cut_in, 3), np.power(rated, 3)
    return np.clip((np.power(wind_speed, 3) - start) / (full - start), 0, 1) * np.less(wind_speed, cut_out)
