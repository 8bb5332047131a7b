"""Quantiles of sums of farms, from how their held-out errors moved together (an empirical copula)."""

from collections.abc import Callable
from functools import cache
from itertools import product
from statistics import NormalDist

import numpy as np
from jaxtyping import Float, Int, UInt8

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.models.quantiles import at, position, weights
from windahead.stored import Stored

_SAMPLES = 384
_REGIMES, _PATHS_IN_A_REGIME = 3, 120
_SMOOTHINGS = np.array([0, 0.4, 0.55, 0.7, 0.9, 1.2])
_NORMAL = np.array([NormalDist().inv_cdf((rank + 0.5) / 256) for rank in range(256)], np.float32)


class Dependence(Stored):
    """For past paths, where each outcome fell in its forecast distribution: from 0 (lowest) to 255 (highest).

    Farms fall calm together but dip from full power one by one, so paths are kept apart by regime: how windy the fleet
    was forecast to be. `edges` are the mean shares of capacity between regimes.
    """

    ranks: list[UInt8[np.ndarray, "lead path farm"]]
    edges: list[float]
    smoothing: float = 0.0  # of scenarios over leads: the deviation of a Gaussian, in steps

    @classmethod
    def fit(
        cls, mean: Float[np.ndarray, "lead path farm"], chance: np.ndarray, rng: np.random.Generator
    ) -> "Dependence":
        """From forecast means, and the range of probabilities that they gave to each outcome.

        A path takes one place within all its ties, since farms that are at zero together are as low as one another.
        """
        chance = chance[0] + rng.random((chance.shape[2], 1), np.float32) * (chance[1] - chance[0])
        reported = (~np.isnan(chance)).mean((0, 2))
        paths, level = np.flatnonzero(reported >= 0.5 * np.median(reported)), mean.mean((0, 2))
        regimes = np.array_split(
            paths[level[paths].argsort(kind="stable")], np.clip(len(paths) // _PATHS_IN_A_REGIME, 1, _REGIMES)
        )
        if np.ptp(level) < 0.05:  # a model such as climatology knows no regimes
            regimes = [paths]
        edges = [float(level[regime[0]]) + 1e-4 for regime in regimes[1:]]
        return cls(ranks=[_ranked(chance[:, regime], rng) for regime in regimes], edges=edges)

    def as_rough_as(
        self, change: float, mean: Float[np.ndarray, "lead origin farm"], knots: np.ndarray
    ) -> "Dependence":
        """With the smoothing at which scenarios of these forecasts move by `change` in a step, on average.

        Ranks jump about where a forecast is narrow. Carried to a wider one, they would give up to twice the real ramps.
        """
        regimes, slots, changes = self.regimes(mean), np.arange(mean.shape[-1]), []
        for smoothing in _SMOOTHINGS:
            trial = self.model_copy(update={"smoothing": smoothing})
            templates = np.stack([position(trial.template(regime, slots, 12)) for regime in range(len(self.ranks))], 1)
            changes.append(np.abs(np.diff(at(knots, templates[:, regimes]).clip(0, 1), axis=0)).mean())
        return self.model_copy(
            update={"smoothing": float(np.interp(-change, -np.minimum.accumulate(changes), _SMOOTHINGS))}
        )

    def regimes(self, mean: Float[np.ndarray, "lead origin farm"]) -> Int[np.ndarray, " origin"]:
        return np.searchsorted(self.edges, mean.mean((0, 2)))

    def template(
        self, regime: int, slots: Int[np.ndarray, " farm"], count: int
    ) -> Float[np.ndarray, "lead farm scenario"]:
        """The probability at which each of `count` scenarios takes each farm at each lead.

        Scenarios follow past paths; beyond their number, blends of two. At each farm and lead they spread evenly.
        """
        ranks, rng = self.ranks[regime], np.random.default_rng(0)
        paths = ranks.shape[1]
        first, second = np.resize(rng.permutation(paths), count)[:, None], rng.integers(paths, size=(count, 1))
        columns, other = _columns(slots, first, ranks), np.where(np.arange(count) < paths, 1e-3, 0.3)[:, None]
        scores = (_NORMAL[ranks[:, first, columns]] + other * _NORMAL[ranks[:, second, columns]]) / np.hypot(1, other)
        padded, kernel = (
            np.pad(scores, ((2, 2), (0, 0), (0, 0)), "edge"),
            np.exp(-0.5 * (np.arange(-2, 3) / max(self.smoothing, 0.1)) ** 2),
        )
        scores = np.sum([weight * padded[shift : shift + len(scores)] for shift, weight in enumerate(kernel)], 0)
        return (scores.swapaxes(1, 2).argsort(kind="stable").argsort() + 0.5) / count

    def sums(
        self, slots: Int[np.ndarray, " farm"], groups: list[np.ndarray], probabilities: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        """A function from knots in MW (lead, origin, farm, knot) and regimes to quantiles (lead, origin, group, level).

        A sample of a sum is linear in the knots, so all origins and leads of a band take one matrix product.
        """
        bands = lead_bands(len(self.ranks[0]))

        @cache
        def mixer(
            regime: int, band: int
        ) -> tuple[Float[np.ndarray, "farm knot sample"], Float[np.ndarray, "sample level"]]:
            pool = self.ranks[regime][bands == band].reshape(-1, self.ranks[0].shape[-1])
            rows = np.random.default_rng(band).permutation(len(pool))[:_SAMPLES, None]
            order, even = (
                pool[rows, _columns(slots, rows, pool)].argsort(0, kind="stable").argsort(0),
                (np.arange(len(rows)) + 0.5) / len(rows),
            )
            return weights(even).take(order.T, 0).swapaxes(1, 2).copy(), arrays.interpolation(probabilities, even).T

        def quantiles(knots: np.ndarray, regimes: np.ndarray) -> np.ndarray:
            result = np.empty((*knots.shape[:2], len(groups), len(probabilities)), np.float32)
            for regime, band in product(np.unique(regimes).tolist(), range(bands.max() + 1)):
                cells, (mix, pick) = np.ix_(bands == band, regimes == regime), mixer(regime, band)
                part = knots[cells].reshape(-1, *knots.shape[2:])
                sums = [
                    np.sort(part[:, farms].reshape(len(part), -1) @ mix[farms].reshape(-1, len(pick))) @ pick
                    if len(farms) > 1
                    else part[:, farms[0]] @ weights(probabilities).T
                    for farms in groups
                ]
                result[cells] = np.stack(sums, 1).reshape(len(cells[0]), -1, *result.shape[2:])
            return result

        return quantiles


def _columns(slots: np.ndarray, rows: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Each farm's own ranks; a farm that training never saw (-1) borrows another's in each row."""
    return np.where(slots < 0, (rows + np.arange(len(slots))) % ranks.shape[-1], slots)


def _ranked(
    chance: Float[np.ndarray, "lead path farm"], rng: np.random.Generator
) -> UInt8[np.ndarray, "lead path farm"]:
    """A gap takes the rank of another farm at that time."""
    ranks, bands = np.empty(chance.shape, np.uint8), lead_bands(len(chance))
    for band in range(bands.max() + 1):
        part = chance[bands == band].reshape(-1, chance.shape[-1])
        for _ in range(3):
            part = arrays.fill(part, part[:, rng.permutation(part.shape[1])])
        part = arrays.fill(part, rng.random((len(part), 1))) + 1e-4 * rng.random((len(part), 1))
        ranks[bands == band] = (part.argsort(0).argsort(0) * 256 // len(part)).reshape(-1, *ranks.shape[1:])
    return ranks
