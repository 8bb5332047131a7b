"""Two ways to part points into clusters: fuzzy c-means, and K-Means.

K-Means is scikit-learn's. Fuzzy c-means (Bezdek, 1981) is written here, because scikit-learn has none.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

Points = Float[np.ndarray, "point feature"]
Centres = Float[np.ndarray, "cluster feature"]

_STARTS = 6  # runs from different starting centres, of which the best is kept
_MOST_ITERATIONS = 200  # of one run
_LEAST_GAIN = 1e-6  # a run ends when its objective falls by no more than this fraction
_TIE_DECIMALS = 9  # runs whose objectives agree this far are tied, and the first wins
_TINY = 1e-12  # keeps a divisor above zero where points or centres coincide
_TINY_SQUARED_DISTANCE = 1e-18  # the same, for a point that lies on a centre


@dataclass(frozen=True)
class Partition:
    """Each point's memberships add up to 1."""

    memberships: Float[np.ndarray, "point cluster"]
    centres: Centres
    objectives: list[float]  # the scatter within clusters, after each iteration that is known

    @property
    def scatter(self) -> float:
        """The squared distances from points to centres, weighted by squared memberships and added up."""
        return self.objectives[-1]

    @property
    def xie_beni(self) -> float:
        """Scatter within clusters over the gap between the nearest two (Xie and Beni, 1991). Lower is better."""
        each_pair = np.triu_indices(len(self.centres), 1)
        smallest_gap = _squared_distances(self.centres, self.centres)[each_pair].min()
        return self.scatter / (len(self.memberships) * smallest_gap + _TINY)


def k_means(points: Points, count: int, rng: np.random.Generator) -> Partition:
    """K-Means with `count` clusters: each point belongs wholly to one. Some stay empty if too few points differ."""
    from sklearn.cluster import KMeans  # slow to import, and the default method does not need it
    from sklearn.exceptions import ConvergenceWarning

    runs = []
    for _ in range(_STARTS):
        start = _spread_start(points, count, rng)  # as for c-means, so that a seed means the same for both
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of those empty clusters
            found = KMeans(count, init=start, n_init=1, max_iter=_MOST_ITERATIONS, tol=0).fit(points)
        memberships = np.eye(count)[found.labels_]
        runs.append(Partition(memberships, found.cluster_centers_, [float(found.inertia_)]))
    return _least_scattered(runs)


def c_means(points: Points, count: int, rng: np.random.Generator) -> Partition:
    """Fuzzy c-means with `count` clusters and the exponent m = 2: the best of a few runs from well-spread starts."""
    runs = [_descend(points, _spread_start(points, count, rng)) for _ in range(_STARTS)]
    return _least_scattered(runs)


def _least_scattered(runs: list[Partition]) -> Partition:
    return min(runs, key=lambda run: round(run.scatter, _TIE_DECIMALS))


def _spread_start(points: Points, count: int, rng: np.random.Generator) -> Centres:
    """As in k-means++: the further a point is from the centres so far, the likelier it is to be the next."""
    chosen = [int(rng.integers(len(points)))]
    while len(chosen) < count:
        to_nearest = _squared_distances(points, points[chosen]).min(1) + _TINY
        chosen.append(rng.choice(len(points), p=to_nearest / to_nearest.sum()))
    return points[chosen]


def _descend(points: Points, centres: Centres) -> Partition:
    """Update the memberships and the centres in turn, until the objective settles."""
    objectives: list[float] = []
    distances = _squared_distances(points, centres)
    while len(objectives) < _MOST_ITERATIONS and not _has_settled(objectives):
        nearness = 1 / (distances + _TINY_SQUARED_DISTANCE)
        memberships = nearness / nearness.sum(1, keepdims=True)
        weights = memberships**2
        weighted_sums = weights.T @ points + _TINY * centres  # so that a centre without members stays where it is
        centres = weighted_sums / (weights.sum(0)[:, None] + _TINY)
        distances = _squared_distances(points, centres)
        objectives.append(float((weights * distances).sum()))
    return Partition(memberships, centres, objectives)


def _has_settled(objectives: list[float]) -> bool:
    if len(objectives) < 2:
        return False
    before, now = objectives[-2:]
    return before - now <= _LEAST_GAIN * now


def _squared_distances(points: Points, centres: Centres) -> Float[np.ndarray, "point cluster"]:
    return ((points[:, None] - centres) ** 2).sum(-1)
