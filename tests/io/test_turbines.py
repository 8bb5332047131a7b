"""Turbines' ratings and names, and their stops as availability."""

import os

import numpy as np
import pytest
import xlsxwriter
from as_a_command import with_flags  # noqa: F401
from helpers import HOUR, T0, breeze, export, readings

import windahead
from windahead import InputError
from windahead.io.exports.export import plain_name

UTC = {"farm": "Hill", "timezone": "UTC", "stamps": "end"}


def values(folder, variable="power_mw"):
    return list(readings(folder, None, variable).values())


def files(**mw):
    return {f"{name}.csv": export(power) for name, power in mw.items()}


def test_turbines_of_unlike_size_are_summed_and_scaled_up_by_their_size(bring, fleet):
    """Nine of 0.5 MW and one of 6 MW run at full power. Then the large one is silent, and then it is stopped."""
    small = {f"T{number}": [0.5] * 10 for number in range(1, 10)}
    bring(files(**small, T10=[6] * 8 + [None, 0]), files="turbines", capacity=10.5, **UTC)
    assert values(fleet) == [10.5] * 9 + [4.5]
    assert values(fleet, "available")[-2:] == [1, round(4.5 / 10.5, 4)]


def test_a_table_of_turbines_gives_ratings_capacity_place_and_the_list(bring, fleet):
    bring("WTG;Rated power (kW);Lat;Lon\nA1;1000;50,0;8,0\nA2;3000;50,2;8,2\n", table="turbines", farm="Hill")
    bring(files(A1=[0.5, 0.5], a2=[1.5, None]), files="turbines", **UTC)
    assert values(fleet) == [2, 2]
    assert windahead.load_fleet(fleet).farms.select("capacity_mw", "latitude").row(0) == (4, 50.1)
    with pytest.raises(InputError, match="--confirm turbines: 'Hill' has the turbines A1, A2, and A3"):
        bring(files(A3=[1, 1]))


def test_availability_follows_a_corrected_capacity(bring, fleet):
    bring(files(T1=[1.95, 1.95], T2=[1.95, 1.95], T3=[1.95, 0]), files="turbines", capacity=4.5, **UTC)
    (fleet / "farms.csv").write_text("farm,capacity_mw\nHill,6\n")
    assert (values(fleet), values(fleet, "available")) == ([5.85, 3.9], [1, 0.6667])


def test_a_silent_turbine_is_named_and_unavailable(bring, fleet, caplog):
    bring(export(["1,1,,1"] * 2, "T1 (MW),T2 (MW),T3 (MW),T4 (MW)"), columns="turbines", capacity=8, **UTC)
    assert (values(fleet), values(fleet, "available")) == ([3, 3], [0.75, 0.75])
    assert "no power for T3" in caplog.text


@pytest.mark.parametrize("name", ["T03_corrected", "T3", "Anna"])
def test_a_new_name_is_asked_about_and_can_be_told_to_be_a_known_one(bring, fleet, name):
    bring(files(T01=[1, 1], T02=[1, 1], T03=[1, 1]), files="turbines", capacity=6, **UTC)
    with pytest.raises(InputError, match=f"--confirm turbines: .*{name}"):
        bring(files(**{name: [1, 1.5]}))
    bring(files(**{name: [1, 1.5]}), turbine="t03")
    assert values(fleet) == [3, 3.5]


def test_a_total_is_never_one_more_turbine(bring, fleet):
    rows = [f"{mw},{mw},{2 * mw}" for mw in breeze(12, peak=2)]
    with pytest.raises(InputError, match="'Park' is the sum of the other turbines"):
        bring(export(rows, "T1 (MW),T2 (MW),Park (MW)"), columns="turbines", capacity=4, **UTC)
    bring(export(rows, "T1 (MW),T2 (MW),Total (MW)"), columns="turbines", capacity=4, **UTC)
    assert values(fleet) == [2 * mw for mw in breeze(12, peak=2)]


def test_one_turbines_capacity_given_for_the_farm_is_asked_about(bring):
    with pytest.raises(InputError, match="reach 6 MW together, and its capacity is 2 MW"):
        bring(files(T1=[2, 2], T2=[2, 2], T3=[2, 2]), files="turbines", capacity=2, **UTC)


def test_impossible_values_go_before_turbines_are_averaged(bring, fleet):
    def turbine(celsius):
        return export([f"1,{celsius}"] * 6, "Power (MW),Temperature (°C)")

    texts = {f"T{number}.csv": turbine(celsius) for number, celsius in enumerate((10, 11, 12, -273.2))}
    bring(texts, files="turbines", capacity=8, **UTC)
    assert values(fleet, "temperature_c") == [11] * 6


@pytest.mark.parametrize("option", ["sheets", "files"])
def test_a_sheet_for_each_turbine(tmp_path, fleet, option):
    with xlsxwriter.Workbook(tmp_path / "park.xlsx") as book:
        for name, kw in (("T1", 1000), ("T2", 1200)):
            sheet = book.add_worksheet(name)
            for number, row in enumerate(export([kw, kw], "Power (kW)").splitlines()):
                sheet.write_row(number, 0, row.split(","))
    with pytest.raises(InputError, match="--sheets turbines"):
        windahead.import_files(tmp_path / "park.xlsx", fleet, capacity=4, **UTC)
    windahead.import_files(tmp_path / "park.xlsx", fleet, capacity=4, **UTC, **{option: "turbines"})
    assert values(fleet) == [2.2, 2.2]


@pytest.fixture
def available(bring, fleet):
    """For a farm of four 2 MW turbines: the MW available in the hours 1 to 6 of START's day, as known at some hour."""
    bring(files(**{f"T{number}": [1, 1] for number in range(1, 5)}), files="turbines", capacity=8, **UTC)

    def available(known_at=99):
        outages = windahead.load_fleet(fleet).outages
        shares = outages.at(T0 + int(known_at * HOUR), T0 + HOUR * np.arange(1, 7), HOUR, np.arange(1)).available
        return (8 * shares[:, 0]).round(3).tolist()

    return available


def test_stops_of_turbines_add_up_and_their_ends_are_not_known_early(bring, available):
    log = "Turbine,Start,End,Status\nT1,{0} 01:00,{0} 04:00,Stop\nT1,{0} 01:00,{0} 02:00,Stop\n"
    log += "T2,{0} 03:00,{0} 05:00,Stop\nT3,{0} 00:00,{0} 06:00,Warning\n"
    bring(log.format("2026-01-01"), table="outages")
    assert available() == [8, 6, 6, 4, 6, 8]
    assert available(0.5) == [8] * 6
    assert available(2) == [8, 6, 6, 6, 6, 6]


def test_a_log_of_states_with_the_turbine_in_its_title(bring, available):
    log = "# Turbine: t2\nTime,State\n2026-01-01 02:00,Fault\n2026-01-01 04:00,Running\n"
    bring(log, table="outages")
    assert available() == [8, 8, 6, 6, 8, 8]
    with pytest.raises(InputError, match=r"--rating MW: .*Hill 9"):
        bring(log.replace("t2", "Hill 9"), table="outages", farm="Hill")


def test_an_outage_in_one_cell_and_its_cancellation(bring, available):
    text = "Status,Period (UTC+1),Unit Name,Unavailable (MW)\n{},01/01/2026 02:00 - 01/01/2026 04:00,Hill,5\n"
    other = "Cancelled,01/13/2026 01:00 - 01/14/2026 01:00,Hill,8\n"
    bring(text.format("Active") + other, table="outages")
    assert available() == [8, 3, 3, 8, 8, 8]
    bring(text.format("Withdrawn") + other, table="outages")
    assert available() == [8] * 6


def test_an_outage_that_was_exported_beforehand_is_known_from_then(tmp_path, fleet, available):
    (path := tmp_path / "plan.csv").write_text(
        "Site,From,To,Available (MW)\nHill,2026-01-01 03:00,2026-01-01 04:00,2\n"
    )
    os.utime(path, (T0 + HOUR,) * 2)
    windahead.import_files(path, fleet, table="outages")
    assert (available(0), available(1)) == ([8] * 6, [8, 8, 8, 2, 8, 8])


@pytest.mark.parametrize(
    ("stem", "name"),
    [
        *((f"T01{date}", "T01") for date in ("_20160218_061502", "_160213", "_13Feb16", "_2016Q1", "_1455343200")),
        *((f"T01{date}", "T01") for date in ("_2016-02-13T06-00-00Z", "_part1", " (2)", "_2026")),
        ("WEA2001_2016-02-13", "WEA2001"),
        ("2011_2016-02-13", "2011"),
        ("2026-01 Hill week 3", "Hill"),
    ],
)
def test_a_files_name_without_its_date(stem, name):
    assert plain_name(stem) == name


def test_turbines_that_never_report_together_are_asked_about(bring):
    texts = {"T1_001.csv": export([1, 1]), "T1_002.csv": export([1, 1], first=3)}
    with pytest.raises(InputError, match="never report at the same time"):
        bring(texts, files="turbines", capacity=4, **UTC)


def test_a_mean_is_left_out_and_a_column_named_unlike_the_turbines_is_asked_about(bring, fleet):
    options = UTC | {"columns": "turbines", "capacity": 4, "unit": "MW"}
    with pytest.raises(InputError, match="Setpoint is named unlike the other turbines"):
        bring(export(["1,1,4"] * 2, "T1,T2,Setpoint"), **options)
    bring(export(["1,1,1"] * 2, "T1,T2,Average"), **options)
    assert values(fleet) == [2, 2]


def test_one_turbine_in_the_wrong_unit_is_asked_about(bring):
    with pytest.raises(InputError, match="turbine 'T3' may be a thousand times too small"):
        bring(files(T1=[1] * 6, T2=[1] * 6, T3=[0.001] * 6), files="turbines", capacity=4, **UTC)


def test_the_farms_wind_beside_its_turbines_is_kept_on_a_longer_step(bring, fleet):
    text = export(["1,1,6", "1,1,8"], "T1 (MW),T2 (MW),Wind speed (m/s)", minutes=30)
    bring(text, columns="turbines", capacity=4, step="1h", **UTC)
    assert (values(fleet), values(fleet, "wind_speed")) == ([2], [7])


def at(hour):
    return f"2026-01-01 {hour:02}:00"


def test_a_state_lasts_into_the_next_days_file_and_through_a_warning(bring, available, caplog):
    bring({"1.csv": f"Turbine,Time,Status\nT1,{at(1)},Generator fault\nT1,{at(2)},Warning\n"}, table="outages")
    assert "with no end" in caplog.text
    bring({"2.csv": f"Turbine,Time,Status\nT1,{at(3)},No fault\n"})
    assert available() == [8, 6, 6, 8, 8, 8]


def test_statuses_in_unknown_words_are_asked_about(bring, available):
    log = f"Turbine,Time,Status\nT1,{at(1)},7\nT1,{at(2)},9\nT1,{at(3)},0\n"
    with pytest.raises(InputError, match="--stopped STATUS"):
        bring(log, table="outages")
    bring(log, table="outages", stopped=[7, 9])
    assert available() == [8, 6, 6, 8, 8, 8]


@pytest.mark.parametrize(
    ("text", "due"),
    [
        (f"Turbine,Start,Duration,Status\nT1,{at(1)},02:00:00,Stop\n", [8, 6, 6, 8, 8, 8]),
        (f"Unit,Start,Duration (min)\nT1,{at(1)},120\n", [8, 6, 6, 8, 8, 8]),
        (f'Message,Turbine,Start,End\n"Two\nlines",T1,{at(1)},{at(3)}\n', [8, 6, 6, 8, 8, 8]),
        (
            "Site,Start date,Start time,End date,End time,Available (MW)\nHill,2026-01-01,01:00,2026-01-01,03:00,6\n",
            [8, 6, 6, 8, 8, 8],
        ),
        ("Site,Date,From,To,Available (MW)\nHill,2026-01-01,01:00,03:00,6\n", [8, 6, 6, 8, 8, 8]),
        ("Site,Date,From,To,Available (MW)\nHill,2025-12-31,22:00,02:00,6\n", [6, 6, 8, 8, 8, 8]),
        ("Site,From,To,Available (MW)\nHill,2026-01-01,2026-01-01,6\n", [6] * 6),
        (f"Site,From,To,Available (MW)\nHill,{at(4)},9999-12-31 00:00,6\n", [8, 8, 8, 8, 6, 6]),
        (f"Site,From,To,Unavailable (MW)\nHill,{at(1)},{at(4)},2\nHill,{at(3)},{at(5)},3\n", [8, 6, 6, 3, 5, 8]),
        (
            f"Message ID,Site,From,To,Available (MW),Published\n"
            f"A,Hill,{at(1)},{at(3)},2,{at(0)}\nA,Hill,{at(4)},{at(5)},2,{at(1)}\n",
            [8, 8, 8, 8, 2, 8],
        ),
        (
            f"Message ID,Site,From,To,Available (MW),Published\n"
            f"A,Hill,{at(2)},{at(5)},2,{at(0)}\nB,Hill,{at(2)},{at(3)},4,{at(1)}\n",
            [8, 8, 2, 2, 2, 8],
        ),
        (
            f"Status,Site,From,To,Available (MW)\nActive,Hill,{at(1)},{at(3)},2\nCancelled,Hill,{at(1)},{at(3)},2\n",
            [8] * 6,
        ),
    ],
)
def test_outage_layouts(bring, available, text, due):
    bring(text, table="outages")
    assert available() == pytest.approx(due, abs=0.01)


def test_a_later_import_replaces_an_outage_whole_or_cancels_an_announced_one(bring, available):
    bring({"a.csv": f"Site,From,To,Available (MW)\nHill,{at(1)},{at(2)},4\n"}, table="outages")
    bring({"b.csv": f"Site,From,To,Unavailable (MW)\nHill,{at(1)},{at(2)},1\n"}, table="outages")
    bring({"c.csv": f"Site,From,To,Available (MW),Published\nHill,{at(4)},{at(5)},4,{at(0)}\n"}, table="outages")
    assert available() == [8, 7, 8, 8, 4, 8]
    bring({"d.csv": f"Site,From,To,Available (MW),Status\nHill,{at(4)},{at(5)},4,Cancelled\n"}, table="outages")
    assert available(10**6) == [8, 7, 8, 8, 8, 8]


@pytest.mark.parametrize(
    "header",
    ["Time,T1,T1,T2,T2\n,Power,Speed,Power,Speed\n,kW,m/s,kW,m/s", "Time,T1,,T2,\n,P (kW),v (m/s),P (kW),v (m/s)"],
)
def test_headers_of_several_rows(bring, fleet, header):
    bring(f"{header}\n{at(1)},1000,7,1200,8\n{at(2)},500,7,600,8\n", columns="turbines", capacity=4, **UTC)
    assert values(fleet) == [2.2, 1.1]
