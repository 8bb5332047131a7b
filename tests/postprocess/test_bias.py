from dataclasses import replace

import pytest
from helpers import breeze, frames
from stepping import evidence, recent, uniform

from windahead.postprocess.bias import Bias

TABLES = frames({"a": breeze(100)})


@pytest.mark.parametrize(("move", "mean"), [(0, 0.5), (0.1, 0.57), (-0.2, 0.36)])
def test_the_mean_follows_70_percent_of_the_move_that_calibration_made(move, mean):
    forecast = uniform(TABLES, 0.3, 0.7)
    corrected = Bias.fit(evidence(TABLES)).apply(replace(forecast, knots=forecast.knots + move), recent())
    assert corrected.mean[0].item() == pytest.approx(mean)


def test_a_baseline_keeps_its_own_mean():
    assert Bias.fit(evidence(TABLES, follows=False)) is None
