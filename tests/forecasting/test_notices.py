"""Notices as data, in results, files and backtests."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, breeze, frames, hours
from polars.testing import assert_frame_equal

import windahead
from windahead import clock
from windahead.forecasting import notices
from windahead.notice import Notice, sentences
from windahead.postprocess.mixing import Held

SILENT = "No recent readings, so forecast from older ones and the rest of the fleet: b."


@pytest.fixture(scope="module")
def gappy():
    """Farm b, in the north with a, has no readings for the hours 300 to 319, and 340 to 349."""
    silent = [None if 300 <= hour < 320 or 340 <= hour < 350 else mw for hour, mw in enumerate(breeze(400, 1))]
    fleet = frames({"a": breeze(400), "b": silent, "c": breeze(400, 2)}, timezone="UTC")
    return fleet | {"farms": fleet["farms"].with_columns(region=pl.Series(["north", "north", "south"]))}


@pytest.fixture(scope="module")
def model(gappy):
    return windahead.train(gappy, gate="12:00", model="climatology", until=hours(250)[0], clusters="region")


@pytest.mark.parametrize("verb", [windahead.forecast, windahead.scenarios, windahead.ramps, windahead.warnings])
def test_every_result_has_its_notices_as_a_frame_and_in_the_log(verb, model, gappy, caplog):
    table = verb(model, gappy, at=hours(310)[0])
    assert table.notices.rows() == [("silent", "b", hours(299)[0], None, SILENT)]
    assert table.filter(unit="b").notices.equals(table.notices)
    assert set(table.filter(unit="b")["notice_kinds"]) == {"silent"}
    assert table.filter(unit="b")["notices"][0] == SILENT
    assert caplog.messages == [SILENT]

    clean = verb(model, gappy, at=hours(290)[0])
    assert clean.notices.is_empty()
    assert (clean.schema, clean.notices.schema) == (table.schema, table.notices.schema)


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("xlsx", pl.read_excel)]
)
def test_a_file_marks_the_farm_and_its_groups_and_gives_the_sentence_once(suffix, read, model, gappy, tmp_path):
    windahead.forecast(model, gappy, at=hours(310)[0], scenarios=3, out=tmp_path / f"f.{suffix}")
    for name in ("f", "f-scenarios"):
        rows = read(tmp_path / f"{name}.{suffix}").filter(pl.col("level") != "cluster")
        concerned = rows.filter(pl.col("unit").is_in(["b", "north", "total"]))
        assert rows.filter(notice_kinds="silent").equals(concerned)
        assert rows.filter(notices=SILENT).equals(concerned.head(3))


def test_a_schedule_for_the_total_shows_the_notices_of_its_farms(model, gappy):
    table = windahead.schedule(model, gappy, day="2026-01-16")  # its gate is at hour 348
    assert set(table["notice_kinds"]) == {"silent"}
    assert table["notices"].to_list() == [SILENT] + [""] * 95


def test_a_notice_of_the_future_marks_only_its_span(model, gappy, monkeypatch):
    def gust(situation):
        (origin,) = situation.origins
        yield origin, Notice("gust", "A gust.", ("c",), origin + 2 * HOUR, origin + 4 * HOUR)

    monkeypatch.setattr(notices, "SOURCES", [*notices.SOURCES, gust])
    table = windahead.forecast(model, gappy, at=hours(310)[0])
    assert table.filter(unit="c")["notice_kinds"].to_list()[:5] == ["", "", "gust", "gust", ""]
    assert table.filter(unit="total")["notice_kinds"].to_list()[1:3] == ["silent", "gust silent"]


@pytest.mark.parametrize(("days", "is_old"), [(365, False), (420, True)])
def test_a_model_is_old_a_year_after_its_cut_off_whatever_the_wall_clock_says(model, gappy, days, is_old):
    table = windahead.forecast(model, gappy, at=hours(250 + 24 * days)[0])
    said = table.notices.filter(kind="old-model")["sentence"].to_list()
    assert said == is_old * [
        "The model is 420 days old: it was trained on data up to 2026-01-11 10:00Z. Train it again."
    ]


def test_a_farm_is_named_if_a_state_probably_holds_at_the_origin(model, gappy):
    origin = T0 + 290 * HOUR
    distributions = model.distributions(windahead.load_fleet(gappy), origin)
    probability = np.broadcast_to([0.9, 0.4, 0.0], distributions.mean.shape)
    since = np.full((1, 3), T0 + 48 * HOUR)
    states = (Held("down", probability, probability, since), Held("storm", probability, probability, None))
    (notice,) = notices.of_forecasts(model, replace(distributions, states=states))[origin]
    assert (notice.kind, notice.farms, notice.start) == ("down", ("a",), T0 + 48 * HOUR)
    assert notice.sentence.startswith("a seems to have been down since 2026-01-03 00:00Z")


def test_people_are_told_five_of_a_kind():
    told = sentences([*(Notice("down", f"{farm} is down.") for farm in "abcdefg"), Notice("old-model", "Old.")])
    assert told[4:] == ["e is down.", "Notices of the kind 'down' that are not shown: 2.", "Old."]


def test_a_backtest_merges_the_origins_that_follow_each_other(gappy, tmp_path):
    start, end = hours(280, 380)
    result = windahead.backtest(gappy, "3h", model="climatology", start=start, end=end, every="1h", out=tmp_path)
    assert result.notices.select("model", "unit", "start", "first_origin", "last_origin", "origins").rows() == [
        ("climatology", "b", *hours(299, 303, 319), 17),  # a reading is stale once it is over three steps old
        ("climatology", "b", *hours(339, 343, 349), 7),
    ]
    assert pl.read_csv(tmp_path / "notices.csv")["sentence"].to_list() == [SILENT] * 2
    assert SILENT in (tmp_path / "report.html").read_text()
    live = windahead.forecast(result.models[0], gappy, at=hours(310)[0])
    assert_frame_equal(result.forecasts.filter(origin=hours(310)[0]), live)


def scheduled_day(monkeypatch, model, fleet, now):
    monkeypatch.setattr(clock, "now", lambda: int(now.timestamp()))
    table = windahead.schedule(model, fleet)
    return f"{table['start'][0]:%F}", set(table["notice_kinds"][0].split())


@pytest.mark.parametrize("days", [8, 40])
def test_with_a_dead_feed_and_fresh_weather_the_schedule_is_for_tomorrow(simulated, monkeypatch, days):
    now = hours(50 * 24 + 12)[0]
    dead = simulated | {"measurements": simulated["measurements"].filter(pl.col("time") < now - timedelta(days))}
    model = windahead.train(dead, gate="12:00", model="power-curve", until=now - timedelta(days))
    assert scheduled_day(monkeypatch, model, dead, now) == ("2026-02-21", {"silent"})


def test_a_fleet_is_a_record_only_after_30_days_without_data_and_then_says_so(model, gappy, monkeypatch):
    last = hours(399)[0]  # 15:00 on 17 January
    assert scheduled_day(monkeypatch, model, gappy, last + timedelta(29)) == ("2026-02-16", {"silent"})
    assert scheduled_day(monkeypatch, model, gappy, last + timedelta(31)) == ("2026-01-18", {"not-tomorrow"})
    assert windahead.schedule(model, gappy, day="2026-01-18").notices.is_empty()
