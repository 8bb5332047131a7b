"""How far out the rare quantiles lie, as past errors show it. It serves farms and groups alike.

A model learns its q1 from few examples, and from none of an outage that begins. So the outer knots are moved outwards
as far as lowers their pinball loss out of fold, and the extremes, q0.1 and q99.9, are placed beyond them likewise.
Power is a share of capacity.
"""

from typing import Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead.features.shrinkage import shrink
from windahead.models.quantiles import EXTREMES, KNOTS
from windahead.postprocess.recent_errors import LOADS, load_weights
from windahead.stored import Stored

Bands = Int[np.ndarray, " lead"]
ByLead = Float[np.ndarray, "lead *any knot"]

OUTER = np.array([0, 1, -2, -1])  # the places of q1, q4, q96 and q99 among the knots
_OUTERMOST = np.array([0, -1])

_TRIED_MOVES = np.concatenate([[0], np.geomspace(0.005, 2.5, 24)]).astype(np.float32)
_MOST_ROWS = 12_000  # of a band; about a dozen of them lie beyond each extreme
_NEXT_BAND = 0.1  # the weight of the errors in a neighbouring band of leads
_OTHER_LOADS = 0.05  # and of those at all loads, which decide where a load has none of its own
_COST_OF_MOVING = 0.02  # a move of 1 must lower the loss by this share, so that of equal moves the least wins
_LEAST_LOSS = 1e-9  # keeps forecasts that were never wrong from being divided by zero

# Forecasts that count as much as the belief that the outer knots are right. It is strong, since stand-ins err more
# than their model, and recent errors move the knots too.
_OUTER_STRENGTH = 6000

_USUAL_REACH = (0.2, 0.15)  # of q0.1 and of q99.9: about the middle of what eight public fleets give
_REACH_STRENGTH = 1000  # forecasts that count as much as the usual reach; one of them is expected beyond each extreme


class TailMoves(Stored):
    """Distances outwards, in units of the square root of the width from q1 to q99.

    So a narrow forecast moves further for its width than a wide one does, and a certain one stays as it is.
    """

    outer: Float[np.ndarray, "band load 4"] = Field(
        description="How far q1, q4, q96 and q99 move outwards, by band of leads and at four loads."
    )
    reach: Float[np.ndarray, "band load 2"] = Field(description="How far q0.1 then lies below q1, and q99.9 above q99.")

    @classmethod
    def usual(cls, bands: Bands) -> Self:
        """Without errors to learn from, the knots stay and the extremes lie where they do in most fleets."""
        shape = (bands.max() + 1, len(LOADS))
        return cls(outer=np.zeros((*shape, len(OUTER)), np.float32), reach=np.full((*shape, 2), _USUAL_REACH, "f4"))

    @classmethod
    def fit(cls, knots: ByLead, outcome: Float[np.ndarray, "lead *any"], bands: Bands) -> Self:
        """Learn from forecasts and their outcomes, which are NaN where they are not to count."""
        samples = [_sample(knots[bands == band], outcome[bands == band]) for band in range(bands.max() + 1)]
        usual = cls.usual(bands)

        # The leads of a band err together, so they count as one.
        counts = np.array([np.count_nonzero(~np.isnan(outcome[bands == band])) for band in range(len(samples))])
        counts = (counts / np.bincount(bands)).clip(max=_MOST_ROWS)[:, None, None]
        outer = _best_moves(samples, OUTER, KNOTS[OUTER])
        outer = shrink(outer * counts, counts, towards=0, strength=_OUTER_STRENGTH).astype(np.float32)

        learnt = cls(outer=outer, reach=usual.reach)
        widened = []
        for band, (band_knots, band_outcome) in enumerate(samples):
            (moved,) = learnt.widened(band_knots[None], np.array([band]))
            widened.append((moved, band_outcome))
        reach = _best_moves(widened, _OUTERMOST, EXTREMES)
        reach = shrink(reach * counts, counts, towards=usual.reach, strength=_REACH_STRENGTH)
        return cls(outer=outer, reach=reach.astype(np.float32))

    def widened(self, knots: ByLead, bands: Bands) -> ByLead:
        """The knots with the outer four moved."""
        moved = knots.copy()
        moved[..., OUTER] = _moved(knots, OUTER, self.outer[bands])
        moved[..., 0] = np.minimum(moved[..., 0], moved[..., 1])
        moved[..., -1] = np.maximum(moved[..., -1], moved[..., -2])
        return moved

    def with_extremes(self, knots: ByLead, bands: Bands) -> Float[np.ndarray, "lead *any knot+2"]:
        """The knots, with q0.1 before them and q99.9 after."""
        lowest, highest = np.split(_moved(knots, _OUTERMOST, self.reach[bands]), 2, -1)
        return np.concatenate([lowest, knots, highest], -1)


def _moved(
    knots: ByLead, places: Int[np.ndarray, " place"], moves: Float[np.ndarray, "lead load place"]
) -> Float[np.ndarray, "lead *any place"]:
    """The knots at `places`, moved outwards."""
    rows = knots.reshape(len(knots), -1, len(KNOTS))
    at_own_load = load_weights(_load(rows)) @ moves
    moved = rows[..., places] + _outwards(places) * _unit(rows)[..., None] * at_own_load
    return moved.clip(0, 1).reshape(*knots.shape[:-1], len(places))


def _load(knots: Float[np.ndarray, "*any knot"]) -> Float[np.ndarray, "*any"]:
    """The mean of the deciles, which no move changes."""
    return knots[..., 2:-2].mean(-1)


def _unit(knots: Float[np.ndarray, "*any knot"]) -> Float[np.ndarray, "*any"]:
    return np.sqrt((knots[..., -1] - knots[..., 0]).clip(0))


def _outwards(places: Int[np.ndarray, " place"]) -> Float[np.ndarray, " place"]:
    """Down for the knots that are counted from the first, and up for those counted from the last."""
    return np.where(places < 0, np.float32(1), np.float32(-1))


_Sample = tuple[Float[np.ndarray, "row knot"], Float[np.ndarray, " row"]]  # forecasts, and their outcomes


def _sample(knots: ByLead, outcome: Float[np.ndarray, "lead *any"]) -> _Sample:
    usable = np.flatnonzero(~np.isnan(outcome))
    if len(usable) > _MOST_ROWS:
        usable = np.random.default_rng(0).choice(usable, _MOST_ROWS, replace=False)
    return knots.reshape(-1, len(KNOTS))[usable], outcome.ravel()[usable]


def _best_moves(
    by_band: list[_Sample], places: Int[np.ndarray, " place"], probabilities: Float[np.ndarray, " place"]
) -> Float[np.ndarray, "band load place"]:
    """The moves that make the knots at `places` the best quantiles for `probabilities`."""
    losses = np.array([_losses(sample, places, probabilities) for sample in by_band])
    bands = np.arange(len(by_band))
    nearness = _NEXT_BAND ** np.abs(bands[:, None] - bands)
    with_neighbours = np.tensordot(nearness, losses, 1)
    with_other_loads = with_neighbours + _OTHER_LOADS * with_neighbours.sum(1, keepdims=True)
    cost = _COST_OF_MOVING * _TRIED_MOVES**2
    return _TRIED_MOVES[(with_other_loads + cost).argmin(-1)]


def _losses(
    sample: _Sample, places: Int[np.ndarray, " place"], probabilities: Float[np.ndarray, " place"]
) -> Float[np.ndarray, "load place move"]:
    """The pinball loss after each move, as a share of the least loss that one move gives over all loads."""
    knots, outcome = sample
    distances = _unit(knots)[:, None, None] * _outwards(places)[:, None] * _TRIED_MOVES
    tried = (knots[:, places, None] + distances).clip(0, 1)
    miss = outcome[:, None, None] - tried
    loss = miss * (probabilities[:, None].astype(np.float32) - (miss < 0))
    by_load = np.tensordot(load_weights(_load(knots)).T, loss, 1)
    return by_load / (by_load.sum(0).min(-1, keepdims=True) + _LEAST_LOSS)
