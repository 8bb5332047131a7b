import numpy as np
import pytest
from helpers import frames, hours
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from windahead.postprocess.spread import Spread
from windahead.postprocess.stuck import Stuck

import windahead
from windahead import load_fleet
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.postprocess.out_of_fold import Rehearsal
from windahead.products.dependence import Dependence


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
def test_a_sum_of_normal_farms_has_the_width_that_their_correlation_implies(correlation):
    rng, farms = np.random.default_rng(0), 16
    errors = correlation**0.5 * rng.normal(size=(1, 2000, 1)) + (1 - correlation) ** 0.5 * rng.normal(
        size=(1, 2000, farms)
    )
    dependence = Dependence.fit(0 * errors, np.stack([norm.cdf(errors)] * 2), rng)
    sums = dependence.sums(np.arange(farms), [np.arange(farms)], np.array([0.1, 0.5, 0.9]))
    low, middle, high = sums(np.tile(10 + norm.ppf(KNOTS), (1, 1, farms, 1)), np.zeros(1, int)).ravel()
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
    np.testing.assert_allclose(quantiles.probability(KNOTS, np.array([0.25, 0.9])), [[0.25, 0.9]] * 2, atol=1e-3)
    tie = quantiles.probability((KNOTS - 0.6).clip(0), np.array(0.0))
    np.testing.assert_allclose(tie, [0, 0.6], atol=1e-3)
    np.testing.assert_allclose(quantiles.share_below(tie), np.minimum(KNOTS / 0.6, 1), atol=0.01)


def test_quantiles_between_and_beyond_the_knots():
    probabilities = np.array([0, 0.25, 0.5, 0.98])
    np.testing.assert_allclose(
        quantiles.at(KNOTS, quantiles.position(probabilities)), [0.01 - 0.29, 0.25, 0.5, 0.98], atol=1e-6
    )


def test_intervals_follow_the_errors_that_arrive_after_training():
    """Power is uniform on 4 to 6 MW in training, and on 3.6 to 6.4 MW after it, so the old interval covers 57%."""
    rng = np.random.default_rng(0)
    fleet = frames({name: np.r_[rng.uniform(4, 6, 1500), rng.uniform(3.6, 6.4, 2500)] for name in "ab"})
    result = windahead.backtest(fleet, "4h", model="climatology", start=hours(1499)[0], every="5h")
    table = result.forecasts.filter(level="farm")
    covers = (table["q90"].clip(upper_bound=6.4) - table["q10"].clip(3.6)) / 2.8
    assert covers.head(8).mean() == pytest.approx(0.57, abs=0.04)
    assert covers.tail(1000).mean() == pytest.approx(0.8, abs=0.07)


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
