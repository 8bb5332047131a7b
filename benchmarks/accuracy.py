"""Run the six benchmark cases, each as its own process, and print their scores, time and memory.

usage: accuracy.py FLEETS OUT [CASE ...] [-- OPTIONS FOR BACKTEST]

FLEETS holds the fleet folders that docs/benchmarks.md lists.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import polars as pl

CASES = {
    "taiwan-4h": "--horizon 4h --every 7h --from 2025-11-01T00:00Z --to 2026-02-27T00:00Z",
    "longyuan-4h": "--horizon 4h --every 7h --from 2022-08-01T00:00Z --to 2022-10-30T00:00Z",
    "longyuan-24h": "--horizon 24h --every 7h --from 2022-08-01T00:00Z --to 2022-10-30T00:00Z",
    "sotavento-24h": "--horizon 24h --every 7h --from 2016-10-01T00:00Z --to 2016-12-30T00:00Z",
    "gefcom2012-48h": "--horizon 48h --every 12h --from 2010-09-01T00:00Z --to 2010-12-29T00:00Z",
    "gefcom2014": "--horizon 31d --every 1mo --refit 1mo --quantiles 1:99 "
    "--from 2013-01-01T00:00Z --to 2013-12-01T00:00Z",
}


def measure(arguments: list[str]) -> tuple[float, float]:
    """The wall time in seconds and the peak memory in GiB of one windahead command."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "windahead", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"windahead {' '.join(arguments)} failed")
    return time.perf_counter() - started, usage.ru_maxrss / 2**20


def main(arguments: list[str]) -> None:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    fleets, out, *cases = arguments[:split]
    for case in cases or CASES:
        fleet, folder = Path(fleets, case.partition("-")[0]), Path(out, case)
        seconds, gib = measure(
            ["backtest", str(fleet), *CASES[case].split(), *arguments[split + 1 :], "--out", str(folder)]
        )
        print(f"{case}: {seconds:.0f} s, {gib:.2f} GiB")
        scores = pl.read_csv(folder / "scores.csv", infer_schema_length=None).filter(pl.col("lead_minutes").is_null())
        for row in scores.filter(pl.col("level").is_in(["farm-mean", "total"])).to_dicts():
            figures = f"RMSE {row['rmse']:.4f}  pinball {row['pinball']:.5f}  cover {row['coverage80']:.3f}"
            print(f"  {row['model']:<18}{row['level']:<11}{figures}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
