import polars as pl
import pytest
from helpers import frames
from stepping import recent, uniform

from windahead.postprocess.lasting_limits import LastingLimits


@pytest.mark.parametrize(("low_hours", "limit"), [(73, 0.4), (70, 1)])
def test_availability_is_a_limit_once_it_has_been_low_for_three_days(low_hours, limit):
    tables = frames({"a": [1, 2] * 50})
    available = pl.Series([10.0] * (100 - low_hours) + [4.0] * low_hours)
    tables["measurements"] = tables["measurements"].with_columns(available_mw=available)
    assert LastingLimits().apply(uniform(tables), recent()).limit[0].item() == pytest.approx(limit)
