"""A plain deep network."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense
from windahead.models.nn.randomness import Chance
from windahead.models.papers.windowed import Network, Shape, Windowed, WindowSettings


class DnnNetwork(Network):
    layers: list[Dense]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        inputs, width = (shape.channels + shape.ahead) * shape.steps, settings.width
        self.layers = [Dense(rng, size, width) for size in (inputs, width, width)]
        self.out = Dense(rng, width, shape.horizon, gain=0.1)

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        hidden = self.series(x, chance).reshape(-1, x.past.shape[-1])
        for layer in self.layers:
            hidden = self.drop(jnp.maximum(layer(hidden), 0), chance)
        return self.anchor(x) + self.out(hidden)


class Dnn(Windowed):
    """Three dense layers over the flattened window."""

    network: ClassVar = DnnNetwork
