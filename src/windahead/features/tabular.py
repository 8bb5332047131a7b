"""Features as a table with a row for each origin, farm and lead, for trees and users' regressors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.features.examples import Inputs
from windahead.features.features import LEAD_BANDS, Features
from windahead.fleet.task import Task

_NEIGHBOURS = 10  # seats whose forecast wind every row of the cohort carries


@dataclass(frozen=True)
class Rows:
    """The first column of `x` numbers the farm, -1 if it is new. `y` is the target less the baseline."""

    x: Float[np.ndarray, "row feature"]
    y: Float[np.ndarray, " row"]
    folds: Int[np.ndarray, " row"]


def _baseline(x: Features) -> Float[np.ndarray, "origin seat lead"]:
    """The last reading, faded with its age and the lead. Trees are poor at copying an input, so they learn the rest."""
    return (x.last * (1 - x.state[..., -1]))[..., None] * ((x.when[:, None, :, -1] + 0.5) / 1.5) ** 0.5


def _table(inputs: Inputs, x: Features, cohort: int) -> Float[np.ndarray, "row feature"]:
    farms = inputs.cohorts.seats[cohort] if cohort >= 0 else np.full(x.last.shape[1], -1)
    lead = x.when[..., :LEAD_BANDS] @ np.arange(LEAD_BANDS, dtype=np.float32)
    parts = [
        farms[:, None, None],
        lead[:, None, :, None],
        x.when[:, None, :, LEAD_BANDS : LEAD_BANDS + 2],
        x.state[:, :, None],
        x.ahead,
    ]
    if x.ahead.shape[-1] and len(inputs.cohorts.seats) == 1:
        parts.append(x.ahead[:, :_NEIGHBOURS, :, 0].swapaxes(1, 2)[:, None])
    whole = [np.broadcast_to(part, (*x.ahead.shape[:3], part.shape[-1])) for part in parts]
    table = np.concatenate(whole, -1, dtype=np.float32)
    return table.reshape(-1, table.shape[-1])


def training_rows(inputs: Inputs, task: Task, count: int) -> Rows:
    pool = inputs.pool(task, min(count, task.targets.size * min(task.horizon, 8)), leads=2)
    cohorts = [Features(*arrays) for arrays in zip(*pool.features, strict=True)]
    x = np.concatenate([_table(inputs, features, cohort) for cohort, features in enumerate(cohorts)])
    y = (pool.targets - np.stack([_baseline(features) for features in cohorts])).ravel()
    usable = ~np.isnan(y)
    return Rows(x[usable], y[usable], np.broadcast_to(pool.folds[:, :, None], pool.targets.shape).ravel()[usable])


def from_rows(
    predict: Callable[[np.ndarray], np.ndarray], inputs: Inputs, x: Features, cohort: int
) -> Float[np.ndarray, "origin seat lead 1"]:
    """A cohort's forecast by a function of rows. Its guests, who are forecast elsewhere, get the baseline."""
    said, table = _baseline(x)[..., None].astype(np.float64), _table(inputs, x, cohort)
    members = slice(inputs.cohorts.members[cohort] if cohort >= 0 else None)
    rows = table.reshape(*said.shape[:3], -1)[:, members]
    said[:, members] += np.reshape(predict(rows.reshape(-1, table.shape[1])), (*rows.shape[:3], 1))
    return said
