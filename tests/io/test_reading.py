"""Files as people save them give the same fleet, or a message that names the cause."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from helpers import HOUR, T0, frames, hours

from windahead import InputError, clock, load_fleet

CLEAN = "time,farm,power_mw\n2026-01-13 13:00,Alpha,1.5\n2026-01-13 14:00,Alpha,1234.5\n"
READ = {"2026-01-13 12:00Z": 1.5, "2026-01-13 13:00Z": 1234.5}


@pytest.fixture
def read(tmp_path):
    def read(text=None, config='timezone = "Europe/Berlin"', farms="farm,capacity_mw\nAlpha,2000\n", encoding="utf-8"):
        (tmp_path / "fleet.toml").write_text(config)
        (tmp_path / "farms.csv").write_bytes(farms.encode(encoding))
        if text is not None:
            (tmp_path / "measurements.csv").write_bytes(text.encode(encoding))
        fleet = load_fleet(tmp_path)
        times = fleet.stamps(fleet.latest_origin())
        return {clock.show(time): mw for time, mw in zip(times, fleet.actual_mw(times)[:, 0].tolist(), strict=True)}

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("1234.5", "1 234.5 MW").replace("1.5", "15E-1"),
        CLEAN.replace("time,farm,power_mw", ' TIME , "Farm", Power (MW)').replace(",Alpha", ', "ALPHA"'),
        'Export of "park, north\nJanuary 2026,,\n\n' + CLEAN.replace("\n", "\n,,\n\n"),
        "# " + CLEAN + "# the end, at last, for sure, really\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN + "Total,,1236\n\nSource: the control room\n",
        CLEAN + CLEAN,
        CLEAN.replace("1", "\uff11").replace("A", "\uff21"),
        CLEAN + "2026-01-13 15:00,Alpha,N/A\n2026-01-13 16:00,Alpha\n",
        "note,power_mw,farm,time\nb,1234.5,Alpha,2026-01-13 14:00\na,1.5,Alpha,2026-01-13 13:00\n",
    ],
)
def test_layouts(read, text):
    assert read(text) == READ


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-13T13:00:00",
        "2026-01-13T12:00:00.000Z",
        "2026-01-13 07:00:00-05:00",
        "2026-01-13 17:30 +0530",
        "2026-01-13 12:00 UTC",
        "2026/1/13 13:00",
        "13.01.2026 13:00",
        "13/01/26 13:00",
        "1/13/2026 1:00 PM",
        "13-Jan-2026 13:00:00",
        "Tue, January 13, 2026 1:00 p.m.",
        "2026年1月13日 13:00",
        "202601131300",
        "20260113T120000Z",
        "2026-01-13 12:59:58",
        "46035.541666667",
        "1768305600",
    ],
)
def test_time_spellings(read, stamp):
    assert read(CLEAN.replace("2026-01-13 13:00", f'"{stamp}"')) == READ


def local(*stamps):
    return "time,farm,power_mw\n" + "".join(f"{stamp},Alpha,{mw}\n" for mw, stamp in enumerate(stamps))


def test_24_00_is_the_next_midnight(read):
    assert list(read(local("2026-01-13 23:00", "2026-01-13 24:00"))) == ["2026-01-13 22:00Z", "2026-01-13 23:00Z"]


def test_the_spring_clock_change_invents_no_hour(read):
    assert list(read(local("2026-03-29 01:00", "2026-03-29 03:00"))) == ["2026-03-29 00:00Z", "2026-03-29 01:00Z"]


@pytest.mark.parametrize("way", [1, -1])
def test_row_order_tells_the_repeated_autumn_hour_apart(read, way):
    stamps = [f"2026-10-25 0{hour}:00" for hour in (1, 2, 2, 3)][::way]
    assert list(read(local(*stamps)).values()) == [0, 1, 2, 3][::way]


def test_a_repeated_hour_that_is_given_once_is_left_out_with_a_notice(read, caplog):
    assert list(read(local(*(f"2026-10-25 0{hour}:00" for hour in range(5)))).values()) == [0, 1, 3, 4]
    assert "row 4, column time: '2026-10-25 02:00'" in caplog.text


def test_fleet_toml_settles_what_is_ambiguous(read):
    text = 'time,farm,power_mw\n01/02/2026 01:00,Älv,"1,250"\n01/02/2026 02:00,Älv,2\n'
    config = 'timezone = "utc"\nday_first = true\ndecimal = ","\nencoding = "cp1252"'
    assert read(text, config, "farm,capacity_mw\nÄlv,9", "cp1252") == {
        "2026-02-01 01:00Z": 1.25,
        "2026-02-01 02:00Z": 2,
    }


def test_a_workbook_with_a_title_and_a_sheet_of_notes(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "Measurements.XLSX", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        rows = [["Report"], [], ["Time", "Farm", "Power MW"], [datetime(2026, 1, 13, 13), 7, 1.5]]
        for number, row in enumerate([*rows, ["2026-01-13 14:00", "7", "1234.5"]]):
            sheet.write_row(number, 1, row)
    assert read(farms="farm,capacity_mw\n7,2000") == READ


def test_a_table_may_be_a_folder_of_files(read, tmp_path):
    (tmp_path / "measurements").mkdir()
    (tmp_path / "measurements" / "old.csv").write_text(CLEAN)
    (tmp_path / "measurements" / "~$old.xlsx").write_text("a lock file")
    new = pl.DataFrame({"time": [datetime(2026, 1, 13, 15)], "farm": "Alpha", "power_mw": 3})
    new.write_parquet(tmp_path / "measurements" / "new[1].parquet")
    assert read() == READ | {"2026-01-13 14:00Z": 3}


def test_pandas_frames():
    index = pd.date_range("2026-01-13 13:00", periods=3, freq="h", tz="Europe/Berlin", name="time")
    readings = pd.DataFrame({"farm": pd.Categorical([7, 7, 7]), "power_mw": [1.5, np.nan, 2]}, index)
    fleet = load_fleet({"farms": pd.DataFrame({"farm": [7], "capacity_mw": [5]}), "measurements": readings})
    assert (fleet.names, [clock.show(time) for time in fleet.stamps()]) == (
        ["7"],
        ["2026-01-13 12:00Z", "2026-01-13 14:00Z"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1234.5", "lots"), r"measurements.csv, row 3, column power_mw: 'lots' is not a number"),
        ("Title\n\n" + CLEAN.replace("\n2026-01-13 14:00", "\n\nsoon"), r"row 6, column time: 'soon' is not a time"),
        (CLEAN.replace("2026-01-13 14", "2026-02-30 14"), r"row 3, column time: '2026-02-30 14:00' is not a time"),
        (CLEAN.replace("Alpha,1.5", "Alfa,1.5"), r"row 2, column farm: 'Alfa' is not in the farms table"),
        (CLEAN.replace("Alpha,1.5", ",1.5"), r"row 2, column farm: an empty cell"),
        (CLEAN.replace("power_mw", "power_kw"), r"no column power_mw \(found: time, farm, power_kw\)"),
        (CLEAN.replace("1.5", "1,5"), r"row 2: more cells than the header"),
        (CLEAN.replace("1.5", '"1,500"').replace("1234.5", "7"), r"row 2, column power_mw: '1,500' can be read in two"),
        (CLEAN.replace("2026-01-13", "01/02/2026"), r"row 2, column time: '01/02/2026 13:00' may have the day or"),
        (CLEAN + "2062-01-13 15:00,Alpha,1\n", r"row 4, column time: '2062-01-13 15:00\+01:00' lies more than five"),
        (
            local("2026-03-29 01:00", "2026-03-29 02:00", "2026-03-29 03:00"),
            r"row 3, column time: '2026-03-29 02:00' did not exist",
        ),
        (local(*(f"2026-01-13 {t}" for t in ("1:00", "2:00", "3:00", "3:20"))), r"row 5, .* is off the 1h grid"),
        ("time,farm,power_mw,Power MW\n2026-01-13 13:00,Alpha,1,2\n", "two columns that both mean power_mw"),
        ("time,farm,power_mw\n", "there are no readings"),
        ("", "is empty"),
    ],
)
def test_bad_measurements_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"config": ""}, r"'2026-01-13 13:00' has no time zone"),
        ({"config": 'timezone = "Berlin"'}, r"fleet.toml: timezone = 'Berlin' is not valid"),
        ({"config": 'time_zone = "UTC"'}, r"unknown key 'time_zone'. Did you mean 'timezone'"),
        ({"config": "timezone = UTC"}, r"fleet.toml: .*line 1"),
        ({"config": "measurement_delay = 5"}, r"measurement_delay = 5 is not valid"),
        ({"farms": "farm,capacity_mw\nAlpha,0"}, r"farms.csv, row 2, column capacity_mw: '0.0' is not above zero"),
        ({"farms": "farm,capacity_mw\nAlpha,1\nalpha,2"}, r"row 3, column farm: 'alpha' is listed twice"),
        ({"farms": "farm,capacity_mw\nÄlv,1", "encoding": "cp1252"}, r"farms.csv is not utf-8 text"),
    ],
)
def test_bad_farms_and_settings_are_named(read, change, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **change)


def test_power_in_kw_is_refused(read):
    with pytest.raises(InputError, match=r"column power_mw: '2' is impossible for a farm of 1 MW.*not kW"):
        read(local(*(f"2026-01-13 {hour}:00" for hour in range(9))), farms="farm,capacity_mw\nAlpha,1")


def test_swapped_speed_and_direction_are_refused(simulated):
    swap = {"wind_speed_100m": "wind_direction_100m", "wind_direction_100m": "wind_speed_100m"}
    with pytest.raises(InputError, match=r"column wind_speed_100m: .*swapped"):
        load_fleet(simulated | {"weather": simulated["weather"].rename(swap)}).latest_origin()


def test_farms_on_other_steps_keep_their_energy_and_are_never_known_early():
    fleet = frames({"a": [1] * 50, "b": [1] * 50})
    slow = pl.DataFrame({"time": hours(*range(0, 50, 2)), "farm": "slow", "power_mw": np.arange(25) / 10})
    quick = pl.DataFrame({"time": hours(*np.arange(100) / 2), "farm": "quick", "power_mw": np.arange(100) / 100})
    farms = pl.DataFrame({"farm": ["a", "b", "slow", "quick"], "capacity_mw": 5})
    loaded = load_fleet({"farms": farms, "measurements": pl.concat([fleet["measurements"], slow, quick])})
    np.testing.assert_allclose(
        loaded.actual_mw(T0 + HOUR * np.array([3, 4]))[:, 2:], [[0.2, 0.055], [0.2, 0.075]], rtol=1e-6
    )
    assert loaded.as_of(np.array([T0 + 3 * HOUR])).latest()[1].tolist() == [[0, 0, HOUR, 0]]


@pytest.mark.parametrize(("day", "clock_hours"), [("2026-03-29", [1, 2, 4, 5]), ("2026-10-25", [2, 3, 3, 4])])
def test_hour_ending_stamps_across_the_clock_changes(read, day, clock_hours):
    readings = read(local(*(f"{day} 0{hour}:00" for hour in clock_hours)))
    assert readings == {f"{day} 0{hour}:00Z": hour for hour in range(4)}


def test_one_column_settles_the_order_of_dates_for_the_whole_file(read):
    text = "time,farm,power_mw,received_at\n"
    text += "".join(f"01/12/2026 0{hour}:00,Alpha,1,01/13/2026 09:00\n" for hour in (1, 2))
    assert list(read(text)) == ["2026-01-12 00:00Z", "2026-01-12 01:00Z"]


def test_a_mark_of_a_gap_is_not_averaged_into_the_fleets_step(read):
    rows = (
        f"2026-01-13 {1 + count // 2}:{count % 2 * 30:02},Alpha,{mw}\n" for count, mw in enumerate([9, 30, -99, 30, 30])
    )
    assert read("time,farm,power_mw\n" + "".join(rows), 'timezone = "UTC"\nstep = "1h"') == {"2026-01-13 03:00Z": 30}
