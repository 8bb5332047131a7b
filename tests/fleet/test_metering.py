import json

import numpy as np
import polars as pl
import pytest
from helpers import breeze, frames, numbers, run

import windahead
from windahead import InputError, load_fleet
from windahead.fleet.groups import KnownGroups
from windahead.fleet.metering import with_unmetered
from windahead.forecasting.rolling import Rolling
from windahead.service.scheduler import all_reported
from windahead.simulation.fleet import write_fleet

QUICK = {"steps": 25, "members": 2}
START = "2026-02-20T00:00Z"


def named(*names):
    return load_fleet(frames({name: [1, 2] for name in names}))


def first_farm(tables):
    return tables["farms"]["farm"][0]


def with_other_readings(tables):
    """The first farm's readings are halved, and run backwards in time."""
    is_first = pl.col("farm") == first_farm(tables)
    values = pl.exclude("time", "farm", "received_at", "curtailed")
    of_first = tables["measurements"].filter(is_first).with_columns(values.reverse() / 2)
    return tables | {"measurements": pl.concat([of_first, tables["measurements"].filter(~is_first)])}


@pytest.mark.parametrize(
    ("given", "hidden"),
    [
        ("NORTH  hill, b,", ("North Hill", "b")),
        (["b"], ("b",)),
        ("c, d", ("c, d",)),
        ([], ()),
        (None, ()),
    ],
)
def test_names_match_as_elsewhere(given, hidden):
    fleet = with_unmetered(named("North Hill", "b", "c, d"), given)
    assert fleet.hidden == hidden
    assert fleet.metered.tolist() == [name not in hidden for name in fleet.names]


@pytest.mark.parametrize(
    ("given", "message"),
    [("a,x", "unmetered: 'x' is not in the fleet, which has a, b"), ("all", "no metered"), ("a,b", "no metered")],
)
def test_an_unknown_farm_or_all_of_them_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        windahead.train(named("a", "b"), unmetered=given)


@pytest.mark.parametrize(
    ("model", "settings"), [("fleetnet", QUICK), ("power-curve", None), ("persistence@cluster", None)]
)
def test_a_hidden_farms_readings_change_no_forecast_and_are_scored(simulated, model, settings):
    farm = first_farm(simulated)
    first, second = (
        windahead.backtest(tables, "3h", model=model, settings=settings, start=START, unmetered=[farm])
        for tables in (simulated, with_other_readings(simulated))
    )
    for one, other in zip(first.runs, second.runs, strict=True):
        np.testing.assert_array_equal(one.values, other.values)
    assert first.models[0].clusters.memberships.tolist() == second.models[0].clusters.memberships.tolist()
    assert first.settings["unmetered"] == [farm]
    first_rmse, second_rmse = (result.scores.filter(unit=farm)["rmse"][0] for result in (first, second))
    assert first_rmse != second_rmse


def test_a_saved_model_goes_on_hiding_them(simulated, folder, tmp_path):
    farm = first_farm(simulated)
    path = tmp_path / "model.windahead"
    run("train", folder, "--model", "persistence", "--until", START, "--unmetered", farm, "--out", path)
    assert json.loads((tmp_path / "model.windahead.settings.json").read_text())["unmetered"] == [farm]

    table = windahead.forecast(path, simulated)
    np.testing.assert_array_equal(numbers(table), numbers(windahead.forecast(path, with_other_readings(simulated))))
    model, fleet = windahead.load_model(path), load_fleet(simulated)
    served = Rolling(model, fleet).distributions(fleet, fleet.latest_origin())
    assert served.mean[:, 0, 0] * fleet.capacity[0] == pytest.approx(table.filter(unit=farm)["mean_mw"], abs=1e-3)


def test_a_farm_that_fell_silent_long_before_the_cut_off_is_not_unmetered(tmp_path, caplog):
    hours = 100 * 24
    write_fleet(frames({"a": breeze(hours), "silent": breeze(200, phase=1)}), tmp_path)
    model = windahead.train(tmp_path, model="climatology")
    assert model.lookback < 90 * 24 * 3600
    windahead.forecast(model, tmp_path)
    assert "No recent readings" in caplog.text
    assert "Unmetered" not in caplog.text


def test_unmetered_farms_are_named_once_and_not_as_silent_or_new():
    model = windahead.train(frames({"a": breeze(100)}), model="persistence")
    tables = frames({"a": breeze(100), "declared": breeze(50), "unread": [None]})
    fleet = load_fleet(tables | {"farms": tables["farms"].with_columns(metered=pl.col("farm") != "declared")})
    notices = windahead.forecast(model, fleet).notices
    assert notices.select("kind", "unit").rows() == [("unmetered", "declared"), ("unmetered", "unread")]
    assert windahead.check(fleet).findings.select("finding", "farm").rows() == [("no readings", "unread")]


def test_the_service_does_not_wait_for_an_unmetered_farm():
    fleet = load_fleet(frames({"a": [1, 2, 3], "late": [1, 2]}))
    assert not all_reported(fleet, fleet.latest_origin())
    assert all_reported(with_unmetered(fleet, "late"), fleet.latest_origin())


def test_a_model_of_the_total_reads_and_forecasts_the_metered_part():
    tables = frames({"a": breeze(100), "big": [0] * 100}, capacity=[10.0, 90.0])
    model = windahead.train(tables, model="persistence@total", unmetered="big")
    fleet = with_unmetered(load_fleet(tables), "big")
    known = fleet.as_of(np.array([fleet.latest_origin()]))
    total = KnownGroups.of_labels(known, ["total", "total"])
    assert total.measured(["power"], np.array(0)) == pytest.approx(breeze(100)[-1] / 10)
    assert model.model.predict(known, np.array([[1]])).mean[0, 0, 0] == pytest.approx(breeze(100)[-1] / 10)
