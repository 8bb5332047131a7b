import os
import shutil

import polars as pl
import pytest
import running
from hypothesis import settings
from open_meteo_stand_in import serving
from playwright.sync_api import sync_playwright

import windahead
from windahead import clock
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


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path and not os.environ.get("WINDAHEAD_REQUIRE_BROWSER"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="session")
def served_models(simulated, tmp_path_factory):
    """Model files trained three days before the served folder's last reading: `net` 6 hours ahead, and `curve` 24."""
    folder, until = tmp_path_factory.mktemp("models"), running.at(running.BEGIN - 72 * running.HOUR)
    windahead.train(simulated, "6h", until=until, settings={"steps": 25, "members": 2}, out=folder / "net.windahead")
    windahead.train(simulated, "24h", until=until, model="power-curve", out=folder / "curve.windahead")
    return folder / "net.windahead", folder / "curve.windahead"


@pytest.fixture
def served(simulated, tmp_path):
    return running.write_past(simulated, tmp_path / "fleet")


@pytest.fixture
def set_time(monkeypatch):
    """Sets the clock to some seconds after the served folder's last reading. It starts at 30."""

    def set_time(seconds):
        monkeypatch.setattr(clock, "now", lambda: running.BEGIN + seconds)

    set_time(30)
    return set_time


@pytest.fixture
def client(served, served_models, set_time):
    with running.in_process(served, *served_models) as client:
        yield client


@pytest.fixture
def fleet(tmp_path):
    """Where `bring` imports to."""
    return tmp_path / "fleet"


@pytest.fixture
def bring(tmp_path, fleet):
    """Imports a text, or several by their file names."""

    def bring(texts, **options):
        texts = texts if isinstance(texts, dict) else {"export.csv": texts}
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return windahead.import_files([tmp_path / name for name in texts], fleet, **options)

    return bring
