"""Time a training step of each of our layers beside its counterpart in Equinox or JAX, on one core, in one run.

usage: run layers

A step is the compiled forward pass with the gradients of the weights and of the input. Each side gets its arrays in
the order that it was written for: ours has features first, and the library's is mapped over a batch that comes first.
Rounds of the two sides alternate, and each side's quickest round counts, in CPU time.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from measuring import show

from windahead.models.nn.attention import Heads, attend
from windahead.models.nn.layers import Convolution, Dense, LayerNorm, LstmLayer
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.runtime import COMPILER_OPTIONS
from windahead.models.nn.weights import swish

ROUNDS = 9
ROUND_SECONDS = 0.03
REPEATS = 10  # steps inside one compiled call, so that the cost of the call itself does not count

# The sizes of the default models.
WIDTH = 32
BATCH, STEPS, HORIZON = 128, 16, 16  # of stan and its rivals, on a fleet at 15 minutes
INFORMER_BATCH, TOKENS, HEADS, FEEDFORWARD = 32, 24, 4, 64
FLEETNET_ROWS = 2304

RNG = np.random.default_rng(0)


class Side(NamedTuple):
    """A compiled call of `REPEATS` steps, and the CPU seconds that compiling it took."""

    run: Callable[[], object]
    compile_seconds: float


def key() -> jax.Array:
    """For a library layer's starting weights."""
    return jax.random.key(0)


def compiled(function: Callable, *arguments: object) -> Side:
    started = time.process_time()
    program = jax.jit(function, compiler_options=COMPILER_OPTIONS).lower(*arguments).compile()
    return Side(partial(program, *jax.device_put(arguments)), time.process_time() - started)


def training(layer: object, forward: Callable, *shape: int) -> Side:
    """Steps of gradient descent on the layer's weights and on an input of `shape`, each starting from the last."""
    weights, rest = eqx.partition(layer, eqx.is_array)
    x = RNG.standard_normal(shape, np.float32)
    target = RNG.standard_normal(jax.eval_shape(partial(forward, layer), x).shape, np.float32)

    def step(_: int, carry: tuple) -> tuple:
        learnt, target = carry
        output, backward = jax.vjp(lambda weights, x: forward(eqx.combine(weights, rest), x), *learnt)
        gradients = backward(output - target)
        return jax.tree.map(lambda value, gradient: value - 1e-9 * gradient, learnt, gradients), target

    return compiled(partial(jax.lax.fori_loop, 0, REPEATS, step), ((weights, x), target))


def direct(layer: Callable, x: jax.Array) -> jax.Array:
    return layer(x)


def each_example(layer: Callable, x: jax.Array) -> jax.Array:
    return jax.vmap(layer)(x)


def each_token(layer: Callable, x: jax.Array) -> jax.Array:
    return jax.vmap(jax.vmap(layer))(x)


def dense() -> tuple[Side, Side]:
    ours = training(Dense(RNG, WIDTH, WIDTH), direct, WIDTH, BATCH)
    return ours, training(eqx.nn.Linear(WIDTH, WIDTH, key=key()), each_example, BATCH, WIDTH)


def dense_on_tokens() -> tuple[Side, Side]:
    ours = training(Dense(RNG, WIDTH, FEEDFORWARD), direct, WIDTH, INFORMER_BATCH, TOKENS)
    return ours, training(eqx.nn.Linear(WIDTH, FEEDFORWARD, key=key()), each_token, INFORMER_BATCH, TOKENS, WIDTH)


def convolution() -> tuple[Side, Side]:
    layer = Convolution(RNG, WIDTH, WIDTH, (1, 0, -1))
    ours = training(layer, lambda layer, x: layer(x, -1), WIDTH, INFORMER_BATCH, TOKENS)
    theirs = eqx.nn.Conv1d(WIDTH, WIDTH, 3, padding=1, key=key())
    return ours, training(theirs, each_example, INFORMER_BATCH, WIDTH, TOKENS)


def layer_norm() -> tuple[Side, Side]:
    ours = training(LayerNorm(WIDTH), direct, WIDTH, INFORMER_BATCH, TOKENS)
    return ours, training(eqx.nn.LayerNorm(WIDTH), each_token, INFORMER_BATCH, TOKENS, WIDTH)


def lstm() -> tuple[Side, Side]:
    def scanned(cell: eqx.nn.LSTMCell, steps: jax.Array) -> jax.Array:
        def advance(state: tuple, x: jax.Array) -> tuple:
            output, memory = jax.vmap(cell)(x, state)
            return (output, memory), output

        start = jnp.zeros((BATCH, WIDTH))
        return jax.lax.scan(advance, (start, start), steps)[1]

    ours = training(LstmLayer(RNG, WIDTH, WIDTH), direct, STEPS, WIDTH, BATCH)
    return ours, training(eqx.nn.LSTMCell(WIDTH, WIDTH, key=key()), scanned, STEPS, BATCH, WIDTH)


def attention() -> tuple[Side, Side]:
    def our_way(heads: Heads, x: jax.Array) -> jax.Array:
        return heads.join(attend(*heads.split(x, x)))

    def their_way(layer: eqx.nn.MultiheadAttention, x: jax.Array) -> jax.Array:
        return jax.vmap(layer)(x, x, x)

    ours = training(Heads(RNG, WIDTH, HEADS), our_way, WIDTH, INFORMER_BATCH, TOKENS)
    biases = {f"use_{part}_bias": True for part in ("query", "key", "value", "output")}
    theirs = eqx.nn.MultiheadAttention(HEADS, WIDTH, **biases, key=key())
    return ours, training(theirs, their_way, INFORMER_BATCH, TOKENS, WIDTH)


def softmax_attention() -> tuple[Side, Side]:
    """Attention alone, between the projections, as ProbSparse attention needs it."""
    groups, features = HEADS * INFORMER_BATCH, WIDTH // HEADS
    ours = training(attend, lambda function, x: function(*x), 3, groups, features, TOKENS)
    shape = (3, INFORMER_BATCH, TOKENS, HEADS, features)
    return ours, training(jax.nn.dot_product_attention, lambda function, x: function(*x), *shape)


def activation(theirs: Callable) -> tuple[Side, Side]:
    return training(swish, direct, WIDTH, FLEETNET_ROWS), training(theirs, direct, WIDTH, FLEETNET_ROWS)


def random_numbers() -> tuple[Side, Side]:
    """The draws of one step of stan: the batch, noise for the covariates, and two dropouts."""
    noise_shape = (9, 1, BATCH)
    layers = [RNG.standard_normal(shape, np.float32) for shape in ((STEPS, WIDTH, BATCH), (HORIZON, 2 * WIDTH, BATCH))]

    def our_way(seed: jax.Array, layers: list) -> list:
        random = RandomStream(seed)
        dropped = [random.dropout(layer, 0.1) for layer in layers]
        return [random.below(10_000, BATCH), random.noise(*noise_shape), *dropped]

    def their_way(seed: jax.Array, layers: list) -> list:
        for_batch, for_noise, *keys = jax.random.split(jax.random.key(seed), 2 + len(layers))
        dropped = [eqx.nn.Dropout(0.1)(layer, key=key) for layer, key in zip(layers, keys, strict=True)]
        return [
            jax.random.randint(for_batch, (BATCH,), 0, 10_000),
            jax.random.uniform(for_noise, noise_shape),
            *dropped,
        ]

    def repeated(draw: Callable, seeds: jax.Array, layers: list) -> list:
        return jax.lax.map(lambda seed: draw(seed, layers), seeds)

    seeds = np.arange(REPEATS, dtype=np.uint32)
    return compiled(partial(repeated, our_way), seeds, layers), compiled(partial(repeated, their_way), seeds, layers)


PAIRS = {
    ("Dense", "eqx.nn.Linear"): dense,
    ("Dense, on tokens", "eqx.nn.Linear"): dense_on_tokens,
    ("Convolution", "eqx.nn.Conv1d"): convolution,
    ("LayerNorm", "eqx.nn.LayerNorm"): layer_norm,
    ("LstmLayer", "eqx.nn.LSTMCell"): lstm,
    ("Heads", "eqx.nn.MultiheadAttention"): attention,
    ("attend", "jax.nn.dot_product_attention"): softmax_attention,
    ("swish", "jax.nn.gelu"): partial(activation, jax.nn.gelu),
    ("swish", "jax.nn.swish"): partial(activation, jax.nn.swish),
    ("swish", "jax.nn.hard_swish"): partial(activation, jax.nn.hard_swish),
    ("RandomStream", "jax.random"): random_numbers,
}


def microseconds(side: Side) -> float:
    """The CPU time of one step, over one round."""
    calls = 0
    started = time.process_time()
    while time.process_time() - started < ROUND_SECONDS:
        jax.block_until_ready(side.run())
        calls += 1
    return 1e6 * (time.process_time() - started) / (calls * REPEATS)


def main() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # before JAX's first array, when it counts the cores
    jax.config.update("jax_enable_compilation_cache", False)
    rows = []
    for (our_name, their_name), build in PAIRS.items():
        ours, theirs = build()
        rounds = [(microseconds(ours), microseconds(theirs)) for _ in range(ROUNDS)]
        our_time, their_time = np.min(rounds, 0)
        row = {
            "Ours": our_name,
            "Library": their_name,
            "Ours, µs": f"{our_time:.0f}",
            "Library, µs": f"{their_time:.0f}",
            "Ratio": f"{their_time / our_time:.2f}x",
            "Ours compiles, s": f"{ours.compile_seconds:.2f}",
            "Library compiles, s": f"{theirs.compile_seconds:.2f}",
        }
        rows.append(row)
    show(rows, "layers")


if __name__ == "__main__":
    main()
