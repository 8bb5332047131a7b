"""Power curves fitted to forecast wind, so that they take in the weather model's bias and the farm's wakes."""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays, parallel
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

SPEEDS = np.linspace(0, 4, 33)  # as multiples of a farm's mean speed
_PRIOR = 10.0  # samples' worth of trust that a farm's bin puts in the fleet's curve
_ORIGINS, _LEADS = 4000, 3


class Curves(Stored):
    """Mean power by density-corrected speed: the method of bins, with thin bins drawn towards the fleet's curve."""

    weather: WeatherScale
    power: Float[np.ndarray, "farm speed"]

    @classmethod
    def fit(cls, task: Task) -> "Curves | None":
        """None if the fleet had no weather to learn from."""
        weather, rng = WeatherScale.fit(task), task.rng("curves")
        if not weather.sources:
            return None
        known, leads = task.draw_origins(_ORIGINS, rng), task.draw_leads(_LEADS, _ORIGINS, rng)

        def bins(farms: slice) -> np.ndarray:
            part = known.of(np.arange(farms.start, farms.stop))
            speed, power = corrected_speed(weather, part, leads * task.step), task.outcomes(part, leads)[0]
            usable = ~np.isnan(speed + power)
            cell, above = _bracket(speed[usable], np.nonzero(usable)[-1])
            size = len(part.farms) * len(SPEEDS)
            sums = [
                np.bincount(cell, (1 - above) * value, size) + np.bincount(cell + 1, above * value, size)
                for value in (1.0, power[usable])
            ]
            return np.reshape(sums, (2, -1, len(SPEEDS)))

        counts, sums = np.concatenate(parallel.each(bins, parallel.batches(len(known.farms), 32)), 1)
        seen = counts.sum(0) >= min(3, counts.sum(0).max())
        fleet = np.interp(SPEEDS, SPEEDS[seen], arrays.ratio(sums.sum(0), counts.sum(0))[seen])
        fleet = arrays.fill(fleet, arrays.mean(task.targets, (0, 1)))
        size = (sums.sum(1, keepdims=True) + _PRIOR) / ((counts * fleet).sum(1, keepdims=True) + _PRIOR)
        power = (sums + _PRIOR * (size * fleet).clip(0, 1)) / (counts + _PRIOR)
        return cls(weather=weather, power=np.vstack([power, fleet]).astype(np.float32))

    def __call__(self, speed: Float[np.ndarray, "*any farm"], names: list[str]) -> Float[np.ndarray, "*any farm"]:
        cell, above = _bracket(speed, positions(names, self.weather.farms) % len(self.power))
        below = self.power.take(cell)
        return below + above * (self.power.take(cell + 1) - below)


def corrected_speed(
    weather: WeatherScale, known: Known, offsets: Int[np.ndarray, "*offset #origin"]
) -> Float[np.ndarray, "*offset origin farm"]:
    """The speed in the middle of each interval, corrected for density."""
    middle = offsets - known.step // 2
    return weather.wind(known, middle)[0] * weather.air(known, middle)[0]


def _bracket(speed: np.ndarray, farm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the bin below each speed, and how far the speed lies towards the next."""
    position = (speed * np.float32(1 / SPEEDS[1])).clip(0, len(SPEEDS) - 1.001)
    below = np.floor(np.fmax(position, 0))
    return farm * len(SPEEDS) + below.astype(np.int32), position - below
