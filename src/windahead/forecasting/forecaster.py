"""A trained model with its uncertainty: what `train` makes, and what `forecast` and `backtest` run."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import model_validator

from windahead import arrays, clock, parallel
from windahead.errors import InputError
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.fleet import Fleet, Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models import quantiles
from windahead.models.base import FittedModel
from windahead.models.pooled import Pooled, Pooling
from windahead.models.registry import AnyModel, Recipe, model_class, recipes
from windahead.postprocess.calibration import Calibration
from windahead.postprocess.out_of_fold import ROWS_AT_ONCE, forecast_batches, rehearse
from windahead.postprocess.recent_errors import Ledger, Review
from windahead.postprocess.spread import Spread
from windahead.postprocess.stuck import REPEATS_SEEN, Stuck
from windahead.products import scenarios
from windahead.products.dependence import Dependence
from windahead.products.distributions import Aggregator, Distributions
from windahead.products.table import Forecasts
from windahead.products.units import TOTAL, Units
from windahead.progress import bar
from windahead.stored import Stored

_IDLE_FOR = 30 * clock.DAY


class Forecaster(Stored):
    """A trained model. `until` is its cut-off and `step` the fleet's step, both in seconds; `horizon` counts steps."""

    name: str
    settings: dict[str, Any]
    seed: int
    step: int
    horizon: int
    until: int
    farms: list[str]
    idle: list[str]
    weather: list[str]
    simulated: bool
    clusters: Clusters
    model: AnyModel
    spread: Spread | None
    stuck: Stuck | None
    calibration: Calibration
    dependence: Dependence

    @model_validator(mode="after")
    def _parts_agree(self) -> "Forecaster":
        """An edited file would else fail in the middle of a forecast."""
        horizons = {self.horizon, self.calibration.horizon, *map(len, self.dependence.ranks)}
        if len(horizons) > 1 or self.step < clock.MINUTE or self.farms != self.calibration.farms:
            raise ValueError("its parts are for different horizons or farms")
        return self

    def __repr__(self) -> str:
        span = clock.spell(self.horizon * self.step)
        return (
            f"<Forecaster {self.name}: {span} ahead, {len(self.farms)} farms, trained until {clock.show(self.until)}>"
        )

    @classmethod
    @parallel.one_blas_thread
    def fit(cls, recipe: Recipe, task: Task, clusters: Clusters, earlier: FittedModel | None = None) -> "Forecaster":
        fleet, horizon, until, kind = task.history.fleet, task.horizon, task.until, model_class(recipe.kind)
        if recipe.level == "farm":
            fit = earlier.refit(task, recipe.settings) if earlier else kind.fit(task, recipe.settings)
        else:
            groups = clusters if recipe.level == "cluster" else Clusters.single(fleet.names, TOTAL)
            fit = Pooled.fit(task, Pooling(kind, recipe.settings, groups))
        rehearsal, spread = rehearse(fit, task), None
        if (chance := rehearsal.probability) is None:
            spread = Spread.fit(rehearsal)
            paths = parallel.batches(rehearsal.mean.shape[1], ROWS_AT_ONCE // (horizon * len(fleet.names)))
            parts = [quantiles.probability(spread(rehearsal.mean[:, p]), rehearsal.outcome[:, p]) for p in paths]
            chance = np.concatenate(parts, 2)
        fitted = cls(
            name=recipe.name,
            settings=recipe.settings.model_dump(mode="json"),
            seed=task.seed,
            step=fleet.step,
            horizon=horizon,
            until=until,
            farms=fleet.names,
            idle=[name for name, peak in zip(fleet.names, np.fmax.reduce(task.targets), strict=True) if peak == 0],
            weather=[source for source, timeline in fleet.weather.items() if timeline.first_arrival <= until],
            simulated=fleet.simulated,
            clusters=clusters,
            model=fit.model,
            spread=spread,
            stuck=Stuck.fit(fleet, horizon, until) if kind.follows_meter else None,
            calibration=Calibration.fit(rehearsal, chance, task, grows=fit.model.bias_correction > 0),
            dependence=Dependence.fit(rehearsal.mean, chance, task.rng("dependence")),
        )
        if np.isnan(change := float(arrays.mean(np.abs(np.diff(rehearsal.outcome, axis=0)), (0, 1, 2)))):
            return fitted
        sample = task.draw_origins(int(np.clip(40_000 // (horizon * len(fleet.names)), 2, 96)), task.rng("roughness"))
        mean, knots = fitted._raw(sample, np.arange(1, horizon + 1)[:, None])
        return fitted.model_copy(update={"dependence": fitted.dependence.as_rough_as(change, mean, knots)})

    @property
    def recipe(self) -> Recipe:
        """How to train the same model on other data."""
        return recipes(self.name, None, self.settings)[0]

    @property
    def own_code(self) -> list[str]:
        """The names of the user's classes and functions in it, which `load_model` must be told to trust."""
        return []

    @property
    def lookback(self) -> int | None:
        """Seconds before the freshest reading that a forecast reads, apart from those of its review."""
        own = self.model.lookback
        return own and max(own, REPEATS_SEEN * self.step, _IDLE_FOR * bool(self.idle))

    def check_fits(self, fleet: Fleet) -> None:
        if fleet.step != self.step:
            raise InputError(
                f"The model was trained on readings every {clock.spell(self.step)}, and this fleet has them every "
                f"{clock.spell(fleet.step)}. Train a model on this fleet, or state the right step in fleet.toml."
            )

    def units(self, fleet: Fleet) -> Units:
        return Units.of(fleet, self.clusters.labels_of(fleet) if len(fleet.names) > 1 else ())

    def labelled(self, table: pl.DataFrame, fleet: Fleet) -> pl.DataFrame:
        return table.with_columns(simulated=True) if self.simulated else fleet.labelled(table)

    @parallel.one_blas_thread
    def predict(
        self,
        fleet: Fleet,
        origins: Int[np.ndarray, " origin"],
        levels: Sequence[float],
        also: Callable[[Distributions], None] = lambda distributions: None,
    ) -> Forecasts:
        """Means and quantiles for every unit. `also` is shown each batch of distributions, from any thread."""
        known, review = fleet.as_of(origins), self.ledger(fleet).review(fleet, origins)
        summary = self.aggregator(fleet, levels)
        values = np.empty((2 + len(levels), len(origins), self.horizon, len(summary.units.names)), np.float32)

        def run(part: slice) -> None:
            distributions = self.reviewed(known.at(part), review)
            values[:, part] = summary(distributions)
            also(distributions)
            advance(part.stop - part.start)

        with bar(f"Forecasting with {self.name}", len(origins)) as advance:
            parallel.each(run, forecast_batches(len(origins), self.horizon, len(fleet.names)))
        return summary.forecasts(self.name, origins, values)

    def ledger(self, fleet: Fleet) -> Ledger:
        return self.calibration.ledger(fleet, self._raw)

    def aggregator(self, fleet: Fleet, levels: Sequence[float]) -> Aggregator:
        return Aggregator(self.dependence, positions(fleet.names, self.farms), self.units(fleet), levels, self.step)

    def distributions(self, fleet: Fleet, origin: int) -> Distributions:
        origins = np.array([origin])
        return self.reviewed(fleet.as_of(origins), self.ledger(fleet).review(fleet, origins))

    def template(self, fleet: Fleet, count: int) -> scenarios.Template:
        scenarios.check_count(count, self.horizon * len(fleet.names))
        slots = positions(fleet.names, self.farms)
        return cache(lambda regime: quantiles.position(self.dependence.template(regime, slots, count)))

    def explain(self, fleet: Fleet, origins: Int[np.ndarray, " origin"]) -> dict[str, pl.DataFrame]:
        tables = self.model.explain(fleet.as_of(origins)).items()
        return {
            name: self.labelled(table.select(pl.lit(self.name).alias("model"), pl.all()), fleet)
            for name, table in tables
        }

    def _raw(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> tuple[np.ndarray, np.ndarray]:
        """The model's own means and knots."""
        said = self.model.predict(known, leads)
        mean = said.mean.clip(0, 1).astype(np.float32)
        return mean, self.spread(mean, leads[:, 0] - 1) if self.spread else np.asarray(said.quantiles).clip(0, 1)

    def reviewed(self, known: Known, review: Review) -> Distributions:
        """The model's forecast, calibrated, then with stuck meters and limits, which it was not taught."""
        leads = np.arange(1, self.horizon + 1)[:, None]
        mean, knots = self._raw(known, leads)
        mean, knots = self.calibration.apply(review, known, mean, knots, self.model.bias_correction)
        running = self._running(known)
        possible = mean * running
        mean = possible.copy()
        if self.stuck:
            self.stuck.mix(known, mean, knots)
        limit = np.minimum(known.available(leads * self.step), known.lasting_limit()) * running
        mean, knots = quantiles.capped(mean, knots, limit)
        return Distributions(known, mean, np.maximum(possible, mean), limit, self.dependence.regimes(possible), knots)

    def _running(self, known: Known) -> Float[np.ndarray, "origin farm"]:
        """0 for a farm that produced nothing in training, nor in the last month; else 1."""
        running = np.ones((len(known.origins), len(known.farms)), np.float32)
        if len(idle := np.flatnonzero(positions(known.names, self.idle) >= 0)):
            lately = known.of(idle).measured(["power"], -np.arange(0, _IDLE_FOR, self.step)[:, None])[0]
            running[:, idle] = (lately > 0).any(0)
        return running
