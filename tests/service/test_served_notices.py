"""Notices and warnings over HTTP, and in the archive."""

import io

import polars as pl
from helpers import RELEASED
from running import BEGIN, HOUR, archived, at, in_process, readings

import windahead
from windahead.notice import Notice
from windahead.service.archive import ForecastArchive


def test_a_silent_farm_is_data_in_every_answer_and_after_a_restart(served, served_models, set_time):
    with in_process(served, served_models[1]) as client:
        set_time(5 * HOUR + 30)
        client.post("measurements", json=readings(BEGIN + 5 * HOUR, 1.0, 2.0))
        set_time(5 * HOUR + 200)
        client.service.scheduler.issue_due()
    with in_process(served, served_models[1]) as client:
        (sentence,) = client.get("forecast").json()["notices"]
        row = {"kind": "silent", "unit": "sim-3", "start": at(BEGIN).isoformat(), "end": None, "sentence": sentence}
        for route in ("forecast", "ramps", "scenarios", "warnings"):
            assert client.get(route).json()["notice_rows"] == [row]
        assert client.get("forecast", params={"at": at(BEGIN + 5 * HOUR).isoformat()}).json()["notice_rows"] == [row]
        assert client.get("forecast", params={"unit": "sim-1"}).json()["notice_rows"] == []

        answer = client.get("warnings", params={"ramp_size": 0.1, "format": "csv"})
        expected = windahead.warnings(served_models[1], served, at=at(BEGIN + 5 * HOUR), ramp_size=0.1)
        assert pl.read_csv(io.StringIO(answer.text))["sentence"].equals(expected["sentence"])
        assert sentence in expected["sentence"]


def test_a_unit_without_warnings_has_no_rows_and_an_unknown_one_is_refused(client):
    answer = client.get("warnings", params={"unit": "Sim-1", "ramp_size": 1}).json()
    assert (answer["origin"], answer["rows"]) == (at(BEGIN).isoformat(), [])
    assert client.get("warnings", params={"unit": "sim-9"}).status_code == 404
    assert client.get("warnings", params={"ramp_within": "1m"}).json()["detail"].startswith("ramp_within")


def test_the_archive_keeps_the_columns_of_earlier_releases_and_reads_their_sentences(client, served, tmp_path):
    old = archived(RELEASED / "service-1")
    assert archived(served, "curve").columns == old.columns
    (tmp_path / "1970-01-01").mkdir()
    old.with_columns(notices=pl.lit("One.\nTwo.")).write_parquet(tmp_path / "1970-01-01" / "1970-01-01T000000Z.parquet")
    assert ForecastArchive(tmp_path).notices(0) == [Notice("other", "One."), Notice("other", "Two.")]
