"""The inputs of the papers' models: a window of the past for each farm or cluster, scaled by min-max."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int
from pydantic import Field

from windahead import arrays, parallel
from windahead.clock import DAY
from windahead.features.channels import POWER, UnitChannels
from windahead.features.clustering.components import Components
from windahead.features.weather import AIR, WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

QUANTITIES = ("wind_speed", *AIR)  # what a window can hold beside power

Offsets = Int[np.ndarray, "step #origin"]  # seconds from each origin
ByFarm = dict[str, Float[np.ndarray, "step origin farm"]]  # by quantity

_WITH_COMPONENTS = ("wind_speed", "temperature_c", "humidity_pct", "power")  # power only if there is nothing else
_YEAR = 365.25 * DAY
_HISTORY_FOR_SEASONS = 2 * _YEAR  # with less, the time of year is not read
_SAMPLED_ORIGINS = 3000  # on which the covariates' ranges and the components are fitted
_VALUES_AT_ONCE = 300_000  # of one quantity; windows are read in batches of this size, to bound memory
_PADDING_MEAN = -1  # in place of the mean of a channel that a unit lacks; no true mean is below zero
_PADDING_VALUE = 0.5  # in place of that channel's values


class Window(NamedTuple):
    """As it is read. A network gets it with the origins on the last axis. Power is the first channel."""

    past: Float[np.ndarray, "origin channel step"]
    ahead: Float[np.ndarray, "origin quantity lead"]  # forecast weather, for models that are set to read it
    usual: Float[np.ndarray, "origin channel"]  # the mean in training
    calendar: Float[np.ndarray, "origin 3"]  # the angles of the day and the year, and 1 if seasons could be learnt

    @property
    def has_channel(self) -> Bool[np.ndarray, "origin channel"]:
        """False for the channels that only pad a unit to the width of the others."""
        return self.usual >= 0


@dataclass(frozen=True)
class WindowRequest:
    """What a model wants to read."""

    steps: int
    quantities: tuple[str, ...]
    prefer_measured: bool  # to the weather's past, where a fleet has both
    weather_ahead: bool
    variance: float | None  # the fraction that components should explain, or None for no components
    kernel: bool  # use kernel PCA


class Windows(Stored):
    """How to read each unit's window. A unit's place in `units` is its slot."""

    steps: int = Field(description="The length of a window, in steps.")
    horizon: int = Field(description="The longest lead, in steps.")
    delay: int = Field(description="How long before the origin a window ends, in seconds.")
    seasons: bool = Field(description="Whether the history was long enough to learn the time of year.")
    quantities: list[str] = Field(description="The quantities of wind and air that a window holds after power.")
    measured: list[str] = Field(description="The quantities read from measurements, and not from past weather.")
    ahead: list[str] = Field(description="The quantities whose weather forecast is read for the horizon too.")
    weather: WeatherScale = Field(description="How the weather table is read.")
    units: dict[str, UnitChannels] = Field(
        description="Each farm's or cluster's channels by its name, in the order of their networks."
    )

    @classmethod
    def fit(cls, task: Task, request: WindowRequest) -> "Windows":
        """Settle which of the requested quantities the fleet has, and find each unit's components and ranges."""
        weather = WeatherScale.fit(task)
        measured = _with_measurements(task, list(request.quantities))
        if not request.prefer_measured:
            measured = [name for name in measured if name not in weather.quantities]
        quantities = [name for name in request.quantities if name in measured or name in weather.quantities]
        in_weather = [name for name in quantities if name in weather.quantities]
        without_units = cls(
            steps=request.steps,
            horizon=task.horizon,
            delay=task.delay,
            seasons=bool(task.times[-1] - task.times[0] >= _HISTORY_FOR_SEASONS),
            quantities=quantities,
            measured=measured,
            ahead=in_weather if request.weather_ahead else [],
            weather=weather,
            units={},
        )
        known = task.draw_origins(min(_SAMPLED_ORIGINS, len(task.times)), task.rng("units"))
        units = {}
        for name, index in zip(known.names, known.farms, strict=True):
            of_unit = known.of(np.array([index]))
            units[name] = without_units._fit_unit(of_unit, task.targets[:, index], request)
        return without_units.model_copy(update={"units": units})

    def _fit_unit(self, known: Known, targets: Float[np.ndarray, " time"], request: WindowRequest) -> UnitChannels:
        """Power's range comes from all the unit's targets, and the rest from the freshest step at each origin."""
        members = known.farms_behind(0).names
        freshest = np.array([[-self.delay]])
        components = {}
        if request.variance and len(members) > 1:
            by_farm = self._by_farm(known, freshest, members, with_power=not self.quantities)
            for name, values in by_farm.items():
                if name in _WITH_COMPONENTS:
                    components[name] = Components.fit(values.squeeze(0), request.variance, request.kernel)
        samples = self._channels(known, freshest, members, components) | {"power": targets}
        return UnitChannels.fit(members, components, samples)

    @property
    def width(self) -> int:
        """The channels in a window: the most that any unit has."""
        return max(len(unit.channels) for unit in self.units.values())

    def unit(self, slot: int) -> UnitChannels:
        return list(self.units.values())[slot]

    def slots(self, known: Known) -> list[int]:
        """The unit whose network and scales serve each farm of `known`. A new farm gets the one of median power."""
        mean_shares = [unit.share(unit.usual[POWER]) for unit in self.units.values()]
        median = np.argsort(mean_shares)[len(mean_shares) // 2]
        slots = positions(known.names, list(self.units))
        return np.where(slots < 0, median, slots).tolist()

    def read(self, known: Known, slot: int) -> Window:
        """The windows of the one farm or cluster in `known`, on the scales of the unit at `slot`."""
        steps = self.steps + self.horizon if self.ahead else self.steps
        origins_at_once = _VALUES_AT_ONCE // (steps * len(known.farms_behind(0).farms))
        batches = parallel.batches(len(known.origins), origins_at_once)
        parts = [self._read_batch(known.at(batch), self.unit(slot)) for batch in batches]
        parts_by_field = zip(*parts, strict=True)
        return Window._make(np.concatenate(field, dtype=np.float32) for field in parts_by_field)

    def _read_batch(self, known: Known, unit: UnitChannels) -> Window:
        offsets = (np.arange(1 - self.steps, 1) * known.step - self.delay)[:, None]
        past = unit.window(self._channels(known, offsets, unit.members, unit.components))
        lacking = self.width - len(unit.channels)
        usual = np.pad(unit.usual, (0, lacking), constant_values=_PADDING_MEAN)
        return Window(
            past=np.pad(past, ((0, 0), (0, lacking), (0, 0)), constant_values=_PADDING_VALUE),
            ahead=self._weather_ahead(known, unit),
            usual=np.broadcast_to(usual, (len(known.origins), self.width)),
            calendar=self._calendar(known.origins),
        )

    def _weather_ahead(self, known: Known, unit: UnitChannels) -> Float[np.ndarray, "origin quantity lead"]:
        if not self.ahead:
            return np.empty((len(known.origins), 0, self.horizon))
        by_farm = self.weather.physical(known.farms_behind(0), self.ahead, self._lead_offsets(known))
        return unit.window(dict(zip(self.ahead, arrays.mean(by_farm, -1), strict=True)))

    def _calendar(self, origins: Int[np.ndarray, " origin"]) -> Float[np.ndarray, "origin 3"]:
        day_angle = 2 * np.pi * (origins % DAY) / DAY
        year_angle = 2 * np.pi * (origins % _YEAR) / _YEAR
        has_seasons = np.full(len(origins), self.seasons)
        return np.stack([day_angle, year_angle, has_seasons], 1)

    def _lead_offsets(self, known: Known) -> Offsets:
        return np.arange(1, self.horizon + 1)[:, None] * known.step

    def _channels(
        self, known: Known, offsets: Offsets, members: list[str], components: dict[str, Components]
    ) -> dict[str, Float[np.ndarray, "step origin"]]:
        """The unit's power, the mean of each quantity over its farms, then the components."""
        farms = members if components else known.farms_behind(0).names  # components need their own farms
        by_farm = self._by_farm(known, offsets, farms, with_power="power" in components)
        (power,) = known.measured(["power"], offsets)
        channels = {"power": power.squeeze(-1)}
        for name in self.quantities:
            channels[name] = arrays.mean(by_farm[name], -1)
        for name, project in components.items():
            for number, values in enumerate(project(by_farm[name]), 1):
                channels[f"{name} PC{number}"] = values
        return channels

    def _by_farm(self, known: Known, offsets: Offsets, farms: list[str], with_power: bool) -> ByFarm:
        """The quantities at each of `farms`, with gaps for any that have left the unit."""
        members = known.farms_behind(0)
        measured = ["power", *self.measured] if with_power else self.measured
        from_weather = [name for name in self.quantities if name not in measured]
        by_farm = dict(zip(measured, members.measured(measured, offsets), strict=True))
        if from_weather:
            by_farm |= zip(from_weather, self.weather.physical(members, from_weather, offsets), strict=True)
        if members.names == farms:
            return by_farm
        places = positions(farms, members.names)
        return {name: np.where(places < 0, np.nan, values[..., places]) for name, values in by_farm.items()}

    def outcomes(self, known: Known, slot: int, until: int) -> Float[np.ndarray, "origin quantity lead"]:
        """What the quantities turned out to be at each lead, as known at the cut-off `until`, on the unit's scales."""
        at_cutoff = replace(known, origins=np.full_like(known.origins, until))
        offsets = known.origins - until + self._lead_offsets(known)
        by_farm = self._by_farm(at_cutoff, offsets, known.farms_behind(0).names, with_power=False)
        means = {name: arrays.mean(by_farm[name], -1) for name in self.quantities}
        return self.unit(slot).scaled(means).transpose(1, 2, 0).astype(np.float32)

    def components_table(self) -> pl.DataFrame:
        """A row for each unit, quantity and leading component: the variance that it explains, and if it is kept."""
        rows = []
        for name, unit in self.units.items():
            for quantity, components in unit.components.items():
                for number, explained in enumerate(components.explained, 1):
                    rows.append((name, quantity, number, explained, number <= components.kept))
        return pl.DataFrame(rows, ["unit", "quantity", "component", "variance_share", "kept"], orient="row")


def _with_measurements(task: Task, quantities: list[str]) -> list[str]:
    """Those of `quantities` that the fleet measures."""
    freshest = task.sample("windows").measured(quantities, np.array(-task.delay))
    return [name for name, values in zip(quantities, freshest, strict=True) if not np.isnan(values).all()]
