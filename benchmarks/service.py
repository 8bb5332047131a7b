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

STEPS, READS_A_SECOND, READERS = 120, 500, 20


def cut(source: Path, folder: Path, last: datetime) -> tuple[list[pl.DataFrame], dict[datetime, pl.DataFrame]]:
    """Copy what had arrived by `last`, and give the later readings by step and the later weather by arrival."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.parquet"))
    later = []
    for name, arrival in (("measurements", pl.col("time")), ("weather", pl.col("issued_at") + timedelta(hours=4))):
        rows = pl.scan_parquet(source / f"{name}.parquet")
        rows.filter(arrival <= last).sink_parquet(folder / f"{name}.parquet")
        later.append(rows.filter(arrival > last).collect().group_by(arrival, maintain_order=True))
    return [rows for _, rows in later[0]], {arrival: rows for (arrival,), rows in later[1]}


async def read(address: str, seconds: float) -> list[float]:
    """Read on a fixed timetable, and time each answer from when it was due, so that a stall counts in full."""
    place, started, waits = urlsplit(address), time.perf_counter() + 0.1, []

    async def reader(number: int) -> None:
        incoming, outgoing = await asyncio.open_connection(place.hostname, place.port)
        for turn in range(number, int(seconds * READS_A_SECOND), READERS):
            await asyncio.sleep((due := started + turn / READS_A_SECOND) - time.perf_counter())
            outgoing.write(b"GET /forecast?unit=total HTTP/1.1\r\nHost: localhost\r\n\r\n")
            if not (head := await incoming.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                sys.exit(head.decode())
            await incoming.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            waits.append(time.perf_counter() - due)
        outgoing.close()

    await asyncio.gather(*map(reader, range(READERS)))
    return waits


def summed_up(what: str, seconds: list[float]) -> dict[str, str]:
    figures = zip(("Median, ms", "p99, ms", "Worst, ms"), np.percentile(seconds, [50, 99, 100]), strict=True)
    return {"What": what, "Count": str(len(seconds))} | {name: f"{1000 * value:.1f}" for name, value in figures}


def speed(farms: int = 159) -> None:
    """The model is two months old, so its calibration has six weeks of errors to review each midnight."""
    source, model, end = simulated(farms, 365), WORK / f"served-{farms}.windahead", datetime.fromisoformat(LAST_READING)
    if not model.exists():
        measure([*WINDAHEAD, "train", source, "--until", end - timedelta(days=61), "--out", model])
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        steps, runs = cut(source, folder := Path(scratch, "fleet"), end - timedelta(minutes=15 * (STEPS + 10)))
        options = ("--follow-readings", "--retrain", "off", "--wait", "0m")
        with serving(folder, model, *options, JAX_LOG_COMPILES="1") as (address, log), httpx.Client(timeout=60) as web:

            def step(rows: pl.DataFrame, pause: float) -> float:
                time.sleep(pause)
                if (run := runs.get(rows["time"][0] + timedelta(minutes=15))) is not None:
                    web.post(f"{address}weather", content=run.write_csv()).raise_for_status()
                body, started = rows.write_csv(), time.perf_counter()
                web.post(f"{address}measurements", content=body).raise_for_status()
                origin = web.get(f"{address}forecast?unit=total").json()["origin"]
                if origin != rows["time"][0].isoformat():
                    sys.exit(f"The forecast is from {origin}, not {rows['time'][0]}")
                return time.perf_counter() - started

            async def both() -> list[float]:
                posting = asyncio.to_thread(lambda: [step(rows, 2.7) for rows in steps[STEPS:]])
                return (await asyncio.gather(read(address, 30), posting))[0]

            time.sleep(3)
            rows = [summed_up("A step's readings to its forecast", [step(rows, 0.7) for rows in steps[:STEPS]])]
            rows += [summed_up(f"{READS_A_SECOND} reads a second", asyncio.run(read(address, 20)))]
            rows += [summed_up("The same, with a new forecast every 3 seconds", asyncio.run(both()))]
            rows += [{"What": "Compilations after the start", "Count": sum("Compiling" in line for line in log)}]
    show(rows, f"service-{farms}")


def replay(fleet: str, first: str, last: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        step = f"{windahead.load_fleet(fleet).step}s"
        result = windahead.backtest(fleet, "4h", start=first, end=last, every=step)
        windahead.save_model(result.models[0], model := Path(scratch, "model"))
        options, memory = ["--replay", "--retrain", "off", "--pace", 0, "--from", first, "--to", last], []
        with serving(fleet, model, *options, "--out", copy := Path(scratch, "copy")) as (address, log):
            while not any("reached its end" in line for line in log[-5:]):
                lines = httpx.get(f"{address}metrics").text.splitlines()
                memory += [float(line.split()[1]) / 2**20 for line in lines if line.startswith("process_resident")]
                time.sleep(1)
        issued = pl.read_parquet(copy / "service/forecasts/*/*/*.parquet")
    units, numbers = result.runs[0].units, pl.col("^(mean_mw|q\\d+)$")
    shares = numbers / pl.col("unit").replace_strict(dict(zip(units.names, units.capacity.tolist(), strict=True)))
    live, tested = (table.sort("origin", "time", "unit").select(shares) for table in (issued, result.forecasts))
    quarters = ", ".join(f"{part.mean():.0f}" for part in np.array_split(np.array(memory), 4))
    row = {
        "Origins": issued["origin"].n_unique(),
        "Largest difference": f"{np.abs((live - tested).to_numpy()).max():.1e}",
    }
    show([row | {"MiB in each quarter": quarters}], "replay")


if __name__ == "__main__":
    replay(*sys.argv[2:]) if sys.argv[1:2] == ["replay"] else speed(*map(int, sys.argv[1:]))
