"""Limits, availability and dated capacities, from exports and from a fleet's own tables."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime

import polars as pl
import pytest
from as_a_command import with_flags  # noqa: F401
from helpers import export, frames, hours, readings

import windahead
from windahead import InputError

TIMES = {"timezone": "UTC", "stamps": "end"}
HILL = TIMES | {"farm": "Hill", "capacity": 10}
OUTAGES = {"table": "outages", "timezone": "UTC"}
GROWING = "farm,capacity_mw,valid_from\nHill,10,\nHill,20,2026-01-01 02:00Z\n"


def series(heading, values, power=1, first=1):
    """Hourly readings with one more column."""
    return export([f"{power},{value}" for value in values], f"Power (MW),{heading}", first)


def in_mw(fleet, variable):
    (capacity,) = windahead.load_fleet(fleet).capacity
    return [round(share * float(capacity), 2) for share in readings(fleet, variable=variable).values()]


def farm_rows(fleet, *columns):
    return pl.read_csv(fleet / "farms.csv", infer_schema=False).select(columns or ("valid_from", "capacity_mw")).rows()


def announced(fleet):
    """The last version of each outage: its start's hour, available_mw and limit_mw."""
    rows = pl.read_parquet(fleet / "outages" / "imported.parquet").sort("start", "announced_at")
    rows = pl.concat([rows, pl.DataFrame(schema={"limit_mw": pl.Float64})], how="diagonal_relaxed")
    last = rows.unique("start", keep="last", maintain_order=True)
    return last.select(pl.col("start").dt.hour(), "available_mw", "limit_mw").rows()


def outages(headings, *rows):
    """Each row is a start's hour, an end's hour and the other cells."""
    lines = [f"Hill,2026-01-01 {start:02}:00,2026-01-01 {end:02}:00,{cells}\n" for start, end, cells in rows]
    return f"Farm,Start,End,{headings}\n" + "".join(lines)


# Among readings


@pytest.mark.parametrize(
    ("heading", "cell", "variable"),
    [
        ("limit_mw", 4, "limit"),
        ("Export limit (MW)", 4, "limit"),
        ("Set-point [kW]", 4000, "limit"),
        ("Active Power Setpoint (%)", 40, "limit"),
        ("Curtailment order (MW)", 4, "limit"),
        ("Grid limit (kW)", 4000, "limit"),
        ("Sollwert (%)", 40, "limit"),
        ("Availability (%)", 40, "available"),
    ],
)
def test_limits_and_availability_as_people_head_them(bring, fleet, heading, cell, variable):
    bring(series(heading, [cell, cell]), **HILL)
    assert (in_mw(fleet, variable), list(readings(fleet).values())) == ([4, 4], [1, 1])


def test_percents_follow_the_capacity_of_their_time_and_its_corrections(bring, fleet):
    bring(GROWING, table="farms")
    bring(series("Limit (%)", [50, 50, 50]), farm="Hill", **TIMES)
    assert in_mw(fleet, "limit") == [5, 5, 10]
    (fleet / "farms.csv").write_text(GROWING.replace("Hill,10", "Hill,8"))
    assert in_mw(fleet, "limit") == [4, 4, 10]


def test_what_is_not_a_farms_limit_is_left_unread(bring):
    lost = bring(series("Curtailment (MW)", [3, 3]), power="Power", **HILL)
    assert lost.readings[0].unread == ["Curtailment (MW)"]
    turbine = bring({"t.csv": series("Set-point (kW)", [900, 900], first=3)}, turbine="T1", **HILL)
    assert turbine.readings[0].unread == ["Set-point (kW)"]


def test_a_farms_limit_beside_its_turbines_is_kept(bring, fleet):
    text = export(["1,2,6", "1,2,7"], "T1 (MW),T2 (MW),Export limit (MW)")
    bring(text, columns="turbines", **HILL)
    assert (in_mw(fleet, "limit"), list(readings(fleet).values())) == ([6, 7], [3, 3])


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("limit_mw", 4000, "'4000' is impossible for a farm of 10 MW.* not kW"),
        ("available_mw", -4, "'-4' is impossible for a farm of 10 MW"),
        ("Limit (%)", 400, "'400.0' is not between 0 and 100%"),
        ("Limit (%)", 0.8, "8 readings lie far above their limit_mw"),
    ],
)
def test_impossible_amounts_among_readings_are_refused_or_left_unread(bring, heading, cell, cause):
    text = series(heading, [cell] * 8, power=5)
    with pytest.raises(InputError, match=cause):
        bring(text, **HILL)
    result = bring(text, column=["limit_mw=none", "available_mw=none"], **HILL)
    assert result.readings[0].unread == [heading]


# Outages


@pytest.mark.parametrize(
    ("headings", "cells", "available_mw", "limit_mw"),
    [
        ("Export limit (kW)", "4000", None, 4),
        ("Set-point (%)", "40", None, 4),
        ("Available (%)", "40", 4, None),
        ("Unavailable (%)", "40", 6, None),
        ("Available (MW),Reason", "4,Gearbox", 4, None),
        ("Available (MW),Type,Reason", "4,Planned,Curtailment by the TSO", None, 4),
        ("Unavailable (MW),Cause", "4,Grid constraint", None, 6),
        ("Available (MW),Status", "4,Curtailed", None, 4),
    ],
)
def test_an_outage_scales_and_a_curtailment_caps(bring, fleet, headings, cells, available_mw, limit_mw):
    bring(export([1, 2]), **HILL)
    bring(outages(headings, (3, 5, cells)), **OUTAGES)
    assert announced(fleet) == [(3, available_mw, limit_mw)]


def test_an_outage_and_a_limit_with_one_start_both_hold(bring, fleet):
    bring(export([1, 2]), **HILL)
    bring(outages("Available (MW),Limit (MW)", (3, 5, "8,"), (3, 9, ",4"), (12, 14, "7,2")), **OUTAGES)
    bring({"more.csv": outages("Limit (MW)", (12, 14, "3"))}, **OUTAGES)
    assert announced(fleet) == [(3, 8, None), (3, None, 4), (12, 7, None), (12, None, 3)]
    windahead.imports(fleet, undo=3)
    assert announced(fleet)[-1] == (12, None, 2)


def test_a_limit_is_lifted_by_a_cancellation_or_by_a_version_without_it(bring, fleet):
    bring(export([1, 2]), **HILL)
    rows = [
        (3, 5, "A,2025-12-10 00:00,Active,,4"),
        (3, 5, "A,2025-12-11 00:00,Cancelled,,"),
        (7, 9, "B,2025-12-10 00:00,Active,,4"),
        (7, 9, "B,2025-12-11 00:00,Active,6,"),
    ]
    bring(outages("Message ID,Published,Status,Available (MW),Limit (MW)", *rows), **OUTAGES)
    assert announced(fleet) == [(3, None, 10), (7, 6, None), (7, None, 10)]


def test_what_is_lost_comes_off_the_capacity_of_its_time(bring, fleet):
    bring(GROWING, table="farms")
    bring(outages("Unavailable (MW)", (1, 5, "4")), **OUTAGES)
    assert announced(fleet) == [(1, 6, None), (2, 16, None)]


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("Limit (MW)", "4000", "row 2, column limit_mw: '4000' is not between zero and the capacity, 10 MW"),
        ("Unavailable (MW)", "4000", "'4000' MW is far above the capacity"),
        ("Limit (MW)", "-4", "is below zero"),
        ("Note", "none", "limit_mw=COLUMN"),
    ],
)
def test_impossible_outages_are_not_imported(bring, heading, cell, cause):
    bring(export([1, 2]), **HILL)
    with pytest.raises(InputError, match=cause):
        bring(outages(heading, (3, 5, cell)), **OUTAGES)


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [
        ({}, "has no column available_mw or limit_mw"),
        ({"available_mw": [None], "limit_mw": [None]}, "Fill in this or limit_mw"),
        ({"available_mw": [4000]}, "column available_mw: '4000' is not between zero and the capacity.* not kW"),
        ({"limit_mw": [-1]}, "is below zero"),
    ],
)
def test_a_fleets_own_outages_need_a_possible_amount(amounts, cause):
    rows = pl.DataFrame({"farm": "A", "start": hours(1), "end": hours(2), "announced_at": hours(0)} | amounts)
    with pytest.raises(InputError, match=cause):
        windahead.load_fleet(frames({"A": [1, 2, 3]}) | {"outages": rows})


def test_turbines_share_the_capacity_that_they_make_up_and_not_a_later_one(bring, fleet):
    bring(GROWING.replace("2026-01-01 02:00Z", "2030"), table="farms")
    bring(export(["3,3", "3,0"], "T1 (MW),T2 (MW)"), columns="turbines", farm="Hill", **TIMES)
    assert in_mw(fleet, "available") == [10, 5]


def test_an_outage_never_leaves_more_than_a_lowered_capacity(bring, fleet):
    bring(export([1, 2]), **HILL)
    bring(outages("Available (MW)", (3, 5, "8")), **OUTAGES)
    (fleet / "farms.csv").write_text("farm,capacity_mw\nHill,4\n")
    windahead.load_fleet(fleet)
    assert announced(fleet) == [(3, 4, None)]


def test_an_empty_end_stays_open_beside_ends_in_local_time():
    times = {"start": "2026-01-01 01:00", "end": [None, "2026-01-01 05:00"], "announced_at": "2026-01-01 00:00"}
    rows = pl.DataFrame({"farm": ["A", "B"], "available_mw": 1} | times)
    tables = frames({"A": [1, 2], "B": [1, 2]}) | {"outages": rows, "timezone": "Europe/Berlin"}
    unended, ended = windahead.load_fleet(tables).outages.rows
    assert ended.end == datetime(2026, 1, 1, 4, tzinfo=UTC).timestamp() < unended.end


# The farms table


@pytest.mark.parametrize(
    ("cell", "day"),
    [
        ("2024-05-01", (2024, 5, 1)),
        ("2024", (2024, 1, 1)),
        (2024.0, (2024, 1, 1)),
        ("2024-05", (2024, 5, 1)),
        ("05/2024", (2024, 5, 1)),
        ("May 2024", (2024, 5, 1)),
        ("25/05/2024", (2024, 5, 25)),
        ("01.05.2024", (2024, 5, 1)),
        (date(2024, 5, 1), (2024, 5, 1)),
    ],
)
def test_valid_from_as_people_type_it_needs_no_zone(cell, day):
    tables = frames({"A": [1, 2, 3]})
    tables.pop("timezone", None)
    tables["measurements"] = tables["measurements"].with_columns(pl.col("time").dt.replace_time_zone("UTC"))
    tables["farms"] = pl.DataFrame({"farm": "A", "capacity_mw": [5, 10], "Valid from": [None, cell], "turbine": "V90"})
    (farm,) = windahead.load_fleet(tables).farms.to_dicts()
    assert farm["capacities"][1] == {"valid_from": datetime(*day, tzinfo=UTC).timestamp(), "capacity_mw": 10}
    assert farm["turbine"] == "V90"


def test_a_table_of_farms_as_people_head_it(bring, fleet):
    bring(
        "Name;Capacity (kW);Commissioning date;Turbine type;Cut-out (km/h);Capacity factor (%);Metered\n"
        "Hill;10000;25.05.2019;V90-2.0;90;35;yes\nBay;500000;2027;SG 14;;50;no\n",
        table="farms",
    )
    bring(export([1, 2]), farm="Hill", **TIMES)
    farms = windahead.load_fleet(fleet).farms.select("farm", "turbine", "cut_out_speed", "capacity_factor", "metered")
    assert farms.rows() == [("Hill", "V90-2.0", 25, pytest.approx(0.35), True), ("Bay", "SG 14", None, 0.5, False)]
    assert farm_rows(fleet, "valid_from", "metered") == [("2019-05-25", "true"), ("2027-01-01", "false")]


def test_a_column_turbine_is_the_type_unless_it_tells_rows_apart(bring, fleet):
    bring("farm,capacity_mw,turbine\nHill,10,V90\nBay,20,V90\n", table="farms")
    assert farm_rows(fleet, "turbine") == [("V90",), ("V90",)]
    with pytest.raises(InputError, match="--table turbines"):
        bring("farm,capacity_mw,turbine\nHill,2,T1\nHill,2,T2\n", table="farms")


def test_phases_by_commissioning_date_are_a_doubt(bring):
    with pytest.raises(InputError, match="phases that add up"):
        bring("Farm,Capacity (MW),Commissioned\nHill,10,2020\nHill,6,2024\n", table="farms")


def test_dated_rows_survive_imports_renaming_and_undoing(bring, fleet):
    bring({"farms.csv": "farm,capacity_mw,valid_from\nHill,10,\nHill,20,2025\n"}, table="farms")
    bring(export([1, 15]), farm="Hill", capacity=10, latitude=52, timezone="Asia/Tokyo", stamps="end")
    bring({"extension.csv": "Farm,Capacity (MW),Valid from\nHill,30,2026-06-01\n"}, table="farms")
    bring({"bay.csv": export([1, 2])}, farm="Bay", capacity=5, **TIMES)
    windahead.rename(fleet, "Hill", "Fell")
    rows = [
        ("Fell", None, "10.0"),
        ("Fell", "2025-01-01", "20.0"),
        ("Fell", "2026-06-01", "30.0"),
        ("Bay", None, "5.0"),
    ]
    assert farm_rows(fleet, "farm", "valid_from", "capacity_mw") == rows
    bring({"fell.csv": export([3, 4], first=30)}, farm="Fell", capacity=32, **TIMES)
    assert farm_rows(fleet)[2] == ("2026-06-01", "32.0")
    for number in (5, 3):
        windahead.imports(fleet, undo=number)
    assert farm_rows(fleet, "farm", "valid_from", "capacity_mw") == [*rows[:2], rows[3]]


def test_rows_are_added_beside_a_farms_table_that_is_not_rewritten(bring, fleet):
    fleet.mkdir()
    (fleet / "farms.csv").write_text("Farm;Capacity MW\nHill;10\n")
    bring(series("Installed capacity (MW)", [10, 10, 20]), farm="Hill", **TIMES)
    assert windahead.load_fleet(fleet).capacity.tolist() == [20]
    windahead.imports(fleet, undo=1)
    assert not (fleet / "farms" / "imported.csv").exists()


def test_undoing_takes_back_that_a_farm_is_unmetered(bring, fleet):
    bring(export([1, 2]), **HILL)
    bring({"farms.csv": "farm,capacity_mw,metered\nHill,10,false\n"}, table="farms")
    windahead.imports(fleet, undo=2)
    assert windahead.load_fleet(fleet).farms["metered"].to_list() == [True]


# A series whose capacity grows


def test_a_column_of_capacity_becomes_dated_rows(bring, fleet):
    growing = [1000, 1000, 9, 1000, 1001, 1200, "", 1200]  # a blip, a change that is too small, and a gap
    bring({"1.csv": series("Installed capacity (MW)", growing, power=500)}, farm="DE", **TIMES)
    rows = [("2026-01-01", "1000.0"), ("2026-01-01 05:00Z", "1200.0")]
    assert farm_rows(fleet) == rows
    bring({"2.csv": series("Installed capacity (MW)", [1200, 1500], power=1400, first=9)}, farm="DE")
    assert farm_rows(fleet) == [*rows, ("2026-01-01 09:00Z", "1500.0")]
    windahead.imports(fleet, undo=2)
    assert farm_rows(fleet) == rows
    windahead.imports(fleet, undo=1)
    assert not (fleet / "farms.csv").exists()


def test_the_rows_of_a_series_move_with_its_corrected_zone_and_back(bring, fleet):
    text = series("Capacity (MW)", [10, 10, 20])
    bring(text, farm="DE", **TIMES)
    first = farm_rows(fleet)
    bring(text, timezone="UTC+1")
    capacities = windahead.load_fleet(fleet).farms["capacities"][0].struct.unnest()
    assert capacities["valid_from"].to_list() == [time.replace(tzinfo=UTC).timestamp() for time in hours(-1, 1)]
    windahead.imports(fleet, undo=2)
    assert farm_rows(fleet) == first


def test_an_older_series_leaves_later_readings_their_capacity(bring, fleet):
    bring({"new.csv": export([1, 2], first=10)}, **HILL)
    bring({"old.csv": series("Capacity (MW)", [5, 5])}, farm="Hill", **TIMES)
    assert farm_rows(fleet) == [(None, "10.0"), ("2026-01-01", "5.0"), ("2026-01-01 02:00Z", "10.0")]


def test_readings_from_before_a_farms_first_date_are_named(bring, caplog):
    bring("farm,capacity_mw,valid_from\nHill,10,2026-01-01 02:00Z\n", table="farms")
    bring(export([1, 2, 3]), farm="Hill", **TIMES)
    assert "'Hill' has 2 readings from before its first valid_from" in caplog.text


# Text


@pytest.mark.parametrize("note", ['"two\nlines"', '"two\r\n# lines"'])
def test_quoted_cells_may_hold_line_breaks(bring, fleet, note):
    bring(export(["1,ok", f"2,{note}", "3,ok"], '"Power\n(MW)",Note'), **HILL)
    assert list(readings(fleet).values()) == [1, 2, 3]


def test_a_quote_that_is_never_closed_is_pointed_at(bring):
    with pytest.raises(InputError, match=r"row 3: a quote .* is never closed"):
        bring(export(["1,ok", '2,"open', "3,ok"], "Power (MW),Note"), **HILL)


def test_an_accented_name_prints_under_an_ascii_locale(tmp_path, fleet):
    (tmp_path / "sites.csv").write_text("farm,capacity_mw\nCôte,10\n", "utf-8")
    command = [sys.executable, "-m", "windahead", "import", tmp_path / "sites.csv", "--into", fleet, "--table", "farms"]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, capture_output=True, env=ascii_only)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Côte" in (fleet / "farms.csv").read_text("utf-8")
