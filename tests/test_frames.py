"""The tables that draw themselves."""

import pickle
import subprocess
import sys
from datetime import datetime

import polars as pl
import pytest
from helpers import START, hours
from polars.testing import assert_frame_equal

from windahead import InputError
from windahead.frames import ForecastTable, RampTable, ScenarioTable, ScheduleTable


def two_leads(unit="total", model="m", origin=0, **columns):
    """Rows in Berlin's winter time, an hour ahead of UTC."""
    keys = {"origin": hours(origin, origin), "time": hours(origin + 1, origin + 2), "unit": unit, "model": model}
    table = pl.DataFrame(keys | columns)
    return table.with_columns(pl.col("origin", "time").dt.convert_time_zone("Europe/Berlin"))


def local(*clock_hours):
    return tuple(datetime(2026, 1, 1, hour) for hour in clock_hours)


def traces(figure):
    return {trace.name: trace for trace in figure.data}


@pytest.fixture
def forecasts():
    return ForecastTable(
        pl.concat(
            [
                two_leads(unit="a", mean_mw=[1.0, 1.0]),
                two_leads(origin=5, mean_mw=[2.0, 2.0]),
                two_leads(mean_mw=[3.0, 3.0]),
                two_leads(model="other", origin=5, mean_mw=[4.0, 4.0]),
            ]
        )
    )


@pytest.mark.parametrize("kind", [ForecastTable, ScenarioTable, RampTable, ScheduleTable])
def test_they_behave_as_ordinary_frames(kind, tmp_path):
    plain = two_leads(mean_mw=[1.0, 2.0])
    table = kind(plain)
    assert table.equals(plain)
    assert plain.equals(table)
    assert_frame_equal(pl.concat([table, plain]), pl.concat([plain, plain]))
    assert_frame_equal(table.filter(mean_mw=2), plain.tail(1))
    table.write_parquet(tmp_path / "table.parquet")
    assert_frame_equal(pl.read_parquet(tmp_path / "table.parquet"), table)
    assert table.write_csv() == plain.write_csv()
    unpickled = pickle.loads(pickle.dumps(table))
    assert type(unpickled) is kind
    assert_frame_equal(unpickled, plain)


def test_a_fan_has_a_band_for_each_pair_of_quantiles_in_local_time():
    quantiles = {"q2.5": [0.0, 1.0], "q30": [2.0, 3.0], "q50": [4.0, 5.0], "q70": [6.0, 7.0], "q97.5": [8.0, 9.0]}
    figure = ForecastTable(two_leads(mean_mw=[4.5, 5.5], **quantiles, simulated=True)).plot()
    drawn = traces(figure)
    assert list(drawn) == ["q2.5 to q97.5", "q30 to q70", "q50", "mean"]
    assert (drawn["q30 to q70"].x, drawn["q30 to q70"].y) == (local(2, 3, 3, 2), (2, 3, 7, 6))
    assert (drawn["mean"].x, drawn["mean"].y) == (local(2, 3), (4.5, 5.5))
    assert figure.layout.xaxis.title.text == "Time (Europe/Berlin)"
    assert figure.layout.yaxis.title.text == "Power (MW)"
    assert figure.layout.title.text == "Simulated data: Forecast of total by m, from 2026-01-01 01:00"


def test_a_rival_without_quantiles_has_only_its_mean():
    table = ForecastTable(two_leads(mean_mw=[1.0, 2.0], q10=[None, None], q90=[None, None]))
    assert list(traces(table.plot())) == ["mean"]


@pytest.mark.parametrize(
    ("choice", "mean"),
    [
        ({}, 2),
        ({"unit": "a"}, 1),
        ({"model": "other"}, 4),
        ({"origin": START}, 3),
        ({"origin": "2026-01-01T01:00"}, 3),
        ({"origin": "2026-01-01 05:00Z"}, 2),
    ],
)
def test_the_default_forecast_is_the_first_models_last_of_the_total(forecasts, choice, mean):
    assert traces(forecasts.plot(**choice))["mean"].y == (mean, mean)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"unit": "totl"}, "Did you mean 'total'. Choose from: a, total."),
        ({"model": "x"}, "Choose from: m, other."),
        ({"origin": "2026-02-01"}, "they are 2026-01-01 06:00"),
        ({"origin": "noon"}, "is not a time"),
    ],
)
def test_a_wrong_choice_is_refused_with_the_right_ones(forecasts, choice, message):
    with pytest.raises(InputError, match=message) as caught:
        forecasts.plot(**choice)
    assert caught.value.argument in choice


def test_an_empty_table_has_nothing_to_draw(forecasts):
    with pytest.raises(InputError, match="no rows"):
        ForecastTable(forecasts.clear()).plot()


def test_up_to_100_scenarios_are_drawn_with_the_mean_of_all():
    paths = [two_leads(scenario=number, power_mw=[float(number), 0.0]) for number in range(1, 102)]
    *drawn, mean = ScenarioTable(pl.concat(paths)).plot().data
    assert [path.y for path in drawn] == [(number, 0) for number in range(1, 101)]
    assert drawn[0].name == "100 of 101 scenarios"
    assert mean.y == (51, 0)


def test_ramps_are_drawn_in_percent():
    table = two_leads(rise=[0.25, 0.5], fall=[0.0, 0.125], rise_by=[0.25, 0.75], fall_by=[0.0, 0.125])
    assert {name: trace.y for name, trace in traces(RampTable(table).plot()).items()} == {
        "rise ending then": (25, 50),
        "rise by then": (25, 75),
        "fall ending then": (0, 12.5),
        "fall by then": (0, 12.5),
    }


def test_a_schedule_without_a_total_draws_its_first_unit_to_the_end_of_the_day():
    intervals = {"start": hours(0, 0, 1, 1), "end": hours(1, 1, 2, 2), "unit": ["b", "a", "b", "a"]}
    table = pl.DataFrame(intervals | {"schedule_mw": [1.0, 2.0, 3.0, 4.0], "mean_mw": [5.0, 6.0, 7.0, 8.0]})
    drawn = traces(ScheduleTable(table).plot())
    assert (drawn["schedule"].x, drawn["schedule"].y) == (local(0, 1, 2), (1, 3, 3))
    assert drawn["mean"].y == (5, 7, 7)


def test_plotly_is_not_imported_until_something_is_drawn():
    code = "import sys, windahead.frames, windahead.api.backtests; sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
