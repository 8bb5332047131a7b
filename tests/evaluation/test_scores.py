import numpy as np
import polars as pl
import pytest
from helpers import frames

import windahead
from windahead.evaluation.scores import Thresholds, score
from windahead.products.table import Forecasts
from windahead.products.units import Units


def test_every_score_by_hand():
    """One farm of 10 MW, one lead, five origins. As shares, the errors are 0.1, -0.2, 0.5, 0 and a gap."""
    units = Units.of(windahead.load_fleet(frames({"a": [1, 2]})))
    actual = np.array([2, 4, 10, 0, np.nan], "f4")[:, None, None]
    mean = np.array([1, 6, 5, 0, 3], "f4")
    values = np.stack([mean, (mean - 1).clip(0), mean + 1])[..., None, None].repeat(2, -1)
    forecasts = Forecasts("m", np.arange(5), 3600, units, [10, 90], values, values[0])
    row = score(forecasts, actual, np.zeros((5, 1, 2)), Thresholds()).filter(unit="a", lead_minutes=60).to_dicts()[0]
    expected = {
        "n": 4,
        "rmse": (0.30 / 4) ** 0.5,
        "mae": 0.8 / 4,
        "bias": 0.4 / 4,
        "correlation": 0.28 / (0.56 * 0.26) ** 0.5,  # sums of products about the means, 0.4 and 0.3
        "r2": 1 - 0.30 / 0.56,
        "qualified_rate": 3 / 4,
        "max_positive_error": 0.5,
        "max_negative_error": -0.2,
        "extreme_share": 1 / 4,
        "pinball": ((0.02 + 0.09 + 0.06 + 0) + (0 + 0.03 + 0.36 + 0.01)) / 8,  # q10, then q90
        "coverage80": 2 / 4,
        "skill": 1 - (0.30 / 1.20) ** 0.5,
        "estimated_share": 0,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_total_is_estimated_only_when_90_percent_of_capacity_reports():
    units = Units.of(windahead.load_fleet(frames({"a": [1, 2], "b": [1, 2]}, capacity=[90.0, 10.0])))
    actual, estimated = units.actuals(np.array([[45, 2], [45, np.nan], [np.nan, 2]], "f4"))
    np.testing.assert_allclose(actual[:, -1], [47, 50, np.nan], rtol=1e-6)
    np.testing.assert_allclose(estimated[:2, -1], [0, 0.1], atol=1e-6)


def test_a_farm_score_is_the_mean_over_farms_and_persistence_has_no_skill():
    fleet = frames({"a": [0, 1] * 50, "b": [0, 3] * 50})
    row = windahead.backtest(fleet, "1h", model="persistence", every="1h").summary.to_dicts()[0]
    assert (row["farm_rmse"], row["total_rmse"], row["farm_skill"]) == pytest.approx((0.2, 0.2, 0))


def test_159_farms_with_gaps_get_total_forecasts_and_scores_at_nearly_every_stamp():
    fleet = windahead.simulate(159, 20, step="1h", end="2026-03-01", missing=0.02)
    assert fleet["measurements"].group_by("time").len().filter(len=159).height < 0.1 * 20 * 24
    result = windahead.backtest(fleet, "4h", every="1h", settings={"steps": 150, "members": 2})
    total = result.forecasts.filter(level="total")
    scores = result.scores.filter(pl.col("lead_minutes").is_null(), unit="total", model="fleetnet").to_dicts()[0]
    assert total["mean_mw"].is_finite().all()
    assert total.height == 4 * len(result.actual_mw)
    assert scores["n"] >= 0.99 * total.height
    assert scores["estimated_share"] == pytest.approx(0.02, abs=0.01)
    assert scores["skill"] > 0
