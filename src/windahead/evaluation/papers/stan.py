"""The comparisons of the cluster paper, on the total's RMSE."""

import numpy as np
import polars as pl

from windahead.evaluation.backtest import Backtest
from windahead.evaluation.papers.claims import LevelErrors, Reproduction, bound, claims_table, comparison
from windahead.evaluation.papers.experiment import SIMULATED_UNTIL, Experiment
from windahead.evaluation.significance import Estimate
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike
from windahead.simulation.fleet import simulate

_STAN = "stan@cluster"  # the paper's method
_RIVALS = ("lstm", "bilstm", "lstm-autoencoder", "tcn")
_QUICK_SETTINGS = {"steps": 100}
_FOURTH_HOUR = slice(-1, None)  # the last lead

# The paper's figures, as shares of capacity.
_PAPER_RMSE = {_STAN: 0.0522, "stan@farm": 0.0618, "stan@total": 0.0639}
_PAPER_RMSE_AT_FOURTH_HOUR = 0.0763
_PAPER_LARGEST_ERROR = 0.40


def simulated_fleet(seed: int) -> FleetLike:
    return simulate(farms=24, days=150, end=SIMULATED_UNTIL, seed=seed)


def experiment(fleet: Fleet, quick: bool) -> Experiment:
    """STAN fitted to clusters, farms and the total, and its rivals fitted to clusters, 4 hours ahead."""
    names = [_STAN, "stan@farm", "stan@total"] + [f"{rival}@cluster" for rival in _RIVALS]
    return Experiment(horizon="4h", models={name: name for name in names}, settings=_QUICK_SETTINGS if quick else {})


def judge(backtest: Backtest) -> Reproduction:
    """Set the paper's claims beside the backtest of `experiment`."""
    errors = LevelErrors(backtest, "total")
    late_rmse = errors.rmse(_STAN, leads=_FOURTH_HOUR)
    largest = Estimate(float(np.fmax.reduce(np.abs(errors.by_model[_STAN]), axis=None)))
    late_rmse_holds = late_rmse.value <= _PAPER_RMSE_AT_FOURTH_HOUR
    largest_holds = largest.value < _PAPER_LARGEST_ERROR
    claims = [
        bound("RMSE at the 4th hour is at most", _PAPER_RMSE_AT_FOURTH_HOUR, late_rmse, late_rmse_holds),
        bound("The largest error is under", _PAPER_LARGEST_ERROR, largest, largest_holds),
    ]
    for rival, description in {"stan@farm": "the sum of farms", "stan@total": "the direct total"}.items():
        papers_gain = 1 - _PAPER_RMSE[_STAN] / _PAPER_RMSE[rival]
        claims.append(comparison(f"Clusters beat {description} by", papers_gain, errors.gain(_STAN, rival)))
    for rival in _RIVALS:
        gain = errors.gain(_STAN, f"{rival}@cluster", leads=_FOURTH_HOUR)
        claims.append(comparison(f"4th hour: STAN beats {rival} by", None, gain))
    claims.append(comparison("(Ours) STAN beats persistence by", None, errors.gain(_STAN, "persistence")))

    rmse = [
        {"model": model, "total": errors.rmse(model).value, "4th hour": errors.rmse(model, leads=_FOURTH_HOUR).value}
        for model in errors.by_model
    ]
    return Reproduction(claims_table(claims), pl.DataFrame(rmse), backtest)
