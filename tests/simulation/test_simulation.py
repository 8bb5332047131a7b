import numpy as np
import polars as pl
import pytest

import windahead
from windahead.simulation.atmosphere import DRIFT_KMH, Atmosphere
from windahead.simulation.sites import farm_curve


def test_weather_reaches_a_farm_downwind_later():
    atmosphere = Atmosphere(np.array([0, 3 * DRIFT_KMH]), np.zeros(2), np.random.default_rng(0))
    west, east = atmosphere.actual(np.arange(5000.0)).wind_speed.T
    correlations = {lag: np.corrcoef(west, np.roll(east, -lag))[0, 1] for lag in range(-8, 9)}
    assert max(correlations, key=correlations.get) == 3


def test_forecast_error_grows_with_the_lead():
    rng, issued, leads = np.random.default_rng(0), np.arange(0, 6000, 12.0), np.array([3.0, 24, 60])
    atmosphere = Atmosphere(np.zeros(1), np.zeros(1), rng)
    error = (
        atmosphere.forecast(issued, leads, rng).wind_speed
        - atmosphere.actual((issued[:, None] + leads).ravel()).wind_speed
    )
    rmse = np.sqrt((error.reshape(-1, 3) ** 2).mean(0))
    assert 1 < rmse[0] < rmse[1] < rmse[2] < 3.5


def test_a_farm_cuts_out_in_a_storm():
    np.testing.assert_allclose(farm_curve(np.array([2, 16, 25, 30])), [0, 0.97, 0.47, 0], atol=0.02)


def test_a_year_has_a_plausible_yield_and_respects_its_outages():
    fleet = windahead.simulate(6, 365, step="1h", end="2026-01-01", missing=0.02)
    readings = fleet["measurements"].with_columns(pl.col("farm").cast(pl.String)).join(fleet["farms"], on="farm")
    assert 0.25 < (readings["power_mw"] / readings["capacity_mw"]).mean() < 0.5
    assert 1 - readings.height / (6 * 8760) == pytest.approx(0.02, abs=0.005)
    during = readings.join(fleet["outages"], on="farm").filter(
        pl.col("time").is_between("start", "end", closed="right")
    )
    assert during.height > 100
    assert (during["power_mw"] <= during["available_mw"] + 1e-2).all()


@pytest.mark.parametrize(
    ("name", "value"), [("farms", 0), ("days", 8000), ("step", "90s"), ("step", "4h"), ("missing", 1.0), ("seed", -1)]
)
def test_an_argument_out_of_range_is_named(name, value):
    with pytest.raises(windahead.InputError, match=f"^{name}: .* is out of range") as raised:
        windahead.simulate(**{name: value})
    assert (raised.value.argument, raised.value.value) == (name, value)


@pytest.mark.parametrize("farms", [1, 2000])
def test_sizes_and_seeds(farms):
    first, again, other = (windahead.simulate(farms, 1, end="2026-01-01", seed=seed) for seed in (0, 0, 1))
    assert len(windahead.load_fleet(first).names) == farms
    assert first["measurements"].equals(again["measurements"])
    assert not first["measurements"].equals(other["measurements"])
