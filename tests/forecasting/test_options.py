"""Durations, times, quantiles and settings, as users type them."""

from datetime import timedelta

import pytest

from windahead import InputError, clock
from windahead.io.stamps import instant
from windahead.models.recipes import recipes
from windahead.products.percents import parse_percents


@pytest.mark.parametrize(
    ("duration", "hours"),
    [("4h", 4), ("4 H", 4), ("90min", 1.5), ("1h30m", 1.5), ("1.5h", 1.5), ("1mo", 744), (timedelta(days=2), 48)],
)
def test_durations(duration, hours):
    assert clock.seconds(duration, "--horizon") == hours * 3600


@pytest.mark.parametrize("duration", ["4", "-4h", "h", "4 fortnights", ""])
def test_bad_durations(duration):
    with pytest.raises(InputError, match=r"--horizon: .* is not a duration"):
        clock.seconds(duration, "--horizon")


def test_a_time_without_a_zone_is_in_the_fleets():
    assert clock.show(instant("2026-07-01", "Asia/Taipei", "--at")) == "2026-06-30 16:00Z"
    assert clock.show(instant("2026-07-01T00:00Z", "Asia/Taipei", "--at")) == "2026-07-01 00:00Z"
    with pytest.raises(InputError, match="--at: 'noon' is not a time"):
        instant("noon", "UTC", "--at")


def test_days_and_months_follow_the_calendar():
    def series(first, last, every):
        ends = (instant(time, "Europe/Berlin", "") for time in (first, last))
        return [clock.show(time) for time in clock.series(*ends, every, "Europe/Berlin", "")]

    assert series("2026-03-28 12:00", "2026-03-29 12:00", "1d") == ["2026-03-28 11:00Z", "2026-03-29 10:00Z"]
    assert series("2026-02-01", "2026-03-01", "1mo") == ["2026-01-31 23:00Z", "2026-02-28 23:00Z"]


@pytest.mark.parametrize(
    ("text", "percents"),
    [
        ("1:99", list(range(1, 100))),
        ("10:90:40", [10, 50, 90]),
        ("q95, P5", [5, 95]),
        ([0.025, 0.5], [2.5, 50]),
        ("0.1", [10]),
        ("0.1%", [0.1]),
        ("q0.1", [0.1]),
        ("0.1,99.9", [0.1, 99.9]),
        ([0.001, 0.999], [0.1, 99.9]),
    ],
)
def test_percents(text, percents):
    assert parse_percents(text) == percents


@pytest.mark.parametrize("text", ["0:100", "many", "90:10", "", "50,nan", "0.05,50", "99.95", "0.01%"])
def test_bad_percents(text):
    with pytest.raises(InputError, match=r"^quantiles"):
        parse_percents(text)


def test_a_setting_goes_to_the_models_that_have_it_and_beats_a_preset():
    net, trees, _ = recipes(
        "FleetNet, lightgbm,persistence", "fast", {"lightgbm.learning_rate": 0.5, "learning-rate": "0.01", "steps": 7}
    )
    assert (net.settings.learning_rate, net.settings.steps, trees.settings.learning_rate, trees.settings.rows) == (
        0.01,
        7,
        0.5,
        100_000,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lightgmb"], "Did you mean 'lightgbm'"),
        (["fleetnet", "turbo"], "no preset 'turbo'"),
        (["fleetnet", None, {"step": 3}], "Did you mean 'steps'"),
        (["fleetnet", None, {"steps": "many"}], "steps = 'many' is not valid"),
        (["fleetnet,fleetnet"], "given twice"),
    ],
)
def test_bad_models_and_settings(arguments, message):
    with pytest.raises(InputError, match=message):
        recipes(*arguments)
