"""Faults planted in a simulated fleet are found, and training sets them aside."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import windahead
from windahead.features.curves import Curves
from windahead.fleet.task import Task

POWER, FIRST = pl.col("power_mw"), pl.col("farm") == "sim-1"
SPELL = FIRST & pl.col("time").is_between(datetime(2026, 1, 20, tzinfo=UTC), datetime(2026, 1, 30, tzinfo=UTC))
JITTER = (pl.int_range(pl.len()) * 7 % 11) / 100


def changed(fleet, where, **columns):
    values = {name: pl.when(where).then(value).otherwise(name) for name, value in columns.items()}
    return fleet | {"measurements": fleet["measurements"].with_columns(**values)}


def found(fleet):
    return set(windahead.check(fleet).findings.select("finding", "farm").rows())


def test_true_calm_and_true_full_power_are_not_flagged(simulated):
    assert {kind for kind, _ in found(simulated)} <= {"gaps", "curtailed or limited"}


@pytest.mark.parametrize(
    ("finding", "where", "columns"),
    [
        ("frozen meter", SPELL, {"power_mw": 20.0}),
        ("jittering meter", SPELL, {"power_mw": 20 + JITTER}),
        ("likely outage", SPELL, {"power_mw": 0.0}),
        ("likely curtailment", SPELL, {"power_mw": POWER.clip(upper_bound=8 + 4 * JITTER)}),
        ("over capacity", SPELL, {"power_mw": 1.3 * POWER}),
        ("far below capacity", FIRST, {"power_mw": POWER / 1000}),
        ("speed unit", FIRST, {"wind_speed": (pl.col("wind_speed") * 3.6).clip(0, 70)}),
        ("swapped columns", FIRST, {"power_mw": pl.col("wind_speed"), "wind_speed": POWER.clip(0, 70)}),
    ],
)
def test_a_farms_fault_is_found_at_that_farm_alone(simulated, finding, where, columns):
    assert {farm for kind, farm in found(changed(simulated, where, **columns)) if kind == finding} == {"sim-1"}


def test_sentinels_duplicates_and_faults_that_stop_training(simulated):
    assert ("sentinels", None) in found(changed(simulated, SPELL, power_mw=-999.0))
    readings = simulated["measurements"]
    assert ("duplicates", "sim-1") in found(simulated | {"measurements": pl.concat([readings, readings.filter(SPELL)])})
    clash = simulated | {"measurements": pl.concat([readings, readings.filter(SPELL).with_columns(POWER + 1)])}
    for fleet, cause in ((clash, "differs from"), (changed(simulated, FIRST, power_mw=POWER * 1000), "not kW")):
        health = windahead.check(fleet)
        assert not health.ok
        assert cause in health.findings["detail"][0]


@pytest.mark.parametrize(("hours", "said"), [(1, "1h too late"), (-2, "2h too early"), (8, "8h too late")])
def test_shifted_weather_is_named_with_its_shift(hours, said):
    fleet = windahead.simulate(4, 120, step="1h", end="2026-03-01")
    shifted = fleet | {"weather": fleet["weather"].with_columns(pl.col("time", "issued_at") + timedelta(hours=hours))}
    assert said in windahead.check(shifted).findings.filter(finding="shifted weather")["detail"].item()


def test_curtailment_that_nobody_flagged_does_not_bend_the_power_curve(simulated):
    def in_a_strong_wind(fleet):
        loaded = windahead.load_fleet(fleet)
        return Curves.fit(Task.of(loaded, 6, loaded.latest_origin(), 0))(np.array([1.6]), ["sim-1"]).item()

    third = FIRST & (pl.col("time").dt.ordinal_day() % 3 == 0)
    curtailed = changed(simulated, third, power_mw=POWER.clip(upper_bound=8 + JITTER))
    assert in_a_strong_wind(curtailed) == pytest.approx(in_a_strong_wind(simulated), abs=0.06)


def test_long_histories_with_long_windows_take_no_more_than_a_budget():
    from windahead.models.papers.dnn import Dnn
    from windahead.models.papers.settings import WindowSettings
    from windahead.models.papers.training import examples

    fleet = windahead.load_fleet(windahead.simulate(1, 730, step="10m", end="2026-01-01") | {"weather": None})
    task = Task.of(fleet, 288, fleet.latest_origin(), 0)
    past = examples(task, Dnn.prepare(task, WindowSettings(window="30d"), ())[0])[0].x.past
    assert past.shape[1:] == (1, 4320)
    assert past.nbytes < 40e6 < len(task.times) * 4320 * 4 / 40
