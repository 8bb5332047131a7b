"""Leads in bands, within which errors are alike enough to be pooled."""

import numpy as np
from jaxtyping import Int

_LAST_BAND_ENDS = 64  # steps; all later leads join that band: 11 hours at a step of 10 minutes


def lead_bands(horizon: int) -> Int[np.ndarray, " lead"]:
    """The band of each lead. Bands double (1, 2, 3-4, 5-8 and so on), since errors grow fast at first."""
    leads = np.arange(1, horizon + 1).clip(max=_LAST_BAND_ENDS)
    return np.ceil(np.log2(leads)).astype(int)
