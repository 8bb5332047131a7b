"""Quantiles for a model that gives one number, from its held-out errors by lead and by level."""

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.models.quantiles import KNOTS
from windahead.postprocess.out_of_fold import Rehearsal
from windahead.stored import Stored

_LEVELS = np.array([0, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.88, 1])
_FEWEST = 200


class Spread(Stored):
    errors: Float[np.ndarray, "lead level knot"]

    @classmethod
    def fit(cls, rehearsal: Rehearsal) -> "Spread":
        bands = lead_bands(len(rehearsal.mean))
        there = ~np.isnan(rehearsal.outcome)
        table, centres, log_leads = [], [], np.log(np.arange(1, len(bands) + 1))
        for band in range(bands.max() + 1):
            own = there & rehearsal.unseen[..., None] & (bands == band)[:, None, None]
            usable = own if own.sum() >= 30 else there
            table.append(_by_level(rehearsal.mean[usable], rehearsal.outcome[usable]))
            centres.append(log_leads[bands == band].mean())
        errors = np.tensordot(arrays.interpolation(log_leads, np.array(centres)), np.array(table), 1)
        return cls(errors=errors.astype(np.float32))

    def __call__(
        self, mean: Float[np.ndarray, "lead origin farm"], leads: np.ndarray | slice = slice(None)
    ) -> Float[np.ndarray, "lead origin farm knot"]:
        errors = arrays.interpolation(mean.reshape(len(mean), -1), _LEVELS) @ self.errors[leads]
        return (mean[..., None] + errors.reshape(*mean.shape, -1)).clip(0, 1)


def _by_level(mean: np.ndarray, outcome: np.ndarray) -> Float[np.ndarray, "level knot"]:
    """At each level, the quantiles of the errors of the forecasts nearest to it."""
    if not len(mean):
        return np.tile(2 * KNOTS - 1, (len(_LEVELS), 1))
    mean, outcome = (values[:: 1 + len(values) // 50_021] for values in (mean, outcome))
    count = min(len(mean), max(_FEWEST, len(mean) // 12))
    nearest = [np.argpartition(np.abs(mean - level), count - 1)[:count] for level in _LEVELS]
    return np.array([np.quantile(outcome[rows] - mean[rows], KNOTS) for rows in nearest])
