"""Kinds of export, each on a small file of our own. Every expected value is worked out from the file's text."""

from datetime import datetime

import pytest
import xlsxwriter
from as_a_command import with_flags  # noqa: F401
from helpers import breeze, export, readings

import windahead
from windahead import InputError, clock

FARM = {"farm": "Hill", "capacity": 200}
UTC = FARM | {"timezone": "UTC", "stamps": "end"}
FRENCH = "Zone\tHeure\tÉolien (MW)\nRéunion\t2026-01-13 01:00\t1\nRéunion\t2026-01-13 02:00\t2\n"


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def numbered(heading, *days):
    """Each day is a date and its periods' numbers. Readings count up from 1."""
    cells = [f"{day},{number}" for day, numbers in days for number in numbers]
    return lines(heading, *(f"{cell},{mw}" for mw, cell in enumerate(cells, 1)))


def assert_counts_up_from(first, minutes, count, folder):
    start = datetime.fromisoformat(f"{first}Z").timestamp()
    due = {clock.show(start + 60 * minutes * index)[:-1]: index + 1 for index in range(count)}
    assert readings(folder) == due


@pytest.mark.parametrize(
    ("heading", "days", "zone", "first", "minutes"),
    [
        (
            "Date,Settlement Period,MW",
            [("2026-10-25", range(1, 51)), ("2026-10-26", [1, 2])],
            "Europe/London",
            "2026-10-24 23:30",
            30,
        ),
        ("Date,Settlement Period,MW", [("2026-03-29", range(1, 47))], "Europe/London", "2026-03-29 00:30", 30),
        (
            "Datum,ISP,MW",
            [("29.03.2026", range(1, 93)), ("30.03.2026", [1])],
            "Europe/Amsterdam",
            "2026-03-28 23:15",
            15,
        ),
        ("Date,Block,MW", [("2026-01-13", range(96))], "Asia/Kolkata", "2026-01-12 18:45", 15),
        ("Fecha,Hora,MW", [("25/10/2026", range(1, 26))], "Europe/Madrid", "2026-10-24 23:00", 60),
        ("Fecha,Hora,MW", [("29/03/2026", range(1, 24)), ("30/03/2026", [1])], "Europe/Madrid", "2026-03-29 00:00", 60),
        ("Date,HOUR_ENDING,MW", [("2026-03-08", [1, 2, *range(4, 25)])], "America/Chicago", "2026-03-08 07:00", 60),
        ("Date,HOUR_ENDING,MW", [("2026-11-01", [1, 2, *range(2, 25)])], "America/Chicago", "2026-11-01 06:00", 60),
        ("Date,HE,MW", [("2026-11-01", [1, 2, 25, *range(3, 25)])], "America/Chicago", "2026-11-01 06:00", 60),
        (
            "Date,Hour,Interval,MW",
            [("2026-01-13", [f"{h},{i}" for h in (1, 2) for i in (1, 2, 3, 4)])],
            "UTC",
            "2026-01-13 00:15",
            15,
        ),
    ],
)
def test_numbered_hours_and_periods(bring, fleet, heading, days, zone, first, minutes):
    bring(numbered(heading, *days), **FARM, timezone=zone)
    assert_counts_up_from(first, minutes, sum(len(numbers) for _, numbers in days), fleet)


def test_periods_of_part_of_a_day_need_their_length(bring, fleet):
    text = numbered("Date,Period,MW", ("2026-01-13", range(1, 25)))
    with pytest.raises(InputError, match="--interval DURATION: the length of a period"):
        bring(text, **UTC)
    bring(text, **UTC, interval="30m")
    assert_counts_up_from("2026-01-13 00:30", 30, 24, fleet)
    with pytest.raises(InputError, match="'25' is more than that day has periods of 1h"):
        bring(numbered("Date,Period,MW", ("2026-01-14", range(1, 27))), interval="1h")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (lines("stamp,MW", "2026011301,1", "2026011302,2"), {}),
        (lines("13;1;2026;0;59;58;1;-999", "13;1;2026;1;59;58;2;-999"), {"unit": "MW"}),
        (lines("2026 01 13 01 00 1", "2026 01 13 02 00 2"), {"unit": "MW"}),
        (lines("1,13,2026,0,59,1", "1,13,2026,1,59,2"), {"unit": "MW", "time": [1, 2, 3, 4, 5]}),
        (lines("Jahr;Monat;Tag;Stunde;Minute;MW", "2026;1;13;1;0;1", "2026;1;13;2;0;2"), {}),
        (lines("Date,Time,MW", "2026-01-13,100,1", "2026-01-13,200,2"), {}),
        (lines("Date,Time,MW", "46035,0.041666667,1", "46035,0.083333333,2"), {}),
        (lines("Output on 13 January 2026 (MW)", "Hour,Wind", "1,1", "2,2", "3,", "4,", "", "Prices", "1,90"), {}),
        (lines("Zeit;Leistung [MW]", "13. Januar 2026 01:00;1", "13. Jän 2026 02:00;2"), {}),
        (lines("Date;MW", "13 janv. 2026 01h00;1", "13 de enero de 2026 02:00;2"), {}),
        (lines("Time,Power", "2026-01-13 01:00,1000 kW", "2026-01-13 02:00,2000 kW"), {}),
        (lines("Time,Value,Unit", "2026-01-13 01:00,1000,kW", "2026-01-13 02:00,2000,kW"), {}),
        (lines("Time,ActivePowerMW", "26/01/13 01:00,1", "26/01/13 02:00,2"), {"year_first": True}),
        (lines("Time (UTC+1),MW", "2026-01-13 02:00,1", "2026-01-13 03:00,2"), {"timezone": None}),
        (lines("# Time zone: Asia/Tokyo", "Time,MW", "2026-01-13 10:00,1", "2026-01-13 11:00,2"), {"timezone": None}),
        (lines("Exported 09:00 UTC+5", "Time,MW", "2026-01-13 01:00,1", "2026-01-13 02:00,2"), {}),
        (lines("Time,MW", "2026-01-13 01:00,1", "2026-01-13 01:59:45,7", "2026-01-13 02:00,2"), {}),
        (
            lines("Start,End,MW", "2026-01-13 00:00,2026-01-13 00:59,1", "2026-01-13 01:00,2026-01-13 01:59,2"),
            {"stamps": None},
        ),
        (
            {"export.xls": FRENCH.encode("cp1252")},
            {"power": "Éolien"},
        ),
        (lines("Time,MW", "2026-01-13 01:00,1", "2026-01-13 02:00,2").encode("utf-16"), {}),
    ],
)
def test_layouts(bring, fleet, text, options):
    bring(text, **UTC | options)
    assert readings(fleet) == {"2026-01-13 01:00": 1, "2026-01-13 02:00": 2}


@pytest.mark.parametrize(
    ("text", "options", "question"),
    [
        (lines("Time;MW", "13.01.2026 01:00;2.410", "13.01.2026 02:00;1.830"), {}, "--decimal"),
        (lines("Time,kW", "2026-01-13 01:00,2.410", "2026-01-13 02:00,40"), {}, "--decimal"),
        (lines("Time,MW", *(f"25/12/{day} {hour}:00,1" for day in (13, 14) for hour in (1, 2))), {}, "--year-first"),
        (
            lines("Time (UTC+1),MW", "2026-01-13 01:00,1", "2026-01-13 02:00,2"),
            {},
            "--confirm timezone: .* says UTC\\+1",
        ),
        (export([1, 2], "Power (kW)"), {"unit": "MW"}, "--confirm unit: .* says kW, but --unit says MW"),
        (numbered("Date,Hour ending,MW", ("2026-01-13", [1, 2])), {"stamps": "start"}, "--confirm stamps"),
        (export([1, 2], "Energy (MWh)"), {"counter": True, "stamps": "start"}, "--confirm stamps: .* is a counter"),
        (export([1]), {}, "--interval DURATION: .* only one time"),
        (export(range(100, 1300, 100), "Energy (kWh)"), {}, r"--counter\|--no-counter"),
        (lines("Time,MW", *(f"2026-01-13 00:00:{second:02},1" for second in range(60))), {}, "--step DURATION"),
        (export([1, 2], "Temperature (C)"), {"table": "weather", "known_ahead": "1d"}, "No heading names a wind speed"),
        (
            lines("run,time,ws100 (m/s)", "2026-01-13T00:00Z,2026-01-13T09:00Z,5"),
            {"table": "weather"},
            "--weather-delay",
        ),
    ],
)
def test_questions(bring, fleet, text, options, question):
    with pytest.raises(InputError, match=question):
        bring(text, **UTC | options)
    assert not fleet.exists()


def test_a_confirmed_option_wins_and_a_recalled_one_yields_to_the_file(bring, fleet):
    bring(export([1, 2], "Power (kW)"), **UTC, unit="MW", confirm="unit")
    bring(export([3, 4], "Power (kW)", first=3))
    bring(export([5, 6], "P", first=5), **UTC, unit="MW")
    bring("Unit: kW\n" + export([7000, 8000], "P", first=7))
    assert_counts_up_from("2026-01-01 01:00", 60, 8, fleet)


def test_the_order_of_dates_and_the_decimal_mark_carry_over_from_files_that_settle_them(bring, fleet):
    def day(date, first, second):
        return lines("Time;P (kW)", f"{date} 01:00;{first}", f"{date} 02:00;{second}")

    bring({"a.csv": day("01/02/2026", "1.000", "2.000"), "b.csv": day("01/13/2026", "3000,0", "4000")}, **UTC)
    bring({"c.csv": day("02/01/2026", "5.000", "6.000")})
    assert {time[5:]: mw for time, mw in readings(fleet).items() if "01:00" in time} == {
        "01-02 01:00": 1,
        "01-13 01:00": 3,
        "02-01 01:00": 5,
    }


@pytest.mark.parametrize(
    ("counts", "first", "due"),
    [
        ([100 * hour for hour in range(1, 25)] * 2, 1, [0.1] * 48),  # reset at midnight
        ([2200, 2300, 2400, 100, 200, 300], 22, [0.1] * 5),
        ([9000, 9100, 9300, None, 9700, 9800, 0, 9900, 9950, 20, 50], 3, [0.1, 0.2, 0.1, 0.05, 0.03]),  # lifetime
        ([9000, 9100, 0, 0, 0, 9500, 9600, 9599, 9699], 3, [0.1, 0.1, -0.001, 0.1]),  # a lost link, and a calm
    ],
)
def test_counters(bring, fleet, counts, first, due):
    bring(export(counts, "Energy (kWh)", first), **UTC | {"capacity": 1}, counter=True)
    assert list(readings(fleet).values()) == due


@pytest.mark.parametrize(("stamps", "due"), [("end", [30.5, 90.5]), ("start", [29.5, 89.5])])
def test_samples_are_averaged_to_the_step(bring, fleet, stamps, due):
    seconds = range(1, 121) if stamps == "end" else range(120)
    bring(
        lines("Time,MW", *(f"2026-01-13 00:0{s // 60}:{s % 60:02},{s}" for s in seconds)),
        **UTC | {"stamps": stamps},
        step="1m",
    )
    assert readings(fleet) == dict(zip(["2026-01-13 00:01", "2026-01-13 00:02"], due, strict=True))


def test_finer_readings_are_averaged_to_the_fleets_step_across_files_and_never_change_it(bring, fleet):
    bring(export([1, 2], minutes=15), **UTC)
    bring({"a.csv": export([3, 3, 3, 1], first=7, minutes=5)})
    bring({"b.csv": export([4, 7, -999, 5, 5], first=11, minutes=5)})
    assert_counts_up_from("2026-01-01 00:15", 15, 5, fleet)
    with pytest.raises(InputError, match="the fleet's step is 15m"):
        bring(export([1, 2], first=30, minutes=5), step="5m")


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_a_thinned_feed_is_gaps(bring, fleet, stamps):
    bring(export(breeze(96), minutes=15), **UTC | {"stamps": stamps})
    bring(export([1, None] * 26, first=97, minutes=15))
    assert (windahead.load_fleet(fleet).step, list(readings(fleet).values())) == (900, breeze(96) + [1] * 26)
    assert list(readings(fleet))[96] == {"start": "2026-01-02 00:30", "end": "2026-01-02 00:15"}[stamps]
    with pytest.raises(InputError, match="Give 30m if each covers that long, or 15m if those between are missing"):
        bring(export([1, None] * 26, "Other (MW)", 200, 15), **UTC)


def test_older_coarser_history_is_spread_and_known_only_at_its_end(bring, fleet):
    bring(export([1, 2], first=20, minutes=30), **UTC)
    bring(export([3, 4, 5, 6]))
    assert list(readings(fleet).values()) == [3, 3, 4, 4, 5, 5, 6, 6, 1, 2]
    loaded = windahead.load_fleet(fleet)
    assert len(loaded.stamps(int(loaded.stamps()[2]))) == 2


def test_stray_stamps_and_a_few_conflicts_are_named_and_left_out(bring, fleet, caplog):
    bring(export(breeze(40)) + lines("2026-01-01 02:20,1", "2026-01-01 05:00,1"), **UTC)
    assert list(readings(fleet).values()) == breeze(40)[:4] + breeze(40)[5:]
    assert "off the 1h grid of the others are left out: 42." in caplog.text
    assert "left as gaps: 2026-01-01 05:00Z" in caplog.text


def test_weather_takes_its_offset_from_the_preamble_its_unit_from_a_name_and_its_delay_from_the_user(bring, fleet):
    bring(export([1, 2]), **UTC)
    text = lines(
        "latitude,utc_offset_seconds,timezone", "50,7200,Europe/Berlin", "", "run,time,wind_speed_80m_km_h",
        "2026-01-01T02:00,2026-01-01T12:00,36", "2026-01-01T02:00,2026-01-01T13:00,36",
    )  # fmt: skip
    bring(text, table="weather", farm="Hill", timezone="Europe/Berlin", source="ICON", weather_delay="4h")
    run = windahead.load_fleet(fleet).weather["icon"]
    assert [clock.show(time)[11:] for time in (run.times[0], run.first_arrival)] == ["10:00Z", "04:00Z"]
    assert (run.variables, run.values[0, 0]) == (("wind_speed_80m",), 10)
    with pytest.raises(InputError, match="differs from weather_delay"):
        bring(text.replace("36", "18"), table="weather", weather_delay="1h")


def test_bare_day_counts_of_a_1904_workbook(tmp_path, fleet):
    with xlsxwriter.Workbook(tmp_path / "mac.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("Time", "MW"), (44573 + 1 / 24, 1), (44573 + 2 / 24, 2)]):  # 46035 less 1,462
            sheet.write_row(number, 0, row)
    windahead.import_files(tmp_path / "mac.xlsx", fleet, **UTC)
    assert_counts_up_from("2026-01-13 01:00", 60, 2, fleet)


@pytest.mark.parametrize("cell", ["IV1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_refused(tmp_path, cell):
    with xlsxwriter.Workbook(tmp_path / "stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Time", "MW"])
        sheet.write(cell, "x")
    with pytest.raises(InputError, match=f"reach as far as cell {cell}"):
        windahead.import_files(tmp_path / "stray.xlsx", tmp_path / "fleet")


@pytest.mark.parametrize(
    "text",
    [
        lines("Date,21:00,22:00,23:00,00:00", "2026-01-13,1,2,3,4"),
        lines("Date,21:00,22:00,23:00,00:00,Temperature (C)", "2026-01-13,1,2,3,4,9"),
        lines("Date,Time,P", *(f"2026-01-13,{hour}:00,{mw}" for mw, hour in enumerate(("21", "22", "23", "00"), 1))),
    ],
)
def test_a_midnight_that_comes_last_in_its_date_ends_that_day(bring, fleet, text):
    bring(text, **UTC, unit="MW")
    assert_counts_up_from("2026-01-13 21:00", 60, 4, fleet)


@pytest.mark.parametrize(
    ("heading", "question"),
    [
        ("Time (GMT/BST),MW,x", "--timezone"),
        ("Time (UTC+1/+2),MW,x", "--timezone"),
        ("Time (UTC),Wind,Demand (MW)", "--power"),
        ("Time (UTC),Export,Other (kWh)", "--power"),
        ("Time (UTC),Power (x10 kW),x", "--unit"),
    ],
)
def test_headings_that_settle_less_than_they_seem_to(bring, heading, question):
    cells = "1,2" if "Wind" in heading or "Export" in heading else "1,a"
    with pytest.raises(InputError, match=question):
        bring(lines(heading, f"2026-07-13 01:00,{cells}", f"2026-07-13 02:00,{cells}"), **FARM, stamps="end")


def test_marks_of_gaps_count_in_the_files_unit_and_so_do_flags(bring, fleet):
    cells = ["1000,Good", "-999,Good", "9999,Good", "9999,Good", "0,Bad", "I/O Timeout,Good", "2000,Good"]
    bring(export(cells, "Power (kW),Quality"), **UTC, interval="1h")
    assert list(readings(fleet).values()) == [1, 2]


def test_periods_that_count_from_zero_are_remembered(bring, fleet):
    bring(numbered("Date,Period,MW", ("2026-01-13", range(48))), **UTC, interval="30m")
    bring(numbered("Date,Period,MW", ("2026-01-14", [24, 25])))
    assert list(readings(fleet))[-2:] == ["2026-01-14 12:30", "2026-01-14 13:00"]


def test_where_takes_several_values_and_keeps_a_date_that_stands_only_in_a_dropped_row(bring, fleet):
    rows = ["2026-01-12,23:00,a,1", "2026-01-13,00:00,c,9", ",00:00,b,2", ",01:00,a,3"]
    bring(lines("Date,Time,Kind,MW", *rows), **UTC, where=["Kind=a", "Kind=b"])
    assert_counts_up_from("2026-01-12 23:00", 60, 3, fleet)


def test_one_of_many_interleaved_farms_is_found(bring, fleet):
    rows = [f"{farm},{row}" for row in export(breeze(100)).splitlines()[1:] for farm in "ABCD"]
    bring(lines("Site,Time,MW", *rows), **UTC | {"farm": "B"})
    assert list(readings(fleet, "B").values()) == breeze(100)


def test_a_step_whose_samples_lie_in_two_files_is_averaged_whole(bring, fleet):
    def samples(seconds, mw):
        return lines("Time,MW", *(f"2026-01-13 00:{second // 60:02}:{second % 60:02},{mw}" for second in seconds))

    bring({"a.csv": samples(range(10, 541, 10), 3)}, **UTC, step="10m")
    bring({"b.csv": samples(range(550, 601, 10), 6)})
    assert readings(fleet) == {"2026-01-13 00:10": 3.3}


@pytest.mark.parametrize(
    "text",
    [
        lines("date,hors,ws (m/s),wd", "2026071400,1,5,SSW", "2026071400,2,5,N"),
        lines("Model run,Lead (h),ws (m/s)", "2026-07-14 00:00,1,5", "2026-07-14 00:00,2,5"),
        lines("valid_time,lead_hours,ws (m/s)", "2026-07-14 01:00,1,5", "2026-07-14 02:00,2,5"),
        lines(
            "Issue time (UTC+2),Time,ws (m/s)",
            "2026-07-14 02:00,2026-07-14 01:00,5",
            "2026-07-14 02:00,2026-07-14 02:00,5",
        ),
    ],
)
def test_runs_with_leads_or_with_issue_times_in_their_own_zone(bring, text):
    rows = bring(text, **FARM, table="weather", timezone="UTC", weather_delay="5h").rows
    assert [clock.show(time)[8:] for time in (*rows["issued_at"].unique(), *rows["time"])] == [
        "14 00:00Z",
        "14 01:00Z",
        "14 02:00Z",
    ]
