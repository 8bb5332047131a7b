"""The features that `fleetnet`, `lightgbm` and users' regressors share. All are near unit scale; zero is neutral."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.features.curves import Curves
from windahead.fleet import quality
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.stored import Stored

RECENT_STEPS = 13
PAST_HOURS = np.array([3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24, *range(29, 100, 7)])
ERROR_HOURS = np.array([0, 1, 2, 4, 6, 10, 15, 21, 29, 43, 57, 71, 92])
AROUND_HOURS = np.array([-6, -3, -2, -1, 0, 1, 2, 3, 6])  # a forecast's error is mostly one of timing
LEAD_BANDS = 5
SHARED_STATE, SHARED_AHEAD = 6, 4  # the leading features, which a farm's cohort may read


class Features(NamedTuple):
    last: Float[np.ndarray, "origin farm"]
    state: Float[np.ndarray, "origin farm state"]
    ahead: Float[np.ndarray, "origin farm lead ahead"]
    when: Float[np.ndarray, "origin lead when"]


@dataclass(frozen=True)
class Blackout:
    """Feeds to hide: the last `silence` seconds of measurements, and the weather."""

    silence: Float[np.ndarray, "#origin farm"]
    no_weather: Bool[np.ndarray, "#origin farm"]


class Reader(Stored):
    """Turns what was known into features. `delay` is how old, in seconds, the freshest readings usually are."""

    horizon: int
    delay: int
    measured_speed: bool
    curves: Curves | None
    earlier_runs: bool

    @classmethod
    def fit(cls, task: Task) -> "Reader":
        known, delay = task.sample("reader"), task.delay
        measured, curves = not np.isnan(known.measured(["wind_speed"], np.array(-delay))).all(), Curves.fit(task)
        earlier_runs = False
        if curves:
            now, before = (curves.weather.wind(known.earlier(k), np.array(k))[0] for k in (0, DAY // 2))
            earlier_runs = bool((np.abs(now - before) > 1e-3).mean() > 0.2)
        return cls(horizon=task.horizon, delay=delay, measured_speed=measured, curves=curves, earlier_runs=earlier_runs)

    def __call__(self, known: Known, leads: Int[np.ndarray, "lead #origin"], hidden: Blackout) -> Features:
        leads = np.broadcast_to(leads, (len(leads), len(known.origins)))
        last, state = self._state(known, hidden)
        ahead = self._ahead(self.curves, known, leads * known.step, hidden) if self.curves else []
        shape = (len(ahead), *leads.shape, len(known.farms))
        return Features(
            last,
            _table(state, last.shape).transpose(1, 2, 0),
            _table(ahead, shape[1:]).transpose(2, 3, 1, 0),
            self._when(known, leads).transpose(2, 1, 0),
        )

    def _when(self, known: Known, leads: np.ndarray) -> np.ndarray:
        """The lead as overlapping bands of its logarithm, the hour of the target, and last how near the target is."""
        bands = arrays.interpolation(
            np.log(np.arange(1, self.horizon + 1)), np.linspace(0, np.log(self.horizon + 1), LEAD_BANDS)
        )
        day = ((known.origins + leads * known.step) % DAY).astype(np.float32) * np.float32(2 * np.pi / DAY)
        nearness = 1 - np.minimum(np.sqrt(leads * known.step / (4 * HOUR)), 1.5).astype(np.float32)
        hour = [np.sin(day), np.cos(day), np.sin(2 * day), np.cos(2 * day)]
        return np.concatenate([bands.T[:, leads - 1], hour, [nearness]])

    def _state(self, known: Known, hidden: Blackout) -> tuple[np.ndarray, list[np.ndarray]]:
        """The last reading, and the features of the past. The last of these is how stale the readings are, 0 to 1."""
        step = known.step
        lags = np.union1d(np.arange(RECENT_STEPS) * step, np.append(PAST_HOURS, ERROR_HOURS) * HOUR // step * step)

        def past(names: list[str], lags: np.ndarray) -> np.ndarray:
            values = known.measured(names, -self.delay - lags[:, None])
            return np.where(lags[:, None, None] < hidden.silence, np.float32("nan"), values)

        read = past(["power"], lags)[0]
        settled = lags <= quality.frozen_repeats(step) * step
        frozen = (read[settled] == read[0]).all(0) & quality.can_freeze(read[0])
        read[:, frozen] = np.where(read[:, frozen] == read[0, frozen], np.nan, read[:, frozen])
        gaps = np.isnan(read)
        age = np.where(gaps.all(0), np.inf, lags[gaps.argmin(0)]).astype(np.float32)
        power = arrays.carry(arrays.carry(read[::-1].copy())[::-1])
        last, fresh = power[0], np.exp(-age / (6 * HOUR))

        def mean_over(values: np.ndarray, lags: np.ndarray, hours: float) -> np.ndarray:
            weights = (np.gradient(lags) * (lags <= hours * HOUR)).astype(np.float32)
            return np.tensordot(weights / weights.sum(), values, 1)

        change = {k: 8 * (last - power[k]) / k**0.5 for k in (1, 2, 3, 4, 6, 9, 12)}
        below = {hours: 3 * (mean_over(power, lags, hours) - last) for hours in (2, 6, 24, 96)}
        jumps = np.abs(np.diff(power[:RECENT_STEPS], axis=0))
        shared = [fresh * (3 * last - 1), change.pop(1), change.pop(3), change.pop(6), change.pop(12), below.pop(6)]
        state = [*shared, *change.values(), below.pop(2), 1 - np.exp(-age / (2 * step)), np.isinf(age)]
        state += [6 * np.sqrt(jumps[:count].mean(0)) - 1 for count in (3, 12)]
        state += [2 * power[lags <= 6 * HOUR].max(0) - 1, np.exp(-50 * last)]
        state += [np.exp(-30 * (power[lags <= 24 * HOUR].max(0) - last))]
        state += list(1.5 * arrays.mean(np.stack(shared[:5]), -1, keepdims=True))
        slow = [below[24], below[96], 2 * power[lags <= 96 * HOUR].max(0) - 1]
        if self.measured_speed:
            wind = arrays.carry(past(["wind_speed"], np.array([6, 3, 1, 0]) * step)[0]) / 4 - 1.5
            state += [wind[3], 2 * (wind[3] - wind[2]), 2 * (wind[3] - wind[0])]
        if self.curves:
            back = np.unique(ERROR_HOURS * HOUR // step * step)
            speed = self.curves.weather.wind(known, -self.delay - back[:, None])[0]
            expected = np.where(hidden.no_weather, np.float32("nan"), self.curves(speed, known.names))
            error = arrays.fill(read[np.searchsorted(lags, back)] - expected, 0)
            state += [3 * expected[0] - 1, 3 * (expected[0] - expected[min(2, len(back) - 1)])]
            state += [3 * mean_over(error, back, hours) for hours in (0, 2, 10)]
            state += [3 * error[:3].mean((0, 2))[:, None]]
            slow += [3 * mean_over(error, back, hours) for hours in (29, 92)]
        return arrays.fill(last, 0.3), [*state, *slow, 1 - fresh]

    def _ahead(self, curves: Curves, known: Known, offsets: np.ndarray, hidden: Blackout) -> list[np.ndarray]:
        """The weather around each target. Where it ends, its nearest value stands in, and a flag says so."""
        wind = curves.weather.wind(known, offsets + AROUND_HOURS[:, None, None] * HOUR)
        density, others = curves.weather.air(known, offsets)
        wind[0] *= density
        if hidden.no_weather.any():
            wind, others = (np.where(hidden.no_weather, np.float32("nan"), values) for values in (wind, others))
        beyond = np.isnan(wind[0, 4])
        arrays.carry(arrays.carry(wind.swapaxes(0, 1))[::-1])
        speed, sin, cos = wind
        east, north = speed * sin, speed * cos
        near, s, c = speed[3:6].mean(0), sin[4], cos[4]
        ahead = [2.5 * (near - 1), east[3:6].mean(0), north[3:6].mean(0), 1.5 * (speed[6:].mean(0) - speed[:3].mean(0))]
        ahead += [*(2.5 * (speed - 1)), 3 * curves(near, known.names) - 1, beyond, np.isnan(near)]
        ahead += [east[:3].mean(0), north[:3].mean(0), east[6:].mean(0), north[6:].mean(0)]
        ahead += [s, c, 2 * s * c, c * c - s * s, s * (3 - 4 * s * s), c * (4 * c * c - 3)]
        ahead += [2.5 * (arrays.mean(near, -1, keepdims=True) - 1)]
        for name, values in zip(curves.weather.others, others, strict=True):
            ahead += [3 * (values - 2.5 * (speed[4] - 1)) if name.startswith("wind_speed") else 0.3 * values]
        if self.earlier_runs:
            for hours in (12, 24):
                around = offsets + (np.array([-1, 1])[:, None, None] + hours) * HOUR
                ahead += [5 * (curves.weather.wind(known.earlier(hours * HOUR), around)[0].mean(0) * density - near)]
        return ahead


def _table(columns: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    table = np.empty((len(columns), *shape), np.float32)
    for row, column in zip(table, columns, strict=True):
        row[...] = column
        np.copyto(row, 0, where=np.isnan(row))
    return table.clip(-8, 8, out=table)
