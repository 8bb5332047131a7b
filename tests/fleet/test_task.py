import numpy as np
from helpers import HOUR, T0, breeze, frames

from windahead import load_fleet
from windahead.fleet.task import Task

FLEET = load_fleet(frames({"a": breeze(800)}))


def task_of(hours):
    return Task.of(FLEET, 2, T0 + (hours - 1) * HOUR, seed=0)


def test_each_fold_is_four_blocks_of_a_fortieth():
    folds = task_of(400).folds
    assert np.bincount(folds).tolist() == [40] * 10
    assert (np.diff(folds) != 0).nonzero()[0].tolist() == list(range(9, 399, 10))


def test_a_longer_history_can_keep_the_folds_of_a_shorter_one():
    first, later = task_of(400), task_of(800)
    kept = later.with_folds_of(first).folds
    assert (later.folds[:400] == first.folds).mean() < 0.5
    assert kept[:400].tolist() == first.folds.tolist()
    assert np.bincount(kept[400:]).tolist() == [40] * 10
