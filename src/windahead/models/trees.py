"""Boosted trees on the named features: the model `lightgbm`, and a part of `fleetnet`."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from windahead import parallel
from windahead.features.examples import Rows, forecast_by_rows
from windahead.features.feature_set import CohortValues
from windahead.models.leaf_tables import LeafTables
from windahead.progress import bar
from windahead.stored import Stored

_ROWS_FOR_EACH_IN_A_LEAF, _LEAF_SIZES = 1000, (5, 300)  # a leaf needs a thousandth of the rows, within these bounds
_FEATURE_FRACTION = 0.4  # the features overlap much, so a tree loses little by seeing only some
_BINS = 63
_PATIENCE = 25  # rounds without a gain on the held-out rows, after which boosting stops
_FARM_COLUMN = 0


class Boosting(NamedTuple):
    """How trees are grown."""

    rounds: int
    learning_rate: float
    leaves: int
    seed: int
    random_splits: bool = False  # LightGBM's extra_trees, which gives smoother trees


class Trees(Stored):
    text: str = Field(description="LightGBM's own text format. Its columns are the farm's number and the features.")
    rounds: int = Field(description="The number of trees.")

    @classmethod
    def fit(cls, rows: Rows, boosting: Boosting, held_out: Bool[np.ndarray, " row"] | None = None) -> "Trees":
        """With `held_out` rows, train on the others, and stop when the held-out ones no longer gain."""
        import lightgbm  # slow to import, and forecasting does not need it

        parameters = {
            "learning_rate": boosting.learning_rate,
            "num_leaves": boosting.leaves,
            "extra_trees": boosting.random_splits,
            "seed": boosting.seed,
            "min_data_in_leaf": int(np.clip(len(rows.residuals) // _ROWS_FOR_EACH_IN_A_LEAF, *_LEAF_SIZES)),
            "feature_fraction": _FEATURE_FRACTION,
            "max_bin": _BINS,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": parallel.cores(),
            "verbose": -1,
        }
        data = lightgbm.Dataset(rows.features, rows.residuals, categorical_feature=[_FARM_COLUMN], params=parameters)
        validation, stopping = [], []
        if held_out is not None and held_out.any() and not held_out.all():
            validation = [data.subset(np.flatnonzero(held_out).tolist())]
            data = data.subset(np.flatnonzero(~held_out).tolist())
            stopping = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
        with bar("Growing trees", boosting.rounds) as advance:
            callbacks: list[Callable[..., object]] = [*stopping, lambda _: advance(1)]
            booster = lightgbm.train(parameters, data, boosting.rounds, validation, callbacks=callbacks)
        return cls(text=booster.model_to_string(), rounds=booster.best_iteration or boosting.rounds)

    @cached_property
    def _tables(self) -> LeafTables:
        return LeafTables(self.text)

    def forecast(self, values: CohortValues) -> Float[np.ndarray, "origin seat lead 1"]:
        """One cohort's mean, as a share of capacity."""
        return forecast_by_rows(values, CohortValues.scaled, self._tables)
