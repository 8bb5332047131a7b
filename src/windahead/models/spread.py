"""Quantiles about a single number, from past errors at the same lead and load."""

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.models.base import Leads
from windahead.models.quantiles import KNOTS
from windahead.stored import Stored

_LOADS = np.array([0, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.75, 0.88, 1])  # closer where errors change fastest
_FEWEST_UNSEEN = 30  # a band of leads with fewer out-of-fold errors uses all the errors
_FEWEST_NEAREST, _NEAREST_SHARE = 200, 1 / 12  # of the errors, that make up the quantiles at one load
_MOST_ERRORS = 50_021  # a prime, so that thinning does not keep hitting the same farms


class Spread(Stored):
    errors: Float[np.ndarray, "lead load knot"] = Field(
        description="The quantiles of the error as a share of capacity, at each lead and at 11 loads from 0 to 1."
    )

    @classmethod
    def fit(
        cls, mean: Float[np.ndarray, "lead path farm"], outcome: np.ndarray, unseen: Bool[np.ndarray, "lead path"]
    ) -> "Spread":
        """From forecasts and their outcomes. `unseen` marks those that the model had not trained on."""
        bands = lead_bands(len(mean))
        log_leads = np.log(np.arange(1, len(bands) + 1))
        has_outcome = ~np.isnan(outcome)
        by_band, band_centres = [], []
        for band in range(bands.max() + 1):
            in_band = bands == band
            usable = has_outcome & (unseen & in_band[:, None])[..., None]
            if usable.sum() < _FEWEST_UNSEEN:
                usable = has_outcome
            by_band.append(_by_load(mean[usable], outcome[usable]))
            band_centres.append(log_leads[in_band].mean())
        band_weights = arrays.interpolation(log_leads, np.array(band_centres))
        return cls(errors=np.tensordot(band_weights, np.array(by_band), 1).astype(np.float32))

    def about(self, mean: Float[np.ndarray, "lead origin farm"], leads: Leads) -> Float[np.ndarray, "*mean knot"]:
        """The knots of forecasts whose single number is `mean`."""
        load_weights = arrays.interpolation(mean.reshape(len(mean), -1), _LOADS)
        errors = load_weights @ self.errors[leads[:, 0] - 1]
        return (mean[..., None] + errors.reshape(*mean.shape, len(KNOTS))).clip(0, 1)


def _by_load(mean: Float[np.ndarray, " row"], outcome: Float[np.ndarray, " row"]) -> Float[np.ndarray, "load knot"]:
    """At each load, the quantiles of the errors of the forecasts nearest to it."""
    if not len(mean):
        return np.tile(2 * KNOTS - 1, (len(_LOADS), 1))  # anything may happen
    thinned = slice(None, None, 1 + len(mean) // _MOST_ERRORS)
    mean = mean[thinned]
    errors = outcome[thinned] - mean
    count = min(len(mean), max(_FEWEST_NEAREST, int(len(mean) * _NEAREST_SHARE)))
    nearest = [np.argpartition(np.abs(mean - load), count - 1)[:count] for load in _LOADS]
    return np.array([np.quantile(errors[rows], KNOTS) for rows in nearest])
