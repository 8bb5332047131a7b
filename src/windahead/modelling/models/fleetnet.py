"""The default model: a small ensemble of networks, each shared by all farms."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Float, Int
from pydantic import Field

from windahead.clock import DAY
from windahead.fleet.fleet import Known
from windahead.modelling import trainer
from windahead.modelling.chance import Chance
from windahead.modelling.inputs.examples import Inputs, Pool
from windahead.modelling.inputs.features import LEAD_BANDS, SHARED_AHEAD, SHARED_STATE, Features
from windahead.modelling.inputs.tabular import from_rows, training_rows
from windahead.modelling.layers import Weight, normal, positive, swish, zeros
from windahead.modelling.protocol import KNOTS, Fit, Model, Prediction, Settings
from windahead.modelling.task import FOLDS, Task
from windahead.modelling.trees import Trees

_LEADS = 6  # for each origin in training, so that a step's cost does not grow with the horizon
_ROWS = 2304  # (origin, farm, lead) examples in a batch
_RANK = 8  # how many summaries of its cohort a farm reads
_USUAL_HISTORY = 270 * DAY  # a shorter history gets more weight decay and noise, and a longer one less
_OUTPUTS = len(KNOTS) + 2


class FleetNetSettings(Settings):
    presets: ClassVar = {"fast": {"members": 2, "steps": 600, "blend": 0}}
    search: ClassVar = {"steps": [500, 1400, 3000], "weight_decay": [0.3, 0.7, 1.5, 3, 6], "noise": [0.1, 0.3, 0.6]}

    members: int = Field(4, ge=1, le=FOLDS, description="networks in the ensemble")
    steps: int = Field(1400, ge=1, le=10**6, description="training steps for each network")
    width: int = Field(48, ge=2, le=1024, description="units in each layer")
    learning_rate: float = Field(4e-3, gt=0, le=0.1, description="at its peak")
    weight_decay: float = Field(1.5, ge=0, le=10, description="as in AdamW, for nine months of history")
    blend: float = Field(0.3, ge=0, le=1, description="the weight of boosted trees in the mean")
    noise: float = Field(0.3, ge=0, le=10, description="added to the inputs in training")


class Own(eqx.Module):
    """What is particular to each seat of each cohort. All zeros is a farm that training never saw."""

    offset: Weight
    neighbours: Weight
    weather: Weight
    neighbours_weather: Weight


def _layer(weights: Array | np.ndarray, x: Float[Array, "seat input row"]) -> Float[Array, "seat output row"]:
    """Apply (input, output) weights, shared or by seat. Rows come last, where a CPU's vector units want them."""
    return jnp.broadcast_to(weights, (len(x), *weights.shape[-2:])).swapaxes(1, 2) @ x


def _logits() -> Float[np.ndarray, "output logit"]:
    """From (keep, median, mean's offset, gaps) to (keep, mean, quantiles). Gaps add up outwards, so none can cross."""
    gaps = np.arange(len(KNOTS) - 1)[:, None]
    matrix = np.zeros((_OUTPUTS, _OUTPUTS), np.float32)
    matrix[0, 0], matrix[1, 1:], matrix[2, 1] = 1, 1, 1
    matrix[3:, 2:] = (gaps < np.arange(len(KNOTS))).astype(int) - (gaps < len(KNOTS) // 2)
    return matrix


class Network(eqx.Module):
    own: Own
    state: Weight
    encode: Weight
    gate: Weight
    ahead: Weight
    hidden: Weight
    out: Weight
    bias: Weight

    def __init__(
        self, rng: np.random.Generator, width: int, cohorts: int, seats: int, state: int, ahead: int, when: int
    ):
        rank = _RANK * bool(ahead)
        self.own = Own(
            zeros(cohorts, seats, width, 1),
            zeros(cohorts, seats, _RANK, seats * SHARED_STATE),
            zeros(cohorts, seats, ahead + rank + when, width),
            zeros(cohorts, seats, rank, seats * min(ahead, SHARED_AHEAD)),
        )
        self.state = np.vstack([normal(rng, state, width), normal(rng, _RANK, width)])
        self.ahead = np.vstack(
            [normal(rng, ahead, width), normal(rng, rank, width), normal(rng, when, width, gain=0.7)]
        )
        self.encode, self.hidden = normal(rng, width, width), normal(rng, width, width)
        self.gate, self.bias = zeros(width, LEAD_BANDS), zeros(_OUTPUTS, when)
        self.out = normal(rng, width, _OUTPUTS, gain=0.05)

    def __call__(
        self, x: Features, cohort: Array, familiar: Float[Array, " #seat"], noise: Callable[..., Any] = lambda *shape: 0
    ) -> Float[Array, "seat output lead origin"]:
        """The mean, then the quantiles: each a mix of the last reading and a level that follows the weather.

        `familiar` is 0 for a farm that must do without its own weights. The small constant factors slow the learning
        of what is particular to a farm, and the noise is strongest on other farms' inputs, which overfit first.
        """
        own = jax.tree.map(lambda weights: weights[cohort] * familiar[:, None, None], self.own)
        state, ahead, when = x.state.transpose(1, 2, 0), x.ahead.transpose(1, 3, 2, 0), x.when.transpose(2, 1, 0)
        seats, inputs, leads, origins = ahead.shape
        nearness, staleness, when = when[-1], state[:, -1:, None], when.reshape(len(when), -1)

        others = state[:, :SHARED_STATE].reshape(-1, origins)
        others = 0.5 * own.neighbours @ (others + noise(*others.shape))
        state = _layer(self.state, jnp.concatenate([state + 0.4 * noise(*state.shape), others], 1)) + own.offset
        state += _layer(self.encode, swish(state))

        parts = [jnp.broadcast_to(when, (seats, *when.shape))]
        if inputs:
            others = ahead[:, :SHARED_AHEAD].reshape(-1, leads * origins)
            others = 0.7 * own.neighbours_weather @ (others + 1.6 * noise(*others.shape))
            parts = [(ahead + noise(seats, inputs, 1, origins)).reshape(seats, inputs, -1), others, *parts]
        gate = (1 + 2 * self.gate @ when[:LEAD_BANDS]).reshape(-1, leads, origins) * (0.43 + 0.57 * nearness)
        gate = jax.lax.optimization_barrier(gate)  # fused with its use, its gradient takes a third of a step's time
        z = _layer(self.ahead + 0.2 * own.weather, jnp.concatenate(parts, 1))
        z = swish(z + (state[:, :, None] * gate).reshape(z.shape))
        raw = _layer(self.out, z + swish(_layer(self.hidden, z))) + 4 * self.bias @ when

        raw = jnp.where(np.arange(_OUTPUTS)[:, None] >= 3, positive(raw - 0.8), raw)
        keep, level = jnp.split(_layer(_logits(), raw).reshape(seats, -1, leads, origins), [1], 1)
        keep, level = jax.nn.sigmoid(keep + 3 * nearness - 5 * staleness), jax.nn.sigmoid(level - 0.5) * 1.1 - 0.05
        return level + keep * (x.last.T[:, None, None] - level)


def _loss(net: Network, data: tuple[Pool, Array, Array], chance: Chance) -> Float[Array, ""]:
    """The squared error of the mean and the pinball loss of the quantiles, outside the member's held-out fold."""
    pool, held_out, noise = data
    cohorts, origins, seats, leads = pool.targets.shape
    cohort, index = chance.below(cohorts), chance.below(origins, _ROWS // (seats * leads))
    x, targets, folds = jax.tree.map(lambda array: array[cohort, index], pool)
    output = net(x, cohort, chance.uniform(seats) > 0.03, lambda *shape: noise * chance.noise(*shape))
    targets = targets.transpose(1, 2, 0)[:, None]
    error, levels = jnp.nan_to_num(targets) - output, np.pad(KNOTS, (1, 0))[:, None, None]
    losses = jnp.where(levels > 0, error * (levels - (error < 0)) / len(KNOTS), 0.7 * error**2)
    return trainer.masked_mean(losses, ~jnp.isnan(targets) & (held_out != folds.T))


@partial(jax.jit, compiler_options=trainer.OPTIONS)
def _forward(net: Network, cohort: int, x: Features) -> Float[Array, "origin seat lead output"]:
    return net(x, jnp.asarray(cohort), jnp.reshape(cohort >= 0, 1)).transpose(3, 0, 2, 1)


class FleetNet(Model):
    """The default: networks shared by all farms that read recent power, neighbours and weather, and give quantiles."""

    settings_type: ClassVar = FleetNetSettings

    bias_correction: ClassVar = 0.7

    inputs: Inputs
    sizes: list[int]
    members: list[trainer.Weights]
    trees: Trees | None = None
    blend: float = 0.0

    @classmethod
    def fit(cls, task: Task, settings: FleetNetSettings) -> Fit:
        inputs, rng = Inputs.fit(task), task.rng("fleetnet")
        steps = round(settings.steps * min(len(inputs.cohorts.seats), 16) ** 0.5)
        rows = min(600_000 if inputs.reader.curves else 2_400_000, steps * _ROWS // 3)
        pool = trainer.on_device(inputs.pool(task, rows, _LEADS))
        x = pool.features
        sizes = [settings.width, *inputs.cohorts.seats.shape, x.state.shape[-1], x.ahead.shape[-1], x.when.shape[-1]]
        scarcity = float(np.clip(_USUAL_HISTORY / (len(task.times) * task.step), 0.25, 3))
        jobs = [
            (Network(rng, *sizes), (pool, fold, settings.noise * scarcity**0.3)) for fold in range(settings.members)
        ]
        budget = trainer.Budget(steps, settings.learning_rate, settings.weight_decay * scarcity**0.8)
        trained = trainer.train(_loss, jobs, budget, task.seed, "fleetnet", task.checkpoints)
        members = [trainer.weights_of(net) for net in trained]
        blind = [cls(inputs=inputs, sizes=sizes, members=[member]) for member in members]
        del pool, x, jobs
        trees = None
        if settings.blend:
            options = {
                "learning_rate": 0.07,
                "num_leaves": 31,
                "extra_trees": True,
                "seed": task.seed,
            }
            trees = Trees.fit(
                training_rows(inputs, task, min(250_000, 250 * steps)),
                min(200, steps // 4 + 1),
                options,
            )
        return Fit(cls(inputs=inputs, sizes=sizes, members=members, trees=trees, blend=settings.blend), blind)

    @cached_property
    def _networks(self) -> list[Network]:
        blank = Network(np.random.default_rng(0), *self.sizes)
        return [trainer.with_weights(blank, weights) for weights in self.members]

    def _networks_on(self, x: Features, cohort: int) -> Float[np.ndarray, "origin seat lead output"]:
        def on_batch(x: Features) -> np.ndarray:
            return np.mean([_forward(net, cohort, x) for net in self._networks], 0)

        return trainer.in_batches(on_batch, x, 2 * _ROWS // (x.ahead.shape[1] * x.ahead.shape[2]))

    def _blend(self, x: Features, cohort: int) -> Float[np.ndarray, "origin seat lead output"]:
        """The trees move the mean, and the quantiles with it, but by less near zero and near capacity."""
        output = self._networks_on(x, cohort).clip(0, 1)
        if not self.trees:
            return output
        mean = output[..., :1]
        target = mean + self.blend * (from_rows(self.trees, self.inputs, x, cohort).clip(0, 1) - mean)
        odds = (target + 0.02) * (1.02 - mean) / ((mean + 0.02) * (1.02 - target))
        return np.concatenate([target, (odds * output / (1 - output + odds * output))[..., 1:]], -1)

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        output = self.inputs.apply(known, leads, self._blend)
        return Prediction(output[..., 0], output[..., 1:])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """`inputs`: how far the networks' mean moves, as a share of capacity, when each kind of input is taken away."""
        leads = np.unique(np.geomspace(1, self.inputs.reader.horizon, 12).round().astype(int))[:, None]

        def mean(model: Any = self._networks_on, **hidden: bool) -> np.ndarray:
            return self.inputs.apply(known, leads, model, **hidden)[..., 0].clip(0, 1)

        def at_no_hour(x: Features, cohort: int) -> np.ndarray:
            column = np.arange(x.when.shape[-1])
            return self._networks_on(x._replace(when=x.when * ((column < LEAD_BANDS) | (column == column[-1]))), cohort)

        alone = [{k: v * ("neighbours" not in k) for k, v in member.items()} for member in self.members]
        without = {"measurements": mean(no_measurements=True), "time of day": mean(at_no_hour)}
        without |= {"weather": mean(no_weather=True)} if self.inputs.reader.curves else {}
        if len(known.farms) > 1:
            without["single neighbours"] = mean(
                FleetNet(inputs=self.inputs, sizes=self.sizes, members=alone)._networks_on
            )
        full, minutes = mean(), leads[:, 0] * known.step // 60
        effects = {name: np.abs(values - full).mean((1, 2)) for name, values in without.items()}
        table = pl.DataFrame({"unit": "all farms", "lead_minutes": minutes, **effects})
        return {"inputs": table.unpivot(index=["unit", "lead_minutes"], variable_name="input", value_name="effect")}
