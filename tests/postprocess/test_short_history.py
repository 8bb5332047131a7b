import numpy as np
import pytest
from helpers import breeze, frames
from stepping import evidence, q, recent, uniform

from windahead.postprocess.short_history import ShortHistory

TEN_DAYS = frames({"first": breeze(10 * 24), "second": [None] * 5 * 24 + breeze(5 * 24)})
NOW = frames({"first": [1, 2], "second": [1, 2], "new": [1, 2]})


@pytest.mark.parametrize("own_errors_count", [0, 0.5])
def test_intervals_widen_by_up_to_40_percent_about_the_median(own_errors_count):
    step = ShortHistory.fit(evidence(TEN_DAYS))
    widened = step.apply(uniform(NOW, 0.25, 0.75), recent(3, farm_weight=own_errors_count))
    for farm, days in enumerate([10, 5, 0]):
        newness = np.exp(-days / 20) * (1 - own_errors_count)
        assert q(widened, 50, farm) == pytest.approx(0.5)
        assert q(widened, 90, farm) - q(widened, 10, farm) == pytest.approx(0.4 * (1 + 0.4 * newness), abs=0.001)


def test_a_fleet_with_twelve_days_of_any_farm_has_no_such_step():
    assert ShortHistory.fit(evidence(frames({"old": breeze(12 * 24), "young": breeze(100)}))) is None
