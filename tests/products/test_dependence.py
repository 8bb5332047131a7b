import numpy as np
import pytest
from scipy.stats import norm

from windahead.models.quantiles import KNOTS
from windahead.products.dependence import Dependence


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_a_sum_of_normal_farms_has_the_width_that_their_correlation_implies(correlation):
    rng, farms = np.random.default_rng(0), 16
    shared = correlation**0.5 * rng.normal(size=(1, 2000, 1))
    errors = shared + (1 - correlation) ** 0.5 * rng.normal(size=(1, 2000, farms))
    dependence = Dependence.fit(0 * errors, np.stack([norm.cdf(errors)] * 2), rng)
    sums = dependence.sums(np.arange(farms), [np.arange(farms)], np.array([0.1, 0.5, 0.9]))
    low, middle, high = sums(np.tile(10 + norm.ppf(KNOTS), (1, 1, farms, 1)), np.zeros(1, int)).ravel()
    deviation = (farms + farms * (farms - 1) * correlation) ** 0.5
    assert high - low == pytest.approx(2 * 1.2816 * deviation, rel=0.08)
    assert middle == pytest.approx(160, abs=0.15 * deviation)


def width_of_sum(dependence, farms, no_weather=False):
    """Of the 80% interval of a sum of standard normal farms, in standard deviations of one."""
    sums = dependence.sums(np.arange(farms), [np.arange(farms)], np.array([0.1, 0.9]))
    low, high = sums(np.tile(norm.ppf(KNOTS), (1, 1, farms, 1)), np.zeros(1, int), no_weather=no_weather).ravel()
    return (high - low) / (2 * 1.2816)


def test_gaps_leave_a_sum_as_wide_as_it_is():
    """Half of 16 farms never report. All correlate by 0.2, so the sum's variance is 16 + 16 * 15 * 0.2 = 64."""
    rng = np.random.default_rng(0)
    errors = 0.2**0.5 * rng.normal(size=(1, 2000, 1)) + 0.8**0.5 * rng.normal(size=(1, 2000, 16))
    errors[..., 8:] = np.nan
    dependence = Dependence.fit(np.zeros(errors.shape), np.stack([norm.cdf(errors)] * 2), rng)
    assert width_of_sum(dependence, 16) == pytest.approx(8, rel=0.1)


def test_sums_without_weather_follow_the_paths_without_it():
    """Nine farms err apart with weather, and as one without."""
    rng = np.random.default_rng(0)
    no_weather = np.arange(2000)[None] < 500
    errors = np.where(no_weather[..., None], rng.normal(size=(1, 2000, 1)), rng.normal(size=(1, 2000, 9)))
    dependence = Dependence.fit(0 * errors, np.stack([norm.cdf(errors)] * 2), rng, no_weather)
    assert [width_of_sum(dependence, 9, lacking) for lacking in (False, True)] == pytest.approx([3, 9], rel=0.1)
