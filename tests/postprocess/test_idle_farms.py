import pytest
from helpers import breeze, frames
from stepping import evidence, recent, uniform

from windahead.postprocess.idle_farms import IdleFarms


@pytest.mark.parametrize(
    ("since_training", "limit"), [([0] * 5, 0), ([3] + [0] * 29 * 24, 1), ([3] + [0] * 31 * 24, 0)]
)
def test_a_farm_that_never_produced_is_zero_unless_it_has_in_the_last_30_days(since_training, limit):
    step = IdleFarms.fit(evidence(frames({"idle": [0] * 100, "running": breeze(100)})))
    now = frames({"idle": since_training, "running": [0] * len(since_training)})
    forecast = step.apply(uniform(now), recent(2))
    assert forecast.limit[0, 0].tolist() == [limit, 1]
    assert forecast.mean[0, 0].tolist() == [0.5 * limit, 0.5]
