"""A forecast on intervals that are shorter than its step, where an announcement begins or ends within a step."""

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.fleet.fleet import Known
from windahead.products.units import Units

ByLead = Float[np.ndarray, "lead unit"]


def spread(mw: ByLead, known: Known, units: Units, length: int) -> Float[np.ndarray, "lead*part unit"]:
    """From a single origin, on intervals of `length` seconds, which must divide the step. Each step keeps its energy.

    A farm's power follows what is available, and what a limit cuts off goes to the rest of the step. A group's power
    follows the sum of its farms'.
    """
    leads, parts = len(mw), known.step // length
    times = known.origins + length * np.arange(1, leads * parts + 1).reshape(leads, parts)
    plant = known.fleet.meters.announced(known.origins, times, known.farms, length)
    most_mw = plant.most * units.farm_capacity

    def over_parts(values: np.ndarray) -> np.ndarray:
        """As multiples of their mean in each step."""
        return arrays.fill(arrays.ratio(values, values.mean(1, keepdims=True)), 1)

    wanted_mw = mw[:, None, : len(known.farms)] * over_parts(plant.available)
    farms_mw = np.minimum(wanted_mw, most_mw)
    cut_off_mw = (wanted_mw - farms_mw).mean(1, keepdims=True)
    farms_mw += cut_off_mw * over_parts(most_mw - farms_mw)
    return (mw[:, None] * over_parts(units.summed(farms_mw))).reshape(leads * parts, -1)
