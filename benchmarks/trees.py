"""Our table look-ups beside LightGBM's own `predict`, on the default model's trees. usage: run trees

Both run on one thread, and the best of five rounds counts. The fleet is simulated.
"""

import sys
import timeit
from functools import partial

import lightgbm
import numpy as np
from measuring import measure, show, simulated

import windahead
from windahead.features.examples import gather_rows
from windahead.features.feature_set import CohortValues
from windahead.fleet.task import Task
from windahead.models.leaf_tables import LeafTables


def best_seconds(work) -> float:
    return min(timeit.repeat(work, number=1, repeat=5))


fleet = windahead.load_fleet(simulated(24, 120))
forecaster = windahead.train(fleet, "4h", settings={"members": 1})
text = forecaster.model.trees.text
task = Task.of(fleet, forecaster.horizon, forecaster.until, seed=0)
examples = gather_rows(forecaster.model.features, task, 60_000, CohortValues.scaled).features

evaluators = {
    "Tables": ("windahead.models.leaf_tables", partial(LeafTables, text), lambda tables: tables),
    "LightGBM": (
        "lightgbm",
        partial(lightgbm.Booster, model_str=text),
        lambda booster: partial(booster.predict, num_threads=1),
    ),
}
rows = []
for name, (module, load, predictor_of) in evaluators.items():
    importing = min(measure([sys.executable, "-c", f"import {module}"]).seconds for _ in range(5))
    predict = predictor_of(load())
    row = {"Evaluator": name, "Start and import, s": f"{importing:.2f}", "Load, ms": f"{1e3 * best_seconds(load):.1f}"}
    for count in (384, 50_000):  # one forecast of 24 farms, and a backtest's
        seconds = best_seconds(partial(predict, np.ascontiguousarray(examples[:count])))
        row[f"{count:,} rows, ms"] = f"{1e3 * seconds:.1f}"
    rows.append(row)
show(rows, "trees")
