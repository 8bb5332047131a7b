"""How the errors of farms and leads move together, as the out-of-fold forecasts showed it (an empirical copula).

A path is one past forecast of all farms and leads. Sums and scenarios put the ranks of such paths on today's
distributions, and so get the dependence of real errors.
"""

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from pydantic import Field, model_validator

from windahead import arrays
from windahead.features.leads import lead_bands
from windahead.features.shrinkage import shrink
from windahead.models import quantiles
from windahead.postprocess.tail_moves import TailMoves
from windahead.products.ranks import NORMAL_SCORE_OF_RANK, rank_columns, to_ranks
from windahead.products.sums import Moments, SumQuantiles
from windahead.stored import Stored

_LEAST_REPORTED = 0.5  # a path is kept if it has this share of the outcomes that the median path has
_MOST_REGIMES = 3
_FEWEST_PATHS_IN_A_REGIME = 120  # a short history gets fewer regimes
_LEAST_RANGE_OF_LOADS = 0.05  # a model whose loads vary less, such as climatology, knows no regimes
_EDGE_MARGIN = 1e-4  # of capacity; a load equal to a regime's lowest counts to the one below, however it is rounded

_WELL_REPORTED = 0.9  # a moment has many gaps under this share of the outcomes that the best tenth of moments have

# The samples of each sum. The work of a forecast grows in proportion, so a large fleet takes fewer.
_SAMPLES_TIMES_FARMS = 48_000
_SAMPLES = (384, 768)

# A farm's mean and that of its knots differ a little, mostly one way, which adds up in a sum of many farms.
_CENTRING = 0.3  # more gained in two public cases of six, and lost in one

# The weight of a second path in a scenario, beside 1 for the first.
_BLEND_TO_BREAK_TIES = 1e-3  # while each scenario has a first path of its own
_BLEND_TO_VARY = 0.3  # once first paths repeat

_SMOOTHINGS = np.array([0, 0.4, 0.55, 0.7, 0.9, 1.2, 1.7, 2.5])  # in steps; `as_rough_as` tries these, and interpolates
_TRIAL_SCENARIOS = 8  # of each forecast, for each smoothing that is tried
_MOST_TRIAL_PATHS = 128  # that those scenarios follow
_SMOOTHING_REACH = 5  # leads to either side
_ROUGHNESS_STRENGTH = 200  # a farm's changes in the trial that count as much as those of the whole fleet
_LEAST_SMOOTHING = 0.1  # stands for none, and avoids a division by zero


class Dependence(Stored):
    """Past paths, as the rank of each outcome in its forecast distribution.

    Farms fall calm together but dip from full power one by one, so paths are kept apart by regime: how windy the fleet
    was forecast to be.
    """

    ranks: list[UInt8[np.ndarray, "lead path farm"]] = Field(
        description="For each regime, from the calmest, the rank of each outcome from 0 (lowest) to 255 (highest)."
    )
    edges: list[float] = Field(description="The fleet's loads at which one regime ends and the next begins.")
    no_weather: list[Bool[np.ndarray, "lead path"]] = Field(
        description="For each regime, whether most farms had no forecast of the wind."
    )
    many_gaps: list[Bool[np.ndarray, "lead path"]] = Field(
        description="For each regime, whether unusually many outcomes were missing, and their ranks made up."
    )
    samples: int = Field(description="The most samples that the quantiles of a sum are taken from.")
    group_tails: TailMoves = Field(description="How far the tails of groups lie beyond those of their samples.")
    centring: float = Field(description="The share of the way that sums move from their samples' mean to their own.")
    follows_recent_errors: bool = Field(description="Whether groups are calibrated on their own recent errors.")
    smoothing: Float[np.ndarray, " farm"] = Field(
        description="Of each farm's scenarios over leads: the standard deviation of a Gaussian, in steps."
    )

    @model_validator(mode="after")
    def _parts_agree(self) -> "Dependence":
        """An edited file would else fail in the middle of a forecast."""
        moments = [ranks.shape[:2] for ranks in self.ranks]
        marked = [[marks.shape for marks in of_kind] for of_kind in (self.no_weather, self.many_gaps)]
        if marked != [moments, moments] or any(ranks.shape[2:] != self.smoothing.shape for ranks in self.ranks):
            raise ValueError("its parts are for different horizons or farms")
        return self

    @classmethod
    def fit(
        cls,
        mean: Float[np.ndarray, "lead path farm"],
        probability: Float[np.ndarray, "2 lead path farm"],
        rng: np.random.Generator,
        no_weather: Bool[np.ndarray, "lead path"] | bool = False,
    ) -> "Dependence":
        """Learn from out-of-fold forecasts.

        Args:
            mean: The forecasts' means, as shares of capacity.
            probability: What they gave to values just below each outcome, and just above; NaN without an outcome.
                The two differ at a tie, as when a calm was forecast and came.
            rng: Breaks the ties and fills the gaps.
            no_weather: Whether most farms had no forecast of the wind.
        """
        leads, _, farms = mean.shape
        within_ties = _place_within_ties(probability, rng)
        load = _fleet_load(mean)
        regimes = _split_by_load(_well_reported_paths(within_ties), load)
        edges = [float(load[paths[0]]) + _EDGE_MARGIN for paths in regimes[1:]]
        ranks = [to_ranks(within_ties[:, paths], rng) for paths in regimes]
        reported = (~np.isnan(within_ties)).mean(axis=-1)
        many_gaps = reported < _WELL_REPORTED * np.quantile(reported, 0.9)
        no_weather = np.broadcast_to(no_weather, many_gaps.shape)
        return cls(
            ranks=ranks,
            edges=edges,
            no_weather=[no_weather[:, paths] for paths in regimes],
            many_gaps=[many_gaps[:, paths] for paths in regimes],
            samples=int(np.clip(_SAMPLES_TIMES_FARMS // farms, *_SAMPLES)),
            group_tails=TailMoves.usual(lead_bands(leads)),
            centring=_CENTRING,
            follows_recent_errors=True,
            smoothing=np.zeros(farms),
        )

    def as_rough_as(
        self,
        real: Float[np.ndarray, "lead path farm"],
        mean: Float[np.ndarray, "lead origin farm"],
        knots: Float[np.ndarray, "lead origin farm knot"],
        outcome: Float[np.ndarray, "lead origin farm"],
    ) -> "Dependence":
        """A copy with the smoothing at which each farm's scenarios move as much from step to step as its power does.

        Ranks jump about where a forecast is narrow. Carried to a wider one, they would give up to twice the real ramps.
        Changes are squared, since it is the large ones that make ramps. Power is a share of capacity.

        Args:
            real: Paths of real power, with gaps.
            mean: The means of some forecasts to try it on.
            knots: Their knots.
            outcome: Their outcomes. A forecast counts only where it has one, so that an unbuilt farm does not.
        """
        counts = ~np.isnan(np.diff(outcome, axis=0))
        if not counts.any():  # as with a horizon of one step
            return self
        count_by_farm = counts.sum(axis=(0, 1))

        def drawn_to_fleet(by_farm: Float[np.ndarray, " farm"]) -> Float[np.ndarray, " farm"]:
            totals = arrays.fill(by_farm, 0) * count_by_farm
            return shrink(totals, count_by_farm, towards=totals.sum() / counts.sum(), strength=_ROUGHNESS_STRENGTH)

        wanted = drawn_to_fleet(arrays.mean(np.diff(real, axis=0) ** 2, (0, 1)))
        regimes = self.regimes(mean)
        reached = []
        for smoothing in _SMOOTHINGS:
            squares = self._smoothed_by(np.full_like(self.smoothing, smoothing))._squared_changes(knots, regimes)
            reached.append(drawn_to_fleet(arrays.mean(np.where(counts, squares, np.nan), (0, 1))))
        falling = np.minimum.accumulate(reached).T
        # Negated, since `interp` needs rising values.
        by_farm = [np.interp(-one, -tried, _SMOOTHINGS) for one, tried in zip(wanted, falling, strict=True)]
        return self._smoothed_by(np.array(by_farm))

    def _smoothed_by(self, smoothing: Float[np.ndarray, " farm"]) -> "Dependence":
        return self.model_copy(update={"smoothing": smoothing})

    def _squared_changes(
        self, knots: Float[np.ndarray, "lead origin farm knot"], regimes: Int[np.ndarray, " origin"]
    ) -> Float[np.ndarray, "lead-1 origin farm"]:
        """The mean square of the change in each step, in scenarios of these forecasts."""
        _, origins, farms, _ = knots.shape
        pool = min(origins * _TRIAL_SCENARIOS, _MOST_TRIAL_PATHS)
        templates = [self.template(regime, np.arange(farms), pool) for regime in range(len(self.ranks))]
        by_regime = np.stack([quantiles.position_with_extremes(template) for template in templates], axis=1)
        # Each origin takes its own few scenarios, so that no one past path decides.
        chosen = np.arange(origins * _TRIAL_SCENARIOS).reshape(origins, -1) % pool
        positions = by_regime[:, regimes[:, None], :, chosen].transpose(2, 0, 3, 1)
        shares = quantiles.along(np.pad(knots, [(0, 0)] * 3 + [(1, 1)], "edge"), positions)
        return (np.diff(shares, axis=0) ** 2).mean(axis=-1)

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
        scores = _smooth_over_leads(scores, np.where(slots < 0, np.median(self.smoothing), self.smoothing[slots]))
        places = scores.swapaxes(1, 2).argsort(kind="stable").argsort()
        return (places + 0.5) / count

    def sums(
        self,
        slots: Int[np.ndarray, " farm"],
        groups: list[Int[np.ndarray, " member"]],
        probabilities: Float[np.ndarray, " probability"],
        keep_weights: bool = True,
    ) -> SumQuantiles:
        """What turns the farms' knots into the quantiles of groups.

        Args:
            slots: Each farm's position among the farms of training, or -1 for a new farm.
            groups: The farms of each group.
            probabilities: Of the quantiles that are wanted.
            keep_weights: False saves memory, and makes every call as slow as the first.
        """
        moments = [Moments(*of_regime) for of_regime in zip(self.ranks, self.no_weather, self.many_gaps, strict=True)]
        return SumQuantiles(moments, self.samples, slots, groups, probabilities, keep_weights)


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
    first = NORMAL_SCORE_OF_RANK[ranks[:, first_path, columns]]
    second = NORMAL_SCORE_OF_RANK[ranks[:, second_path, columns]]
    blend = np.where(np.arange(count) < paths, _BLEND_TO_BREAK_TIES, _BLEND_TO_VARY)[:, None]
    return (first + blend * second) / np.hypot(1, blend)  # the divisor restores a variance of 1


def _smooth_over_leads(
    scores: Float[np.ndarray, "lead scenario farm"], smoothing: Float[np.ndarray, " farm"]
) -> Float[np.ndarray, "lead scenario farm"]:
    """A Gaussian filter. Its weights need not add up to 1, since only the order of the scenarios is used."""
    distances = np.arange(-_SMOOTHING_REACH, _SMOOTHING_REACH + 1)
    kernel = np.exp(-0.5 * (distances[:, None] / smoothing.clip(_LEAST_SMOOTHING)) ** 2).astype(np.float32)
    padded = np.pad(scores, ((_SMOOTHING_REACH, _SMOOTHING_REACH), (0, 0), (0, 0)), "edge")
    smoothed = np.zeros(scores.shape, np.float32)
    for shift, weight in enumerate(kernel):
        smoothed += weight * padded[shift : shift + len(scores)]
    return smoothed
