"""The result of a backtest. `arrangement.py` prepares one, and `runner.py` runs it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import charts
from windahead.errors import bad_argument, choices
from windahead.evaluation import judgements, losses, scores
from windahead.evaluation.arrangement import Procedure
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.frames import ForecastTable
from windahead.products.notice_tables import NoticesByOrigin, merged_table, notice_columns
from windahead.products.table import Forecasts
from windahead.products.units import Units

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_EXPLAINED_ORIGINS = 60  # at most


@dataclass(frozen=True, repr=False)
class Backtest:
    """Forecasts from past origins, and their scores.

    The tables are `summary`, `scores`, `forecasts`, `notices` and `clusters`, with more in `judgements` and
    `explanations`.

    Attributes:
        fleet: The fleet that was forecast.
        runs: The forecasts as arrays: of the models that were asked for, of the rivals, and of persistence if it was
            not asked for.
        models: The last fit of each model that was asked for.
        actual_mw: The readings that the forecasts were scored against, NaN where there is none.
        scores: A row for each model, unit and lead. Errors are shares of capacity.
        settings: What settings.json holds.
        procedure: How the models were trained and scored.
        joint: The scores of scenarios and of ramp warnings, if scenarios were drawn.
        notices_by_model: For each model that was asked for, the notices of each origin.
    """

    fleet: Fleet
    runs: list[Forecasts]
    models: list[Forecaster]
    actual_mw: Float[np.ndarray, "origin lead farm"]
    scores: pl.DataFrame
    settings: dict[str, object]
    procedure: Procedure
    joint: dict[str, pl.DataFrame]
    notices_by_model: dict[str, NoticesByOrigin]

    def __repr__(self) -> str:
        return f"<{self._title}: {len(self.actual_mw)} origins, best model {self.best_model}>"

    def _repr_html_(self) -> str:
        notes = [self.span, "Errors are shares of capacity, and lower is better."]
        return charts.html_summary(self._title, notes, self.summary)

    @property
    def _title(self) -> str:
        return charts.titled(f"Backtest of {self.fleet.name}", self.fleet.simulated)

    @property
    def span(self) -> str:
        """The origins and the horizon, in a sentence."""
        used = self.settings
        return f"{len(self.actual_mw)} origins from {used['from']} to {used['to']}, {used['horizon']} ahead."

    @property
    def units(self) -> Units:
        """The farms, regions, clusters and total, in the order of the arrays in `runs`."""
        return self.runs[0].units

    @property
    def summary(self) -> pl.DataFrame:
        """A row for each model, over all leads, with the lowest farm RMSE first."""
        return scores.summary(self.scores)

    @property
    def best_model(self) -> str:
        """The name of the model or rival with the lowest farm RMSE."""
        return self.summary["model"][0]

    @property
    def clusters(self) -> pl.DataFrame:
        """A row for each farm, with its cluster as found at the first origin."""
        return self.models[0].clusters.table(self.fleet)

    @cached_property
    def forecasts(self) -> ForecastTable:
        """The forecast table, in MW, of each model that was asked for and of each rival."""
        asked_for = len(self.models) + len(self.procedure.rivals)
        table = ForecastTable(pl.concat([self._table_of(run) for run in self.runs[:asked_for]], rechunk=False))
        table.notices = self.notices
        return table

    def _table_of(self, run: Forecasts) -> pl.DataFrame:
        edges = np.column_stack([run.origins, run.times])
        notices = notice_columns(self.notices_by_model.get(run.model, {}), run.units, run.origins, edges)
        return self.fleet.labelled(run.table(self.fleet.timezone)).hstack(notices)

    @cached_property
    def notices(self) -> pl.DataFrame:
        """A row for each model, kind of notice, unit and unbroken run of origins that had it."""
        tables = []
        for name, by_origin in self.notices_by_model.items():
            merged = merged_table(by_origin, self.runs[0].origins, self.fleet.timezone)
            tables.append(merged.select(pl.lit(name).alias("model"), pl.all()))
        return self.fleet.labelled(pl.concat(tables))

    @cached_property
    def lost_energy(self) -> pl.DataFrame:
        """A row for each unit, with the MWh that were metered, and lost to declared outages and to curtailment."""
        table = losses.lost_energy(
            self.fleet, self.units, *losses.freshest_possible(self.runs[0]), self.procedure.until
        )
        return self.fleet.labelled(table)

    @cached_property
    def judgements(self) -> dict[str, pl.DataFrame]:
        """More tables, by the names of their files.

        They are `reliability`, `coverage`, `differences` and `grid`; with a gate, `costs`; and with scenarios, `joint`
        and `ramp_scores`.
        """
        procedure = self.procedure
        actual_mw, _ = self.units.actuals(self.actual_mw)
        tables = self.joint | {
            "reliability": judgements.reliability(self.runs, actual_mw),
            "coverage": judgements.coverage(self.runs, actual_mw),
            "differences": judgements.differences(self.runs, actual_mw, self.best_model),
            "grid": judgements.grid_scores(self.runs, actual_mw, self.fleet, procedure.thresholds.band),
        }
        if procedure.gate:
            tables["costs"] = judgements.costs(self.runs, actual_mw, procedure.gate, procedure.prices)
        return {name: self.fleet.labelled(table) for name, table in tables.items()}

    @cached_property
    def explanations(self) -> dict[str, pl.DataFrame]:
        """What the models that can explain themselves say, over some origins of their last fit, the last among them."""
        origins = self.runs[0].origins
        newest_first = origins[origins >= self.models[0].until][::-1]
        stride = 1 + len(newest_first) // _EXPLAINED_ORIGINS
        sample = newest_first[::stride][::-1]

        by_name: dict[str, list[pl.DataFrame]] = {}
        for model in self.models:
            for name, table in model.explain(self.fleet, sample).items():
                by_name.setdefault(name, []).append(table)
        return {name: pl.concat(tables, how="diagonal") for name, tables in by_name.items()}

    def plot(self, score: str = "rmse", unit: str | None = None) -> "Figure":
        """Draw a score by lead, with a line for each model.

        Args:
            score: A column of `scores`, such as "rmse", "pinball" or "coverage80".
            unit: A farm, a region, a cluster or "total". By default, the mean over farms.

        Returns:
            A Plotly figure.
        """
        if score not in charts.SCORE_AXES:
            raise bad_argument("score", score, f"is not a score. {choices(score, charts.SCORE_AXES)}")
        if unit is None:
            rows = self.scores.filter(level=scores.MEAN_OF_FARMS)
        else:
            rows = charts.rows_with(self.scores, "unit", unit)
        title = charts.titled(f"Backtest of {self.fleet.name}, {unit or 'mean over farms'}", self.fleet.simulated)
        return charts.score_by_lead(rows.drop_nulls("lead_minutes"), score, title)
