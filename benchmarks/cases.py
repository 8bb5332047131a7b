"""`compare` on the public cases.

usage: run cases FLEETS [CASE ...] [--peers=A,B]      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
from compare import compare
from measuring import show

CASES = {
    "taiwan-4h": "--horizon 4h --every 7h --from 2025-11-01T00:00Z --to 2026-02-27T00:00Z",
    "longyuan-4h": "--horizon 4h --every 7h --from 2022-08-01T00:00Z --to 2022-10-30T00:00Z",
    "longyuan-24h": "--horizon 24h --every 7h --from 2022-08-01T00:00Z --to 2022-10-30T00:00Z",
    "sotavento-24h": "--horizon 24h --every 7h --from 2016-10-01T00:00Z --to 2016-12-30T00:00Z",
    "gefcom2012-48h": "--horizon 48h --every 12h --from 2010-09-01T00:00Z --to 2010-12-29T00:00Z",
    "gefcom2014": "--horizon 31d --every 1mo --refit 1mo --quantiles 1:99 "
    "--from 2013-01-01T00:00Z --to 2013-12-01T00:00Z",
    "europe-day": "--horizon 35h --every 24h --from 2014-01-01T12:00Z --to 2014-06-28T12:00Z",
    "hornsrev-24h": "--horizon 24h --every 24h --from 2017-03-01T00:00Z --to 2018-02-26T00:00Z",
    "nz-4h": "--horizon 4h --every 7h --from 2024-01-01T00:00Z --to 2024-12-29T00:00Z",
}
SHORT_CASES = {
    "europe-new": "--horizon 35h --every 24h --from 2014-01-01T12:00Z --to 2014-03-02T12:00Z",
    "hornsrev-new": "--horizon 24h --every 24h --from 2017-03-01T00:00Z --to 2017-04-30T00:00Z",
    "longyuan-new": "--horizon 4h --every 7h --from 2022-08-01T00:00Z --to 2022-09-30T00:00Z",
}
SHORT_CASES |= {case.replace("new", "week"): options for case, options in SHORT_CASES.items()}
HISTORY = {"new": timedelta(days=14), "week": timedelta(days=7)}  # of readings before the first origin
ALL_CASES = CASES | SHORT_CASES


@contextmanager
def fleet_of(fleets: Path, case: str) -> Iterator[Path]:
    """The case's fleet folder or, for a short history, a copy without the older readings."""
    name, _, kind = case.partition("-")
    folder = fleets / name
    if case not in SHORT_CASES:
        yield folder
        return
    words = SHORT_CASES[case].split()
    first_origin = datetime.fromisoformat(words[words.index("--from") + 1])
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, folder.name))
        readings = pl.read_parquet(folder / "measurements.parquet")
        readings.filter(pl.col("time") > first_origin - HISTORY[kind]).write_parquet(copy / "measurements.parquet")
        yield copy


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    options = [word for word in sys.argv[2:] if word.startswith("--")]
    for case in [word for word in sys.argv[2:] if word not in options] or CASES:
        with fleet_of(Path(sys.argv[1]), case) as folder:
            rows = compare([str(folder), *ALL_CASES[case].split(), *options])
        show([{"Case": case} | row for row in rows], case)
