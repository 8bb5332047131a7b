"""Quantiles of sums of farms, from how their held-out errors moved together (an empirical copula)."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int, UInt8

from windahead import arrays
from windahead.forecasting.quantiles import weights
from windahead.forecasting.rehearsal import lead_bands
from windahead.stored import Stored

_SAMPLES = 384


class Dependence(Stored):
    """For past paths, where each outcome fell in its forecast distribution: from 0 (lowest) to 255 (highest)."""

    ranks: UInt8[np.ndarray, "lead path farm"]

    @classmethod
    def fit(cls, chance: Float[np.ndarray, "lead path farm"], rng: np.random.Generator) -> "Dependence":
        """Rank `chance`, the probabilities of the outcomes. A gap takes the rank of another farm at that time."""
        ranks, bands = np.empty(chance.shape, np.uint8), lead_bands(len(chance))
        reported = (~np.isnan(chance)).mean((0, 2))
        chance = chance[:, (paths := reported >= 0.5 * np.median(reported))]
        ranks = ranks[:, paths]
        for band in range(bands.max() + 1):
            part = chance[bands == band].reshape(-1, chance.shape[-1])
            for _ in range(3):
                part = arrays.fill(part, part[:, rng.permutation(part.shape[1])])
            part = arrays.fill(part, rng.random((len(part), 1))) + 1e-4 * rng.random((len(part), 1))
            ranks[bands == band] = (part.argsort(0).argsort(0) * 256 // len(part)).reshape(-1, *ranks.shape[1:])
        return cls(ranks=ranks)

    def sums(
        self, slots: Int[np.ndarray, " farm"], groups: list[np.ndarray], probabilities: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from knots in MW (lead, origin, farm, knot) to quantiles (lead, origin, group, level).

        A sample of a sum is linear in the knots, so all origins and leads take one matrix product for each band.
        `slots` places each farm among those trained on; a new farm (-1) borrows the ranks of others.
        """
        bands, mixers = lead_bands(len(self.ranks)), []
        for band in range(bands.max() + 1):
            pool = self.ranks[bands == band].reshape(-1, self.ranks.shape[-1])
            sample = np.arange(count := min(_SAMPLES, len(pool)))[:, None]
            columns = np.where(slots < 0, (sample + np.arange(len(slots))) % pool.shape[1], slots)
            rows = np.random.default_rng(band).permutation(len(pool))[sample]
            order = pool[rows, columns].argsort(0, kind="stable").argsort(0)
            mixers.append(weights((np.arange(count) + 0.5) / count).take(order.T, 0).swapaxes(1, 2).copy())
        picks = [arrays.interpolation(probabilities, (np.arange(m.shape[-1]) + 0.5) / m.shape[-1]).T for m in mixers]

        def quantiles(knots: np.ndarray) -> np.ndarray:
            result = np.empty((*knots.shape[:2], len(groups), len(probabilities)), np.float32)
            for index, farms in enumerate(groups):
                if len(farms) == 1:
                    result[:, :, index] = knots[:, :, farms[0]] @ weights(probabilities).T
                    continue
                for band, (mixer, pick) in enumerate(zip(mixers, picks, strict=True)):
                    part = knots[bands == band][:, :, farms]
                    mixer = mixer if len(farms) == len(mixer) else mixer[farms]
                    samples = part.reshape(-1, part[0, 0].size) @ mixer.reshape(-1, mixer.shape[-1])
                    result[bands == band, :, index] = (np.sort(samples) @ pick).reshape(*part.shape[:2], -1)
            return result

        return quantiles
