"""The LSTM rivals of the papers' models."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense, LstmLayer
from windahead.models.nn.randomness import Chance
from windahead.models.papers.windowed import Network, Shape, Windowed, WindowSettings, squared_error


class LstmNetwork(Network):
    layers: tuple[LstmLayer, LstmLayer]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        self.layers = (LstmLayer(rng, shape.features, settings.width), LstmLayer(rng, settings.width, settings.width))
        self.out = Dense(rng, settings.width, shape.horizon, gain=0.2)

    def encode(self, x: Window, chance: Chance | None) -> Float[Array, "unit batch"]:
        return self.drop(self.layers[1](self.drop(self.layers[0](self.tokens(x, chance)), chance))[-1], chance)

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        return self.anchor(x) + self.out(self.encode(x, chance))


class BiLstmNetwork(Network):
    layers: list[tuple[LstmLayer, LstmLayer]]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.layers = [
            (LstmLayer(rng, inputs, width), LstmLayer(rng, inputs, width)) for inputs in (shape.features, 2 * width)
        ]
        self.out = Dense(rng, 2 * width, shape.horizon, gain=0.2)

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        steps = self.tokens(x, chance)
        for forwards, backwards in self.layers:
            there, back = forwards(steps), backwards(steps[::-1])
            steps = self.drop(jnp.concatenate([there, back[::-1]], 1), chance)
        return self.anchor(x) + self.out(self.drop(jnp.concatenate([there[-1], back[-1]]), chance))


class AutoencoderNetwork(LstmNetwork):
    """The forecast is read from a code from which a decoder must also rebuild the window, latest step first."""

    decoder: LstmLayer
    rebuild: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        self.decoder = LstmLayer(rng, settings.width, settings.width)
        self.rebuild = Dense(rng, settings.width, shape.features)

    def loss(self, x: Window, y: Float[Array, "lead batch"], chance: Chance) -> Float[Array, ""]:
        code, window = self.encode(x, chance), self.tokens(x, None)[::-1].swapaxes(0, 1)
        rebuilt = self.rebuild(self.decoder(jnp.broadcast_to(code, (window.shape[1], *code.shape))).swapaxes(0, 1))
        return squared_error(self.anchor(x) + self.out(code), y) + 0.02 * ((rebuilt - window) ** 2).mean()


class Lstm(Windowed):
    """Two LSTM layers over the same window as stan."""

    network: ClassVar = LstmNetwork


class BiLstm(Windowed):
    """Two LSTM layers that read the window both ways."""

    network: ClassVar = BiLstmNetwork


class LstmAutoencoder(Windowed):
    """An LSTM whose summary of the window must both rebuild it and forecast."""

    network: ClassVar = AutoencoderNetwork
