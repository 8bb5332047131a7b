"""A temporal convolutional network (Bai, Kolter and Koltun, 2018)."""

import math
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.features.windows import Window
from windahead.models.nn.layers import Dense, pad, relu
from windahead.models.nn.randomness import RandomStream
from windahead.models.papers.network import Shape, WindowNetwork
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.windowed import Windowed

Hidden = Float[Array, "feature token batch"]

_RESIDUAL_GAIN = 0.5  # of the starting weights through which a block adds to its input
_OUT_GAIN = 0.05  # small, so that the untrained network stays near its first guess


class TcnBlock(NamedTuple):
    """The weights of one residual block."""

    taps: Dense  # the convolution, over an earlier and a later token
    mix: Dense  # from the convolution's result to what the block adds to the later token


class TcnNetwork(WindowNetwork):
    """Residual blocks of causal convolutions with two taps, whose dilation doubles until they span the window.

    Only the last token is read out, so each block computes only the tokens that feed it: every second one of its input.
    """

    embed: Dense
    blocks: list[TcnBlock]
    out: Dense

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: WindowSettings):
        super().__init__(rng, shape, settings)
        width = settings.width
        depth = max(1, math.ceil(math.log2(shape.tokens)))
        self.embed = Dense(rng, shape.features, width)
        self.blocks = []
        for _ in range(depth):
            taps = Dense(rng, 2 * width, width)
            mix = Dense(rng, width, width, gain=_RESIDUAL_GAIN)
            self.blocks.append(TcnBlock(taps, mix))
        self.out = Dense(rng, width, shape.horizon, gain=_OUT_GAIN)

    def __call__(self, x: Window, random: RandomStream | None = None) -> Float[Array, "lead batch"]:
        hidden = self.embed(self.tokens(x, random).swapaxes(0, 1))
        for block in self.blocks:
            earlier, later = _in_pairs(hidden)
            convolved = relu(block.taps(jnp.concatenate([earlier, later])))
            hidden = later + block.mix(self.drop(convolved, random))
        last_token = hidden[:, -1]
        return self.first_guess(x) + self.out(last_token)


def _in_pairs(hidden: Hidden) -> tuple[Hidden, Hidden]:
    """The earlier and the later token of each pair. If their number is odd, zeros come before the first."""
    features, tokens, batch = hidden.shape
    pairs = pad(hidden, 1, before=tokens % 2).reshape(features, -1, 2, batch)
    return pairs[:, :, 0], pairs[:, :, 1]


class Tcn(Windowed):
    """Dilated causal convolutions over the same window as stan."""

    network: ClassVar = TcnNetwork
