import numpy as np
import polars as pl
import pytest
from running import BEGIN, HOUR, at

import windahead


@pytest.mark.parametrize("factor", [0, 3.6])
def test_posted_runs_are_screened_as_the_folder_is(client, served, simulated, set_time, factor):
    """Two planted bad runs, and then a sound one."""
    later = simulated["weather"].filter(pl.col("issued_at") > at(BEGIN - 4 * HOUR)).sort("issued_at")
    runs = later.partition_by("issued_at")[:3]
    for run, scale in zip(runs, [factor, factor, 1], strict=True):
        now = int(run["issued_at"][0].timestamp()) + 5 * HOUR
        set_time(now - BEGIN)
        body = run.with_columns(pl.col("^wind_speed.*$") * scale).write_csv()
        assert client.post("weather", content=body, headers={"content-type": "text/csv"}).is_success

    live = client.service.state.live.fleet
    issues = pl.concat(bad.pieces for bad in live.bad_weather)["issued_at"].unique().sort()
    assert [at(issue) for issue in issues] == [run["issued_at"][0] for run in runs[:2]]

    origins = np.arange(BEGIN, now + HOUR, HOUR)
    offsets = np.arange(1, 25)[:, None] * HOUR
    in_memory, on_disk = (fleet.as_of(origins).hub_wind(offsets) for fleet in (live, windahead.load_fleet(served)))
    np.testing.assert_array_equal(in_memory, on_disk)
