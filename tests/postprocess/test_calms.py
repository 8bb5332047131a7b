import numpy as np
from helpers import frames
from stepping import q, recent, uniform

from windahead.postprocess.calms import Calms, snap_to_zero


def test_a_trace_is_zero_and_twice_that_is_itself():
    snapped = snap_to_zero(np.array([0, 0.05, 0.1, 0.15, 0.2, 0.7]), below=0.1)
    np.testing.assert_allclose(snapped, [0, 0, 0, 0.1, 0.2, 0.7], atol=1e-12)


def test_only_the_low_quantiles_of_a_calm_change():
    forecast = uniform(frames({"a": [1, 2]}), 0, 0.01)
    snapped = Calms().apply(forecast, recent())
    assert (q(snapped, 10), q(snapped, 50)) == (0, q(forecast, 50))
    assert (snapped.mean == forecast.mean).all()
