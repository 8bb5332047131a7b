"""Air and turbines. Functions take numbers or NumPy arrays, and a gap (NaN) stays a gap.

The dynamic pressure model (density, wind pressure, power density, the Betz bound) is plain arithmetic, so it also takes
pandas and Polars columns, and runs inside compiled networks.
"""

import math
from typing import Any

import numpy as np

Values = Any  # a number, or anything that does arithmetic element by element

STANDARD_DENSITY = 1.225  # kg/m³, at 15 °C and 1013.25 hPa
BETZ_LIMIT = 16 / 27
DRY_AIR, VAPOUR = 287.058, 461.5  # gas constants in J/(kg K)


def air_density(temperature_c: Values, pressure_hpa: Values, humidity_pct: Values = 0.0) -> Values:
    """Density of moist air in kg/m³, as an ideal mixture of dry air and vapour.

    The vapour pressure comes from the Magnus formula (Alduchov and Eskridge, 1996), valid from -40 to 50 °C.
    """
    vapour = humidity_pct * 6.1094 * math.e ** (17.625 * temperature_c / (temperature_c + 243.04))  # Pa
    return ((pressure_hpa * 100 - vapour) / DRY_AIR + vapour / VAPOUR) / (temperature_c + 273.15)


def wind_pressure(wind_speed: Values, density: Values = STANDARD_DENSITY) -> Values:
    """Dynamic pressure ½ρv² in Pa, for speed in m/s and density in kg/m³ (Bernoulli; valid at any wind speed)."""
    return 0.5 * density * wind_speed**2


def power_density(wind_speed: Values, density: Values = STANDARD_DENSITY) -> Values:
    """The wind's power through a square metre, ½ρv³ in W/m², for speed in m/s and density in kg/m³."""
    return wind_pressure(wind_speed, density) * wind_speed


def betz_power(wind_speed: Values, rotor_diameter_m: Values, density: Values = STANDARD_DENSITY) -> Values:
    """The most that an open rotor can take from the wind, in MW: 16/27 of the power through it (Betz, 1920)."""
    return BETZ_LIMIT * power_density(wind_speed, density) * math.pi / 4 * rotor_diameter_m**2 / 1e6


def density_corrected_speed(wind_speed: Values, density: Values) -> Values:
    """The speed in m/s that carries the same power in standard air, given the density in kg/m³ (IEC 61400-12-1)."""
    return wind_speed * np.cbrt(density / STANDARD_DENSITY)


def speed_at_height(wind_speed: Values, from_m: Values, to_m: Values, shear: Values = 1 / 7) -> Values:
    """Speed moved to another height by the power law, which holds up to about 200 m. 1/7 suits open land."""
    return wind_speed * (to_m / from_m) ** shear


def turbine_curve(wind_speed: Values, cut_in: float = 3.0, rated: float = 12.0, cut_out: float = 25.0) -> Values:
    """An ideal turbine's output as a share of its rating: cubic from cut-in to rated, and zero from cut-out (m/s)."""
    return np.clip((np.power(wind_speed, 3) - cut_in**3) / (rated**3 - cut_in**3), 0, 1) * np.less(wind_speed, cut_out)
