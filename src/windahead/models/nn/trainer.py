"""The one compiled loop that trains every network."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, Int, PyTree, UInt32

from windahead import parallel, remote
from windahead.errors import TrainingError
from windahead.models.nn.checkpoint import Checkpoint
from windahead.models.nn.packing import Grouped, Packing, StepView, pack
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.runtime import COMPILER_OPTIONS, on_device
from windahead.models.nn.weights import Weights
from windahead.progress import bar, log

Net = TypeVar("Net")  # a tree of weights
Loss = Callable[[PyTree, PyTree, RandomStream], Float[Array, ""]]  # of a network and its data; it draws its own batch
RateSchedule = Literal["cosine", "constant", "tenfold"]

_CHUNK = 25  # steps between two returns to Python
_WARM_UP = 0.08  # the fraction of the steps over which the cosine schedule rises from zero
_TENFOLD_STAGES = 5  # the multi-step Informer paper cuts its rate after every two of ten epochs
_LONGEST_GRADIENT = 1.0  # a gradient with a larger norm is scaled down to this
_ADAM_B2 = 0.99  # how much of its mean of squared gradients Adam keeps at each step


@dataclass(frozen=True)
class Budget:
    """How long and how fast to train. `learning_rate` is the schedule's peak, and `weight_decay` is AdamW's."""

    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: RateSchedule = "cosine"

    def rates(self) -> Float[np.ndarray, " step"]:
        """The learning rate of each step."""
        progress = (np.arange(self.steps) + 0.5) / self.steps
        factors = {
            "cosine": np.minimum(progress / _WARM_UP, (1 + np.cos(np.pi * progress)) / 2),
            "constant": np.ones(self.steps),
            "tenfold": 0.1 ** np.floor(_TENFOLD_STAGES * progress),
        }
        return (self.learning_rate * factors[self.schedule]).astype(np.float32)


class _Learnt(NamedTuple):
    """All that a step changes."""

    weights: Float[Array | np.ndarray, " weight"]
    optimiser: optax.OptState

    @classmethod
    def start(cls, weights: Float[np.ndarray, " weight"]) -> "_Learnt":
        """The optimiser's state starts as zeros. NumPy makes them, so that JAX has nothing to compile for it."""
        blank = jax.eval_shape(_optimiser(0, 0).init, weights)
        return cls(weights, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), blank))


class _Chunk(NamedTuple):
    """The next steps to take. The arrays always have `_CHUNK` entries, of which the first `steps` are used."""

    steps: int
    seeds: UInt32[Array | np.ndarray, " step"]
    rates: Float[Array | np.ndarray, " step"]
    weight_decay: float


def _optimiser(rate: Array | float, decay: Array | float) -> optax.GradientTransformation:
    return optax.chain(optax.clip_by_global_norm(_LONGEST_GRADIENT), optax.adamw(rate, b2=_ADAM_B2, weight_decay=decay))


@partial(jax.jit, static_argnames=("loss", "view"), donate_argnames="learnt", compiler_options=COMPILER_OPTIONS)
def _take_steps(loss: Loss, view: StepView, learnt: _Learnt, data: PyTree, chunk: _Chunk) -> _Learnt:
    """The data and the chunk are arguments, not constants, so that one compilation serves every run."""

    def step(index: Int[Array, ""], whole: _Learnt) -> _Learnt:
        random = RandomStream(jnp.asarray(chunk.seeds)[index])
        group = random.below(view.groups) if view.groups else jnp.zeros((), int)
        part = jax.tree.map(partial(view.take, group=group), whole)
        part = jax.lax.optimization_barrier(part)  # taken once, not again inside each operation that reads it

        def loss_of(net: PyTree) -> Float[Array, ""]:
            if isinstance(net, Grouped):
                net = net._replace(number=group)
            return loss(net, data, random)

        gradient, _ = ravel_pytree(jax.grad(loss_of)(view.packing.unpack(part.weights)))
        strides = view.strides(len(part.weights))
        optimiser = _optimiser(jnp.asarray(chunk.rates)[index], chunk.weight_decay * strides)
        change, state = optimiser.update(gradient, part.optimiser, part.weights)
        moved = _Learnt(part.weights + strides * change, state)
        return jax.tree.map(partial(view.put_back, group=group), whole, moved)

    return jax.lax.fori_loop(0, chunk.steps, step, learnt)


class _Run:
    """One network's training, a chunk at a time. Its random numbers follow from the step, so it resumes exactly."""

    def __init__(self, net: PyTree, data: PyTree, budget: Budget, seed: list[int], folder: Path | None):
        self.packing = Packing.of(net)
        self.view = StepView.of(net)
        self.data = on_device(data)
        self.budget = budget
        self.rates = budget.rates()
        self.seed = seed
        self.done = 0

        learnt = _Learnt.start(pack(net))
        inputs = [learnt.weights, *jax.tree.leaves(self.data)]
        self.checkpoint = Checkpoint(folder, f"{self.packing} {budget} {seed}", inputs)
        saved = self.checkpoint.read()
        if saved:
            self.done = saved.steps_done
            learnt = jax.tree.unflatten(jax.tree.structure(learnt), saved.arrays)
        self.learnt = on_device(learnt)

    @property
    def is_finished(self) -> bool:
        return self.done >= self.budget.steps

    def advance(self, loss: Loss) -> int:
        """Take the next chunk of steps, and return how many they were."""
        rates = self.rates[self.done : self.done + _CHUNK]
        rng = np.random.default_rng([*self.seed, self.done])
        chunk = _Chunk(
            steps=len(rates),
            seeds=rng.integers(2**32, size=_CHUNK, dtype=np.uint32),
            rates=np.resize(rates, _CHUNK),
            weight_decay=float(self.budget.weight_decay),
        )
        self.learnt = jax.block_until_ready(_take_steps(loss, self.view, self.learnt, self.data, chunk))
        self.done += chunk.steps
        self.checkpoint.write(self.done, jax.tree.leaves(self.learnt), self.is_finished)
        return chunk.steps


class _Training(NamedTuple):
    """The arguments of `train`, which travel together to each machine of a cluster."""

    loss: Loss
    jobs: Sequence[tuple[PyTree, PyTree]]
    budget: Budget
    seed: int
    label: str
    checkpoints: Path | None


def train(
    loss: Loss,
    jobs: Sequence[tuple[Net, PyTree]],
    budget: Budget,
    seed: int,
    label: str,
    checkpoints: Path | None = None,
) -> list[Net]:
    """Train networks side by side, on this machine's cores or on the Ray cluster in use.

    Args:
        loss: What to minimise. It gets a network, its data and random numbers, and draws its own batch.
        jobs: Each network with its data. Arrays that jobs share should come from `on_device`.
        budget: The steps and rates of each network.
        seed: With a job's place in `jobs`, it fixes that job's random numbers.
        label: What progress bars and messages call the networks.
        checkpoints: A folder in which to save progress, and from which to resume.

    Returns:
        The trained networks, in the order of `jobs`, with NumPy arrays as weights.

    Raises:
        TrainingError: A network diverged.
    """
    training = _Training(loss, jobs, budget, seed, label, checkpoints)
    numbers = range(len(jobs))
    if not remote.workers() or len(jobs) < 2:
        return _train_here(training, numbers)
    without_files = training._replace(checkpoints=None)  # a cluster's machines share none
    one_job_each = [[number] for number in numbers]
    trained = dict(remote.spread(_train_here, without_files, one_job_each, f"Training {label}"))
    return [trained[number][0] for number in numbers]


def _train_here(training: _Training, numbers: Sequence[int]) -> list[PyTree]:
    """Train the jobs with these numbers on this machine."""
    runs = []
    for number in numbers:
        net, data = training.jobs[number]
        runs.append(_Run(net, data, training.budget, [training.seed, number], training.checkpoints))

    all_steps = training.budget.steps * len(runs)
    resumed_steps = sum(run.done for run in runs)
    if resumed_steps:
        log.info(f"Resuming {training.label} from a checkpoint, {resumed_steps / all_steps:.0%} done.")
    with bar(f"Training {training.label}", all_steps - resumed_steps) as count_steps:
        _take_turns(runs, training.loss, count_steps)

    vectors = [np.asarray(run.learnt.weights) for run in runs]
    if not all(np.isfinite(vector).all() for vector in vectors):
        raise TrainingError(f"Training {training.label} diverged. Lower its learning_rate or weight_decay.")
    return [run.packing.unpack(vector) for run, vector in zip(runs, vectors, strict=True)]


def _take_turns(runs: list[_Run], loss: Loss, count_steps: Callable[[int], object]) -> None:
    """Finish the runs. Threads take turns over them, a chunk at a time, so that all cores stay busy to the end."""
    waiting = deque(run for run in runs if not run.is_finished)
    stop = threading.Event()

    def work(_core: int) -> None:
        while not stop.is_set():
            try:
                run = waiting.popleft()
            except IndexError:
                return
            count_steps(run.advance(loss))
            if not run.is_finished:
                waiting.append(run)

    try:
        parallel.each(work, range(parallel.cores()))
    finally:
        stop.set()  # after an error or an interruption, the other threads end with their chunk


def weights_of(net: PyTree) -> Weights:
    """A network's weights as they are saved: NumPy arrays by their attribute path, such as ".out.bias"."""
    return {jax.tree_util.keystr(path): np.asarray(array) for path, array in jax.tree.leaves_with_path(net)}


def with_weights(net: Net, weights: Weights) -> Net:
    """A network like `net` with the saved `weights` in place of its own, on the device."""
    return on_device(jax.tree.map_with_path(lambda path, _: weights[jax.tree_util.keystr(path)], net))


def masked_mean(values: Array, weights: Array) -> Float[Array, ""]:
    """The mean of the `values` whose weight is 1 or True, and 0 if there are none."""
    return (values * weights).sum() / jnp.maximum(weights.sum(), 1.0)
