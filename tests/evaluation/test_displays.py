"""How results show and draw themselves in a notebook."""

import html

import numpy as np
import polars as pl
import pytest
from helpers import HOSTILE, frames

import windahead
from windahead import InputError
from windahead.evaluation.papers.claims import Reproduction, bound, claims_table, comparison
from windahead.evaluation.significance import Estimate
from windahead.evaluation.tuning import Tuning
from windahead.frames import ForecastTable


@pytest.fixture(scope="module")
def result():
    """Farms of 10 MW that swing by 1 and 3 MW each hour, so persistence misses by that at odd leads, else by 0."""
    fleet = frames({"a": [1, 2] * 50, "b": [1, 4] * 50})
    return windahead.backtest(fleet, "2h", model={HOSTILE: "climatology"}, every="1h")


def traces(figure):
    return {trace.name: trace for trace in figure.data}


def assert_shown_as_text(result):
    page = result._repr_html_()
    assert html.escape(HOSTILE) in page
    assert "<img" not in page
    assert "\n" not in repr(result)


def test_a_backtest_draws_a_score_by_lead_for_each_model(result):
    figure = result.plot()
    assert list(traces(figure)) == [html.escape(HOSTILE, quote=False), "persistence"]
    assert traces(figure)["persistence"].x == (1, 2)
    assert traces(figure)["persistence"].y == pytest.approx((20, 0), abs=1e-4)
    assert traces(result.plot("mae", unit="b"))["persistence"].y == pytest.approx((30, 0), abs=1e-4)
    assert figure.layout.xaxis.title.text == "Lead (hours)"
    assert figure.layout.yaxis.title.text == "RMSE (% of capacity)"
    assert "Simulated" not in figure.layout.title.text
    assert isinstance(result.forecasts, ForecastTable)
    assert_shown_as_text(result)


def test_an_unknown_score_or_unit_is_refused_with_the_names(result):
    with pytest.raises(InputError, match="Did you mean 'rmse'"):
        result.plot("rsme")
    with pytest.raises(InputError, match=r"unit: 'c' is not in the table.* a, b, .*total"):
        result.plot(unit="c")


def test_a_search_draws_its_trials_in_order_with_the_best_so_far():
    trials = pl.DataFrame({"trial": [3, 1, 2], "total_rmse": [0.1, 0.2, 0.3], "kind": ["c", "a", HOSTILE]})
    best = {"model": "m", "settings": {"kind": "c"}, "total_rmse": 0.1, "from": "x", "until": "y", "simulated": True}
    tuning = Tuning(best, trials.with_columns(simulated=True))
    drawn = traces(tuning.plot())
    assert drawn["trial"].y == pytest.approx((20, 30, 10))
    assert drawn["best so far"].y == pytest.approx((20, 20, 10))
    assert drawn["trial"].hovertext[0] == "kind=a"
    assert "Simulated" in tuning.plot().layout.title.text
    assert_shown_as_text(tuning)


def test_a_check_draws_when_each_farm_has_readings():
    health = windahead.check(frames({"a": [1, 2, 3, 4], HOSTILE: [1, None, 3, 4]}))
    (coverage,) = health.plot().data
    by_farm = dict(zip(coverage.y, coverage.z, strict=True))
    assert list(by_farm["a"]) == [100, 100, 100, 100]
    assert list(by_farm[html.escape(HOSTILE, quote=False)]) == [100, 0, 100, 100]
    assert_shown_as_text(health)
    with pytest.raises(InputError, match="'a' is not a farm with a wind speed"):
        health.plot("a")


def test_a_check_draws_a_farms_power_curve(simulated):
    health = windahead.check(simulated)
    curve = health.curves["sim-1"]
    figure = health.plot("sim-1")
    np.testing.assert_allclose(traces(figure)["trusted"].x, curve.speed[~curve.flagged])
    np.testing.assert_allclose(traces(figure)["trusted"].y, 100 * curve.share[~curve.flagged], rtol=1e-6)
    assert "Simulated" in figure.layout.title.text


def test_a_reproduction_draws_each_claim_with_its_interval(result):
    claims = [comparison(HOSTILE, 0.3, Estimate(0.2, 0.15, 0.4)), bound("Under", 0.4, Estimate(0.5), holds=False)]
    reproduction = Reproduction(claims_table(claims), pl.DataFrame(), result)
    ours, paper = reproduction.plot().data
    assert ours.x == pytest.approx((20, 50))
    assert (ours.error_x.arrayminus[0], ours.error_x.array[0]) == pytest.approx((5, 20))
    assert ours.error_x.array[1] is None
    assert paper.x == pytest.approx((30, 40))
    assert "1 of 2 claims hold" in repr(reproduction)
    assert_shown_as_text(reproduction)
