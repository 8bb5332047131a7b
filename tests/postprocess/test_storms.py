import numpy as np
import polars as pl
import pytest
from helpers import HOUR, RELEASED, T0
from sklearn.linear_model import LinearRegression
from stepping import evidence, q, recent
from windy import history, planted, steady

import windahead
from windahead.postprocess.storms import Storms

RUNNING = [0.9] * 6
# Of the normal distribution with a deviation of 2.5 m/s, at 1 m/s either side of the cut-out; times 0.95.
HALF_SHUT, ALL_SHUT = 0.95 * 0.6554, 0.95 * 0.3446


def through(tables, mean=0.9, leads=1, step=None):
    return (step or Storms()).apply(steady(tables, mean, leads), recent())


def means(forecast):
    return forecast.mean[:, 0, 0]


def test_an_ordinary_wind_changes_nothing():
    forecast = steady(planted(RUNNING, [17] * 7), 0.9)
    assert Storms().apply(forecast, recent()) is forecast


def test_at_the_cut_out_about_half_is_shut():
    forecast = through(planted(RUNNING, [15] * 6 + [25]))
    (held,) = forecast.states
    assert means(forecast) == pytest.approx(0.9 * (1 - 0.95 / 2), abs=0.001)
    assert (held.kind, held.since.item()) == ("storm", 0)
    assert held.probability.item() == pytest.approx(HALF_SHUT, abs=0.001)
    assert held.at_stake.item() == pytest.approx(0.9 * (HALF_SHUT + ALL_SHUT) / 2 / HALF_SHUT, abs=0.001)
    assert q(forecast, 20) == pytest.approx(0, abs=1e-4)
    assert q(forecast, 90) > 0.85


def test_a_farm_restarts_only_well_below_the_cut_out():
    rising, _, falling, after = means(through(planted(RUNNING, [15] * 6 + [22, 35, 22, 12]), leads=4))
    assert rising == pytest.approx(0.9 * (1 - 0.95 * (0.2119 + 0.0548) / 2), abs=0.002)  # 0.8 and 1.6 deviations below
    assert falling == pytest.approx(0.9 * (1 - 0.95 / 2), abs=0.001)
    assert after == pytest.approx(0.9, abs=0.001)


def test_a_storm_before_the_origin_counts_unless_the_farm_is_seen_to_run():
    wind = [15] * 4 + [35, 22, 22]
    silent = steady(planted([0.9] * 2, wind), 0.9, origins=[5])
    assert means(Storms().apply(silent, recent())) == pytest.approx(0.9 * (1 - 0.95 / 2), abs=0.001)
    assert means(through(planted(RUNNING, wind))) > 0.75


@pytest.mark.parametrize("model_says", [0.9, 0.7, 0.5])
def test_what_the_model_has_learnt_is_not_counted_twice(model_says):
    forecast = through(planted(RUNNING, [15] * 6 + [25]), model_says)
    assert means(forecast) == pytest.approx(0.9 * (1 - 0.95 / 2), abs=0.001)


def test_a_storm_never_raises_a_low_forecast():
    assert means(through(planted(RUNNING, [15] * 6 + [25]), 0.2)) == pytest.approx(0.2, abs=0.001)


def test_a_shut_farm_stays_shut_and_then_comes_back_though_the_model_reads_a_calm():
    tables = planted([0.9] * 4 + [0, 0], [20] * 4 + [26, 23, 23, 23, 15, 12])
    forecast = through(tables, mean=0.02, leads=4)
    assert means(forecast) == pytest.approx([0.045, 0.045, 0.9, 0.83], abs=0.005)  # the usual curve, at 15 and 12 m/s
    assert forecast.states[0].since.item() == T0 + 3 * HOUR


def test_a_farm_that_had_stopped_before_the_storm_is_not_brought_back():
    forecast = through(planted([0.5] + [0] * 5, [10] * 4 + [26, 26, 12]), mean=0.02)
    assert means(forecast) == pytest.approx(0.02, abs=0.001)
    assert forecast.states[0].since.item() == 0


def test_without_weather_a_measured_gale_counts_for_the_first_hours():
    forecast = through(planted(RUNNING, measured=[15] * 5 + [9 + 16 * np.exp(1 / 12)]), leads=24)  # 25 an hour later
    assert means(forecast)[[0, -1]] == pytest.approx([0.9 * (1 - 0.95 / 2), 0.9], abs=0.001)


def test_a_storm_fades_where_the_weather_ends():
    after_the_end = means(through(planted(RUNNING, [15] * 6 + [35]), leads=24))
    assert after_the_end[1] < 0.1 < 0.85 < after_the_end[-1]
    assert np.diff(after_the_end).max() < 0.2


def test_an_origin_does_not_depend_on_the_others():
    tables = planted([0.9] * 30, [17] * 20 + [30] * 12)
    together = Storms().apply(steady(tables, 0.9, origins=[5, 25]), recent())
    for index, origin in enumerate([5, 25]):
        alone = Storms().apply(steady(tables, 0.9, origins=[origin]), recent())
        np.testing.assert_array_equal(together.knots[:, index], alone.knots[:, 0])


@pytest.mark.parametrize(
    ("top", "stops_at", "low", "high"), [(14, 99, 24.75, 25.25), (24, 20, 19, 21), (32, 99, 35, 40)]
)
def test_history_wins_over_the_usual_cut_out(top, stops_at, low, high):
    step = Storms.fit(evidence(planted(*history(top, stops_at=stops_at))))
    assert low <= step.forecast_cut_out[0] <= high


def test_the_cut_out_by_measured_wind_is_learnt_too():
    power, wind = history(24, stops_at=20)
    assert 19 <= Storms.fit(evidence(planted(power, measured=wind))).measured_cut_out[0] <= 21


def test_a_cut_out_that_is_stated_after_training_wins():
    step = Storms.fit(evidence(planted(*history(32))))
    wind = [15] * 6 + [26]
    assert means(through(planted(RUNNING, wind), step=step)) > 0.89
    assert means(through(planted(RUNNING, wind, cut_out=18.0), step=step)) < 0.06
    assert means(through(planted(RUNNING, wind, cut_out=34.0))) > 0.89


@pytest.mark.parametrize("model", ["persistence", "climatology", "power-curve", LinearRegression()], ids=str)
@pytest.mark.parametrize("speed", [35, 45])
def test_every_model_expects_a_shutdown_that_its_history_never_had(model, speed):
    power, wind = history(14, days=15)
    trained = windahead.train(planted(power, wind), "3h", model=model)
    rows = windahead.forecast(trained, planted(power + RUNNING, wind + [12] * 6 + [speed] * 3)).filter(unit="a")
    assert rows["mean_mw"].max() < 0.6
    assert rows["q50"].max() < 0.01


def test_weather_that_came_after_training_is_read_unless_it_was_turned_down():
    power, wind = history(14, days=5)
    stormy = planted(power + RUNNING, wind + [12] * 6 + [40])
    had_none = windahead.train(planted(power), "1h", model="persistence")
    refused = windahead.train(planted(power, wind), "1h", model="persistence", weather=False)
    assert windahead.forecast(had_none, stormy)["mean_mw"].max() < 0.6
    assert windahead.forecast(refused, stormy)["mean_mw"].min() > 8


def test_a_model_of_format_1_knows_storms():
    folder = RELEASED / "format-1"
    model, fleet = windahead.load_model(folder / "fleetnet.windahead"), windahead.load_fleet(folder / "fleet")
    (weather,) = fleet.weather.values()
    weather.column("wind_speed_100m")[:] = 40
    forecast = model.distributions(fleet, fleet.latest_origin())
    assert forecast.possible.max() < 0.06
    assert "storm" in [held.kind for held in forecast.states]


def test_a_long_stop_in_a_storm_is_not_also_taken_for_a_farm_that_is_down():
    power, wind = history(14, days=15)
    model = windahead.train(planted(power, wind), "3h", model="power-curve")
    fleet = windahead.load_fleet(planted(power + RUNNING + [0] * 18, wind + [14] * 6 + [28] * 18 + [23, 14, 14]))
    forecast = model.distributions(fleet, fleet.latest_origin())
    assert [held.kind for held in forecast.states] == ["storm"]
    assert means(forecast)[0] < 0.4 < 0.85 < means(forecast)[-1]


def test_a_spike_of_the_anemometer_is_no_storm():
    tables = planted(RUNNING * 2, measured=[12] * 11 + [40])
    every_ten_minutes = pl.col("time").first() + (pl.col("time") - pl.col("time").first()) / 6
    tables["measurements"] = tables["measurements"].with_columns(every_ten_minutes)
    assert means(through(tables)) == pytest.approx(0.9)


@pytest.mark.parametrize(("power", "forecast_wind"), [(RUNNING, [15] * 7), ([0.9] * 3 + [0] * 3, [6] * 7)])
def test_an_anemometer_that_the_meter_or_the_weather_belies_makes_no_storm(power, forecast_wind):
    measured = [40] * 6 if power == RUNNING else [6] * 3 + [40] * 3
    forecast = through(planted(power, forecast_wind, measured=measured))
    assert means(forecast) == pytest.approx(0.9, abs=0.002)
