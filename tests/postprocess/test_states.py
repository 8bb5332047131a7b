"""Simulated farms, of which the first departs from normal after training, though nobody says so."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import windahead
from windahead.clock import HOUR
from windahead.postprocess.states.holding import lasting

END = "2026-03-01T00:00Z"
CUTOFF = "2026-02-15T00:00Z"
POWER = pl.col("power_mw")


@pytest.fixture(scope="module")
def tables():
    simulated = windahead.simulate(farms=4, days=120, step="1h", end=END, seed=3)
    return {name: table for name, table in simulated.items() if name != "outages"}


@pytest.fixture(scope="module")
def model(tables):
    return windahead.train(tables, "12h", model="lightgbm", preset="fast", until=CUTOFF)


def changed(tables, power, days):
    """The first farm's readings of the last days, as `power` makes them."""
    readings = tables["measurements"]
    is_changed = (pl.col("farm") == tables["farms"]["farm"][0]) & (pl.col("time") > pl.max("time") - timedelta(days))
    return tables | {"measurements": readings.with_columns(power_mw=pl.when(is_changed).then(power).otherwise(POWER))}


def first_farm(model, tables):
    """Its forecast as shares of capacity, and the kinds of notice about it."""
    name, capacity = tables["farms"].select("farm", "capacity_mw").row(0)
    table = windahead.forecast(model, tables)
    shares = table.filter(unit=name).select(pl.col("mean_mw", "q10", "q50", "q90", "possible_mw") / capacity)
    return shares, table.notices.filter(unit=name)["kind"].to_list()


def test_the_rule_of_thumb():
    """A state of 23 hours, with its head start of one, lasts another day with 2 ** -0.25."""
    assert lasting(np.array(23 * HOUR), np.array(24 * HOUR)) == pytest.approx(0.841, abs=1e-3)


def test_a_working_farm_is_left_alone(model, tables):
    shares, kinds = first_farm(model, tables)
    assert not kinds
    assert shares["mean_mw"].mean() > 0.2
    assert shares["mean_mw"].to_numpy() == pytest.approx(shares["possible_mw"].to_numpy())


def test_a_farm_that_has_been_down_for_days_probably_stays_down_and_keeps_its_potential(model, tables):
    clean, _ = first_farm(model, tables)
    shares, kinds = first_farm(model, changed(tables, 0, days=5))
    assert kinds == ["down"]
    assert shares["q50"].max() == 0
    assert shares["mean_mw"].mean() < 0.15 * clean["mean_mw"].mean()
    unread, _ = first_farm(model, changed(tables, None, days=5))
    assert shares["possible_mw"].mean() == pytest.approx(unread["mean_mw"].mean(), rel=0.1)


def test_a_farm_at_half_its_output_is_forecast_at_half(model, tables):
    clean, _ = first_farm(model, tables)
    shares, kinds = first_farm(model, changed(tables, POWER / 2, days=8))
    assert kinds == ["derated"]
    assert shares["mean_mw"].mean() == pytest.approx(clean["mean_mw"].mean() / 2, rel=0.2)
    assert shares["possible_mw"].mean() == pytest.approx(clean["mean_mw"].mean(), rel=0.2)


def test_a_farm_that_is_held_at_a_cap_is_forecast_under_it(model, tables):
    capacity = tables["farms"]["capacity_mw"][0]
    wavering = capacity * (0.25 + 0.002 * pl.int_range(pl.len()).sin())
    shares, kinds = first_farm(model, changed(tables, pl.min_horizontal(POWER, wavering), days=8))
    assert kinds == ["capped"]
    assert shares["q50"].max() < 0.26


def test_a_stuck_meter_is_forecast_to_show_its_value(model, tables):
    shares, kinds = first_farm(model, changed(tables, 0.123 * tables["farms"]["capacity_mw"][0], days=1))
    assert kinds == ["stuck"]
    assert shares["q50"].to_numpy() == pytest.approx(0.123, abs=1e-4)


def test_one_good_reading_ends_a_state(model, tables):
    back = pl.when(pl.col("time") == pl.max("time")).then(0.6 * tables["farms"]["capacity_mw"][0]).otherwise(0)
    assert "down" not in first_farm(model, changed(tables, back, days=5))[1]


def test_a_farm_that_has_grown_since_training_is_scaled_up(tables, model):
    small = changed(tables, POWER * 0.4, days=200)
    trained_small = windahead.train(small, "12h", model="power-curve", until=CUTOFF)
    before, _ = first_farm(trained_small, small)
    shares, kinds = first_farm(trained_small, changed(small, POWER / 0.4, days=13))
    assert kinds == ["grown"]
    assert shares["mean_mw"].mean() == pytest.approx(before["mean_mw"].mean() / 0.4, rel=0.2)


def test_a_farm_that_has_never_run_is_forecast_at_zero(tables):
    idle = changed(tables, 0, days=200)
    shares, _ = first_farm(windahead.train(idle, "12h", model="lightgbm", preset="fast", until=CUTOFF), idle)
    assert shares["mean_mw"].max() == shares["q90"].max() == 0


def with_outage(tables, start, end, share):
    """Of the first farm, in hours from the last reading."""
    now = tables["measurements"]["time"].max()
    name, capacity = tables["farms"].select("farm", "capacity_mw").row(0)
    times = {"start": now + timedelta(hours=start), "end": now + timedelta(hours=end), "announced_at": now}
    return tables | {"outages": pl.DataFrame([{"farm": name, "available_mw": share * capacity, **times}])}


def test_a_farm_that_is_down_comes_back_when_a_later_announcement_says(model, tables):
    shares, _ = first_farm(model, with_outage(changed(tables, 0, days=3), 0, 2, share=0))
    assert shares["mean_mw"][:2].max() == 0
    assert shares["mean_mw"][2:].to_numpy() == pytest.approx(shares["possible_mw"][2:].to_numpy())
    assert shares["mean_mw"][2:].mean() > 0.15


def test_a_derating_that_is_then_announced_does_not_count_twice(model, tables):
    shares, _ = first_farm(model, with_outage(changed(tables, POWER / 2, days=8), 0, 99, share=0.5))
    assert shares["mean_mw"].to_numpy() == pytest.approx(shares["possible_mw"].to_numpy() / 2)


def test_a_stop_that_overruns_its_announcement_may_go_on(model, tables):
    shares, kinds = first_farm(model, with_outage(changed(tables, 0, days=3), -72, -3, share=0))
    assert kinds == ["down"]
    assert shares["q10"].max() == 0
    assert shares["possible_mw"][0] > 0.1
