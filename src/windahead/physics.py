"""Air and turbines. Functions take numbers or NumPy arrays, and a gap (NaN) stays a gap.

The dynamic pressure model (density, wind pressure, power density, the Betz bound) is plain arithmetic, so it also takes
pandas and Polars columns, and runs inside compiled networks. No function checks the ranges that its docstring gives.
"""

import math
from typing import Any

import numpy as np

Values = Any  # a number, or anything that does arithmetic element by element; those share no type

STANDARD_DENSITY = 1.225  # kg/m³, at 15 °C and 1013.25 hPa (ISO 2533)
BETZ_LIMIT = 16 / 27
DRY_AIR = 287.058  # the gas constant, in J/(kg K)
VAPOUR = 461.5  # that of water vapour

_ZERO_CELSIUS = 273.15  # K
_PA_PER_HPA = 100
_W_PER_MW = 1e6

# The Magnus formula over water, with the coefficients of Alduchov and Eskridge (1996), J. Appl. Meteorol. 35, 601-609.
_MAGNUS_HPA = 6.1094
_MAGNUS_FACTOR = 17.625
_MAGNUS_C = 243.04


def air_density(temperature_c: Values, pressure_hpa: Values, humidity_pct: Values = 0.0) -> Values:
    """The density of moist air, as an ideal mixture of dry air and vapour.

    The vapour's pressure comes from the Magnus formula (Alduchov and Eskridge, 1996).

    Args:
        temperature_c: In °C. The formula holds from -40 to 50.
        pressure_hpa: In hPa, at the site and not reduced to sea level.
        humidity_pct: The relative humidity, from 0 to 100.

    Returns:
        The density in kg/m³.
    """
    # A power of e, unlike np.exp, works on every kind of column and array.
    growth_from_zero_c = math.e ** (_MAGNUS_FACTOR * temperature_c / (temperature_c + _MAGNUS_C))
    vapour_pa = humidity_pct * _MAGNUS_HPA * growth_from_zero_c  # a percent of a hectopascal is a pascal
    dry_air_pa = pressure_hpa * _PA_PER_HPA - vapour_pa
    temperature_k = temperature_c + _ZERO_CELSIUS
    return (dry_air_pa / DRY_AIR + vapour_pa / VAPOUR) / temperature_k


def wind_pressure(wind_speed: Values, density: Values = STANDARD_DENSITY) -> Values:
    """The wind's dynamic pressure, ½ρv², from Bernoulli's equation.

    Args:
        wind_speed: In m/s, from 0 to about 100, above which air is noticeably compressed.
        density: In kg/m³.

    Returns:
        The pressure in Pa.
    """
    return 0.5 * density * wind_speed**2


def power_density(wind_speed: Values, density: Values = STANDARD_DENSITY) -> Values:
    """The kinetic energy that the wind carries through a square metre each second, ½ρv³.

    Args:
        wind_speed: In m/s, from 0.
        density: In kg/m³.

    Returns:
        The power in W/m².
    """
    return wind_pressure(wind_speed, density) * wind_speed


def betz_power(wind_speed: Values, rotor_diameter_m: Values, density: Values = STANDARD_DENSITY) -> Values:
    """The most that an open rotor can take from the wind: 16/27 of the power through it (Betz, 1920).

    Args:
        wind_speed: Upwind of the rotor, in m/s, from 0.
        rotor_diameter_m: In metres.
        density: In kg/m³.

    Returns:
        The power in MW.
    """
    most_per_m2 = BETZ_LIMIT * power_density(wind_speed, density)
    watts = most_per_m2 * math.pi / 4 * rotor_diameter_m**2
    return watts / _W_PER_MW


def density_corrected_speed(wind_speed: Values, density: Values) -> Values:
    """The speed that carries the same power in standard air, as IEC 61400-12-1 has it for turbines that pitch.

    Args:
        wind_speed: In m/s, from 0.
        density: In kg/m³, above 0.

    Returns:
        The speed in m/s at which to read a power curve that was measured at 1.225 kg/m³.
    """
    return wind_speed * np.cbrt(density / STANDARD_DENSITY)


def speed_at_height(wind_speed: Values, from_m: Values, to_m: Values, shear: Values = 1 / 7) -> Values:
    """A speed moved to another height by Hellmann's power law, which holds up to about 200 m.

    Args:
        wind_speed: In m/s, at `from_m`.
        from_m: The height above ground of that speed, in metres, above 0.
        to_m: The height that is wanted, in metres.
        shear: The exponent. 1/7 suits open land; it is about 0.1 at sea, and 0.25 or more over forest.

    Returns:
        The speed in m/s at `to_m`.
    """
    return wind_speed * (to_m / from_m) ** shear


def turbine_curve(wind_speed: Values, cut_in: float = 3.0, rated: float = 12.0, cut_out: float = 25.0) -> Values:
    """An ideal turbine's output: the cubic power curve (Carrillo and others, 2013), with a stop in storms.

    Args:
        wind_speed: At the hub, in m/s and standard air, from 0.
        cut_in: The speed in m/s at which output starts to rise from 0.
        rated: The speed in m/s at which it reaches 1. It must be above `cut_in`.
        cut_out: The speed in m/s from which it is 0 again.

    Returns:
        The output as a share of the rating, from 0 to 1.
    """
    rise = (np.power(wind_speed, 3) - cut_in**3) / (rated**3 - cut_in**3)
    is_running = np.less(wind_speed, cut_out)
    return np.clip(rise, 0, 1) * is_running
