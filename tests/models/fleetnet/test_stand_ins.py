"""Calibration learns from fleetnet's stand-ins, so they must be like the model, and blind to their folds."""

from dataclasses import replace

import numpy as np
import pytest

import windahead
from windahead.fleet.task import Task
from windahead.models.fleetnet.model import FleetNet
from windahead.models.fleetnet.settings import FleetNetSettings

SETTINGS = FleetNetSettings(steps=25)


@pytest.fixture(scope="module")
def task(simulated):
    fleet = windahead.load_fleet(simulated)
    return replace(Task.of(fleet, 3, fleet.latest_origin(), seed=0), spells=None)


@pytest.fixture(scope="module")
def fit(task):
    return FleetNet.fit(task, SETTINGS)


def test_a_stand_in_is_blended_with_trees_as_the_model_is(fit):
    assert len(fit.stand_ins) == 4
    for stand_in in fit.stand_ins:
        assert stand_in.trees is not None
        assert stand_in.blend == fit.model.blend == 0.3


def test_the_targets_of_a_fold_reach_the_model_but_not_that_folds_stand_in(task, fit):
    flipped = replace(task, targets=np.where((task.folds == 0)[:, None], 1 - task.targets, task.targets))
    other = FleetNet._trained(fit.model.features, flipped, SETTINGS, earlier=None)
    known = task.history.at(slice(None, None, 100))

    def is_same(first, second):
        return np.array_equal(*(model.predict(known, np.array([[1], [3]])).mean for model in (first, second)))

    assert is_same(fit.stand_ins[0], other.stand_ins[0])
    assert not is_same(fit.stand_ins[1], other.stand_ins[1])
    assert not is_same(fit.model, other.model)
