"""Fetching weather, from a local stand-in for Open-Meteo."""

import logging
import socket
import time

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames
from open_meteo_stand_in import wind

import windahead
from windahead import InputError, NetworkError, clock
from windahead.errors import typed_as_flags
from windahead.simulation.fleet import write_fleet

RUNS = 8  # twice a day, from the one that covers the first reading to the last that is six hours old


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    """Three days of readings up to now, for three farms of which two share their coordinates."""
    tables = frames({name: [1, 2] * 36 for name in "abc"}, weather_delay="1h")
    write_fleet(
        tables | {"farms": tables["farms"].with_columns(latitude=pl.Series([50.4, 51.4, 50.4]), longitude=3.0)},
        tmp_path,
    )
    monkeypatch.setattr(clock, "now", lambda: T0 + 79 * HOUR)
    return tmp_path


def test_runs_are_stored_by_position_and_known_six_hours_after_their_issue(fleet, open_meteo, caplog):
    caplog.set_level(logging.INFO, "windahead")
    assert windahead.weather(fleet, "ecmwf_ifs,icon_global", dry_run=True).calls_needed == 2 * RUNS * 2
    assert (open_meteo.queries, "32 calls" in caplog.text, "CC BY 4.0" in caplog.text) == ([], True, True)
    windahead.weather(fleet, "ecmwf_ifs,icon_global")
    loaded = windahead.load_fleet(fleet)
    assert list(loaded.weather) == ["open-meteo-ecmwf_ifs", "open-meteo-icon_global"]
    origins = T0 + HOUR * np.array([17, 18])  # 75 hours on is in the run of 12:00, and beyond the one before
    speeds = loaded.as_of(origins).weather("open-meteo-ecmwf_ifs", ["wind_speed_100m"], T0 + 75 * HOUR - origins)[0]
    np.testing.assert_allclose(speeds, [[np.nan] * 3, wind(T0 + 75 * HOUR) + np.array([0.4, 1.4, 0.4])], rtol=1e-6)
    assert windahead.weather(fleet, "ecmwf_ifs,icon_global").calls_needed == 0
    windahead.check(fleet, out=fleet / "check.html")
    assert "Open-Meteo.com</a>, under CC BY 4.0" in (fleet / "check.html").read_text()


def test_it_waits_out_a_short_limit_stops_at_a_long_one_and_resumes(fleet, open_meteo):
    open_meteo.troubles = {
        2: (429, "Minutely API request limit exceeded."),
        4: (429, "Daily API request limit exceeded."),
    }
    with pytest.raises(NetworkError, match=r"429 Daily.*the same command resumes"):
        windahead.weather(fleet)
    assert windahead.weather(fleet, most_calls=4).calls_made == 4
    assert windahead.weather(fleet).calls_made == 2 * (RUNS - 2 - 2)


@pytest.fixture
def waits(monkeypatch):
    """The seconds of each pause, none of which is taken."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked


def test_a_failing_server_is_tried_four_times_with_longer_waits(fleet, open_meteo, waits):
    open_meteo.troubles = dict.fromkeys(range(1, 5), (503, "Busy"))
    with pytest.raises(NetworkError, match="it answered 503 Busy"):
        windahead.weather(fleet)
    assert (len(open_meteo.queries), waits) == (4, [1, 2, 4])


def test_a_short_limit_is_waited_out_for_as_long_as_the_server_asks(fleet, open_meteo, waits):
    open_meteo.troubles = {1: (429, "Minutely API request limit exceeded.")}
    assert windahead.weather(fleet).calls_made == 2 * RUNS
    assert waits == [0]


def test_a_server_that_is_down_is_a_network_error(fleet, open_meteo, waits):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # it holds the port, and does not listen
        with pytest.raises(NetworkError, match="could not be reached"):
            windahead.weather(fleet, url=f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_what_the_server_refuses_is_an_input_error_and_is_not_tried_again(fleet, open_meteo):
    open_meteo.troubles = {1: (400, "Invalid value for models")}
    with pytest.raises(InputError, match="400 Invalid value for models"):
        windahead.weather(fleet, "ecmwf_typo")
    assert len(open_meteo.queries) == 1


@pytest.mark.parametrize(("name", "value"), [("every", "5h"), ("ahead", "6h"), ("cell", "air"), ("url", "no-scheme")])
def test_a_wrong_argument_is_named_as_its_caller_typed_it(fleet, open_meteo, name, value):
    for flags, argument in ((None, name), ({}, f"--{name}")):
        with typed_as_flags(flags), pytest.raises(InputError, match=f"^{argument}: '{value}' ") as raised:
            windahead.weather(fleet, **{name: value})
        assert raised.value.argument == argument


def test_an_old_run_that_the_archive_lacks_is_not_asked_for_again_but_a_new_one_is(fleet, open_meteo):
    open_meteo.troubles = dict.fromkeys([1, RUNS], (400, "The requested model run is not available."))
    assert windahead.weather(fleet).runs_absent == 2
    windahead.weather(fleet)
    assert [query["run"] for query in open_meteo.queries[RUNS:]] == ["2026-01-04T00:00"]


def test_the_key_reaches_the_server_and_no_log_file_or_message(fleet, open_meteo, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("WINDAHEAD_OPEN_METEO_KEY", "s3cret")
    open_meteo.troubles = {3: (400, "The key s3cret is not valid")}
    with pytest.raises(InputError) as raised:
        windahead.weather(fleet)
    assert open_meteo.queries[0]["apikey"] == "s3cret"
    assert "s3cret" not in str(raised.value) + caplog.text
    assert not any(b"s3cret" in path.read_bytes() for path in fleet.rglob("*") if path.is_file())


def test_stitched_models_and_farms_without_coordinates_are_refused(fleet, open_meteo):
    with pytest.raises(InputError, match="single weather models"):
        windahead.weather(fleet, "icon_seamless")
    pl.read_csv(fleet / "farms.csv").drop("latitude").write_csv(fleet / "farms.csv")
    with pytest.raises(InputError, match="no farm has a latitude"):
        windahead.weather(fleet)
