"""From a cold start to a forecast of 159 simulated farms, beside neuralforecast's NHITS. usage: run cold

Each starts, loads a saved model and the recent data, and predicts 4 hours. The best of three rounds counts.
"""

import json
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from compare import peer_command
from measuring import LAST_READING, WINDAHEAD, measure, show, simulated

fleet, end = simulated(159, 365), datetime.fromisoformat(LAST_READING)
with tempfile.TemporaryDirectory() as scratch:
    origin, problem = int(end.timestamp()), Path(scratch, "problem.json")
    given = {"fleet": str(fleet), "horizon": 16, "levels": list(range(10, 100, 10)), "since": origin - 6 * 86400}
    problem.write_text(json.dumps(given | {"origins": [origin], "cutoffs": [origin]}))
    measure(peer_command("nhits", problem, "save", Path(scratch, "peer")))
    commands = {"neuralforecast": peer_command("nhits", problem, "load", Path(scratch, "peer"))}
    for days in (7, 61):
        measure(
            [*WINDAHEAD, "train", fleet, "--until", end - timedelta(days), "--out", model := Path(scratch, f"{days}")]
        )
        commands[f"windahead, with a model {days} days old"] = [
            *WINDAHEAD,
            "forecast",
            model,
            fleet,
            "--out",
            f"{model}.csv",
        ]
    commands["windahead --help"] = [Path(sys.executable).with_name("windahead"), "--help"]
    rounds = [{name: measure(command, compiled=False) for name, command in commands.items()} for _ in range(3)]
best = {name: min(costs[name] for costs in rounds) for name in commands}
rows = [
    {
        "Command": name,
        "Seconds": f"{seconds:.2f}",
        "GiB": f"{gib:.2f}",
        "Ratio": f"{best['neuralforecast'].seconds / seconds:.1f}x",
    }
    for name, (seconds, gib) in best.items()
]
show(rows, "cold")
