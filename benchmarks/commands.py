"""Every command on simulated fleets at 15 minutes: as a process, from Python and over HTTP, cold and warm.

usage: run commands [FARMSxYEARS ...] [COMMAND ...]      by default, the sizes below and every command

A cold process finds no compiled code, and a warm one does. Python's first call is in a running program, on the folder,
and its second on a loaded fleet and model. Whatever takes over 12 seconds cold is run only once more, from
Python on the loaded fleet, and whatever takes over 30 is not repeated.
"""

import shutil
import sys
import tempfile
import time
from datetime import datetime, timedelta
from functools import cache, partial
from pathlib import Path

import httpx
from measuring import LAST_READING, WINDAHEAD, measure, serving, show, simulated

import windahead

SIZES = ["1x1", "24x1", "159x1", "1590x1", "1x10", "24x10", "159x10"]
ROUTES = ("forecast", "ramps", "scenarios")
LAST_MONTH = datetime.fromisoformat(LAST_READING) - timedelta(days=30)


def verbs(folder: Path, work: Path) -> dict[str, tuple[list[object], object]]:
    """For each, its command, and a call that takes the fleet and the model."""
    model, day_ahead, table, export = (
        work / "model",
        work / "day-ahead",
        work / "out.parquet",
        folder / "measurements.parquet",
    )

    def imported(*_: object) -> None:
        with tempfile.TemporaryDirectory(dir=work) as fleet:
            shutil.copy(folder / "farms.csv", fleet)
            windahead.import_files(export, fleet, stamps="end")

    (work / "imported").mkdir()
    shutil.copy(folder / "farms.csv", work / "imported")
    short = {"start": LAST_MONTH, "preset": "fast"}
    return {
        "import": (["import", export, "--into", work / "imported", "--stamps", "end"], imported),
        "check": (["check", folder, "--out", work / "check.html"], lambda fleet, _: windahead.check(fleet)),
        "clusters": (["clusters", folder], lambda fleet, _: windahead.clusters(fleet)),
        "train": (["train", folder, "--out", model], lambda fleet, _: windahead.train(fleet)),
        "forecast": (["forecast", model, folder, "--out", table], lambda fleet, m: windahead.forecast(m, fleet)),
        "ramps": (["ramps", model, folder, "--out", table], lambda fleet, m: windahead.ramps(m, fleet)),
        "scenarios": (
            ["forecast", model, folder, "--scenarios", 100, "--out", table],
            lambda fleet, m: windahead.scenarios(m, fleet),
        ),
        "explain": (["explain", model, folder, "--out", work / "why"], lambda fleet, m: windahead.explain(m, fleet)),
        "train --gate, fast": (
            ["train", folder, "--gate", "00:00", "--preset", "fast", "--out", day_ahead],
            lambda fleet, _: windahead.train(fleet, gate="00:00", preset="fast"),
        ),
        "schedule": (
            ["schedule", day_ahead, folder, "--gate", "00:00", "--day", "2026-12-02", "--out", table],
            lambda fleet, _: windahead.schedule(day_ahead, fleet, "00:00", day="2026-12-02"),
        ),
        "backtest, fast": (
            ["backtest", folder, "--from", LAST_MONTH, "--preset", "fast", "--out", work / "backtest"],
            lambda fleet, _: windahead.backtest(fleet, **short),
        ),
        "tune, one fast trial": (
            ["tune", folder, "--trials", 1, "--search", "noise=0.3", "--preset", "fast", "--out", work / "tuning"],
            lambda fleet, _: windahead.tune(fleet, trials=1, search={"noise": [0.3]}, preset="fast"),
        ),
    }


def timed(work: object) -> str:
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.3g}"


def measured(size: str, chosen: list[str]) -> list[dict[str, str]]:
    farms, years = map(int, size.split("x"))
    folder, rows = simulated(farms, 365 * years), {}
    loaded = cache(partial(windahead.load_fleet, folder))
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for name, (command, call) in verbs(folder, work).items():
            if chosen and name not in chosen:
                continue
            cold = measure([*WINDAHEAD, *command], compiled=False)
            row = rows[name] = {"Size": size, "Command": name, "Cold": f"{cold.seconds:.3g}", "GiB": f"{cold.gib:.1f}"}
            if cold.seconds < 12:
                shutil.rmtree(work / "tuning", ignore_errors=True)
                row["Warm"] = f"{measure([*WINDAHEAD, *command]).seconds:.3g}"
                row["Python, first"] = timed(partial(call, folder, work / "model"))
            if cold.seconds < 30:
                model = windahead.load_model(work / "model") if (work / "model").exists() else None
                row["Python, second"] = timed(partial(call, loaded(), model))
            print(row, file=sys.stderr, flush=True)
        if (work / "model").exists() and (not chosen or "serve" in chosen):
            copy, started = shutil.copytree(folder, work / "fleet"), time.perf_counter()
            with (
                serving(copy, work / "model", "--follow-readings", "--retrain", "off") as (address, _),
                httpx.Client(timeout=600) as web,
            ):
                rows["serve"] = {
                    "Size": size,
                    "Command": "serve, until it answers",
                    "Cold": f"{time.perf_counter() - started:.3g}",
                }
                for name in rows.keys() & ROUTES:
                    for which in ("first", "second"):
                        rows[name][f"HTTP, {which}"] = timed(
                            lambda name=name: web.get(address + name).raise_for_status()
                        )
    return list(rows.values())


if __name__ == "__main__":
    sizes = [word for word in sys.argv[1:] if word[0].isdecimal()]
    for size in sizes or SIZES:
        show(measured(size, [word for word in sys.argv[1:] if word not in sizes]), f"commands-{size}")
