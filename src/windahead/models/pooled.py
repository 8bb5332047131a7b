"""Any model, fitted to clusters or to the total, with its forecast shared out among the farms."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.fleet import Known
from windahead.fleet.groups import KnownGroups, pool
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.registry import AnyModel

_TRUSTED_AT_LEAST = 0.75  # of a group's capacity, for its power to be a target
_MEMORY = 12 * HOUR  # how long a farm stays as far from its usual share as it was


@dataclass(frozen=True)
class Pooling:
    kind: type[FittedModel]
    settings: Settings
    clusters: Clusters


class Pooled(FittedModel):
    """A model of groups of farms."""

    inner: AnyModel
    clusters: Clusters
    usual: Float[np.ndarray, " farm"]

    @classmethod
    def fit(cls, task: Task, settings: Pooling) -> Fit:
        fleet = task.history.fleet
        known = KnownGroups.of_labels(task.history, settings.clusters.labels_of(fleet))
        usual = arrays.mean(task.targets, 0)
        targets = []
        for group in known.groups:
            heard = group[~np.isnan(usual[group])] if not np.isnan(usual[group]).all() else group
            shown = (
                task.targets[:, heard]
                if task.spells is None
                else arrays.fill(task.targets[:, heard], task.spells[:, heard])
            )
            targets.append(pool(shown, fleet.capacity[heard], _TRUSTED_AT_LEAST))
        fit = settings.kind.fit(
            replace(task, history=known, targets=np.stack(targets, 1), spells=None), settings.settings
        )
        usual = arrays.fill(np.append(usual, np.float32("nan")), arrays.mean(usual, 0))
        model, *blind = (cls(inner=inner, clusters=settings.clusters, usual=usual) for inner in (fit.model, *fit.blind))
        return Fit(model, blind)

    @property
    def lookback(self) -> int | None:
        return self.inner.lookback and max(self.inner.lookback, 16 * _MEMORY)

    def _groups(self, known: Known) -> KnownGroups:
        return KnownGroups.of_labels(known, self.clusters.labels_of(known.fleet))

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        """A group's rise is shared by the farms' headroom, and its fall by their output, so that they add up to it."""
        groups, usual = self._groups(known), self.usual[positions(known.names, self.clusters.farms)]
        wanted = self.inner.predict(groups, leads).mean.clip(0, 1)
        last, age = known.latest()
        farms = usual + arrays.fill((last - usual) * np.exp(-(leads[..., None] * known.step + age) / _MEMORY), 0)
        for index, group in enumerate(groups.groups):
            start, target = farms[..., group], wanted[..., index, None]
            level = pool(start, known.capacity[group], 0)[..., None]
            room = np.where(target > level, arrays.ratio(1 - start, 1 - level), arrays.ratio(start, level))
            farms[..., group] = start + (target - level) * arrays.fill(room, 1)
        return Prediction(farms)

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        return self.inner.explain(self._groups(known))
