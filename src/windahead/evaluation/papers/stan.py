"""The comparisons of the cluster paper, on the total's RMSE."""

from typing import Any

import numpy as np
import polars as pl

from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import Errors, Reproduction, comparison, row, table
from windahead.evaluation.significance import Estimate
from windahead.fleet.fleet import Fleet

SIMULATED = {"farms": 24, "days": 150}
QUICK: dict[str, Any] = {"steps": 100}
RIVALS = ("lstm", "bilstm", "lstm-autoencoder", "tcn")
_LAST = slice(-1, None)


def options(fleet: Fleet, quick: bool) -> dict[str, Any]:
    models = ["stan@cluster", "stan@farm", "stan@total", *(f"{rival}@cluster" for rival in RIVALS)]
    return {"horizon": "4h", "model": models, "settings": QUICK if quick else {}}


def judge(result: Backtest) -> Reproduction:
    errors, ours = Errors(result, "total"), "stan@cluster"
    at_four, worst = errors.rmse(ours, leads=_LAST), float(np.fmax.reduce(np.abs(errors.of[ours]), None))
    claims = [
        row(
            "RMSE at the 4th hour is at most", 0.0763, at_four, "holds" if at_four.value <= 0.0763 else "does not hold"
        ),
        row(
            "The largest error is under",
            0.40,
            Estimate(worst, np.nan, np.nan),
            "holds" if worst < 0.4 else "does not hold",
        ),
        comparison("Clusters beat the sum of farms by", 1 - 0.0522 / 0.0618, errors.gain(ours, "stan@farm")),
        comparison("Clusters beat the direct total by", 1 - 0.0522 / 0.0639, errors.gain(ours, "stan@total")),
        *(
            comparison(f"4th hour: STAN beats {name} by", None, errors.gain(ours, f"{name}@cluster", leads=_LAST))
            for name in RIVALS
        ),
        comparison("(Ours) STAN beats persistence by", None, errors.gain(ours, "persistence")),
    ]
    rows = [(name, errors.rmse(name).value, errors.rmse(name, leads=_LAST).value) for name in errors.of]
    return Reproduction(table(claims), pl.DataFrame(rows, ["model", "total", "4th hour"], orient="row"), result)
