"""The network's last part: from raw outputs to a mean and quantiles that cannot cross."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from windahead.models.fleetnet.backend import Backend, layer
from windahead.models.nn.weights import Tensor, positive
from windahead.models.quantiles import KNOTS, MEDIAN

# The raw outputs are logits: of keeping the last reading, of the median, of the mean's offset from the median, and
# then of the gaps between neighbouring knots.
_KEEP, _MEDIAN, _MEAN_OFFSET, _FIRST_GAP = range(4)
RAW_OUTPUTS = _FIRST_GAP + len(KNOTS) - 1

_GAP_SHIFT = 0.8  # an untrained network's gaps are then about 0.4, so that its knots span most of the range
_MEDIAN_SHIFT = 0.5  # and its median is near a usual capacity factor
_OVERSHOOT = 0.05  # the sigmoid is stretched past 0 and 1, so that a calm and full power can be reached


class PersistenceGate(NamedTuple):
    """How much of the forecast is the last reading. The network learns a correction to this first guess."""

    trust_in_nearness: float = 3.0  # logits; at the origin the reading is nearly all of the forecast
    distrust_of_staleness: float = 5.0  # logits; where it is missing, hardly any

    def __call__(self, learnt: Tensor, nearness: Tensor, staleness: Tensor, backend: Backend) -> Tensor:
        return backend.sigmoid(learnt + self.trust_in_nearness * nearness - self.distrust_of_staleness * staleness)


def _from_gaps() -> Float[np.ndarray, "raw logit"]:
    """The matrix from the raw outputs to the logits of (keep, mean, knots). Gaps add up outwards from the median."""
    matrix = np.zeros((RAW_OUTPUTS, 2 + len(KNOTS)), np.float32)
    to_keep, to_mean, to_knots = 0, 1, slice(2, None)
    matrix[_KEEP, to_keep] = 1
    matrix[_MEDIAN, to_mean] = 1
    matrix[_MEDIAN, to_knots] = 1
    matrix[_MEAN_OFFSET, to_mean] = 1
    gap = np.arange(len(KNOTS) - 1)[:, None]
    is_below_knot = gap < np.arange(len(KNOTS))
    is_below_median = gap < MEDIAN
    matrix[_FIRST_GAP:, to_knots] = is_below_knot.astype(int) - is_below_median
    return matrix


def mean_and_knots(
    raw: Float[Tensor, "seat raw lead*origin"],
    last_power: Float[Tensor, "seat origin"],
    staleness: Float[Tensor, "seat origin"],
    nearness: Float[Tensor, "lead origin"],
    backend: Backend,
) -> Float[Tensor, "seat output lead origin"]:
    """The mean, then the knots. Each is a mix of the last reading and a value that follows the weather."""
    is_gap = np.arange(RAW_OUTPUTS)[:, None] >= _FIRST_GAP
    raw = backend.xp.where(is_gap, positive(raw - _GAP_SHIFT), raw)
    logits = layer(_from_gaps(), raw, backend).reshape(len(raw), -1, *nearness.shape)
    keep_logit, value_logits = backend.xp.split(logits, [1], 1)

    keep = PersistenceGate()(keep_logit, nearness, staleness[:, None, None], backend)
    from_weather = backend.sigmoid(value_logits - _MEDIAN_SHIFT) * (1 + 2 * _OVERSHOOT) - _OVERSHOOT
    return from_weather + keep * (last_power[:, None, None] - from_weather)
