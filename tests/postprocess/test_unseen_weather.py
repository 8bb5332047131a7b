import numpy as np
import pytest
from helpers import HOUR, T0
from stepping import evidence, q, recent
from windy import history, planted, steady

import windahead
from windahead.postprocess.unseen_weather import UnseenWeather


@pytest.fixture(scope="module")
def step():
    """It has seen 14 m/s, and a farm that gives 0.9 from 12."""
    return UnseenWeather.fit(evidence(planted(*history(14))))


def at(step, speed, mean):
    return step.apply(steady(planted([0.9] * 3, [10] * 3 + [speed]), mean), recent())


def test_a_wind_that_training_saw_changes_nothing(step):
    forecast = steady(planted([0.9] * 3, [14] * 4), 0.2)
    assert step.apply(forecast, recent()) is forecast


def test_the_interval_widens_smoothly(step):
    widths = [q(forecast, 90) - q(forecast, 10) for forecast in (at(step, v, 0.9) for v in np.arange(14, 18.5, 0.5))]
    assert 0 < np.diff(widths).min() <= np.diff(widths).max() < 0.03
    assert widths[-1] > 2 * widths[0]


@pytest.mark.parametrize(("times_highest", "expected"), [(1.15, 0.55), (1.3, 0.9), (1.7, 0.9)])
def test_a_forecast_that_collapses_is_drawn_to_what_the_farm_gives_in_strong_wind(step, times_highest, expected):
    assert at(step, 14 * times_highest, mean=0.2).mean.item() == pytest.approx(expected, abs=0.01)


def test_after_a_calm_history_the_curve_rises_as_a_usual_one():
    step = UnseenWeather.fit(evidence(planted(*history(6))))
    assert at(step, 18, mean=0.3).mean.item() == pytest.approx(0.9, abs=0.02)
    assert at(step, 8, mean=1.0).mean.item() < 0.7  # 0.5 is right


def test_the_notice_names_the_farm_the_span_and_the_speeds(step):
    known = steady(planted([0.9] * 2, [10, 15, 18, 20, 12]), 0.9, origins=[0]).known
    ((origin, notice),) = step.notices(known, span=4 * HOUR)
    assert origin == T0
    assert (notice.kind, notice.farms, notice.start, notice.end) == ("unseen-weather", ("a",), T0 + HOUR, T0 + 3 * HOUR)
    assert "20 m/s at the hub of a, where training saw 14." in notice.sentence
    assert not list(step.notices(known, span=HOUR))


def test_it_is_not_for_a_model_without_weather():
    power, wind = history(14, days=3)
    assert UnseenWeather.fit(evidence(planted(power))) is None
    assert "unseen-weather" not in windahead.train(planted(power, wind), "1h", model="persistence").step_table["step"]
