"""Forecasts from past origins, each made as it would have been made live, and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock
from windahead.errors import InputError
from windahead.evaluation import fits, judgements
from windahead.evaluation.joint import JointTally, joint_tables
from windahead.evaluation.rivals import rival_run
from windahead.evaluation.scores import Thresholds, score, summary
from windahead.features.clustering.clusters import Clusters, Grouping
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.task import Task
from windahead.fleet.timeline import Timeline
from windahead.forecasting.forecaster import Forecaster
from windahead.io.stamps import Instant, instant, zone_of
from windahead.models.recipes import Recipe, recipes
from windahead.products.scenarios import Ramp
from windahead.products.schedule import Gate, Prices
from windahead.products.table import Forecasts

REFERENCE = "persistence"
MAX_VALUES = 1_000_000_000
_EXPLAINED_ORIGINS = 60


@dataclass(frozen=True)
class Plan:
    """When to forecast, and when to train: at the first origin, and at the first one after each refit is due."""

    horizon: int
    origins: Int[np.ndarray, " origin"]
    cutoffs: Int[np.ndarray, " fit"]


def plan(
    fleet: Fleet,
    horizon: int,
    start: Instant | None,
    end: Instant | None,
    every: clock.Duration,
    refit: clock.Duration | None,
    gate: Gate | None = None,
) -> Plan:
    """Without `start` and `end`, the origins span the last fifth of the history. With a gate, they are its closures."""
    stamps, zone = fleet.stamps(), fleet.timezone
    span = f"The readings run from {clock.show(stamps[0], zone)} to {clock.show(stamps[-1], zone)}."
    latest = int(stamps[-1]) - fleet.step
    last = min(latest, instant(end, zone, "--to")) if end is not None else latest - (horizon - 1) * fleet.step
    before = stamps[stamps <= last]
    if start is None and len(before):
        first = int(before[len(before) * 4 // 5])
    else:
        first = instant(start, zone, "--from") if start is not None else int(stamps[0])
        last = latest if end is None and last < first else last
    if first > last:
        between = f"{clock.show(first, zone)} and {clock.show(last, zone)}"
        raise InputError(f"No origin lies between {between}. {span} Check --from and --to.")
    calendar = zone_of(start, zone)
    times = (
        [gate.closes(day) for day in gate.days(first, last)]
        if gate
        else clock.series(first, last, every, calendar, "--every")
    )
    if not len(times):
        raise InputError(f"No gate closes in this span. {span} Check --from and --to.")
    origins = np.unique([fleet.grid.floor(time) for time in times])
    due = clock.series(first, last, refit, calendar, "--refit") if refit else np.array([first])
    fits = np.unique(np.searchsorted(origins, [fleet.grid.floor(time) for time in due]))
    return Plan(horizon, origins, origins[fits[fits < len(origins)]])


@dataclass(frozen=True)
class Method:
    """How a backtest trains and scores. It sees nothing that arrived after `until`."""

    percents: Sequence[float]
    seed: int = 0
    thresholds: Thresholds = field(default_factory=Thresholds)
    grouping: Grouping = "auto"
    cluster_method: str = "fuzzy"
    checkpoints: Path | None = None
    until: int = END_OF_TIME
    afresh: bool = False
    scenarios: int = 0
    ramp: Ramp | None = None
    gate: Gate | None = None
    prices: Prices = field(default_factory=Prices)
    rivals: Mapping[str, Timeline] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Backtest:
    """The tables `forecasts`, `scores`, `summary` and `clusters`, and more in `judgements` and `explanations`."""

    fleet: Fleet
    runs: list[Forecasts]  # the models that were asked for, then rivals, then persistence if it was not
    models: list[Forecaster]  # the last fit of each model that was asked for
    actual_mw: Float[np.ndarray, "origin lead farm"]
    scores: pl.DataFrame
    settings: dict[str, Any]
    method: Method
    joint: dict[str, pl.DataFrame]

    def __repr__(self) -> str:
        return f"<Backtest of {self.fleet!r}>\n{self.summary}"

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        runs = self.runs[: len(self.models) + len(self.method.rivals)]
        return self.fleet.labelled(pl.concat([run.table(self.fleet.timezone) for run in runs], rechunk=False))

    @cached_property
    def judgements(self) -> dict[str, pl.DataFrame]:
        runs, method, actual = self.runs, self.method, self.runs[0].units.actuals(self.actual_mw)[0]
        tables = self.joint | {
            "reliability": judgements.reliability(runs, actual),
            "coverage": judgements.coverage(runs, actual),
            "differences": judgements.differences(runs, actual, self.summary["model"][0]),
            "grid": judgements.grid_scores(runs, actual, self.fleet, method.thresholds.band),
        }
        tables |= {"costs": judgements.costs(runs, actual, method.gate, method.prices)} if method.gate else {}
        return {name: self.fleet.labelled(table) for name, table in tables.items()}

    @property
    def summary(self) -> pl.DataFrame:
        return summary(self.scores)

    @property
    def clusters(self) -> pl.DataFrame:
        return self.models[0].clusters.table(self.fleet)

    @cached_property
    def explanations(self) -> dict[str, pl.DataFrame]:
        """What the models that can explain themselves say, over some origins of their last fit, the last among them."""
        origins = self.runs[0].origins[self.runs[0].origins >= self.models[0].until]
        origins = origins[::-1][:: 1 + len(origins) // _EXPLAINED_ORIGINS][::-1]
        found = [model.explain(self.fleet, origins) for model in self.models]
        names = dict.fromkeys(name for tables in found for name in tables)
        return {name: pl.concat([tables[name] for tables in found if name in tables], how="diagonal") for name in names}


def _forecast(
    fleet: Fleet, everything: list[Recipe], asked: int, plan: Plan, method: Method
) -> tuple[list[Forecasts], list[Forecaster], list[JointTally]]:
    """Each recipe's forecasts; and for the first `asked`, the last models and the scores of their scenarios.

    Clusters are found once, at the first origin, so that each keeps its meaning through the refits.
    """
    task = Task.of(fleet, plan.horizon, int(plan.origins[0]), method.seed, method.checkpoints)
    common = fits.Common(
        task, Clusters.fit(task, method.grouping, method.cluster_method), method.percents, method.scenarios
    )
    del task
    jobs = [
        fits.Job(recipe, origins, method.ramp if number < asked else None)
        for origins in np.split(plan.origins, np.searchsorted(plan.origins, plan.cutoffs[1:]))
        for number, recipe in enumerate(everything)
    ]
    forecasts, models, joint = {}, {}, {}
    for number, part in fits.parts(common, jobs, method.afresh):
        forecasts[number], joint[number] = part.forecasts, part.joint
        if jobs[number].origins[0] == plan.cutoffs[-1]:
            models[number % len(everything)] = part.model
    runs = [
        Forecasts.joined([forecasts.pop(n) for n in range(first, len(jobs), len(everything))])
        for first in range(len(everything))
    ]
    return runs, [models[number] for number in range(asked)], [tally for _, tally in sorted(joint.items()) if tally]


def run(fleet: Fleet, asked: list[Recipe], plan: Plan, method: Method, settings: dict[str, Any]) -> Backtest:
    size = len(plan.origins) * plan.horizon * (len(fleet.names) + 1) * (len(method.percents) + 12) * (len(asked) + 1)
    if size > MAX_VALUES:
        raise InputError(
            f"This backtest would hold {size:,} values, and the limit is {MAX_VALUES:,}. "
            "Use a longer --every, a shorter span, or fewer models or quantiles."
        )
    times = plan.origins[:, None] + np.arange(1, plan.horizon + 1) * fleet.step
    fleet.check(int(times.max()))
    actual = fleet.actual_mw(times, method.until)
    if np.isnan(actual).all():
        raise InputError("There are no readings to score in this span. Check --from and --to.")
    everything = asked if any(recipe.name == REFERENCE for recipe in asked) else asked + recipes(REFERENCE)
    runs, models, joint = _forecast(fleet, everything, len(asked), plan, method)
    reference = next(run for run in runs if run.model == REFERENCE)
    runs[len(asked) : len(asked)] = [rival_run(*rival, fleet, reference) for rival in method.rivals.items()]
    scores = fleet.labelled(pl.concat([score(run, actual, reference.values[0], method.thresholds) for run in runs]))
    return Backtest(fleet, runs, models, actual, scores, settings, method, joint_tables(joint) if joint else {})
