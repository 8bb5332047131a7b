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

# Rime starts at 0.5 °C, since a hub is colder than the ground. Below -15 °C, cloud holds less and less liquid water.
_RIME_C = (-25.0, -15.0, -0.5, 0.5)
_CLOUD_HUMIDITY_PCT = (88.0, 97.0)  # from clear air to cloud; forecasts of cloud seldom reach 100
_RIME_SPEED = 10.0  # m/s
_THAW_PER_DEGREE = 1.0  # six hours' rime goes in three hours at 2 °C
_SUBLIMATION = 0.05  # and in five days of dry frost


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


def shutdown_margin(wind_speed: Values, cut_out: Values, restart: Values, before: Values = -np.inf) -> np.ndarray:
    """How much weaker a run of winds could have been, and still leave a turbine shut at each time.

    A turbine stops above its cut-out speed, and starts again only below a lower one (Horváth, Panza and Karadža, 2007,
    on high wind hysteresis). With 25 and 22 m/s, the winds 24, 27, 23 and 20 give the margins -1, 2, 1 and -2.

    Args:
        wind_speed: At the hub in m/s, with time along the first axis. A gap leaves nothing known of the turbine.
        cut_out: The speed in m/s above which it stops.
        restart: The speed in m/s below which it starts again.
        before: The margin before the first wind. By default the turbine was running.

    Returns:
        The margins in m/s. The turbine is shut where they are above 0.
    """
    margins = []
    for speed in np.asarray(wind_speed):
        stays_shut_by = np.minimum(before, speed - restart)
        before = np.fmax(speed - cut_out, stays_shut_by)
        margins.append(before)
    return np.array(margins)


def icing_rate(temperature_c: Values, humidity_pct: Values, wind_speed: Values) -> Values:
    """How fast rime grows on a blade, or thaws from it.

    Rime grows in proportion to the wind and to the supercooled water in the air (Makkonen, 2000, Phil. Trans. R. Soc. A
    358, 2913-2939; ISO 12494). Weather forecasts seldom give that water, so air that is freezing and nearly saturated
    stands in for it. The rates of loss are rough. So this is an index of risk, and no mass of ice.

    Args:
        temperature_c: In °C.
        humidity_pct: The relative humidity, from 0 to 100.
        wind_speed: At the hub, in m/s, from 0.

    Returns:
        The rate, where 1 is that in freezing cloud at 10 m/s. It is negative while ice is lost.
    """
    freezes = np.interp(temperature_c, _RIME_C, [0, 1, 1, 0])
    in_cloud = np.interp(humidity_pct, _CLOUD_HUMIDITY_PCT, [0, 1])
    growth = freezes * in_cloud * wind_speed / _RIME_SPEED
    thaw = _THAW_PER_DEGREE * np.maximum(temperature_c, 0)
    return growth - thaw - _SUBLIMATION


def ice_load(rate: Values, hours: Values) -> np.ndarray:
    """The ice on blades that were clean at first. It builds up, and lasts until it thaws.

    Args:
        rate: From `icing_rate`, with time along the first axis. Through a gap, the ice stays as it was.
        hours: How long each rate lasts.

    Returns:
        The load after each rate, in hours of freezing cloud at 10 m/s.
    """
    gained = np.cumsum(np.nan_to_num(rate) * hours, axis=0)
    lost_with_no_ice_left = np.minimum.accumulate(gained, axis=0).clip(max=0)
    return gained - lost_with_no_ice_left
