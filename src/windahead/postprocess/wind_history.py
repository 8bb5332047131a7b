"""What each farm gave at each wind in m/s, for the steps that act in strong winds. Power is a share of capacity."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from pydantic import Field

from windahead import arrays, parallel
from windahead.clock import HOUR
from windahead.features.shrinkage import shrink
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.quantiles import KNOTS
from windahead.postprocess.step import ByFarm, FarmForecast
from windahead.stored import Stored

SPEEDS = np.arange(46)  # m/s: the middles of the bins. The last takes all stronger winds.
_LAST_RISE = 18  # m/s; a running farm's curve is flat from here
# A typical farm's mean power by forecast wind: a turbine's curve, smoothed by the forecast's error and less its losses.
_USUAL_CURVE = np.interp(SPEEDS[: _LAST_RISE + 1], [2, 4, 6, 10, 12, 15], [0, 0.07, 0.25, 0.7, 0.83, 0.9])
_USUAL_CURVE_HOURS = 12  # a bin counts that curve's rise as this many hours of its own
_LEAST_POWER = 0.001  # keeps a farm that gives nothing from being divided by

_NOW = np.zeros(1, int)


class Binned(NamedTuple):
    """A fleet's history, by wind speed."""

    hours: Float[np.ndarray, "farm speed"]
    energy: Float[np.ndarray, "farm speed"]  # in hours at full power
    highest: Float[np.ndarray, " farm"]  # the strongest wind that came with a reading, or NaN


def by_forecast_wind(task: Task) -> Binned:
    return _binned(task, measured=False)


def by_measured_wind(task: Task) -> Binned:
    return _binned(task, measured=True)


def _binned(task: Task, measured: bool) -> Binned:
    """One reading an hour is enough. Those of suspect spells count too, since a storm's stop looks like one."""
    stride = max(HOUR // task.step, 1)
    history = task.history.at(slice(None, None, stride))
    hours_each = stride * task.step / HOUR

    def wind_at(farms: Known) -> Float[np.ndarray, "time farm"]:
        if measured:
            return farms.fleet.measurements.at(["wind_speed"], task.until, farms.origins, farms.farms)[0]
        return farms.hub_wind(_NOW)

    def bin_farms(part: slice) -> Binned:
        power = task.targets[::stride, part]
        if task.spells is not None:
            power = arrays.fill(power, task.spells[::stride, part])
        wind = wind_at(history.of(np.arange(part.start, part.stop)))
        usable = ~np.isnan(wind + power)
        _, farm = np.nonzero(usable)
        flat_bin = farm * len(SPEEDS) + wind[usable].round().clip(0, SPEEDS[-1]).astype(int)

        def total(weights: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(flat_bin, weights, power.shape[1] * len(SPEEDS))
            return hours_each * sums.reshape(-1, len(SPEEDS))

        return Binned(total(None), total(power[usable]), np.fmax.reduce(np.where(usable, wind, np.nan)))

    parts = parallel.each(bin_farms, parallel.batches(len(history.farms), parallel.FARMS_AT_ONCE))
    return Binned(*map(np.concatenate, zip(*parts, strict=True)))


class RunningCurves(Stored):
    """Each farm's mean power by hub wind if no storm stops it. Unlike a model, it is sane at any wind."""

    farms: list[str] = Field(default=[], description="The farms that training saw.")
    power: Float[np.ndarray, "farm speed"] = Field(
        default=_USUAL_CURVE[None], description="The share of capacity at 0 to 18 m/s. The last row is for new farms."
    )

    @classmethod
    def fit(cls, names: list[str], history: Binned) -> Self:
        """A curve never falls, and where the history is thin it rises as the usual one does."""
        power = np.zeros((len(names), len(_USUAL_CURVE)))
        for speed, usual_rise in enumerate(np.diff(_USUAL_CURVE), start=1):
            before = power[:, speed - 1]
            expected = np.minimum(before + usual_rise, np.maximum(before, _USUAL_CURVE[-1]))
            energy, hours = history.energy[:, speed], history.hours[:, speed]
            seen = shrink(energy, hours, towards=expected, strength=_USUAL_CURVE_HOURS)
            power[:, speed] = np.maximum(before, seen)
        return cls(farms=names, power=np.vstack([power, np.median(power, 0)]).astype(np.float32))

    def __call__(self, wind: Float[np.ndarray, "*any #farm"], names: list[str]) -> Float[np.ndarray, "*any farm"]:
        """The mean power at winds in m/s. A gap counts as a calm."""
        rows = positions(names, self.farms)
        speed = arrays.fill(wind, 0).clip(0, _LAST_RISE)
        lower_bin = speed.astype(int).clip(max=_LAST_RISE - 1)
        lower, upper = self.power[rows, lower_bin], self.power[rows, lower_bin + 1]
        return (lower + (speed - lower_bin) * (upper - lower)).clip(_LEAST_POWER).astype(np.float32)


def drawn_towards(forecast: FarmForecast, running: ByFarm, weight: ByFarm) -> FarmForecast:
    """The forecast, moved by `weight` of the way to that of a farm of which only the mean, `running`, is known.

    That farm's quantile at p is p to the power of (1 - mean) / mean: uniform for a mean of a half, and else skewed
    away from the nearer bound, as wind power is.
    """
    moves = weight > 0
    exponent = 1 / running[moves, None] - 1
    knots = forecast.knots.copy()
    knots[moves] += weight[moves, None] * (KNOTS**exponent - knots[moves])
    mean = forecast.mean + weight * (running - forecast.mean)
    return replace(forecast, mean=mean.astype(np.float32), knots=knots)
