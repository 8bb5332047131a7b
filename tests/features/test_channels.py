import numpy as np
import pytest

from windahead.features.channels import UnitChannels

NAN = np.nan


@pytest.fixture
def unit():
    """Power runs from 0.2 to 0.6 with a mean of 0.4, and speed from 2 to 12 with a mean of 6."""
    return UnitChannels.fit(["a"], {}, {"power": np.array([0.2, NAN, 0.6]), "wind_speed": np.array([2.0, 4, 12])})


def test_the_range_of_training_becomes_0_to_1(unit):
    np.testing.assert_allclose(unit.usual, [0.5, 0.4])
    np.testing.assert_allclose(unit.scaled_power(np.array([0.2, 0.3, 0.6])), [0, 0.25, 1])
    np.testing.assert_allclose(unit.share(np.array([0, 0.25, 1])), [0.2, 0.3, 0.6])


@pytest.mark.parametrize(
    ("speeds", "expected"),
    [
        ([7, NAN, 12], [0.5, 0.5, 1]),  # the value before a gap
        ([NAN, 7, 12], [0.5, 0.5, 1]),  # else the one after it
        ([NAN, NAN, NAN], [0.4, 0.4, 0.4]),  # else the mean
        ([2, 17, 42], [0, 1.5, 2]),  # 42 m/s would be 4
    ],
)
def test_a_window_is_filled_and_clipped(unit, speeds, expected):
    window = unit.window({"wind_speed": np.array(speeds, float)[:, None]})
    np.testing.assert_allclose(window.ravel(), expected)
