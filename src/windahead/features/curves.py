"""Power curves fitted to forecast wind, so that they take in the weather model's bias and the farm's wakes."""

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays, parallel
from windahead.features.shrinkage import shrink
from windahead.features.source import Offsets
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

SPEEDS = np.linspace(0, 4, 33)  # the middles of the bins, as multiples of a farm's mean speed
_FLEET_WEIGHT = 10.0  # a farm's bin counts the fleet's curve as this many samples of its own
_FEWEST_SAMPLES = 3  # a bin of the fleet's curve with fewer is interpolated from its neighbours
_ORIGINS, _LEADS = 4000, 3  # the samples that each farm's curve is fitted to
_FARMS_AT_ONCE = 32
_LAST_POSITION = len(SPEEDS) - 1.001  # just below the last bin, so that every speed has a bin above it


class Curves(Stored):
    """Mean power by density-corrected speed: the method of bins, with thin bins drawn towards the fleet's curve."""

    weather: WeatherScale = Field(description="How the forecast wind is read.")
    power: Float[np.ndarray, "farm speed"] = Field(
        description="The share of capacity at 33 speeds from 0 to 4 times the mean. The last row is for new farms."
    )

    @classmethod
    def fit(cls, task: Task) -> "Curves | None":
        """None if the fleet had no weather to learn from."""
        weather = WeatherScale.fit(task)
        if not weather.sources:
            return None
        counts, sums = _binned(task, weather)
        fleet_curve = _fleet_curve(counts, sums)
        fleet_curve = arrays.fill(fleet_curve, arrays.mean(task.targets, (0, 1)))

        # Each farm's starting point is the fleet's curve, scaled to that farm's output.
        produced = sums.sum(1, keepdims=True)
        expected = (counts * fleet_curve).sum(1, keepdims=True)
        size = (produced + _FLEET_WEIGHT) / (expected + _FLEET_WEIGHT)
        scaled_curve = (size * fleet_curve).clip(0, 1)
        power = shrink(sums, counts, towards=scaled_curve, strength=_FLEET_WEIGHT)
        return cls(weather=weather, power=np.vstack([power, fleet_curve]).astype(np.float32))

    def __call__(self, speed: Float[np.ndarray, "*any farm"], names: list[str]) -> Float[np.ndarray, "*any farm"]:
        """The share of capacity at `speed`, a multiple of each farm's mean speed."""
        rows = positions(names, self.weather.farms) % len(self.power)
        lower_bin, fraction = _bracket(speed, rows)
        lower = self.power.take(lower_bin)
        upper = self.power.take(lower_bin + 1)
        return lower + fraction * (upper - lower)


def corrected_speed(weather: WeatherScale, known: Known, offsets: Offsets) -> Float[np.ndarray, "*offset origin farm"]:
    """The speed in the middle of each interval, corrected for density."""
    middle = offsets - known.step // 2
    return weather.speed(known, middle) * weather.air(known, middle).density_factor


def _binned(task: Task, weather: WeatherScale) -> Float[np.ndarray, "2 farm speed"]:
    """The count of samples in each bin, and the sum of their power. A sample is shared between its two bins."""
    rng = task.rng("curves")
    known = task.draw_origins(_ORIGINS, rng)
    leads = task.draw_leads(_LEADS, _ORIGINS, rng)

    def bin_farms(farms: slice) -> np.ndarray:
        part = known.of(np.arange(farms.start, farms.stop))
        speed = corrected_speed(weather, part, leads * task.step)
        power = task.outcomes(part, leads).power
        usable = ~np.isnan(speed + power)
        *_, farm = np.nonzero(usable)
        lower_bin, fraction = _bracket(speed[usable], farm)
        bins = len(part.farms) * len(SPEEDS)

        def total(values: np.ndarray | float) -> np.ndarray:
            in_lower = np.bincount(lower_bin, (1 - fraction) * values, bins)
            in_upper = np.bincount(lower_bin + 1, fraction * values, bins)
            return (in_lower + in_upper).reshape(-1, len(SPEEDS))

        return np.stack([total(1.0), total(power[usable])])

    return np.concatenate(parallel.each(bin_farms, parallel.batches(len(known.farms), _FARMS_AT_ONCE)), 1)


def _fleet_curve(counts: Float[np.ndarray, "farm speed"], sums: np.ndarray) -> Float[np.ndarray, " speed"]:
    count = counts.sum(0)
    mean_power = arrays.ratio(sums.sum(0), count)
    is_seen = count >= min(_FEWEST_SAMPLES, count.max())
    return np.interp(SPEEDS, SPEEDS[is_seen], mean_power[is_seen])


def _bracket(speed: np.ndarray, row: Int[np.ndarray, "..."]) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of the bin below each speed, and how far the speed lies towards the next. NaN gives NaN."""
    position = (speed * np.float32(1 / SPEEDS[1])).clip(0, _LAST_POSITION)
    lower = np.floor(np.fmax(position, 0))
    return row * len(SPEEDS) + lower.astype(np.int32), position - lower
