import numpy as np
import pytest
from helpers import breeze, frames, hours
from hypothesis import given
from hypothesis import strategies as st
from stepping import BANDS, LEADS, evidence, q, recent, uniform

import windahead
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS, MEDIAN, Rank
from windahead.postprocess.calibration import Calibration, positions_that_prove_true
from windahead.postprocess.out_of_fold import OutOfFold

TABLES = frames({"a": breeze(100)})
TRUE = Calibration(below=np.tile(KNOTS, (BANDS, 4, 1)))


def test_quantiles_that_were_true_stay():
    forecast = uniform(TABLES)
    np.testing.assert_allclose(TRUE.apply(forecast, recent()).knots, forecast.knots, atol=1e-6)


def test_if_outcomes_fell_low_the_quantiles_move_down():
    """Outcomes fall below a knot 1.5 times as often as they should, or 1.45 with a tenth of the old slope kept."""
    too_often = np.minimum(1.5 * KNOTS, 1)
    learnt = Calibration(below=np.tile(too_often, (BANDS, 4, 1))).apply(uniform(TABLES), recent())
    drifted = TRUE.apply(uniform(TABLES), recent(fleet_drift=too_often - KNOTS))
    for calibrated in (learnt, drifted):
        assert (q(calibrated, 10), q(calibrated, 50)) == pytest.approx((0.1 / 1.45, 0.5 / 1.45))


def test_it_learns_from_unseen_outcomes_alone():
    """200 unseen outcomes lie at the 25th percentile, and count as much as the belief in the model."""
    unseen = np.tile(np.arange(400) < 200, (LEADS, 1))
    rank = np.where(unseen, 0.25, 0.95)[..., None]
    mean = np.full(rank.shape, 0.45)
    errors = OutOfFold(
        np.arange(400), mean, mean, Rank(rank, rank), unseen, None, None, mean, no_weather=unseen & False
    )
    at_any_load = 0.5 + (200 * 0.5) / (200 + 200)
    at_this_load = (200 * 1 + 200 * at_any_load) / (200 + 200)
    below_median = Calibration.fit(evidence(TABLES, errors)).below[0, :, MEDIAN]
    np.testing.assert_allclose(below_median, [at_any_load, at_any_load, at_this_load, at_any_load], atol=1e-6)


def test_intervals_with_weather_and_without_are_calibrated_apart():
    """With weather the outcomes lie between q20 and q80, and without it beyond them."""
    no_weather = np.tile(np.arange(4000) % 2 == 1, (LEADS, 1))
    side = np.where(np.arange(4000) % 4 < 2, -1, 1)
    rank = (0.5 + side * np.where(no_weather, 0.45, 0.25))[..., None]
    mean = np.full(rank.shape, 0.45)
    errors = OutOfFold(np.arange(4000), mean, mean, Rank(rank, rank), no_weather | True, None, None, mean, no_weather)
    step = Calibration.fit(evidence(TABLES, errors))
    below_q10 = (step.below + step.by_weather)[:, 0, 2, 2]
    assert below_q10 == pytest.approx([0, 0.5], abs=0.02)


@given(st.lists(st.floats(-0.5, 1.5), min_size=len(KNOTS), max_size=len(KNOTS)))
def test_quantiles_never_cross(below):
    assert (np.diff(quantiles.at(KNOTS, positions_that_prove_true(np.array(below)))) >= 0).all()


def test_intervals_follow_the_errors_that_arrive_after_training():
    """Power is uniform on 4 to 6 MW in training, and on 3.6 to 6.4 MW after it, so the old interval covers 57%."""
    rng = np.random.default_rng(0)
    fleet = frames({name: np.r_[rng.uniform(4, 6, 1500), rng.uniform(3.6, 6.4, 2500)] for name in "ab"})
    result = windahead.backtest(fleet, "4h", model="climatology", start=hours(1499)[0], every="5h")
    table = result.forecasts.filter(level="farm")
    covers = (table["q90"].clip(upper_bound=6.4) - table["q10"].clip(3.6)) / 2.8
    assert covers.head(8).mean() == pytest.approx(0.57, abs=0.04)
    assert covers.tail(1000).mean() == pytest.approx(0.8, abs=0.07)
