"""Starting weights and activations. They serve NumPy and JAX alike, and import neither JAX nor anything to compile."""

from typing import Any

import numpy as np

# These two have no narrower type, because naming JAX's array would import JAX.
Tensor = Any  # an array of NumPy or of JAX
Weight = Any  # a NumPy array until training puts it on the device
Weights = dict[str, np.ndarray]  # by their place in a network, as they are saved: ".out.bias"

SWISH_SLOPE = 0.3  # of the line that stands in for the sigmoid in `swish`


def normal(rng: np.random.Generator, *shape: int, gain: float = 1.0) -> Weight:
    """Random weights of `shape`, whose inputs lie along the axis before the last.

    From inputs with a standard deviation of 1, they give outputs with one of `gain`.
    """
    inputs = max(shape[-2], 1)
    return rng.standard_normal(shape, np.float32) * np.float32(gain / inputs**0.5)


def zeros(*shape: int) -> Weight:
    """Weights of `shape` that start at zero."""
    return np.zeros(shape, np.float32)


def swish(x: Tensor) -> Tensor:
    """A rectifier from multiplications alone, close to GELU.

    It is ours because the default model forecasts with NumPy, without importing JAX. In benchmarks/layers.py it is
    2.9 times as fast as JAX's GELU, though slower than its hard swish.
    """
    gate = (SWISH_SLOPE * x + 0.5).clip(0, 1)
    return x * gate


def positive(x: Tensor) -> Tensor:
    """Squareplus: a smooth function that is always above zero, close to softplus."""
    xp = x.__array_namespace__()
    return (x + xp.sqrt(x * x + 2)) / 2
