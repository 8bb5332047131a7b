"""Scores of scenarios, beside those of independent draws from the same quantiles.

A scenario is judged as a whole. Its `entry` axis runs over all leads and farms of one origin.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import arrays
from windahead.evaluation import ramp_scores
from windahead.fleet.fleet import Fleet
from windahead.forecasting.forecaster import Forecaster
from windahead.products import ramp_probability, scenarios
from windahead.products.distributions import Distributions
from windahead.products.scenarios import Ramp
from windahead.products.units import TOTAL, Units

_COMPARED_SCENARIOS = 3  # the energy score compares each scenario with this many others, not with all
_PAIRS = 600  # of entries, over which the variogram score is a mean
_MOST_LEADS_APART = 4  # in a pair of one farm
_DECILES = np.arange(1, 10) / 10


def energy_score(paths: Float[np.ndarray, "entry scenario"], actual: Float[np.ndarray, " entry"]) -> float:
    """E|X - y| - E|X - X'| / 2 (Gneiting and Raftery, 2007), with distances as root mean squares over the entries.

    Args:
        paths: The scenarios X.
        actual: The outcome y, in the same unit, without gaps.

    Returns:
        The score, in that unit. Lower is better.
    """
    shifts = range(1, min(_COMPARED_SCENARIOS + 1, paths.shape[1]))
    from_each_other = np.mean([_distances(paths, np.roll(paths, shift, axis=1)) for shift in shifts])
    from_actual = _distances(paths, actual[:, None]).mean()
    return float(from_actual - from_each_other / 2)


def _distances(paths: Float[np.ndarray, "entry scenario"], others: np.ndarray) -> Float[np.ndarray, " scenario"]:
    return np.sqrt(((paths - others) ** 2).mean(axis=0))


def variogram_score(
    paths: Float[np.ndarray, "entry scenario"],
    actual: Float[np.ndarray, " entry"],
    first: Int[np.ndarray, " pair"],
    second: Int[np.ndarray, " pair"],
) -> float:
    """The variogram score of order ½ (Scheuerer and Hamill, 2015).

    Args:
        paths: The scenarios.
        actual: The outcome, in the same unit. Pairs with a NaN are left out.
        first: One entry of each pair.
        second: The other.

    Returns:
        The mean over the pairs, in that unit. Lower is better.
    """
    actual_variation = np.sqrt(np.abs(actual[first] - actual[second]))
    expected_variation = np.sqrt(np.abs(paths[first] - paths[second])).mean(axis=1)
    return float(arrays.mean((actual_variation - expected_variation) ** 2, 0))


def _draw_pairs(
    leads: int, farms: int, rng: np.random.Generator
) -> tuple[Int[np.ndarray, " pair"], Int[np.ndarray, " pair"]]:
    """Pairs of entries. Half are one farm at two nearby leads, and half are two farms at one lead."""
    lead = rng.integers(leads, size=_PAIRS)
    farm = rng.integers(farms, size=_PAIRS)
    leads_apart = rng.integers(1, _MOST_LEADS_APART + 1, _PAIRS)
    farms_apart = rng.integers(1, max(farms, 2), _PAIRS)
    is_one_farm = np.arange(_PAIRS) % 2 == 1
    other_lead = np.where(is_one_farm, (lead + leads_apart) % leads, lead)
    other_farm = np.where(is_one_farm, farm, (farm + farms_apart) % farms)
    return lead * farms + farm, other_lead * farms + other_farm


def _decile_pinball(paths: Float[np.ndarray, "lead scenario"], actual: Float[np.ndarray, " lead"]) -> float:
    """The pinball loss of the scenarios' deciles, as a mean over deciles and leads."""
    miss = actual - np.quantile(paths, _DECILES, axis=1)
    weight = _DECILES[:, None] - (miss < 0)
    return float(arrays.mean(miss * weight, (0, 1)))


class _PathScores(NamedTuple):
    """The scores of one origin's paths. `draws` is "scenarios" or "independent"."""

    origin: int
    model: str
    draws: str
    energy_score: float
    variogram_score: float
    total_pinball: float


@dataclass
class JointTally:
    """One fit's scores by origin."""

    model: str
    units: Units
    paths: list[_PathScores] = field(default_factory=list)
    ramps: dict[int, ramp_scores.RampSums] = field(default_factory=dict)


class JointScores:
    """Gathers one fit's scores origin by origin, so that no more than one origin's scenarios are ever held."""

    def __init__(self, model: Forecaster, fleet: Fleet, count: int, ramp: Ramp):
        self.fleet = fleet
        self.ramp = ramp
        self.units = model.units(fleet)
        self.tally = JointTally(model.name, self.units)
        self.usual_rates = ramp_scores.usual_rates(fleet, self.units, ramp, model.until)

        rng = np.random.default_rng(model.seed)
        self.template = model.template(fleet, count)
        self.ramp_template = model.template(fleet, scenarios.ramp_count(model.horizon * len(fleet.names)))
        # Shuffling the scenarios at each lead and farm keeps the quantiles, and takes the dependence away.
        self.shuffled = rng.permuted(self.template(0), axis=-1)
        self.pairs = _draw_pairs(model.horizon, len(fleet.names), rng)

    def add(self, distributions: Distributions) -> None:
        """Score a batch of origins. Batches may come from several threads, in any order."""
        units = self.units
        starts_mw = scenarios.starts(distributions, units)
        offsets = np.arange(len(distributions.mean) + 1) * self.fleet.step  # the origin, then each lead
        for index, origin in enumerate(distributions.known.origins.tolist()):
            actual_mw, _ = units.actuals(self.fleet.actual_mw(origin + offsets))
            from_origin = actual_mw / units.capacity
            actual = from_origin[1:]
            if np.isnan(actual[:, : len(self.fleet.names)]).all():
                continue

            paths_mw = scenarios.paths(distributions, index, self.template, units)
            self.tally.paths.append(self._scores(origin, "scenarios", paths_mw, actual))

            # Ramps are scored as users get them, whatever the number of scenarios.
            paths_mw = scenarios.paths(distributions, index, self.ramp_template, units)
            lively = ramp_probability.liveliness(distributions.known.at(np.array([index])), paths_mw, units)
            probability = ramp_probability.probability(self.ramp.in_paths(starts_mw[index], paths_mw, units), lively)
            self.tally.ramps[origin] = ramp_scores.sums(self.ramp, probability, self.usual_rates, from_origin)

            paths_mw = scenarios.paths(distributions, index, lambda regime: self.shuffled, units)
            self.tally.paths.append(self._scores(origin, "independent", paths_mw, actual))

    def _scores(
        self,
        origin: int,
        draws: str,
        paths_mw: Float[np.ndarray, "lead scenario unit"],
        actual: Float[np.ndarray, "lead unit"],
    ) -> _PathScores:
        units = self.units
        farms = slice(len(self.fleet.names))
        total = units.levels.index(TOTAL)
        outcome = actual[:, farms].ravel()
        farm_paths = paths_mw[..., farms] / units.farm_capacity
        paths = farm_paths.swapaxes(1, 2).reshape(len(outcome), -1)
        measured = ~np.isnan(outcome)
        return _PathScores(
            origin=origin,
            model=self.tally.model,
            draws=draws,
            energy_score=energy_score(paths[measured], outcome[measured]),
            variogram_score=variogram_score(paths, outcome, *self.pairs),
            total_pinball=_decile_pinball(paths_mw[..., total] / units.capacity[total], actual[:, total]),
        )


def joint_tables(tallies: list[JointTally]) -> dict[str, pl.DataFrame]:
    """`joint` has a row for each model and kind of draws, and `ramp_scores` one by model, level and direction."""
    path_rows: list[_PathScores] = []
    ramp_rows: list[ramp_scores.RampRow] = []
    for tally in tallies:
        path_rows += sorted(tally.paths)
        ramp_rows += ramp_scores.rows(tally.model, tally.units, tally.ramps)
    by_origin = pl.DataFrame(map(tuple, path_rows), list(_PathScores._fields), orient="row").fill_nan(None)
    joint = by_origin.drop("origin").group_by("model", "draws", maintain_order=True).mean()
    return {"joint": joint, "ramp_scores": ramp_scores.table(ramp_rows)}
