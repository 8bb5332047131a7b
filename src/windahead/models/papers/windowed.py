"""What the papers' models share: one network for each farm or cluster, from a window of the past to the horizon."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
from jaxtyping import Array, Float, Int
from pydantic import AfterValidator, Field

from windahead import arrays, clock, parallel
from windahead.features.windows import QUANTITIES, Request, Window, Windows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.nn import trainer
from windahead.models.nn.randomness import Chance
from windahead.models.nn.weights import Weight, Weights, zeros
from windahead.progress import bar, log

_POOL_VALUES, _POOL_VALUES_IN_ALL = 8_000_000, 80_000_000  # for one unit, and for a fleet
_UNITS_AT_FULL_BUDGET = 8
_MOST_TOKENS = 48
_MEMORY = 12 * clock.HOUR  # how slowly the last reading fades from a residual network's first guess


def _duration(text: str) -> str:
    if not 0 < clock.seconds(text, "The value") <= 62 * clock.DAY:
        raise ValueError("Give from one step up to 2mo")
    return text


Span = Annotated[str, AfterValidator(_duration)]


class WindowSettings(Settings):
    presets: ClassVar = {
        "fast": {"steps": 150},
        "paper": {
            "epochs": 50,
            "learning_rate": 0.01,
            "schedule": "constant",
            "dropout": 0.2,
            "weight_decay": 0,
            "noise": 0,
            "residual": False,
        },
    }
    search: ClassVar = {
        "width": [16, 32, 64],
        "learning_rate": [1e-3, 3e-3, 1e-2],
        "weight_decay": [0, 0.1, 0.5],
        "steps": [300, 1000],
    }

    window: Span = Field("4h", description="how far back it reads")
    width: int = Field(32, ge=2, le=2048, description="units in each layer")
    steps: int = Field(800, ge=1, le=10**7, description="training steps for each network; fewer beyond 8 networks")
    epochs: int = Field(0, ge=0, le=10**4, description="passes over the history, in place of steps")
    batch: int = Field(128, ge=1, le=8192, description="windows in each step")
    learning_rate: float = Field(0.01, gt=0, le=0.1, description="at its peak")
    schedule: trainer.Schedule = Field("cosine", description="of the learning rate: cosine, constant or tenfold")
    weight_decay: float = Field(0.1, ge=0, le=10, description="as in AdamW")
    dropout: float = Field(0.1, ge=0, le=0.9, description="the share of units dropped in training")
    noise: float = Field(0.2, ge=0, le=2, description="shifts each covariate in training, as a share of its range")
    residual: bool = Field(True, description="predict the change from the last reading")
    covariates: bool = Field(True, description="read past wind and air beside power")
    weather_ahead: bool = Field(False, description="read the weather forecast for the horizon too")
    components: Literal["linear", "kernel", "none"] = Field(
        "linear", description="PCA of a cluster: linear, kernel or none"
    )
    variance: float = Field(0.7, gt=0, le=1, description="the share that the kept components explain")


class Shape(NamedTuple):
    """All that a network's size and compiled code depend on, beside its own settings."""

    channels: int
    steps: int
    ahead: int
    horizon: int
    step_seconds: int
    batch: int
    dropout: float
    noise: float
    residual: bool

    @property
    def patch(self) -> int:
        """Steps that a recurrent or convolutional network takes in at once, so that long windows stay quick."""
        return -(-self.steps // _MOST_TOKENS)

    @property
    def features(self) -> int:
        return (self.channels + self.ahead) * self.patch


class Network(eqx.Module):
    """Maps a Window, with the batch on its last axis, to (lead, batch) on the scale of its first channel."""

    shape: Shape = eqx.field(static=True)
    keep: Weight

    def __init__(self, rng: np.random.Generator, shape: Shape, settings: Any):
        self.shape, self.keep = shape, zeros(shape.horizon, 1)

    @abstractmethod
    def __call__(self, x: Any, chance: Chance | None = None) -> Float[Array, "lead batch"]: ...

    def loss(self, x: Any, y: Float[Array, "lead batch"], chance: Chance) -> Float[Array, ""]:
        return squared_error(self(x, chance), y)

    def anchor(self, x: Window) -> Float[Array, "lead batch"]:
        """The first guess: the mean, plus a learnt, fading share of the last value's distance from it."""
        fading = np.exp(-np.arange(1, self.shape.horizon + 1)[:, None] * self.shape.step_seconds / _MEMORY)
        return x.usual[0] + self.shape.residual * (fading.astype(np.float32) + self.keep) * (x.past[0, -1] - x.usual[0])

    def drop(self, values: Array, chance: Chance | None) -> Array:
        return chance.dropout(values, self.shape.dropout) if chance else values

    def series(self, x: Window, chance: Chance | None) -> Float[Array, "channel step batch"]:
        """The channels about their means, then any forecast weather, squeezed to the window's length."""
        past = x.past - x.usual[:, None]
        if chance and self.shape.noise:  # slow covariates would else let a network recognise single days
            past += (
                self.shape.noise
                * chance.noise(len(past), 1, past.shape[-1])
                * np.arange(len(past)).clip(0, 1)[:, None, None]
            )
        if self.shape.residual and self.shape.horizon * self.shape.step_seconds <= _MEMORY:
            past = past.at[0].add(3 * (past[0] - past[0, -1]))  # recent changes are small, and tell the most
        past = 3 * past * (x.usual[:, None] >= 0)
        to_window = arrays.interpolation(np.linspace(0, 1, self.shape.steps), np.linspace(0, 1, self.shape.horizon))
        return jnp.concatenate([past, 3 * (to_window @ x.ahead) - 1])

    def tokens(self, x: Window, chance: Chance | None) -> Float[Array, "token feature batch"]:
        series, patch = self.series(x, chance), self.shape.patch
        series = jnp.pad(series, ((0, 0), (-self.shape.steps % patch, 0), (0, 0)), "edge")
        return series.swapaxes(0, 1).reshape(-1, self.shape.features, series.shape[-1])


def squared_error(forecast: Array, target: Array) -> Float[Array, ""]:
    return trainer.masked_mean((forecast - jnp.nan_to_num(target)) ** 2, ~jnp.isnan(target))


def batch_last(tree: Any) -> Any:
    return jax.tree.map(lambda array: jnp.moveaxis(array, 0, -1), tree)


def window_loss(net: Network, data: tuple[Any, Array], chance: Chance) -> Float[Array, ""]:
    index = chance.below(len(data[1]), net.shape.batch)
    x, y = batch_last(jax.tree.map(lambda array: array[index], data))
    return net.loss(x, y, chance)


@partial(jax.jit, static_argnums=1, compiler_options=trainer.OPTIONS)
def _apply(net: Network, method: str, x: Any) -> Any:
    with jax.default_matmul_precision("highest"):  # a GPU would else round, and differ from a CPU
        return jax.tree.map(lambda array: jnp.moveaxis(array, -1, 0), getattr(net, method)(batch_last(x)))


def apply(net: Network, x: Any, method: str = "__call__") -> Any:
    """Run one of a network's methods over any number of windows, with the origins first in and out."""
    return trainer.in_batches(partial(_apply, trainer.on_device(net), method), x, 64)


class Examples(NamedTuple):
    """One unit's windows. `held_out` marks the targets in the fold that no network trains on."""

    known: Known
    x: Window
    power: Float[np.ndarray, "origin lead"]
    held_out: np.ndarray


def examples(task: Task, windows: Windows) -> list[Examples]:
    """The same number of windows for each unit, from origins that have a target: all of them, if they fit."""
    values = windows.width * windows.steps + (2 + len(windows.ahead)) * task.horizon
    count = min(len(task.times), max(64, min(_POOL_VALUES, _POOL_VALUES_IN_ALL // len(windows.units)) // values))

    def gather(slot: int) -> Examples:
        unit, coming = windows.unit(slot), np.flatnonzero(~np.isnan(task.targets[1:, slot]))
        coming = coming if len(coming) else np.arange(1)
        known = task.history.of(np.array([slot])).at(coming[np.arange(count) * len(coming) // count])
        power, folds = task.outcomes(known, np.arange(1, task.horizon + 1)[:, None])
        found = Examples(known, windows.read(known, slot), (power[..., 0].T - unit.low[0]) / unit.span[0], folds.T == 0)
        advance(1)
        return found

    with bar("Gathering windows", len(windows.units)) as advance:
        return parallel.each(gather, range(len(windows.units)))


def train(
    jobs: Sequence[tuple[Network, Any, np.ndarray, np.ndarray]], task: Task, settings: WindowSettings, label: str
) -> list[Any]:
    """Train networks of one shape, each on its inputs and on its targets outside the held-out fold."""
    units = len(task.history.farms)
    steps = max(1, round(settings.steps * min(1, (_UNITS_AT_FULL_BUDGET / units) ** 0.5)))
    steps = settings.epochs * -(-len(task.times) // settings.batch) or steps
    budget = trainer.Budget(steps, settings.learning_rate, settings.weight_decay, settings.schedule)
    masked = [(net, (x, np.where(held_out, np.nan, y).astype(np.float32))) for net, x, y, held_out in jobs]
    return trainer.train(window_loss, masked, budget, task.seed, label, task.checkpoints)


class Windowed(FittedModel):
    """A model with one `network` for each unit."""

    settings_type: ClassVar[type[WindowSettings]] = WindowSettings
    network: ClassVar[type[Network]]
    prefer_measured: ClassVar[bool] = False

    settings: dict[str, Any]
    shape: Shape
    windows: Windows
    weights: list[Weights]

    @classmethod
    def prepare(cls, task: Task, settings: WindowSettings, quantities: tuple[str, ...]) -> tuple[Windows, Shape]:
        steps = -(-clock.seconds(settings.window, "window") // task.step)
        variance = settings.variance if settings.covariates and settings.components != "none" else None
        request = Request(
            steps, quantities, cls.prefer_measured, settings.weather_ahead, variance, settings.components == "kernel"
        )
        windows = Windows.fit(task, request)
        if settings.weather_ahead and not windows.ahead:
            log.warning("weather_ahead is set, but there is no forecast weather to read.")
        sizes = (windows.width, steps, len(windows.ahead), task.horizon, task.step)
        return windows, Shape(*sizes, settings.batch, settings.dropout, settings.noise, settings.residual)

    @classmethod
    def fit(cls, task: Task, settings: WindowSettings) -> Fit:
        quantities = QUANTITIES if settings.covariates else QUANTITIES[:1] if settings.weather_ahead else ()
        (windows, shape), rng = cls.prepare(task, settings, quantities), task.rng("networks")
        jobs = [(cls.network(rng, shape, settings), *unit[1:]) for unit in examples(task, windows)]
        weights = [trainer.weights_of(net) for net in train(jobs, task, settings, cls.__name__.lower())]
        model = cls(settings=settings.model_dump(), shape=shape, windows=windows, weights=weights)
        return Fit(model, [model])

    @property
    def lookback(self) -> int:
        return self.shape.steps * self.shape.step_seconds + 6 * clock.DAY

    def blank(self) -> Network:
        return self.network(np.random.default_rng(0), self.shape, self.settings_type(**self.settings))

    @cached_property
    def networks(self) -> list[Any]:
        blank = self.blank()
        return [trainer.with_weights(blank, weights) for weights in self.weights]

    def inputs(self, known: Known, slot: int) -> Any:
        return self.windows.read(known, slot)

    def run(self, known: Known, method: str = "__call__") -> list[tuple[int, Any]]:
        """For each farm of `known`, the unit that serves it, and what a method of that unit's network gives."""
        return [
            (slot, apply(self.networks[slot], self.inputs(known.of(np.array([index])), slot), method))
            for index, slot in enumerate(self.windows.slots(known))
        ]

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        shares = [self.windows.unit(slot).low[0] + self.windows.unit(slot).span[0] * y for slot, y in self.run(known)]
        return Prediction(np.stack(shares, -1).swapaxes(0, 1)[leads[:, 0] - 1])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        components = self.windows.components_table()
        return {"components": components} if components.height else {}
