import numpy as np
import pytest
from helpers import frames
from stepping import recent, uniform

from windahead import load_fleet
from windahead.postprocess.stuck_meters import StuckMeters

EVEN_ODDS = StuckMeters(holds=np.tile([0] + [0.5] * 6, (2, 1)))


def test_a_repeating_meter_holds_as_often_as_it_did_before():
    """Of the runs of 4 MW, half stop after three readings and half last twelve."""
    fleet = load_fleet(frames({"a": ([4] * 3 + [1] + [4] * 12 + [2]) * 200 + [4] * 3}))
    holds = StuckMeters.of(fleet, 10, fleet.latest_origin()).holds
    np.testing.assert_allclose(holds[[0, 8, 9], 1], [2 / 3, 1 / 3, 0], atol=0.03)  # from third and fourth readings


def test_the_forecast_is_a_mixture_of_the_value_and_the_wind():
    mixed = EVEN_ODDS.apply(uniform(frames({"a": [1, 4, 4, 4]})), recent())
    assert (mixed.mean[0].item(), mixed.by_wind[0].item()) == pytest.approx((0.45, 0.5))
    np.testing.assert_allclose(mixed.knots[0, 0, 0, 2:11], [0.2, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.6, 0.8], atol=1e-6)


@pytest.mark.parametrize("readings", [[1, 2, 4, 4], [1, 0, 0, 0], [1, 10, 10, 10]], ids=["once", "calm", "full"])
def test_a_single_repeat_a_calm_and_full_power_are_not_stuck(readings):
    forecast = uniform(frames({"a": readings}))
    assert EVEN_ODDS.apply(forecast, recent()) is forecast
