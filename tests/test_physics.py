import numpy as np
import pytest

from windahead import physics


def test_density_of_the_standard_atmosphere():
    assert physics.air_density(15, 1013.25) == pytest.approx(1.225, abs=1e-4)
    assert physics.air_density(8.5, 898.75) == pytest.approx(1.1116, abs=2e-4)  # at 1,000 m


def test_moist_air_is_lighter():
    # Saturation at 20 °C is 2339 Pa: (98986 / 287.05 + 2339 / 461.5) / 293.15
    assert physics.air_density(20, 1013.25, 100) == pytest.approx(1.1936, abs=2e-4)


def test_an_eighth_of_the_density_halves_the_speed():
    assert physics.density_corrected_speed(10, 1.225 / 8) == pytest.approx(5)


def test_the_dynamic_pressure_model():
    assert physics.wind_pressure(20, 1.25) == pytest.approx(1000 * 20**2 / 1600)  # the standard v²/1600 kN/m²
    assert physics.power_density(10) == pytest.approx(612.5)
    assert physics.betz_power(10, 100) == pytest.approx(612.5 * 7853.98 * 16 / 27 / 1e6)


def test_the_power_law():
    assert physics.speed_at_height(5, 1, 128) == pytest.approx(10)  # 128 is 2 to the 7th


def test_the_turbine_curve_from_calm_to_cut_out():
    expected = [0, 0, (216 - 27) / (1728 - 27), 1, 1, 0, np.nan]
    np.testing.assert_allclose(physics.turbine_curve([0, 3, 6, 12, 24.9, 25, np.nan]), expected)


def test_a_turbine_stays_shut_until_the_wind_is_below_its_restart_speed():
    margins = physics.shutdown_margin([24, 27, 23, 20, 23], cut_out=25, restart=22)
    assert margins.tolist() == [-1, 2, 1, -2, -2]


def test_rime_grows_with_the_wind_in_freezing_cloud_and_thaws_with_warmth():
    rates = physics.icing_rate(np.array([-5, -5, -5, 2]), np.array([100, 100, 70, 100]), np.array([10, 5, 10, 10]))
    assert rates == pytest.approx(np.array([1, 0.5, 0, -2]) - 0.05)


def test_ice_builds_up_lasts_through_a_gap_and_is_never_negative():
    load = physics.ice_load(np.array([-1, 1, 1, np.nan, -5, 0.5]), hours=2)
    assert load.tolist() == [0, 2, 4, 4, 0, 1]
