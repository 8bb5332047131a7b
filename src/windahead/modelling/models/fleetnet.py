"""The default model: a small ensemble of networks, each shared by all farms."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from pydantic import Field

from windahead.fleet.fleet import Known
from windahead.modelling import trainer
from windahead.modelling.chance import Chance
from windahead.modelling.inputs.examples import Inputs, Pool
from windahead.modelling.inputs.features import SHARED_AHEAD, SHARED_STATE, Features
from windahead.modelling.layers import Weight, normal, positive, swish, zeros
from windahead.modelling.protocol import KNOTS, Fit, Model, Prediction, Settings
from windahead.modelling.task import FOLDS, Task
import os, json
X = json.loads(os.environ.get("X", "{}")).get

_LEADS = 6  # for each origin in training, so that a step's cost does not grow with the horizon
_ROWS = X("rows", 2304)  # in a batch
_RANK = X("rank", 8)
_MIDDLE = len(KNOTS) // 2


class FleetNetSettings(Settings):
    presets: ClassVar = {"fast": {"members": 2, "steps": 600}}

    members: int = Field(4, ge=1, le=FOLDS, description="networks in the ensemble")
    steps: int = Field(1500, ge=1, le=10**6, description="training steps for each network")
    width: int = Field(48, ge=2, le=1024, description="units in each layer")
    learning_rate: float = Field(4e-3, gt=0, le=0.1, description="at its peak")
    weight_decay: float = Field(0.5, ge=0, le=10, description="as in AdamW")
    noise: float = Field(0.2, ge=0, le=10, description="added to weather and to other farms' inputs in training")


class Own(eqx.Module):
    """What is particular to each seat of each cohort. All zeros is a farm that training never saw."""

    offset: Weight
    neighbours: Weight
    weather: Weight
    neighbours_weather: Weight


def _layer(weights: Array, x: Float[Array, "seat input row"]) -> Float[Array, "seat output row"]:
    """Apply (input, output) weights, shared or by seat. Rows come last, where a CPU's vector units want them."""
    return jnp.broadcast_to(weights, (len(x), *weights.shape[-2:])).swapaxes(1, 2) @ x


class Network(eqx.Module):
    own: Own
    state: Weight
    encode: Weight
    gate: Weight
    ahead: Weight
    hidden: Weight
    out: Weight
    bias: Weight

    def __init__(self, rng: np.random.Generator, width: int, cohorts: int, seats: int, state: int, ahead: int, when: int):
        rank = _RANK * bool(ahead)
        self.own = Own(
            zeros(cohorts, seats, width, 1),
            zeros(cohorts, seats, _RANK, seats * SHARED_STATE),
            zeros(cohorts, seats, ahead + rank + when, width),
            zeros(cohorts, seats, rank, seats * min(ahead, SHARED_AHEAD)),
        )
        self.state = np.vstack([normal(rng, state, width), normal(rng, _RANK, width)])
        self.ahead = np.vstack([normal(rng, ahead, width), normal(rng, rank, width), normal(rng, when, width, gain=0.7)])
        self.encode, self.hidden = normal(rng, width, width), normal(rng, width, width)
        self.gate, self.bias = zeros(width, 5), zeros(_OUTPUTS, when)
        self.out = normal(rng, width, _OUTPUTS, gain=0.05)

    def __call__(
        self, x: Features, cohort: Array, familiar: Float[Array, " #seat"], shake: Callable[..., Any] = lambda *shape: 0, h: Any = None
    ) -> Float[Array, "seat output lead origin"]:
        """The mean, then the quantiles. `familiar` is 0 for a farm that must do without its own weights."""
        h = H if h is None else h
        own = jax.tree.map(lambda weights: weights[cohort] * familiar[:, None, None], self.own)
        state, ahead, when = x.state.transpose(1, 2, 0), x.ahead.transpose(1, 3, 2, 0), x.when.transpose(2, 1, 0)
        seats, inputs, leads, origins = ahead.shape
        nearness, staleness, when = when[-1], state[:, -1:, None], when.reshape(len(when), -1)

        others = state[:, :SHARED_STATE].reshape(-1, origins)
        others = h["g1"] * own.neighbours @ (others + h["n1"] * shake(*others.shape))
        spread = jnp.concatenate([jnp.full(state.shape[1] - 6, h["n0"]), jnp.full(5, h["ns"]), jnp.zeros(1)])[:, None]
        state = _layer(self.state, jnp.concatenate([state + spread * shake(*state.shape), others], 1)) + own.offset
        state += _layer(self.encode, swish(state))

        parts = [jnp.broadcast_to(when, (seats, *when.shape))]
        if inputs:
            others = ahead[:, :SHARED_AHEAD].reshape(-1, leads * origins)
            others = h["g3"] * own.neighbours_weather @ (others + h["n3"] * shake(*others.shape))
            ahead += h["n2"] * shake(seats, inputs, 1, origins)
            parts = [ahead.reshape(seats, inputs, -1), others, *parts]
        gate = (1 + h["gg"] * self.gate @ when[:5]).reshape(-1, leads, origins) * (1 - h["fade"] * (1 - nearness) / 1.5)
        gate = jax.lax.optimization_barrier(gate)  # fused with its use, its gradient takes half of a step's time
        z = _layer(self.ahead + h["g2"] * own.weather, jnp.concatenate(parts, 1))
        z = swish(z + (state[:, :, None] * gate).reshape(z.shape))
        raw = _layer(self.out, z + swish(_layer(self.hidden, z))) + 4 * self.bias @ when

        logits = _layer(_LOGITS, jnp.where(_IS_GAP, positive(raw - 0.8), raw)).reshape(seats, -1, leads, origins)
        keep, level = jnp.split(logits, [1], 1)
        keep, level = jax.nn.sigmoid(keep + 3 * nearness - 5 * staleness), jax.nn.sigmoid(level - 0.5) * 1.1 - 0.05
        return level + keep * (x.last.T[:, None, None] - level)


def _logits() -> Float[np.ndarray, "output logit"]:
    """From (keep, median, mean's offset, gaps) to (keep, mean, quantiles): gaps add up outwards, so none can cross."""
    gaps = np.arange(len(KNOTS) - 1)[:, None]
    matrix = np.zeros((_OUTPUTS, len(KNOTS) + 2), np.float32)
    matrix[0, 0], matrix[1, 1:], matrix[2, 1] = 1, 1, 1
    matrix[3:, 2:] = (gaps < np.arange(len(KNOTS))).astype(int) - (gaps < len(KNOTS) // 2)
    return matrix


_OUTPUTS = len(KNOTS) + 2
_LOGITS, _IS_GAP = _logits(), np.arange(_OUTPUTS)[:, None] >= 3
H = dict(g1=.5,g2=.4,g3=1.,gg=2.,n0=1.5,ns=3.,n1=1.5,n2=1.5,n3=1.,fade=.85,mse=.7)


def _loss(net: Network, data: tuple[Pool, Array, Array], chance: Chance) -> Float[Array, ""]:
    pool, held_out, noise, h = data
    cohorts, origins, seats, leads = pool.targets.shape
    cohort, index = chance.below(cohorts), chance.below(origins, _ROWS // (seats * leads))
    x, targets, folds = jax.tree.map(lambda array: array[cohort, index], pool)
    output = net(x, cohort, chance.uniform(seats) > 0.03, lambda *shape: noise * chance.noise(*shape), h)
    targets = targets.transpose(1, 2, 0)[:, None]
    error, levels = jnp.nan_to_num(targets) - output, np.append(0, KNOTS).astype(np.float32)[:, None, None]
    losses = jnp.where(levels > 0, error * (levels - (error < 0)) / len(KNOTS), h["mse"] * error**2)
    return trainer.masked_mean(losses, ~jnp.isnan(targets) & (folds.T != held_out))


@partial(jax.jit, compiler_options=trainer.OPTIONS)
def _forward(net: Network, x: Features, cohort: Array, h) -> Float[Array, "origin seat lead output"]:
    return net(x, cohort, jnp.reshape(cohort >= 0, 1), h=h).transpose(3, 0, 2, 1)


class FleetNet(Model):
    """The default: networks shared by all farms that read recent power, neighbours and weather, and give quantiles."""

    settings_type: ClassVar = FleetNetSettings

    inputs: Inputs
    sizes: list[int]
    members: list[trainer.Weights]

    @classmethod
    def fit(cls, task: Task, settings: FleetNetSettings) -> Fit:
        inputs, rng = Inputs.fit(task), task.rng("fleetnet")
        rows = min(X("pool", 900_000) if inputs.reader.curves else 3_000_000, settings.steps * _ROWS)
        pool = trainer.on_device(inputs.pool(task, rows, _LEADS))
        x = pool.features
        sizes = [settings.width, *inputs.cohorts.seats.shape, x.state.shape[-1], x.ahead.shape[-1], x.when.shape[-1]]
        jobs = [(Network(rng, *sizes), (pool, fold, settings.noise, H)) for fold in range(settings.members)]
        budget = trainer.Budget(settings.steps, settings.learning_rate, settings.weight_decay)
        members = [trainer.weights_of(net) for net in trainer.train(_loss, jobs, budget, task.seed, "fleetnet")]
        blind = [cls(inputs=inputs, sizes=sizes, members=[member]) for member in members]
        return Fit(cls(inputs=inputs, sizes=sizes, members=members), blind)

    @cached_property
    def _networks(self) -> list[Network]:
        blank = Network(np.random.default_rng(0), *self.sizes)
        return [trainer.with_weights(blank, weights) for weights in self.members]

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        def ensemble(x: Features, cohort: int) -> np.ndarray:
            return trainer.in_batches(
                lambda x: np.mean([_forward(net, x, cohort, H) for net in self._networks], 0), x, _ROWS // x.last.shape[1] // len(leads)
            )

        output = self.inputs.apply(known, leads, ensemble)
        return Prediction(output[..., 0], output[..., 1:])
