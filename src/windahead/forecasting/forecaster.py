"""A trained model with its uncertainty: what `train` makes, and what `forecast` and `backtest` run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock, parallel
from windahead.clustering.clusters import Clusters
from windahead.fleet.fleet import Fleet, Known
from windahead.forecasting import quantiles
from windahead.forecasting.dependence import Dependence
from windahead.forecasting.rehearsal import ROWS_AT_ONCE, rehearse
from windahead.forecasting.spread import Spread
from windahead.forecasting.stuck import Stuck
from windahead.forecasting.table import Forecasts
from windahead.forecasting.units import TOTAL, Units
from windahead.modelling.models.pooled import Pooled, Pooling
from windahead.modelling.protocol import positions
from windahead.modelling.registry import AnyModel, Recipe, model_class
from windahead.modelling.task import Task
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
    dependence: Dependence

    def __repr__(self) -> str:
        span = clock.spell(self.horizon * self.step)
        return (
            f"<Forecaster {self.name}: {span} ahead, {len(self.farms)} farms, trained until {clock.show(self.until)}>"
        )

    @classmethod
    def fit(cls, recipe: Recipe, task: Task, clusters: Clusters) -> "Forecaster":
        fleet, horizon, until, kind = task.history.fleet, task.horizon, task.until, model_class(recipe.kind)
        if recipe.level == "farm":
            fit = kind.fit(task, recipe.settings)
        else:
            groups = clusters if recipe.level == "cluster" else Clusters.single(fleet.names, TOTAL)
            fit = Pooled.fit(task, Pooling(kind, recipe.settings, groups))
        rehearsal, spread = rehearse(fit, task), None
        if (chance := rehearsal.probability) is None:
            spread = Spread.fit(rehearsal)
            paths = parallel.batches(rehearsal.mean.shape[1], ROWS_AT_ONCE // (horizon * len(fleet.names)))
            parts = [quantiles.probability(spread(rehearsal.mean[:, p]), rehearsal.outcome[:, p]) for p in paths]
            chance = np.concatenate(parts, 1)
        return cls(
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
            dependence=Dependence.fit(chance, task.rng("dependence")),
        )

    def predict(self, fleet: Fleet, origins: Int[np.ndarray, " origin"], levels: Sequence[float]) -> Forecasts:
        units = Units.of(fleet, self.clusters.labels_of(fleet) if len(fleet.names) > 1 else ())
        probabilities, known = np.array(levels) / 100, fleet.as_of(origins)
        sums = self.dependence.sums(positions(fleet.names, self.farms), units.groups, probabilities)
        values = np.empty((1 + len(levels), len(origins), self.horizon, len(units.names)), np.float32)

        def run(part: slice) -> None:
            mean, knots = self._farms(known.at(part))
            knots *= fleet.capacity[:, None]
            spread = np.concatenate([knots @ quantiles.weights(probabilities).T, sums(knots)], 2)
            values[0, part], values[1:, part] = (
                units.summed(mean * fleet.capacity).swapaxes(0, 1),
                spread.transpose(3, 1, 0, 2),
            )
            np.minimum(np.maximum.accumulate(values[1:, part]), units.capacity, out=values[1:, part])
            advance(part.stop - part.start)

        with bar(f"Forecasting with {self.name}", len(origins)) as advance:
            at_once = ROWS_AT_ONCE // (self.horizon * min(len(fleet.names), 64))
            parallel.each(run, parallel.batches(len(origins), at_once))
        return Forecasts(self.name, origins, self.step, units, levels, values)

    def explain(self, fleet: Fleet, origins: Int[np.ndarray, " origin"]) -> dict[str, pl.DataFrame]:
        tables = self.model.explain(fleet.as_of(origins))
        return {
            name: fleet.labelled(table.select(pl.lit(self.name).alias("model"), pl.all()))
            for name, table in tables.items()
        }

    def _farms(self, known: Known) -> tuple[Float[np.ndarray, "lead origin farm"], np.ndarray]:
        """Each farm's mean and knots as shares of capacity, within what is available."""
        leads = np.arange(1, self.horizon + 1)[:, None]
        said = self.model.predict(known, leads)
        mean = said.mean.clip(0, 1).astype(np.float32)
        knots = self.spread(mean) if self.spread else np.asarray(said.quantiles).clip(0, 1)
        if self.stuck:
            self.stuck.mix(known, mean, knots)
        limit = known.available(leads * self.step)
        if len(idle := np.flatnonzero(positions(known.names, self.idle) >= 0)):
            lately = known.of(idle).measured(["power"], -np.arange(0, _IDLE_FOR, self.step)[:, None])[0]
            limit[..., idle] *= (lately > 0).any(0)
        return quantiles.capped(mean, knots, limit)
