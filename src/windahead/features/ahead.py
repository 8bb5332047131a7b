"""Features of the weather around each target time. Each has a value for each lead, origin and farm."""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.features.curves import Curves
from windahead.features.formulas import FLAG, RELATIVE_SPEED, SHARE, SINE, formula
from windahead.features.hiding import HiddenFeeds
from windahead.fleet.fleet import Known

# The wind is read at these times around the target, since a forecast's error is mostly one of timing.
AROUND = np.array([-6, -3, -2, -1, 0, 1, 2, 3, 6]) * HOUR
_BEFORE, _NEAR, _AFTER = slice(0, 3), slice(3, 6), slice(6, 9)
_TARGET = 4

SPEED_SCALE = 2.5  # about one over the standard deviation of a speed as a multiple of its mean

ByLead = Float[np.ndarray, "lead origin #farm"]


class WeatherAhead:
    """A cohort's weather around each target, as it was known at each origin: what the formulas below work on.

    Speeds are multiples of the farm's mean, corrected for density. Where the weather ends, its nearest value in
    AROUND stands in.
    """

    def __init__(
        self, known: Known, offsets: Int[np.ndarray, "lead origin"], curves: Curves, hidden: HiddenFeeds, newcomers: int
    ):
        self.known = known
        self.newcomers = newcomers  # new farms in the first seats, which move the others along
        self.offsets = offsets
        self.curves = curves
        self._hidden = hidden

        wind = curves.weather.wind(known, offsets + AROUND[:, None, None])
        air = curves.weather.air(known, offsets)
        self.density_factor = air.density_factor
        wind[0] *= air.density_factor
        wind = self._unless_hidden(wind)
        self.speed, self.sin, self.cos = wind
        self.has_ended = np.isnan(self.speed[_TARGET])

        by_time = wind.swapaxes(0, 1)  # a view, so this fills speed, sin and cos
        arrays.carry(by_time)
        arrays.carry(by_time[::-1])
        self.near_speed = self.speed[_NEAR].mean(0)

        anomalies = self._unless_hidden(air.anomalies)
        if "wind_speed" in curves.weather.quantities:  # training never shows the rest without a speed
            has_no_speed = np.isnan(self.near_speed)
            anomalies[:, has_no_speed] = np.nan
            wind[:, :, has_no_speed] = np.nan
        self.anomalies = dict(zip(curves.weather.others, anomalies, strict=True))

    def _unless_hidden(self, values: np.ndarray) -> np.ndarray:
        no_weather = self._hidden.no_weather
        return np.where(no_weather, np.float32("nan"), values) if no_weather.any() else values

    def speed_at(self, seconds_after: int) -> ByLead:
        return self.speed[np.searchsorted(AROUND, seconds_after)]

    def from_east(self, times: slice) -> ByLead:
        return (self.speed[times] * self.sin[times]).mean(0)

    def from_north(self, times: slice) -> ByLead:
        return (self.speed[times] * self.cos[times]).mean(0)

    def physical(self, quantity: str) -> ByLead:
        (values,) = self.curves.weather.physical(self.known, [quantity], self.offsets)
        return self._unless_hidden(values)


@formula("weather", RELATIVE_SPEED)
def wind(ahead: WeatherAhead) -> ByLead:
    """The forecast speed within an hour of the target, corrected for density."""
    return ahead.near_speed


@formula("weather", RELATIVE_SPEED)
def wind_at_target(ahead: WeatherAhead) -> ByLead:
    """The forecast speed at the target itself."""
    return ahead.speed_at(0)


@formula("weather", RELATIVE_SPEED)
def wind_before(ahead: WeatherAhead, span: int) -> ByLead:
    """The forecast speed {} before the target."""
    return ahead.speed_at(-span)


@formula("weather", RELATIVE_SPEED)
def wind_after(ahead: WeatherAhead, span: int) -> ByLead:
    """The forecast speed {} after the target."""
    return ahead.speed_at(span)


@formula("weather", RELATIVE_SPEED)
def wind_trend(ahead: WeatherAhead) -> ByLead:
    """The forecast speed 2 to 6 hours after the target, less that 2 to 6 hours before it."""
    return ahead.speed[_AFTER].mean(0) - ahead.speed[_BEFORE].mean(0)


@formula("weather", RELATIVE_SPEED)
def east_wind(ahead: WeatherAhead) -> ByLead:
    """The part of the wind that blows from the east, within an hour of the target."""
    return ahead.from_east(_NEAR)


@formula("weather", RELATIVE_SPEED)
def north_wind(ahead: WeatherAhead) -> ByLead:
    """The part of the wind that blows from the north, within an hour of the target."""
    return ahead.from_north(_NEAR)


@formula("weather", RELATIVE_SPEED)
def east_wind_before(ahead: WeatherAhead) -> ByLead:
    """The wind from the east, 2 to 6 hours before the target."""
    return ahead.from_east(_BEFORE)


@formula("weather", RELATIVE_SPEED)
def north_wind_before(ahead: WeatherAhead) -> ByLead:
    """The wind from the north, 2 to 6 hours before the target."""
    return ahead.from_north(_BEFORE)


@formula("weather", RELATIVE_SPEED)
def east_wind_after(ahead: WeatherAhead) -> ByLead:
    """The wind from the east, 2 to 6 hours after the target."""
    return ahead.from_east(_AFTER)


@formula("weather", RELATIVE_SPEED)
def north_wind_after(ahead: WeatherAhead) -> ByLead:
    """The wind from the north, 2 to 6 hours after the target."""
    return ahead.from_north(_AFTER)


@formula("weather", SINE)
def direction_sin(ahead: WeatherAhead, multiple: int) -> ByLead:
    """The sine of {} times the direction that the wind comes from. Multiples tell narrower sectors apart."""
    sin, cos = ahead.sin[_TARGET], ahead.cos[_TARGET]
    if multiple == 1:
        return sin
    # The double-angle and triple-angle formulas are quicker than going through the angle.
    return 2 * sin * cos if multiple == 2 else sin * (3 - 4 * sin * sin)


@formula("weather", SINE)
def direction_cos(ahead: WeatherAhead, multiple: int) -> ByLead:
    """The cosine of {} times the direction that the wind comes from."""
    sin, cos = ahead.sin[_TARGET], ahead.cos[_TARGET]
    if multiple == 1:
        return cos
    return cos * cos - sin * sin if multiple == 2 else cos * (4 * cos * cos - 3)


@formula("weather", SHARE)
def curve_power(ahead: WeatherAhead) -> ByLead:
    """What the farm's power curve makes of `wind`."""
    return ahead.curves(ahead.near_speed, ahead.known.names)


@formula("weather", FLAG)
def weather_ended(ahead: WeatherAhead) -> ByLead:
    """1 where no weather reaches the target, so that its nearest value within 6 hours stands in."""
    return ahead.has_ended


@formula("weather", FLAG)
def no_weather(ahead: WeatherAhead) -> ByLead:
    """1 where there is no forecast speed within 6 hours of the target."""
    return np.isnan(ahead.near_speed)


@formula("weather", RELATIVE_SPEED)
def cohort_wind(ahead: WeatherAhead) -> ByLead:
    """The mean of `wind` over the farm's cohort."""
    return arrays.mean(ahead.near_speed, -1, keepdims=True)


@formula("weather", RELATIVE_SPEED)
def wind_of(ahead: WeatherAhead, seat: int) -> ByLead:
    """`wind` at the farm {}. A new farm may get `cohort_wind` instead."""
    place = seat + ahead.newcomers
    if place >= len(ahead.known.farms):
        return cohort_wind.compute(ahead)
    return ahead.near_speed[..., place, None]


@formula("weather", "standard deviations")
def anomaly(ahead: WeatherAhead, variable: str) -> ByLead:
    """How far {} at the target lies from its mean at the farm."""
    return ahead.anomalies[variable]


@formula("weather", "standard deviations")
def shear(ahead: WeatherAhead, variable: str) -> ByLead:
    """How much further {} lies above its mean than the speed at hub height does."""
    hub_anomaly = SPEED_SCALE * (ahead.speed_at(0) - 1)
    return ahead.anomalies[variable] - hub_anomaly


@formula("weather", RELATIVE_SPEED)
def earlier_run(ahead: WeatherAhead, span: int) -> ByLead:
    """The speed an hour either side of the target as it was forecast {} before the origin, less `wind`."""
    either_side = np.array([-HOUR, HOUR])[:, None, None]
    speed = ahead.curves.weather.speed(ahead.known.earlier(span), ahead.offsets + span + either_side)
    return speed.mean(0) * ahead.density_factor - ahead.near_speed


@formula("weather", "m/s")
def wind_speed(ahead: WeatherAhead) -> ByLead:
    """The forecast speed at the target: at the farm's hub if it states one, and else at the height nearest to 100 m."""
    return ahead.physical("wind_speed")


@formula("weather", "°C")
def temperature_c(ahead: WeatherAhead) -> ByLead:
    """The forecast temperature at the target."""
    return ahead.physical("temperature_c")


@formula("weather", "hPa")
def pressure_hpa(ahead: WeatherAhead) -> ByLead:
    """The forecast air pressure at the target."""
    return ahead.physical("pressure_hpa")


@formula("weather", "%")
def humidity_pct(ahead: WeatherAhead) -> ByLead:
    """The forecast relative humidity at the target."""
    return ahead.physical("humidity_pct")
