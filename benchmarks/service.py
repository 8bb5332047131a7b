"""The service: how soon a forecast follows its readings, how fast it is read, and whether a replay holds steady.

usage: run service [FARMS]                      on a simulated fleet with a year of history; 159 farms by default
       run service replay FLEET FROM TO         a 4-hour model against the backtest, at every origin
"""

import asyncio
import shutil
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import polars as pl
from measuring import LAST_READING, WINDAHEAD, WORK, measure, serving, show, simulated

import windahead
from windahead.products.units import Units

STEP = timedelta(minutes=15)  # of a simulated fleet
WEATHER_DELAY = timedelta(hours=4)  # likewise
MODEL_AGE = timedelta(days=61)  # so that its calibration has six weeks of errors to go through each midnight

TIMED_STEPS = 120  # 30 hours, which take in a midnight
STEPS_UNDER_READS = 10
PAUSE = 0.7  # seconds between timed steps, for the service's background work
PAUSE_UNDER_READS = 2.7  # with the posting itself, a forecast goes out every 3 seconds
SETTLING = 3  # seconds after the start, before anything is timed

READS_A_SECOND = 500
READERS = 20
QUIET_READING = 20  # seconds
BUSY_READING = 30  # seconds
REQUEST = b"GET /forecast?unit=total HTTP/1.1\r\nHost: localhost\r\n\r\n"


def split_at(last: datetime, table: str, arrival: pl.Expr, source: Path, folder: Path) -> dict[datetime, pl.DataFrame]:
    """Copy a table's rows that had arrived by `last` into `folder`, and give the others by their arrival."""
    rows = pl.scan_parquet(source / f"{table}.parquet")
    rows.filter(arrival <= last).sink_parquet(folder / f"{table}.parquet")
    later = rows.filter(arrival > last).collect()
    return {instant: part for (instant,), part in later.group_by(arrival, maintain_order=True)}


class Feed:
    """Copies a fleet into `folder` as it was at `last`, and posts the rest a step at a time."""

    def __init__(self, source: Path, folder: Path, last: datetime):
        shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.parquet"))
        readings = split_at(last, "measurements", pl.col("time"), source, folder)
        self._steps = iter(readings.items())
        self._runs = split_at(last, "weather", pl.col("issued_at") + WEATHER_DELAY, source, folder)

    def post(self, client: httpx.Client, count: int, pause: float) -> list[float]:
        """The seconds from posting each step's readings to having its forecast."""
        seconds = []
        for _ in range(count):
            time.sleep(pause)
            seconds.append(self._post_step(client))
        return seconds

    def _post_step(self, client: httpx.Client) -> float:
        origin, readings = next(self._steps)
        run = self._runs.get(origin + STEP)
        if run is not None:
            client.post("weather", content=run.write_csv()).raise_for_status()

        body = readings.write_csv()
        started = time.perf_counter()
        client.post("measurements", content=body).raise_for_status()
        issued_from = client.get("forecast?unit=total").json()["origin"]
        if issued_from != origin.isoformat():
            sys.exit(f"The forecast is from {issued_from}, not {origin}")
        return time.perf_counter() - started


async def read(address: str, seconds: float) -> list[float]:
    """Read on a fixed timetable, and time each answer from when it was due, so that a stall counts in full.

    The requests are written by hand, so that the client takes little of the cores that it shares with the service.
    """
    place = urlsplit(address)
    started = time.perf_counter() + 0.1  # leaves time to connect
    waits = []

    async def reader(first_turn: int) -> None:
        incoming, outgoing = await asyncio.open_connection(place.hostname, place.port)
        for turn in range(first_turn, int(seconds * READS_A_SECOND), READERS):
            due = started + turn / READS_A_SECOND
            await asyncio.sleep(due - time.perf_counter())
            outgoing.write(REQUEST)
            await read_answer(incoming)
            waits.append(time.perf_counter() - due)
        outgoing.close()

    await asyncio.gather(*map(reader, range(READERS)))
    return waits


async def read_answer(incoming: asyncio.StreamReader) -> None:
    head = await incoming.readuntil(b"\r\n\r\n")
    if not head.startswith(b"HTTP/1.1 200"):
        sys.exit(head.decode())
    _, _, from_length = head.partition(b"content-length: ")
    length = int(from_length.split()[0])
    await incoming.readexactly(length)


async def read_while_posting(address: str, feed: Feed, client: httpx.Client) -> list[float]:
    posting = asyncio.to_thread(feed.post, client, STEPS_UNDER_READS, PAUSE_UNDER_READS)
    waits, _ = await asyncio.gather(read(address, BUSY_READING), posting)
    return waits


def summed_up(what: str, seconds: list[float]) -> dict[str, object]:
    median, p99, worst = 1000 * np.percentile(seconds, [50, 99, 100])
    return {
        "What": what,
        "Count": len(seconds),
        "Median, ms": f"{median:.1f}",
        "p99, ms": f"{p99:.1f}",
        "Worst, ms": f"{worst:.1f}",
    }


def speed(farms: int = 159) -> None:
    source = simulated(farms, days=365)
    end = datetime.fromisoformat(LAST_READING)
    model = WORK / f"served-{farms}.windahead"
    if not model.exists():
        measure([*WINDAHEAD, "train", source, "--until", end - MODEL_AGE, "--out", model])

    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        folder = Path(scratch, "fleet")
        feed = Feed(source, folder, last=end - STEP * (TIMED_STEPS + STEPS_UNDER_READS))
        options = ("--follow-readings", "--retrain", "off", "--wait", "0m")
        with (
            serving(folder, model, *options, JAX_LOG_COMPILES="1") as (address, log),
            httpx.Client(base_url=address, timeout=60) as client,
        ):
            time.sleep(SETTLING)
            to_forecast = feed.post(client, TIMED_STEPS, PAUSE)
            quiet_reads = asyncio.run(read(address, QUIET_READING))
            busy_reads = asyncio.run(read_while_posting(address, feed, client))
            compilations = sum("Compiling" in line for line in log)

    rows = [
        summed_up("A step's readings to its forecast", to_forecast),
        summed_up(f"{READS_A_SECOND} reads a second", quiet_reads),
        summed_up("The same, with a new forecast every 3 seconds", busy_reads),
        {"What": "Compilations after the start", "Count": compilations},
    ]
    show(rows, f"service-{farms}")


def memory_until_the_end(address: str, log: list[str]) -> list[float]:
    """A replay's resident memory each second, in MiB."""
    memory = []
    while not any("reached its end" in line for line in log):
        for line in httpx.get(f"{address}metrics").text.splitlines():
            if line.startswith("process_resident"):
                _, resident_bytes = line.split()
                memory.append(float(resident_bytes) / 2**20)
        time.sleep(1)
    return memory


def shares(forecasts: pl.DataFrame, units: Units) -> np.ndarray:
    """Means and quantiles as shares of capacity, in a fixed order."""
    capacities = dict(zip(units.names, units.capacity.tolist(), strict=True))
    capacity = pl.col("unit").replace_strict(capacities)
    in_order = forecasts.sort("origin", "time", "unit")
    return in_order.select(pl.col(r"^(mean_mw|q\d+)$") / capacity).to_numpy()


def replay(fleet: str, first: str, last: str) -> None:
    step = f"{windahead.load_fleet(fleet).step}s"
    backtest = windahead.backtest(fleet, "4h", start=first, end=last, every=step)
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        copy = Path(scratch, "copy")
        windahead.save_model(backtest.models[0], model)
        options = ["--replay", "--retrain", "off", "--pace", 0, "--from", first, "--to", last, "--out", copy]
        with serving(fleet, model, *options) as (address, log):
            memory = memory_until_the_end(address, log)
        issued = pl.read_parquet(copy / "service/forecasts/*/*/*.parquet")

    units = backtest.runs[0].units
    differences = shares(issued, units) - shares(backtest.forecasts, units)
    quarters = np.array_split(np.array(memory), 4)
    row = {
        "Origins": issued["origin"].n_unique(),
        "Largest difference": f"{np.abs(differences).max():.1e}",
        "MiB in each quarter": ", ".join(f"{quarter.mean():.0f}" for quarter in quarters),
    }
    show([row], "replay")


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if arguments[:1] == ["replay"]:
        replay(*arguments[1:])
    else:
        speed(*map(int, arguments))
