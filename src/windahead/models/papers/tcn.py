"""A temporal convolutional network (Bai, Kolter and Koltun, 2018)."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense
from windahead.models.nn.randomness import Chance
from windahead.models.papers.windowed import Network, Shape, Windowed, WindowSettings


class TcnNetwork(Network):
    """Residual blocks of causal convolutions with two taps, whose dilation doubles until they span the window.

    Only the last step is read out, so each block computes only the steps that feed it: every second one of its input.
    """

    embed: Dense
    blocks: list[tuple[Dense, Dense]]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width, depth = settings.width, max(1, (-(-shape.steps // shape.patch) - 1).bit_length())
        self.embed = Dense(rng, shape.features, width)
        self.blocks = [(Dense(rng, 2 * width, width), Dense(rng, width, width, gain=0.5)) for _ in range(depth)]
        self.out = Dense(rng, width, shape.horizon, gain=0.05)

    def __call__(self, x: Window, chance: Chance | None = None) -> Float[Array, "lead batch"]:
        steps = self.embed(self.tokens(x, chance).swapaxes(0, 1))
        for taps, mix in self.blocks:
            pairs = jnp.pad(steps, ((0, 0), (steps.shape[1] % 2, 0), (0, 0))).reshape(len(steps), -1, 2, steps.shape[2])
            earlier, later = pairs[:, :, 0], pairs[:, :, 1]
            steps = later + mix(self.drop(jnp.maximum(taps(jnp.concatenate([earlier, later])), 0), chance))
        return self.anchor(x) + self.out(steps[:, -1])


class Tcn(Windowed):
    """Dilated causal convolutions over the same window as stan."""

    network: ClassVar = TcnNetwork
