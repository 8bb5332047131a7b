"""Other columns than in training, and hub heights. The made-up wind at 100 m is 1.5 times that at 10 m."""

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, assert_same, breeze, frames, hours

import windahead
from windahead.forecasting.notices import of_forecasts

COUNT = 24 * 10
ORIGIN = T0 + (COUNT - 30) * HOUR
AT = hours(COUNT - 30)[0]
HIGH = pl.col("wind_speed_100m")
WIND = np.array(breeze(COUNT, peak=12))


def weather_of(*farms):
    rows = pl.DataFrame({"time": hours(*range(COUNT)), "wind_speed_100m": WIND, "wind_direction_100m": 20 * WIND})
    rows = rows.with_columns(wind_speed_10m=HIGH / 1.5, wind_direction_10m=20 * HIGH, temperature_c=HIGH + 2)
    return rows.join(pl.DataFrame({"farm": farms}), how="cross")


FLEET = frames({"a": breeze(COUNT), "b": breeze(COUNT)}, weather=weather_of("a", "b"), weather_known_ahead="24h")
CHANGES = {
    "renamed": lambda rows: rows.rename({"wind_speed_100m": "wind_speed", "wind_direction_100m": "wind_direction"}),
    "only 10 m": lambda rows: rows.drop("wind_speed_100m", "wind_direction_100m"),
    "only 10 m of late": lambda rows: rows.with_columns(pl.when(pl.col("time") < AT).then(HIGH)),
    "another source": lambda rows: rows.with_columns(source=pl.lit("icon")),
}


@pytest.fixture(scope="module", params=["power-curve", "lightgbm"])
def model(request):
    return windahead.train(FLEET, "6h", until=AT, model=request.param, preset="fast")


def kinds(model, fleet):
    by_origin = of_forecasts(model, model.distributions(windahead.load_fleet(fleet), ORIGIN))
    return {notice.kind for notice in by_origin[ORIGIN]}


def known_of(fleet):
    return windahead.load_fleet(fleet).as_of(np.array([ORIGIN]))


@pytest.mark.parametrize("change", CHANGES.values(), ids=list(CHANGES))
def test_other_columns_give_the_same_forecast_and_a_notice(model, change):
    other = FLEET | {"weather": change(FLEET["weather"])}
    assert_same(windahead.forecast(model, other, at=AT), windahead.forecast(model, FLEET, at=AT), FLEET["farms"], 1e-3)
    assert kinds(model, other) == {"other-weather"}


def test_the_trained_columns_give_no_notice(model):
    assert not kinds(model, FLEET)


def test_air_and_directions_without_a_speed_are_no_weather(model):
    only_air = FLEET | {"weather": FLEET["weather"].drop("wind_speed_100m", "wind_speed_10m")}
    without = FLEET | {"weather": None}
    assert_same(windahead.forecast(model, only_air, at=AT), windahead.forecast(model, without, at=AT), FLEET["farms"])
    assert kinds(model, only_air) == {"missing-weather"}


def speed_read(model, fleet):
    """As a multiple of the wind at 100 m, for each farm."""
    (speed,) = model.model.weather_scale.physical(known_of(fleet), ["wind_speed"], np.array(0))
    return speed[0] / WIND[COUNT - 30]


def with_hubs(**heights):
    farms = pl.DataFrame({"farm": list(heights), "capacity_mw": 10.0, "hub_height_m": list(heights.values())})
    return FLEET | {"farms": farms, "weather": weather_of(*heights)}


def test_an_untrained_height_is_moved_by_the_seventh_power(model):
    rows = FLEET["weather"].select("time", "farm", wind_speed_50m=HIGH)
    assert speed_read(model, FLEET | {"weather": rows}) == pytest.approx(2 ** (1 / 7))


def test_wind_is_read_at_the_hub():
    """Ten times the height has 1.5 times the wind, so √10 times has √1.5 times."""
    fleet = with_hubs(a=100 / 10**0.5, b=100 * 10**0.5)
    model = windahead.train(fleet, "6h", until=AT, model="power-curve")
    assert speed_read(model, fleet) == pytest.approx([1.5**-0.5, 1.5**0.5], rel=1e-4)
    only_low = fleet | {"weather": fleet["weather"].drop("wind_speed_100m")}
    assert speed_read(model, only_low) == pytest.approx([1.5**-0.5, 1.5**0.5], rel=1e-4)


def test_a_new_farm_with_a_higher_hub_gets_more_and_trained_farms_keep_what_they_learnt(model):
    fleet = with_hubs(a=140.0, b=None, low=100 / 10**0.5, high=100 * 10**0.5)
    by_farm = dict(zip(known_of(fleet).names, speed_read(model, fleet), strict=True))
    assert by_farm == pytest.approx({"a": 1, "b": 1, "low": 1.5**-0.5, "high": 1.5**0.5}, rel=1e-4)
    table = windahead.forecast(model, fleet, at=AT)
    assert table.filter(unit="high")["mean_mw"].sum() > table.filter(unit="low")["mean_mw"].sum()
