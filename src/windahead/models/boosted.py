"""Boosted trees, pooled over farms and leads."""

from functools import partial
from typing import ClassVar

import numpy as np
from jaxtyping import Int
from pydantic import Field

from windahead.features.examples import Inputs
from windahead.features.tabular import from_rows, training_rows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings
from windahead.models.trees import Trees

_HELD_OUT = 2  # folds


class BoostedSettings(Settings):
    presets: ClassVar = {"fast": {"rows": 100_000, "learning_rate": 0.12}}
    search: ClassVar = {"leaves": [7, 15, 31, 63], "learning_rate": [0.03, 0.06, 0.12]}

    rows: int = Field(300_000, ge=100, le=20_000_000, description="examples to train on")
    rounds: int = Field(400, ge=1, le=100_000, description="most trees; held-out spans stop it sooner")
    leaves: int = Field(31, ge=2, le=4096, description="in each tree")
    learning_rate: float = Field(0.06, gt=0, le=1, description="the share of each tree that is added")


class Boosted(FittedModel):
    """LightGBM on the same features as fleetnet, pooled over farms and leads."""

    settings_type: ClassVar = BoostedSettings

    inputs: Inputs
    trees: Trees

    @classmethod
    def fit(cls, task: Task, settings: BoostedSettings) -> Fit:
        inputs = Inputs.fit(task)
        rows = training_rows(inputs, task, settings.rows)
        options = {"learning_rate": settings.learning_rate, "num_leaves": settings.leaves, "seed": task.seed}
        blind = Trees.fit(rows, settings.rounds, options, rows.folds < _HELD_OUT)
        return Fit(
            cls(inputs=inputs, trees=Trees.fit(rows, blind.rounds, options)),
            [cls(inputs=inputs, trees=blind)] * _HELD_OUT,
        )

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        return Prediction(self.inputs.apply(known, leads, partial(from_rows, self.trees, self.inputs))[..., 0])
