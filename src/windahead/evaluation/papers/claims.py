"""A paper's claims beside our results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from windahead.evaluation import significance
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.significance import Estimate


@dataclass(frozen=True)
class Reproduction:
    """`claims` has a row for each claim, `rmse` one for each model, and `backtest` all that they rest on."""

    claims: pl.DataFrame
    rmse: pl.DataFrame
    backtest: Backtest


class Errors:
    """A backtest's errors as shares of capacity, for the farms or for the total."""

    def __init__(self, result: Backtest, level: str):
        first = result.runs[0]
        units, chosen = first.units, np.array(first.units.levels) == level
        actual = units.actuals(result.actual_mw)[0]
        self.origins, self.times, self.horizon = first.origins, first.times, int(first.offsets[-1])
        self.of = {run.model: ((actual - run.values[0]) / units.capacity)[..., chosen] for run in result.runs}

    def rmse(self, model: str, origins: Any = slice(None), leads: slice = slice(None)) -> Estimate:
        return significance.bootstrap(
            self.origins[origins], self.horizon, significance.rmse(self.of[model][origins, leads])
        )

    def gain(self, model: str, rival: str, origins: Any = slice(None), leads: slice = slice(None)) -> Estimate:
        errors = (self.of[name][origins, leads] for name in (model, rival))
        return significance.gain(self.origins[origins], self.horizon, *errors)


def comparison(text: str, paper: float | None, ours: Estimate) -> dict[str, Any]:
    """A claim that one RMSE is lower than another, by the share `paper` where the paper gives one."""
    verdict = "holds" if ours.low > 0 else "does not hold" if ours.high < 0 else "not shown"
    if paper is not None and ours.high < paper:
        verdict = {"holds": "holds, but by less", "not shown": "does not hold"}.get(verdict, verdict)
    return row(text, paper, ours, verdict)


def row(text: str, paper: float | None, ours: Estimate, verdict: str) -> dict[str, Any]:
    return {"claim": text, "paper": paper, "ours": ours.value, "low": ours.low, "high": ours.high, "verdict": verdict}


def table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema_overrides={"paper": pl.Float64}).fill_nan(None)
