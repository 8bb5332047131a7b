"""The farms' distributions from some origins, from which quantiles, scenarios and ramps are all drawn."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.fleet import Known


@dataclass(frozen=True)
class Outlook:
    """Shares of capacity. `mean` is what the meter should show, `possible` what the wind would allow."""

    known: Known
    mean: Float[np.ndarray, "lead origin farm"]
    possible: Float[np.ndarray, "lead origin farm"]
    limit: Float[np.ndarray, "lead origin farm"]
    regimes: Int[np.ndarray, " origin"]
    knots: Float[np.ndarray, "lead origin farm knot"]
