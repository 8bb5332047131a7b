import numpy as np
import pytest
from helpers import frames

import windahead
from windahead.products.ramp_probability import liveliness, probability
from windahead.products.units import Units


def test_only_small_shares_are_lowered():
    happens = np.arange(100)[:, None] < np.array([0, 3, 50, 100])
    expected = [0, 0.03 * (1 - 0.7 / np.e), 0.5, 1]
    np.testing.assert_allclose(probability(happens, np.ones(4)), expected, atol=1e-6)
    assert probability(happens, np.full(4, 0.3))[2:] == pytest.approx([0.5, 1], abs=0.03)


@pytest.mark.parametrize(("readings", "expected"), [([4, 5] * 20, 0.5), ([1, 9] * 20, 1), ([4, 5], 1)])
def test_liveliness_sets_the_last_day_beside_the_scenarios(readings, expected):
    """The scenario moves by 2 MW each hour. Two readings are too few to tell."""
    fleet = windahead.load_fleet(frames({"a": readings}))
    paths_mw = np.tile(np.array([4.0, 6, 4])[:, None, None], (1, 1, 2))
    known = fleet.as_of(np.array([fleet.latest_origin()]))
    np.testing.assert_allclose(liveliness(known, paths_mw, Units.of(fleet)), expected, rtol=1e-5)
