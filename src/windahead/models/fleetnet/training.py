"""Training the networks. Only this part of the model needs JAX."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from windahead.clock import DAY
from windahead.features.examples import Pool, gather_pool
from windahead.features.feature_set import FeatureSet
from windahead.fleet.task import Task
from windahead.models.fleetnet.backend import Backend
from windahead.models.fleetnet.network import ROWS, FarmWeights, Network, Sizes
from windahead.models.fleetnet.settings import FleetNetSettings
from windahead.models.nn import trainer
from windahead.models.nn.packing import Grouped
from windahead.models.nn.randomness import RandomStream
from windahead.models.nn.runtime import on_device
from windahead.models.quantiles import KNOTS

_LEADS = 6  # for each origin in training, so that a step's cost does not grow with the horizon
_POOL_ROWS, _POOL_ROWS_WITHOUT_WEATHER = 600_000, 2_400_000  # rows without weather take far less memory
_TIMES_EACH_ROW_IS_SEEN = 3  # at least; a larger pool would not be used up
_WARM_SHARE, _FEWEST_WARM_STEPS = 0.35, 400  # of the steps, when going on from earlier networks
_UNFAMILIAR_SHARE = 0.03  # of farms in a step do without their own weights, so that a new farm can be forecast
_MEAN_LOSS_WEIGHT = 0.7  # of the squared error, beside the mean pinball loss

# A shorter history than the usual gets more weight decay and noise, and a longer one less.
_USUAL_HISTORY = 270 * DAY
_SCARCITY_RANGE = (0.25, 3)
_DECAY_EXPONENT, _NOISE_EXPONENT = 0.8, 0.3


class _Data(NamedTuple):
    """What one member trains on."""

    pool: Pool
    held_out_fold: int
    noise: float


def train_networks(
    features: FeatureSet, task: Task, settings: FleetNetSettings, steps: int, earlier: list[Network] | None
) -> list[Network]:
    """The members of the ensemble, of which number k holds out fold k. They go on from any `earlier` ones."""
    most_rows = _POOL_ROWS if features.curves else _POOL_ROWS_WITHOUT_WEATHER
    rows = min(most_rows, steps * ROWS // _TIMES_EACH_ROW_IS_SEEN)
    pool = on_device(gather_pool(features, task, rows, _LEADS))

    if earlier:
        networks = earlier
        steps = max(round(_WARM_SHARE * steps), min(steps, _FEWEST_WARM_STEPS))
    else:
        cohorts, seats = features.cohorts.seats.shape
        sizes = Sizes(settings.width, cohorts, seats, len(features.past), len(features.ahead) + len(features.own))
        rng = task.rng("fleetnet")
        networks = [Network.untrained(rng, sizes) for _ in range(settings.members)]

    scarcity = float(np.clip(_USUAL_HISTORY / (len(task.times) * task.step), *_SCARCITY_RANGE))
    noise = settings.noise * scarcity**_NOISE_EXPONENT
    budget = trainer.Budget(steps, settings.learning_rate, settings.weight_decay * scarcity**_DECAY_EXPONENT)
    jobs = [(_by_cohort(network), _Data(pool, fold, noise)) for fold, network in enumerate(networks)]
    trained = trainer.train(_loss, jobs, budget, task.seed, "fleetnet", task.checkpoints)
    return [_whole(grouped) for grouped in trained]


def _loss(grouped: Grouped, data: _Data, random: RandomStream) -> Float[Array, ""]:
    """The squared error of the mean and the pinball loss of the knots, on a batch of one cohort."""
    (farm_weights,) = grouped.own
    network = grouped.shared._replace(farm=farm_weights)
    _, origins, seats, leads = data.pool.targets.shape
    drawn = random.below(origins, ROWS // (seats * leads))
    batch, targets, folds = jax.tree.map(lambda array: array[grouped.number, drawn], data.pool)

    def noise(*shape: int) -> Array:
        return data.noise * random.noise(*shape)

    is_familiar = random.uniform(seats) > _UNFAMILIAR_SHARE
    outputs = network(batch, 0, is_familiar, Backend(jnp, jax.nn.sigmoid, jax.lax.optimization_barrier, noise))

    targets = targets.transpose(1, 2, 0)[:, None]  # (seat, 1, lead, origin), against the outputs on the second axis
    errors = jnp.nan_to_num(targets) - outputs
    probabilities = np.pad(KNOTS, (1, 0))[:, None, None]
    is_the_mean = probabilities == 0  # the first output
    squared = _MEAN_LOSS_WEIGHT * errors**2
    pinball = errors * (probabilities - (errors < 0)) / len(KNOTS)
    is_counted = ~jnp.isnan(targets) & (data.held_out_fold != folds.T)
    return trainer.masked_mean(jnp.where(is_the_mean, squared, pinball), is_counted)


def _by_cohort(network: Network) -> Grouped:
    """The network with each cohort's weights apart, so that a step of the trainer moves only one cohort's."""
    cohorts = range(len(network.farm.offset))
    own = [FarmWeights(*(weights[cohort, None] for weights in network.farm)) for cohort in cohorts]
    return Grouped(own, network._replace(farm=None))  # type: ignore[arg-type]


def _whole(grouped: Grouped) -> Network:
    farm = FarmWeights(*map(np.concatenate, zip(*grouped.own, strict=True)))
    return grouped.shared._replace(farm=farm)
