"""The features that the built-in models read, in order, each with the scaling that brings it near unit size.

A name means the same on any fleet. Which names a fleet gets depends on its step, its readings and its weather.

Model files of format 1 did not list their features, so their migration takes the list from here. A change to it must
leave the migration with a copy.
"""

import numpy as np

from windahead.clock import HOUR
from windahead.features import ahead, past, timing
from windahead.features.cohorts import Cohorts
from windahead.features.curves import Curves
from windahead.features.formulas import FORMULAS, Feature

# In fleetnet, a farm also reads this many of the first features of each of its neighbours.
SHARED_PAST, SHARED_AHEAD = 6, 4
LEAD_BASES = 5  # fleetnet blends this many sets of weights along the horizon; scaled, `log_lead` counts through them
UNKNOWN_POWER = 0.3  # stands in for a missing last reading; near TYPICAL_POWER, and saved models were trained on it

_SHARE_SCALE = 3.0  # a share of capacity has a standard deviation of about a third
_CHANGE_SCALE = 8.0  # for a change over one step; longer ones grow as the square root of their span
_COHORT_GAIN = 1.5  # a mean over farms varies less than one farm does
_NEIGHBOURS = 10  # farms whose forecast wind every row of a table carries


def of_the_past(step: int, has_measured_wind: bool, has_weather: bool) -> list[Feature]:
    def change(steps: int) -> Feature:
        return past.power_change(steps * step, scale=_CHANGE_SCALE / steps**0.5)

    def cohort_change(steps: int) -> Feature:
        return past.cohort_power_change(steps * step, scale=_COHORT_GAIN * change(steps).scale)

    def below_mean(hours: int) -> Feature:
        return past.power_below_mean(hours * HOUR, scale=_SHARE_SCALE)

    def max_power(hours: int) -> Feature:
        return past.max_power(hours * HOUR, centre=0.5, scale=2)

    def curve_error(hours: int) -> Feature:
        return past.curve_error(hours * HOUR, scale=_SHARE_SCALE)

    features = [
        past.faded_power(scale=_SHARE_SCALE),
        *map(change, (1, 3, 6, 12)),
        below_mean(6),
        *map(change, (2, 4, 9)),
        below_mean(2),
        past.staleness(2 * step),
        past.no_readings(),
        past.roughness(3 * step, centre=1 / 6, scale=6),
        past.roughness(12 * step, centre=1 / 6, scale=6),
        max_power(6),
        past.calmness(),
        past.at_peak(24 * HOUR),
        past.cohort_faded_power(scale=_COHORT_GAIN * _SHARE_SCALE),
        *map(cohort_change, (1, 3, 6, 12)),
    ]
    if has_measured_wind:
        features += [
            past.measured_wind(centre=6, scale=0.25),
            past.measured_wind_change(step, scale=0.5),
            past.measured_wind_change(6 * step, scale=0.5),
        ]
    if has_weather:
        two_samples_back = int(past.curve_lags(step)[2])  # two hours, unless the step is longer than one
        features += [
            past.curve_power_now(centre=past.TYPICAL_POWER, scale=_SHARE_SCALE),
            past.curve_power_change(two_samples_back, scale=_SHARE_SCALE),
            past.curve_error_now(scale=_SHARE_SCALE),
            *map(curve_error, (2, 10)),
            past.cohort_curve_error(two_samples_back, scale=_SHARE_SCALE),
        ]
    features += [below_mean(24), below_mean(96), max_power(96)]
    if has_weather:
        features += map(curve_error, (29, 92))
    return [*features, past.staleness(past.FADES_OVER)]


def of_the_weather(curves: Curves | None, has_earlier_runs: bool) -> list[Feature]:
    if curves is None:
        return []
    features = [
        ahead.wind(centre=1, scale=ahead.SPEED_SCALE),
        ahead.east_wind(),
        ahead.north_wind(),
        ahead.wind_trend(scale=1.5),
        *(ahead.wind_before(hours * HOUR, centre=1, scale=ahead.SPEED_SCALE) for hours in (6, 3, 2, 1)),
        ahead.wind_at_target(centre=1, scale=ahead.SPEED_SCALE),
        *(ahead.wind_after(hours * HOUR, centre=1, scale=ahead.SPEED_SCALE) for hours in (1, 2, 3, 6)),
        ahead.curve_power(centre=past.TYPICAL_POWER, scale=_SHARE_SCALE),
        ahead.weather_ended(),
        ahead.no_weather(),
        ahead.east_wind_before(),
        ahead.north_wind_before(),
        ahead.east_wind_after(),
        ahead.north_wind_after(),
    ]
    for multiple in (1, 2, 3):
        features.append(ahead.direction_sin(multiple, label=str(multiple)))
        features.append(ahead.direction_cos(multiple, label=str(multiple)))
    features.append(ahead.cohort_wind(centre=1, scale=ahead.SPEED_SCALE))
    for variable in curves.weather.others:
        is_speed = variable.startswith("wind_speed")
        features.append(ahead.shear(variable, scale=3) if is_speed else ahead.anomaly(variable, scale=0.3))
    if has_earlier_runs:
        features += [ahead.earlier_run(hours * HOUR, scale=5) for hours in (12, 24)]
    return features


def of_the_timing(step: int, horizon: int) -> list[Feature]:
    """Scaled, `log_lead` runs from 0 at the first step to the last of LEAD_BASES just past the horizon."""
    first_lead = float(np.log(step / HOUR))
    lead_scale = float((LEAD_BASES - 1) / np.log(horizon + 1))
    return [timing.log_lead(centre=first_lead, scale=lead_scale), timing.hour_sin(), timing.hour_cos()]


def of_neighbours(cohorts: Cohorts, has_weather: bool) -> list[Feature]:
    """For tables, where the whole fleet is one cohort, so that a column is one farm's in every row."""
    if not has_weather or len(cohorts.seats) > 1:
        return []
    seated = enumerate(cohorts.farms[:_NEIGHBOURS])
    return [ahead.wind_of(seat, centre=1, scale=ahead.SPEED_SCALE, label=farm) for seat, farm in seated]


def for_people(curves: Curves | None) -> list[Feature]:
    """Plain quantities that users' own code looks for first. The built-in models read the same in other forms."""
    features = [timing.lead_hours(), past.last_power(centre=UNKNOWN_POWER)]
    if curves:
        for quantity in curves.weather.quantities:
            features.append(FORMULAS[quantity](centre=curves.weather.usual(quantity)))
    return features
