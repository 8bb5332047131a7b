"""When a backtest forecasts and trains, and how it refuses bad arguments."""

import pytest
from helpers import HOUR, T0, frames, hours
from typer.testing import CliRunner

import windahead
from windahead import InputError
from windahead.cli.app import app
from windahead.evaluation.timetable import Timetable


@pytest.fixture(scope="module")
def hundred_hours():
    """Readings at hours 0 to 99."""
    return windahead.load_fleet(frames({"a": [1, 2] * 50}))


def in_hours(times):
    return ((times - T0) // HOUR).tolist()


def test_by_default_the_origins_span_the_last_fifth_of_what_has_a_whole_horizon(hundred_hours):
    timetable = Timetable.of(hundred_hours, horizon=5)  # hours 0 to 94 have one, and 4/5 of those 95 is 76
    assert in_hours(timetable.origins) == [76, 83, 90]
    assert in_hours(timetable.cutoffs) == [76]


def test_a_refit_is_at_the_first_origin_after_it_is_due(hundred_hours):
    start, end = hours(50, 75)
    timetable = Timetable.of(hundred_hours, 1, start, end, every="7h", refit="12h")  # due at 50, 62 and 74
    assert in_hours(timetable.cutoffs) == [50, 64]
    assert [in_hours(origins) for origins in timetable.origins_by_fit()] == [[50, 57], [64, 71]]


def test_a_late_start_is_scored_on_part_of_its_horizon(hundred_hours):
    assert in_hours(Timetable.of(hundred_hours, 10, *hours(96), every="1h").origins) == [96, 97, 98]


@pytest.mark.parametrize(
    ("verb", "name", "flag", "value", "message"),
    [
        ("backtest", "start", "--from", "2030-01-01", "Check {} and"),
        ("backtest", "every", "--every", "1s", "{}: '1s' is too short"),
        ("backtest", "refit", "--refit", "1M", "{}: '1M' may mean minutes or months"),
        ("backtest", "band", "--band", 2.0, "{}: 2 is not a share of capacity"),
        ("tune", "score", "--score", "mape", "and a {} from farm_rmse"),
        ("tune", "until", "--until", "2026-01-02", "Give a later {}."),
    ],
)
def test_a_message_names_an_argument_as_it_was_typed(folder, tmp_path, verb, name, flag, value, message):
    with pytest.raises(InputError) as from_python:
        getattr(windahead, verb)(folder, model="lightgbm", **{name: value})
    assert message.format(name) in str(from_python.value)
    assert "--" not in str(from_python.value)

    command = [verb, folder, "--model", "lightgbm", flag, value, "--out", tmp_path]
    from_shell = CliRunner().invoke(app, list(map(str, command))).exception
    assert message.format(flag) in str(from_shell)
