"""Forecasting with the networks, on NumPy."""

import numpy as np
from jaxtyping import Float

from windahead import parallel
from windahead.features.cohorts import NEW
from windahead.features.feature_set import Batch
from windahead.models.fleetnet.backend import Backend
from windahead.models.fleetnet.network import ROWS, Network

Outputs = Float[np.ndarray, "origin seat lead output"]  # the mean and then the knots, as shares of capacity


def mean_output(networks: list[Network], batch: Batch, cohort: int) -> Outputs:
    """The mean of the networks' outputs, a few origins at a time so that they stay in the processor's cache."""
    origins, seats, leads, _ = batch.ahead.shape
    is_familiar = np.array([cohort != NEW])
    parts = []
    for part in parallel.batches(origins, ROWS // (seats * leads)):
        some_origins = Batch(*(values[part] for values in batch))
        outputs = np.mean([network(some_origins, cohort, is_familiar, Backend()) for network in networks], 0)
        parts.append(outputs.transpose(3, 0, 2, 1))
    return np.concatenate(parts).clip(0, 1)
