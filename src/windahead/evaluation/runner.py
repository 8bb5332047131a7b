"""Running a backtest: forecasts from past origins, each made as it would have been made live, and their scores."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.errors import InputError, typed
from windahead.evaluation import fits
from windahead.evaluation.arrangement import Arrangement
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.joint import JointTally, joint_tables
from windahead.evaluation.rivals import rival_run
from windahead.evaluation.scores import score
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.models.recipes import REFERENCE, Recipe, recipes
from windahead.notice import Notice
from windahead.products.table import Forecasts

MAX_VALUES = 1_000_000_000  # in all of a backtest's forecasts, which are held in memory
_VALUES_BESIDE_QUANTILES = 12  # counted towards that limit for each model, origin, lead and unit


@dataclass(frozen=True)
class _Trained:
    """What all fits gave. `runs`, `last_models` and `notices` are by the names of the models."""

    runs: dict[str, Forecasts]
    last_models: dict[str, Forecaster]
    joint: list[JointTally]
    notices: dict[str, dict[int, list[Notice]]]


def run(arrangement: Arrangement, checkpoints: Path | None = None) -> Backtest:
    """Train, forecast and score.

    Args:
        arrangement: The backtest to run.
        checkpoints: A folder that keeps finished work, so that an interrupted run can resume.
    """
    fleet = arrangement.fleet
    procedure = arrangement.procedure
    _check_size(arrangement)
    actual_mw = _actual_mw(arrangement)
    trained = _train_and_forecast(arrangement, checkpoints)

    asked_for = [recipe.name for recipe in arrangement.recipes]
    reference = trained.runs[REFERENCE]
    runs = [trained.runs[name] for name in asked_for]
    runs += [rival_run(name, timeline, fleet, reference) for name, timeline in procedure.rivals.items()]
    if REFERENCE not in asked_for:
        runs.append(reference)

    scores = pl.concat([score(forecasts, actual_mw, reference.mean, procedure.thresholds) for forecasts in runs])
    return Backtest(
        fleet=fleet,
        runs=runs,
        models=[trained.last_models[name] for name in asked_for],
        actual_mw=actual_mw,
        scores=fleet.labelled(scores),
        settings=arrangement.settings,
        procedure=procedure,
        joint=joint_tables(trained.joint) if trained.joint else {},
        notices_by_model={name: trained.notices[name] for name in asked_for},
    )


def _check_size(arrangement: Arrangement) -> None:
    timetable = arrangement.timetable
    units = len(arrangement.fleet.names) + 1  # with the total
    models = len(arrangement.recipes) + 1  # with the reference
    outputs = len(arrangement.procedure.percents) + _VALUES_BESIDE_QUANTILES
    size = len(timetable.origins) * timetable.horizon * units * outputs * models
    if size > MAX_VALUES:
        raise InputError(
            f"This backtest would hold {size:,} values, and the limit is {MAX_VALUES:,}. "
            f"Use a longer {typed('every')}, a shorter span, or fewer models or quantiles.",
            argument=typed("every"),
        )


def _actual_mw(arrangement: Arrangement) -> Float[np.ndarray, "origin lead farm"]:
    fleet = arrangement.fleet
    timetable = arrangement.timetable
    leads = np.arange(1, timetable.horizon + 1)
    times = timetable.origins[:, None] + leads * fleet.step
    fleet.check(int(times.max()))
    actual_mw = fleet.actual_mw(times, arrangement.procedure.until)
    if np.isnan(actual_mw).all():
        message = f"There are no readings to score in this span. Check {typed('start')} and {typed('end')}."
        raise InputError(message, argument=typed("start"))
    return actual_mw


def _train_and_forecast(arrangement: Arrangement, checkpoints: Path | None) -> _Trained:
    jobs = _jobs(arrangement)
    last_cutoff = arrangement.timetable.cutoffs[-1]
    pieces: dict[str, dict[int, Forecasts]] = {job.recipe.name: {} for job in jobs}
    tallies: dict[int, JointTally] = {}
    last_models = {}
    notices: dict[str, dict[int, list[Notice]]] = {name: {} for name in pieces}
    for number, result in fits.results(_inputs(arrangement, checkpoints), jobs, arrangement.procedure.afresh):
        job = jobs[number]
        pieces[job.recipe.name][number] = result.forecasts
        notices[job.recipe.name] |= result.notices
        if result.joint:
            tallies[number] = result.joint
        if job.cutoff == last_cutoff:
            last_models[job.recipe.name] = result.model

    runs = {}
    for name, by_job in pieces.items():
        # Popping frees each model's pieces as soon as they are joined.
        runs[name] = Forecasts.joined([by_job.pop(number) for number in sorted(by_job)])
    return _Trained(runs, last_models, [tallies[number] for number in sorted(tallies)], notices)


def _inputs(arrangement: Arrangement, checkpoints: Path | None) -> fits.FitInputs:
    """Clusters are found once, at the first origin, so that each keeps its meaning through the refits."""
    timetable = arrangement.timetable
    procedure = arrangement.procedure
    task = Task.of(arrangement.fleet, timetable.horizon, int(timetable.origins[0]), procedure.seed, checkpoints)
    clusters = Clusters.fit(task, procedure.clusters, procedure.cluster_method)
    return fits.FitInputs.starting_with(task, clusters, procedure.percents, procedure.scenarios)


def _jobs(arrangement: Arrangement) -> list[fits.FitJob]:
    """A job for each cut-off and model, in order of cut-off. Only those asked for get scenarios and notices."""
    reference: list[Recipe] = []
    if all(recipe.name != REFERENCE for recipe in arrangement.recipes):
        reference = recipes(REFERENCE)

    jobs = []
    for origins in arrangement.timetable.origins_by_fit():
        jobs += [fits.FitJob(recipe, origins, arrangement.procedure.ramp) for recipe in arrangement.recipes]
        jobs += [fits.FitJob(recipe, origins, ramp=None, wants_notices=False) for recipe in reference]
    return jobs
