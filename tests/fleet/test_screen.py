"""Five farms of 10 MW in a steady breeze, with hourly readings. Something happens from hour 10."""

import numpy as np
import polars as pl
import pytest
from helpers import DATA, HOUR, T0, frames, hours

from windahead import load_fleet
from windahead.fleet.timeline import build_timeline

FARMS = list("abcde")


def breeze():
    return 4 + 0.3 * np.arange(5) + 0.5 * np.sin(np.arange(60)[:, None] / 3 + np.arange(5))


def tables_of(power, **more):
    return frames(dict(zip(FARMS, power.T.tolist(), strict=True)), **more)


def set_aside(tables):
    """For each kind, the hours and the number of readings."""
    rows = load_fleet(tables).meters.set_aside.with_columns(hour=(pl.col("time") - T0) // HOUR)
    return {kind: (part["hour"].unique().to_list(), part.height) for (kind,), part in rows.group_by("kind")}


def wind(speed):
    rows = pl.DataFrame({"time": hours(*range(60)), "wind_speed": float(speed)})
    return {"weather": rows.join(pl.DataFrame({"farm": FARMS}), how="cross"), "weather_known_ahead": "24h"}


@pytest.mark.parametrize(
    ("cells", "change", "expected"),
    [
        (np.s_[10, 0], lambda mw: 14, {"spike": ([10], 1)}),
        (np.s_[10:12, 0], lambda mw: 12, {"spike": ([10, 11], 2)}),
        (np.s_[10, 0], lambda mw: 4000, {"impossible": ([10], 1)}),
        (np.s_[10], lambda mw: 1, {"all at once": ([10], 5)}),
        (np.s_[10], lambda mw: 6.5, {"all at once": ([10], 5)}),
        (np.s_[10:13], lambda mw: 0, {"lost link": ([10, 11, 12], 15)}),
        (np.s_[10:12, :3], lambda mw: 0, {"lost link": ([10, 11], 6)}),
        (np.s_[10:13], lambda mw: mw / 6, {"wrong unit": ([10, 11, 12], 15)}),
        (np.s_[10:12], lambda mw: mw / 1000, {"wrong unit": ([10, 11], 10)}),
        (np.s_[10:], lambda mw: 0, {"lost link": (list(range(10, 34)), 120)}),  # after a day, the meters are believed
        (np.s_[10:, 0], lambda mw: 0, {}),  # one farm does trip
        (np.s_[10:], lambda mw: mw * np.append([0.6, 0.25], np.zeros(48))[:, None], {}),  # one turbine after another
        (np.s_[10:], lambda mw: np.minimum(mw + 2 * np.arange(1, 51)[:, None], 10), {}),  # to full power
    ],
)
def test_what_is_set_aside(cells, change, expected):
    power = breeze()
    power[cells] = change(power[cells])
    assert set_aside(tables_of(power)) == expected


@pytest.mark.parametrize(("speed", "passes"), [(1, True), (9, False), (27, True)])
def test_a_calm_or_a_storm_explains_a_fleet_that_stops_at_once(speed, passes):
    power = breeze()
    power[10:13] = 0
    assert (not set_aside(tables_of(power, **wind(speed)))) == passes


def test_a_declared_curtailment_is_no_lost_link():
    power = breeze()
    power[10:13] = 0
    tables = tables_of(power)
    assert not set_aside(
        tables | {"measurements": tables["measurements"].with_columns(curtailed=pl.col("power_mw") == 0)}
    )


def test_a_lone_farm_has_lost_its_link_if_its_anemometer_reads_zero_too():
    tables = frames({"a": [5, 6, 0, 0, 5]})
    readings = tables["measurements"].with_columns(wind_speed=pl.Series([8, 9, 0, 0, 8]))
    assert set_aside(tables | {"measurements": readings}) == {"lost link": ([2, 3], 2)}


def test_a_correction_takes_the_place_of_a_bad_reading():
    power = breeze()
    power[10, 0] = 14
    tables = tables_of(power)
    correction = pl.DataFrame({"time": hours(10), "farm": "a", "power_mw": 5.0, "received_at": hours(12)})
    fleet = load_fleet(tables | {"measurements": pl.concat([tables["measurements"], correction], how="diagonal")})
    seen = [fleet.potential(np.array(T0 + 10 * HOUR), T0 + hour * HOUR)[0] for hour in (11, 12)]
    assert seen == pytest.approx([np.nan, 0.5], nan_ok=True)


def test_later_corrections_do_not_hide_a_bad_telegram_from_its_own_origin():
    power = breeze()
    power[10] = 6.5
    tables = tables_of(power)
    corrections = pl.DataFrame(
        {"time": hours(10)[0], "farm": FARMS, "power_mw": breeze()[10], "received_at": hours(16)[0]}
    )
    fleet = load_fleet(tables | {"measurements": pl.concat([tables["measurements"], corrections], how="diagonal")})
    assert np.isnan(fleet.potential(np.array(T0 + 10 * HOUR), T0 + 10 * HOUR)).all()


def test_a_spike_is_judged_by_the_capacity_of_its_day():
    farms = pl.DataFrame({"farm": "a", "capacity_mw": [10, 20], "valid_from": hours(None, 999)})
    assert set_aside(frames({"a": [5, 6, 13.5, 5]}) | {"farms": farms}) == {"spike": ([2], 1)}


def spoiled(seed):
    """With bad telegrams, and readings that come late and out of order."""
    rng = np.random.default_rng(seed)
    power = breeze()
    for start in rng.integers(3, 55, 4):
        power[start : start + rng.integers(1, 8)] *= rng.choice([0, 0.1, 2.6])
    tables = tables_of(power.clip(max=14))
    late = rng.choice([0, 1, 4], power.size, p=[0.85, 0.1, 0.05])
    return tables, tables["measurements"].with_columns(received_at=pl.col("time") + pl.duration(hours=pl.Series(late)))


@pytest.mark.parametrize("seed", range(6))
def test_no_later_row_changes_what_an_origin_saw(seed):
    tables, readings = spoiled(seed)
    whole = load_fleet(tables | {"measurements": readings, "step": "1h"})
    assert whole.meters.set_aside.height
    for hour in range(5, 60, 4):
        then = load_fleet(
            tables | {"measurements": readings.filter(pl.col("received_at") <= hours(hour)[0]), "step": "1h"}
        )
        times, origin = T0 + HOUR * np.arange(60), T0 + hour * HOUR
        np.testing.assert_array_equal(then.potential(times, origin), whole.potential(times, origin))


@pytest.mark.parametrize("seed", range(3))
def test_readings_that_are_added_one_step_at_a_time_are_screened_alike(seed):
    tables, _ = spoiled(seed)
    whole = load_fleet(tables)
    fleet = load_fleet(tables | {"measurements": tables["measurements"].filter(pl.col("time") < hours(3)[0])})
    for time in whole.measurements.times[3:]:
        mw = whole.actual_mw(np.array(time))
        stamps = np.full(5, time)
        fleet = fleet.with_readings(
            build_timeline(stamps, np.arange(5), stamps, {"power_mw": mw, "power": (mw / 10).clip(0, 1)}, 5)
        )
    assert fleet.meters.set_aside.equals(whole.meters.set_aside)


@pytest.mark.skipif(not (DATA / "fleets").exists(), reason="needs the public fleets")
@pytest.mark.parametrize("name", ["gefcom2012", "hornsrev", "longyuan", "nz", "sotavento"])
def test_under_a_thousandth_of_real_readings_are_set_aside(name):
    fleet = load_fleet(DATA / "fleets" / name)
    assert fleet.meters.set_aside.height < 0.001 * np.isfinite(fleet.measurements.column("power")).sum()
