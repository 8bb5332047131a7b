import numpy as np
import pytest
from stepping import recent
from windy import history, planted, steady

import windahead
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


@pytest.mark.parametrize("planted_loss", [0, 0.5])
def test_a_planted_loss_is_learnt_and_noise_is_not(planted_loss):
    power, wind = history(14, days=120)
    is_frosty = np.arange(len(wind)) // 24 % 11 < 2  # two days in 11
    noise = np.random.default_rng(0).normal(0, 0.08, len(wind) // 12).repeat(12)
    power = (np.array(power) * (1 - planted_loss * is_frosty) * (1 + noise)).clip(0, 1)
    tables = planted(list(power), wind, temperature_c=np.where(is_frosty, -1, 8), humidity_pct=100)
    model = windahead.train(tables, "4h", model="power-curve")
    (step,) = [step for step in model.steps if isinstance(step, Icing)]
    if planted_loss:
        assert step.loss == pytest.approx(0.5, abs=0.15)
    else:
        assert step.loss is None
