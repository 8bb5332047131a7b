"""What farms are clustered by."""

import numpy as np
from jaxtyping import Float

from windahead import arrays, clock, parallel
from windahead.features.weather import WeatherScale
from windahead.fleet.task import Task

_STAMPS = 4000
_LAG_HOURS = (0, 1, 2, 3)


def fluctuation(task: Task) -> dict[str, Float[np.ndarray, " farm"]]:
    """The maximum, variance and mean of power (as a share of capacity) and, where the fleet has it, of wind speed."""

    def summary(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
        mean = arrays.mean(values, 0)
        return {
            f"{name}_max": np.fmax.reduce(values),
            f"{name}_variance": arrays.mean((values - mean) ** 2, 0),
            f"{name}_mean": mean,
        }

    known = task.history.at(slice(None, None, 1 + len(task.times) // _STAMPS))
    speed = known.measured(["wind_speed"], np.array(-task.delay))[0]
    if np.isnan(speed).all(0).any() and "wind_speed" in (weather := WeatherScale.fit(task)).quantities:
        speed = weather.physical(known, ["wind_speed"], np.array(0))[0]
    farms = parallel.batches(task.targets.shape[1], 64)
    parts = [summary("power", task.targets[:, part].astype(np.float64)) for part in farms]
    power = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return power if np.isnan(speed).all() else power | summary("speed", speed.astype(np.float64))


def standardised(columns: Float[np.ndarray, "farm feature"], together: bool = False) -> np.ndarray:
    """Zero mean and unit variance, for each column or (keeping their proportions) for all together. Gaps are zero."""
    centred = arrays.fill(columns - arrays.mean(columns, 0), 0)
    return centred / np.maximum(np.sqrt((centred**2).mean(0).sum() if together else (centred**2).mean(0)), 1e-6)


def with_physics(task: Task, statistics: Float[np.ndarray, "farm statistic"]) -> np.ndarray:
    """The statistics, the location and the lagged correlation of changes in power, each with the same weight."""
    north, east = task.history.fleet.radians
    location = np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    hourly = task.targets[:: max(1, clock.HOUR // task.step)][-2 * _STAMPS :].astype(np.float64)
    changes = standardised(hourly[3:] - hourly[:-3])
    together = np.max([changes[lag:].T @ changes[: len(changes) - lag] for lag in _LAG_HOURS], 0) / len(changes)
    similarity = np.maximum(together, together.T)
    sizes, axes = np.linalg.eigh(similarity - similarity.mean(0) - similarity.mean(1)[:, None] + similarity.mean())
    layout = axes[:, -4:] * np.sqrt(sizes[-4:].clip(0))
    return np.hstack([standardised(block, together=True) for block in (statistics, location * 6371, layout)])
