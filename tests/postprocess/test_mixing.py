"""A farm that is uniform from 0 to 1, mixed with states."""

import numpy as np
import pytest
from helpers import frames
from stepping import q, uniform

from windahead.postprocess.mixing import State


def mixed(probability, **effect):
    return uniform(frames({"a": [1, 2]})).mixed_with(State("any", np.array(probability), **effect))


def test_a_farm_that_is_down_half_the_time():
    forecast = mixed(0.5, scale=0.0)
    assert [q(forecast, percent) for percent in (10, 40, 60, 90)] == pytest.approx([0, 0, 0.2, 0.8], abs=1e-4)
    assert forecast.mean[0].item() == pytest.approx(0.25)
    assert forecast.states[0].at_stake[0].item() == pytest.approx(0.5)


def test_a_farm_that_is_halved_half_the_time():
    """Up to 0.5 the density is 1.5, which makes 75%, and then it is 0.5."""
    forecast = mixed(0.5, scale=0.5)
    assert [q(forecast, percent) for percent in (30, 60, 90)] == pytest.approx([0.2, 0.4, 0.8], abs=1e-4)
    assert forecast.mean[0].item() == pytest.approx(0.375)


def test_a_meter_that_is_stuck_at_the_middle_four_times_in_ten():
    forecast = mixed(0.4, floor=0.5, ceiling=0.5)
    assert [q(forecast, percent) for percent in (20, 40, 60, 80)] == pytest.approx([1 / 3, 0.5, 0.5, 2 / 3], abs=1e-4)


def test_a_sure_cap_takes_the_mean_above_it():
    """The mean of min(x, 0.5) is 0.375."""
    forecast = mixed(1.0, ceiling=0.5)
    assert [q(forecast, percent) for percent in (30, 70)] == pytest.approx([0.3, 0.5], abs=1e-4)
    assert forecast.mean[0].item() == pytest.approx(0.375, abs=0.005)
