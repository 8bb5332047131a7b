import numpy as np
import polars as pl
import pytest
from helpers import assert_same
from running import BEGIN, HOUR, at

import windahead
from windahead.models.quantiles import KNOTS, MEDIAN
from windahead.postprocess.weather_end import faded_knots

END = at(BEGIN + 4 * HOUR)


@pytest.fixture(scope="module", params=["power-curve", "power-curve@total"])
def model(simulated, request):
    return windahead.train(simulated, "24h", until=at(BEGIN), model=request.param)


def forecasts(model, fleet, kept):
    fleet = fleet | {"weather": fleet["weather"].filter(kept)}
    return [windahead.forecast(model, fleet, at=at(BEGIN), skip=skip) for skip in (None, "weather-end")]


def test_spreads_add_as_independent_errors_do():
    """With 0.6 left, the median is 0.6 * 0.5 + 0.4 * 0.4, and a spread is √(0.36 * 0.5² + 0.64 * 0.5²) = 0.5."""
    offsets = KNOTS - 0.5
    faded = faded_knots(0.5 + 0.5 * offsets, 0.4 + 0.5 * offsets, np.array(0.6))
    assert faded[MEDIAN] == pytest.approx(0.46)
    assert faded == pytest.approx(0.46 + 0.5 * offsets, abs=1e-6)


def test_the_forecast_fades_without_a_cliff_and_widens(model, simulated, caplog):
    """The weather is made to end in a steady strong wind, far from what is usual."""
    speed = pl.when(pl.col("time") > at(BEGIN)).then(13).otherwise("wind_speed_100m")
    windy = simulated | {"weather": simulated["weather"].with_columns(wind_speed_100m=speed)}
    faded, abrupt = forecasts(model, windy, pl.col("time") <= END)
    covered = (pl.col("time") <= END) & pl.col("unit").str.starts_with("sim-")
    assert_same(faded.filter(covered), abrupt.filter(covered), simulated["farms"])

    faded, abrupt = (table.filter(pl.col("time") >= END, unit="total") for table in (faded, abrupt))
    assert faded["mean_mw"].diff().abs().max() < abrupt["mean_mw"].diff().abs().max() / 3
    width = faded["q90"] - faded["q10"]
    assert width[-1] > width[0]
    assert "from then the forecast fades towards" in caplog.text


@pytest.mark.parametrize(
    "kept",
    [
        pl.lit(True),
        pl.col("time") > at(BEGIN + 12 * HOUR),
        ~pl.col("time").is_between(END, at(BEGIN + 15 * HOUR)),
    ],
)
def test_weather_that_reaches_the_horizon_is_left_alone_despite_gaps(model, simulated, kept):
    assert_same(*forecasts(model, simulated, kept), simulated["farms"])


def test_a_model_without_weather_has_no_such_step(simulated):
    model = windahead.train(simulated, "3h", model="persistence")
    assert "weather-end" not in model.step_table["step"]
