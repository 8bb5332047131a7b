"""Scores of scenarios and of ramp warnings, beside independent draws from the same quantiles and climatology."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead import arrays
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.products import scenarios
from windahead.products.distributions import Distributions
from windahead.products.scenarios import Ramp
from windahead.products.units import Units

_PAIRS = 600
_DECILES = np.arange(1, 10)[:, None] / 10


def energy_score(paths: Float[np.ndarray, "cell scenario"], actual: Float[np.ndarray, " cell"]) -> float:
    """E|X - y| - E|X - X'| / 2 (Gneiting and Raftery, 2007), with distances as root mean squares over the cells."""
    apart = np.mean(
        [np.sqrt(((paths - np.roll(paths, by, 1)) ** 2).mean(0)) for by in range(1, min(4, paths.shape[1]))]
    )
    return float(np.sqrt(((paths - actual[:, None]) ** 2).mean(0)).mean() - apart / 2)


def variogram_score(
    paths: Float[np.ndarray, "cell scenario"], actual: np.ndarray, first: np.ndarray, second: np.ndarray
) -> float:
    """Of order ½ (Scheuerer and Hamill, 2015), as a mean over the given pairs of cells."""
    misses = np.sqrt(np.abs(actual[first] - actual[second])) - np.sqrt(np.abs(paths[first] - paths[second])).mean(1)
    return float(arrays.mean(misses**2, 0))


def _pairs(leads: int, farms: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Half are one farm at leads up to four apart, and half are two farms at one lead."""
    lead, farm, in_time = rng.integers(leads, size=_PAIRS), rng.integers(farms, size=_PAIRS), np.arange(_PAIRS) % 2
    other = (
        (lead + in_time * rng.integers(1, 5, _PAIRS)) % leads,
        (farm + (1 - in_time) * rng.integers(1, max(farms, 2), _PAIRS)) % farms,
    )
    return lead * farms + farm, other[0] * farms + other[1]


@dataclass
class JointTally:
    """One model's scores by origin."""

    name: str
    units: Units
    paths: list[tuple[int, str, str, float, float, float]] = field(default_factory=list)
    counts: dict[int, np.ndarray] = field(default_factory=dict)


class JointScores:
    """Gathers one model's scores origin by origin, so that no more than one origin's scenarios are ever held."""

    def __init__(self, model: Forecaster, fleet: Fleet, count: int, ramp: Ramp):
        self.name, self.fleet, self.ramp, self.units = model.name, fleet, ramp, model.units(fleet)
        rng, template = np.random.default_rng(model.seed), model.template(fleet, count)
        shuffled = rng.permuted(template(0), axis=-1)
        self.templates = {"scenarios": template, "independent": lambda regime: shuffled}
        self.pairs, self.usual = (
            _pairs(model.horizon, len(fleet.names), rng),
            _ramp_rates(fleet, self.units, ramp, model.until),
        )
        self.tally = JointTally(model.name, self.units)

    def add(self, distributions: Distributions) -> None:
        units, farms, starts = self.units, len(self.fleet.names), scenarios.starts(distributions, self.units)
        for index, origin in enumerate(distributions.known.origins.tolist()):
            times = origin + np.arange(len(distributions.mean) + 1) * self.fleet.step
            actual = units.actuals(self.fleet.actual_mw(times))[0] / units.capacity
            cells = actual[1:, :farms].ravel()
            if np.isnan(cells).all():
                continue
            for kind, template in self.templates.items():
                mw = scenarios.paths(distributions, index, template, units)
                shares = (mw[..., :farms] / units.farm_capacity).swapaxes(1, 2).reshape(len(cells), -1)
                miss = actual[1:, -1] - np.quantile(mw[..., -1] / units.capacity[-1], _DECILES[:, 0], 1)
                pinball = float(arrays.mean(miss * (_DECILES - (miss < 0)), (0, 1)))
                energy = energy_score(shares[~np.isnan(cells)], cells[~np.isnan(cells)])
                self.tally.paths.append(
                    (origin, self.name, kind, energy, variogram_score(shares, cells, *self.pairs), pinball)
                )
                if kind == "scenarios":
                    self.tally.counts[origin] = self._ramp_counts(
                        self.ramp.in_paths(starts[index], mw, units).mean(2), actual
                    )

    def _ramp_counts(
        self, chance: Float[np.ndarray, "2 lead unit"], actual: np.ndarray
    ) -> Float[np.ndarray, "count 2 unit"]:
        came, warned, there = self.ramp.events(actual), chance >= self.ramp.warn, ~np.isnan(actual[1:] + actual[:-1])
        terms = [
            np.ones_like(chance),
            (chance - came) ** 2,
            (self.usual[:, None] - came) ** 2,
            warned & came,
            ~warned & came,
            warned & ~came,
        ]
        return np.sum(terms, 2, where=there)


def _ramp_rates(fleet: Fleet, units: Units, ramp: Ramp, until: int) -> Float[np.ndarray, "2 unit"]:
    """Climatology: how often a step before `until` ended a rise, and a fall."""
    stamps = fleet.stamps(until)
    ends = stamps[:: 1 + len(stamps) * len(fleet.names) * ramp.steps // 10_000_000]
    actual = (
        units.actuals(fleet.actual_mw(ends - np.arange(ramp.steps, -1, -1)[:, None] * fleet.step, until))[0]
        / units.capacity
    )
    lowest, highest = np.fmin.reduce(actual[:-1]), np.fmax.reduce(actual[:-1])
    came = ramp.events(np.stack([lowest, actual[-1]]))[0, 0], ramp.events(np.stack([highest, actual[-1]]))[1, 0]
    return arrays.fill(arrays.mean(np.where(np.isnan(actual[-1] + actual[-2]), np.nan, came), 1), 0)


def joint_tables(gathered: list[JointTally]) -> dict[str, pl.DataFrame]:
    """`joint` has a row for each model and kind of draws, and `ramp_scores` one by model, level and direction."""
    names = ["origin", "model", "draws", "energy_score", "variogram_score", "total_pinball"]
    paths = pl.DataFrame([row for scores in gathered for row in sorted(scores.paths)], names, orient="row").fill_nan(
        None
    )
    rows = [
        (scores.name, level, direction, *counts[:, way, np.array(scores.units.levels) == level].sum(1).tolist())
        for scores in gathered
        if scores.counts
        for counts in [np.sum([scores.counts[origin] for origin in sorted(scores.counts)], 0)]
        for level in dict.fromkeys(scores.units.levels)
        for way, direction in enumerate(("rise", "fall"))
    ]
    names = ["model", "level", "direction", "n", "brier", "climatology_brier", "hits", "misses", "false_alarms"]
    ramps = pl.DataFrame(rows, names, orient="row").group_by(names[:3], maintain_order=True).sum()
    ramps = ramps.with_columns(pl.col(names[4:6]) / pl.col("n"), pl.col("n", *names[6:]).cast(pl.Int64)).fill_nan(None)
    return {"joint": paths.drop("origin").group_by("model", "draws", maintain_order=True).mean(), "ramp_scores": ramps}
