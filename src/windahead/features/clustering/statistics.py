"""What farms are clustered by."""

import numpy as np
from jaxtyping import Float

from windahead import arrays, clock, parallel
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Fleet
from windahead.fleet.task import Task
from windahead.parallel import FARMS_AT_ONCE

Statistics = dict[str, Float[np.ndarray, " farm"]]  # by name, such as "power_mean"

_MOST_SPEED_STAMPS = 4000  # wind speed is read at evenly spaced stamps, no more than this many
_SMALLEST_DEVIATION = 1e-6  # keeps a constant column from being divided by zero
_EARTH_RADIUS_KM = 6371
_CORRELATION_HOURS = 8000  # the latest hours, over which farms' changes are compared
_CHANGE_HOURS = 3  # the time over which a change in power is taken
_LAG_HOURS = (0, 1, 2, 3)  # by which one farm's changes may follow another's
_CORRELATION_AXES = 4  # coordinates that stand for a farm's correlations with all the others


def fluctuation(task: Task) -> Statistics:
    """The maximum, variance and mean of power (as a share of capacity) and, where the fleet has it, of wind speed."""
    batches = parallel.batches(task.targets.shape[1], FARMS_AT_ONCE)
    parts = [_summary("power", task.targets[:, farms]) for farms in batches]
    statistics = {}
    for name in parts[0]:
        statistics[name] = np.concatenate([part[name] for part in parts])

    speed = _wind_speed(task)
    if not np.isnan(speed).all():
        statistics |= _summary("speed", speed)
    return statistics


def _summary(name: str, values: Float[np.ndarray, "time farm"]) -> Statistics:
    values = values.astype(np.float64)
    mean = arrays.mean(values, 0)
    return {
        f"{name}_max": np.fmax.reduce(values),
        f"{name}_variance": arrays.mean((values - mean) ** 2, 0),
        f"{name}_mean": mean,
    }


def _wind_speed(task: Task) -> Float[np.ndarray, "time farm"]:
    """In m/s. It is the measured one, unless some farm measures none and the weather has it."""
    every = 1 + len(task.times) // _MOST_SPEED_STAMPS
    known = task.history.at(slice(None, None, every))
    (speed,) = known.measured(["wind_speed"], np.array(-task.delay))
    if np.isnan(speed).all(0).any():
        weather = WeatherScale.fit(task)
        if "wind_speed" in weather.quantities:
            (speed,) = weather.physical(known, ["wind_speed"], np.array(0))
    return speed


def standardised(columns: Float[np.ndarray, "row column"], together: bool = False) -> Float[np.ndarray, "row column"]:
    """Zero mean and unit variance, for each column or (keeping their proportions) for all together. Gaps are zero."""
    centred = arrays.fill(columns - arrays.mean(columns, 0), 0)
    variance = (centred**2).mean(0)
    if together:
        variance = variance.sum()
    return centred / np.maximum(np.sqrt(variance), _SMALLEST_DEVIATION)


def with_physics(task: Task, statistics: Float[np.ndarray, "farm statistic"]) -> Float[np.ndarray, "farm feature"]:
    """The statistics, the location and the lagged correlation of changes in power, each with the same weight."""
    location = _location_km(task.history.fleet)
    correlation = _coordinates(_lagged_correlation(task))
    return np.hstack([standardised(block, together=True) for block in (statistics, location, correlation)])


def _location_km(fleet: Fleet) -> Float[np.ndarray, "farm 3"]:
    """In three dimensions, from the centre of the Earth, so that distances hold across the date line."""
    latitude, longitude = fleet.radians
    x = np.cos(latitude) * np.cos(longitude)
    y = np.cos(latitude) * np.sin(longitude)
    z = np.sin(latitude)
    return np.column_stack([x, y, z]) * _EARTH_RADIUS_KM


def _lagged_correlation(task: Task) -> Float[np.ndarray, "farm farm"]:
    """Of each two farms' changes in power, at the lag at which it is highest, whichever farm leads."""
    steps_in_hour = max(1, clock.HOUR // task.step)
    hourly = task.targets[::steps_in_hour][-_CORRELATION_HOURS:].astype(np.float64)
    changes = standardised(hourly[_CHANGE_HOURS:] - hourly[:-_CHANGE_HOURS])
    hours = len(changes)
    by_lag = [changes[lag:].T @ changes[: hours - lag] for lag in _LAG_HOURS]
    row_follows_column = np.max(by_lag, 0) / hours
    return np.maximum(row_follows_column, row_follows_column.T)


def _coordinates(similarity: Float[np.ndarray, "farm farm"]) -> Float[np.ndarray, "farm axis"]:
    """Points that lie close where `similarity` is high, by classical scaling.

    The best of several lags is no true kernel. It can have negative eigenvalues, which scikit-learn's KernelPCA
    refuses, and which count as zero here.
    """
    centred = similarity - similarity.mean(0) - similarity.mean(1)[:, None] + similarity.mean()
    rising_variances, axes = np.linalg.eigh(centred)
    largest = slice(-_CORRELATION_AXES, None)
    return axes[:, largest] * np.sqrt(rising_variances[largest].clip(0))
