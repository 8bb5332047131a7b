import numpy as np
import pytest
from helpers import HOUR, T0, frames

import windahead
from windahead.evaluation import ramp_scores
from windahead.products.scenarios import Ramp
from windahead.products.units import Units

RAMP = Ramp(size=0.2, steps=1)


def test_brier_scores_and_warnings_by_hand():
    """One farm rises, holds, falls, and then has a gap. Warnings start at 0.3."""
    units = Units.of(windahead.load_fleet(frames({"a": [1, 2]})))
    actual = np.array([0.1, 0.5, 0.5, 0.1, np.nan])[:, None].repeat(2, axis=1)
    probability = np.array([[0.8, 0.4, 0, 1], [0, 0, 0.2, 1]])[..., None].repeat(2, axis=2)
    sums = ramp_scores.sums(RAMP, probability, np.full((2, 2), 0.1), actual)
    table = ramp_scores.table(ramp_scores.rows("m", units, {0: sums}))
    rise, fall = table.filter(level="farm").drop("model", "level", "direction").rows()

    climatology = (0.9**2 + 0.1**2 + 0.1**2) / 3
    assert rise == pytest.approx((3, (0.2**2 + 0.4**2) / 3, climatology, 1, 0, 1))
    assert fall == pytest.approx((3, 0.8**2 / 3, climatology, 0, 1, 0))


def test_climatology_counts_only_the_steps_before_the_cut_off():
    """Of the four steps up to hour 4, two rise by 3 MW in 10 and one falls."""
    fleet = windahead.load_fleet(frames({"a": [1, 4, 7, 6.5, 2, 9, 1]}))
    rates = ramp_scores.usual_rates(fleet, Units.of(fleet), RAMP, until=T0 + 4 * HOUR)
    np.testing.assert_allclose(rates[:, 0], [2 / 4, 1 / 4])
