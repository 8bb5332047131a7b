"""Boosted trees on the shared features: the model `lightgbm`, and a part of `fleetnet`."""

from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from windahead import parallel
from windahead.features.tabular import Rows
from windahead.models.leaves import LeafTables
from windahead.progress import bar
from windahead.stored import Stored


class Trees(Stored):
    text: str
    rounds: int

    @classmethod
    def fit(cls, rows: Rows, rounds: int, options: dict[str, Any], held_out: np.ndarray | None = None) -> "Trees":
        """With `held_out` rows, train on the others, and stop when those no longer gain."""
        import lightgbm as lgb

        options = {
            "min_data_in_leaf": int(np.clip(len(rows.y) // 1000, 5, 300)),
            "feature_fraction": 0.4,
            "max_bin": 63,
        } | options
        options |= {"deterministic": True, "force_col_wise": True, "num_threads": parallel.cores(), "verbose": -1}
        data, checks, stop = lgb.Dataset(rows.x, rows.y, categorical_feature=[0], params=options), [], []
        if held_out is not None and 0 < held_out.mean() < 1:
            data, *checks = (data.subset(np.flatnonzero(held_out == side).tolist()) for side in (False, True))
            stop = [lgb.early_stopping(25, verbose=False)]
        with bar("Growing trees", rounds) as advance:
            booster = lgb.train(options, data, rounds, checks, callbacks=[*stop, lambda _: advance(1)])
        return cls(text=booster.model_to_string(), rounds=booster.best_iteration or rounds)

    @cached_property
    def _tables(self) -> LeafTables:
        return LeafTables(self.text)

    def __call__(self, x: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, " row"]:
        return self._tables(x)
