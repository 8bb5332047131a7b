"""What every model must do."""

import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, numbers, shares
from sklearn.ensemble import HistGradientBoostingRegressor

import windahead
from windahead.models.registry import MODELS, model_class

CUTOFF = datetime(2026, 2, 20, tzinfo=UTC)
LATER = CUTOFF + timedelta(hours=49)  # after calibration has had errors to review
SMALL = {"steps": 25, "members": 2, "rounds": 30, "rows": 4000, "width": 8, "layers": 1, "weather_ahead": True}


@pytest.fixture(scope="module")
def fleet(simulated):
    """With readings that come late, and a correction that arrives just after each origin that is tested."""
    readings = simulated["measurements"].with_row_index()
    late = pl.when(pl.col("index") % 7 == 0).then(pl.duration(hours=3)).otherwise(pl.duration(hours=0))
    readings = readings.with_columns(received_at=pl.col("time") + late).drop("index")
    corrections = [
        readings.filter(pl.col("time").is_between(origin - timedelta(hours=30), origin)).with_columns(
            pl.col("power_mw") / 2, received_at=pl.lit(origin + timedelta(seconds=1))
        )
        for origin in (CUTOFF, LATER)
    ]
    return simulated | {"measurements": pl.concat([readings, *corrections])}


@pytest.fixture(scope="module", params=[*MODELS, "regressor", "stan@cluster", "lightgbm@total"])
def options(request):
    fields = model_class(request.param.partition("@")[0]).settings_type.model_fields
    model = (
        HistGradientBoostingRegressor(max_iter=10, max_features=0.5) if request.param == "regressor" else request.param
    )
    return {"model": model, "settings": {key: value for key, value in SMALL.items() if key in fields}}


@pytest.fixture(scope="module")
def model(fleet, options):
    return windahead.train(fleet, "6h", until=CUTOFF, **options)


@pytest.fixture(scope="module")
def live(model, fleet):
    return windahead.forecast(model, fleet, at=LATER)


def spoiled_after(fleet, origin):
    """The fleet with everything that arrived after `origin` replaced by extremes, and some of it removed."""

    def spoil(table, arrival, **values):
        changed = {name: pl.when(arrival > origin).then(value).otherwise(name) for name, value in values.items()}
        return table.with_columns(**changed).filter((arrival <= origin) | (pl.int_range(pl.len()) % 5 > 0))

    surprise = pl.DataFrame(
        {"farm": "sim-1", "start": origin - timedelta(days=9), "end": origin + timedelta(days=1), "available_mw": 0.0}
    ).with_columns(announced_at=origin + timedelta(minutes=1))
    weather = spoil(
        fleet["weather"], pl.col("issued_at") + timedelta(hours=4), wind_speed_100m=70.0, temperature_c=55.0
    )
    return fleet | {
        "measurements": spoil(fleet["measurements"], pl.col("received_at"), power_mw=9.0, wind_speed=60.0),
        "weather": weather.with_columns(gust=pl.when(pl.col("issued_at") > origin).then(30.0)),
        "outages": pl.concat([fleet["outages"].filter(pl.col("announced_at") <= origin), surprise]),
    }


def test_forecasts_are_finite_ordered_and_within_capacity(live, fleet):
    values = shares(live, fleet["farms"])
    assert values.shape == (6 * (3 + 2 + 1 + 1), 10)
    assert np.isfinite(values).all()
    assert values.min() >= 0
    assert values.max() <= 1 + 1e-6
    assert (np.diff(values[:, 1:]) >= 0).all()
    assert (values[:, -1] - values[:, 1]).mean() > 0.01


def test_means_add_up(live):
    sums = live.group_by("level", "time").agg(pl.col("mean_mw").sum()).pivot("level", index="time").drop("time")
    for level in sums.columns:
        np.testing.assert_allclose(sums[level], sums["total"], rtol=1e-5)


def test_saving_and_loading_changes_nothing(model, live, fleet, tmp_path):
    windahead.save_model(model, tmp_path / "model")
    np.testing.assert_array_equal(numbers(windahead.forecast(tmp_path / "model", fleet, at=LATER)), numbers(live))
    assert all(name.endswith((".json", ".npy")) for name in zipfile.ZipFile(tmp_path / "model").namelist())


def test_the_same_seed_and_past_give_the_same_model_whatever_came_later(options, live, fleet):
    again = windahead.train(spoiled_after(fleet, CUTOFF), "6h", until=CUTOFF, **options)
    np.testing.assert_array_equal(numbers(windahead.forecast(again, fleet, at=LATER)), numbers(live))


def test_what_arrives_after_the_origin_changes_nothing(model, live, fleet):
    np.testing.assert_array_equal(
        numbers(windahead.forecast(model, spoiled_after(fleet, LATER), at=LATER)), numbers(live)
    )


def test_a_backtest_equals_the_live_forecast(options, live, fleet):
    result = windahead.backtest(fleet, "6h", start=CUTOFF, end=CUTOFF + timedelta(days=3), **options)
    assert_same(result.forecasts.filter(origin=LATER), live, fleet["farms"])


def test_scenarios_add_up_and_agree_with_the_farms_quantiles(model, live, fleet):
    paths = windahead.scenarios(model, fleet, 400, at=LATER)
    sums = paths.group_by("level", "time", "scenario").agg(pl.col("power_mw").sum()).pivot("level", values="power_mw")
    np.testing.assert_allclose(sums["farm"], sums["total"], rtol=1e-5)
    drawn = (
        paths.filter(level="farm")
        .group_by("origin", "time", "unit")
        .agg(q30=pl.col("power_mw").quantile(0.3, "linear"))
    )
    assert_same(drawn, live.filter(level="farm").select(drawn.columns), fleet["farms"], within=0.01)


def test_farms_are_matched_by_name(model, live, fleet):
    reordered = windahead.forecast(model, fleet | {"farms": fleet["farms"].reverse()}, at=LATER)
    assert_same(reordered, live, fleet["farms"])


def test_a_dropped_farm_goes_and_a_new_one_is_forecast_and_named(model, fleet, caplog):
    renamed = {
        name: fleet[name].with_columns(pl.col("farm").replace("sim-2", "new"))
        for name in ("farms", "measurements", "weather", "outages")
    }
    table = windahead.forecast(model, fleet | renamed, at=LATER)
    assert set(table.filter(level="farm")["unit"]) == {"sim-1", "new", "sim-3"}
    assert np.isfinite(numbers(table)).all()
    assert "typical farm: new" in caplog.text


def test_it_forecasts_without_any_recent_feed(model, fleet):
    assert np.isfinite(numbers(windahead.forecast(model, fleet, at="2026-06-01"))).all()
