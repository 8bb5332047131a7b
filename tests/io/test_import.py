"""Importing, on small files of each kind of layout."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
import xlsxwriter
from as_a_command import with_flags  # noqa: F401
from helpers import T0, contents, frames, hours

import windahead
from windahead import InputError, clock
from windahead.simulation.fleet import write_fleet

HILL = {"farm": "Hill", "capacity": 10, "timezone": "UTC", "stamps": "end"}
EXPORT = "Stamp;Power (kW)\n13.01.2026 01:00;1500\n13.01.2026 02:00;2500,5\n"
READ = {("Hill", "01:00"): 1.5, ("Hill", "02:00"): 2.5005}


def held(folder, variable="power_mw"):
    """A variable's final values by farm and time of day."""
    fleet = windahead.load_fleet(folder)
    times = fleet.measurements.times
    values = fleet.measurements.at([variable], 2**60, times, np.arange(len(fleet.names)))[0]
    return {
        (fleet.names[f], clock.show(times[t])[11:16]): round(float(v), 4)
        for (t, f), v in np.ndenumerate(values)
        if not np.isnan(v)
    }


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (EXPORT, {}),
        ("# Exported 14.01.2026 09:00\n# by the control room\n# " + EXPORT, {}),
        ("Report;14.01.2026 09:00\n\n" + EXPORT + "Total;4000,5\n", {}),
        (EXPORT.replace(" (kW)", "\n;kW"), {}),
        (EXPORT.replace(" (kW)", "\n-;kW"), {}),
        (EXPORT.replace("(kW)", "\uff08kW\uff09"), {}),
        ("Timestamp,Power (MW)\n46035,\n46035.0416667,1.5\n46035.0833333,2.5005\n", {}),
        ("Year,Month,Day,Hour,Power (MW)\n2026,1,13,1,1.5\n2026,1,13,2,2.5005\n", {}),
        ("Date,Time,Power (MW)\n13/01/2026,01:00,1.5\n,02:00,2.5005\n", {}),
        (",A,B\nTime,P (MW),P (MW)\n2026-01-13 01:00,1,0.5\n2026-01-13 02:00,2,0.5005\n", {"columns": "turbines"}),
        (EXPORT.partition("\n")[2], {"unit": "kw"}),
        ("Date,Time,Energy [MWh]\n13/01/2026,1:00 AM,1.5\n13/01/2026,2:00 AM,2.5005\n", {}),
        ("Date,Hour ending,MW output\n2026-01-13,1,1.5\n2026-01-13,2,2.5005\n", {"unit": "MW", "stamps": None}),
        ("Interval,Output (MW)\n2026-01-13 00:00 - 01:00,1.5\n2026-01-13 01:00 - 02:00,2.5005\n", {"stamps": None}),
        (
            "From,To,P [W]\n2026-01-13 00:00,2026-01-13 01:00,1500000\n2026-01-13 01:00,2026-01-13 02:00,2500500\n",
            {"stamps": None},
        ),
        (
            "time_utc\tpower_kw\n2026-01-13 00:00:03\t1500\n2026-01-13 00:59:58\t2500.5\n",
            {"timezone": None, "stamps": "start"},
        ),
        (
            "epoch,kind,power (MW)\n1768266000,a,1.5\n1768266000,b,9\n1768269600,a,2.5005\n",
            {"where": "kind=A", "timezone": None},
        ),
        ("Day,00:00,01:00,02:00,03:00\n13 Jan 2026,1.5,2.5005,,\n", {"unit": "MW", "stamps": "start"}),
        (
            "Day," + ",".join(f"H{n}" for n in range(1, 25)) + "\n2026-01-13,1.5,2.5005" + "," * 22 + "\n",
            {"unit": "MW"},
        ),
    ],
)
def test_layouts(bring, fleet, text, options):
    bring(text, **HILL | options)
    assert held(fleet) == READ


def test_a_workbook_with_dates_and_times_in_their_own_cells(tmp_path, fleet):
    with xlsxwriter.Workbook(tmp_path / "export.xlsx") as book:
        sheet, day, time = (
            book.add_worksheet(),
            book.add_format({"num_format": "d/m/yy"}),
            book.add_format({"num_format": "h:mm"}),
        )
        sheet.write_row(2, 0, ["Date", "Time", "Power (kW)"])
        for row, kw in ((1, 1500), (2, 2500.5)):
            sheet.write(2 + row, 0, datetime(2026, 1, 13), day)
            sheet.write(2 + row, 1, row / 24, time)
            sheet.write(2 + row, 2, kw)
    windahead.import_files(tmp_path / "export.xlsx", fleet, **HILL)
    assert held(fleet) == READ


def test_one_message_asks_for_everything_and_nothing_is_written(bring, fleet):
    with pytest.raises(InputError) as raised:
        bring("When,Gross,Net\n01/02/2026 01:00,5,4\n01/02/2026 02:00,6,5\n")
    command = str(raised.value).splitlines()[-1]
    assert command.strip().startswith("windahead import ")
    for option in (
        "--power COLUMN",
        "--unit UNIT",
        "--farm NAME",
        "--stamps start|end",
        "--timezone ZONE",
        "--day-first|--month-first",
        "--capacity MW",
    ):
        assert option in command
    assert not fleet.exists()


def test_farm_renames_a_files_only_farm_and_picks_one_of_several(bring, fleet):
    text = "Site,Time,Power (MW)\nH1,2026-01-13 01:00,1.5\nH1,2026-01-13 02:00,2.5005\n"
    bring(text, **HILL)
    bring(text.replace("H1", "hill") + "Dale,2026-01-13 01:00,9\n")
    assert held(fleet) == READ
    with pytest.raises(InputError, match="--where Site=VALUE"):
        bring(text + "Dale,2026-01-13 01:00,9\n")


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_a_step_that_changes_part_way_keeps_the_power_and_the_energy(bring, fleet, stamps):
    edges = np.r_[np.arange(0, 48, 1), np.arange(48, 60.1, 0.25)]
    times = hours(*(edges[:-1] if stamps == "start" else edges[1:]))
    bring(
        pl.DataFrame({"Time": times, "Energy (MWh)": (4 + np.arange(96) % 2) * np.diff(edges)}).write_csv(),
        **HILL | {"stamps": stamps},
    )
    loaded = windahead.load_fleet(fleet)
    assert loaded.actual_mw(T0 + 900 * np.arange(1, 241)).ravel().tolist() == ([4] * 4 + [5] * 4) * 24 + [4, 5] * 24


def test_dots_that_may_set_off_thousands_are_asked_about(bring, fleet):
    text = "Time;P (kW)\n13.01.2026 01:00;987\n13.01.2026 02:00;1.234\n"
    with pytest.raises(InputError, match="--decimal"):
        bring(text, **HILL)
    bring(text, **HILL, decimal=",")
    assert list(held(fleet).values()) == [0.987, 1.234]


def test_a_theoretical_power_is_never_taken_for_the_measured_one(bring):
    with pytest.raises(InputError, match="--power COLUMN"):
        bring(EXPORT.replace("Power", "Theoretical power"), **HILL)


def test_next_weeks_export_needs_no_options_and_the_later_import_wins(bring, fleet):
    bring(EXPORT, **HILL)
    before = contents(fleet)
    assert not bring(EXPORT).changed
    assert contents(fleet) == before
    bring({"week 2.csv": "Stamp;Power (kW)\n13.01.2026 01:00;\n13.01.2026 02:00;2000\n13.01.2026 03:00;3000\n"})
    assert held(fleet) == {("Hill", "01:00"): 1.5, ("Hill", "02:00"): 2, ("Hill", "03:00"): 3}


def test_farms_that_share_a_layout_are_told_apart_by_file_name_or_asked_for(bring, fleet):
    bring({"hill-2026-01.csv": EXPORT}, **HILL)
    bring({"dale-2026-01.csv": EXPORT}, farm="Dale", capacity=5)
    bring({"dale-2026-02.csv": EXPORT.replace("1500", "100")})
    assert (held(fleet)["Dale", "01:00"], held(fleet)["Hill", "01:00"]) == (0.1, 1.5)
    with pytest.raises(InputError, match="--farm NAME"):
        bring(EXPORT)


@pytest.mark.parametrize("failing_move", [0, 1, 2])
def test_an_interrupted_import_leaves_the_fleet_as_it_was(bring, fleet, monkeypatch, failing_move):
    bring(EXPORT, **HILL)
    before, moves = contents(fleet), iter(range(99))

    def replace(source, target, replace=Path.replace):
        if next(moves) == failing_move:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(KeyboardInterrupt):
        bring(EXPORT, farm="Dale", capacity=5)
    assert contents(fleet) == before


def test_a_column_or_a_file_for_each_farm_with_names_in_any_script(bring, fleet):
    bring("Name;Capacity (kW);Lat;Lon\n風車;9000;52,5;-3\n=Dale;5000;;\n", table="farms")
    bring("Time,風車 (MW),=DALE (kW)\n2026-01-13 01:00,1,500\n2026-01-13 02:00,2,600\n", timezone="UTC", stamps="end")
    bring({"風車_2026-01-13.csv": EXPORT.replace(" 0", " 1")}, files="farms", timezone="UTC", stamps="end")
    assert windahead.load_fleet(fleet).farms.select("farm", "capacity_mw", "latitude").rows() == [
        ("風車", 9, 52.5),
        ("=Dale", 5, None),
    ]
    assert {key: held(fleet)[key] for key in [("=Dale", "02:00"), ("風車", "01:00"), ("風車", "11:00")]} == {
        ("=Dale", "02:00"): 0.6,
        ("風車", "01:00"): 1,
        ("風車", "11:00"): 1.5,
    }


def turbine(*kw, direction=0):
    return "Time,Power (kW),Wind speed (km/h),Wind direction\n" + "".join(
        f"2026-01-13 0{hour}:00,{value},36,{direction}\n" for hour, value in enumerate(kw, 1) if value != ""
    )


def test_turbines_are_summed_even_when_imported_one_by_one(bring, fleet):
    """At 02:00 one of four is missing, at 03:00 one is stopped, and at 04:00 it is calm."""
    texts = {"T1.csv": turbine(1000, 900, 900, 0, direction=350), "T2.csv": turbine(2000, 1200, 900, 0, direction=10)}
    bring(texts | {"T3.csv": turbine(1000, 900, 900, 0)}, files="turbines", **HILL)
    bring({"T4.csv": turbine(1000, "", 0, 0)})
    assert list(held(fleet).values()) == [5, 4, 2.7, 0]
    assert list(held(fleet, "available").values()) == [1, 1, 0.75, 1]
    assert set(held(fleet, "wind_direction_cos").values()) == {1}
    assert set(held(fleet, "wind_speed").values()) == {10}


def test_renamed_turbines_are_refused_and_files_that_disagree_are_named(bring):
    with pytest.raises(InputError, match=r"T2.csv, row 2 and .*T1.csv, row 2 have different values.*--files turbines"):
        bring({"T1.csv": turbine(1, 2), "T2.csv": turbine(3, 4)}, **HILL)
    bring({"T1.csv": turbine(1, 2), "T2.csv": turbine(3, 4)}, files="turbines", **HILL)
    with pytest.raises(InputError, match="has the turbines T1, T2, and Turbine 1 would be added"):
        bring({"Turbine 1.csv": turbine("", "", 5, 6)})


def test_a_column_for_each_turbine(bring, fleet):
    text = "Time,A power,A wind,B power,B wind\n2026-01-13 01:00,1,4,2,6\n2026-01-13 02:00,2,7,,\n"
    bring(text, **HILL, columns="turbines", power="* power", column="wind_speed=* wind", unit=["MW", "wind_speed=m/s"])
    assert (list(held(fleet).values()), list(held(fleet, "wind_speed").values())) == ([3, 4], [5, 7])


def test_a_12_hour_clock_without_am_and_pm_is_refused(bring):
    with pytest.raises(InputError, match="12-hour clock"):
        bring(
            "Time,Power (MW)\n" + "".join(f"2026-01-13 {hour % 12 or 12}:00,{hour / 10}\n" for hour in range(24)),
            **HILL,
        )


@pytest.mark.parametrize(("year", "cause"), [("2062", "five years"), ("2206", "between 1970 and 2099")])
def test_a_mistyped_year_is_named(bring, year, cause):
    with pytest.raises(InputError, match=f"row 4, column time: .*{cause}"):
        bring(EXPORT + f"13.01.{year} 03:00;1\n", **HILL)


def test_the_wrong_unit_is_refused(bring):
    with pytest.raises(InputError, match="impossible for a farm of 10 MW"):
        bring(EXPORT.replace(" (kW)", "") + "13.01.2026 03:00;3000\n", **HILL, unit="MW")


def test_a_reading_that_differs_from_the_users_own_file_is_a_correction(bring, fleet):
    write_fleet(frames({"Hill": [1, 2, 3]}, stamps="start"), fleet)
    own = (fleet / "measurements.parquet").read_bytes()
    text = "Stamp,Power (MW)\n2026-01-01 02:00,2\n2026-01-01 03:00,7\n2026-01-01 04:00,4\n"
    bring(text, farm="hill", timezone="UTC", stamps="end")
    assert list(held(fleet).values()) == [1, 2, 7, 4]
    assert (fleet / "measurements.parquet").read_bytes() == own


def forecast_weather(folder, time):
    timeline = next(iter(windahead.load_fleet(folder).weather.values()))
    stamp = np.array(int(datetime.fromisoformat(time).timestamp()))
    return dict(
        zip(timeline.variables, timeline.at(timeline.variables, 2**60, stamp, np.arange(1))[:, 0].tolist(), strict=True)
    )


NORTH_WEST = {
    "wind_speed_100m": 5,
    "wind_direction_100m_sin": -0.6,
    "wind_direction_100m_cos": 0.8,
    "temperature_c": 10,
    "pressure_hpa": 1000,
}


def test_weather_in_components_kelvin_and_pascals_and_outages(bring, fleet):
    bring(EXPORT, **HILL)
    text = "run,valid_time,u100 (knots),v100 (knots),t2m [K],sp [Pa]\n"
    text += "2026-01-12T00:00Z,2026-01-13T01:00Z,5.83153,-7.77538,283.15,100000\n"
    with pytest.raises(InputError, match="--known-ahead DURATION"):
        bring(text.replace("run,", "note,").replace("2026-01-12T00:00Z", "x"), table="weather", farm="Hill")
    bring(text, table="weather", farm="Hill", weather_delay="4h")
    assert forecast_weather(fleet, "2026-01-13T01:00Z") == pytest.approx(NORTH_WEST, abs=1e-4)
    bring(
        "Site,From,To,Available (kW),Published\nHill,2026-01-14 00:00,2026-01-15 00:00,2500,2026-01-02 09:00\n",
        table="outages",
    )
    assert [row[3] for row in windahead.load_fleet(fleet).outages.rows] == [0.25]


def test_netcdf_is_read_at_the_farms_coordinates(bring, fleet, tmp_path):
    bring(EXPORT, **HILL, latitude=50.25, longitude=-1.5)
    axes = {
        "time": pd.to_datetime(["2026-01-12", "2026-01-13"]),
        "step": pd.to_timedelta([1, 2], "h"),
        "latitude": [51.0, 50.0],
        "longitude": [358.0, 359.0],
    }
    fields = {
        "u100": ([[6.0], [2.0]], "m s**-1"),
        "v100": ([-2.0, -6.0], "m s**-1"),
        "t2m": (283.15, "K"),
        "sp": (1e5, "Pa"),
    }
    xr.Dataset(
        {name: (list(axes), np.broadcast_to(v, (2, 2, 2, 2)), {"units": unit}) for name, (v, unit) in fields.items()},
        axes,
    ).to_netcdf(tmp_path / "run.nc")
    assert windahead.import_files(tmp_path / "run.nc", fleet, weather_delay="6h").rows["issued_at"].n_unique() == 2
    assert forecast_weather(fleet, "2026-01-13T01:00Z") == pytest.approx(NORTH_WEST, abs=1e-4)


def test_parquet_in_our_own_columns_needs_only_capacities(tmp_path, fleet):
    frames({"a": [1, 2], "b": [3, 4]})["measurements"].with_columns(pl.col("farm").cast(pl.Categorical)).write_parquet(
        tmp_path / "m.parquet"
    )
    windahead.import_files(tmp_path / "m.parquet", fleet, capacity=["a=5", "B=6"])
    assert held(fleet) == {("a", "00:00"): 1, ("b", "00:00"): 3, ("a", "01:00"): 2, ("b", "01:00"): 4}
