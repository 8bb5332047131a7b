"""Boosted trees, pooled over farms and leads."""

from functools import cached_property
from typing import ClassVar

import lightgbm as lgb
import numpy as np
from jaxtyping import Int
from pydantic import Field

from windahead import parallel
from windahead.fleet.fleet import Known
from windahead.modelling.inputs.examples import Inputs
from windahead.modelling.inputs.tabular import predict_rows, training_rows
from windahead.modelling.protocol import Fit, Model, Prediction, Settings
from windahead.modelling.task import Task
from windahead.progress import bar

_HELD_OUT = 2  # folds


class BoostedSettings(Settings):
    presets: ClassVar = {"fast": {"rows": 100_000, "learning_rate": 0.12}}
    search: ClassVar = {"leaves": [7, 15, 31, 63], "learning_rate": [0.03, 0.06, 0.12]}

    rows: int = Field(300_000, ge=100, le=20_000_000, description="examples to train on")
    rounds: int = Field(400, ge=1, le=100_000, description="most trees; held-out spans stop it sooner")
    leaves: int = Field(31, ge=2, le=4096, description="in each tree")
    learning_rate: float = Field(0.06, gt=0, le=1, description="the share of each tree that is added")


class Boosted(Model):
    """LightGBM on the same features as fleetnet, pooled over farms and leads."""

    settings_type: ClassVar = BoostedSettings

    inputs: Inputs
    trees: str

    @classmethod
    def fit(cls, task: Task, settings: BoostedSettings) -> Fit:
        inputs = Inputs.fit(task)
        rows = training_rows(inputs, task, settings.rows)
        options = {
            "learning_rate": settings.learning_rate,
            "num_leaves": settings.leaves,
            "min_data_in_leaf": int(np.clip(len(rows.y) // 1000, 5, 300)),
            "feature_fraction": 0.4,
            "max_bin": 63,
            "seed": task.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": parallel.cores(),
            "verbose": -1,
        }
        whole = lgb.Dataset(rows.x, rows.y, categorical_feature=[0], params=options, free_raw_data=False)
        rest, held = (whole.subset(np.flatnonzero((rows.folds < _HELD_OUT) == side).tolist()) for side in (False, True))
        with bar("Training lightgbm", 2 * settings.rounds) as advance:
            stop = lgb.early_stopping(25, verbose=False)
            blind = lgb.train(options, rest, settings.rounds, [held], callbacks=[stop, lambda _: advance(1)])
            final = lgb.train(options, whole, max(blind.best_iteration, 1), callbacks=[lambda _: advance(1)])
        model, stand_in = (cls(inputs=inputs, trees=trees.model_to_string()) for trees in (final, blind))
        return Fit(model, [stand_in] * _HELD_OUT)

    @cached_property
    def _booster(self) -> lgb.Booster:
        return lgb.Booster(model_str=self.trees)

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        output = predict_rows(self.inputs, known, leads, lambda x: np.asarray(self._booster.predict(x, num_threads=1)))
        return Prediction(output[..., 0])
