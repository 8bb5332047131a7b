import polars as pl
import pytest
from hypothesis import settings
from open_meteo_stand_in import serving

import windahead
from windahead.simulation.fleet import write_fleet

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def simulated():
    """Three simulated farms in two regions, with hourly readings for the 60 days up to 1 March 2026."""
    fleet = windahead.simulate(3, 60, step="1h", end="2026-03-01T00:00Z", seed=1)
    for table in ("measurements", "weather"):
        fleet[table] = fleet[table].with_columns(pl.col("farm").cast(pl.String))
    return fleet | {"farms": fleet["farms"].with_columns(region=pl.Series(["north", "north", "south"]))}


@pytest.fixture(scope="session")
def folder(simulated, tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet")
    write_fleet(simulated, path)
    return path


@pytest.fixture
def open_meteo(monkeypatch):
    with serving() as server:
        monkeypatch.setenv("WINDAHEAD_OPEN_METEO_URL", server.url)
        monkeypatch.delenv("WINDAHEAD_OPEN_METEO_KEY", raising=False)
        yield server
