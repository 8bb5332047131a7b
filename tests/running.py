"""The service for tests: in this process with a clock that they set, or as a process of its own."""

import re
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import httpx
import polars as pl
from fastapi.testclient import TestClient

from windahead.service.given import given_models
from windahead.service.service import Service, ServiceSettings
from windahead.service.web.app import application
from windahead.simulation.fleet import write_fleet

HOUR = 3600
BEGIN = int(datetime(2026, 2, 25, 20, tzinfo=UTC).timestamp())  # the last reading that a served folder starts with


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def write_past(simulated, folder):
    """What had arrived by BEGIN."""
    past = {
        "measurements": simulated["measurements"].filter(pl.col("time") <= at(BEGIN)),
        "weather": simulated["weather"].filter(pl.col("issued_at") <= at(BEGIN - 4 * HOUR)),
        "outages": simulated["outages"].filter(pl.col("announced_at") <= at(BEGIN)),
    }
    write_fleet(simulated | past, folder)
    return folder


def readings(time, *mw, farms=("sim-1", "sim-2", "sim-3")):
    return [
        {"time": at(time).isoformat(), "farm": farm, "power_mw": value} for farm, value in zip(farms, mw, strict=False)
    ]


def archived(folder, name="*"):
    return pl.read_parquet(folder / "service" / "forecasts" / name / "*" / "*.parquet")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def in_process(folder, *models, token=None, trusted=(), wait=120, **settings):
    """A client, with the service as its `service`. The other arguments are those of `ServiceSettings`."""
    settings = ServiceSettings(wait, **settings)
    with given_models(models, trusted) as given, closing(Service(folder, given, settings)) as service:
        service.scheduler.issue_due()
        with TestClient(application(service, token), base_url="http://localhost") as client:
            client.service = service
            yield client


@contextmanager
def as_process(*arguments, wrapper=()):
    """A client, with the service's process as its `process`."""
    command = [*wrapper, sys.executable, "-m", "windahead", "serve", *map(str, arguments), "--port", "0"]
    with client_of(command) as client:
        yield client


@contextmanager
def client_of(command):
    """Likewise, for any command that serves and logs its address."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = _announced_address(process)
            log = []
            threading.Thread(target=log.extend, args=[process.stderr], daemon=True).start()
            with httpx.Client(base_url=address, timeout=30, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()
            process.wait()


def _announced_address(process):
    log = []
    for line in process.stderr:
        log.append(line)
        if address := re.search(r"at (http://\S+)", line):
            return address[1]
    raise AssertionError(log)


def until(condition, seconds=60):
    """Wait for a function to give something true, and give that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
