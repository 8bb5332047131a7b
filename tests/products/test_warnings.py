"""Warnings, from states, ramp probabilities and notices that are made by hand."""

import warnings as standard_warnings

import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames, hours, run

import windahead
from windahead.models.quantiles import KNOTS
from windahead.notice import Notice
from windahead.postprocess.mixing import Held
from windahead.products.distributions import Distributions
from windahead.products.scenarios import Ramp
from windahead.products.units import Units
from windahead.products.warnings import warning_table

ORIGIN = T0 + 9 * HOUR
LEADS = 8
COLUMNS = ["kind", "unit", "level", "start", "end", "chance", "at_stake_mw", "sentence", "origin", "model"]


@pytest.fixture(scope="module")
def known():
    """Farms a and b in the north, with 10 and 30 MW, and c and d in the south, with 10 each. All run at half."""
    given = frames({"a": [5.0] * 10, "b": [15.0] * 10, "c": [5.0] * 10, "d": [5.0] * 10}, [10.0, 30.0, 10.0, 10.0])
    given["farms"] = given["farms"].with_columns(region=pl.Series(["north", "north", "south", "south"]))
    return windahead.load_fleet(given).as_of(np.array([ORIGIN]))


def held(kind, at_stake=0.5, since=None, **by_farm):
    probability = np.array([by_farm.get(farm, [0] * LEADS) for farm in "abcd"], np.float32).T[:, None]
    return Held(kind, probability, np.full_like(probability, at_stake), since)


def warned(known, *states, notices=(), fall=(0,) * LEADS, mean=(0.5,) * LEADS, ramp_steps=1):
    """`fall` is the total's probability of one."""
    units = Units.of(known.fleet)
    mean = np.array(mean, np.float32)[:, None, None].repeat(4, axis=2)
    knots = mean[..., None].repeat(len(KNOTS), axis=-1)
    distributions = Distributions(known, mean, mean, np.ones_like(mean), np.zeros(1, int), knots, states)
    falls = np.zeros((LEADS, len(units.names)))
    falls[:, -1] = fall
    ramps = pl.DataFrame({"model": "mine", "rise": 0.0, "fall": falls.ravel()})
    return warning_table(distributions, units, notices, Ramp(0.2, ramp_steps), ramps)


def brief(table):
    """With times as hours after the origin."""
    times = (pl.col("start", "end").dt.epoch("s") - ORIGIN) // HOUR
    return table.select("kind", "unit", times, pl.col("chance", "at_stake_mw").cast(float).round(3)).rows()


def test_no_warnings_is_a_table_without_rows(known):
    table = warned(known, held("storm", a=[0.05] * LEADS), held("grown", a=[1] * LEADS))
    assert (table.height, table.columns) == (0, COLUMNS)
    assert table.schema == warned(known, held("storm", a=[1] * LEADS)).schema


def test_a_storm_over_two_farms_is_summed_for_their_region_and_the_total(known):
    table = warned(known, held("storm", a=[0, 0.2, 0.8, 0, 0, 0, 0, 0], b=[0, 0, 0.4, 0.4, 0, 0, 0, 0]))
    assert brief(table) == [
        ("storm", "north", 1, 4, 0.5, 20),  # (0.8 x 5 MW + 0.4 x 15 MW) / 20 MW
        ("storm", "total", 1, 4, 0.5, 20),
        ("storm", "b", 2, 4, 0.4, 15),
        ("storm", "a", 1, 3, 0.8, 5),
    ]
    assert table["sentence"][1] == (
        "total, at 2 of 4 farms: 50% chance of a shutdown in a storm from 2026-01-01 10:00Z to 2026-01-01 13:00Z, "
        "with 20.0 MW at stake."
    )


def test_a_lull_of_an_hour_is_bridged_and_a_longer_one_is_not(known):
    table = warned(known, held("icing", at_stake=0, c=[0.6, 0, 0.7, 0, 0, 0.5, 0, 0]))
    assert brief(table) == [("icing", "c", 0, 3, 0.7, 0), ("icing", "c", 5, 6, 0.5, 0)]


@pytest.mark.parametrize("kind", ["down", "derated", "capped", "stuck"])
def test_a_state_that_holds_already_starts_when_it_began(known, kind):
    since = np.array([[0, 0, ORIGIN - 5 * HOUR, 0]])
    table = warned(known, held(kind, at_stake=-0.2, since=since, c=[0.9, 0.7, 0.4, 0.2, 0.1, 0, 0, 0]))
    assert brief(table) == [(kind, "c", -5, 3, 0.9, 2)]


def test_ramps_that_follow_each_other_are_one_warning_of_how_far_the_mean_moves(known):
    mean = [0.5, 0.5, 0.3, 0.1, 0.1, 0.1, 0.1, 0.1]
    table = warned(known, fall=[0, 0.1, 0.6, 0.9, 0.2, 0, 0, 0.3], mean=mean, ramp_steps=2)
    assert brief(table) == [("ramp-fall", "total", 1, 4, 0.9, 24), ("ramp-fall", "total", 6, 8, 0.3, 12)]


def test_a_bad_feed_puts_the_forecast_that_rests_on_it_at_stake(known):
    notices = [
        Notice("silent", "Silent.", ("a", "b"), start=ORIGIN - 4 * HOUR),
        Notice("short-weather", "Short.", start=ORIGIN + 6 * HOUR),
        Notice("old-model", "Old."),
    ]
    assert brief(warned(known, notices=notices, mean=[0.5] * 6 + [0.1] * 2)) == [
        ("bad-feed", "total", -4, 8, 1, 20),
        ("bad-feed", "b", -4, 8, 1, 15),
        ("bad-feed", "total", 6, 8, 1, 6),
        ("bad-feed", "a", -4, 8, 1, 5),
    ]


def test_the_function_warns_where_ramps_gives_30_percent(simulated, served_models, tmp_path):
    options = {"at": "2026-02-25T00:00Z"}
    for suffix in ("csv", "csv", "xlsx", "parquet"):
        path = tmp_path / f"warnings.{suffix}"
        table = windahead.warnings(served_models[1], simulated, ramp_size=0.05, ramp_within="3h", out=path, **options)
    ramps = windahead.ramps(served_models[1], simulated, size=0.05, within="3h", **options)
    highest = ramps.group_by("unit").agg(pl.max("rise")).filter(pl.col("rise") >= 0.3)
    rises = table.filter(kind="ramp-rise").group_by("unit").agg(pl.max("chance"))
    assert dict(rises.rows()) == pytest.approx(dict(highest.rows()))
    assert highest.height
    assert pl.read_parquet(path).equals(table)
    assert table.plot().data
    with pytest.raises(windahead.InputError, match="ramp_size"):
        windahead.warnings(served_models[1], simulated, ramp_size=20)


def test_the_command_says_when_there_are_none_and_lists_them_when_there_are(tmp_path):
    fleet = frames({"a": 5 + np.random.default_rng(0).uniform(0, 0.5, 200)})
    (tmp_path / "fleet").mkdir()
    for name, table in fleet.items():
        table.write_parquet(tmp_path / "fleet" / f"{name}.parquet")
    model = windahead.train(fleet, "3h", model="climatology", out=tmp_path / "m")
    assert run("warnings", "m", "fleet", "--out", "w.csv", cwd=tmp_path).stdout == "No warnings.\nWarnings: w.csv\n"
    assert pl.read_csv(tmp_path / "w.csv").columns == [*COLUMNS, "notice_kinds", "notices"]
    assert windahead.warnings(model, fleet).plot().data == ()
    late = run("warnings", "m", "fleet", "--at", hours(205)[0].isoformat(), cwd=tmp_path).stdout
    assert "1 bad-feed.\n  No farm has reported for 6h" in late


def test_the_standard_librarys_warnings_are_still_its_own():
    from windahead.features.clustering import partitions

    assert callable(windahead.warnings)
    assert partitions.warnings is standard_warnings
