"""Layers that networks share. Features come first and examples last, where a CPU's vector units want them.

The names of a layer's fields are the names of its saved weights.
"""

from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.models.nn.weights import Weight, normal, zeros

_VARIANCE_FLOOR = 1e-5  # keeps LayerNorm from dividing by zero
_GATES = 4  # of an LSTM: input, forget and output, and the candidate
_FORGET_BIAS = 1.0  # an LSTM starts by keeping most of its memory
_RECURRENT_GAIN = 0.5  # of the starting weights on an LSTM's own last output


def relu(x: Float[Array, "*any"]) -> Float[Array, "*any"]:
    """The rectifier. Unlike `jax.nn.relu`, it passes half the gradient at exactly zero."""
    return jnp.maximum(x, 0)


def pad(x: Array, axis: int, before: int = 0, after: int = 0, mode: str = "constant") -> Array:
    """`x` with more entries at the ends of one axis: zeros, or with the mode "edge" copies of the end."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (before, after)
    return jnp.pad(x, widths, mode)


def shifted(x: Array, by: int, axis: int) -> Array:
    """`x` moved later along an axis (earlier if `by` is negative), with zeros coming in."""
    widths = [(0, 0, 0)] * x.ndim  # before, after and between the entries; a negative width cuts entries off
    widths[axis] = (by, -by, 0)
    return jax.lax.pad(x, 0.0, widths)


class Dense(eqx.Module):
    """A linear layer along the first axis. `gain` scales its starting weights.

    With the examples last, it is 1.3 times as fast as Equinox's in benchmarks/layers.py.
    """

    weight: Weight  # (output, input)
    bias: Weight  # (output, 1)

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, gain: float = 1.0):
        self.weight = normal(rng, inputs, outputs, gain=gain).T.copy()
        self.bias = zeros(outputs, 1)

    def __call__(self, x: Float[Array, "input *any"]) -> Float[Array, "output *any"]:
        columns = x.reshape(len(x), -1)
        return (self.weight @ columns + self.bias).reshape(-1, *x.shape[1:])


class Convolution(eqx.Module):
    """A convolution with one tap for each of `shifts`, of which the positive ones look back.

    As one matrix product whose parts are shifted and added, it is 4.5 times as fast as Equinox's in
    benchmarks/layers.py.
    """

    mix: Dense  # its outputs are those of each tap in turn
    shifts: tuple[int, ...] = eqx.field(static=True)

    def __init__(self, rng: np.random.Generator, inputs: int, outputs: int, shifts: tuple[int, ...], gain: float = 1.0):
        taps = len(shifts)
        self.mix = Dense(rng, inputs, outputs * taps, gain / taps**0.5)
        self.shifts = shifts

    def __call__(self, x: Float[Array, "input *any"], axis: int) -> Float[Array, "output *any"]:
        taps = self.mix(x).reshape(len(self.shifts), -1, *x.shape[1:])
        total = jnp.zeros(())
        for tap, by in zip(taps, self.shifts, strict=True):
            total += shifted(tap, by, axis)
        return total


class LayerNorm(eqx.Module):
    """Layer normalisation along the first axis.

    It takes its means by matrix products, and so is 1.6 times as fast as Equinox's in benchmarks/layers.py.
    """

    scale: Weight  # (feature, 1); added to 1, so that weight decay pulls the factor towards 1
    bias: Weight  # (feature, 1)

    def __init__(self, width: int):
        self.scale = zeros(width, 1)
        self.bias = zeros(width, 1)

    def __call__(self, x: Float[Array, "feature *any"]) -> Float[Array, "feature *any"]:
        width = len(x)
        columns = x.reshape(width, -1)
        mean_of = np.full((1, width), 1 / width, np.float32)
        centred = columns - mean_of @ columns
        variance = mean_of @ centred**2
        standard = centred * jax.lax.rsqrt(variance + _VARIANCE_FLOOR)
        return (standard * (1 + self.scale) + self.bias).reshape(x.shape)


class LstmState(NamedTuple):
    """What an LSTM carries from step to step: h and c in the usual notation."""

    output: Float[Array, "feature batch"]
    memory: Float[Array, "feature batch"]


class LstmLayer(eqx.Module):
    """A layer of long short-term memory.

    With one matrix product for each step, it is 1.4 times as fast as Equinox's in benchmarks/layers.py.
    """

    # The rows are the input, forget and output gates, then the candidate.
    # The columns are for the input, then for the last output, then the bias.
    weight: Weight

    def __init__(self, rng: np.random.Generator, inputs: int, width: int):
        on_input = normal(rng, inputs, _GATES * width).T
        on_last_output = normal(rng, width, _GATES * width, gain=_RECURRENT_GAIN).T
        bias_by_gate = np.array([0, _FORGET_BIAS, 0, 0], np.float32)
        bias = np.repeat(bias_by_gate, width)[:, None]
        self.weight = np.hstack([on_input, on_last_output, bias])

    def start(self, batch: int) -> LstmState:
        """The state before the first step."""
        empty = jnp.zeros((len(self.weight) // _GATES, batch))
        return LstmState(output=empty, memory=empty)

    def step(self, state: LstmState, x: Float[Array, "input batch"]) -> LstmState:
        """The state after reading `x`."""
        for_bias = jnp.ones((1, x.shape[1]))
        gates = self.weight @ jnp.concatenate([x, state.output, for_bias])
        input_gate, forget_gate, output_gate, candidate = jnp.split(gates, _GATES)
        kept = jax.nn.sigmoid(forget_gate) * state.memory
        memory = kept + jax.nn.sigmoid(input_gate) * jnp.tanh(candidate)
        output = jax.nn.sigmoid(output_gate) * jnp.tanh(memory)
        return LstmState(output, memory)

    def __call__(self, steps: Float[Array, "step input batch"]) -> Float[Array, "step feature batch"]:
        """The output after each of `steps`."""

        def advance(state: LstmState, x: Array) -> tuple[LstmState, Array]:
            state = self.step(state, x)
            return state, state.output

        _, outputs = jax.lax.scan(advance, self.start(batch=steps.shape[-1]), steps)
        return outputs
