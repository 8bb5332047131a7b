"""Any model, fitted to clusters or to the total, with its forecast shared out among the farms."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float
from pydantic import Field

from windahead import arrays
from windahead.clock import HOUR
from windahead.features.clustering.clusters import Clusters
from windahead.features.feature_set import FeatureSet
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.groups import KnownGroups, pool
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Leads, Prediction, Settings, all_leads
from windahead.models.quantiles import MEDIAN, Knots
from windahead.models.registry import AnyModel
from windahead.models.spread import Spread
from windahead.own_code import Code

_TRUSTED_AT_LEAST = 0.75  # of a group's capacity, for its power to be a target
_FADES_OVER = 12 * HOUR  # how long a farm stays as far from its usual share as it was
_FADED_AFTER = 16 * _FADES_OVER  # by then a reading moves the forecast by less than rounding does
_SCATTER_ROWS, _SCATTER_ORIGINS = 300_000, (24, 768)  # from which the farms' scatter about their groups is measured


@dataclass(frozen=True)
class Pooling:
    """The settings of a pooled model: which model to fit, and to which groups."""

    kind: type[FittedModel]
    settings: Settings
    clusters: Clusters


class Pooled(FittedModel):
    """A model of groups of farms."""

    inner: AnyModel = Field(description="The model of the groups.")
    clusters: Clusters = Field(description="The groups.")
    usual: Float[np.ndarray, " farm"] = Field(description="Each farm's mean share of capacity, and last the fleet's.")
    scatter: Spread | None = Field(
        description="How far farms lay from their share of their group's power. Null if `inner` gives no quantiles."
    )

    @classmethod
    def fit(cls, task: Task, settings: Pooling) -> Fit:
        groups = KnownGroups.of_labels(task.history, settings.clusters.labels_of(task.history.fleet))
        targets = np.stack([_group_targets(task, farms) for farms in groups.groups], 1)
        task_of_groups = replace(task, history=groups, targets=targets, spells=None)
        fit = settings.kind.fit(task_of_groups, settings.settings)

        by_farm = arrays.mean(task.targets, 0)
        usual = arrays.fill(np.append(by_farm, np.float32("nan")), arrays.mean(by_farm, 0))
        model = cls(inner=fit.model, clusters=settings.clusters, usual=usual, scatter=None)
        trial = fit.model.predict(groups.at(slice(-1, None)), all_leads(1))
        if trial.quantiles is not None:
            model = model.model_copy(update={"scatter": model._measure_scatter(task, task_of_groups)})
        return replace(
            fit, model=model, stand_ins=[model.model_copy(update={"inner": inner}) for inner in fit.stand_ins]
        )

    def _measure_scatter(self, task: Task, task_of_groups: Task) -> Spread:
        """The errors that sharing out would make if each group's power were known."""
        leads = all_leads(task.horizon)
        origins = int(np.clip(_SCATTER_ROWS // (task.horizon * len(task.history.farms)), *_SCATTER_ORIGINS))
        known = task.draw_origins(origins, task.rng("scatter"))
        of_groups = task_of_groups.outcomes(self._groups(known), leads).power
        shared_out = self._shared_out(of_groups[..., None], known, leads).squeeze(-1)
        outcome = np.where(np.isnan(shared_out), np.nan, task.outcomes(known, leads).power)
        return Spread.fit(shared_out, outcome, unseen=np.ones(outcome.shape[:2], bool))

    def predict(self, known: Known, leads: Leads) -> Prediction:
        of_groups = self.inner.predict(self._groups(known), leads)
        mean = self._shared_out(of_groups.mean[..., None], known, leads).squeeze(-1)
        if self.scatter is None or of_groups.quantiles is None:
            return Prediction(mean)
        knots = self._shared_out(of_groups.quantiles, known, leads)
        median = knots[..., MEDIAN]
        return Prediction(mean, _with_scatter(knots, self.scatter.about(median, leads)))

    def _groups(self, known: Known) -> KnownGroups:
        return KnownGroups.of_labels(known, self.clusters.labels_of(known.fleet))

    def _shared_out(
        self, of_groups: Float[np.ndarray, "lead origin group value"], known: Known, leads: Leads
    ) -> Float[np.ndarray, "lead origin farm value"]:
        """Move the farms from a first guess until they add up to their group.

        A rise is shared by the farms' headroom, and a fall by their output, so that none leaves its range.
        """
        usual = self.usual[positions(known.names, self.clusters.farms)]
        last, age = known.latest()
        fading = np.exp(-(leads[..., None] * known.step + age) / _FADES_OVER)
        first_guess = usual + arrays.fill((last - usual) * fading, 0)
        if_metered = np.where(np.isnan(last), np.nan, first_guess)  # a group's readings are those of its metered farms

        result = np.empty((*first_guess.shape, of_groups.shape[-1]), np.float32)
        for index, farms in enumerate(self._groups(known).groups):
            of_metered = pool(if_metered[..., farms], known.capacity[farms], 0)[..., None]
            guess = arrays.fill(if_metered[..., farms], arrays.fill(of_metered, first_guess[..., farms]))[..., None]
            group_guess = pool(guess[..., 0], known.capacity[farms], 0)[..., None, None]
            change = of_groups[:, :, None, index].clip(0, 1) - group_guess
            part_in_a_rise = arrays.ratio(1 - guess, 1 - group_guess)
            part_in_a_fall = arrays.ratio(guess, group_guess)
            part = arrays.fill(np.where(change > 0, part_in_a_rise, part_in_a_fall), 1)
            result[:, :, farms] = guess + change * part
        return result

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        return self.inner.explain(self._groups(known))

    @property
    def weather_scale(self) -> WeatherScale | None:
        return self.inner.weather_scale

    @property
    def reads_weather_ahead(self) -> bool:
        return self.inner.reads_weather_ahead

    @property
    def lookback(self) -> int | None:
        return None if self.inner.lookback is None else max(self.inner.lookback, _FADED_AFTER)

    @property
    def may_read_weather(self) -> bool:
        return self.inner.may_read_weather

    @property
    def repeats_the_meter(self) -> bool:
        return self.inner.repeats_the_meter

    @property
    def follows_recent_errors(self) -> bool:
        return self.inner.follows_recent_errors

    @property
    def feature_set(self) -> FeatureSet | None:
        return self.inner.feature_set

    @property
    def untrained(self) -> object:
        return self.inner.untrained

    @property
    def own_code(self) -> list[str | Code]:
        return self.inner.own_code


def _group_targets(task: Task, farms: np.ndarray) -> Float[np.ndarray, " time"]:
    """A group's power, from those of its farms that ever report. One farm's outage is part of its group's power."""
    reports = ~np.isnan(task.targets[:, farms]).all(0)
    farms = farms[reports] if reports.any() else farms
    power = task.targets[:, farms]
    if task.spells is not None:
        power = arrays.fill(power, task.spells[:, farms])
    return pool(power, task.history.fleet.capacity[farms], _TRUSTED_AT_LEAST)


def _with_scatter(shared_out: Knots, scattered: Knots) -> Knots:
    """The group's uncertainty and the farm's own, taken to be independent: distances from the median add in squares."""
    median = scattered[..., MEDIAN, None]
    distance = np.hypot(shared_out - shared_out[..., MEDIAN, None], scattered - median)
    side = np.sign(np.arange(shared_out.shape[-1], dtype=np.float32) - MEDIAN)
    return (median + side * distance).clip(0, 1)
