import numpy as np
import pytest
from helpers import frames
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from windahead import load_fleet
from windahead.forecasting import quantiles
from windahead.forecasting.dependence import Dependence
from windahead.forecasting.rehearsal import Rehearsal
from windahead.forecasting.spread import Spread
from windahead.forecasting.stuck import Stuck
from windahead.modelling.protocol import KNOTS


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_a_sum_of_normal_farms_has_the_width_that_their_correlation_implies(correlation):
    rng, farms = np.random.default_rng(0), 16
    errors = correlation**0.5 * rng.normal(size=(1, 2000, 1)) + (1 - correlation) ** 0.5 * rng.normal(
        size=(1, 2000, farms)
    )
    sums = Dependence.fit(norm.cdf(errors), rng).sums(np.arange(farms), [np.arange(farms)], np.array([0.1, 0.5, 0.9]))
    low, middle, high = sums(np.tile(10 + norm.ppf(KNOTS), (1, 1, farms, 1))).ravel()
    deviation = (farms + farms * (farms - 1) * correlation) ** 0.5
    assert high - low == pytest.approx(2 * 1.2816 * deviation, rel=0.08)
    assert middle == pytest.approx(160, abs=0.15 * deviation)


def test_a_point_forecast_gains_the_quantiles_of_its_unseen_errors_by_lead_and_level():
    rng = np.random.default_rng(0)
    mean = rng.choice([0, 0.45], (2, 8000, 1))
    error = rng.uniform(-1, 1, mean.shape) * np.array([0.1, 0.3])[:, None, None] * (mean > 0)
    unseen = np.tile(np.arange(8000) % 2 == 0, (2, 1))
    spread = Spread.fit(Rehearsal(mean, mean + error * unseen[..., None], None, unseen))
    knots = spread(np.tile([0, 0.45], (2, 1, 1)))[:, 0]
    assert (knots[:, 0] == 0).all()
    np.testing.assert_allclose(knots[:, 1], 0.45 + np.array([[0.1], [0.3]]) * (2 * KNOTS - 1), atol=0.04)


def test_the_probability_of_an_outcome_and_of_a_tie():
    np.testing.assert_allclose(quantiles.probability(KNOTS, np.array([0.25, 0.9])), [0.25, 0.9], atol=1e-4)
    assert quantiles.probability((KNOTS - 0.6).clip(0), np.array(0.0)) == pytest.approx((0.01 + 0.6) / 2, abs=1e-3)


@given(st.floats(0, 1))
def test_a_limit_caps_the_quantiles_and_takes_its_share_of_the_mean(limit):
    mean, knots = quantiles.capped(np.array(0.5), KNOTS, np.array(limit))
    assert knots.max() <= limit
    assert mean == pytest.approx(limit - limit**2 / 2, abs=0.005)  # for a uniform distribution


def test_a_repeating_meter_holds_as_often_as_it_did_before():
    """Of the runs of 4 MW, half stop after three readings and half last twelve. The fleet ends on a third reading."""
    fleet = load_fleet(frames({"a": ([4] * 3 + [1] + [4] * 12 + [2]) * 200 + [4] * 3}))
    origin = fleet.latest_origin()
    stuck = Stuck.fit(fleet, 10, origin)
    np.testing.assert_allclose(stuck.holds[[0, 8, 9], 1], [2 / 3, 1 / 3, 0], atol=0.03)  # third and fourth readings
    mean, knots = np.full((10, 1, 1), 0.5), np.tile(KNOTS, (10, 1, 1, 1))
    Stuck(holds=np.full((10, 7), 0.5)).mix(fleet.as_of(np.array([origin])), mean, knots)
    assert mean[0].item() == pytest.approx(0.45)
    np.testing.assert_allclose(knots[0, 0, 0, 2:11], [0.2, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4, 0.6, 0.8], atol=1e-6)
