"""Boosted trees, pooled over farms and leads."""

from typing import ClassVar

from pydantic import Field

from windahead.features.examples import gather_rows
from windahead.features.feature_set import CohortValues, FeatureSet
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import FeatureModel, Fit, Leads, Prediction, Settings
from windahead.models.trees import Boosting, Trees

_HELD_OUT_FOLDS = 2


class BoostedSettings(Settings):
    presets: ClassVar = {"fast": {"rows": 100_000, "learning_rate": 0.12}}
    search: ClassVar = {"leaves": [7, 15, 31, 63], "learning_rate": [0.03, 0.06, 0.12]}

    rows: int = Field(300_000, ge=100, le=20_000_000, description="examples to train on")
    rounds: int = Field(400, ge=1, le=100_000, description="most trees; held-out spans stop it sooner")
    leaves: int = Field(31, ge=2, le=4096, description="in each tree")
    learning_rate: float = Field(0.06, gt=0, le=1, description="the share of each tree that is added")


class Boosted(FeatureModel):
    """LightGBM on the same features as fleetnet, pooled over farms and leads."""

    settings_type: ClassVar = BoostedSettings
    needs_no_readings: ClassVar = True

    trees: Trees = Field(description="They forecast the power less the faded last reading.")

    @classmethod
    def fit(cls, task: Task, settings: BoostedSettings) -> Fit:
        """The stand-in finds the number of trees, and the model then grows as many on all the rows."""
        features = FeatureSet.fit(task, task.own_features)
        rows = gather_rows(features, task, settings.rows, CohortValues.scaled)
        boosting = Boosting(settings.rounds, settings.learning_rate, settings.leaves, task.seed)
        blind_trees = Trees.fit(rows, boosting, held_out=rows.folds < _HELD_OUT_FOLDS)
        trees = Trees.fit(rows, boosting._replace(rounds=blind_trees.rounds))
        blind = cls(features=features, trees=blind_trees)
        return Fit(cls(features=features, trees=trees), [blind] * _HELD_OUT_FOLDS)

    def predict(self, known: Known, leads: Leads) -> Prediction:
        return Prediction(self.features.over_fleet(known, leads, self.trees.forecast).squeeze(-1))
