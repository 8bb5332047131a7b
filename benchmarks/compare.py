"""windahead beside its peers on one fleet: accuracy, and each whole process's wall time and peak memory.

They run one after another on the same cores, and windahead starts with no compiled code.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measuring import WINDAHEAD, measure, show

from windahead import clock, load_fleet
from windahead.evaluation.scores import Thresholds, score, summary
from windahead.evaluation.timetable import Timetable
from windahead.products.percents import parse_percents
from windahead.products.table import Forecasts
from windahead.products.units import Units

SCRIPTS = Path(__file__).with_name("peers")
PEERS = {"lightgbm": ["boosting.py"], "chronos-2": ["pretrained.py"]}
PEERS |= {name.lower(): ["neural.py", name] for name in ("NHITS", "LSTM", "TCN", "Informer")}
OURS = {"windahead, fast": ["--preset", "fast"], "windahead": []}
SHOWN = {"farm_rmse": "Farm RMSE", "farm_pinball": "Farm pinball", "total_rmse": "Total RMSE"}

parser = argparse.ArgumentParser("run compare", description=__doc__)
parser.add_argument("fleet")
parser.add_argument("--peers", default=",".join(PEERS), help="default: %(default)s")
BACKTEST = {"horizon": "4h", "from": None, "to": None, "every": "7h", "refit": None, "quantiles": "10:90:10"}
for option, default in BACKTEST.items():
    parser.add_argument(f"--{option}", default=default, help="as for windahead backtest")


def peer_command(name: str, problem: Path, *more: object) -> list[object]:
    script, *arguments = PEERS[name]
    return [sys.executable, SCRIPTS / script, problem, *arguments, *more]


def compare(arguments: list[str]) -> list[dict[str, str]]:
    given = vars(parser.parse_args(arguments))
    if unknown := set(peers := list(filter(None, given["peers"].split(",")))) - set(PEERS):
        parser.error(f"there is no peer {', '.join(unknown)}")
    fleet, levels, results = load_fleet(given["fleet"]), parse_percents(given["quantiles"]), {}
    horizon = -(-clock.seconds(given["horizon"], "--horizon") // fleet.step)
    span = Timetable.of(fleet, horizon, *(given[name] for name in ("from", "to", "every", "refit")))
    options = [f"--{name}={given[name]}" for name in BACKTEST if given[name]]
    with tempfile.TemporaryDirectory() as scratch:
        for name, preset in OURS.items():
            cost = measure(
                [*WINDAHEAD, "backtest", given["fleet"], *options, *preset, "--out", scratch], compiled=False
            )
            scores = pl.read_csv(Path(scratch, "scores.csv"), infer_schema_length=None).filter(model="fleetnet")
            results[name] = summary(scores), cost
        problem = {"fleet": given["fleet"], "horizon": horizon, "levels": levels}
        problem |= {"origins": span.origins.tolist(), "cutoffs": span.cutoffs.tolist()}
        (path := Path(scratch, "problem.json")).write_text(json.dumps(problem))
        for name in peers:
            cost, units = measure(peer_command(name, path)), Units.of(fleet)
            values = units.summed(np.moveaxis(np.load(path.with_suffix(".npy")), -1, 0) * fleet.capacity)
            run = Forecasts(name, span.origins, fleet.step, units, levels, values, values[0])
            results[name] = summary(score(run, fleet.actual_mw(run.times), values[0], Thresholds())), cost
    quickest = min((results[name][1].seconds for name in peers), default=np.nan)
    return [
        {"Model": name + " (simulated fleet)" * fleet.simulated}
        | {heading: f"{scores[column][0] or np.nan:.5f}" for column, heading in SHOWN.items()}
        | {
            "Seconds": f"{cost.seconds:.1f}",
            "GiB": f"{cost.gib:.1f}",
            "Against the fastest peer": f"{quickest / cost.seconds:.2f}x" * bool(peers),
        }
        for name, (scores, cost) in results.items()
    ]


if __name__ == "__main__":
    show(compare(sys.argv[1:]), "compare")
