"""Examples to train on: features at drawn origins and leads, each with what then happened.

Their number is a budget, so memory and time do not grow with the history or the fleet. Some have feeds hidden.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import parallel
from windahead.features.cohorts import Seating
from windahead.features.feature_set import Batch, ByRow, CohortValues, FeatureSet
from windahead.features.hiding import HiddenFeeds
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.progress import bar

_ROWS_AT_ONCE = 24_000  # small enough for a draw's arrays to stay in the processor's cache
_LEADS_IN_TABLES = 2  # for each origin
_MOST_LEADS_OF_A_READING = 8  # more rows for the same readings would teach a table nothing new


class Pool(NamedTuple):
    """Examples for networks. Each array, those of `batch` too, has the cohort as its first axis."""

    batch: Batch
    targets: Float[np.ndarray, "cohort origin seat lead"]
    folds: Int[np.ndarray, "cohort origin lead"]


class Rows(NamedTuple):
    """Examples for trees and regressors."""

    features: Float[np.ndarray, "row column"]
    residuals: Float[np.ndarray, " row"]  # the target less the baseline, as a share of capacity
    folds: Int[np.ndarray, " row"]


class _Draw(NamedTuple):
    """Some origins of one cohort."""

    seating: Seating
    origins: slice  # their place among the cohort's
    known: Known
    leads: Int[np.ndarray, "lead origin"]
    hidden: HiddenFeeds

    def values(self, features: FeatureSet) -> CohortValues:
        return CohortValues(features, self.seating, self.known, self.leads, self.hidden, is_training=True)

    def outcomes(self, task: Task) -> tuple[Float[np.ndarray, "origin seat lead"], Int[np.ndarray, "origin lead"]]:
        power, folds = task.outcomes_with_spells(self.known, self.leads)
        return power.transpose(1, 2, 0), folds.T


def _draws(features: FeatureSet, task: Task, rows: int, leads: int) -> list[_Draw]:
    """About `rows` (origin, farm, lead) examples, with `leads` leads for each origin."""
    cohorts, seats = features.cohorts.seats.shape
    origins = max(rows // (cohorts * seats * leads), 1)
    rng = task.rng("pool")
    draws = []
    for seating in features.cohorts.seatings(features.cohorts.farms):
        known = task.draw_origins(origins, rng).of(seating.farms)
        drawn_leads = task.draw_leads(leads, origins, rng)
        for part in parallel.batches(origins, _ROWS_AT_ONCE // (seats * leads)):
            hidden = HiddenFeeds.at_random(known.at(part), rng)
            draws.append(_Draw(seating, part, known.at(part), drawn_leads[:, part], hidden))
    return draws


def gather_pool(features: FeatureSet, task: Task, rows: int, leads: int) -> Pool:
    draws = _draws(features, task, rows, leads)

    def arrays_of(draw: _Draw) -> list[np.ndarray]:
        return [*draw.values(features).batch(), *draw.outcomes(task)]

    # The pool is filled in place, since joining its parts would need twice the memory.
    cohorts_and_origins = (len(features.cohorts.seats), draws[-1].origins.stop)
    pool = [np.empty(cohorts_and_origins + array.shape[1:], array.dtype) for array in arrays_of(draws[0])]

    def fill(draw: _Draw) -> None:
        for whole, part in zip(pool, arrays_of(draw), strict=True):
            whole[draw.seating.cohort, draw.origins] = part
        advance(1)

    with bar("Gathering examples", len(draws)) as advance:
        parallel.each(fill, draws)
    *batch, targets, folds = pool
    return Pool(Batch(*batch), targets, folds)


def gather_rows(features: FeatureSet, task: Task, most: int, columns: Callable[[CohortValues], ByRow]) -> Rows:
    """At most `most` rows, each with a target. `columns` gives the table's columns for a cohort."""
    worthwhile = task.targets.size * min(task.horizon, _MOST_LEADS_OF_A_READING)
    draws = _draws(features, task, min(most, worthwhile), _LEADS_IN_TABLES)

    def rows_of(draw: _Draw) -> Rows:
        values = draw.values(features)
        targets, folds = draw.outcomes(task)
        has_target = ~np.isnan(targets)
        residuals = targets - values.baseline()
        folds = np.broadcast_to(folds[:, None], targets.shape)
        advance(1)
        return Rows(columns(values)[has_target], residuals[has_target], folds[has_target])

    with bar("Gathering examples", len(draws)) as advance:
        parts = parallel.each(rows_of, draws)
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def forecast_by_rows(
    values: CohortValues, columns: Callable[[CohortValues], ByRow], predict: Callable[[np.ndarray], np.ndarray]
) -> Float[np.ndarray, "origin seat lead 1"]:
    """A cohort's forecast by a function that was fitted to `gather_rows`. Its guests are left at the baseline."""
    members = values.seating.members
    table = columns(values)[:, members]
    residuals = predict(table.reshape(-1, table.shape[-1]))
    forecast = values.baseline()
    forecast[:, members] += np.reshape(residuals, table.shape[:3])
    return forecast[..., None]
