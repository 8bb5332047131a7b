import numpy as np

from windahead.postprocess.recent_errors import from_misses


def test_what_all_farms_share_is_the_fleets_drift_and_the_rest_is_each_farms():
    """At one band and load, two farms have 40 outcomes each. Below one knot fell 12 and 4 more than expected."""
    recent = from_misses(np.array([12.0, 4]).reshape(1, 2, 1, 1), counts=np.full((1, 2, 1), 40.0))
    of_band = 8 / (40 + 40)
    of_fleet = of_band + (8 - 40 * of_band) / (40 + 20)
    np.testing.assert_allclose(recent.fleet_drift.item(), of_fleet)
    np.testing.assert_allclose(recent.farm_drift.ravel(), (np.array([12, 4]) - 40 * of_fleet) / (40 + 80))
    np.testing.assert_allclose(recent.farm_weight, 40 / (40 + 80))
