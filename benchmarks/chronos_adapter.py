"""The real Chronos-2, through the contract and a backtest. usage: run chronos_adapter FLEET [BACKTEST OPTIONS]"""

import subprocess
import sys
import tempfile

from measuring import WINDAHEAD

import windahead

if len(sys.argv) < 2:
    sys.exit(__doc__)
print(windahead.check_model("chronos-2", settings={"lookback": "1d"}, farms=2))
with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([*WINDAHEAD, "backtest", *sys.argv[1:], "--model", "chronos-2", "--out", scratch], check=True)
