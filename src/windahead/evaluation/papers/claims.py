"""A paper's claims beside our results."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import polars as pl
from jaxtyping import Bool

from windahead import charts
from windahead.evaluation import significance
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.significance import Estimate

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

ALL = slice(None)
ChosenOrigins = slice | Bool[np.ndarray, " origin"]


@dataclass(frozen=True, repr=False)
class Reproduction:
    """A paper's comparisons, rerun.

    Attributes:
        claims: A row for each claim: the `paper`'s figure, `ours` with its 95% interval from `low` to `high`, and a
            `verdict`. Figures are shares, of the rival's RMSE or of capacity.
        rmse: A row for each model, as shares of capacity.
        backtest: All that they rest on.
    """

    claims: pl.DataFrame
    rmse: pl.DataFrame
    backtest: Backtest

    def __repr__(self) -> str:
        return f"<{self._title}: {self._tally}>"

    def _repr_html_(self) -> str:
        notes = [self.backtest.span, f"{self._tally}. Figures are shares, and low to high is a 95% interval."]
        return charts.html_summary(self._title, notes, self.claims)

    @property
    def _title(self) -> str:
        fleet = self.backtest.fleet
        return charts.titled(f"Reproduction on {fleet.name}", fleet.simulated)

    @property
    def _tally(self) -> str:
        return f"{self.claims.filter(verdict='holds').height} of {self.claims.height} claims hold"

    def plot(self) -> "Figure":
        """Draw our figure for each claim, with its interval, beside the paper's.

        Returns:
            A Plotly figure.
        """
        return charts.claims(self.claims, self._title)


class Claim(TypedDict):
    """A row of `Reproduction.claims`."""

    claim: str
    paper: float | None
    ours: float
    low: float
    high: float
    verdict: str


class LevelErrors:
    """A backtest's errors at one level, as shares of capacity. `by_model` holds (origin, lead, unit) arrays."""

    def __init__(self, backtest: Backtest, level: str):
        first = backtest.runs[0]
        self.origins = first.origins
        self.horizon_seconds = int(first.offsets[-1])

        units = backtest.units
        in_level = np.array(units.levels) == level
        actual_mw, _ = units.actuals(backtest.actual_mw)
        self.by_model = {}
        for run in backtest.runs:
            errors = (actual_mw - run.mean) / units.capacity
            self.by_model[run.model] = errors[..., in_level]

    def rmse(self, model: str, origins: ChosenOrigins = ALL, leads: slice = ALL) -> Estimate:
        """The mean over the level's units of their RMSE."""
        statistic = significance.rmse(self.by_model[model][origins, leads])
        return significance.bootstrap(self.origins[origins], self.horizon_seconds, statistic)

    def gain(self, model: str, rival: str, origins: ChosenOrigins = ALL, leads: slice = ALL) -> Estimate:
        """The share by which the model's RMSE is below the rival's."""
        errors = self.by_model[model][origins, leads]
        rivals_errors = self.by_model[rival][origins, leads]
        return significance.gain(self.origins[origins], self.horizon_seconds, errors, rivals_errors)


def comparison(text: str, paper: float | None, ours: Estimate) -> Claim:
    """A claim that one RMSE is lower than another, by the share `paper` where the paper gives one."""
    is_below_paper = paper is not None and ours.high < paper
    if ours.low > 0:
        verdict = "holds, but by less" if is_below_paper else "holds"
    elif ours.high < 0 or is_below_paper:
        verdict = "does not hold"
    else:
        verdict = "not shown"
    return Claim(claim=text, paper=paper, ours=ours.value, low=ours.low, high=ours.high, verdict=verdict)


def bound(text: str, paper: float, ours: Estimate, holds: bool) -> Claim:
    """A claim that an error, as a share of capacity, stays within `paper`."""
    verdict = "holds" if holds else "does not hold"
    return Claim(claim=text, paper=paper, ours=ours.value, low=ours.low, high=ours.high, verdict=verdict)


def claims_table(claims: list[Claim]) -> pl.DataFrame:
    return pl.DataFrame(claims, schema_overrides={"paper": pl.Float64}).fill_nan(None)
