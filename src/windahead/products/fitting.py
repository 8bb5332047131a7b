"""Fitting the dependence to a model's out-of-fold forecasts."""

from collections.abc import Sequence

import numpy as np

from windahead.features.leads import lead_bands
from windahead.fleet.task import Task
from windahead.postprocess.out_of_fold import OutOfFold
from windahead.postprocess.step import Step
from windahead.postprocess.tail_moves import TailMoves
from windahead.postprocess.tails import as_trained, out_of_fold_knots
from windahead.products.dependence import Dependence
from windahead.products.group_knots import GroupKnots
from windahead.products.units import Units

# The smoothing of scenarios is set on a sample: about this many rows, within these numbers of paths.
_ROUGHNESS_ROWS = 80_000
_ROUGHNESS_PATHS = (2, 192)
_LEADS_IN_A_BAND = 2  # that the tails of groups are learnt from; each costs a sum of every path


def fit_dependence(task: Task, errors: OutOfFold, steps: Sequence[Step], units: Units) -> Dependence:
    """Learn how errors move together, how far the tails of groups reach, and how rough scenarios should be."""
    dependence = Dependence.fit(errors.mean, np.stack(errors.rank), task.rng("dependence"), errors.no_weather)
    dependence = _with_group_tails(dependence, errors, steps, units)
    return _as_rough_as_real(dependence, errors, steps)


def _with_group_tails(dependence: Dependence, errors: OutOfFold, steps: Sequence[Step], units: Units) -> Dependence:
    """All groups share one set of moves, which so serves groups that are formed after training too."""
    horizon, _, farms = errors.mean.shape
    leads = errors.telling_leads(_LEADS_IN_A_BAND)
    bands = lead_bands(horizon)[leads]
    knots = out_of_fold_knots(steps, errors, leads)
    outcome = errors.unseen_outcome(leads)
    regimes = dependence.regimes(errors.mean)
    groups = GroupKnots(dependence, np.arange(farms), units)
    group_knots, group_outcome = groups.of_reporting(knots, outcome, bands, regimes, errors.no_weather[leads])
    return dependence.model_copy(update={"group_tails": TailMoves.fit(group_knots, group_outcome, bands)})


def _as_rough_as_real(dependence: Dependence, errors: OutOfFold, steps: Sequence[Step]) -> Dependence:
    horizon, paths, farms = errors.mean.shape
    count = int(np.clip(_ROUGHNESS_ROWS // (horizon * farms), *_ROUGHNESS_PATHS))
    some = np.linspace(0, paths - 1, count).astype(int)
    knots = as_trained(
        steps, errors.mean[:, some], errors.knots[:, some], lead_bands(horizon), errors.no_weather[:, some]
    )
    return dependence.as_rough_as(errors.any_outcome, errors.mean[:, some], knots, errors.any_outcome[:, some])
