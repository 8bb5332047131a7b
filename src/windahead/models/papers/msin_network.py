"""The network of the multi-step Informer, and its settings."""

from typing import Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from windahead import physics
from windahead.features.channels import COVARIATES, POWER
from windahead.features.windows import Window, Windows
from windahead.models.nn.layers import shifted
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.weights import Tensor, Weight, zeros
from windahead.models.papers.informer import InformerNetwork, InformerSettings
from windahead.models.papers.informer_layers import NEIGHBOURS
from windahead.models.papers.network import Shape, WindowNetwork, squared_error

_CORRECTION_GAIN = 3.0  # lets the correction learn as fast as it must to keep up with the Informer
_UNCORRECTED_WEIGHT = 0.5  # of the uncorrected forecast's error in the loss, beside 1 for the corrected one's
_SMALLEST_SCALE = 1e-3  # keeps a calm site's wind pressure and power density from being divided by zero
_STANDARD_AIR = {"temperature_c": 15.0, "pressure_hpa": 1013.25, "humidity_pct": 0.0}  # dry, at sea level


class MsinSettings(InformerSettings):
    """Those of the Informer hold for the branches too."""

    covariates: Literal[False] = Field(False, description="always false: wind and air come in through the branches")
    pressure: bool = Field(True, description="have a branch for air pressure")
    temperature: bool = Field(False, description="have a branch for temperature")
    humidity: bool = Field(False, description="have a branch for humidity")
    pretrain: bool = Field(True, description="train the branches first and freeze them; else all at once, on power")

    @property
    def quantities(self) -> tuple[str, ...]:
        """Those that get a branch if the fleet has them."""
        wanted = {
            "wind_speed": True,
            "pressure_hpa": self.pressure,
            "temperature_c": self.temperature,
            "humidity_pct": self.humidity,
        }
        return tuple(name for name, is_wanted in wanted.items() if is_wanted)


class Branch(NamedTuple):
    """What one of the Informers reads: one channel of the window, and perhaps the same quantity's weather ahead."""

    quantity: str
    channel: int
    ahead: int | None  # its place in the window's weather ahead

    def window(self, x: Window, axis: int) -> Window:
        """This branch's part of `x`, whose channels lie along `axis`."""
        channel = np.array([self.channel])
        ahead = np.array([] if self.ahead is None else [self.ahead], int)
        return Window(x.past.take(channel, axis), x.ahead.take(ahead, axis), x.usual.take(channel, axis), x.calendar)

    def network(self, rng: np.random.Generator, shape: Shape, settings: InformerSettings) -> InformerNetwork:
        """An untrained Informer for this branch. `shape` is that of the whole window."""
        own_shape = shape.model_copy(update={"channels": 1, "ahead": 0 if self.ahead is None else 1})
        return InformerNetwork(rng, own_shape, settings)


_POWER_BRANCH = Branch("power", POWER, ahead=None)


def branches_of(windows: Windows) -> tuple[Branch, ...]:
    """A branch for each quantity of wind and air that the windows hold."""
    branches = []
    for channel, quantity in enumerate(windows.quantities, COVARIATES.start):
        ahead = windows.ahead.index(quantity) if quantity in windows.ahead else None
        branches.append(Branch(quantity, channel, ahead))
    return tuple(branches)


class MsinInputs(NamedTuple):
    """As they are read. The network gets them with the origins on the last axis."""

    window: Window
    low: Float[np.ndarray, "origin branch"]  # where each branch's scale starts, in its quantity's unit
    span: Float[np.ndarray, "origin branch"]  # how far that scale reaches
    frozen: Float[np.ndarray, "origin branch lead"]  # the pre-trained branches' forecasts, on their scales


class MsinParts(NamedTuple):
    """What a forecast is made of."""

    uncorrected: Float[Array, "lead batch"]  # on the scale of power
    quantities: Float[Array, "branch lead batch"]  # the branches' forecasts, in their own units
    added: Float[Array, "term lead batch"]  # by each term of the correction, on the scale of power

    @property
    def corrected(self) -> Float[Array, "lead batch"]:
        return self.uncorrected + self.added.sum(0)


def correction_terms(quantities: list[str]) -> list[str]:
    """What the correction reads, in its order, given the quantities that have a branch."""
    terms = ["power", *quantities]
    if "wind_speed" in quantities:
        terms += ["wind_pressure", "power_density"]
    return terms


class MsinNetwork(WindowNetwork):
    """An Informer for power, and a linear convolution that corrects it from the branches' forecasts."""

    power: InformerNetwork
    branches: list[InformerNetwork]  # none if pre-trained: their forecasts are then data, which no gradient can reach
    correction: Weight  # (term, tap, 1, 1); it starts as no correction at all
    layout: tuple[Branch, ...] = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: MsinSettings, layout: tuple[Branch, ...]):
        super().__init__(rng, shape, settings)
        self.layout = layout
        self.power = _POWER_BRANCH.network(rng, shape, settings)
        self.branches = [] if settings.pretrain else [branch.network(rng, shape, settings) for branch in layout]
        self.correction = zeros(len(correction_terms(self.quantities)), len(NEIGHBOURS), 1, 1)

    @property
    def quantities(self) -> list[str]:
        return [branch.quantity for branch in self.layout]

    def __call__(self, x: MsinInputs, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        return self.parts(x, random).corrected

    def loss(self, x: MsinInputs, target: Float[Array, "lead batch"], random: RandomStream) -> Float[Array, ""]:
        """The uncorrected forecast is scored too, so that it stays a forecast of power that one can read."""
        parts = self.parts(x, random)
        return squared_error(parts.corrected, target) + _UNCORRECTED_WEIGHT * squared_error(parts.uncorrected, target)

    def parts(self, x: MsinInputs, random: RandomStream | None = None) -> MsinParts:
        """The forecast before it is added up. Each term of the correction is a distance from the mean in training."""
        power = self.power(_POWER_BRANCH.window(x.window, axis=0), random)
        forecasts = self._branch_forecasts(x, random)
        means = x.window.usual[COVARIATES, None]
        terms = [power - x.window.usual[POWER], *(forecasts - means)]

        low = x.low[:, None]
        span = x.span[:, None]
        physical = low + span * forecasts
        if "wind_speed" in self.quantities:
            terms += self._dynamic_terms(physical, means=low + span * means, span=span)
        return MsinParts(power, physical, self._convolved(terms))

    def _branch_forecasts(self, x: MsinInputs, random: RandomStream | None) -> Float[Array, "branch lead batch"]:
        if not self.branches:
            return jnp.asarray(x.frozen)
        pairs = zip(self.layout, self.branches, strict=True)
        return jnp.stack([net(branch.window(x.window, axis=0), random) for branch, net in pairs])

    def _dynamic_terms(
        self,
        forecasts: Float[Array, "branch lead batch"],
        means: Float[np.ndarray, "branch 1 batch"],
        span: Float[np.ndarray, "branch 1 batch"],
    ) -> list[Float[Array, "lead batch"]]:
        """Wind pressure and power density, less their values at the means, over those at half a span higher."""
        scales = self._dynamics(means + span / 2)
        triples = zip(self._dynamics(forecasts), self._dynamics(means), scales, strict=True)
        return [(value - at_mean) / (scale + _SMALLEST_SCALE) for value, at_mean, scale in triples]

    def _dynamics(self, values: Float[Array | np.ndarray, "branch #lead batch"]) -> list[Float[Array, "#lead batch"]]:
        """Wind pressure in Pa and power density in W/m². Standard air stands in for a quantity without a branch."""
        air: dict[str, Tensor] = _STANDARD_AIR | dict(zip(self.quantities, values, strict=True))
        speed = jnp.maximum(air["wind_speed"], 0)
        density = physics.air_density(air["temperature_c"], air["pressure_hpa"], air["humidity_pct"])
        return [physics.wind_pressure(speed, density), physics.power_density(speed, density)]

    def _convolved(self, terms: list[Float[Array, "lead batch"]]) -> Float[Array, "term lead batch"]:
        """What each term adds to power, from its values at the same lead and a token to either side."""
        shifts = [tokens * self.power.token_steps for tokens in NEIGHBOURS]
        taps = [shifted(jnp.stack(terms), by, axis=1) for by in shifts]
        return (_CORRECTION_GAIN * self.correction * jnp.stack(taps, 1)).sum(1)
