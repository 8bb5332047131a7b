"""A plain deep network."""

from typing import ClassVar

import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense, relu
from windahead.models.nn.randomness import RandomStream
from windahead.models.papers.network import Shape, WindowNetwork
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.windowed import Windowed

_OUT_GAIN = 0.1  # small, so that the untrained network stays near its first guess


class DnnNetwork(WindowNetwork):
    """Three hidden layers over all the window's values."""

    layers: list[Dense]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        self.layers = [
            Dense(rng, shape.series * shape.steps, width),
            Dense(rng, width, width),
            Dense(rng, width, width),
        ]
        self.out = Dense(rng, width, shape.horizon, gain=_OUT_GAIN)

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        hidden = self.series(x, random).reshape(self.shape.series * self.shape.steps, -1)
        for layer in self.layers:
            hidden = self.drop(relu(layer(hidden)), random)
        return self.first_guess(x) + self.out(hidden)


class Dnn(Windowed):
    """Three dense layers over the flattened window."""

    network: ClassVar = DnnNetwork
