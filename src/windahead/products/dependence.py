"""How the errors of farms and leads move together, as the out-of-fold forecasts showed it (an empirical copula).

A path is one past forecast of all farms and leads. Sums and scenarios put the ranks of such paths on today's
distributions, and so get the dependence of real errors.
"""

from statistics import NormalDist

import numpy as np
from jaxtyping import Float, Int, UInt8
from pydantic import Field

from windahead.models import quantiles
from windahead.products.ranks import RANKS, even_probabilities, rank_columns, to_ranks
from windahead.products.sums import SumQuantiles
from windahead.stored import Stored

_LEAST_REPORTED = 0.5  # a path is kept if it has this share of the outcomes that the median path has
_MOST_REGIMES = 3
_FEWEST_PATHS_IN_A_REGIME = 120  # a short history gets fewer regimes
_LEAST_RANGE_OF_LOADS = 0.05  # a model whose loads vary less, such as climatology, knows no regimes
_EDGE_MARGIN = 1e-4  # of capacity; a load equal to a regime's lowest counts to the one below, however it is rounded

# The weight of a second path in a scenario, beside 1 for the first.
_BLEND_TO_BREAK_TIES = 1e-3  # while each scenario has a first path of its own
_BLEND_TO_VARY = 0.3  # once first paths repeat

_SMOOTHINGS = np.array([0, 0.4, 0.55, 0.7, 0.9, 1.2])  # in steps; `as_rough_as` tries these, and interpolates
_TRIAL_SCENARIOS = 12  # drawn for each smoothing that is tried
_SMOOTHING_REACH = 2  # leads to either side
_LEAST_SMOOTHING = 0.1  # stands for none, and avoids a division by zero

_NORMAL_SCORE_OF_RANK = np.array([NormalDist().inv_cdf(middle) for middle in even_probabilities(RANKS)], np.float32)


class Dependence(Stored):
    """Past paths, as the rank of each outcome in its forecast distribution.

    Farms fall calm together but dip from full power one by one, so paths are kept apart by regime: how windy the fleet
    was forecast to be.
    """

    ranks: list[UInt8[np.ndarray, "lead path farm"]] = Field(
        description="For each regime, from the calmest, the rank of each outcome from 0 (lowest) to 255 (highest)."
    )
    edges: list[float] = Field(description="The fleet's loads at which one regime ends and the next begins.")
    smoothing: float = Field(
        default=0.0, description="Of scenarios over leads: the standard deviation of a Gaussian, in steps."
    )

    @classmethod
    def fit(
        cls,
        mean: Float[np.ndarray, "lead path farm"],
        probability: Float[np.ndarray, "2 lead path farm"],
        rng: np.random.Generator,
    ) -> "Dependence":
        """Learn from out-of-fold forecasts.

        Args:
            mean: The forecasts' means, as shares of capacity.
            probability: What they gave to values just below each outcome, and just above; NaN without an outcome.
                The two differ at a tie, as when a calm was forecast and came.
            rng: Breaks the ties and fills the gaps.
        """
        within_ties = _place_within_ties(probability, rng)
        load = _fleet_load(mean)
        regimes = _split_by_load(_well_reported_paths(within_ties), load)
        edges = [float(load[paths[0]]) + _EDGE_MARGIN for paths in regimes[1:]]
        ranks = [to_ranks(within_ties[:, paths], rng) for paths in regimes]
        return cls(ranks=ranks, edges=edges)

    def as_rough_as(
        self,
        change: float,
        mean: Float[np.ndarray, "lead origin farm"],
        knots: Float[np.ndarray, "lead origin farm knot"],
    ) -> "Dependence":
        """A copy with the smoothing at which scenarios move as much from step to step as real power does.

        Ranks jump about where a forecast is narrow. Carried to a wider one, they would give up to twice the real ramps.

        Args:
            change: The mean size of a farm's real change in one step, as a share of capacity.
            mean: The means of some forecasts to try it on, as shares of capacity.
            knots: Their knots.
        """
        regimes = self.regimes(mean)
        changes = [self._smoothed_by(smoothing)._mean_change(knots, regimes) for smoothing in _SMOOTHINGS]
        falling = np.minimum.accumulate(changes)
        smoothing = np.interp(-change, -falling, _SMOOTHINGS)  # negated, since `interp` needs rising values
        return self._smoothed_by(float(smoothing))

    def _smoothed_by(self, smoothing: float) -> "Dependence":
        return self.model_copy(update={"smoothing": smoothing})

    def _mean_change(
        self, knots: Float[np.ndarray, "lead origin farm knot"], regimes: Int[np.ndarray, " origin"]
    ) -> np.floating:
        """The mean size of the change in one step in scenarios of these forecasts, as a share of capacity."""
        _, _, farms, _ = knots.shape
        templates = [self.template(regime, np.arange(farms), _TRIAL_SCENARIOS) for regime in range(len(self.ranks))]
        by_regime = np.stack([quantiles.position(template) for template in templates], axis=1)
        shares = quantiles.at(knots, by_regime[:, regimes]).clip(0, 1)
        return np.abs(np.diff(shares, axis=0)).mean()

    def regimes(self, mean: Float[np.ndarray, "lead origin farm"]) -> Int[np.ndarray, " origin"]:
        """The regime of the forecast from each origin, given its means as shares of capacity."""
        return np.searchsorted(self.edges, _fleet_load(mean))

    def template(
        self, regime: int, slots: Int[np.ndarray, " farm"], count: int
    ) -> Float[np.ndarray, "lead farm scenario"]:
        """The probability at which each of `count` scenarios takes each farm at each lead.

        At each farm and lead the scenarios spread evenly from 0 to 1. The past paths only decide their order.

        Args:
            regime: Whose paths to follow.
            slots: Each farm's position among the farms of training, or -1 for a new farm.
            count: The number of scenarios.
        """
        scores = _scenario_scores(self.ranks[regime], slots, count)
        scores = _smooth_over_leads(scores, self.smoothing)
        places = scores.swapaxes(1, 2).argsort(kind="stable").argsort()
        return (places + 0.5) / count

    def sums(
        self,
        slots: Int[np.ndarray, " farm"],
        groups: list[Int[np.ndarray, " member"]],
        probabilities: Float[np.ndarray, " probability"],
    ) -> SumQuantiles:
        """What turns the farms' knots into the quantiles of groups.

        Args:
            slots: Each farm's position among the farms of training, or -1 for a new farm.
            groups: The farms of each group.
            probabilities: Of the quantiles that are wanted.
        """
        return SumQuantiles(self.ranks, slots, groups, probabilities)


def _fleet_load(mean: Float[np.ndarray, "lead forecast farm"]) -> Float[np.ndarray, " forecast"]:
    """How windy each forecast is: its mean over all leads and farms."""
    return mean.mean(axis=(0, 2))


def _place_within_ties(
    probability: Float[np.ndarray, "2 lead path farm"], rng: np.random.Generator
) -> Float[np.ndarray, "lead path farm"]:
    """A path takes one place within all its ties, since farms that are at zero together are as low as one another."""
    below, above = probability
    _, paths, _ = below.shape
    place = rng.random((paths, 1), np.float32)
    return below + place * (above - below)


def _well_reported_paths(probability: Float[np.ndarray, "lead path farm"]) -> Int[np.ndarray, " kept"]:
    reported = (~np.isnan(probability)).mean(axis=(0, 2))
    return np.flatnonzero(reported >= _LEAST_REPORTED * np.median(reported))


def _split_by_load(paths: Int[np.ndarray, " kept"], load: Float[np.ndarray, " path"]) -> list[np.ndarray]:
    """The paths of each regime. Regimes are of equal size, and the calmest comes first."""
    if np.ptp(load) < _LEAST_RANGE_OF_LOADS:
        return [paths]
    regimes = np.clip(len(paths) // _FEWEST_PATHS_IN_A_REGIME, 1, _MOST_REGIMES)
    from_calm_to_windy = paths[load[paths].argsort(kind="stable")]
    return np.array_split(from_calm_to_windy, regimes)


def _scenario_scores(
    ranks: UInt8[np.ndarray, "lead path trained_farm"], slots: Int[np.ndarray, " farm"], count: int
) -> Float[np.ndarray, "lead scenario farm"]:
    """Standard normal scores. Each scenario follows a past path; beyond the number of paths, a blend of two."""
    _, paths, trained_farms = ranks.shape
    rng = np.random.default_rng(0)  # so that a forecast always gives the same scenarios
    first_path = np.resize(rng.permutation(paths), count)[:, None]
    second_path = rng.integers(paths, size=(count, 1))
    columns = rank_columns(slots, first_path, trained_farms)
    first = _NORMAL_SCORE_OF_RANK[ranks[:, first_path, columns]]
    second = _NORMAL_SCORE_OF_RANK[ranks[:, second_path, columns]]
    blend = np.where(np.arange(count) < paths, _BLEND_TO_BREAK_TIES, _BLEND_TO_VARY)[:, None]
    return (first + blend * second) / np.hypot(1, blend)  # the divisor restores a variance of 1


def _smooth_over_leads(
    scores: Float[np.ndarray, "lead scenario farm"], smoothing: float
) -> Float[np.ndarray, "lead scenario farm"]:
    """A Gaussian filter. Its weights need not add up to 1, since only the order of the scenarios is used."""
    distances = np.arange(-_SMOOTHING_REACH, _SMOOTHING_REACH + 1)
    kernel = np.exp(-0.5 * (distances / max(smoothing, _LEAST_SMOOTHING)) ** 2)
    padded = np.pad(scores, ((_SMOOTHING_REACH, _SMOOTHING_REACH), (0, 0), (0, 0)), "edge")
    shifted = [weight * padded[shift : shift + len(scores)] for shift, weight in enumerate(kernel)]
    return np.sum(shifted, axis=0)
