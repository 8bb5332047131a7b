"""What lets one definition of the network run on NumPy and on JAX.

JAX trains it and NumPy forecasts with it, since importing JAX and compiling take far longer than a forecast:
see `benchmarks/run cold`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from windahead.models.nn.weights import Tensor, Weight


class Backend(NamedTuple):
    """The defaults are for forecasting."""

    xp: Any = np  # the array library
    sigmoid: Callable[[Tensor], Tensor] = lambda x: 0.5 + 0.5 * np.tanh(0.5 * x)  # this form cannot overflow
    unfused: Callable[[Tensor], Tensor] = lambda x: x  # keeps a compiler from fusing a value with its use
    noise: Callable[..., Tensor] = lambda *shape: 0


def layer(weights: Weight, x: Float[Tensor, "seat input row"], backend: Backend) -> Float[Tensor, "seat output row"]:
    """Apply (input, output) weights, shared or by seat. Rows come last, where a CPU's vector units want them."""
    by_seat = backend.xp.broadcast_to(weights, (len(x), *weights.shape[-2:]))
    return by_seat.swapaxes(1, 2) @ x
