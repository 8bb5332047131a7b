import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from windahead.models import quantiles
from windahead.models.quantiles import KNOTS
from windahead.models.spread import Spread


def test_a_point_forecast_gains_the_quantiles_of_its_unseen_errors_by_lead_and_load():
    rng = np.random.default_rng(0)
    mean = rng.choice([0, 0.45], (2, 8000, 1))
    error = rng.uniform(-1, 1, mean.shape) * np.array([0.1, 0.3])[:, None, None] * (mean > 0)
    unseen = np.tile(np.arange(8000) % 2 == 0, (2, 1))
    spread = Spread.fit(mean, mean + error * unseen[..., None], unseen)
    knots = spread.about(np.tile([0, 0.45], (2, 1, 1)), np.array([[1], [2]]))[:, 0]
    assert (knots[:, 0] == 0).all()
    np.testing.assert_allclose(knots[:, 1], 0.45 + np.array([[0.1], [0.3]]) * (2 * KNOTS - 1), atol=0.04)


def test_the_rank_of_an_outcome_and_of_a_tie():
    np.testing.assert_allclose(quantiles.rank_of(np.array([0.25, 0.9]), KNOTS), [[0.25, 0.9]] * 2, atol=1e-3)
    tie = quantiles.rank_of(np.array(0.0), (KNOTS - 0.6).clip(0))
    np.testing.assert_allclose(tie, [0, 0.6], atol=1e-3)
    np.testing.assert_allclose(quantiles.is_below(tie), np.minimum(KNOTS / 0.6, 1), atol=0.01)


def test_quantiles_between_and_beyond_the_knots():
    positions = quantiles.position(np.array([0, 0.25, 0.5, 0.98]))
    np.testing.assert_allclose(quantiles.at(KNOTS, positions), [0.01 - 0.29, 0.25, 0.5, 0.98], atol=1e-6)


@given(st.floats(0, 1))
def test_a_limit_caps_the_quantiles_and_takes_its_share_of_the_mean(limit):
    mean, knots = quantiles.capped(np.array(0.5), KNOTS, np.array(limit))
    assert knots.max() <= limit
    assert mean == pytest.approx(limit - limit**2 / 2, abs=0.005)  # for a uniform distribution


def test_two_quantiles_of_a_normal_distribution_give_all_its_knots():
    knots = quantiles.from_other_quantiles(norm.ppf([0.1, 0.9], 0.5, 0.1), [0.1, 0.9])
    np.testing.assert_allclose(knots, norm.ppf(KNOTS, 0.5, 0.1), atol=1e-6)
