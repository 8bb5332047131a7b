from types import SimpleNamespace

import numpy as np
import pytest
from helpers import HOUR, T0
from stepping import LEADS, evidence, recent
from windy import planted, steady

from windahead.postprocess.icing import Icing, risk


def rime(temperature, humidity=100):
    """Six readings, and weather for as long as `temperature` lasts, with a wind of 10 m/s."""
    return planted([0.6] * 6, [10] * len(temperature), temperature_c=temperature, humidity_pct=humidity)


def after(hours):
    """The risk after so many hours of freezing cloud, in each of which 0.05 is lost again."""
    return 0.8 * (1 - np.exp(-0.95 * hours / 6))


def test_the_risk_builds_from_before_the_origin_and_lasts_until_a_thaw():
    tables = rime([-3] * 9 + [10], humidity=[100] * 8 + [50] * 2)
    expected = [after(7), after(8), after(8 - 0.05 / 0.95), 0]
    assert risk(steady(tables, 0.6).known, horizon=4)[:, 0, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("tables", [rime([2] * 7), rime([-3] * 7, humidity=80), planted([0.6] * 6, [10] * 7)])
def test_there_is_none_in_mild_or_dry_air_or_without_those_columns(tables):
    forecast = steady(tables, 0.6)
    assert Icing().apply(forecast, recent()) is forecast


def test_without_losses_in_history_it_only_warns():
    before = steady(rime([-3] * 7), 0.6)
    forecast = Icing().apply(before, recent())
    (held,) = forecast.states
    assert forecast.mean is before.mean and forecast.knots is before.knots
    assert (held.kind, held.probability.item(), held.at_stake.item()) == (
        "icing",
        pytest.approx(after(7)),
        pytest.approx(0.3),
    )


def test_a_learnt_loss_is_mixed_in():
    forecast = Icing(loss=np.array([0.75], np.float32)).apply(steady(rime([-3] * 7), 0.6), recent())
    (held,) = forecast.states
    assert forecast.mean.item() == pytest.approx(0.6 * (1 - 0.75 * after(7)), abs=1e-4)
    assert held.at_stake.item() == pytest.approx(0.6 * 0.75)


def learnt(planted_loss, days):
    """From a forecast of 0.6 on each of some days, deep in a frost in which the risk is 0.8."""
    hours = 24 * (days + 4)
    tables = planted([0.6, 0.5] * (hours // 2), [10] * hours, temperature_c=-3, humidity_pct=100)
    mean = np.full((LEADS, days, 1), 0.6)
    outcome = mean * (1 - 0.8 * np.reshape(planted_loss, (-1, 1, 1)))
    errors = SimpleNamespace(origins=T0 + 24 * HOUR * np.arange(3, days + 3), mean=mean, outcome=outcome)
    return Icing.fit(evidence(tables, errors)).loss


def test_a_planted_loss_is_learnt_a_little_smaller():
    least_credible = 2.5 * 0.2 / np.sqrt(30 * 0.8**2 * 0.6)
    assert learnt(0.5, days=30) == pytest.approx(0.5 * (1 - (least_credible / 0.5) ** 2), abs=0.001)


@pytest.mark.parametrize(("planted_loss", "days"), [(0, 30), (0.1, 30), (0.5, 2)])
def test_a_planted_loss_that_could_be_chance_is_none(planted_loss, days):
    assert learnt(planted_loss, days) is None


def test_no_loss_is_learnt_for_a_lead_at_which_the_model_saw_it():
    first, second = learnt([0, 0.8], days=30)
    assert first == 0 < 0.6 < second
