"""The LSTM rivals of the papers' models."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense, LstmLayer
from windahead.models.nn.randomness import RandomStream
from windahead.models.papers.network import Shape, WindowNetwork, squared_error
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.windowed import Windowed

_OUT_GAIN = 0.2  # small, so that an untrained network stays near its first guess
_REBUILDING_WEIGHT = 0.02  # in the autoencoder's loss, beside 1 for the forecast


class LstmNetwork(WindowNetwork):
    """The forecast is read from the upper layer's last output."""

    lower: LstmLayer
    upper: LstmLayer
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.lower = LstmLayer(rng, shape.features, width)
        self.upper = LstmLayer(rng, width, width)
        self.out = Dense(rng, width, shape.horizon, gain=_OUT_GAIN)

    def summarise(self, x: Window, random: RandomStream | None) -> Float[Array, "feature batch"]:
        hidden = self.drop(self.lower(self.tokens(x, random)), random)
        last_output = self.upper(hidden)[-1]
        return self.drop(last_output, random)

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        return self.first_guess(x) + self.out(self.summarise(x, random))


class TwoWayLayer(NamedTuple):
    """Two LSTMs that read the same tokens, one from the earliest and one from the latest."""

    forwards: LstmLayer
    backwards: LstmLayer


class BiLstmNetwork(WindowNetwork):
    """The forecast is read from the upper layer's last output in each direction."""

    layers: list[TwoWayLayer]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.layers = [
            TwoWayLayer(LstmLayer(rng, shape.features, width), LstmLayer(rng, shape.features, width)),
            TwoWayLayer(LstmLayer(rng, 2 * width, width), LstmLayer(rng, 2 * width, width)),
        ]
        self.out = Dense(rng, 2 * width, shape.horizon, gain=_OUT_GAIN)

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        hidden = self.tokens(x, random)
        for layer in self.layers:
            forwards = layer.forwards(hidden)
            backwards = layer.backwards(hidden[::-1])
            both_ways = jnp.concatenate([forwards, backwards[::-1]], 1)
            hidden = self.drop(both_ways, random)
        last_outputs = jnp.concatenate([forwards[-1], backwards[-1]])
        return self.first_guess(x) + self.out(self.drop(last_outputs, random))


class AutoencoderNetwork(LstmNetwork):
    """The forecast is read from a summary from which a decoder must also rebuild the window, latest token first."""

    decoder: LstmLayer
    rebuild: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        self.decoder = LstmLayer(rng, settings.width, settings.width)
        self.rebuild = Dense(rng, settings.width, shape.features)

    def loss(self, x: Window, target: Float[Array, "lead batch"], random: RandomStream) -> Float[Array, ""]:
        summary = self.summarise(x, random)
        latest_first = self.tokens(x, None)[::-1].swapaxes(0, 1)  # (feature, token, batch), without noise
        summary_for_each_token = jnp.broadcast_to(summary, (self.shape.tokens, *summary.shape))
        rebuilt = self.rebuild(self.decoder(summary_for_each_token).swapaxes(0, 1))
        forecast_error = squared_error(self.first_guess(x) + self.out(summary), target)
        rebuilding_error = ((rebuilt - latest_first) ** 2).mean()
        return forecast_error + _REBUILDING_WEIGHT * rebuilding_error


class Lstm(Windowed):
    """Two LSTM layers over the same window as stan."""

    network: ClassVar = LstmNetwork


class BiLstm(Windowed):
    """Two LSTM layers that read the window both ways."""

    network: ClassVar = BiLstmNetwork


class LstmAutoencoder(Windowed):
    """An LSTM whose summary of the window must both rebuild it and forecast."""

    network: ClassVar = AutoencoderNetwork
