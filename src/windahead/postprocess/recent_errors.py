"""What a model's errors since training say of it, as they were known at the start of a day."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import DAY
from windahead.features.shrinkage import shrink

MEMORY = 42 * DAY  # an error's weight falls evenly to zero over this time
LOADS = np.array([0.02, 0.15, 0.45, 0.85])  # forecasts near these means are calibrated apart

# How many recent origins count as much as the belief that nothing has changed since training.
# There are about five origins a day, so the fleet follows its errors within a week or so, and a farm within two.
_BAND_STRENGTH, _LOAD_STRENGTH, _FARM_STRENGTH = 40, 20, 80


class RecentErrors(NamedTuple):
    """For one day or, with a first axis for the origin, for the day of each of some origins.

    A drift is how far the share of outcomes below a knot has moved from what it was out of fold.
    """

    fleet_drift: Float[np.ndarray, "*origin band load knot"]
    farm_drift: Float[np.ndarray, "*origin farm knot"]  # beyond the fleet's
    farm_weight: Float[np.ndarray, "*origin farm"]  # how much each farm's own errors count by now, from 0 to 1
    group_drift: Float[np.ndarray, "*origin band group knot"] = np.empty(0)  # empty if groups are not followed


class RememberedProbes(NamedTuple):
    """The model's own forecasts that a day remembers, and what was known of their outcomes by then."""

    origins: Int[np.ndarray, " origin"]
    leads: Int[np.ndarray, "band 1"]
    mean: Float[np.ndarray, "band origin farm"]
    knots: Float[np.ndarray, "band origin farm knot"]
    outcome: Float[np.ndarray, "band origin farm"]
    weight: Float[np.ndarray, " origin"]  # falls with age


def load_weights(mean: np.ndarray) -> Float[np.ndarray, "*mean load"]:
    """How much each of LOADS stands for each forecast mean."""
    return arrays.interpolation(mean, LOADS)


def from_misses(
    totals: Float[np.ndarray, "band farm load knot"], counts: Float[np.ndarray, "band farm load"]
) -> RecentErrors:
    """The drift of each band, then what is left for each load, then for each farm; each drawn towards none.

    Farms share their weather, so the fleet's evidence is the mean of theirs and not the sum. So it is with bands.
    """
    band, farm, load = 0, 1, 2  # the axes
    counts = counts[..., None]

    def of_band(values: np.ndarray) -> np.ndarray:
        return values.mean(farm, keepdims=True).sum(load, keepdims=True)

    def of_load(values: np.ndarray) -> np.ndarray:
        return values.mean((band, farm), keepdims=True)

    def of_farm(values: np.ndarray) -> np.ndarray:
        return values.sum(load).mean(band)

    band_drift = shrink(of_band(totals), of_band(counts), towards=0, strength=_BAND_STRENGTH)
    unexplained = totals - counts * band_drift
    fleet_drift = band_drift + shrink(of_load(unexplained), of_load(counts), towards=0, strength=_LOAD_STRENGTH)
    unexplained = totals - counts * fleet_drift
    farm_count = of_farm(counts)
    farm_drift = shrink(of_farm(unexplained), farm_count, towards=0, strength=_FARM_STRENGTH)
    farm_weight = farm_count / (farm_count + _FARM_STRENGTH)
    return RecentErrors(fleet_drift.squeeze(farm), farm_drift, farm_weight.squeeze(-1))
