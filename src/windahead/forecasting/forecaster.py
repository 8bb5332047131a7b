"""A trained model with its steps and its uncertainty: what `train` makes, and what `forecast` and `backtest` run.

To follow a forecast, start at `Forecaster.predict`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from jaxtyping import Int
from pydantic import Field, JsonValue, model_validator

from windahead import charts, clock, parallel
from windahead.errors import InputError
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.metering import hiding
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.frames import MEANINGS
from windahead.models import quantiles
from windahead.models.base import Fit, FittedModel, Leads, all_leads
from windahead.models.pooled import Pooled, Pooling
from windahead.models.recipes import Recipe, recipes
from windahead.models.registry import OWN, AnyModel, kind_of, model_class
from windahead.models.spread import Spread
from windahead.own_code import Code
from windahead.postprocess.batching import batches_of_origins
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.chain import AnyStep, StepNames, apply_steps, fit_steps, restored, step_names
from windahead.postprocess.error_tracker import DailyErrors, ErrorTracker
from windahead.postprocess.out_of_fold import out_of_fold
from windahead.postprocess.recent_errors import LOADS
from windahead.postprocess.step import ByFarm, ByKnot, Evidence, FarmForecast
from windahead.postprocess.storms import Storms
from windahead.postprocess.tails import tail_moves
from windahead.products import scenarios
from windahead.products.dependence import Dependence
from windahead.products.distributions import Aggregator, Distributions
from windahead.products.fitting import fit_dependence
from windahead.products.group_errors import GroupErrors
from windahead.products.group_knots import GroupKnots
from windahead.products.table import Forecasts
from windahead.products.units import TOTAL, Units
from windahead.progress import bar
from windahead.stored import Stored

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Forecaster(Stored):
    """A trained model, as `train` and `load_model` give it. Hand it to `forecast`, `schedule` or `serve`."""

    name: str = Field(description="The model's name in results.")
    settings: dict[str, JsonValue] = Field(description="The settings that it was trained with.")
    seed: int = Field(description="The seed that it was trained with.")
    step: int = Field(description="The fleet's time step in seconds.")
    horizon: int = Field(description="How far ahead it forecasts, in steps.")
    until: int = Field(description="The cut-off of its training, in seconds since 1970 in UTC.")
    farms: list[str] = Field(description="The farms that it was trained on.")
    unmetered: list[str] = Field(default=[], description="The farms whose readings `unmetered` hides from it.")
    weather: list[str] = Field(description="The weather sources that had data by the cut-off.")
    simulated: bool = Field(description="Whether it was trained on simulated data.")
    clusters: Clusters = Field(description="The clusters that forecasts have rows for.")
    model: AnyModel = Field(description="The model itself.")
    spread: Spread | None = Field(description="Quantiles for a model that gives a single number, or null.")
    steps: list[AnyStep] = Field(description="The steps after the model, in the order in which they run.")
    dependence: Dependence = Field(description="How the farms' errors move together, for sums and scenarios.")

    @model_validator(mode="after")
    def _parts_agree(self) -> "Forecaster":
        """An edited file would else fail in the middle of a forecast."""
        shapes = {(len(ranks), ranks.shape[-1]) for ranks in self.dependence.ranks}
        if shapes != {(self.horizon, len(self.farms))} or self.step < clock.MINUTE:
            raise ValueError("its parts are for different horizons or farms")
        return self

    # Training

    @classmethod
    @parallel.one_blas_thread
    def fit(cls, recipe: Recipe, task: Task, clusters: Clusters, earlier: FittedModel | None = None) -> "Forecaster":
        """Train the model, measure its errors out of fold, and fit the steps and the dependence to those."""
        fleet = task.history.fleet
        fit = _fit_model(recipe, task, clusters, earlier)
        errors = out_of_fold(fit, task)
        steps = fit_steps(Evidence(task, fit.model, errors))
        forecaster = cls(
            name=recipe.name,
            settings=recipe.settings.model_dump(mode="json"),
            seed=task.seed,
            step=fleet.step,
            horizon=task.horizon,
            until=task.until,
            farms=fleet.names,
            unmetered=list(fleet.hidden),
            weather=[source for source, timeline in fleet.weather.items() if timeline.first_arrival <= task.until],
            simulated=fleet.simulated,
            clusters=clusters,
            model=fit.model,
            spread=errors.spread,
            steps=steps,
            dependence=fit_dependence(task, errors, steps, _units(fleet, clusters)),
        )
        return forecaster.without(recipe.skip)

    @property
    def level(self) -> str:
        """What the model was fitted to: "farm", "cluster" or "total"."""
        if not isinstance(self.model, Pooled):
            return "farm"
        return "total" if self.model.clusters.names == [TOTAL] else "cluster"

    @property
    def recipe(self) -> Recipe:
        """How to train the same model on other data."""
        model = self.model.inner if isinstance(self.model, Pooled) else self.model
        kind = kind_of(model)
        # A user's object comes with its settings in it, and a regressor's are listed only as text.
        settings = {key: value for key, value in self.settings.items() if not key.startswith("estimator")}
        if kind == OWN:
            settings = {}
        features = [own.function for own in model.feature_set.own] if model.feature_set else []
        given = kind if model.untrained is None else model.untrained
        (recipe,) = recipes({self.name: given}, None, settings, features, self.skipped)  # type: ignore[dict-item]
        return replace(recipe, level=self.level)

    # Forecasting

    @parallel.one_blas_thread
    def predict(
        self,
        fleet: Fleet,
        origins: Int[np.ndarray, " origin"],
        percents: Sequence[float],
        also: Callable[[Distributions], None] = lambda distributions: None,
    ) -> Forecasts:
        """Means and quantiles in MW for every unit. `also` is shown each batch of distributions, from any thread."""
        known = fleet.as_of(origins)
        recent_errors = self.error_tracker(fleet).for_days_of(fleet, origins)
        aggregator = self.aggregator(fleet, percents)
        outputs = 2 + len(percents)  # what is possible, the mean, and the quantiles
        values = np.empty((outputs, len(origins), self.horizon, len(aggregator.units.names)), np.float32)

        def forecast(batch: slice) -> None:
            distributions = self.distributions_from(known.at(batch), recent_errors)
            values[:, batch] = aggregator(distributions)
            also(distributions)
            advance(batch.stop - batch.start)

        with bar(f"Forecasting with {self.name}", len(origins)) as advance:
            parallel.each(forecast, batches_of_origins(len(origins), self.horizon, len(fleet.names)))
        return aggregator.forecasts(self.name, origins, values)

    def distributions_from(self, known: Known, recent_errors: DailyErrors) -> Distributions:
        """The farms' distributions: the model's own, and then through the steps."""
        shown = restored(self.steps, known)
        mean, knots = self._model_output(shown, all_leads(self.horizon))
        recent = recent_errors.at(known.origins)
        forecast = apply_steps(self.steps, FarmForecast.of_model(shown, mean, knots), recent)
        regimes = self.dependence.regimes(forecast.by_wind)
        possible = np.maximum(forecast.by_wind, forecast.mean)
        return Distributions(
            known,
            forecast.mean,
            possible,
            forecast.limit,
            regimes,
            forecast.knots,
            forecast.states,
            tails=tail_moves(self.steps),
            group_drift=recent.group_drift,
        )

    def distributions(self, fleet: Fleet, origin: int) -> Distributions:
        """The farms' distributions from one origin."""
        origins = np.array([origin])
        return self.distributions_from(fleet.as_of(origins), self.error_tracker(fleet).for_days_of(fleet, origins))

    def _model_output(self, known: Known, leads: Leads) -> tuple[ByFarm, ByKnot]:
        return _mean_and_knots(self.model, self.spread, known, leads)

    def error_tracker(self, fleet: Fleet) -> ErrorTracker:
        groups = self._group_errors(fleet)
        return ErrorTracker(self._model_output, self.steps, self.horizon, self.until, len(fleet.names), groups)

    def _group_errors(self, fleet: Fleet) -> GroupErrors | None:
        if not self.dependence.follows_recent_errors or len(fleet.names) == 1:
            return None
        group_knots = GroupKnots(self.dependence, positions(fleet.names, self.farms), self.units(fleet))
        return GroupErrors(self.steps, self.dependence, group_knots)

    def aggregator(self, fleet: Fleet, percents: Sequence[float]) -> Aggregator:
        return Aggregator(self.dependence, positions(fleet.names, self.farms), self.units(fleet), percents, self.step)

    def units(self, fleet: Fleet) -> Units:
        return _units(fleet, self.clusters)

    def template(self, fleet: Fleet, count: int, name: str | None = None) -> scenarios.Template:
        """Where each of `count` scenarios lies in each farm's distribution. `name` is the count's, as it was typed."""
        scenarios.check_count(count, self.horizon * len(fleet.names), name)
        slots = positions(fleet.names, self.farms)
        return cache(lambda regime: quantiles.position_with_extremes(self.dependence.template(regime, slots, count)))

    def explain(self, fleet: Fleet, origins: Int[np.ndarray, " origin"]) -> dict[str, pl.DataFrame]:
        tables = self.model.explain(fleet.as_of(origins))
        named = pl.lit(self.name).alias("model")
        return {title: self.labelled(table.select(named, pl.all()), fleet) for title, table in tables.items()}

    def labelled(self, table: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
        """A table of results, with a column that says so if the model or the fleet is simulated."""
        return table.with_columns(simulated=True) if self.simulated else fleet.labelled(table)

    @property
    def reads_weather(self) -> bool:
        """False only if training left the weather unread. Weather that came later is still watched for storms."""
        return bool(self.weather) or any(isinstance(step, Storms) and step.reads_weather for step in self.steps)

    def view_of(self, fleet: Fleet) -> Fleet:
        """The fleet without what training was told not to read."""
        fleet = hiding(fleet, self.unmetered)
        return fleet.without_weather() if fleet.weather and not self.reads_weather else fleet

    def check_fits(self, fleet: Fleet) -> None:
        if fleet.step != self.step:
            raise InputError(
                f"The model was trained on readings every {clock.spell(self.step)}, and this fleet has them every "
                f"{clock.spell(fleet.step)}. Train a model on this fleet, or state the right step in fleet.toml."
            )

    @property
    def lookback(self) -> int | None:
        """Seconds before the freshest reading that a forecast reads, apart from its recent errors.

        None if there is no bound, as for persistence, whose last reading may be of any age.
        """
        if self.model.lookback is None:
            return None
        of_steps = [correction.lookback(self.step) for correction in self.steps]
        return max([self.model.lookback, *of_steps])

    # What it is made of

    def without(self, steps: StepNames) -> "Forecaster":
        """The same model with some of its steps switched off.

        Args:
            steps: Their names, in a list or with commas, like "bias,states".
        """
        names = step_names(steps)
        switched = [step.model_copy(update={"on": False}) if step.name in names else step for step in self.steps]
        return self.model_copy(update={"steps": switched})

    @property
    def skipped(self) -> tuple[str, ...]:
        """The names of the steps that are switched off."""
        return tuple(step.name for step in self.steps if not step.on)

    @property
    def step_table(self) -> pl.DataFrame:
        """A row for each step after the model, in order: `step`, `on` and `about`."""
        rows = [(step.name, step.on, str(step.__doc__).splitlines()[0]) for step in self.steps]
        return pl.DataFrame(rows, {"step": pl.String, "on": pl.Boolean, "about": pl.String}, orient="row")

    @property
    def feature_table(self) -> pl.DataFrame:
        """A row for each named feature that the model has: `feature`, `unit` and `about`."""
        features = self.model.feature_set
        return features.meanings if features else pl.DataFrame(schema=MEANINGS)

    @property
    def own_code(self) -> list[str | Code]:
        """The user's classes and functions in it, which `load_model` must be told to trust."""
        return self.model.own_code

    # In a notebook

    def __repr__(self) -> str:
        return f"<Forecaster {self.name}: {self._summary}>"

    def _repr_html_(self) -> str:
        notes = [f"{self._summary}.", "These steps follow the model:"]
        return charts.html_summary(f"Forecaster {self.name}", notes, self.step_table)

    @property
    def _summary(self) -> str:
        span = clock.spell(self.horizon * self.step)
        farms = f"{len(self.farms)} {'simulated ' if self.simulated else ''}farms"
        return f"{span} ahead, {farms}, trained until {clock.show(self.until)}"

    def plot(self) -> "Figure":
        """Draw how often out-of-fold outcomes fell below the model's own quantiles, which calibration then corrects.

        Returns:
            A Plotly figure, with a line for each of four sizes of forecast.
        """
        calibration = next(step for step in self.steps if isinstance(step, Calibration))
        by_load = calibration.below.mean(0)
        lines = {f"near {load:.0%} of capacity": below for load, below in zip(LOADS, by_load, strict=True)}
        title = charts.titled(f"Quantiles of {self.name} before calibration", self.simulated)
        return charts.reliability(quantiles.KNOTS, lines, title)

    __str__ = __repr__


def _fit_model(recipe: Recipe, task: Task, clusters: Clusters, earlier: FittedModel | None) -> Fit:
    task = replace(task, own_features=recipe.features)
    kind = model_class(recipe.kind)
    if recipe.level == "farm":
        return earlier.refit(task, recipe.settings) if earlier else kind.fit(task, recipe.settings)
    groups = clusters if recipe.level == "cluster" else Clusters.single(task.history.names, TOTAL)
    return Pooled.fit(task, Pooling(kind, recipe.settings, groups))


def _units(fleet: Fleet, clusters: Clusters) -> Units:
    return Units.of(fleet, clusters.labels_of(fleet) if len(fleet.names) > 1 else ())


def _mean_and_knots(model: FittedModel, spread: Spread | None, known: Known, leads: Leads) -> tuple[ByFarm, ByKnot]:
    prediction = model.predict(known, leads)
    mean = prediction.mean.clip(0, 1).astype(np.float32)
    if spread:
        return mean, spread.about(mean, leads)
    return mean, np.asarray(prediction.quantiles).clip(0, 1)
