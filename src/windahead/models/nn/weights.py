"""Starting weights and activations. They serve NumPy and JAX alike, and import neither JAX nor anything to compile."""

from typing import Any

import numpy as np

Tensor = Any  # an array of NumPy or of JAX
Weight = Any  # a NumPy array until training puts it on the device
Weights = dict[str, np.ndarray]  # by their place in a network, as they are saved


def normal(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Weight:
    """Weights that keep unit variance, for inputs along the axis before the last."""
    return rng.standard_normal(shape, np.float32) * np.float32(gain / max(shape[-2], 1) ** 0.5)


def zeros(*shape: int) -> Weight:
    return np.zeros(shape, np.float32)


def swish(x: Tensor) -> Tensor:
    """A smooth rectifier from multiplications alone, close to GELU."""
    return x * (0.3 * x + 0.5).clip(0, 1)


def positive(x: Tensor) -> Tensor:
    """Squareplus, close to softplus."""
    return (x + x.__array_namespace__().sqrt(x * x + 2)) / 2
