"""Parts that networks share. Features come first and examples last, where a CPU's vector units want them."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.models.nn.weights import Weight, normal, zeros


def shifted(x: Array, by: int, axis: int) -> Array:
    """`x` moved later along an axis (earlier if `by` is negative), with zeros coming in."""
    return jax.lax.pad(x, 0.0, [(by, -by, 0) if index == axis % x.ndim else (0, 0, 0) for index in range(x.ndim)])


class Dense(eqx.Module):
    weight: Weight
    bias: Weight

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0):
        self.weight, self.bias = normal(rng, inputs, outputs, gain=gain).T.copy(), zeros(outputs, 1)

    def __call__(self, x: Float[Array, "input *any"]) -> Float[Array, "output *any"]:
        return (self.weight @ x.reshape(len(x), -1) + self.bias).reshape(-1, *x.shape[1:])


class Convolution(eqx.Module):
    """A convolution, as one matrix product whose parts are shifted and added. Positive `shifts` look back."""

    mix: Dense
    shifts: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, shifts: tuple[int, ...], gain: float = 1.0):
        self.mix, self.shifts = Dense(rng, inputs, outputs * len(shifts), gain / len(shifts) ** 0.5), shifts

    def __call__(self, x: Float[Array, "input *any"], axis: int) -> Float[Array, "output *any"]:
        taps = self.mix(x).reshape(len(self.shifts), -1, *x.shape[1:])
        return sum((shifted(tap, by, axis) for tap, by in zip(taps, self.shifts, strict=True)), jnp.zeros(()))


class LayerNorm(eqx.Module):
    scale: Weight
    bias: Weight

    def __init__(self, width: int):
        self.scale, self.bias = zeros(width, 1), zeros(width, 1)

    def __call__(self, x: Float[Array, "feature *any"]) -> Float[Array, "feature *any"]:
        flat, average = x.reshape(len(x), -1), np.full((1, len(x)), 1 / len(x), np.float32)
        flat = flat - average @ flat
        return (flat * jax.lax.rsqrt(average @ flat**2 + 1e-5) * (1 + self.scale) + self.bias).reshape(x.shape)


State = tuple[Float[Array, "unit batch"], Float[Array, "unit batch"]]  # an LSTM's output and its cell


class LstmLayer(eqx.Module):
    """The rows of `weight` are the input, forget and output gates, then the candidate; its last column is the bias."""

    weight: Weight

    def __init__(self, rng: np.random.Generator, inputs: int, width: int):
        bias = np.repeat(np.array([0, 1, 0, 0], np.float32), width)[:, None]
        self.weight = np.hstack([normal(rng, inputs, 4 * width).T, normal(rng, width, 4 * width, gain=0.5).T, bias])

    def start(self, batch: int) -> State:
        return (jnp.zeros((len(self.weight) // 4, batch)),) * 2

    def step(self, state: State, x: Float[Array, "input batch"]) -> State:
        gates = self.weight @ jnp.concatenate([x, state[0], jnp.ones((1, x.shape[1]))])
        enter, keep, show, candidate = jnp.split(gates, 4)
        cell = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(candidate)
        return jax.nn.sigmoid(show) * jnp.tanh(cell), cell

    def __call__(self, steps: Float[Array, "step input batch"]) -> Float[Array, "step unit batch"]:
        def advance(state: State, x: Array) -> tuple[State, Array]:
            state = self.step(state, x)
            return state, state[0]

        return jax.lax.scan(advance, self.start(steps.shape[-1]), steps)[1]
