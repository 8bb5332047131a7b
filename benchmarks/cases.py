"""`compare` on the six public cases.

usage: run cases FLEETS [CASE ...] [--peers=A,B]      FLEETS holds the fleet folders that docs/benchmarks.md lists
"""

import sys
from pathlib import Path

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
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    options = [word for word in sys.argv[2:] if word.startswith("--")]
    for case in [word for word in sys.argv[2:] if word not in options] or CASES:
        rows = compare([str(Path(sys.argv[1], case.partition("-")[0])), *CASES[case].split(), *options])
        show([{"Case": case} | row for row in rows], case)
