"""The one compiled loop that trains every network."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float
from platformdirs import user_cache_path

from windahead import parallel, remote
from windahead.errors import InputError
from windahead.models.nn.checkpoint import Checkpoint
from windahead.models.nn.randomness import Chance
from windahead.models.nn.weights import Weights
from windahead.progress import bar, log

# Each thread then runs its own network on its own core, where a queue would run them one after another.
jax.config.update("jax_cpu_enable_async_dispatch", False)

# A GPU's memory is taken as it is needed, so that a retraining or another job can share it.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

if not jax.config.values["jax_compilation_cache_dir"]:
    jax.config.update("jax_compilation_cache_dir", str(user_cache_path("windahead") / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

Net = TypeVar("Net")  # a tree of weights
Loss = Callable[[Any, Any, Chance], Float[Array, ""]]  # of a network and its data; it draws its own batch
Schedule = Literal["cosine", "constant", "tenfold"]
OPTIONS: dict[str, Any] = {"xla_cpu_prefer_vector_width": 512}
_CHUNK = 25  # steps between two returns to Python


@dataclass(frozen=True)
class Budget:
    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: Schedule = "cosine"

    def rates(self) -> Float[np.ndarray, " step"]:
        done = (np.arange(self.steps) + 0.5) / self.steps
        shares = {
            "cosine": np.minimum(done / 0.08, (1 + np.cos(np.pi * done)) / 2),  # after a short warm-up
            "constant": np.ones(self.steps),
            "tenfold": 0.1 ** np.floor(5 * done),  # after each fifth of the steps
        }
        return (self.learning_rate * shares[self.schedule]).astype(np.float32)


class Grouped(NamedTuple):
    """A network with weights for each of many groups. A step trains one group's, so its cost does not grow with them.

    The loss gets that group's weights alone in `own`, and its `number`.
    """

    own: list[Any]
    shared: Any
    number: Any = None


def _optimiser(rate: Array | float, decay: Array | float) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(rate, b2=0.99, weight_decay=decay))


class _Layout(NamedTuple):
    """A network as one vector, which the optimiser moves in one operation: each group's weights, then the rest."""

    shape: Any  # as the loss sees it
    groups: int
    own: int  # weights in each group

    def of_group(self, vector: Array, group: Array) -> Array:
        if self.groups < 2 or not vector.ndim:
            return vector
        own = jax.lax.dynamic_slice(vector, [group * self.own], [self.own])
        return jnp.concatenate([own, vector[self.groups * self.own :]])

    def put_back(self, vector: Array, part: Array, group: Array) -> Array:
        if self.groups < 2 or not vector.ndim:
            return part
        vector = jax.lax.dynamic_update_slice(vector, part[: self.own], [group * self.own])
        return jax.lax.dynamic_update_slice(vector, part[self.own :], [self.groups * self.own])


@partial(jax.jit, static_argnums=(0, 1), donate_argnums=2, compiler_options=OPTIONS)
def _advance(
    loss: Loss, layout: _Layout, carry: Any, data: Any, seeds: Array, rates: Array, count: int, decay: float
) -> Any:
    """Take `count` steps. Data, rates and the count are arguments, so one compilation serves every run."""

    def step(index: Array, carry: Any) -> Any:
        chance = Chance(seeds[index])
        group = chance.below(layout.groups) if layout.groups else jnp.zeros((), int)
        weights, state = jax.lax.optimization_barrier(jax.tree.map(lambda whole: layout.of_group(whole, group), carry))

        def loss_of(net: Any) -> Array:
            return loss(net._replace(number=group) if layout.groups else net, data, chance)

        gradient = ravel_pytree(jax.grad(loss_of)(_unflatten(layout.shape, weights)))[0]
        # A group's turn is rare, so it moves and decays as far as it would have if every step had updated it.
        stride = jnp.where(jnp.arange(len(weights)) < layout.own, layout.groups**0.5, 1) if layout.groups > 1 else 1
        change, state = _optimiser(rates[index], decay * stride).update(gradient, state, weights)
        return jax.tree.map(partial(layout.put_back, group=group), carry, (weights + stride * change, state))

    return jax.lax.fori_loop(0, count, step, carry)


def _shape(net: Any) -> Any:
    leaves, structure = jax.tree.flatten(net)
    return structure, tuple(leaf.shape for leaf in leaves)


def _layout(net: Any) -> _Layout:
    if not isinstance(net, Grouped):
        return _Layout(_shape(net), 0, 0)
    one = net._replace(own=net.own[:1])
    return _Layout(_shape(one), len(net.own), sum(leaf.size for leaf in jax.tree.leaves(one.own)))


def _unflatten(shape: Any, weights: Any) -> Any:
    structure, shapes = shape
    ends = np.cumsum([0, *map(math.prod, shapes)])
    return structure.unflatten(weights[a:b].reshape(leaf) for a, b, leaf in zip(ends, ends[1:], shapes, strict=False))


class _Run:
    """One network's training, a chunk at a time. Its random numbers follow from the step, so it resumes exactly."""

    def __init__(self, net: Any, data: Any, budget: Budget, seed: list[int], folder: Path | None):
        self.shape, self.layout = _shape(net), _layout(net)
        weights = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(net)])
        self.data, self.budget, self.seed, self.rates = on_device(data), budget, seed, budget.rates()
        state = jax.eval_shape(_optimiser(0, 0).init, weights)
        carry = (weights, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), state))
        self.checkpoint = Checkpoint(folder, f"{self.shape} {budget} {seed}", [weights, *jax.tree.leaves(self.data)])
        self.done, leaves = self.checkpoint.read() or (0, jax.tree.leaves(carry))
        self.carry = on_device(jax.tree.unflatten(jax.tree.structure(carry), leaves))

    def advance(self, loss: Loss) -> int:
        rates = self.rates[self.done : self.done + _CHUNK]
        seeds = np.random.default_rng([*self.seed, self.done]).integers(2**32, size=_CHUNK, dtype=np.uint32)
        arguments = (self.data, seeds, np.resize(rates, _CHUNK), len(rates), float(self.budget.weight_decay))
        self.carry = jax.block_until_ready(_advance(loss, self.layout, self.carry, *arguments))
        self.done += len(rates)
        self.checkpoint.write(self.done, jax.tree.leaves(self.carry), finished=self.done == self.budget.steps)
        return len(rates)


def train(
    loss: Loss, jobs: Sequence[tuple[Net, Any]], budget: Budget, seed: int, label: str, checkpoints: Path | None = None
) -> list[Net]:
    """Train networks side by side, each on its data. Arrays that jobs share should come from `on_device`."""
    if remote.workers() and len(jobs) > 1:
        found = dict(
            remote.spread(
                _train_some,
                (loss, jobs, budget, seed, label, None),
                [[n] for n in range(len(jobs))],
                f"Training {label}",
            )
        )
        return [found[number][0] for number in range(len(jobs))]
    return _train_some((loss, jobs, budget, seed, label, checkpoints), range(len(jobs)))


def _train_some(
    training: tuple[Loss, Sequence[Any], Budget, int, str, Path | None], numbers: Sequence[int]
) -> list[Any]:
    loss, jobs, budget, seed, label, checkpoints = training
    runs = [_Run(jobs[number][0], jobs[number][1], budget, [seed, number], checkpoints) for number in numbers]
    waiting, stop = deque(run for run in runs if run.done < budget.steps), threading.Event()
    if resumed := sum(run.done for run in runs):
        log.info(f"Resuming {label} from a checkpoint, {resumed / budget.steps / len(runs):.0%} done.")

    def work(_: int) -> None:
        """Take turns over the networks, so that all cores stay busy to the end."""
        while not stop.is_set():
            try:
                run = waiting.popleft()
            except IndexError:
                return
            advance(run.advance(loss))
            if run.done < budget.steps:
                waiting.append(run)

    with bar(f"Training {label}", budget.steps * len(runs) - resumed) as advance:
        try:
            parallel.each(work, range(parallel.cores()))
        finally:
            stop.set()
    if not all(np.isfinite(run.carry[0]).all() for run in runs):
        raise InputError(f"Training {label} diverged. Lower its learning_rate or weight_decay.")
    return [_unflatten(run.shape, np.asarray(run.carry[0])) for run in runs]


def on_device(tree: Any) -> Any:
    return jax.device_put(tree)


def weights_of(net: Any) -> Weights:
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
