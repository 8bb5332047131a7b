"""The rule for what was known at an origin."""

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames, hours
from hypothesis import given
from hypothesis import strategies as st

from windahead import InputError, load_fleet
from windahead.fleet.timeline import build_timeline


def known(fleet, hour):
    return load_fleet(fleet).as_of(np.array([T0 + round(hour * HOUR)]))


def power(fleet, origin, stamp):
    return known(fleet, origin).measured(["power_mw"], np.array([(stamp - origin) * HOUR])).item()


def speeds(fleet, origin, *stamps, source="weather"):
    offsets = ((np.array(stamps)[:, None] - origin) * HOUR).astype(int)
    return known(fleet, origin).weather(source, ["wind_speed"], offsets).ravel().tolist()


def with_weather(issued, time, speed, **config):
    weather = pl.DataFrame({"farm": "a", "time": hours(*time), "wind_speed": pl.Series(speed, dtype=pl.Float64)})
    weather = weather.with_columns(issued_at=pl.Series(hours(*issued))) if issued else weather
    return frames({"a": [1, 2, 3]}, weather=weather, **{"weather_delay": "0m"} | config)


def test_late_and_corrected_readings_count_from_their_arrival():
    readings = pl.DataFrame(
        {"time": hours(0, 1, 1, 2), "farm": "a", "power_mw": [1, 2, 5, 3], "received_at": hours(None, 2, 4, 2)}
    )
    fleet = frames({"a": []}) | {"measurements": readings}
    np.testing.assert_equal([power(fleet, origin, 1) for origin in (1, 2, 3, 4)], [np.nan, 2, 2, 5])
    assert power(fleet, 0, 0) == 1
    assert [value.item() for value in known(fleet, 1).latest()] == pytest.approx([0.1, HOUR])


def test_a_delay_hides_the_newest_readings_and_moves_the_latest_origin():
    fleet = frames({"a": [1, 2, 3]}, measurement_delay="10m")
    np.testing.assert_equal([power(fleet, 1, 1), power(fleet, 2, 1)], [np.nan, 2])
    assert load_fleet(fleet).latest_origin() == T0 + 3 * HOUR


def test_a_start_stamp_is_known_when_its_interval_ends():
    fleet = frames({"a": [1, 2, 3]}, stamps="start")
    np.testing.assert_equal([power(fleet, 0, 0), power(fleet, 1, 1)], [np.nan, 1])


def test_empty_rows_at_the_end_do_not_move_the_latest_origin():
    assert load_fleet(frames({"a": [1, 2, None, None]})).latest_origin() == T0 + HOUR


def test_a_run_published_after_the_origin_is_not_used():
    fleet = with_weather([0, 6], [12, 12], [5, 9], weather_delay="4h")
    np.testing.assert_equal([speeds(fleet, origin, 12) for origin in (3, 4, 9, 10)], [[np.nan], [5], [5], [9]])


def test_the_previous_run_covers_a_run_that_ends_in_nulls():
    assert speeds(with_weather([0, 0, 1, 1], [5, 6, 5, 6], [4, 5, 8, None]), 2, 5, 6) == [8, 5]


def test_weather_at_uneven_steps_is_interpolated_but_not_over_long_gaps():
    fleet = with_weather([0] * 4, [1, 2, 5, 20], [4, 6, 12, 3])
    np.testing.assert_allclose(speeds(fleet, 0, 1.5, 3, 4, 10, 21), [5, 8, 10, np.nan, np.nan])


def test_interpolation_does_not_reach_a_stamp_that_had_not_arrived():
    fleet = with_weather(None, [3, 4], [4, 8], weather_known_ahead="2h")
    np.testing.assert_equal([speeds(fleet, 1.5, 3, 3.5), speeds(fleet, 2, 3, 3.5)], [[4, np.nan], [4, 6]])


def test_each_source_has_its_own_delay():
    fleet = with_weather([0, 0], [9, 9], [5, 7], weather_delay={"Fast": "1h", "slow": "6h"})
    fleet["weather"] = fleet["weather"].with_columns(source=pl.Series(["fast", "slow"]))
    np.testing.assert_equal([speeds(fleet, 2, 9, source=name) for name in ("fast", "slow")], [[5], [np.nan]])


def test_weather_without_issue_times_is_refused():
    with pytest.raises(InputError, match=r"no column issued_at.*weather_known_ahead"):
        load_fleet(with_weather(None, [3], [4]))


def test_equal_weather_rows_merge_and_unequal_ones_are_named():
    assert speeds(with_weather([0, 0], [3, 3], [4, 4]), 0, 3) == [4]
    with pytest.raises(InputError, match=r"row 2, column wind_speed: '5' differs from '4' in .*row 1"):
        load_fleet(with_weather([0, 0], [3, 3], [4, 5]))


def test_one_duplicate_in_the_150th_farm_is_found():
    fleet = frames({f"f{number}": [1, 2, 3] for number in range(1, 160)})
    twin = pl.DataFrame({"time": hours(1), "farm": "f150", "power_mw": 7.0})
    with pytest.raises(InputError, match="'f150'"):
        load_fleet(fleet | {"measurements": pl.concat([fleet["measurements"], twin])})


def test_a_later_announcement_replaces_an_outage():
    outages = pl.DataFrame(
        {"farm": "a", "start": hours(4, 4), "end": hours(8, 5.5), "available_mw": [2, 2], "announced_at": hours(1, 2)}
    )
    fleet = frames({"a": [1, 2, 3]}, outages=outages)
    available = [known(fleet, o).plant((np.arange(4, 8)[:, None] - o) * HOUR).available.ravel() for o in (0, 1, 2)]
    np.testing.assert_allclose(available, [[1, 1, 1, 1], [1, 0.2, 0.2, 0.2], [1, 0.2, 0.6, 1]], atol=1e-6)


def test_outages_within_one_step_add_up_and_the_lowest_holds_where_they_overlap():
    """In the fifth hour, 0 MW for two half hours. In the sixth, 5 of 10 MW, and 1 MW for its last quarter."""
    rows = {"start": hours(4, 4.5, 5, 5.75), "end": hours(4.5, 5, 6, 6), "available_mw": [0, 0, 5, 1]}
    fleet = frames({"a": [1, 2, 3]}, outages=pl.DataFrame({"farm": "a", **rows, "announced_at": hours(1)[0]}))
    available = known(fleet, 2).plant(np.array([[3], [4]]) * HOUR).available.ravel()
    np.testing.assert_allclose(available, [0, 0.75 * 0.5 + 0.25 * 0.1], atol=1e-6)


def test_frozen_curtailed_and_impossible_readings_are_scored_but_are_not_targets():
    mw = [1, 2, *[4] * 8, *[0] * 8, *[10] * 8, 3, -999, 5]
    fleet = frames({"a": mw})
    fleet["measurements"] = fleet["measurements"].with_columns(curtailed=pl.col("power_mw") == 3)
    loaded = load_fleet(fleet)
    times, targets = loaded.targets(T0 + 99 * HOUR)
    assert ((times[~np.isnan(targets[:, 0])] - T0) // HOUR).tolist() == [0, 1, *range(10, 26), 28]
    assert loaded.actual_mw(T0 + np.arange(len(mw)) * HOUR).ravel().tolist() == [max(value, 0) for value in mw]


@given(
    st.dictionaries(st.tuples(st.integers(0, 5), st.integers(0, 2), st.integers(0, 12)), st.integers(0, 99), min_size=1)
)
def test_every_origin_sees_the_last_version_that_had_arrived(rows):
    time, farm, arrival = np.array(list(rows)).T
    timeline = build_timeline(time, farm, arrival, {"x": np.array(list(rows.values()), "f4")}, 3, pytest.fail)
    seen = timeline.at(["x"], np.arange(13)[:, None], np.arange(6), np.arange(3))[0]
    for (origin, stamp, which), value in np.ndenumerate(seen):
        arrived = [key for key in rows if key[:2] == (stamp, which) and key[2] <= origin]
        np.testing.assert_equal(value, rows[max(arrived)] if arrived else np.nan)


def random_rows(rng, farms, alike):
    """Versions for some cells over 30 hours, with gaps. If `alike`, every farm has the same ones."""
    count = 40 * (1 if alike else farms)
    times, arrivals = rng.integers(30, size=count) * HOUR, rng.permutation(count * 9)[:count] * 30 * HOUR // (count * 9)
    gap, farm = rng.random(count) < 0.2, rng.integers(farms, size=count)
    if alike:
        times, arrivals, gap, farm = (
            *(v.repeat(farms) for v in (times, arrivals, gap)),
            np.tile(np.arange(farms), count),
        )
    return times, farm, arrivals, np.where(gap, np.nan, rng.random(len(gap))).astype(np.float32)


def everything_known(timeline, farms):
    origins, times = np.arange(32)[:, None] * HOUR, np.arange(-4, 64) * HOUR // 2
    return timeline.around(["a", "b"], origins, times, np.array(farms))


@given(st.integers(0, 10**6))
def test_farms_that_are_read_together_get_what_each_would_alone(seed):
    times, farm, arrivals, values = random_rows(np.random.default_rng(seed), 3, alike=seed % 2)
    together = everything_known(build_timeline(times, farm, arrivals, {"a": values}, 3), [2, 0, 1])
    for place, index in enumerate([2, 0, 1]):
        own = farm == index
        alone = build_timeline(times[own], farm[own] * 0, arrivals[own], {"a": values[own]}, 1)
        np.testing.assert_array_equal(together[..., place], everything_known(alone, [0])[..., 0])


@given(st.integers(0, 10**6))
def test_joining_later_rows_equals_reading_all_at_once(seed):
    times, farm, arrivals, values = random_rows(np.random.default_rng(seed), 3, alike=False)
    later = (arrivals > 20 * HOUR) & (times > seed % 20 * HOUR)
    kept = later | (arrivals <= 20 * HOUR)

    def of(rows, *names):
        columns = {"a": values, "b": np.where(later, arrivals, np.nan).astype(np.float32)}
        return build_timeline(times[rows], farm[rows], arrivals[rows], {name: columns[name][rows] for name in names}, 3)

    joined, whole = of(kept & ~later, "a").joined(of(later, "a", "b")), of(kept, "a", "b")
    np.testing.assert_array_equal(everything_known(joined, [0, 1, 2]), everything_known(whole, [0, 1, 2]))


def test_runs_without_a_stated_delay_are_known_after_six_hours(caplog):
    fleet = with_weather([0], [12], [5], weather_delay={})
    np.testing.assert_equal([speeds(fleet, origin, 12) for origin in (5, 6)], [[np.nan], [5]])
    assert "no weather_delay" in caplog.text


@pytest.mark.parametrize(("stated", "step"), [({}, 1), ({"step": "2h"}, 2)])
def test_the_step_changes_only_when_it_is_stated(stated, step):
    fleet = load_fleet(frames({"a": [1] * 41 + [None, 2] * 30}, **stated))
    assert fleet.step == step * HOUR
    np.testing.assert_equal(fleet.actual_mw(T0 + HOUR * np.array([99, 100]))[:, 0], [np.nan, 2])
