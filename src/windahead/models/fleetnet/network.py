"""The network. JAX trains it, and NumPy runs the same code to forecast, which spares importing and compiling."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from windahead.features.features import LEAD_BANDS, SHARED_AHEAD, SHARED_STATE, Features
from windahead.models.nn.weights import Tensor, Weight, Weights, normal, positive, swish, zeros
from windahead.models.quantiles import KNOTS

ROWS = 2304  # (origin, farm, lead) examples in a batch
_RANK = 8  # how many summaries of its cohort a farm reads
_OUTPUTS = len(KNOTS) + 2


class Backend(NamedTuple):
    """What differs in training. `apart` keeps a compiler from fusing a value with its use."""

    xp: Any = np
    sigmoid: Callable[[Tensor], Tensor] = lambda x: 0.5 + 0.5 * np.tanh(0.5 * x)
    apart: Callable[[Tensor], Tensor] = lambda x: x
    noise: Callable[..., Any] = lambda *shape: 0


class Own(NamedTuple):
    """What is particular to each seat of each cohort. All zeros is a farm that training never saw."""

    offset: Weight
    neighbours: Weight
    weather: Weight
    neighbours_weather: Weight


def _logits() -> Float[np.ndarray, "output logit"]:
    """From (keep, median, mean's offset, gaps) to (keep, mean, quantiles). Gaps add up outwards, so none can cross."""
    gaps = np.arange(len(KNOTS) - 1)[:, None]
    matrix = np.zeros((_OUTPUTS, _OUTPUTS), np.float32)
    matrix[0, 0], matrix[1, 1:], matrix[2, 1] = 1, 1, 1
    matrix[3:, 2:] = (gaps < np.arange(len(KNOTS))).astype(int) - (gaps < len(KNOTS) // 2)
    return matrix


class Network(NamedTuple):
    own: Own
    state: Weight
    encode: Weight
    gate: Weight
    ahead: Weight
    hidden: Weight
    out: Weight
    bias: Weight

    @classmethod
    def start(
        cls, rng: np.random.Generator, width: int, cohorts: int, seats: int, state: int, ahead: int, when: int
    ) -> "Network":
        rank = _RANK * bool(ahead)
        return cls(
            own=Own(
                zeros(cohorts, seats, width, 1),
                zeros(cohorts, seats, _RANK, seats * SHARED_STATE),
                zeros(cohorts, seats, ahead + rank + when, width),
                zeros(cohorts, seats, rank, seats * min(ahead, SHARED_AHEAD)),
            ),
            state=np.vstack([normal(rng, state, width), normal(rng, _RANK, width)]),
            ahead=np.vstack([normal(rng, ahead, width), normal(rng, rank, width), normal(rng, when, width, gain=0.7)]),
            encode=normal(rng, width, width),
            hidden=normal(rng, width, width),
            gate=zeros(width, LEAD_BANDS),
            bias=zeros(_OUTPUTS, when),
            out=normal(rng, width, _OUTPUTS, gain=0.05),
        )

    @classmethod
    def saved(cls, weights: Weights) -> "Network":
        own = Own(*(weights[f".own.{name}"] for name in Own._fields))
        return cls(own, *(weights[f".{name}"] for name in cls._fields[1:]))

    def __call__(
        self, x: Features, cohort: int, familiar: Float[Tensor, " #seat"], backend: Backend
    ) -> Float[Tensor, "seat output lead origin"]:
        """The mean, then the quantiles: each a mix of the last reading and a level that follows the weather.

        `familiar` is 0 for a farm that must do without its own weights. The small constant factors slow the learning
        of what is particular to a farm, and the noise is strongest on other farms' inputs, which overfit first.
        """
        xp, sigmoid, apart, noise = backend

        def layer(weights: Weight, x: Float[Tensor, "seat input row"]) -> Float[Tensor, "seat output row"]:
            """Apply (input, output) weights, shared or by seat. Rows come last, where vector units want them."""
            return xp.broadcast_to(weights, (len(x), *weights.shape[-2:])).swapaxes(1, 2) @ x

        own = Own(*(weights[cohort] * familiar[:, None, None] for weights in self.own))
        state, ahead, when = x.state.transpose(1, 2, 0), x.ahead.transpose(1, 3, 2, 0), x.when.transpose(2, 1, 0)
        seats, inputs, leads, origins = ahead.shape
        nearness, staleness, when = when[-1], state[:, -1:, None], when.reshape(len(when), -1)

        others = state[:, :SHARED_STATE].reshape(-1, origins)
        others = 0.5 * own.neighbours @ (others + noise(*others.shape))
        state = layer(self.state, xp.concatenate([state + 0.4 * noise(*state.shape), others], 1)) + own.offset
        state += layer(self.encode, swish(state))

        parts = [xp.broadcast_to(when, (seats, *when.shape))]
        if inputs:
            others = ahead[:, :SHARED_AHEAD].reshape(-1, leads * origins)
            others = 0.7 * own.neighbours_weather @ (others + 1.6 * noise(*others.shape))
            parts = [(ahead + noise(seats, inputs, 1, origins)).reshape(seats, inputs, -1), others, *parts]
        gate = (1 + 2 * self.gate @ when[:LEAD_BANDS]).reshape(-1, leads, origins) * (0.43 + 0.57 * nearness)
        gate = apart(gate)  # fused with its use, its gradient takes a third of a step's time
        z = layer(self.ahead + 0.2 * own.weather, xp.concatenate(parts, 1))
        z = swish(z + (state[:, :, None] * gate).reshape(z.shape))
        raw = layer(self.out, z + swish(layer(self.hidden, z))) + 4 * self.bias @ when

        raw = xp.where(np.arange(_OUTPUTS)[:, None] >= 3, positive(raw - 0.8), raw)
        keep, level = xp.split(layer(_logits(), raw).reshape(seats, -1, leads, origins), [1], 1)
        keep, level = sigmoid(keep + 3 * nearness - 5 * staleness), sigmoid(level - 0.5) * 1.1 - 0.05
        return level + keep * (x.last.T[:, None, None] - level)
