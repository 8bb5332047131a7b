import polars as pl
import pytest
from helpers import frames, hours
from stepping import recent, uniform

from windahead.postprocess.outages import AnnouncedOutages


@pytest.mark.parametrize(("announced", "limits"), [(1, [1, 0.3]), (1.5, [1, 1])])
def test_an_outage_limits_its_own_hours_once_it_is_announced(announced, limits):
    start, end, announced_at = hours(2, 3, announced)
    outage = {"farm": "a", "start": start, "end": end, "available_mw": 3.0, "announced_at": announced_at}
    forecast = uniform(frames({"a": [1, 2]}, outages=pl.DataFrame([outage])))
    assert AnnouncedOutages().apply(forecast, recent()).limit.ravel().tolist() == pytest.approx(limits)
