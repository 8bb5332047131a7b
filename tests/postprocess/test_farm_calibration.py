import numpy as np
import pytest
from helpers import frames
from stepping import q, recent, uniform

from windahead.models.quantiles import KNOTS
from windahead.postprocess.farm_calibration import FarmCalibration


def test_only_the_farm_whose_outcomes_fell_low_moves_down():
    """Those of b fall below a knot 1.5 times as often as they should, or 1.45 with a tenth of the old slope kept."""
    drift = np.stack([0 * KNOTS, np.minimum(1.5 * KNOTS, 1) - KNOTS])
    moved = FarmCalibration().apply(uniform(frames({"a": [1, 2], "b": [1, 2]})), recent(2, farm_drift=drift))
    assert (q(moved, 50, farm=0), q(moved, 50, farm=1)) == pytest.approx((0.5, 0.5 / 1.45))
