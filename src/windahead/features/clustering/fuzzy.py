"""Fuzzy c-means (Bezdek, 1981) with the exponent m = 2, and K-Means as its hard limit."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

_STARTS, _ITERATIONS = 6, 200


@dataclass(frozen=True)
class Partition:
    memberships: Float[np.ndarray, "point cluster"]
    centres: Float[np.ndarray, "cluster feature"]
    objectives: list[float]  # after each iteration

    @property
    def xie_beni(self) -> float:
        """Scatter within clusters over the gap between the nearest two (Xie and Beni, 1991). Lower is better."""
        gaps = _squared_distances(self.centres, self.centres)[np.triu_indices(len(self.centres), 1)]
        return self.objectives[-1] / (len(self.memberships) * gaps.min() + 1e-12)


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> Float[np.ndarray, "point cluster"]:
    return ((points[:, None] - centres) ** 2).sum(-1)


def c_means(
    points: Float[np.ndarray, "point feature"], count: int, rng: np.random.Generator, hard: bool = False
) -> Partition:
    """The best of a few runs from well-spread starts."""
    runs = [_descend(points, _spread_start(points, count, rng), hard) for _ in range(_STARTS)]
    return min(runs, key=lambda run: round(run.objectives[-1], 9))


def _spread_start(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    chosen = [int(rng.integers(len(points)))]
    while len(chosen) < count:
        distance = _squared_distances(points, points[chosen]).min(1) + 1e-12
        chosen.append(rng.choice(len(points), p=distance / distance.sum()))
    return points[chosen]


def _descend(points: np.ndarray, centres: np.ndarray, hard: bool) -> Partition:
    objectives, distances = [], _squared_distances(points, centres)
    for _ in range(_ITERATIONS):
        nearness = np.eye(len(centres))[distances.argmin(1)] if hard else 1 / (distances + 1e-18)
        memberships = nearness / nearness.sum(1, keepdims=True)
        weights = memberships**2
        centres = (weights.T @ points + 1e-12 * centres) / (weights.sum(0)[:, None] + 1e-12)
        distances = _squared_distances(points, centres)
        objectives.append(float((weights * distances).sum()))
        if len(objectives) > 1 and objectives[-2] - objectives[-1] <= 1e-6 * objectives[-1]:
            break
    return Partition(memberships, centres, objectives)
