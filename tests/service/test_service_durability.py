"""The service as a process, killed and starved of disk. WINDAHEAD_TEST_KILLS sets the number of kills."""

import os
import random
import resource
import signal
import sys
import threading

import httpx
import numpy as np
import polars as pl
import pytest
from helpers import run
from running import BEGIN, HOUR, archived, as_process, at, client_of, contents, readings

import windahead


def stored(folder, hours):
    return windahead.load_fleet(folder).actual_mw(BEGIN + HOUR * np.array(hours))


def test_kills_lose_nothing_that_was_acknowledged_or_issued(served, served_models):
    rng, hour, acknowledged, seen = random.Random(0), 0, {}, {}
    for _ in range(int(os.environ.get("WINDAHEAD_TEST_KILLS", 5))):
        with as_process(served, served_models[1], "--follow-readings", "--retrain", "off") as client:
            assert client.get("health").status_code == 200
            threading.Timer(rng.uniform(0.05, 0.5), client.process.kill).start()
            with pytest.raises(httpx.TransportError):
                while True:
                    hour, mw = hour + 1, [rng.randrange(80) / 8 for _ in range(3)]
                    client.post("measurements", json=readings(BEGIN + hour * HOUR, *mw)).raise_for_status()
                    acknowledged[hour] = mw
                    reply = client.get("forecast", params={"unit": "total"}).json()
                    seen[reply["origin"]] = [row["mean_mw"] for row in reply["rows"]]
    assert len(seen) > 3
    np.testing.assert_array_equal(stored(served, list(acknowledged)), list(acknowledged.values()))
    kept = archived(served).filter(unit="total").group_by("origin", maintain_order=True).agg("mean_mw")
    kept = {origin.isoformat(): mw for origin, mw in kept.rows()}
    for origin, mw in seen.items():
        assert kept[origin] == pytest.approx(mw)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_is_an_error_and_a_restart_on_it_works(served, served_models):
    """A limit on the size of files stands in for the disk: every write past 200 bytes fails."""

    def fill(pid, full=True):
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (200 if full else resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    arguments = (served, served_models[1], "--follow-readings", "--retrain", "off")
    with as_process(*arguments) as client:
        client.post("measurements", json=readings(BEGIN + HOUR, 1, 2, 3)).raise_for_status()
        fill(client.process.pid)
        before = contents(served / "measurements")
        reply = client.post("measurements", json=readings(BEGIN + 2 * HOUR, 4, 5, 6))
        assert (reply.status_code, "Nothing was stored" in reply.text) == (507, True)
        assert contents(served / "measurements") == before
    start_full = (
        "import os, resource, sys\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, resource.RLIM_INFINITY))\n"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    with as_process(*arguments, wrapper=[sys.executable, "-c", start_full]) as client:
        assert client.get("forecast").json()["origin"] == at(BEGIN + HOUR).isoformat()
        fill(client.process.pid, full=False)
        assert client.post("measurements", json=readings(BEGIN + 2 * HOUR, 4, 5, 6)).json()["issued"] == ["curve"]
    assert stored(served, [1, 2]).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_forecast_that_cannot_be_kept_does_not_go_out(client, set_time, served):
    (served / "service" / "forecasts" / "net" / "2026-02-26").write_text("in the way")
    set_time(4 * HOUR + 200)
    assert client.service.scheduler.issue_due() == ["curve"]
    assert client.get("forecast").json()["origin"] == at(BEGIN).isoformat()
    assert client.get("health").json()["problems"][0].startswith("Forecasting with net failed")
    (served / "service" / "forecasts" / "net" / "2026-02-26").unlink()
    assert client.service.scheduler.issue_due() == ["net"]
    assert client.get("health").json()["problems"] == []


def test_a_second_service_is_refused_while_other_commands_work(served, served_models, tmp_path):
    with as_process(served, served_models[1], "--follow-readings") as client:
        second = run("serve", served, served_models[1], "--once")
        assert (second.returncode, "Another `windahead serve` is using" in second.stderr) == (1, True)
        client.post("measurements", json=readings(BEGIN + HOUR, 1, 2, 3))
        assert windahead.forecast(served_models[1], served)["origin"][0] == at(BEGIN + HOUR)
        client.process.terminate()
        assert client.process.wait(20) == 0
    assert archived(served).select(pl.col("origin").n_unique()).item() == 2


def test_a_notebook_can_serve_and_an_interrupt_frees_the_folder(served, served_models):
    """A notebook runs its code inside an event loop."""
    script = """
import asyncio, logging, signal, sys, windahead

async def notebook():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        windahead.serve(*sys.argv[1:], port=0, follow_readings=True, retrain=None)
    except KeyboardInterrupt:
        windahead.serve(*sys.argv[1:], once=True, follow_readings=True, retrain=None)

logging.basicConfig(level=logging.INFO)
asyncio.run(notebook())
"""
    with client_of([sys.executable, "-c", script, served, served_models[1]]) as client:
        assert client.get("forecast").json()["origin"] == at(BEGIN).isoformat()
        client.process.send_signal(signal.SIGINT)
        assert client.process.wait(60) == 0
