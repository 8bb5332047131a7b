"""The multi-step Informer: Informers for wind and air correct an Informer for power, through the dynamic pressure."""

from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Float
from pydantic import Field

from windahead import clock, physics
from windahead.features.windows import Window, Windows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit
from windahead.models.nn import trainer
from windahead.models.nn.layers import shifted
from windahead.models.nn.randomness import Chance
from windahead.models.nn.weights import Weight, Weights, zeros
from windahead.models.papers import windowed
from windahead.models.papers.informer import InformerNetwork, InformerSettings
from windahead.models.papers.windowed import Network, Shape, Windowed, squared_error
from windahead.progress import log

_TAPS = (1, 0, -1)  # of the correction, in tokens
_GAIN = 3.0  # lets the correction learn as fast as it must to keep up with the Informer
_STANDARD = {"wind_speed": 0.0, "temperature_c": 15.0, "pressure_hpa": 1013.25, "humidity_pct": 0.0}


class MsinSettings(InformerSettings):
    covariates: Literal[False] = Field(False, description="always false: wind and air come in through the branches")
    pressure: bool = Field(True, description="have a branch for air pressure")
    temperature: bool = Field(False, description="have a branch for temperature")
    humidity: bool = Field(False, description="have a branch for humidity")
    pretrain: bool = Field(True, description="train the branches first and freeze them; else all at once, on power")

    @property
    def quantities(self) -> tuple[str, ...]:
        wanted = {"pressure_hpa": self.pressure, "temperature_c": self.temperature, "humidity_pct": self.humidity}
        return ("wind_speed", *(name for name, on in wanted.items() if on))


class Inputs(NamedTuple):
    window: Window
    ranges: Float[np.ndarray, "origin 2 branch"]  # the low end and span of each branch's scale
    frozen: Float[np.ndarray, "origin branch lead"]  # the pre-trained branches' forecasts


def _only(x: Window, channel: int, ahead: int | None, axis: int) -> Window:
    """One channel of a window, with one channel of its forecast weather or none."""
    taken = np.array([] if ahead is None else [ahead], int)
    return Window(
        x.past.take(np.array([channel]), axis),
        x.ahead.take(taken, axis),
        x.usual.take(np.array([channel]), axis),
        x.calendar,
    )


def _branch_shape(shape: Shape, ahead: int | None) -> Shape:
    return shape._replace(channels=1, ahead=int(ahead is not None))


class MsinNetwork(Network):
    """`branches` is empty when they are pre-trained: their forecasts are then data, which no gradient can reach."""

    power: InformerNetwork
    branches: list[InformerNetwork]
    correction: Weight  # added to the identity on power, so that it starts as no correction at all
    layout: tuple[tuple[str, int | None], ...] = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: MsinSettings, layout: tuple[Any, ...] = ()):
        super().__init__(rng, shape, settings)
        self.layout, self.power = layout, InformerNetwork(rng, _branch_shape(shape, None), settings)
        joint = () if settings.pretrain else layout
        self.branches = [InformerNetwork(rng, _branch_shape(shape, ahead), settings) for _, ahead in joint]
        self.correction = zeros(len(self.channels), len(_TAPS), 1, 1)

    @property
    def channels(self) -> list[str]:
        names = [name for name, _ in self.layout]
        return ["power", *names, *(("wind_pressure", "power_density") if "wind_speed" in names else ())]

    def parts(self, x: Inputs, chance: Chance | None = None) -> tuple[Array, Array, Array]:
        """The uncorrected power, the branches' forecasts in their own units, and what each channel adds to power."""
        power, forecasts, usual = self.power(_only(x.window, 0, None, 0), chance), jnp.asarray(x.frozen), x.window.usual
        if self.branches:
            joint = enumerate(zip(self.branches, self.layout, strict=True), 1)
            forecasts = jnp.stack([net(_only(x.window, index, ahead, 0), chance) for index, (net, (_, ahead)) in joint])
        channels = [power - usual[0], *(forecasts - usual[1:, None])]
        values, means = (
            x.ranges[0][:, None] + x.ranges[1][:, None] * scaled for scaled in (forecasts, usual[1:, None])
        )
        if "wind_speed" in self.channels:
            scales = self._dynamics(means + x.ranges[1][:, None] / 2)
            pairs = zip(self._dynamics(values), self._dynamics(means), scales, strict=True)
            channels += [(value - mean) / (scale + 1e-3) for value, mean, scale in pairs]
        taps = jnp.stack([shifted(jnp.stack(channels), by * self.power.token, 1) for by in _TAPS], 1)
        return power, values, (_GAIN * self.correction * taps).sum(1)

    def _dynamics(self, values: Array) -> list[Any]:
        """Wind pressure and power density. Standard air stands in for a quantity without a branch."""
        air = _STANDARD | {name: value for (name, _), value in zip(self.layout, values, strict=True)}
        speed = jnp.maximum(air["wind_speed"], 0)
        density = physics.air_density(air["temperature_c"], air["pressure_hpa"], air["humidity_pct"])
        return [physics.wind_pressure(speed, density), physics.power_density(speed, density)]

    def __call__(self, x: Inputs, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        power, _, added = self.parts(x, chance)
        return power + added.sum(0)

    def loss(self, x: Inputs, y: Float[Array, "lead batch"], chance: Chance) -> Float[Array, ""]:
        """The uncorrected forecast is scored too, so that it stays a forecast of power that one can read."""
        power, _, added = self.parts(x, chance)
        return squared_error(power + added.sum(0), y) + 0.5 * squared_error(power, y)


def _layout(windows: Windows) -> tuple[tuple[str, int | None], ...]:
    """Each branch's quantity, and its place in the forecast weather if that is read."""
    return tuple((name, windows.ahead.index(name) if name in windows.ahead else None) for name in windows.quantities)


def _inputs(windows: Windows, slot: int, x: Window, branches: list[Any]) -> Inputs:
    unit, layout = windows.unit(slot), _layout(windows)
    frozen = np.zeros((len(x.past), len(branches), windows.horizon), np.float32)
    for index, net in enumerate(branches):
        frozen[:, index] = windowed.apply(net, _only(x, index + 1, layout[index][1], 1))
    return Inputs(x, np.tile(np.array([unit.low[1:], unit.span[1:]], np.float32), (len(x.past), 1, 1)), frozen)


def pretrain(task: Task, windows: Windows, shape: Shape, settings: MsinSettings, units: list[Any]) -> list[list[Any]]:
    """For each unit, an Informer for each branch, trained to forecast that branch's own quantity."""
    layout, rng, jobs = _layout(windows) if settings.pretrain else (), task.rng("branches"), []
    for slot, unit in enumerate(units if layout else []):
        outcomes = windows.outcomes(unit.known, slot, task.until)
        for index, (_, ahead) in enumerate(layout):
            net = InformerNetwork(rng, _branch_shape(shape, ahead), settings)
            jobs.append((net, _only(unit.x, index + 1, ahead, 1), outcomes[:, index], unit.held_out))
    trained = iter(windowed.train(jobs, task, settings, "the branches of msin"))
    return [[next(trained) for _ in layout] for _ in units]


class Msin(Windowed):
    """Informers for wind speed and pressure, trained first and frozen, correct an Informer for power."""

    settings_type: ClassVar = MsinSettings
    prefer_measured: ClassVar = True

    branches: list[list[Weights]]

    @classmethod
    def fit(cls, task: Task, settings: Any) -> Fit:
        (windows, shape), rng = cls.prepare(task, settings, settings.quantities), task.rng("networks")
        if lacking := [name for name in settings.quantities if name not in windows.quantities]:
            has = (
                f"branches for {', '.join(windows.quantities)} only"
                if windows.quantities
                else "no branches, like informer"
            )
            log.warning(f"The fleet has no {' and no '.join(lacking)}, measured or forecast, so msin has {has}.")
        units = windowed.examples(task, windows)
        branches = pretrain(task, windows, shape, settings, units)
        jobs = [
            (
                MsinNetwork(rng, shape, settings, _layout(windows)),
                _inputs(windows, slot, unit.x, branches[slot]),
                *unit[2:],
            )
            for slot, unit in enumerate(units)
        ]
        model = cls(
            settings=settings.model_dump(),
            shape=shape,
            windows=windows,
            weights=[trainer.weights_of(net) for net in windowed.train(jobs, task, settings, "msin")],
            branches=[[trainer.weights_of(net) for net in nets] for nets in branches],
        )
        return Fit(model, [model])

    def blank(self) -> Network:
        return MsinNetwork(np.random.default_rng(0), self.shape, MsinSettings(**self.settings), _layout(self.windows))

    @cached_property
    def _branches(self) -> list[list[Any]]:
        rng, settings = np.random.default_rng(0), MsinSettings(**self.settings)
        blanks = [
            InformerNetwork(rng, _branch_shape(self.shape, ahead), settings) for _, ahead in _layout(self.windows)
        ]
        return [[trainer.with_weights(*pair) for pair in zip(blanks, unit, strict=False)] for unit in self.branches]

    def inputs(self, known: Known, slot: int) -> Inputs:
        return _inputs(self.windows, slot, self.windows.read(known, slot), self._branches[slot])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """`branches`: the uncorrected forecast, each branch's forecast, what each channel added, and the sum."""
        tables, leads, zone = [], np.arange(1, self.shape.horizon + 1) * known.step, known.fleet.timezone
        for name, capacity, (slot, parts) in zip(known.names, known.capacity, self.run(known, "parts"), strict=True):
            (power, values, added), unit = parts, self.windows.unit(slot)
            power, added = capacity * (unit.low[0] + unit.span[0] * power), capacity * unit.span[0] * added
            columns = {"uncorrected_mw": power} | dict(zip(self.windows.quantities, values.swapaxes(0, 1), strict=True))
            columns |= {
                f"added_by_{c}_mw": mw for c, mw in zip(self.networks[slot].channels, added.swapaxes(0, 1), strict=True)
            }
            columns["corrected_mw"] = power + added.sum(1)
            stamps = {"origin": known.origins.repeat(len(leads)), "time": (known.origins[:, None] + leads).ravel()}
            keys = {key: clock.datetimes(instants, zone) for key, instants in stamps.items()} | {"unit": name}
            tables.append(pl.DataFrame(keys | {key: values.ravel() for key, values in columns.items()}))
        return {"branches": pl.concat(tables)}
