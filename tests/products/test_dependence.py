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
