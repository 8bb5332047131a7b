"""An error about a file says in its fields which file, row, column and value are at fault."""

import pickle

import polars as pl
import pytest
import xlsxwriter
from helpers import export, frames

import windahead
from windahead import InputError
from windahead.io.plausibility import Fault
from windahead.io.stamps import instant

HILL = {"farm": "Hill", "capacity": 10, "timezone": "UTC", "stamps": "end"}
HEADER = "time,farm,power_mw\n"
SOUND = HEADER + "2026-01-01 01:00Z,Hill,1\n2026-01-01 02:00Z,Hill,2\n"


def fields(call, *arguments, **options):
    with pytest.raises(InputError) as raised:
        call(*arguments, **options)
    error = raised.value
    return error.file, error.row, error.column, error.value


@pytest.fixture
def by_hand(fleet):
    fleet.mkdir()
    (fleet / "farms.csv").write_text("farm,capacity_mw\nHill,10\n")
    return fleet


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (SOUND + "2026-01-01 03:00Z,Hill,lots\n", (4, "power_mw", "lots")),
        (SOUND + "2026-01-01 03:00Z,Dale,3\n", (4, "farm", "Dale")),
        (SOUND + "2026-01-01 03:00Z,,3\n", (4, "farm", None)),
        (SOUND + "2026-01-01 03:00,Hill,3\n", (4, "time", "2026-01-01 03:00")),
        (SOUND + "2006-01-01 03:00Z,Hill,3\n", (4, "time", "2006-01-01 03:00Z")),
        (SOUND + "2026-01-01 03:00Z,Hill,3,5\n", (4, None, None)),
        ("time,farm\n", (None, "power_mw", None)),
        ("", (None, None, None)),
    ],
)
def test_a_fleets_own_file(by_hand, text, place):
    path = by_hand / "measurements.csv"
    path.write_text(text)
    assert fields(windahead.load_fleet, by_hand) == (str(path), *place)


@pytest.mark.parametrize(
    ("time", "power", "place"),
    [("2026-01-01 03:00Z", "lots", ("power_mw", "lots")), ("2006-01-01 03:00Z", "3", ("time", "2006-01-01 03:00Z"))],
)
def test_a_sheet_points_to_its_workbook(by_hand, time, power, place):
    path = by_hand / "measurements.xlsx"
    sheets = {"sound": SOUND, "bad": f"{HEADER}{time},Hill,{power}"}
    with xlsxwriter.Workbook(path) as book:
        for name, text in sheets.items():
            sheet = book.add_worksheet(name)
            for row, line in enumerate(text.splitlines()):
                sheet.write_row(row, 0, line.split(","))
    assert fields(windahead.load_fleet, by_hand) == (str(path), 2, *place)


def test_a_frame_goes_by_its_name():
    tables = frames({"Hill": [1, 2]}, capacity=-1.0)
    assert fields(windahead.load_fleet, tables) == ("The farms frame", 1, "capacity_mw", -1.0)


def test_a_time_that_python_cannot_hold_is_given_as_text():
    tables = frames({"Hill": [1, 2]})
    tables["measurements"] = tables["measurements"].with_columns(pl.col("time").dt.offset_by("10000y"))
    _, row, column, value = fields(windahead.load_fleet, tables)
    assert (row, column) == (1, "time")
    assert "12026-01-01" in value


@pytest.mark.parametrize("text", ["timezone = 'Mars'", "timezone = Mars", "zone = 'UTC'"])
def test_the_settings(by_hand, text):
    (by_hand / "fleet.toml").write_text(text)
    assert fields(windahead.load_fleet, by_hand)[0] == str(by_hand / "fleet.toml")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (export([1, "lots", 3]), (3, "Power (MW)", "lots")),
        (export([900, 800, 700]), (2, "power_mw", 900)),
        (export([1, 2]) + "2026-01-01 02:00,3\n", (4, None, None)),
        ("Nothing,here\n", (None, None, None)),
    ],
)
def test_an_export(bring, tmp_path, text, place):
    assert fields(bring, text, **HILL) == (str(tmp_path / "export.csv"), *place)


def test_a_fault_keeps_the_fields_of_its_error():
    error = InputError("Too high.", file="a.csv", row=2, column="power_mw", value=900)
    fault = pickle.loads(pickle.dumps(Fault.of(5, error)))
    assert (fault.since, fault.message) == (5, "Too high.")
    assert vars(fault.error()) == vars(error)


def test_a_bad_time_names_its_argument():
    with pytest.raises(InputError, match=r"^start: 'noon' is not a time\. Write") as raised:
        instant("noon", "UTC", "start")
    assert (raised.value.argument, raised.value.value, raised.value.file) == ("start", "noon", None)
