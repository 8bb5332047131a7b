"""Imports are entries of a ledger: they can be listed, corrected and undone, and no kill leaves half of one."""

import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pytest
from as_a_command import with_flags  # noqa: F401
from helpers import T0, breeze, contents, export, readings, run

import windahead
from windahead import InputError, clock
from windahead.io.ledger.counts import Counts

UTC = {"timezone": "UTC", "stamps": "end"}
HILL = UTC | {"farm": "Hill", "capacity": 10}
TWO_FARMS = "farm,capacity_mw\nHill,10\nValley,10\n"
RELEASED = Path(__file__).parents[1] / "released" / "imports-1"


def values(folder, farm=None, variable="power_mw"):
    return list(readings(folder, farm, variable).values())


def test_a_file_named_after_another_farm_goes_to_that_farm(bring, fleet):
    bring(TWO_FARMS, table="farms")
    bring({"Hill.csv": export([1, 2])}, farm="Hill", **UTC)
    bring({"Valley.csv": export([3, 4])})
    bring({"valley/export.csv": export([5], first=3)})
    assert (values(fleet, "Hill"), values(fleet, "Valley")) == ([1, 2], [3, 4, 5])
    with pytest.raises(InputError, match="--farm NAME"):
        bring({"other.csv": export([5, 6])})


def test_a_file_that_is_not_named_after_the_only_farm_is_asked_about(bring):
    bring({"Hill.csv": export([1, 2])}, **HILL)
    with pytest.raises(InputError, match="--farm NAME"):
        bring({"Valley.csv": export([3, 4], first=3)})


@pytest.mark.parametrize("text", ["Site: {}\nTime,Power (MW)\n", "Site,Time,Power (MW)\n"])
def test_a_file_that_calls_its_farm_something_else_is_not_the_last_ones(bring, text):
    def of(site):
        rows = export([1, 2]).splitlines()[1:]
        return text.format(site) + "".join(f"{site + ',' if '{' not in text else ''}{row}\n" for row in rows)

    bring(of("H1"), **HILL)
    with pytest.raises(InputError, match=r"--farm NAME|--capacity MW"):
        bring(of("V2"))


@pytest.mark.parametrize(
    "wrong",
    [
        {"unit": "kWh"},
        {"timezone": "Asia/Tokyo"},
        {"day_first": False},
        {"stamps": "start"},
        {"farm": "Hil"},
        {"step": "1h"},
    ],
)
def test_a_second_reading_leaves_the_fleet_as_if_only_it_had_happened(bring, fleet, tmp_path, wrong):
    text = "Time,P\n" + "".join(
        f"0{day}/03/2026 {hour}:{minute},{100 * hour}\n"
        for day in (1, 2)
        for hour in range(1, 9)
        for minute in ("00", "30")
    )
    right = HILL | {"unit": "kW", "day_first": True, "step": "30m", "counter": False}
    bring(text, **right | wrong)
    assert bring(text, **right).replaced == [1]
    windahead.import_files(tmp_path / "export.csv", tmp_path / "once", **right)
    assert readings(fleet) == readings(tmp_path / "once")
    for name in ("farms.csv", "fleet.toml"):
        assert (fleet / name).read_text() == (tmp_path / "once" / name).read_text()


def test_undoing_a_second_reading_brings_back_the_first_with_its_farm_and_zone(bring, fleet):
    bring(export([1, 2]), **HILL | {"farm": "Hil", "timezone": "Asia/Tokyo"})
    before = readings(fleet)
    bring(export([1, 2]), **HILL)
    assert windahead.imports(fleet)["status"].to_list() == ["replaced by 2", "stands"]
    assert windahead.imports(fleet, undo=2)["status"].to_list() == ["stands", "undone"]
    loaded = windahead.load_fleet(fleet)
    assert (readings(fleet), loaded.names, loaded.timezone) == (before, ["Hil"], "Asia/Tokyo")


def test_one_file_may_be_imported_once_for_each_farm_in_it(bring, fleet):
    text = export(["1,3", "2,4"], "North (MW),South (MW)")
    bring(text, **HILL, power="North")
    bring(text, farm="Valley", capacity=5, power="South")
    assert (values(fleet, "Hill"), values(fleet, "Valley")) == ([1, 2], [3, 4])


def test_an_import_counts_what_it_adds_changes_and_leaves_alone(bring):
    assert bring(export([1, 2, 3]), **HILL).counts == Counts(added=3)
    assert bring({"next.csv": export([2, 9, 4, 5], first=2)}).counts == Counts(added=2, changed=1, unchanged=1)


def test_an_old_file_in_the_folder_or_a_copy_of_it_does_not_undo_a_correction(bring, fleet):
    bring(export([1, 2]), **HILL)
    bring({"fix.csv": export([7], first=2)})
    assert not bring(export([1, 2])).changed
    assert not bring({"export (1).csv": export([1, 2])}).changed
    assert values(fleet) == [1, 7]


def test_rewriting_much_of_a_history_is_asked_about(bring, fleet):
    bring(export(breeze(48)), **HILL)
    before = contents(fleet)
    with pytest.raises(InputError, match=r"--confirm overwrite: this would change 4\d of the 48 readings of 'Hill'"):
        bring({"other.csv": export(breeze(48, 2))})
    assert contents(fleet) == before
    bring({"other.csv": export(breeze(48, 2))}, confirm="overwrite")
    assert values(fleet) == breeze(48, 2)


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ([mw / 1000 for mw in breeze(60)], "thousand times too small"),
        (breeze(40) + [mw / 1000 for mw in breeze(20, 8)], "factor of a thousand"),
        (random.Random(0).sample(breeze(200), 200), "random order"),
    ],
)
def test_values_that_look_wrong_are_asked_about(bring, fleet, new, cause):
    bring(export(breeze(100)), **HILL)
    with pytest.raises(InputError, match=f"--confirm values: .*{cause}"):
        bring(export(new, first=101))
    assert bring(export(new, first=101), confirm="values").counts.added == len(new)


def test_a_calm_and_a_spike_are_not_asked_about(bring):
    bring(export(breeze(100)), **HILL)
    assert bring(export([0, -0.01, 0.004, 0, 0.002, 0, 0, -0.01] * 3, first=101)).changed
    assert bring(export([*breeze(20), 4000, *breeze(20)], first=125)).changed


def test_undo_restores_a_capacity_but_not_over_the_users_edit(bring, fleet):
    for number, capacity in enumerate((10, 11, 12, 13)):
        bring({f"{number}.csv": export([1, 2], first=2 * number)}, **HILL | {"capacity": capacity})
    capacities = []
    for number in (3, 4):
        windahead.imports(fleet, undo=number)
        capacities += windahead.load_fleet(fleet).capacity.tolist()
    (fleet / "farms.csv").write_text("farm,capacity_mw\nHill,20\n")
    windahead.imports(fleet, undo=2)
    assert [*capacities, *windahead.load_fleet(fleet).capacity] == [13, 11, 20]
    for number, cause in ((2, "was undone on"), (9, "has no import 9")):
        with pytest.raises(InputError, match=cause):
            windahead.imports(fleet, undo=number)


@pytest.mark.parametrize("edited_first", [False, True])
def test_a_renamed_farm_keeps_its_history_and_gets_later_files(bring, fleet, edited_first):
    bring(export([1, 2]), **HILL | {"farm": "Hil"})
    (fleet / "measurements.csv").write_text("time,farm,power_mw\n2026-01-01 00:00,Hil,0.5\n")
    if edited_first:
        (fleet / "farms.csv").write_text("farm,capacity_mw\nHill,10\n")
        with pytest.raises(InputError, match="windahead rename"):
            windahead.load_fleet(fleet)
    windahead.rename(fleet, "hil", "Hill")
    bring(export([7, 3], first=2))
    assert values(fleet, "Hill") == [0.5, 1, 7, 3]
    windahead.rename(fleet, "Hill", "St. Hill")
    assert values(fleet, "St. Hill") == [0.5, 1, 7, 3]


def test_a_farm_cannot_take_anothers_name(bring, fleet):
    bring(TWO_FARMS, table="farms")
    with pytest.raises(InputError, match="another farm"):
        windahead.rename(fleet, "Hill", "valley")


def test_the_commands_list_undo_and_rename_in_a_folder_with_brackets(tmp_path):
    for name, text in (("a.csv", export([1, 2])), ("b.csv", export([5, 3], first=2))):
        (tmp_path / name).write_text(text)
        options = ["--farm", "Hill", "--capacity", 10, "--timezone", "UTC", "--stamps", "end"]
        done = run("import", name, "--into", "fleet [2026]", *options, cwd=tmp_path)
    assert "Import 2, rows of measurements: 1 added, 1 changed, 0 unchanged." in done.stdout
    assert "undone" in run("imports", "fleet [2026]", "--undo", 2, cwd=tmp_path).stdout
    run("rename", "fleet [2026]", "Hill", "Dale", cwd=tmp_path)
    listed = run("imports", "fleet [2026]", cwd=tmp_path).stdout
    assert "2 rows of measurements for Dale" in listed
    assert "a.csv --farm Hill" in listed
    assert values(tmp_path / "fleet [2026]") == [1, 2]


def test_imports_at_once_all_land(bring, fleet):
    bring(export([1, 1]), **HILL)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda day: bring({f"{day}.csv": export([day, day], first=2 * day + 1)}), range(1, 9)))
    assert values(fleet) == [1, 1, *(day for day in range(1, 9) for _ in "ab")]


def test_edits_to_the_step_and_the_stamps_are_followed_and_a_lost_merge_is_made_again(bring, fleet):
    bring(export([1, 2, 3, 5], minutes=30), **HILL)
    first = readings(fleet)
    (fleet / "fleet.toml").write_text('step = "1h"\nstamps = "start"\n')
    assert readings(fleet) == {"2026-01-01 01:00": 1.5, "2026-01-01 02:00": 4}
    (fleet / "fleet.toml").write_text('step = "30m"\n')
    assert readings(fleet) == first
    (fleet / "measurements" / "imported.parquet").unlink()
    assert readings(fleet) == first


@contextmanager
def killed_at(moment, folder):
    """Leaves the folder as it was just before the block's n-th rename or removal, as a SIGKILL would.

    It gives a list, which is not empty if that moment came.
    """
    corpse, moments, died = folder.with_name("corpse"), iter(range(10**6)), []

    def watched(operation):
        def watched(*arguments, **options):
            if next(moments) == moment:
                died.append(shutil.copytree(folder, corpse))
            return operation(*arguments, **options)

        return watched

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, watched(getattr(Path, name)))
        yield died
    if died:
        shutil.rmtree(folder)
        corpse.rename(folder)


class SimpleLedger:
    """What the fleet should hold: each file's last reading that is not undone, laid over one another in order."""

    def __init__(self):
        self.entries = []  # a file's name and its readings, or None once undone

    def standing(self):
        kept = [entry for entry in self.entries if entry]
        return [entry for index, entry in enumerate(kept) if entry[0] not in [name for name, _ in kept[index + 1 :]]]

    def expected(self):
        return {cell: mw for _, cells in self.standing() for cell, mw in cells.items()}


def held(folder):
    with suppress(InputError):
        fleet = windahead.load_fleet(folder)
        return {(farm, time): mw for farm in fleet.names for time, mw in readings(folder, farm).items()}
    assert not (folder / "measurements" / "imported.parquet").exists()
    return {}


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_imports_corrections_undos_and_kills_equals_the_imports_that_stand(tmp_path, fleet, seed):
    rng, model, texts = random.Random(seed), SimpleLedger(), {}
    fleet.mkdir()
    (fleet / "fleet.toml").write_text(f'step = "1h"\nstamps = "{rng.choice(["start", "end"])}"\n')

    def new_file():
        hours = sorted(rng.sample(range(first := rng.randrange(100), first + 12), rng.randint(1, 8)))
        texts[name := f"{len(texts)}.csv"] = {hour: rng.randint(100, 900) + len(texts) / 10 for hour in hours}
        rows = "".join(f"{clock.show(T0 + 3600 * hour)[:-1]},{value}\n" for hour, value in texts[name].items())
        (tmp_path / name).write_text("Time,P\n" + rows)
        return name

    def read(name):
        farm, unit, east, stamps = (rng.choice(both) for both in ("AB", ("kW", "kWh", "MW"), (0, 3), ("start", "end")))
        shift, factor = (stamps == "start") - east, 1 if unit == "MW" else 1e-3
        cells = {
            (farm, clock.show(T0 + 3600 * (hour + shift))[:-1]): round(value * factor, 4)
            for hour, value in texts[name].items()
        }
        options = {"farm": farm, "unit": unit, "timezone": f"UTC+{east}", "stamps": stamps, "interval": "1h"}
        is_new = (name, cells) not in model.standing()
        model.entries += [(name, cells)] * is_new
        done = windahead.import_files(tmp_path / name, fleet, **options, capacity=1000, confirm="overwrite,values")
        assert done.changed == is_new

    for _ in range(18):
        before, numbers = list(model.entries), [n for n, entry in enumerate(model.entries, 1) if entry]
        with killed_at(rng.randrange(7) if rng.random() < 0.3 else None, fleet) as died:
            if numbers and rng.random() < 0.25:
                model.entries[(number := rng.choice(numbers)) - 1] = None
                windahead.imports(fleet, undo=number)
            else:
                read(rng.choice(list(texts)) if texts and rng.random() < 0.35 else new_file())
        found = held(fleet)
        is_undone = [status == "undone" for status in windahead.imports(fleet)["status"]]
        if died and is_undone == [entry is None for entry in before]:
            model.entries = before
        assert is_undone == [entry is None for entry in model.entries]
        assert found == pytest.approx(model.expected(), abs=2e-4)


@pytest.fixture
def released(fleet):
    """As 0.2.0 stored it: turbines, a correction of them, the user's own file, weather, outages and posted rows."""
    return shutil.copytree(RELEASED / "fleet", fleet)


def assert_whole(folder):
    for (farm,), then in pl.read_csv(RELEASED / "readings.csv").partition_by("farm", as_dict=True).items():
        for variable in ("power_mw", "wind_speed", "available"):
            expected = {
                clock.show(time)[:-1]: value for time, value in then.select("time", variable).drop_nulls().rows()
            }
            assert readings(folder, farm, variable) == pytest.approx(expected, abs=1e-4)
    loaded = windahead.load_fleet(folder)
    assert len(loaded.weather["weather"].times) == 40
    assert [row[3] for row in loaded.outages.rows] == pytest.approx([1 / 3])


def test_a_released_folder_is_read_as_it_is_and_migrates_whole(released, bring, caplog):
    before = contents(released)
    assert_whole(released)
    assert contents(released) == before
    assert "no weather_delay for the source 'weather', so its runs count as known 6h after" in caplog.text

    assert windahead.imports(released)["table"].to_list() == ["measurements", "measurements", "weather", "outages"]
    assert not (released / "imports.json").exists()
    assert (released / "fleet.toml").read_text().endswith('# Typed by hand\nstamps = "start"\nstep = "1h"\n')
    assert_whole(released)

    (released / "farms.csv").write_text("farm,capacity_mw\nDale,10\nHill,6\n")
    bring({f"T{n}.csv": "Time,Power (kW),Wind speed (m/s)\n2026-01-14 07:00,1900,9\n" for n in (1, 2, 3)})
    assert (values(released, "Hill")[-1], values(released, "Hill", "available")[-2:]) == (5.7, [1, 1])


@pytest.mark.parametrize("moment", range(16))
def test_the_migration_survives_a_kill_at_any_moment(released, moment):
    with killed_at(moment, released):
        windahead.imports(released)
    assert_whole(released)
    assert windahead.imports(released).height == 4
    assert_whole(released)


def test_the_migration_survives_a_real_sigkill(released):
    script = (
        "import os, pathlib, sys, windahead\n"
        "moves, replace = iter(range(99)), pathlib.Path.replace\n"
        "pathlib.Path.replace = lambda *paths: os.kill(os.getpid(), 9) if next(moves) == 6 else replace(*paths)\n"
        "windahead.imports(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, released]).returncode != 0
    assert (released / ".unfinished").is_dir()
    assert_whole(released)
    assert windahead.imports(released).height == 4


def test_each_farm_of_one_file_keeps_its_own_column_for_the_next_file(bring, fleet):
    first, second = (export(["1,3", "2,4"], "P1 (MW),P2 (MW)", start) for start in (1, 3))
    bring({"a_2026-01-01.csv": first}, **HILL, power="P1")
    bring({"a_2026-01-01.csv": first}, farm="Valley", capacity=5, power="P2")
    for farm in ("Hill", "Valley"):
        bring({"a_2026-01-02.csv": second}, farm=farm)
    assert (values(fleet, "Hill"), values(fleet, "Valley")) == ([1, 2, 1, 2], [3, 4, 3, 4])


@pytest.mark.parametrize(("first", "second"), [("Hill.csv", "Churchill.csv"), ("x_1.csv", "x_2.csv")])
def test_a_name_or_a_title_of_another_farm_is_asked_about(bring, first, second):
    bring({first: "Wind farm: Hill\n" * ("x" in first) + export([1, 2])}, **HILL)
    with pytest.raises(InputError, match="--farm NAME"):
        bring({second: "Wind farm: Dale\n" * ("x" in first) + export([3, 4], first=3)})


def test_a_file_that_is_put_back_as_it_was_counts_again(bring, fleet):
    for mw in (2, 7, 2):
        assert bring(export([1, mw]), **HILL).changed
    assert values(fleet) == [1, 2]


def test_an_option_corrects_the_reading_of_a_file_that_has_grown_since(bring, fleet):
    bring(export([1, 2]), **HILL | {"timezone": "Asia/Tokyo"})
    bring(export([1, 2, 3]), timezone="UTC")
    assert (values(fleet), windahead.load_fleet(fleet).timezone) == ([1, 2, 3], "UTC")


def test_a_capacity_that_a_later_import_repeated_outlasts_an_undo(bring, fleet):
    for number, capacity in enumerate((10, 20, 20)):
        bring({f"{number}.csv": export([1, 2], first=2 * number)}, **HILL | {"capacity": capacity})
    windahead.imports(fleet, undo=2)
    assert windahead.load_fleet(fleet).capacity.tolist() == [20]


def test_a_capacity_is_written_under_the_users_heading_and_with_the_fleets_decimal_mark(bring, fleet):
    fleet.mkdir()
    (fleet / "fleet.toml").write_text('decimal = ","\n')
    (fleet / "farms.csv").write_text("farm,Capacity (MW)\nHill,10\n")
    bring(export([1, 2]), **HILL | {"capacity": 12.125})
    assert windahead.load_fleet(fleet).capacity.tolist() == [12.125]


def test_a_lost_ledger_is_named_and_no_rows_are_overwritten(bring, fleet):
    bring(export([1, 2]), **HILL)
    (fleet / "imports" / "ledger.json").unlink()
    with pytest.raises(InputError, match=r"ledger\.json is missing"):
        bring(export([3, 4], first=3), **HILL)


def test_a_correction_in_the_same_import_is_refused_and_not_lost_as_gaps(bring):
    with pytest.raises(InputError, match="import it afterwards"):
        bring({"all.csv": export(breeze(100)), "fix.csv": export([1, 1, 1])}, **HILL)
