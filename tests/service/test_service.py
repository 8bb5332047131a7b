"""What the service issues, and when."""

import io
import os
from functools import partial

import numpy as np
import polars as pl
import pytest
from helpers import assert_same, numbers
from running import BEGIN, HOUR, archived, at, contents, in_process, readings, until

import windahead
from windahead import clock
from windahead.service.live import LiveFleet
from windahead.weather.weather_runs import latest_runs


def table(client, route="forecast", **query):
    reply = client.get(route, params=query | {"format": "csv"})
    assert reply.status_code == 200, reply.text
    return pl.read_csv(io.BytesIO(reply.content), try_parse_dates=True)


def origin_of(client):
    return client.service.deployments["net"].latest.origin


def retraining(client):
    return client.get("models").json()[0]["retraining"]


def drop(path, text):
    """A file that was completed a while ago."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    os.utime(path, (path.stat().st_mtime - 5,) * 2)


def test_a_forecast_waits_for_every_farm_but_not_for_ever(client, set_time):
    set_time(HOUR + 10)
    assert client.post("measurements", json=readings(BEGIN + HOUR, 5, 6)).json()["issued"] == []
    last = readings(BEGIN + HOUR, 7, farms=["SIM-3"])
    assert client.post("measurements", json=last).json() == {"stored": 1, "unchanged": 0, "issued": ["net", "curve"]}
    assert client.post("measurements", json=last).json() == {"stored": 0, "unchanged": 1, "issued": []}
    set_time(2 * HOUR + 119)
    assert client.service.scheduler.issue_due() == []
    set_time(2 * HOUR + 120)
    assert client.service.scheduler.issue_due() == ["net", "curve"]


def test_the_energy_lost_to_a_stop_is_that_of_the_forecast_before_it(served, served_models, set_time):
    with in_process(served, served_models[1]) as client:
        expected = table(client, unit="sim-1")["possible_mw"][0]
        stop = {"farm": "sim-1", "start": at(BEGIN).isoformat(), "available_mw": 0}
        client.post("outages", json=stop).raise_for_status()
        set_time(HOUR + 20)
        client.post("measurements", json=readings(BEGIN + HOUR, 0, 3, 9)).raise_for_status()
        client.service.scheduler.issue_due(at_once=True)
        (row,) = client.get("lost-energy", params={"unit": "sim-1", "days": 1}).json()["rows"]
    assert (row["outage_mwh"], row["curtailment_mwh"]) == pytest.approx((expected, 0), abs=0.01)


def test_late_and_corrected_rows_change_no_past_forecast_and_the_folder_gives_the_live_ones(
    client, set_time, served, served_models, simulated
):
    """Over midnight, when the calibration is reviewed, with weather that comes late and out of order, and an outage."""
    runs = simulated["weather"].filter(pl.col("issued_at") > at(BEGIN - 4 * HOUR)).partition_by("issued_at")
    before = {}
    for hour in range(1, 22):
        set_time(hour * HOUR + 20)
        client.post("measurements", json=readings(BEGIN + hour * HOUR, *[hour, 3, 9][: 3 - hour % 2]))
        set_time(hour * HOUR + 600)
        client.service.scheduler.issue_due()
        for value in (4, 5):  # a late reading, and its correction in the same second
            client.post("measurements", json=readings(BEGIN + hour * HOUR, value, farms=["sim-3"])).raise_for_status()
        if hour == 20:
            for run in (runs[1], runs[0]):
                client.post("weather", content=run.write_csv()).raise_for_status()
        if hour == 5:
            outage = {"farm": "sim-1", "start": at(BEGIN + 7 * HOUR).isoformat(), "available_mw": 1}
            client.post("outages", json=outage).raise_for_status()
        client.service.scheduler.prepare_next()
        now = contents(served / "service" / "forecasts")
        assert len(now) == 2 * (hour + 1)
        assert before.items() <= now.items()
        before = now
    fleet = windahead.load_fleet(served)
    assert fleet.actual_mw(np.array(BEGIN + HOUR)).tolist() == [1, 3, 5]
    for model in served_models:
        for hour in (0, 1, 4, 5, 6, 20, 21):
            origin = at(BEGIN + hour * HOUR)
            issued = archived(served, model.stem).filter(origin=origin)
            assert_same(issued, windahead.forecast(model, fleet, at=origin), simulated["farms"])
    in_the_outage = archived(served, served_models[0].stem).filter(pl.col("time") > at(BEGIN + 7 * HOUR), unit="sim-1")
    assert 0 < in_the_outage.filter(origin=at(BEGIN + 6 * HOUR))["q90"].max() <= 1
    assert "stale outage is ignored" in " ".join(client.get("forecast").json()["notices"])
    newest = runs[1].filter(farm="sim-1", time=at(BEGIN + 24 * HOUR))["wind_speed_100m"][0]
    known = client.service.fleet.as_of(np.array([BEGIN + 21 * HOUR]))
    assert known.weather("weather", ["wind_speed_100m"], np.array(3 * HOUR))[0, 0, 0] == pytest.approx(newest)


def test_json_csv_and_the_archive_agree(client, served, served_models):
    reply = client.get("forecast", params={"model": "curve", "unit": "Total"}).json()
    assert (reply["origin"], reply["simulated"], reply["notices"]) == (at(BEGIN).isoformat(), True, [])
    stored = archived(served, "curve").filter(unit="total")
    assert [row["q90"] for row in reply["rows"]] == pytest.approx(stored["q90"].to_list())
    for past in ({}, {"at": "2026-02-25 20:07"}):
        np.testing.assert_allclose(
            numbers(table(client, model="curve", level="total", **past)), numbers(stored), atol=1e-5
        )
    ramps, paths = windahead.ramps(served_models[0], served), windahead.scenarios(served_models[0], served, 7)
    np.testing.assert_allclose(table(client, "ramps")["rise_by"], ramps["rise_by"], atol=1e-5)
    np.testing.assert_allclose(table(client, "scenarios", count=7)["power_mw"], paths["power_mw"], atol=1e-4)


def test_scores_follow_the_readings_and_their_corrections(client, set_time, served):
    assert client.get("scores").status_code == 404
    first = table(client, unit="sim-1")["mean_mw"][0]
    capacity = client.service.fleet.capacity[0]
    set_time(HOUR + 10)
    for actual in (2, 12):
        client.post("measurements", json=readings(BEGIN + HOUR, actual, 1, 1))
        scored = table(client, "scores", unit="sim-1").filter(lead_minutes=60).row(0, named=True)
        assert (scored["n"], scored["bias"]) == (1, pytest.approx((actual - first) / capacity, abs=1e-5))
    client.service.scoring.update()
    assert set(pl.read_csv(served / "service" / "scores.csv")["model"]) == {"net", "curve"}
    assert 'windahead_farm_rmse{model="net"}' in client.get("metrics").text


def test_dropped_files_count_and_a_bad_one_stops_nothing(client, set_time, served, served_models):
    def csv(hour, *mw):
        return pl.DataFrame(readings(BEGIN + hour * HOUR, *mw)).write_csv(separator=";")

    def actual(hour):
        client.service.watcher.look()
        return client.service.fleet.actual_mw(np.array(BEGIN + hour * HOUR)).tolist()

    set_time(HOUR + 10)
    drop(served / "measurements" / "a.csv", csv(1, 1, 2, 3))
    drop(served / "measurements" / "name.csv", csv(2, 1).replace("sim-1", "nowhere"))
    drop(served / "measurements" / "year.csv", csv(2, 1).replace("2026", "2062"))
    drop(served / "measurements" / "grid.csv", csv(2, 1).replace("22:00", "22:20"))
    drop(served / "weather" / "record.csv", "time,farm,wind_speed\n2026-02-26T00:00Z,sim-1,5\n")
    assert actual(1) == [1, 2, 3]
    assert client.service.scheduler.issue_due() == ["net", "curve"]
    assert len(problems := client.get("health").json()["problems"]) == 4
    assert any("name.csv, row 2, column farm: 'nowhere'" in problem for problem in problems)
    assert len(LiveFleet(served).problems) == 4

    for name in ("measurements/year.csv", "measurements/grid.csv", "weather/record.csv"):
        (served / name).unlink()
    drop(served / "measurements" / "name.csv", csv(1, 8))
    assert actual(1) == [8, 2, 3]
    assert [problem[:14] for problem in client.get("health").json()["problems"]] == ["Files disagree"]

    drop(served / "farms.csv", (served / "farms.csv").read_text() + "new,10,,,,\n")
    set_time(2 * HOUR + 200)
    assert len(actual(1)) == 4
    client.service.scheduler.issue_due()
    assert "metered farms nearby: new" in client.get("forecast").json()["notices"][0]


def test_start_stamps_and_a_delay(simulated, served, served_models, set_time):
    (served / "fleet.toml").write_text(
        'timezone = "UTC"\nstamps = "start"\nmeasurement_delay = "30m"\nweather_delay = "4h"'
    )
    set_time(2 * HOUR + 40 * 60)
    with in_process(served, served_models[0]) as client:
        client.post("measurements", content="Time;Farm;Power (MW)\n25.02.2026 21:00;sim-1;1,5\n").raise_for_status()
        assert client.post("measurements", json=readings(BEGIN + 2 * HOUR, 1)).status_code == 422
        set_time(3 * HOUR + 120)
        client.service.scheduler.issue_due()
        live = table(client)
    fleet = windahead.load_fleet(served)
    assert fleet.actual_mw(np.array(BEGIN + 2 * HOUR))[0] == 1.5
    assert_same(live, windahead.forecast(served_models[0], fleet, at=at(BEGIN + 3 * HOUR)), simulated["farms"])


def test_health_fails_when_forecasts_stop(client, set_time):
    assert client.get("health").json() == {"status": "ok", "stale": [], "problems": []}
    set_time(2 * HOUR + 121)
    assert client.get("health").status_code == 503
    assert 'windahead_forecast_stale{model="net"} 1.0' in client.get("metrics").text
    client.service.scheduler.issue_due()
    assert client.get("health").status_code == 200
    assert "No farm has reported" not in client.get("forecast").text
    set_time(5 * HOUR + 121)
    client.service.scheduler.issue_due()
    assert "No farm has reported for 5h" in client.get("forecast").json()["notices"][0]


def test_memory_holds_recent_days_and_each_farms_last_reading(served, set_time):
    rows = pl.read_parquet(served / "measurements.parquet")
    rows.filter((pl.col("farm") != "sim-2") | (pl.col("time") <= at(BEGIN - 900 * HOUR))).write_parquet(
        served / "measurements.parquet"
    )
    recent, whole = LiveFleet(served, 240 * HOUR).fleet, windahead.load_fleet(served)
    assert len(recent.stamps()) <= 243
    np.testing.assert_array_equal(*(fleet.as_of(np.array([BEGIN])).latest() for fleet in (recent, whole)))


def test_a_better_model_is_taken_and_the_earlier_restored(served, served_models, simulated, set_time, tmp_path):
    """The champion learnt from meters that showed a third of the power, and has since gone on for a week."""
    start = at(BEGIN - 14 * 24 * HOUR)
    wrong = simulated | {"measurements": simulated["measurements"].with_columns(pl.col("power_mw") / 3)}
    windahead.train(wrong, "6h", until=start, model="power-curve", out=(model := tmp_path / "m"))
    given = model.read_bytes()
    with in_process(served, model, retrain=7 * 24 * HOUR) as client:
        client.service.retrainer.start_if_due()
        assert retraining(client)
        assert client.get("forecast").status_code == 200
        until(lambda: not retraining(client))
        assert client.get("models").json()[0]["events"][-1]["event"].startswith("Took a new model")
        client.service.retrainer.start_if_due()
        assert not retraining(client)
    set_time(HOUR + 200)
    with in_process(served, model) as client:
        assert client.get("forecast").json()["trained_until"] == at(BEGIN - 7 * 24 * HOUR).isoformat()
        client.post("models/m/restore").raise_for_status()
        set_time(2 * HOUR + 200)
        client.service.scheduler.issue_due()
        assert client.get("forecast").json()["trained_until"] == start.isoformat()
        assert "no earlier model" in client.post("models/m/restore").text
    assert model.read_bytes() == given


def test_a_worse_model_is_not_taken(served, served_models, set_time):
    """The old readings were overwritten with a third of their value."""
    rows, old = pl.read_parquet(served / "measurements.parquet"), pl.col("time") < at(BEGIN - 72 * HOUR)
    rows.with_columns(pl.col("power_mw") / (1 + 2 * old)).write_parquet(served / "measurements.parquet")
    with in_process(served, served_models[1]) as client:
        assert client.post("models/curve/retrain").status_code == 202
        until(lambda: not retraining(client))
        (model,) = client.get("models").json()
    assert model["events"][-1]["event"].startswith("Kept the model. From")
    assert model["file"].endswith("/1.windahead")


@pytest.mark.parametrize("trouble", ["none", "error", "nulls", "slow"])
def test_forecasts_go_on_whatever_the_weather_source_does(trouble, served, served_models, set_time, open_meteo):
    open_meteo.troubles = dict.fromkeys(range(9), (403, "No")) if trouble == "error" else {}
    open_meteo.nulls = trouble == "nulls"
    open_meteo.released.clear() if trouble == "slow" else None
    with in_process(served, served_models[0], fetch=partial(latest_runs, served, ["ecmwf_ifs"])) as client:
        client.service.run_in_background()
        until(
            lambda: {"none": len(client.service.fleet.weather) > 1, "slow": open_meteo.queries}.get(
                trouble, client.service.failures.current
            )
        )
        set_time(14 * HOUR + 200)
        until(lambda: origin_of(client) == BEGIN + 14 * HOUR)
        said = " ".join(client.get("forecast").json()["notices"])
        open_meteo.released.set()
    newest_run = "18:00Z" if trouble == "none" else "16:00Z"  # a fetched source stands in for the trained one
    assert f"no new run since 2026-02-25 {newest_run}" in said
    assert ("answered 403" in said) == (trouble == "error")
    assert ("gave no wind for the ecmwf_ifs run of 2026-02-25 12:00Z" in said) == (trouble == "nulls")


def test_a_replay_equals_the_backtest_and_leaves_the_fleet_alone(folder, simulated, served_models, tmp_path):
    before, first, last = contents(folder), at(BEGIN - 72 * HOUR), at(BEGIN - 12 * HOUR)
    windahead.serve(folder, served_models[0], replay=True, once=True, retrain=None, end=last, out=tmp_path / "copy")
    result = windahead.backtest(folder, "6h", start=first, end=last, every="1h", settings={"steps": 25, "members": 2})
    assert_same(archived(tmp_path / "copy"), result.forecasts, simulated["farms"])
    assert contents(folder) == before


def test_once_does_what_is_due_and_no_more(served, served_models, set_time):
    for seconds in (30, 900, HOUR):
        set_time(seconds)
        windahead.serve(served, served_models, once=True)
    assert archived(served)["origin"].unique().sort().to_list() == [at(BEGIN), at(BEGIN + HOUR)]
    assert clock.now() == archived(served)["issued_at"].max().timestamp()


def test_a_thinned_feed_is_gaps_while_the_service_runs_and_after_a_restart(served, served_models, set_time):
    with in_process(served, served_models[1]) as client:
        for hour in range(2, 58, 2):
            set_time(hour * HOUR + 20)
            client.post("measurements", json=readings(BEGIN + hour * HOUR, 1, 2, 3))
        client.service.state.live.rebuild()
        assert client.service.fleet.step == HOUR
    with in_process(served, served_models[1]) as client:
        set_time(57 * HOUR + 20)
        assert client.post("measurements", json=readings(BEGIN + 57 * HOUR, 1, 2, 3)).json()["issued"] == ["curve"]
    fleet = windahead.load_fleet(served)
    np.testing.assert_equal(fleet.actual_mw(BEGIN + HOUR * np.arange(54, 58))[:, 0], [1, np.nan, 1, 1])
