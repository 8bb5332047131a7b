"""What a farm should be reading, by everything but its own meter, and how far it usually strays from that.

The witnesses are the measured wind, the forecast wind and the farm's neighbours. Power is a part of the farm's peak,
which is its highest potential in training.
"""

from typing import Self

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays, parallel, physics
from windahead.clock import DAY, HOUR
from windahead.features.shrinkage import shrink
from windahead.fleet.fleet import Known
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

ZERO = 0.008  # of the peak; a stopped farm's meter may show this much
EDGES = np.array([ZERO, *np.linspace(0.05, 1, 20)], np.float32)  # at which the spread of readings is kept
_CLASS_EDGES = np.array([0.04, 0.1, 0.2, 0.35, 0.55, 0.75], np.float32)  # of expected power
CLASSES = len(_CLASS_EDGES) + 2  # the last is for a time without any witness
CLASS_POWER = np.array([0.02, 0.07, 0.15, 0.27, 0.45, 0.65, 0.87, 0.33], np.float32)  # what is typical of each class
_POINTS = np.linspace(0, 1, 26)  # of a witness's curve
_FULL_SCALE_SPEED = 25.0  # m/s, at the last of those points
_STORM_MARGIN = 4.0  # m/s; from this far below the cut-out, a farm may rightly read anything
_NEIGHBOURS = 4
_LOWEST_PEAK = 0.02  # of capacity; a farm that never made more has taught nothing about itself
_MOST_STAMPS, _MOST_READINGS, _FEWEST_STAMPS = 4000, 1_000_000, 600  # in the sample that it learns from
_USUAL_PEAK, _PEAK_SHOWS_IN = 0.9, 20 * DAY  # a shorter history may have had no strong wind, so its peak is raised
_CURVE_STRENGTH, _SPREAD_STRENGTH = 2.0, 10.0  # readings' worth of belief in the usual curve and spread
_LEAST_ERROR = 0.003  # a mean square, so that no witness is trusted without bound
_LAST_DAY = np.arange(0, 25, 4) * HOUR  # a farm that read zero at all these lags was down, and is not learnt from

# How often a working farm reads zero in each class, on the high side of what the public fleets show.
_USUAL_ZEROS = np.array([0.6, 0.3, 0.12, 0.05, 0.02, 0.01, 0.01, 0.25], np.float32)
_USUAL_WEIGHTS = np.array([4, 1, 1], np.float32)  # a measured wind errs about half as much as the other witnesses

ByLag = Float[np.ndarray, "lag origin farm"]


class Expectation(Stored):
    """Each array has a row for each farm that training saw, and a last one for any other farm."""

    farms: list[str] = Field(description="The farms that training saw.")
    peaks: Float[np.ndarray, " farm"] = Field(description="Each one's highest potential in training, as a share.")
    is_learnt: list[bool] = Field(description="Whether each one's curves and spread are from its own readings.")
    neighbours: Int[np.ndarray, "farm neighbour"] = Field(description="The positions of the farms most like each.")
    likeness: Float[np.ndarray, "farm neighbour"] = Field(description="The weight of each of those.")
    curves: Float[np.ndarray, "farm witness point"] = Field(
        description="Mean power by the measured wind, by the forecast wind and by the neighbours' power."
    )
    weights: Float[np.ndarray, "farm witness"] = Field(description="How much each of those three counts.")
    below: Float[np.ndarray, "farm class edge"] = Field(
        description="In each class of expected power, the share of readings at zero, up to 5% of the peak, and so on."
    )

    @classmethod
    def usual(cls, farms: list[str], peaks: Float[np.ndarray, " farm"]) -> Self:
        """For farms of which only the peak is known: an ordinary turbine, and the whole fleet as neighbours."""
        rows = len(farms) + 1
        by_wind = physics.turbine_curve(_POINTS * _FULL_SCALE_SPEED, cut_out=np.inf)
        below = _USUAL_ZEROS[:, None] + (1 - _USUAL_ZEROS[:, None]) * EDGES
        return cls(
            farms=farms,
            peaks=np.append(np.where(peaks >= _LOWEST_PEAK, peaks, 1), 1).astype(np.float32),
            is_learnt=[False] * rows,
            neighbours=np.zeros((rows, _NEIGHBOURS), int),
            likeness=np.zeros((rows, _NEIGHBOURS), np.float32),
            curves=np.tile([by_wind, by_wind, _POINTS], (rows, 1, 1)).astype(np.float32),
            weights=np.tile(_USUAL_WEIGHTS, (rows, 1)),
            below=np.tile(below, (rows, 1, 1)),
        )

    @classmethod
    def fit(cls, task: Task) -> Self:
        names = task.history.names
        history = (~np.isnan(task.targets)).sum(0) * task.step
        unseen_peak = _USUAL_PEAK * np.exp(-((history / _PEAK_SHOWS_IN) ** 2))
        usual = cls.usual(names, np.maximum(np.fmax.reduce(task.targets), unseen_peak))
        stamps = np.clip(_MOST_READINGS // len(names), _FEWEST_STAMPS, _MOST_STAMPS)
        known = task.draw_origins(min(stamps, len(task.times)), task.rng("expectation"))
        lags = (task.delay + _LAST_DAY[:, None]) // task.step
        lately = task.outcomes(known, -lags).power / usual.peaks[:-1]
        power = np.where(np.fmax.reduce(lately) > ZERO, lately[0], np.float32("nan"))
        is_learnt = np.append(~np.isnan(power).all(0), False)

        neighbours, likeness = _most_alike(power)
        model = usual.model_copy(
            update={"neighbours": neighbours, "likeness": likeness, "is_learnt": is_learnt.tolist()}
        )
        offsets = -lags[:1] * task.step
        witnesses = model._witnesses(known, offsets, known.measured(["power"], offsets)[0])
        curves = np.stack([_curve(seen[0], power, usual.curves[0, kind]) for kind, seen in enumerate(witnesses)], 1)
        model = model.model_copy(update={"curves": curves})

        rows = np.arange(len(names))
        errors = arrays.mean((model._by_witness(witnesses, rows)[:, 0] - power) ** 2, 1).T
        weights = np.vstack([arrays.fill((errors + _LEAST_ERROR) ** -2, 0), usual.weights[-1]])
        model = model.model_copy(update={"weights": np.where(is_learnt[:, None], weights, usual.weights)})
        classes = model._classes(witnesses, rows)[0]
        return model.model_copy(update={"below": _spread(classes, power, usual.below[0])})

    def rows(self, known: Known) -> Int[np.ndarray, " farm"]:
        return positions(known.names, self.farms) % len(self.peaks)

    def classes(self, known: Known, offsets: Int[np.ndarray, "lag #origin"], potential: ByLag) -> np.ndarray:
        """The class of expected power at each offset, given the potential of the whole fleet there."""
        return self._classes(self._witnesses(known, offsets, potential), self.rows(known))

    def _witnesses(self, known: Known, offsets: np.ndarray, potential: ByLag) -> list[ByLag]:
        """Each from 0 to 1, or NaN. In a storm none has anything to say."""
        (measured,) = known.measured(["wind_speed"], offsets)
        measured[measured == 0] = np.nan  # an anemometer that is off with its turbine
        forecast = known.hub_wind(offsets - known.step // 2)
        is_stormy = arrays.fill(measured, forecast) > known.fleet.cut_out_speed[known.farms] - _STORM_MARGIN
        witnesses = [measured / _FULL_SCALE_SPEED, forecast / _FULL_SCALE_SPEED, self._of_neighbours(known, potential)]
        for seen in witnesses:
            seen[is_stormy] = np.where(potential[is_stormy] <= ZERO, 0, np.nan)  # a stop is as due as in a calm
        return witnesses

    def _of_neighbours(self, known: Known, potential: ByLag) -> ByLag:
        """A farm that has no neighbours of its own takes all the others."""
        rows = self.rows(known)
        has_reading = ~np.isnan(potential)
        power = arrays.fill(potential / self.peaks[rows], 0)
        places = positions(self.farms, known.names)[self.neighbours[rows]]
        likeness = self.likeness[rows] * (places >= 0)
        total = np.einsum("...fn,fn->...f", power[..., places], likeness)
        weight = np.einsum("...fn,fn->...f", has_reading[..., places].astype(np.float32), likeness)
        has_none = ~likeness.any(1)
        total[..., has_none] = power.sum(-1, keepdims=True) - power[..., has_none]
        weight[..., has_none] = has_reading.sum(-1, keepdims=True) - has_reading[..., has_none]
        return arrays.ratio(total, weight)

    def _by_witness(self, witnesses: list[ByLag], rows: np.ndarray) -> Float[np.ndarray, "witness lag origin farm"]:
        by_witness = [self.curves[rows, kind, _nearest_point(seen)] + 0 * seen for kind, seen in enumerate(witnesses)]
        return np.stack(by_witness)

    def _classes(self, witnesses: list[ByLag], rows: np.ndarray) -> Int[np.ndarray, "lag origin farm"]:
        by_witness = self._by_witness(witnesses, rows)
        weights = ~np.isnan(by_witness) * self.weights[rows].T[:, None, None]
        expected = arrays.ratio((arrays.fill(by_witness, 0) * weights).sum(0), weights.sum(0))
        return np.where(np.isnan(expected), CLASSES - 1, np.searchsorted(_CLASS_EDGES, expected))

    def probability_below(self, rows: np.ndarray, classes: np.ndarray, power: np.ndarray) -> np.ndarray:
        """That a working farm reads `power` or less, in a class of expected power. The arguments broadcast."""
        position = np.interp(power, EDGES, np.arange(len(EDGES))).astype(np.float32)
        lower = np.nan_to_num(position).astype(int).clip(max=len(EDGES) - 2)
        low, high = self.below[rows, classes, lower], self.below[rows, classes, lower + 1]
        return low + (position - lower).astype(np.float32) * (high - low)


def _nearest_point(seen: np.ndarray) -> Int[np.ndarray, "*any"]:
    return np.rint(np.fmin(seen, 1) * (len(_POINTS) - 1)).astype(np.int32)


def _most_alike(power: Float[np.ndarray, "time farm"]) -> tuple[np.ndarray, np.ndarray]:
    """Each farm's closest others by correlation, and their weights; and a last row, of none."""
    farms = power.shape[1]
    deviations = arrays.unit_deviations(power)
    neighbours = np.zeros((farms + 1, _NEIGHBOURS), int)
    correlations = np.zeros((farms + 1, _NEIGHBOURS), np.float32)
    for part in parallel.batches(farms, parallel.FARMS_AT_ONCE):
        with_all = deviations[:, part].T @ deviations
        np.fill_diagonal(with_all[:, part], 0)
        closest = np.argsort(-with_all, kind="stable")[:, :_NEIGHBOURS]
        neighbours[part, : closest.shape[1]] = closest
        correlations[part, : closest.shape[1]] = np.take_along_axis(with_all, closest, 1).clip(0)
    explained = correlations**2
    return neighbours, (explained / (1 + _LEAST_ERROR - explained)) ** 2


def _totals(groups: Int[np.ndarray, "time farm"], values: np.ndarray, count: int) -> Float[np.ndarray, "farm group"]:
    """Each farm's sum of `values` in each of `count` groups, and a last row of zeros."""
    farms = groups.shape[1]
    flat_groups = (np.arange(farms) * count + groups).ravel()
    return np.bincount(flat_groups, values.ravel(), (farms + 1) * count).reshape(-1, count)


def _curve(seen: np.ndarray, power: Float[np.ndarray, "time farm"], usual: np.ndarray) -> np.ndarray:
    """Mean power at each point. It never falls, so that a wind beyond all that was seen means the most."""
    is_usable = ~np.isnan(seen + power)
    point = _nearest_point(seen)
    counts = _totals(point, is_usable, len(_POINTS))
    sums = _totals(point, np.where(is_usable, power, 0), len(_POINTS))
    curves = shrink(sums, counts, towards=usual, strength=_CURVE_STRENGTH)
    return np.maximum.accumulate(curves, -1).astype(np.float32)


def _spread(classes: np.ndarray, power: Float[np.ndarray, "time farm"], usual: np.ndarray) -> np.ndarray:
    """`Expectation.below`. The class without a witness takes all readings."""
    groups = classes * len(EDGES) + np.searchsorted(EDGES, power).clip(max=len(EDGES) - 1)
    counts = _totals(groups, ~np.isnan(power), CLASSES * len(EDGES)).reshape(-1, CLASSES, len(EDGES))
    counts[:, -1] = counts.sum(1)
    up_to = counts.cumsum(-1)
    return shrink(up_to, up_to[..., -1:], towards=usual, strength=_SPREAD_STRENGTH).astype(np.float32)
