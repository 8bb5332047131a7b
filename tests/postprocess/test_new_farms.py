import numpy as np
import pytest
from helpers import breeze, frames
from stepping import evidence, q, recent, uniform

from windahead.postprocess.new_farms import NewFarms

TRAINED_ON = frames({"old": breeze(200 * 24), "young": [None] * 180 * 24 + breeze(20 * 24)})
NOW = frames({"old": [1, 2], "young": [1, 2], "new": [1, 2]})


@pytest.mark.parametrize(("own_errors_count", "newness"), [(0, [0, np.exp(-1), 1]), (0.5, [0, np.exp(-1) / 2, 0.5])])
def test_intervals_widen_by_up_to_40_percent_about_the_median(own_errors_count, newness):
    step = NewFarms.fit(evidence(TRAINED_ON))
    widened = step.apply(uniform(NOW, 0.25, 0.75), recent(3, farm_weight=own_errors_count))
    for farm, how_new in enumerate(newness):
        assert q(widened, 50, farm) == pytest.approx(0.5)
        assert q(widened, 90, farm) - q(widened, 10, farm) == pytest.approx(0.4 * (1 + 0.4 * how_new), abs=0.001)


def test_in_a_fleet_that_is_young_as_a_whole_only_a_new_farm_widens():
    step = NewFarms.fit(evidence(frames({"old": breeze(100), "young": breeze(100)})))
    forecast = uniform(NOW, 0.25, 0.75)
    widened = step.apply(forecast, recent(3))
    assert [q(widened, 90, farm) > q(forecast, 90, farm) for farm in range(3)] == [False, False, True]
