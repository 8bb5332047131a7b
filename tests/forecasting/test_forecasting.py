"""Training, forecasts and backtests, from Python."""

import json
import logging
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, frames, hours, numbers, shares
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import windahead
from windahead import InputError, clock, physics

END = datetime(2026, 3, 1, tzinfo=UTC)
ORIGIN = END - timedelta(days=3)
QUICK = {"settings": {"steps": 300, "members": 2}}


@pytest.fixture(scope="module")
def net(simulated):
    return windahead.train(simulated, "12h", until=END - timedelta(days=14), **QUICK)


def test_models_that_read_weather_beat_those_that_do_not(simulated):
    models = {name: name for name in ("fleetnet", "lightgbm", "power-curve", "climatology")}
    models["ridge"] = make_pipeline(StandardScaler(), Ridge())
    summary = windahead.backtest(simulated, "12h", model=models, settings=QUICK["settings"] | {"rows": 20_000}).summary
    assert set(summary["model"][-2:]) == {"persistence", "climatology"}
    assert summary.filter(model="fleetnet")["farm_coverage80"].item() == pytest.approx(0.8, abs=0.15)


def test_the_total_is_narrower_than_the_sum_of_its_farms(net, simulated):
    table = windahead.forecast(net, simulated, at=ORIGIN)
    width = dict(table.group_by("level").agg((pl.col("q90") - pl.col("q10")).sum()).rows())
    assert 0.3 * width["farm"] < width["total"] < 0.97 * width["farm"]


def test_a_forecast_starts_from_the_latest_measurement_and_says_its_age(net, simulated, caplog):
    caplog.set_level(logging.INFO, "windahead")
    table = windahead.forecast(net, simulated, quantiles="1:99")
    assert table["origin"].unique().to_list() == [END]
    assert table["time"].unique().sort().to_list() == [END + timedelta(hours=lead) for lead in range(1, 13)]
    assert table.columns[:7] == ["origin", "time", "unit", "level", "model", "mean_mw", "q1"]
    assert (np.diff(numbers(table)[:, 1:]) >= 0).all()
    assert f"2026-03-01 00:00Z, which is {(datetime.now(UTC) - END).days}d" in caplog.text


def test_at_now_works_from_weather_alone(caplog, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: int(END.timestamp()) + 1000)
    fleet = windahead.simulate(3, 60, step="1h", seed=1)
    recent = pl.col("time") > END - timedelta(days=5)
    old = fleet | {"measurements": fleet["measurements"].filter(~recent)}
    model = windahead.train(old, "12h", **QUICK)
    tables = []
    for speed in (3.0, 14.0):
        weather = fleet["weather"].with_columns(
            pl.when(recent).then(speed).otherwise("wind_speed_100m").alias("wind_speed_100m")
        )
        tables.append(windahead.forecast(model, old | {"weather": weather, "outages": None}, at="now"))
    calm, windy = (shares(table, fleet["farms"])[:, 0].mean() for table in tables)
    assert calm < 0.25
    assert windy > 0.55
    assert tables[0]["origin"][0] == END
    assert "rests on weather alone" in caplog.text


def test_a_farm_without_weather_is_forecast_from_the_rest_and_named(net, simulated, caplog):
    lacking = simulated | {"weather": simulated["weather"].filter(pl.col("farm") != "sim-2")}
    means = [
        windahead.forecast(net, fleet, at=ORIGIN).filter(unit="sim-2")["mean_mw"] for fleet in (simulated, lacking)
    ]
    assert (means[0] - means[1]).abs().mean() < 0.1 * simulated["farms"]["capacity_mw"][1]
    assert "No weather of their own, so forecast from the rest of the fleet: sim-2" in caplog.text


def test_a_source_at_another_height_and_step_stands_in_for_a_missing_one(simulated, caplog):
    first = simulated["weather"].with_columns(source=pl.lit("first"))
    second = first.filter(pl.col("time").dt.hour() % 3 == 0).select(
        "time", "farm", "issued_at", wind_speed_10m=0.6 * pl.col("wind_speed_100m"), source=pl.lit("second")
    )
    both = simulated | {"weather": pl.concat([first, second], how="diagonal")}
    model = windahead.train(both, "12h", model="power-curve", until=ORIGIN)
    tables = [windahead.forecast(model, fleet, at=ORIGIN) for fleet in (both, both | {"weather": second})]
    assert_same(*tables, simulated["farms"], within=0.12)
    assert "source 'first' has nothing" in caplog.text


def test_the_power_curve_is_recovered_despite_density_and_curtailment():
    rng = np.random.default_rng(0)
    speed, celsius = np.append(rng.uniform(2, 16, 3000), [9, 9]), np.append(rng.uniform(-25, 35, 3000), [-20, 30])
    mw = 10 * physics.turbine_curve(physics.density_corrected_speed(speed, physics.air_density(celsius, 1013.25)))
    curtailed = (rng.random(3002) < 0.3) & (np.arange(3002) < 2999)  # a curtailment at the origin would go on
    fleet = frames({"a": np.where(curtailed, 0, mw)[:3000]}, weather_known_ahead="1d")
    fleet["measurements"] = fleet["measurements"].with_columns(curtailed=curtailed[:3000])
    middles = hours(*np.arange(3002) - 0.5)
    fleet["weather"] = pl.DataFrame({"time": middles, "farm": "a", "wind_speed": speed, "temperature_c": celsius})
    table = windahead.forecast(windahead.train(fleet, "2h", model="power-curve"), fleet)
    np.testing.assert_allclose(table.filter(unit="a")["mean_mw"], mw[-2:], atol=0.2)


def test_an_announced_limit_caps_the_forecast(net, simulated):
    outage = {"farm": "sim-1", "start": ORIGIN, "end": END, "limit_mw": 0.5, "announced_at": ORIGIN}
    table = windahead.forecast(net, simulated | {"outages": pl.DataFrame([outage])}, at=ORIGIN)
    free = windahead.forecast(net, simulated | {"outages": None}, at=ORIGIN)
    assert numbers(table.filter(unit="sim-1")).max() == pytest.approx(0.5, abs=1e-4)
    np.testing.assert_allclose(table["possible_mw"], free["mean_mw"], atol=0.5)


def test_an_announced_outage_scales_the_forecast(net, simulated):
    half = simulated["farms"]["capacity_mw"][0] / 2
    outage = {"farm": "sim-1", "start": ORIGIN, "end": END, "available_mw": half, "announced_at": ORIGIN}
    table = windahead.forecast(net, simulated | {"outages": pl.DataFrame([outage])}, at=ORIGIN)
    free = windahead.forecast(net, simulated | {"outages": None}, at=ORIGIN)
    np.testing.assert_allclose(numbers(table.filter(unit="sim-1")), numbers(free.filter(unit="sim-1")) / 2, atol=0.2)


def test_a_reported_limit_that_has_lasted_for_weeks_caps_the_forecast(net, simulated):
    def highest(days):
        limited = (pl.col("farm") == "sim-1") & (pl.col("time") > ORIGIN - timedelta(days=days))
        readings = simulated["measurements"].with_columns(limit_mw=pl.when(limited).then(2.0).otherwise(100.0))
        readings = readings.with_columns(
            power_mw=pl.when(limited).then(pl.col("power_mw").clip(0, 2)).otherwise("power_mw")
        )
        table = windahead.forecast(net, simulated | {"measurements": readings}, at=ORIGIN)
        return table.filter(unit="sim-1")["q90"].max()

    assert highest(days=15) == pytest.approx(2, abs=1e-4)
    assert highest(days=0.1) > 4


def test_the_forecast_follows_a_farm_that_is_being_built():
    """It runs at 40% until training ends, and is complete a month later."""
    fleet = windahead.simulate(3, 150, step="1h", end=END, seed=2)
    built = (0.4 + 0.6 * (pl.col("time") - (END - timedelta(days=70))).dt.total_days() / 30).clip(0.4, 1)
    fleet["measurements"] = fleet["measurements"].with_columns(
        pl.col("power_mw") * pl.when(farm="sim-1").then(built).otherwise(1)
    )
    result = windahead.backtest(fleet, "24h", start=END - timedelta(days=70), **QUICK)
    late = result.forecasts.filter(pl.col("origin") > END - timedelta(days=25), unit="sim-1")
    actual = fleet["measurements"].filter(pl.col("time") > END - timedelta(days=25), farm="sim-1")["power_mw"].mean()
    assert late["mean_mw"].mean() == pytest.approx(actual, rel=0.2)
    live = windahead.forecast(result.models[0], fleet, at=late["origin"][0])
    assert_same(result.forecasts.filter(origin=late["origin"][0]), live, fleet["farms"])


def test_a_stale_feed_and_a_new_farm_without_readings_widen_that_farms_intervals(net, simulated):
    def width(fleet, unit):
        tables = [windahead.forecast(net, fleet, at=END - timedelta(days=days)) for days in (3, 6, 9, 12)]
        return sum(
            table.filter(unit=unit).head(3).select(pl.col("q90") - pl.col("q10")).sum().item() for table in tables
        )

    stale = simulated | {
        "measurements": simulated["measurements"].filter(
            (pl.col("farm") != "sim-2") | (pl.col("time") < END - timedelta(days=13))
        )
    }
    tables = ("farms", "measurements", "weather", "outages")
    renamed = simulated | {
        name: simulated[name].with_columns(pl.col("farm").replace("sim-2", "new")) for name in tables
    }
    assert width(stale, "sim-2") > 1.1 * width(simulated, "sim-2")
    unmetered = renamed | {"measurements": renamed["measurements"].filter(pl.col("farm") != "new")}
    assert width(unmetered, "new") > 1.1 * width(simulated, "sim-2")
    assert width(renamed, "new") == pytest.approx(width(simulated, "sim-2"), rel=0.1)


def test_in_a_calm_low_quantiles_are_exactly_zero_and_nothing_is_below(net, simulated):
    calm = pl.when(pl.col("time") > ORIGIN - timedelta(days=1)).then(0.05).otherwise(1)
    fleet = simulated | {
        "measurements": simulated["measurements"].with_columns(
            pl.col("power_mw") * calm.floor(), pl.col("wind_speed") * calm
        ),
        "weather": simulated["weather"].with_columns(pl.col("wind_speed_100m") * calm),
    }
    table = windahead.forecast(net, fleet, at=ORIGIN)
    assert numbers(table).min() == 0
    assert (table.filter(level="farm")["q10"] == 0).all()


def test_near_leads_lean_on_measurements_and_far_ones_on_weather(net, simulated):
    inputs = net.explain(windahead.load_fleet(simulated), net.until + 3600 * np.arange(0, 200, 5))["inputs"]
    effect = {
        (name, minutes): value for name, minutes, value in inputs.select("input", "lead_minutes", "effect").rows()
    }
    assert effect["measurements", 60] > effect["measurements", 720]
    assert effect["weather", 720] > 2 * effect["measurements", 720]


def test_a_farm_that_is_always_zero_and_one_with_a_short_history(simulated):
    readings = simulated["measurements"].filter((pl.col("farm") != "sim-3") | (pl.col("time") > ORIGIN))
    readings = readings.with_columns(pl.col("power_mw") * (pl.col("farm") != "sim-1"))
    fleet = simulated | {"measurements": readings}
    table = windahead.forecast(windahead.train(fleet, "12h", **QUICK), fleet)
    assert np.isfinite(numbers(table)).all()
    assert (numbers(table.filter(unit="sim-1")) == 0).all()
    assert table.filter(unit="sim-3")["q90"].max() > 0


def test_a_refit_equals_a_model_trained_at_that_origin(simulated):
    result = windahead.backtest(simulated, "3h", model="climatology", start="2026-02-10", every="2d", refit="5d")
    for until, at in (("2026-02-10", "2026-02-14"), ("2026-02-16", "2026-02-18")):
        live = windahead.forecast(windahead.train(simulated, "3h", model="climatology", until=until), simulated, at=at)
        assert_same(result.forecasts.filter(origin=live["origin"][0]), live, simulated["farms"])


def test_a_refit_starts_from_the_first_model_unless_afresh(simulated):
    """After 25 steps a network is far from done, so one that has had 25 more is better."""
    options = {"settings": {"steps": 25, "members": 2, "blend": 0}}
    warm, fresh = (
        windahead.backtest(simulated, "6h", start="2026-02-10", every="1d", refit="9d", afresh=afresh, **options)
        for afresh in (False, True)
    )
    live = windahead.forecast(
        windahead.train(simulated, "6h", until="2026-02-19", **options), simulated, at="2026-02-20"
    )
    assert_same(fresh.forecasts.filter(origin=live["origin"][0]), live, simulated["farms"])
    assert (
        warm.summary.filter(model="fleetnet")["farm_rmse"][0] < fresh.summary.filter(model="fleetnet")["farm_rmse"][0]
    )


@pytest.mark.parametrize(("horizon", "leads"), [("10m", 1), ("1mo", 744)])
def test_horizons_from_one_step_to_a_month(horizon, leads):
    fleet = frames({"a": np.random.default_rng(0).uniform(0, 10, 1600)})
    table = windahead.forecast(windahead.train(fleet, horizon, settings={"steps": 20, "members": 1}), fleet)
    assert table.height == 2 * leads
    assert np.isfinite(numbers(table)).all()


def test_a_long_horizon_without_weather_says_what_to_expect(simulated, caplog):
    windahead.train(simulated, "6h", model="persistence", weather=False)
    assert "without weather" not in caplog.text
    windahead.train(simulated, "7h", model="persistence", weather=False)
    assert "without weather" in caplog.text
    assert "Open-Meteo" in caplog.text


class NoChange(BaseEstimator):
    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.zeros(len(x))


def test_a_foreign_regressor_loads_only_when_trusted(simulated, tmp_path):
    windahead.train(simulated, "1h", model=NoChange(), out=tmp_path / "model")
    with pytest.raises(InputError, match=r"trusted=\['test_forecasting.NoChange'\]"):
        windahead.load_model(tmp_path / "model")
    assert windahead.load_model(tmp_path / "model", trusted=["test_forecasting.NoChange"]).name == "NoChange"


def test_a_failed_save_leaves_the_earlier_model(net, tmp_path, monkeypatch):
    windahead.save_model(net, path := tmp_path / "model")
    before = path.read_bytes()
    monkeypatch.setattr(np, "save", lambda *_, **__: Path("/nowhere/at/all").read_bytes())
    with pytest.raises(OSError, match="nowhere"):
        windahead.save_model(net, path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_damaged_and_newer_model_files_are_named(net, tmp_path):
    windahead.save_model(net, path := tmp_path / "model")
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(InputError, match="damaged"):
        windahead.load_model(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 99, "windahead": "9.0"}))
    with pytest.raises(InputError, match=r"saved by windahead 9\.0, in a newer format"):
        windahead.load_model(path)
