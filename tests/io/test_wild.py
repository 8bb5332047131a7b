"""Excerpts of files as publishers export them. They are not part of the project, so these skip without them."""

import pytest
from helpers import DATA

import windahead
from windahead import InputError, clock

pytestmark = pytest.mark.skipif(not (DATA / "wild").is_dir(), reason="the excerpts are not here")
START = {"stamps": "start"}
CAPACITIES = {"turbine-scada-t1.csv": 3.6, "china-competition-duplicates.csv": 50, "sotavento-kwh.csv": 17.56}
CASES = {  # options, the number of readings, the first and last, and one reading
    "turbine-scada-t1.csv": (
        START | {"encoding": "latin-1", "power": "LV ActivePower (kW)", "timezone": "Europe/Istanbul"},
        287,
        "2018-01-11 21:10",
        "2018-01-13 21:00",
        "2018-01-12 00:50",
        -0.000331466705,
    ),
    "entsoe-autumn.csv": (
        {"power": "Wind Onshore - Actual Aggregated [MW]", "timezone": "Europe/Brussels"},
        169,
        "2021-10-27 23:00",
        "2021-11-03 23:00",
        "2021-10-31 02:00",
        771,
    ),
    "apg-autumn-2a-2b.csv": (
        {"power": 5, "unit": "MW", "timezone": "Europe/Vienna"},
        292,
        "2017-10-27 22:15",
        "2017-10-30 23:00",
        "2017-10-29 01:00",
        2331.103,
    ),
    "smard-luxembourg-autumn.csv": (
        START | {"power": "Wind Onshore [MWh]", "timezone": "Europe/Berlin"},
        292,
        "2024-10-25 22:15",
        "2024-10-28 23:00",
        "2024-10-27 01:15",
        4,
    ),
    "50hertz-day-per-row.csv": (
        START | {"unit": "MW", "timezone": "Europe/Berlin"},
        1052,
        "2019-10-20 22:15",
        "2019-10-31 23:00",
        "2019-10-27 02:15",
        442,
    ),
    "eirgrid-no-header-spring.csv": (
        START | {"unit": "MW", "timezone": "Europe/Dublin"},
        284,
        "2023-03-25 00:15",
        "2023-03-27 23:00",
        "2023-03-26 01:15",
        916,
    ),
    "aemo-dispatch-unit-scada.csv": (
        {"power": "SCADAVALUE", "unit": "MW", "where": "DUID=HDWF2", "timezone": "UTC+10", "stamps": "end"},
        144,
        "2021-04-30 14:05",
        "2021-05-01 02:00",
        "2021-04-30 14:25",
        71.5,
    ),
    "kyushu-shift-jis.csv": (
        {"encoding": "shift_jis", "power": "風力発電実績", "unit": "MW", "timezone": "Asia/Tokyo", "stamps": "end"},
        100,
        "2026-03-31 15:30",
        "2026-04-02 17:00",
        "2026-04-01 15:00",
        166,
    ),
    "bpa-preamble.txt": (
        START | {"power": "Wind", "unit": "MW", "timezone": "America/Los_Angeles"},
        12,
        "2014-04-15 17:15",
        "2014-04-15 18:10",
        "2014-04-15 18:10",
        3688,
    ),
    "china-competition-duplicates.csv": (
        START | {"power": "YD15", "unit": "kW", "timezone": "Asia/Shanghai"},
        144,
        "2021-11-12 04:15",
        "2021-11-13 16:00",
        "2021-11-12 16:15",
        17.75,
    ),
    "sotavento-kwh.csv": (
        {"unit": "kWh", "timezone": "UTC", "stamps": "end"},
        288,
        "2016-03-26 00:10",
        "2016-03-28 00:00",
        "2016-03-27 02:30",
        9.27282,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_right_reading(name, tmp_path):
    options, count, first, last, time, mw = CASES[name]
    windahead.import_files(DATA / "wild" / name, tmp_path, farm="x", capacity=CAPACITIES.get(name, 5000), **options)
    fleet = windahead.load_fleet(tmp_path)
    values = fleet.measurements.values[fleet.measurements.variables.index("power_mw")]
    readings = dict(zip((clock.show(stamp)[:-1] for stamp in fleet.stamps()), values, strict=False))
    assert (len(readings), min(readings), max(readings)) == (count, first, last)
    assert readings[time] == pytest.approx(mw, rel=1e-6)
    assert not windahead.import_files(DATA / "wild" / name, tmp_path).changed


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("kelmarsh-12-hour-clock.xlsx", {"turbine_column": "Alternative Title", "timezone": "UTC"}, "12-hour clock"),
        ("sotavento-kwh.csv", {"unit": "kWh", "timezone": "Europe/Madrid"}, "did not exist"),
    ],
)
def test_the_right_refusal(name, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        windahead.import_files(DATA / "wild" / name, tmp_path, farm="x", capacity=20, stamps="end", **options)
    assert not list(tmp_path.iterdir())
