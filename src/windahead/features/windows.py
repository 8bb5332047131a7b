"""The inputs of the papers' models: a window of the past for each farm or cluster, scaled by min-max."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays, parallel
from windahead.clock import DAY
from windahead.features.clustering.components import Components
from windahead.features.weather import AIR, WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

QUANTITIES = ("wind_speed", *AIR)
WITH_COMPONENTS = ("wind_speed", "temperature_c", "humidity_pct")
YEAR = 365.25 * DAY
_SAMPLE = 3000
_VALUES_AT_ONCE = 300_000


class Window(NamedTuple):
    """As it is read. A network gets it with the origins on the last axis. Power is the first channel."""

    past: Float[np.ndarray, "origin channel step"]
    ahead: Float[np.ndarray, "origin quantity lead"]  # forecast weather, for models that are set to read it
    usual: Float[np.ndarray, "origin channel"]  # the mean in training; -1 pads a unit with fewer channels
    calendar: Float[np.ndarray, "origin 3"]  # the angles of the day and the year, and 1 if seasons could be learnt


@dataclass(frozen=True)
class Request:
    """What a model wants to read."""

    steps: int
    quantities: tuple[str, ...]
    prefer_measured: bool
    weather_ahead: bool
    variance: float | None  # that components should explain, or None for no components
    kernel: bool


class Unit(Stored):
    """One farm's or cluster's channels, and the range of each in training."""

    members: list[str]
    components: dict[str, Components]
    channels: list[str]
    low: Float[np.ndarray, " channel"]
    span: Float[np.ndarray, " channel"]
    usual: Float[np.ndarray, " channel"]


class Windows(Stored):
    """Each of `quantities` is read from the measurements if it is in `measured`, and else from the weather's past."""

    steps: int
    horizon: int
    delay: int
    seasons: bool
    quantities: list[str]
    measured: list[str]
    ahead: list[str]
    weather: WeatherScale
    units: dict[str, Unit]

    @classmethod
    def fit(cls, task: Task, request: Request) -> "Windows":
        weather, wanted = WeatherScale.fit(task), list(request.quantities)
        there = ~np.isnan(task.sample("windows").measured(wanted, np.array(-task.delay))).all((1, 2))
        measured = [
            name
            for name, seen in zip(wanted, there, strict=True)
            if seen and (request.prefer_measured or name not in weather.quantities)
        ]
        quantities = [name for name in wanted if name in measured or name in weather.quantities]
        draft = cls(
            steps=request.steps,
            horizon=task.horizon,
            delay=task.delay,
            seasons=bool(task.times[-1] - task.times[0] >= 2 * YEAR),
            quantities=quantities,
            measured=measured,
            ahead=[name for name in quantities if request.weather_ahead and name in weather.quantities],
            weather=weather,
            units={},
        )
        known = task.draw_origins(min(_SAMPLE, len(task.times)), task.rng("units"))
        units = [draft._unit(known.of(np.array([index])), task.targets[:, index], request) for index in known.farms]
        return draft.model_copy(update={"units": dict(zip(known.names, units, strict=True))})

    def _unit(self, known: Known, power: np.ndarray, request: Request) -> Unit:
        members, now, components = known.members(0), np.array([[-self.delay]]), {}
        if request.variance and len(members.farms) > 1:
            by_farm = self._by_farm(known, now, members.names, with_power=not self.quantities)
            sources = [name for name in by_farm if name in (*WITH_COMPONENTS, "power")]
            components = {name: Components.fit(by_farm[name][0], request.variance, request.kernel) for name in sources}
        channels = self._channels(known, now, members.names, components)
        series = [power, *(values.ravel() for values in list(channels.values())[1:])]
        low, high, mean = arrays.fill(
            np.array([[np.fmin.reduce(s), np.fmax.reduce(s), arrays.mean(s, 0)] for s in series]), 0
        ).T
        span = np.maximum(high - low, 1e-3)
        return Unit(
            members=members.names,
            components=components,
            channels=list(channels),
            low=low,
            span=span,
            usual=(mean - low) / span,
        )

    def _by_farm(self, known: Known, offsets: np.ndarray, names: list[str], with_power: bool) -> dict[str, np.ndarray]:
        """Quantities as (step, origin, farm) for the farms `names`, with gaps for any that have left the unit."""
        members = known.members(0)
        measured = ["power"] * with_power + self.measured
        forecast = [name for name in self.quantities if name not in measured]
        read = dict(zip(measured, members.measured(measured, offsets), strict=True))
        if forecast:
            read |= dict(zip(forecast, self.weather.physical(members, forecast, offsets), strict=True))
        if members.names == names:
            return read
        seats = positions(names, members.names)
        return {name: np.where(seats < 0, np.nan, values[..., seats]) for name, values in read.items()}

    def _channels(
        self, known: Known, offsets: np.ndarray, names: list[str], components: dict[str, Components]
    ) -> dict[str, np.ndarray]:
        by_farm = self._by_farm(known, offsets, names if components else known.members(0).names, "power" in components)
        channels = {"power": known.measured(["power"], offsets)[0, ..., 0]}
        channels |= {name: arrays.mean(by_farm[name], -1) for name in self.quantities}
        for name, reduce in components.items():
            channels |= {f"{name} PC{number + 1}": values for number, values in enumerate(reduce(by_farm[name]))}
        return channels

    @property
    def width(self) -> int:
        return max(len(unit.channels) for unit in self.units.values())

    def slots(self, known: Known) -> list[int]:
        """The unit whose network and scales serve each farm of `known`. A new farm gets the most typical one."""
        typical = np.argsort([unit.low[0] + unit.span[0] * unit.usual[0] for unit in self.units.values()])[
            len(self.units) // 2
        ]
        return [int(typical if slot < 0 else slot) for slot in positions(known.names, list(self.units))]

    def unit(self, slot: int) -> Unit:
        return list(self.units.values())[slot]

    def read(self, known: Known, slot: int) -> Window:
        """The window of the one unit in `known`. A gap takes the value before it, else after it, else the mean."""
        at_once = _VALUES_AT_ONCE // ((self.steps + self.horizon * bool(self.ahead)) * len(known.members(0).farms))
        parts = [self._read(known.at(part), self.unit(slot)) for part in parallel.batches(len(known.origins), at_once)]
        return Window(*(np.concatenate(field, dtype=np.float32) for field in zip(*parts, strict=True)))

    def _read(self, known: Known, unit: Unit) -> Window:
        offsets = (np.arange(1 - self.steps, 1) * known.step - self.delay)[:, None]
        past = np.stack(list(self._channels(known, offsets, unit.members, unit.components).values()), -1)
        past = self._scaled(past, unit, np.arange(len(unit.channels)))
        ahead = np.empty((len(known.origins), 0, self.horizon))
        if self.ahead:
            leads = np.arange(1, self.horizon + 1)[:, None] * known.step
            ahead = np.moveaxis(arrays.mean(self.weather.physical(known.members(0), self.ahead, leads), -1), 0, -1)
            ahead = self._scaled(ahead, unit, positions(self.ahead, unit.channels))
        spare = self.width - len(unit.channels)
        usual = np.broadcast_to(np.pad(unit.usual, (0, spare), constant_values=-1), (len(past), self.width))
        angles = [2 * np.pi * (known.origins % period) / period for period in (DAY, YEAR)]
        calendar = np.stack([*angles, np.full(len(past), self.seasons)], 1)
        return Window(np.pad(past, ((0, 0), (0, spare), (0, 0)), constant_values=0.5), ahead, usual, calendar)

    @staticmethod
    def _scaled(values: Float[np.ndarray, "step origin channel"], unit: Unit, channels: np.ndarray) -> np.ndarray:
        values = arrays.carry(arrays.carry((values - unit.low[channels]) / unit.span[channels])[::-1])[::-1]
        return arrays.fill(values, unit.usual[channels]).clip(-1, 2).transpose(1, 2, 0)

    def outcomes(self, known: Known, slot: int, until: int) -> Float[np.ndarray, "origin quantity lead"]:
        """What the quantities turned out to be at each lead, as known by `until`, on the channels' scales."""
        unit, channels = self.unit(slot), slice(1, 1 + len(self.quantities))
        later = replace(known, origins=np.full_like(known.origins, until))
        offsets = known.origins - until + np.arange(1, self.horizon + 1)[:, None] * known.step
        by_farm = self._by_farm(later, offsets, known.members(0).names, with_power=False)
        means = np.stack([arrays.mean(by_farm[name], -1) for name in self.quantities], -1)
        return ((means - unit.low[channels]) / unit.span[channels]).transpose(1, 2, 0).astype(np.float32)

    def components_table(self) -> pl.DataFrame:
        rows = [
            (label, name, number + 1, share, number < components.axes.shape[1])
            for label, unit in self.units.items()
            for name, components in unit.components.items()
            for number, share in enumerate(components.shares)
        ]
        return pl.DataFrame(rows, ["unit", "quantity", "component", "variance_share", "kept"], orient="row")
