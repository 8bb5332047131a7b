"""Scenarios, ramps, schedules, and the scores of each."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import START, assert_same, frames, hours

import windahead
from windahead import InputError
from windahead.evaluation.joint import energy_score, variogram_score
from windahead.products.scenarios import Ramp
from windahead.products.schedule import Gate, Prices, energy


@pytest.fixture(scope="module")
def berlin():
    """A year of hourly power, uniform from 0 to 10 MW, and a model for a gate at noon."""
    fleet = frames({"a": np.random.default_rng(0).uniform(0, 10, 8000)}, timezone="Europe/Berlin")
    return windahead.train(fleet, gate="12:00", model="climatology"), fleet


@pytest.mark.parametrize(("day", "rows"), [("2026-03-29", 92), ("2026-06-01", 96), ("2026-10-25", 100)])
def test_a_schedule_covers_the_local_day_and_conserves_energy(berlin, day, rows):
    fine, coarse = (windahead.schedule(*berlin, "12:00", step=step, day=day) for step in ("15m", "60m"))
    assert (fine.height, coarse.height) == (rows, rows // 4)
    assert f"{fine['start'][0]:%F %R} to {fine['end'][-1]:%R}" == f"{day} 00:00 to 00:00"
    np.testing.assert_allclose(fine["schedule_mwh"].to_numpy().reshape(-1, 4).sum(1), coarse["schedule_mwh"])
    np.testing.assert_allclose(fine["schedule_mw"], 4 * fine["schedule_mwh"])


def test_a_dear_shortfall_lowers_the_schedule_to_its_quantile(berlin):
    table = windahead.schedule(*berlin, shortfall=30, surplus=10)
    assert table["schedule_mw"].mean() == pytest.approx(2.5, abs=0.2)
    assert f"{table['start'][0]:%F}" == "2026-12-01"  # the readings end on 30 November


def test_a_model_that_falls_short_of_the_day_is_refused(berlin):
    with pytest.raises(InputError, match="Train one with gate='06:00'"):
        windahead.schedule(*berlin, "6am")


def test_weather_that_ends_before_the_day_does_is_named(simulated, caplog):
    short = simulated | {
        "weather": simulated["weather"].filter(pl.col("time") - pl.col("issued_at") <= timedelta(hours=30))
    }
    model = windahead.train(short, gate="12:00", model="power-curve")
    assert "usually reaches 18h past an origin, short of the horizon of 1d13h" in caplog.text
    windahead.schedule(model, short, day="2026-02-20")
    assert "The weather ends at 2026-02-20 06:00Z" in caplog.text


def test_energy_between_edges_by_hand():
    mwh = energy(np.array([[6.0], [12], [0]]), 0, 600, np.array([0, 900, 1800]))
    np.testing.assert_allclose(mwh.ravel(), [1 + 1, 1 + 0])


@pytest.mark.parametrize("text", ["noon", "25:00", "12:75"])
def test_bad_gates(text):
    with pytest.raises(InputError, match=f"^gate: '{text}' is not a time of day"):
        Gate.of(text, "UTC")


def test_costs_and_grid_scores_by_hand():
    """Persistence schedules noon's 2 MW all the next day, when the farm makes 4 MW in all other hours."""
    fleet = frames({"a": ([4] * 12 + [2] + [4] * 11) * 10, "b": np.arange(240) % 2}, timezone="UTC")
    fleet["measurements"] = fleet["measurements"].with_columns(pl.col("power_mw") + pl.int_range(pl.len()) % 2 * 1e-4)
    result = windahead.backtest(
        fleet, gate="12:00", model="persistence", surplus=5, start="2026-01-06", end="2026-01-08"
    )
    costs = result.judgements["costs"].filter(unit="a").to_dicts()[0]
    assert (costs["delivered_mwh"], costs["mean_cost"]) == pytest.approx((2 * 94, 2 * 23 * 2 * 5), rel=1e-3)
    grid = result.judgements["grid"].filter(unit="a").to_dicts()[0]
    expected = (0.8, 36 / 37, 36 * 0.5 / (36 * 4 + 2))
    assert (grid["accuracy_at_4h"], grid["beyond_band"], grid["charged_energy"]) == pytest.approx(expected, rel=1e-3)
    assert Prices(3, 1).cost(np.array([5, 5]), np.array([3, 7])).tolist() == [6, 2]


def test_ramps_by_hand():
    rises, falls = Ramp(0.2, steps=2).events(np.array([0.1, 0.2, 0.3, 0.35, 0.1, 0.12, 0.1]))
    assert (rises.nonzero()[0].tolist(), falls.nonzero()[0].tolist()) == ([1], [3, 4])


def test_ramp_probabilities_of_independent_uniform_power(berlin):
    table = windahead.ramps(*berlin, size=0.5, within="1h").filter(unit="a")
    assert table["rise"][1:].mean() == pytest.approx(0.5**2 / 2, abs=0.02)
    assert table["rise_by"].is_sorted()
    assert table["fall_by"][-1] > 0.9


def test_energy_and_variogram_scores_by_hand():
    paths, actual = np.array([[0.0, 1], [0, 1]]), np.array([0.0, 1])
    assert energy_score(paths, actual) == pytest.approx(0.5**0.5 - 1 / 2)
    assert variogram_score(paths, actual, np.array([0]), np.array([1])) == 1


def test_scenarios_agree_with_groups_quantiles_and_beat_independent_draws(simulated):
    result = windahead.backtest(simulated, "6h", scenarios=60, every="3h", settings={"steps": 300, "members": 2})
    joint = {row["draws"]: row for row in result.judgements["joint"].to_dicts()}
    assert all(joint["scenarios"][name] < joint["independent"][name] for name in ("variogram_score", "total_pinball"))
    ramps = result.judgements["ramp_scores"].filter(level="farm")
    assert (ramps["brier"] < ramps["climatology_brier"]).all()
    model, at = result.models[0], "2026-02-25"
    drawn = windahead.scenarios(model, simulated, 1000, at=at).group_by("origin", "time", "unit")
    drawn = drawn.agg(**{f"q{level}": pl.col("power_mw").quantile(level / 100) for level in (10, 50, 90)})
    assert_same(
        drawn, windahead.forecast(model, simulated, at=at).select(drawn.columns), simulated["farms"], within=0.04
    )


def test_a_rivals_file_is_scored_from_what_it_had_issued(tmp_path, caplog):
    mw = np.random.default_rng(0).uniform(0, 9, 200)
    early = pl.DataFrame(
        {"time": hours(*range(200)), "farm": "a", "power_mw": mw + 1, "issued_at": START - timedelta(days=1)}
    )
    pl.concat([early, early.with_columns(power_mw=mw, issued_at=pl.col("time"))]).write_csv(tmp_path / "vendor.csv")
    result = windahead.backtest(
        frames({"a": mw}), model="climatology", rivals=[tmp_path / "vendor.csv"], out=tmp_path / "out"
    )
    best = result.summary.to_dicts()[0]
    assert (best["model"], best["farm_rmse"], best["farm_pinball"]) == ("vendor", pytest.approx(0.1), None)
    assert set(result.forecasts["model"]) == {"climatology", "vendor"}
    assert "vendor has the lowest" in (tmp_path / "out" / "report.html").read_text()
    assert not caplog.text


def test_reliability_and_ties_at_zero():
    mw = np.random.default_rng(0).uniform(-4, 6, 4000).clip(0)
    judged = windahead.backtest(frames({"a": mw}), model="climatology", every="1h").judgements
    cover = judged["coverage"].filter(model="climatology", level="farm").to_dicts()[0]
    assert (cover["coverage80"], cover["tied_at_zero"]) == pytest.approx((0.9, 0.4), abs=0.04)
    assert cover["low"] < cover["coverage80"] < cover["high"]
    high = judged["reliability"].filter(pl.col("probability") > 0.45, model="climatology")
    np.testing.assert_allclose(high["below"], high["probability"], atol=0.05)


def test_a_gate_needs_a_stated_zone(simulated, served_models):
    with pytest.raises(InputError, match=r"^gate needs the fleet's local time"):
        windahead.schedule(served_models[1], simulated | {"timezone": None}, "12:00")


def test_a_capital_m_is_neither_minutes_nor_months(simulated):
    with pytest.raises(InputError, match=r"^refit: '1M' may mean minutes or months"):
        windahead.backtest(simulated, model="persistence", refit="1M")
