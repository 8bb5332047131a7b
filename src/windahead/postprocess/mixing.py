"""States: ways in which a farm may depart from what the wind allows. A forecast is a mixture over them.

Stuck, down, derated, shut by a storm and iced all take this one form. Power is a share of capacity.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.models import quantiles
from windahead.models.quantiles import KNOTS, WITH_ENDS, Knots

ByFarm = Float[np.ndarray, "#lead #origin #farm"]

_NEGLIGIBLE = 0.002  # a probability below this is not mixed in


class State(NamedTuple):
    """While it holds, a farm gives `scale` times what it would have, kept from `floor` to `ceiling`.

    A farm that is down has a scale of 0, and a stuck meter has its value as both floor and ceiling.
    """

    kind: str
    probability: ByFarm  # that it holds
    scale: ByFarm | float = 1.0
    floor: ByFarm | float = 0.0
    ceiling: ByFarm | float = 1.0
    since: Int[np.ndarray, "origin farm"] | None = None  # where it already holds: when it began, in seconds since 1970


class Held(NamedTuple):
    """A state that was mixed into a forecast, as warnings need it."""

    kind: str
    probability: Float[np.ndarray, "lead origin farm"]
    at_stake: Float[np.ndarray, "lead origin farm"]  # how much lower the mean is if it holds; negative if higher
    since: Int[np.ndarray, "origin farm"] | None


def mixture(mean: ByFarm, knots: Knots, state: State) -> tuple[ByFarm, Knots, Held]:
    """The mean and the knots of farms that are in the state with its probability, and else as given."""
    probability = np.broadcast_to(state.probability, mean.shape).astype(np.float32)
    matters = probability > _NEGLIGIBLE
    at_stake = np.zeros_like(mean)
    held = Held(state.kind, probability * matters, at_stake, state.since)
    if not matters.any():
        return mean, knots, held

    scale, floor, ceiling = (
        np.broadcast_to(values, mean.shape)[matters] for values in (state.scale, state.floor, state.ceiling)
    )
    usual_knots = knots[matters]
    scaled_knots = usual_knots * scale[:, None]
    state_knots = scaled_knots.clip(floor[:, None], ceiling[:, None])
    state_mean = (mean[matters] * scale + quantiles.mean_of(state_knots - scaled_knots)).clip(floor, ceiling)
    state_mean = np.where(state_knots[:, 0] == ceiling, ceiling, state_mean)  # all of it is at the ceiling
    at_stake[matters] = mean[matters] - state_mean

    mixed_knots = knots.copy()
    mixed_knots[matters] = _mixed_knots(usual_knots, state_knots, probability[matters, None])
    return mean - held.probability * at_stake, mixed_knots, held


def _mixed_knots(
    usual: Float[np.ndarray, "row knot"], other: Float[np.ndarray, "row knot"], weight: Float[np.ndarray, "row 1"]
) -> Float[np.ndarray, "row knot"]:
    """The mixture's probability of lying below each knot of either part is worked out, and that line is inverted."""
    usual = np.pad(usual, ((0, 0), (1, 1)), "edge")
    other = np.pad(other, ((0, 0), (1, 1)), "edge")
    ends = WITH_ENDS.astype(np.float32)
    at_usual = (1 - weight) * ends + weight * arrays.along_line(usual, other, ends)
    at_other = (1 - weight) * arrays.along_line(other, usual, ends) + weight * ends
    values = np.sort(np.hstack([usual, other]))
    probabilities = np.sort(np.hstack([at_usual, at_other]))
    return arrays.along_line(np.broadcast_to(KNOTS, (len(values), len(KNOTS))), probabilities, values)
