"""From the share of scenarios with a ramp to its probability.

A large share is taken as it is. A small one rests on a handful of past paths, which may come from a gustier season,
and such shares proved too high. Both corrections were chosen by the Brier scores of two public fleets.
"""

import numpy as np
from jaxtyping import Bool, Float

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.fleet.fleet import Known
from windahead.products.units import Units

_FEWEST_CHANGES = 6  # in the last day, for it to tell how lively a unit is
_LEAST_LIVELINESS = 0.3  # however still the last day was

# Each correction fades by a factor of e as the share grows by this much.
_LIVELINESS_FADES_BY = 0.2
_DISCOUNT_FADES_BY = 0.03
_MOST_DISCOUNT = 0.7


def liveliness(
    known: Known, paths_mw: Float[np.ndarray, "lead scenario unit"], units: Units
) -> Float[np.ndarray, " unit"]:
    """How much each unit moved from hour to hour in the last day, as a share of how much its scenarios do; up to 1.

    Args:
        known: At the one origin of the scenarios.
        paths_mw: The scenarios.
        units: The farms and their groups.
    """
    steps = max(HOUR // known.step, 1)
    if len(paths_mw) <= steps:
        return np.ones(len(units.names))
    hourly_mw = paths_mw[::steps]
    in_scenarios = (np.diff(hourly_mw, axis=0) ** 2).mean(axis=(0, 1)) / units.capacity**2

    offsets = np.arange(0, -DAY - 1, -steps * known.step)[:, None]
    of_farms = np.diff(known.meter(offsets)[:, 0], axis=0)
    reporting_mw = units.summed(~np.isnan(of_farms) * units.farm_capacity)
    changes = arrays.ratio(units.summed(arrays.fill(of_farms, 0) * units.farm_capacity), reporting_mw)
    ratio = np.sqrt(arrays.ratio(arrays.mean(changes**2, 0), in_scenarios))
    is_told = (reporting_mw > 0).sum(axis=0) >= _FEWEST_CHANGES
    return np.where(is_told, arrays.fill(ratio, 1), 1).clip(_LEAST_LIVELINESS, 1)


def probability(
    happens: Bool[np.ndarray, "*any scenario unit"], lively: Float[np.ndarray, " unit"]
) -> Float[np.ndarray, "*any unit"]:
    """The probability of a ramp, given the scenarios in which it happens and each unit's `liveliness`."""
    share = np.count_nonzero(happens, axis=-2) / happens.shape[-2]
    share = share * (1 - (1 - lively) * np.exp(-share / _LIVELINESS_FADES_BY))
    return share * (1 - _MOST_DISCOUNT * np.exp(-share / _DISCOUNT_FADES_BY))
