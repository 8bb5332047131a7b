"""What each refit of a backtest trains on."""

from dataclasses import replace

import numpy as np
import pytest

import windahead
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster

REFITS = {"start": "2026-02-10", "every": "3d", "refit": "6d", "end": "2026-02-22"}  # three fits of each model
MARK = 77  # a seed that only `with_folds_of` gives here


@pytest.mark.parametrize(("afresh", "kept_folds"), [(False, [False, True, True]), (True, [False, False, False])])
def test_only_a_refit_that_goes_on_from_the_first_model_keeps_its_folds(simulated, monkeypatch, afresh, kept_folds):
    tasks = {"fleetnet": [], "climatology": [], "persistence": []}
    firsts = []

    def with_folds_of(task, first):
        firsts.append(first)
        return replace(task, seed=MARK)

    def fit(recipe, task, *rest, fit=Forecaster.fit):
        tasks[recipe.name].append(task)
        return fit(recipe, task, *rest)

    monkeypatch.setattr(Task, "with_folds_of", with_folds_of)
    monkeypatch.setattr(Forecaster, "fit", fit)
    settings = {"steps": 2, "members": 2}
    windahead.backtest(simulated, "2h", model="fleetnet,climatology", settings=settings, afresh=afresh, **REFITS)

    assert [task.seed == MARK for task in tasks["fleetnet"]] == kept_folds
    assert [task.seed for task in tasks["climatology"] + tasks["persistence"]] == [0] * 6
    for first in firsts:
        np.testing.assert_array_equal(first.times, tasks["fleetnet"][0].times)
        np.testing.assert_array_equal(first.fold_ends, tasks["fleetnet"][0].fold_ends)
