import numpy as np
import polars as pl
import pytest
from helpers import HOUR, T0, frames, hours

from windahead import load_fleet
from windahead.products.units import Units
from windahead.products.within_steps import spread


@pytest.mark.parametrize(("amount", "halves"), [({"limit_mw": 2}, [8, 2]), ({"available_mw": 2.5}, [8, 2])])
def test_an_announcement_falls_on_its_own_part_of_the_step(amount, halves):
    """Two farms of 10 MW give 5 each in an hour, though the first is held back in its second half."""
    start, end, announced_at = hours(1.5, 9, 0)
    outage = {"farm": "a", "start": start, "end": end, "announced_at": announced_at, **amount}
    fleet = load_fleet(frames({"a": [1, 2], "b": [1, 2]}, outages=pl.DataFrame([outage])))
    mw = spread(np.array([[5.0, 5, 10]]), fleet.as_of(np.array([T0 + HOUR])), Units.of(fleet), HOUR // 2)
    np.testing.assert_allclose(mw.T, [halves, [5, 5], [13, 7]], rtol=1e-6)
