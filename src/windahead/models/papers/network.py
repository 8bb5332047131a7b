"""What every network over a window has: its sizes, its first guess, and the scaling of its inputs."""

import math
from abc import abstractmethod

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree
from pydantic import Field

from windahead import arrays, clock
from windahead.features.channels import POWER
from windahead.features.windows import Window
from windahead.models.nn.layers import pad
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.trainer import masked_mean
from windahead.models.nn.weights import Weight, zeros
from windahead.models.papers.settings import WindowSettings
from windahead.stored import Stored

_MOST_TOKENS = 48  # a longer window is read several steps at a time, so that it stays quick
_FADING_SECONDS = 12 * clock.HOUR  # how slowly the last reading fades from a residual network's first guess
_INPUT_GAIN = 3  # channels lie between 0 and 1, and enter a network at this many times their scale
_CHANGE_GAIN = 3  # on power's distance from its last reading: recent changes are small, and tell the most


class Shape(Stored):
    """All that a network's size and compiled code depend on, beside its own settings."""

    channels: int = Field(description="The number of series in a window, with power as the first.")
    steps: int = Field(description="The length of a window, in steps.")
    ahead: int = Field(description="The number of weather quantities that are read for the horizon.")
    horizon: int = Field(description="The longest lead, in steps.")
    step_seconds: int = Field(description="The fleet's step, in seconds.")
    batch: int = Field(description="The number of windows in a training step.")
    dropout: float = Field(description="The probability that training drops a feature.")
    noise: float = Field(description="The standard deviation of training's noise on a covariate, over its range.")
    residual: bool = Field(description="Whether the network forecasts the change from the last reading.")

    @property
    def series(self) -> int:
        """The number of series that a network reads: the channels, then the weather ahead."""
        return self.channels + self.ahead

    @property
    def patch(self) -> int:
        """The steps in one token of a recurrent or convolutional network."""
        return math.ceil(self.steps / _MOST_TOKENS)

    @property
    def tokens(self) -> int:
        """The number of those tokens in a window."""
        return math.ceil(self.steps / self.patch)

    @property
    def features(self) -> int:
        """The number of values in one of those tokens."""
        return self.series * self.patch


class WindowNetwork(eqx.Module):
    """Maps a Window, with the batch on its last axis, to a forecast on the scale of its first channel.

    Methods that take `random` get it in training. With None they use neither dropout nor noise.
    """

    shape: Shape = eqx.field(static=True)
    keep: Weight  # (lead, 1); added to the fraction of the last reading that the first guess keeps

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        self.shape = shape
        self.keep = zeros(shape.horizon, 1)

    @abstractmethod
    def __call__(self, x: PyTree, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        """The forecast from a Window, or from whatever else the model's `inputs` gives."""

    def loss(self, x: PyTree, target: Float[Array, "lead batch"], random: RandomStream) -> Float[Array, ""]:
        """What training minimises."""
        return squared_error(self(x, random), target)

    def first_guess(self, x: Window) -> Float[Array, "lead batch"]:
        """The mean in training. A residual network adds a fading part of the last reading's distance from it."""
        shape = self.shape
        mean = x.usual[POWER]
        if not shape.residual:
            return jnp.broadcast_to(mean, (shape.horizon, len(mean)))
        lead_seconds = np.arange(1, shape.horizon + 1)[:, None] * shape.step_seconds
        fading = np.exp(-lead_seconds / _FADING_SECONDS).astype(np.float32)
        return mean + (fading + self.keep) * (last_reading(x) - mean)

    def drop(self, values: Array, random: RandomStream | None) -> Array:
        """Dropout, in training."""
        return random.dropout(values, self.shape.dropout) if random else values

    def series(self, x: Window, random: RandomStream | None) -> Float[Array, "series step batch"]:
        """The channels about their means, then any weather ahead, stretched or squeezed to the window's length."""
        past = self.channels(x, random)
        step_places = np.linspace(0, 1, self.shape.steps)
        lead_places = np.linspace(0, 1, self.shape.horizon)
        horizon_to_window = arrays.interpolation(step_places, lead_places)
        return jnp.concatenate([past, scaled_weather(horizon_to_window @ x.ahead)])

    def channels(self, x: Window, random: RandomStream | None) -> Float[Array, "channel step batch"]:
        """The window's past about its means, at the scale at which it enters a network. Padding is zero."""
        shape = self.shape
        past = jnp.asarray(x.past - x.usual[:, None])
        if random and shape.noise:
            past = _with_shifted_covariates(past, shape.noise, random)
        is_short_horizon = shape.horizon * shape.step_seconds <= _FADING_SECONDS
        if shape.residual and is_short_horizon:
            from_last_reading = past[POWER] - past[POWER, -1]
            past = past.at[POWER].add(_CHANGE_GAIN * from_last_reading)
        return _INPUT_GAIN * past * x.has_channel[:, None]

    def tokens(self, x: Window, random: RandomStream | None) -> Float[Array, "token feature batch"]:
        """The series, a patch of steps at a time. Copies of the first step fill the first patch."""
        shape = self.shape
        series = pad(self.series(x, random), 1, before=-shape.steps % shape.patch, mode="edge")
        return series.swapaxes(0, 1).reshape(shape.tokens, shape.features, -1)


def _with_shifted_covariates(
    past: Float[Array, "channel step batch"], deviation: float, random: RandomStream
) -> Float[Array, "channel step batch"]:
    """Shift each channel but power at random. Slow covariates would else let a network recognise single days."""
    channels, _, batch = past.shape
    shifts = deviation * random.noise(channels, 1, batch)
    is_covariate = np.arange(channels) != POWER
    return past + shifts * is_covariate[:, None, None]


def last_reading(x: Window) -> Float[Array, " batch"]:
    """The freshest value of the first channel."""
    return jnp.asarray(x.past[POWER, -1])


def scaled_weather(ahead: Float[Array | np.ndarray, "*any"]) -> Float[Array, "*any"]:
    """Weather ahead, from between 0 and 1 to the scale at which it enters a network: between -1 and 2."""
    return jnp.asarray(_INPUT_GAIN * ahead - 1)


def squared_error(forecast: Float[Array, "lead batch"], target: Float[Array, "lead batch"]) -> Float[Array, ""]:
    """The mean squared error over the targets that are not NaN."""
    errors = forecast - jnp.nan_to_num(target)
    return masked_mean(errors**2, ~jnp.isnan(target))
