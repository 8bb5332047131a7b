"""What the papers' models share: one network for each farm or cluster, from a window of the past to the horizon."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl
from jaxtyping import PyTree
from pydantic import Field

from windahead import clock
from windahead.features.weather import WeatherScale
from windahead.features.windows import QUANTITIES, WindowRequest, Windows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import USUAL_LOOKBACK, Fit, FittedModel, Leads, Prediction
from windahead.models.nn import trainer
from windahead.models.nn.weights import Weights
from windahead.models.papers.network import Shape, WindowNetwork
from windahead.models.papers.settings import WindowSettings
from windahead.models.papers.training import NetworkJob, Outputs, apply, examples, forecast, train
from windahead.progress import log


class Windowed(FittedModel):
    """A model with one `network` for each unit."""

    settings_type: ClassVar[type[WindowSettings]] = WindowSettings
    network: ClassVar[type[WindowNetwork]]
    prefer_measured: ClassVar[bool] = False  # read wind and air from the measurements even where weather has them

    settings: dict[str, bool | int | float | str] = Field(description="The settings that it was trained with, by name.")
    shape: Shape = Field(description="The sizes that all its networks share.")
    windows: Windows = Field(description="What each unit's network reads, and on which scales.")
    weights: list[Weights] = Field(description="For each unit of `windows`, its network's weights by name.")

    @classmethod
    def prepare(cls, task: Task, settings: WindowSettings, quantities: tuple[str, ...]) -> tuple[Windows, Shape]:
        """The windows that hold power and those of `quantities` that the fleet has, and the sizes that follow."""
        has_components = settings.covariates and settings.components != "none"
        request = WindowRequest(
            steps=math.ceil(clock.seconds(settings.window, "window") / task.step),
            quantities=quantities,
            prefer_measured=cls.prefer_measured,
            weather_ahead=settings.weather_ahead,
            variance=settings.variance if has_components else None,
            kernel=settings.components == "kernel",
        )
        windows = Windows.fit(task, request)
        if settings.weather_ahead and not windows.ahead:
            log.warning("weather_ahead is set, but there is no forecast weather to read.")
        shape = Shape(
            channels=windows.width,
            steps=windows.steps,
            ahead=len(windows.ahead),
            horizon=task.horizon,
            step_seconds=task.step,
            batch=settings.batch,
            dropout=settings.dropout,
            noise=settings.noise,
            residual=settings.residual,
        )
        return windows, shape

    @classmethod
    def fit(cls, task: Task, settings: WindowSettings) -> Fit:
        windows, shape = cls.prepare(task, settings, _wanted_quantities(settings))
        rng = task.rng("networks")
        jobs = []
        for unit in examples(task, windows):
            network = cls.network(rng, shape, settings)
            jobs.append(NetworkJob(network, unit.x, unit.power, unit.held_out))
        networks = train(jobs, task, settings, cls.__name__.lower())
        weights = [trainer.weights_of(net) for net in networks]
        model = cls(settings=settings.model_dump(), shape=shape, windows=windows, weights=weights)
        return Fit(model, [model])  # it did not see the held-out fold, so it is its own stand-in

    @property
    def weather_scale(self) -> WeatherScale | None:
        return self.windows.weather

    @property
    def reads_weather_ahead(self) -> bool:
        return bool(self.windows.ahead)

    @property
    def lookback(self) -> int:
        return self.shape.steps * self.shape.step_seconds + USUAL_LOOKBACK

    def blank(self) -> WindowNetwork:
        """An untrained network, for saved weights to go into."""
        settings = self.settings_type.model_validate(self.settings)
        return self.network(np.random.default_rng(0), self.shape, settings)

    @cached_property
    def networks(self) -> list[WindowNetwork]:
        """Each unit's trained network."""
        blank = self.blank()
        return [trainer.with_weights(blank, weights) for weights in self.weights]

    def inputs(self, known: Known, slot: int) -> PyTree:
        """What the network of the unit at `slot` reads, for the one farm of `known`."""
        return self.windows.read(known, slot)

    def run(self, known: Known, function: Callable[..., Outputs]) -> list[tuple[int, Outputs]]:
        """For each farm of `known`, the slot of the unit that serves it, and `function(network, inputs)`.

        The arrays of a result have the origins on their first axis.
        """
        results = []
        for farm, slot in enumerate(self.windows.slots(known)):
            inputs = self.inputs(known.of(np.array([farm])), slot)
            results.append((slot, apply(function, self.networks[slot], inputs)))
        return results

    def predict(self, known: Known, leads: Leads) -> Prediction:
        by_farm = []
        for slot, scaled_power in self.run(known, forecast):
            by_farm.append(self.windows.unit(slot).share(np.asarray(scaled_power)))
        every_lead = np.stack(by_farm, -1).swapaxes(0, 1)  # (lead, origin, farm), from a lead of one step
        return Prediction(every_lead[leads.ravel() - 1])

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """`components`, if any unit has them: the variance that each explains, and whether it is kept."""
        components = self.windows.components_table()
        return {"components": components} if components.height else {}


def _wanted_quantities(settings: WindowSettings) -> tuple[str, ...]:
    if settings.covariates:
        return QUANTITIES
    if settings.weather_ahead:
        return ("wind_speed",)  # weather ahead is scaled as its channel of the past is, so it needs one
    return ()
