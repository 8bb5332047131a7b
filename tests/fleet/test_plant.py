"""Readings turned back into potential. Every farm here has 10 MW, and hourly readings from hour 0."""

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames, hours

from windahead import load_fleet

NAN = np.nan
WEATHER = {"weather": pl.DataFrame({"time": hours(0, 3), "farm": "a", "wind_speed": 8.0}), "weather_known_ahead": "1d"}


def outage(start, end, announced=-1, **amount):
    start, end, announced = hours(start, end, announced)
    rows = pl.DataFrame([{"farm": "a", "start": start, "end": end, "announced_at": announced, **amount}])
    return rows.with_columns(pl.col("end").cast(rows["start"].dtype))


def potential(tables, known_at=99):
    fleet = load_fleet(tables)
    return fleet.potential(fleet.measurements.times, T0 + known_at * HOUR)[:, 0]


def reporting(power, **columns):
    tables = frames({"a": power})
    more = [pl.Series(name, values, pl.Float64) for name, values in columns.items()]
    return tables | {"measurements": tables["measurements"].with_columns(more)}


def test_readings_are_scaled_up_where_turbines_were_out():
    """2 MW from half the turbines is 4 of 10. With none left, a reading says nothing."""
    assert potential(frames({"a": [2, 2, 2]}, outages=outage(0, 1, available_mw=5))) == pytest.approx([0.2, 0.4, 0.2])
    reported = reporting([2, 2, 0, 2], available_mw=[10, 2.5, 0, None])
    assert potential(reported) == pytest.approx([0.2, 0.8, NAN, 0.2], nan_ok=True)


def test_a_reading_is_a_gap_where_a_limit_bound_and_stands_where_it_did_not():
    expected = pytest.approx([0.3, NAN, 0.1, 0.3], nan_ok=True)
    assert potential(frames({"a": [3, 3, 1, 3]}, outages=outage(0, 2, limit_mw=3), **WEATHER)) == expected
    assert potential(reporting([3, 3, 1, 3], limit_mw=[None, 3, 3, None]) | WEATHER) == expected
    assert potential(reporting([3, 3, 1, 3], curtailed=[0, 1, 0, 0])) == expected


def test_without_weather_only_a_very_low_limit_leaves_a_gap():
    assert potential(reporting([3, 0.5], limit_mw=[3, 0.5])) == pytest.approx([0.65, NAN], nan_ok=True)


def test_under_a_high_limit_the_potential_is_put_halfway_to_full_power():
    assert potential(reporting([8, 5], limit_mw=[8, 8]) | WEATHER) == pytest.approx([0.9, 0.5])


def test_a_reading_beyond_its_declaration_is_taken_as_it_is():
    assert potential(reporting([7, 7], available_mw=[5, None], limit_mw=[None, 2])) == pytest.approx([0.7, 0.7])


def test_an_outage_changes_no_reading_before_it_is_announced():
    tables = frames({"a": [2, 2, 2]}, outages=outage(0, 1, announced=5, available_mw=5))
    assert [potential(tables, known_at)[1] for known_at in (4, 5)] == pytest.approx([0.2, 0.4])


def test_capacity_is_dated_and_there_is_none_before_the_first_date():
    farms = pl.DataFrame({"farm": "a", "capacity_mw": [20, 5], "valid_from": hours(2, 0)})
    tables = frames({"a": [0, 4, 4, 4]}) | {"farms": farms}
    assert load_fleet(tables).capacity.tolist() == [20]
    assert potential(tables) == pytest.approx([NAN, 0.8, 0.8, 0.2], nan_ok=True)


def test_a_limit_for_part_of_an_interval_holds_for_that_part():
    """2 MW for a quarter of the hour, and up to 10 for the rest."""
    fleet = load_fleet(frames({"a": [1, 1]}, outages=outage(1.75, 5, limit_mw=2)))
    plant = fleet.as_of(np.array([T0 + HOUR])).plant(np.array([[HOUR], [2 * HOUR]]))
    assert plant.most.ravel() == pytest.approx([0.8, 0.2])


def test_announcements_equal_a_count_minute_by_minute():
    rng = np.random.default_rng(0)
    start = rng.choice(600, 30, replace=False)
    end, announced, left = start + rng.integers(1, 200, 30), rng.integers(0, 600, 30), rng.integers(0, 10, 30)
    times = {"start": hours(*start / 60), "end": hours(*end / 60), "announced_at": hours(*announced / 60)}
    outages = load_fleet(
        frames({"a": [0, 0]}, outages=pl.DataFrame({"farm": "a", "available_mw": left, **times}))
    ).outages
    minutes = np.arange(720)[:, None]
    for origin in (0, 200, 600):
        in_force = (start <= minutes) & (minutes < end) & (announced <= origin)
        expected = np.where(in_force, left / 10, 1).min(1).reshape(12, 60).mean(1)
        found = outages.at(T0 + 60 * origin, T0 + HOUR * np.arange(1, 13), HOUR, np.array([0, 0]))
        np.testing.assert_allclose(found.available, np.stack([expected, expected], 1), atol=1e-5)


def available_next(power, known_at):
    fleet = load_fleet(frames({"a": power}, outages=outage(0, None, available_mw=0)))
    return fleet.as_of(np.array([T0 + known_at * HOUR])).plant(np.array(HOUR)).available.item()


def test_the_meter_overrules_an_outage_from_the_third_reading_that_disagrees():
    power = [5, 0, 0, 4, 5, 6, 4]
    assert [available_next(power, known_at) for known_at in (3, 4, 5, 6)] == [0, 0, 1, 1]


def test_an_outage_that_began_late_counts_again_three_hours_after_the_farm_stopped():
    power = [5, 4, 5, 6, 4, *[0] * 6]
    assert [available_next(power, known_at) for known_at in (4, 6, 7, 10)] == [1, 1, 0, 0]


def test_no_calm_brings_back_an_outage_that_twelve_hours_have_contradicted():
    assert available_next([*[4, 5] * 7, *[0] * 30], known_at=43) == 1


def test_nothing_is_read_of_an_unmetered_farm():
    tables = frames({"a": [1, 2], "b": [3, 4]})
    fleet = load_fleet(tables | {"farms": tables["farms"].with_columns(metered=pl.Series([False, None]))})
    known = fleet.as_of(np.array([T0 + HOUR]))
    assert known.latest()[0].ravel() == pytest.approx([NAN, 0.4], nan_ok=True)
    assert fleet.actual_mw(np.array(T0 + HOUR)).tolist() == [2, 4]


def test_the_meter_overrules_a_dated_capacity_in_favour_of_the_largest():
    farms = pl.DataFrame({"farm": "a", "capacity_mw": [10, 5], "valid_from": hours(None, 2)})
    fleet = load_fleet(frames({"a": [4, 4, 4, 5, 5.9, 6.5, 7, 7.5]}) | {"farms": farms})
    built = fleet.as_of(T0 + HOUR * np.array([6, 7])).plant(np.array(HOUR)).built
    assert built.ravel().tolist() == [0.5, 1]
