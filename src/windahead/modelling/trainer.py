"""The one compiled loop that trains every network."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float
from platformdirs import user_cache_path

from windahead import parallel
from windahead.modelling.chance import Chance
from windahead.progress import bar

# Each thread then runs its own network on its own core, where a queue would run them one after another.
jax.config.update("jax_cpu_enable_async_dispatch", False)

if not jax.config.jax_compilation_cache_dir:
    jax.config.update("jax_compilation_cache_dir", str(user_cache_path("windahead") / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

Net = TypeVar("Net", bound=eqx.Module)
Loss = Callable[[Any, Any, Chance], Float[Array, ""]]  # of a network and its data; it draws its own batch
Weights = dict[str, np.ndarray]
OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
_CHUNK = 50  # steps between two returns to Python


@dataclass(frozen=True)
class Budget:
    steps: int
    learning_rate: float
    weight_decay: float = 0.0


def _optimiser(rate: Array | float, decay: Array | float) -> optax.GradientTransformation:
    return optax.adamw(rate, b2=0.99, weight_decay=decay)


def _rates(budget: Budget) -> Float[np.ndarray, " step"]:
    """A short warm-up, then a cosine down to zero."""
    done = (np.arange(budget.steps) + 0.5) / budget.steps
    return budget.learning_rate * np.minimum(done / 0.08, (1 + np.cos(np.pi * done)) / 2)


@partial(jax.jit, static_argnums=(0, 1), compiler_options=OPTIONS)
def _advance(
    loss: Loss, shape: Any, carry: Any, data: Any, seeds: Array, rates: Array, count: int, decay: float
) -> Any:
    """Take `count` steps. Data, rates and the count are arguments, so one compilation serves every budget and member."""

    def step(index: Array, carry: Any) -> Any:
        weights, state = carry
        gradient = ravel_pytree(jax.grad(loss)(_unflatten(shape, weights), data, Chance(seeds[index])))[0]
        change, state = _optimiser(rates[index], decay).update(gradient, state, weights)
        return weights + change, state

    return jax.lax.fori_loop(0, count, step, carry)


def _flatten(net: eqx.Module) -> tuple[Any, Float[np.ndarray, " weight"]]:
    """A network as one vector, which the optimiser moves in one operation, and the shape that restores it."""
    leaves, structure = jax.tree.flatten(net)
    return (structure, tuple(leaf.shape for leaf in leaves)), np.concatenate([np.ravel(leaf) for leaf in leaves])


def _unflatten(shape: Any, weights: Any) -> Any:
    structure, shapes = shape
    ends = np.cumsum([0, *map(math.prod, shapes)])
    return structure.unflatten(weights[a:b].reshape(leaf) for a, b, leaf in zip(ends, ends[1:], shapes, strict=False))


def train(loss: Loss, jobs: Sequence[tuple[Net, Any]], budget: Budget, seed: int, label: str) -> list[Net]:
    """Train networks side by side, each on its data. Arrays that jobs share should come from `on_device`."""
    rates, stop = _rates(budget).astype(np.float32), threading.Event()

    def run(number: int) -> Net:
        (shape, weights), data = _flatten(jobs[number][0]), on_device(jobs[number][1])
        state = jax.eval_shape(_optimiser(0, 0).init, weights)
        carry = on_device((weights, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), state)))
        rng = np.random.default_rng([seed, number])
        for part in parallel.batches(budget.steps, _CHUNK):
            if stop.is_set():
                break
            seeds, count = rng.integers(2**32, size=_CHUNK, dtype=np.uint32), part.stop - part.start
            chunk = np.resize(rates[part], _CHUNK)
            carry = jax.block_until_ready(_advance(loss, shape, carry, data, seeds, chunk, count, budget.weight_decay))
            advance(count)
        return _unflatten(shape, np.asarray(carry[0]))

    with bar(f"Training {label}", budget.steps * len(jobs)) as advance:
        try:
            return parallel.each(run, range(len(jobs)))
        finally:
            stop.set()


def on_device(tree: Any) -> Any:
    return jax.device_put(tree)


def weights_of(net: eqx.Module) -> Weights:
    return {jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(net)}


def with_weights(net: Net, weights: Weights) -> Net:
    return on_device(jax.tree.map_with_path(lambda path, _: weights[jax.tree_util.keystr(path)], net))


def masked_mean(values: Array, weights: Array) -> Float[Array, ""]:
    return (values * weights).sum() / jnp.maximum(weights.sum(), 1.0)


def in_batches(function: Callable[[Any], Any], inputs: Any, size: int) -> Any:
    """Apply a compiled function along the first axis, in padded batches of one size so that it compiles once."""
    count, size = len(jax.tree.leaves(inputs)[0]), max(size, 1)
    results = []
    for part in parallel.batches(count, size):
        index = np.arange(part.start, part.start + size).clip(max=count - 1)
        results.append(function(on_device(jax.tree.map(lambda array, index=index: array[index], inputs))))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
