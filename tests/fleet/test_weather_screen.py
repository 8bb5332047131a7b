"""Planted faults in made-up weather: a wind that swings between 5 and 11 m/s, which all runs agree on."""

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, breeze, frames, hours

import windahead
from windahead.forecasting.weather_notices import bad_weather_runs

FARMS = ["a", "b", "c"]
SPEEDS = pl.col("^wind_speed.*$")
DAYS = 12
BAD = 8 * 24  # the hour at which faults begin


def weather(every=12, reach=48):
    """Runs of `reach` hours, or without issue times if `every` is None. `made` and `hour` count hours."""
    runs = [(hour, hour) for hour in range(DAYS * 24)]
    if every:
        runs = [(made, made + lead) for made in range(0, DAYS * 24, every) for lead in range(1, reach + 1)]
    made, hour = np.array(runs).T
    rows = pl.DataFrame({"made": made, "hour": hour, "time": hours(*hour.tolist()), "issued_at": hours(*made.tolist())})
    rows = rows.join(pl.DataFrame({"farm": FARMS, "phase": [0.0, 0.3, 0.6]}), how="cross")
    speed = 8 + 3 * (pl.col("hour") / 5 + pl.col("phase")).sin()
    rows = rows.with_columns(wind_speed_100m=speed, wind_speed_10m=0.7 * speed, temperature_c=speed - 3)
    return rows.drop("phase") if every else rows.drop("phase", "issued_at")


def given(rows):
    timing = {"weather_delay": "0h"} if "issued_at" in rows.columns else {"weather_known_ahead": "24h"}
    return frames({farm: breeze(DAYS * 24) for farm in FARMS}, weather=rows.drop("made", "hour"), **timing)


def load(rows):
    return windahead.load_fleet(given(rows))


def changed(rows, where, value, columns=SPEEDS):
    return rows.with_columns(pl.when(where).then(value).otherwise(columns).name.keep())


def made_in(days):
    return pl.col("made").is_between(BAD, BAD + days * 24, closed="left")


def seen(fleet, variable="wind_speed_100m"):
    """What each sixth hour knew of the next day."""
    known = fleet.as_of(T0 + np.arange(0, DAYS * 24, 6) * HOUR)
    return known.weather("weather", [variable], np.arange(1, 25)[:, None] * HOUR)


def notices(fleet, hour):
    return list(bad_weather_runs(fleet, T0 + hour * HOUR, T0 + (hour + 24) * HOUR))


LAYOUTS = {"overlapping": weather(), "end to end": weather(24, 24), "no issue times": weather(None)}
each_layout = pytest.mark.parametrize("rows", LAYOUTS.values(), ids=list(LAYOUTS))


@each_layout
@pytest.mark.parametrize("days", [1, 3])
@pytest.mark.parametrize("factor", [0, 1.944, 2.237, 3.6])
def test_bad_runs_are_as_if_they_had_never_come(rows, days, factor):
    fleet = load(changed(rows, made_in(days), SPEEDS * factor))
    np.testing.assert_array_equal(seen(fleet), seen(load(rows.filter(~made_in(days)))))


def test_some_hours_of_zeros_within_a_run_cost_that_run():
    rows = weather()
    fleet = load(changed(rows, made_in(0.5) & (pl.col("hour") - pl.col("made")).is_between(11, 16), 0))
    np.testing.assert_array_equal(seen(fleet), seen(load(rows.filter(~made_in(0.5)))))


@each_layout
def test_one_height_in_km_per_hour_costs_the_whole_run(rows):
    low = pl.col("wind_speed_10m")
    fleet = load(changed(rows, made_in(1), low * 3.6, low))
    np.testing.assert_array_equal(seen(fleet), seen(load(rows.filter(~made_in(1)))))


@each_layout
def test_one_dead_farm_costs_the_others_nothing(rows):
    where = made_in(1) & (pl.col("farm") == "b")
    fleet = load(changed(rows, where, SPEEDS * 0))
    np.testing.assert_array_equal(seen(fleet), seen(load(rows.filter(~where))))
    assert [notice.farms for notice in notices(fleet, BAD + 1)] == [("b",)]


@each_layout
def test_a_farm_in_km_per_hour_is_caught(rows):
    fleet = load(changed(rows, made_in(1) & (pl.col("farm") == "b"), SPEEDS * 3.6))
    assert np.nanmax(seen(fleet)) <= 11


@each_layout
def test_fahrenheit_costs_only_the_temperature(rows):
    temperature = pl.col("temperature_c")
    fleet = load(changed(rows, made_in(1), temperature * 1.8 + 32, temperature))
    assert np.nanmax(seen(fleet, "temperature_c")) <= 8
    np.testing.assert_array_equal(seen(fleet), seen(load(rows)))


@each_layout
@pytest.mark.parametrize("speed", [0.5, 28, 35, 45])
@pytest.mark.parametrize("only_newest", [False, True])
def test_a_day_of_steady_calm_or_storm_passes(rows, speed, only_newest):
    where = pl.col("hour").is_between(BAD + 12, BAD + 35)
    if only_newest:
        where &= pl.col("made") >= BAD
    fleet = load(changed(rows, where, SPEEDS * 0 + speed))
    known = fleet.as_of(np.array([T0 + (BAD + 1) * HOUR]))
    (midday,) = known.weather("weather", ["wind_speed_100m"], np.array(20 * HOUR))
    assert (midday == speed).all()
    assert not fleet.bad_weather


@each_layout
def test_a_storm_that_rises_over_half_a_day_passes(rows):
    gale = 27 * (-(((pl.col("hour") - BAD - 20) / 8) ** 2)).exp()
    assert not load(changed(rows, pl.col("made") >= BAD, SPEEDS + gale)).bad_weather


def test_the_run_after_one_that_was_too_low_passes():
    assert not load(changed(weather(), pl.col("made") == BAD, SPEEDS / 3.6)).bad_weather


def test_a_height_that_was_always_zero_is_no_dead_run():
    assert not load(weather().with_columns(wind_speed_10m=0.0)).bad_weather


@each_layout
def test_later_runs_change_no_verdict(rows):
    rows = changed(rows, made_in(3), SPEEDS * 3.6)
    so_far = load(rows.filter(pl.col("made") < BAD + 30))
    origins = slice(BAD // 6 + 1)
    np.testing.assert_array_equal(seen(so_far)[:, :, origins], seen(load(rows))[:, :, origins])


def test_a_run_is_named_while_it_is_the_newest():
    fleet = load(changed(weather(), pl.col("made") == BAD, SPEEDS * 3.6))
    (notice,) = notices(fleet, BAD + 11)
    assert (notice.kind, notice.start, notice.end) == ("bad-weather-run", T0 + (BAD + 1) * HOUR, T0 + (BAD + 48) * HOUR)
    assert "the run issued at 2026-01-09 00:00Z has wind_speed_100m as if in km/h" in notice.sentence
    assert not notices(fleet, BAD - 1)
    assert not notices(fleet, BAD + 12)


def test_a_forecast_names_it(caplog):
    fleet = load(changed(weather(), pl.col("made") == BAD, SPEEDS * 0))
    (origin,) = hours(BAD + 1)
    windahead.forecast(windahead.train(fleet, "6h", until=origin, model="power-curve"), fleet, at=origin)
    assert "the run issued at 2026-01-09 00:00Z has zeros for wind_speed_100m. That is set aside" in caplog.text


def test_check_reports_it():
    health = windahead.check(given(changed(weather(), pl.col("made") == BAD, SPEEDS * 0)))
    assert health.findings.filter(finding="bad weather run")["count"].to_list() == [3 * 48]


def test_a_file_of_impossible_km_per_hour_stops_nothing(tmp_path):
    rows = weather().with_columns(SPEEDS + 14).filter(pl.col("made") <= BAD)  # 19 to 25 m/s, or 68 to 90 km/h
    rows = changed(rows, pl.col("made") == BAD, SPEEDS * 3.6)
    fleet = given(rows)
    fleet["farms"].write_csv(tmp_path / "farms.csv")
    fleet["measurements"].write_csv(tmp_path / "measurements.csv")
    (tmp_path / "weather").mkdir()
    for (is_last,), part in rows.group_by(pl.col("made") == BAD):
        part.drop("made", "hour").write_csv(tmp_path / "weather" / f"{is_last}.csv")
    loaded = windahead.load_fleet(tmp_path)
    assert not loaded.faults
    assert np.nanmax(seen(loaded)) <= 25
