import numpy as np
import pytest
from helpers import breeze, frames
from stepping import evidence, q, recent, uniform

from windahead.postprocess.growth import Growth

HALF_BUILT = Growth(farms=["a"], peaks=np.array([0.4, 1]))


def test_it_learns_each_farms_peak_unless_the_model_is_a_baseline():
    tables = frames({"a": breeze(100, peak=4)})
    np.testing.assert_allclose(Growth.fit(evidence(tables)).peaks, [0.4, 1], atol=0.001)
    assert Growth.fit(evidence(tables, follows=False)) is None


@pytest.mark.parametrize(
    ("farm", "outcome", "forecast", "factor"),
    [
        ("a", 0.8, 0.4, (8 + 1) / (4 + 1)),  # ten of each, and one imagined forecast that came true
        ("a", 0.5, 0.2, 0.5 / 0.4),  # no further than it has passed its peak
        ("a", 0.4, 0.2, 1),  # a run of good wind below the peak is no growth
        ("a", 0.5, 0.7, 1),  # nor is it ever scaled down
        ("new", 0.8, 0.4, 1),
        ("a", np.nan, 0.4, 1),
    ],
)
def test_the_factor(farm, outcome, forecast, factor):
    found = HALF_BUILT.factor([farm], np.full((1, 10, 1), outcome), np.full((1, 10, 1), forecast))
    assert found.item() == pytest.approx(factor)


def test_it_scales_the_mean_and_the_quantiles_up_to_capacity():
    grown = HALF_BUILT.apply(uniform(frames({"a": [1, 2]}), 0, 0.8), recent(growth=1.5))
    assert (grown.mean[0].item(), q(grown, 10), q(grown, 90)) == pytest.approx((0.6, 0.12, 1))
