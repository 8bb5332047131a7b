"""Gathering each unit's windows, training networks on them, and running the trained networks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from windahead import parallel
from windahead.features.windows import Window, Windows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.nn import trainer
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.runtime import COMPILER_OPTIONS, Tree, in_batches, on_device, rows_of
from windahead.models.papers.network import WindowNetwork
from windahead.models.papers.settings import WindowSettings
from windahead.progress import bar

Net = TypeVar("Net", bound=WindowNetwork)
Outputs = TypeVar("Outputs")

# Budgets of numbers held for training, so that memory does not grow with the history times the window.
_MOST_VALUES_FOR_UNIT = 8_000_000
_MOST_VALUES_FOR_FLEET = 80_000_000
_FEWEST_WINDOWS = 64  # a unit gets this many even beyond those budgets

_HELD_OUT_FOLD = 0  # no network trains on it, so its errors are those on new data
_UNITS_AT_FULL_BUDGET = 8  # with more, each gets fewer steps, so that the time grows as the root of their number
_FORECAST_BATCH = 64  # windows in one call of a compiled network


class UnitExamples(NamedTuple):
    """One unit's windows, and its power after each on the scale of its first channel."""

    known: Known
    x: Window
    power: Float[np.ndarray, "origin lead"]
    held_out: Bool[np.ndarray, "origin lead"]  # the targets that no network trains on


class NetworkJob(NamedTuple, Generic[Net]):
    """An untrained network, and what it is to learn."""

    network: Net
    inputs: PyTree  # with the origins first
    targets: Float[np.ndarray, "origin lead"]
    held_out: Bool[np.ndarray, "origin lead"]


def examples(task: Task, windows: Windows) -> list[UnitExamples]:
    """The same number of windows for each unit, from origins that have a target: all of them, if they fit."""
    count = _windows_for_each_unit(task, windows)

    def gather(slot: int) -> UnitExamples:
        found = _examples_of_unit(task, windows, slot, count)
        advance(1)
        return found

    with bar("Gathering windows", len(windows.units)) as advance:
        return parallel.each(gather, range(len(windows.units)))


def _windows_for_each_unit(task: Task, windows: Windows) -> int:
    values_for_each_lead = 2 + len(windows.ahead)  # the target, its fold, and the weather
    values_for_each_window = windows.width * windows.steps + values_for_each_lead * task.horizon
    budget = min(_MOST_VALUES_FOR_UNIT, _MOST_VALUES_FOR_FLEET // len(windows.units))
    affordable = max(_FEWEST_WINDOWS, budget // values_for_each_window)
    return min(len(task.times), affordable)


def _examples_of_unit(task: Task, windows: Windows, slot: int, count: int) -> UnitExamples:
    has_next_target = ~np.isnan(task.targets[1:, slot])
    candidates = np.flatnonzero(has_next_target)
    if not len(candidates):
        candidates = np.array([0])  # a unit without targets still needs windows, though it learns nothing
    evenly_spaced = np.arange(count) * len(candidates) // count
    known = task.history.of(np.array([slot])).at(candidates[evenly_spaced])

    leads = np.arange(1, task.horizon + 1)[:, None]
    shares, folds = task.outcomes(known, leads)
    power = windows.unit(slot).scaled_power(shares.squeeze(-1).T)
    return UnitExamples(known, windows.read(known, slot), power, held_out=folds.T == _HELD_OUT_FOLD)


def train(jobs: Sequence[NetworkJob[Net]], task: Task, settings: WindowSettings, label: str) -> list[Net]:
    """Train each job's network on its targets outside the held-out fold. `label` names them in messages."""
    budget = trainer.Budget(_steps(task, settings), settings.learning_rate, settings.weight_decay, settings.schedule)
    networks_with_data = []
    for job in jobs:
        targets = np.where(job.held_out, np.nan, job.targets).astype(np.float32)
        networks_with_data.append((job.network, (job.inputs, targets)))
    return trainer.train(window_loss, networks_with_data, budget, task.seed, label, task.checkpoints)


def _steps(task: Task, settings: WindowSettings) -> int:
    """The training steps of each network."""
    if settings.epochs:
        return settings.epochs * math.ceil(len(task.times) / settings.batch)
    units = len(task.history.farms)
    fraction = min(1, (_UNITS_AT_FULL_BUDGET / units) ** 0.5)
    return max(1, round(settings.steps * fraction))


def window_loss(
    net: WindowNetwork, data: tuple[PyTree, Float[Array, "origin lead"]], random: RandomStream
) -> Float[Array, ""]:
    """A network's loss on a random batch of its inputs and targets."""
    _, targets = data
    rows = random.below(len(targets), net.shape.batch)
    x, target = _origins_last(rows_of(data, rows))
    return net.loss(x, target, random)


def forecast(net: WindowNetwork, x: PyTree) -> Float[Array, "lead batch"]:
    """The network's forecast, as a function for `apply`."""
    return net(x)


def apply(function: Callable[[Net, PyTree], Outputs], net: Net, x: PyTree) -> Outputs:
    """Run `function(net, x)` over any number of windows, with the origins first in `x` and in the NumPy results."""
    return in_batches(partial(_apply_to_batch, function, on_device(net)), x, _FORECAST_BATCH)


@partial(jax.jit, static_argnames="function", compiler_options=COMPILER_OPTIONS)
def _apply_to_batch(function: Callable[[Net, PyTree], Outputs], net: Net, x: PyTree) -> Outputs:
    with jax.default_matmul_precision("highest"):  # a GPU would else round, and differ from a CPU
        return _origins_first(function(net, _origins_last(x)))


def _origins_last(tree: Tree) -> Tree:
    return jax.tree.map(lambda array: jnp.moveaxis(array, 0, -1), tree)


def _origins_first(tree: Tree) -> Tree:
    return jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), tree)
