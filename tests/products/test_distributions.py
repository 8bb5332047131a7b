from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import RELEASED, breeze, frames, hours
from stepping import uniform

import windahead
from windahead.models import quantiles
from windahead.postprocess.mixing import State
from windahead.products.distributions import Distributions

WIDE = "0.1,0.5,1,10,50,90,99,99.5,99.9"


def extended(forecast):
    regimes = np.zeros(1, int)
    distributions = Distributions(
        forecast.known, forecast.mean, forecast.mean, forecast.limit, regimes, forecast.knots, forecast.states
    )
    return distributions.with_extremes[0, 0, 0]


def down(probability):
    """A farm that would give from 0.5 to 0.7."""
    return uniform(frames({"a": breeze(100)}), 0.5, 0.7).mixed_with(State("down", np.array(probability), scale=0))


def test_a_farm_that_is_surely_down_has_all_quantiles_at_zero():
    np.testing.assert_array_equal(extended(down(1.0)), 0)


def test_a_state_too_rare_for_q1_shows_in_the_lowest_quantile():
    lowest, q1, *_ = extended(down(0.005))
    assert (lowest, q1) == pytest.approx((0, 0.5), abs=0.01)


def test_a_return_too_rare_for_q99_shows_in_the_highest_quantile():
    *_, q99, highest = extended(down(0.995))
    assert (q99, highest) == pytest.approx((0, 0.6), abs=0.01)


def test_the_extremes_stay_within_the_limit():
    forecast = down(0.0)
    assert extended(replace(forecast, limit=0.71 * forecast.limit))[-1] == pytest.approx(0.71)


def test_beyond_the_knots_equal_strides_are_equal_factors():
    positions = quantiles.position_with_extremes(np.array([0.001, 0.1**2.5, 0.01, 0.5, 0.99, 0.999]))
    np.testing.assert_allclose(positions, [0, 0.5, 1, 7, 13, 14], atol=1e-5)


def test_a_quantile_does_not_depend_on_which_others_are_asked_for(simulated):
    model = windahead.train(simulated, "4h", model="power-curve")
    table = windahead.forecast(model, simulated, quantiles=WIDE)
    assert (np.diff(table.select(pl.col("^q.*$")).to_numpy()) >= 0).all()
    assert (table["q0.1"] >= 0).all()
    assert (table["q99.9"] > table["q99"]).any()
    np.testing.assert_allclose(windahead.forecast(model, simulated, quantiles="0.1%")["q0.1"], table["q0.1"], atol=1e-4)


def test_a_released_model_gains_the_extremes():
    folder = RELEASED / "format-1"
    total = windahead.forecast(folder / "power-curve.windahead", folder / "fleet", quantiles=WIDE).filter(unit="total")
    assert (total["q99.9"] > total["q99"]).any()


def test_the_tails_of_a_total_follow_its_own_recent_errors():
    """Four farms are each uniform from 4 to 6 MW: apart in training, and all alike after it.

    So no farm's errors change, but the total's q1 goes from about 17.4 MW to 16.1.
    """
    rng = np.random.default_rng(0)
    alike = rng.uniform(4, 6, 1200)
    fleet = frames({name: np.r_[rng.uniform(4, 6, 1500), alike] for name in "abcd"})
    model = windahead.train(fleet, "2h", model="climatology", until=hours(1499)[0])
    first, last = (
        windahead.forecast(model, fleet, at=at, quantiles=[1, 50]).filter(unit="total") for at in hours(1499, 2690)
    )
    assert first["q1"].mean() == pytest.approx(17.4, abs=0.4)
    assert last["q1"].mean() < first["q1"].mean() - 0.4
    assert last["q50"].mean() == pytest.approx(20, abs=0.4)
