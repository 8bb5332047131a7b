"""Training the networks. Only this part of the model needs JAX."""

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.clock import DAY
from windahead.features.examples import Inputs, Pool
from windahead.fleet.task import Task
from windahead.models.fleetnet.network import ROWS, Backend, Network, Own
from windahead.models.nn import trainer
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.trainer import Grouped
from windahead.models.nn.weights import Weights
from windahead.models.quantiles import KNOTS

if TYPE_CHECKING:
    from windahead.models.fleetnet.model import FleetNet, FleetNetSettings

_LEADS = 6  # for each origin in training, so that a step's cost does not grow with the horizon
_WARM_SHARE, _FEWEST_WARM_STEPS = 0.35, 400
_USUAL_HISTORY = 270 * DAY  # a shorter history gets more weight decay and noise, and a longer one less


def _loss(grouped: Grouped, data: tuple[Pool, Array, Array], random: RandomStream) -> Float[Array, ""]:
    """The squared error of the mean and the pinball loss of the quantiles, outside the member's held-out fold."""
    pool, held_out, noise = data
    net, (_, origins, seats, leads) = grouped.shared._replace(own=grouped.own[0]), pool.targets.shape
    index = random.below(origins, ROWS // (seats * leads))
    x, targets, folds = jax.tree.map(lambda array: array[grouped.number, index], pool)
    backend = Backend(jnp, jax.nn.sigmoid, jax.lax.optimization_barrier, lambda *shape: noise * random.noise(*shape))
    output = net(x, 0, random.uniform(seats) > 0.03, backend)
    targets = targets.transpose(1, 2, 0)[:, None]
    error, levels = jnp.nan_to_num(targets) - output, np.pad(KNOTS, (1, 0))[:, None, None]
    losses = jnp.where(levels > 0, error * (levels - (error < 0)) / len(KNOTS), 0.7 * error**2)
    return trainer.masked_mean(losses, ~jnp.isnan(targets) & (held_out != folds.T))


def _by_cohort(net: Network) -> Grouped:
    own = [Own(*(weights[cohort, None] for weights in net.own)) for cohort in range(len(net.own.offset))]
    return Grouped(own, net._replace(own=Own(None, None, None, None)))


def _whole(grouped: Grouped) -> Network:
    return grouped.shared._replace(own=Own(*map(np.concatenate, zip(*grouped.own, strict=True))))


def train_members(
    inputs: Inputs, task: Task, settings: "FleetNetSettings", steps: int, earlier: "FleetNet | None"
) -> tuple[list[int], list[Weights]]:
    """The sizes of the networks, and the weights of each. They go on from `earlier` if that read the same inputs."""
    rows = min(600_000 if inputs.reader.curves else 2_400_000, steps * ROWS // 3)
    pool = trainer.on_device(inputs.pool(task, rows, _LEADS))
    x, rng = pool.features, task.rng("fleetnet")
    sizes = [settings.width, *inputs.cohorts.seats.shape, x.state.shape[-1], x.ahead.shape[-1], x.when.shape[-1]]
    networks = [Network.start(rng, *sizes) for _ in range(settings.members)]
    if earlier and earlier.sizes == sizes:
        networks = [Network.saved(weights) for weights in earlier.members]
        steps = max(round(_WARM_SHARE * steps), min(steps, _FEWEST_WARM_STEPS))
    scarcity = float(np.clip(_USUAL_HISTORY / (len(task.times) * task.step), 0.25, 3))
    jobs = [(_by_cohort(net), (pool, fold, settings.noise * scarcity**0.3)) for fold, net in enumerate(networks)]
    budget = trainer.Budget(steps, settings.learning_rate, settings.weight_decay * scarcity**0.8)
    trained = trainer.train(_loss, jobs, budget, task.seed, "fleetnet", task.checkpoints)
    return sizes, [trainer.weights_of(_whole(net)) for net in trained]
