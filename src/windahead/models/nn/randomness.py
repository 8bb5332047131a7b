"""Random numbers for batches, noise and dropout, from a hash that compiles and runs far faster than JAX's own."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32


def _mix(bits: Array) -> Array:
    """The finaliser of MurmurHash3."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


class Chance:
    """The random numbers of one training step. Each call gives fresh ones."""

    def __init__(self, seed: UInt32[Array, ""]):
        self._seed, self._used = seed, 0

    def uniform(self, *shape: int) -> Float[Array, "..."]:
        counters = jnp.arange(self._used, self._used + math.prod(shape), dtype=jnp.uint32)
        self._used += math.prod(shape)
        return (_mix(counters * np.uint32(0x9E3779B9) + self._seed) >> 8).astype(jnp.int32).reshape(shape) / 2**24

    def below(self, limit: int | Array, *shape: int) -> Array:
        return (self.uniform(*shape) * limit).astype(jnp.int32)

    def noise(self, *shape: int) -> Float[Array, "..."]:
        """Zero mean and unit variance."""
        return (self.uniform(*shape) - 0.5) * 12**0.5

    def dropout(self, values: Array, rate: float) -> Array:
        return values * (self.uniform(*values.shape) >= rate) / (1 - rate) if rate else values
