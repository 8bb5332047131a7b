"""Parts that networks share. They start from NumPy's generator, which needs no compiling."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Weight = Any  # a NumPy array until training puts it on the device


def normal(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Weight:
    """Weights that keep unit variance, for inputs along the axis before the last."""
    return rng.standard_normal(shape, np.float32) * np.float32(gain / max(shape[-2], 1) ** 0.5)


def zeros(*shape: int) -> Weight:
    return np.zeros(shape, np.float32)


def swish(x: Array) -> Array:
    """A smooth rectifier from multiplications alone, close to GELU."""
    return x * jnp.clip(0.3 * x + 0.5, 0, 1)


def positive(x: Array) -> Array:
    """Squareplus, close to softplus."""
    return (x + jnp.sqrt(x * x + 2)) / 2


class Dense(eqx.Module):
    weight: Weight
    bias: Weight

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0):
        self.weight, self.bias = normal(rng, inputs, outputs, gain=gain), zeros(outputs)

    def __call__(self, x: Float[Array, "*any input"]) -> Float[Array, "*any output"]:
        return (x.reshape(-1, x.shape[-1]) @ self.weight + self.bias).reshape(*x.shape[:-1], -1)
