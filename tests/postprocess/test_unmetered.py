from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import frames, hours
from stepping import evidence, q, recent, uniform

from windahead.models.quantiles import mean_of
from windahead.postprocess.unmetered import Unmetered, at_capacity_factor

OWN = 0.8  # what the model says of the farm "new"
FOLLOWED = 0.97 * 0.3  # the usual availability, times the mean of the guides' 0.2 and 0.4


def step(usual=(0.5, 0.5), peaks=(0.9, 0.9), reads_weather=False):
    with_fleets = {"usual": np.array([*usual, 0.5]), "peaks": np.array([*peaks, 0.9])}
    return Unmetered(farms=["a", "b"], reads_weather=reads_weather, **with_fleets)


def fleet(new=(None,) * 3, **columns):
    tables = frames({"new": list(new), "a": [1, 2, 3], "b": [1, 2, 3]})
    return tables | {"farms": tables["farms"].with_columns(pl.Series(name, values) for name, values in columns.items())}


def followed(tables, a=0.2, b=0.4, by=None):
    """The step's answer where the model is certain of each farm."""
    forecast = uniform(tables)
    mean = np.zeros_like(forecast.mean) + np.float32([OWN, a, b])
    forecast = replace(forecast, mean=mean, knots=np.zeros_like(forecast.knots) + mean[..., None])
    return (by or step()).apply(forecast, recent(3))


@pytest.mark.parametrize("tables", [fleet(), fleet(new=[9, 9, 9], metered=[False, True, True])])
def test_an_unmetered_farm_follows_the_others_and_leaves_them_alone(tables):
    forecast = followed(tables)
    assert forecast.mean[0, 0] == pytest.approx([FOLLOWED, 0.2, 0.4])
    assert q(forecast, 10) < 0.2 < 0.4 < q(forecast, 90)
    assert mean_of(forecast.knots)[0, 0] == pytest.approx([FOLLOWED, 0.2, 0.4], abs=0.01)


def test_a_farm_that_has_fallen_silent_is_not_unmetered():
    assert followed(fleet(new=[1, None, None])).mean[0, 0, 0] == pytest.approx(OWN)


def test_a_farm_is_unmetered_only_until_its_first_reading():
    forecast = uniform(fleet(new=[None, None, 5]))
    known = replace(forecast.known, origins=forecast.known.origins + np.array([-3600, 0]))
    mean = np.zeros((2, 2, 3), np.float32) + np.float32([OWN, 0.2, 0.4])
    twice = forecast.of_model(known, mean, forecast.knots.repeat(2, axis=1))
    assert step().apply(twice, recent(3)).mean[0, :, 0] == pytest.approx([FOLLOWED, OWN])


def test_it_follows_nine_tenths_of_a_rise_above_the_usual():
    assert followed(fleet(), a=0.9, b=0.9).mean[0, 0, 0] == pytest.approx(0.97 * (0.5 + 0.9 * 0.4))


def test_a_farm_that_never_produced_is_no_guide():
    assert followed(fleet(), a=0, by=step(usual=(0, 0.5))).mean[0, 0, 0] == pytest.approx(0.97 * 0.4)


def test_guides_that_differ_in_their_peaks_are_drawn_towards_a_typical_farm():
    # The peaks' variance is 0.09, so the luck of two guides is 0.045, beside 0.03² for the typical peak.
    level = 1 + 0.045 / 0.0459 * (0.9 / 0.6 - 1)
    assert followed(fleet(), by=step(peaks=(0.3, 0.9))).mean[0, 0, 0] == pytest.approx(FOLLOWED * level)
    assert followed(fleet(), by=step(peaks=(0.6, 0.6))).mean[0, 0, 0] == pytest.approx(FOLLOWED)


def test_the_interval_is_wider_where_guides_differ_or_are_far():
    def width(forecast):
        return q(forecast, 90) - q(forecast, 10)

    near = fleet(latitude=[50.0] * 3, longitude=[5.0] * 3)
    far = fleet(latitude=[40.0, 50.0, 50.0], longitude=[5.0] * 3)
    alike = width(followed(near, a=0.3, b=0.3))
    assert 0.1 < alike < width(followed(near, a=0.1, b=0.5)) < width(followed(far, a=0.3, b=0.3))


def test_a_stated_capacity_factor_scales_it():
    assert followed(fleet(capacity_factor=[0.25, None, None])).mean[0, 0, 0] == pytest.approx(0.15)
    odds_ratio = (0.75 / 0.25) / (0.485 / 0.515)  # the guides' usual 0.5 comes to 0.485
    better = followed(fleet(capacity_factor=[0.75, None, None]))
    assert better.mean[0, 0, 0] == pytest.approx(1 - (1 - FOLLOWED) ** odds_ratio)


@pytest.mark.parametrize("stated", [0.1, 0.5, 0.9])
def test_the_capacity_factor_is_met_within_capacity(stated):
    shares = np.linspace(0, 1, 1001)
    scaled = at_capacity_factor(shares, np.array(stated / 0.5), np.array(0.5))
    assert scaled.mean() == pytest.approx(stated, abs=0.001)
    assert scaled.max() <= 1


@pytest.mark.parametrize(
    ("farm", "reads_weather", "mean"),
    [("new", True, 0.9 * OWN + 0.1 * FOLLOWED), ("a", True, FOLLOWED), ("new", False, FOLLOWED)],
)
def test_its_own_weather_counts_if_it_has_any_and_the_model_reads_it(farm, reads_weather, mean):
    weather = pl.DataFrame({"time": hours(*range(8)), "farm": farm, "wind_speed": 8.0, "issued_at": hours(-12)[0]})
    forecast = followed(fleet() | {"weather": weather}, by=step(reads_weather=reads_weather))
    assert forecast.mean[0, 0, 0] == pytest.approx(mean)


def test_a_month_of_readings_counts_as_much_as_the_typical_farm():
    month = 30 * 24
    fitted = Unmetered.fit(evidence(frames({"a": [1, 2] * (month // 2), "new": [None] * month})))
    assert fitted.farms == ["a"]
    assert fitted.usual == pytest.approx([(0.15 + 0.33) / 2] * 2, abs=1e-5)
    assert fitted.peaks == pytest.approx([(0.2 + 0.9) / 2] * 2)
