"""The features that one model reads, and their values for a cohort or a whole fleet."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import Field, model_validator

from windahead import arrays, clock
from windahead.features import selection
from windahead.features.ahead import WeatherAhead
from windahead.features.cohorts import NEW, Cohorts, Seating
from windahead.features.curves import Curves
from windahead.features.formulas import FORMULAS, Feature
from windahead.features.hiding import HiddenFeeds
from windahead.features.own import FeatureFunction, OwnFeature
from windahead.features.past import FADES_OVER, Past, staleness
from windahead.features.timing import LEAST_NEARNESS, Timing
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.frames import MEANINGS
from windahead.stored import Stored

KEYS = ("origin", "time", "farm")  # the columns of a frame of features that say which row is which
_MOST_SCALED = 8  # a scaled value is cut off here, so that one wild value cannot swamp a model
_RUNS_DIFFER_BY = 1e-3  # of the mean speed; less is rounding
_RUNS_DIFFER_OFTEN = 0.2  # of the time, for earlier runs to be worth reading
_OWN_SAMPLE_ORIGINS, _OWN_SAMPLE_LEADS = 1000, 2  # on which users' features are scaled and checked

ByRow = Float[np.ndarray, "origin seat lead column"]


class Batch(NamedTuple):
    """A cohort's scaled features, without the repeats that a table would hold."""

    past: Float[np.ndarray, "origin seat feature"]
    ahead: Float[np.ndarray, "origin seat lead feature"]
    timing: Float[np.ndarray, "origin lead feature"]
    # Unscaled, for carrying the last reading forward:
    last_power: Float[np.ndarray, "origin seat"]
    staleness: Float[np.ndarray, "origin seat"]
    nearness: Float[np.ndarray, "origin lead"]


class FeatureSet(Stored):
    """The features that a model reads, and what was learnt in order to work them out."""

    horizon: int = Field(description="The horizon in steps.")
    delay: int = Field(description="How old the freshest readings usually were in training, in seconds.")
    curves: Curves | None = Field(description="The power curves, or null for a model without weather.")
    cohorts: Cohorts = Field(description="Which farms are read together.")
    timing: list[Feature] = Field(description="Features of the lead and the time of day.")
    past: list[Feature] = Field(description="Features of the past, one value for each origin and farm.")
    ahead: list[Feature] = Field(description="Features of the weather at each lead.")
    own: list[OwnFeature] = Field(description="Features of your own, which follow those of `ahead`.")
    neighbours: list[Feature] = Field(description="Other farms' wind, which only trees and your own code read.")
    plain: list[Feature] = Field(description="Quantities in their own units, which only your own code reads.")

    @model_validator(mode="after")
    def _formulas_are_known(self) -> "FeatureSet":
        if any(feature.formula not in FORMULAS for feature in self.built_in):
            raise ValueError("it has an unknown formula")
        return self

    @classmethod
    def fit(cls, task: Task, own: Sequence[FeatureFunction] = (), cohorts: Cohorts | None = None) -> "FeatureSet":
        sample = task.sample("kinds of data")
        curves = Curves.fit(task)
        cohorts = cohorts or Cohorts.fit(task)
        has_measured_wind = not np.isnan(sample.measured(["wind_speed"], np.array(-task.delay))).all()
        features = cls(
            horizon=task.horizon,
            delay=task.delay,
            curves=curves,
            cohorts=cohorts,
            timing=selection.of_the_timing(task.step, task.horizon),
            past=selection.of_the_past(task.step, has_measured_wind, curves is not None),
            ahead=selection.of_the_weather(curves, _has_earlier_runs(sample, curves)),
            own=[],
            neighbours=selection.of_neighbours(cohorts, curves is not None),
            plain=selection.for_people(curves),
        )
        return features._with_own(task, own) if own else features

    def _with_own(self, task: Task, functions: Sequence[FeatureFunction]) -> "FeatureSet":
        rng = task.rng("own features")
        known = task.draw_origins(max(_OWN_SAMPLE_ORIGINS // len(self.cohorts.seats), 2), rng)
        rows = self.frame(known, task.draw_leads(_OWN_SAMPLE_LEADS, len(known.origins), rng), is_training=True)
        return self.model_copy(update={"own": [OwnFeature.fit(function, rows) for function in functions]})

    @property
    def built_in(self) -> list[Feature]:
        """Those of a frame but for the user's own, each once."""
        listed = [*self.plain, *self.timing, *self.past, *self.ahead, *self.neighbours]
        return list({feature.name: feature for feature in listed}.values())

    @property
    def in_frames(self) -> list[Feature]:
        """Those that users' own code gets, in the order of `CohortValues.unscaled`."""
        return [*self.built_in, *(own.feature for own in self.own)]

    @property
    def in_tables(self) -> list[Feature]:
        """Those that the built-in models read, in the order of `CohortValues.scaled`."""
        return [*self.timing, *self.past, *self.ahead, *(own.feature for own in self.own), *self.neighbours]

    @property
    def meanings(self) -> pl.DataFrame:
        """A row for each feature of a frame: `feature`, `unit` and `about`."""
        rows = [(feature.name, feature.unit, feature.about) for feature in self.in_frames]
        return pl.DataFrame(rows, MEANINGS, orient="row")

    def over_fleet(
        self,
        known: Known,
        leads: Int[np.ndarray, "lead #origin"],
        model: Callable[["CohortValues"], ByRow],
        *,
        hide_readings: bool = False,
        hide_weather: bool = False,
        is_training: bool = False,
    ) -> Float[np.ndarray, "lead origin farm column"]:
        """Run `model` on each cohort's values, and put its results for the members together in the fleet's order."""
        if len(self.cohorts.seats) > 1 and len(known.origins) == 1:
            known = known.read_once()
        result = None
        for seating in self.cohorts.seatings(known.names):
            # The seat of a farm that has gone holds some other farm, with all its feeds hidden.
            is_empty = seating.farms < 0
            seated = known.of(np.where(is_empty, seating.farms.max(), seating.farms))
            hidden = HiddenFeeds.wholly(readings=is_empty | hide_readings, weather=is_empty | hide_weather)
            by_seat = model(CohortValues(self, seating, seated, leads, hidden, is_training)).transpose(2, 0, 1, 3)
            if result is None:
                result = np.empty((len(leads), len(known.origins), len(known.farms), by_seat.shape[-1]), np.float32)
            result[:, :, seating.farms[seating.members]] = by_seat[:, :, seating.members]
        return np.asarray(result)

    def frame(self, known: Known, leads: Int[np.ndarray, "lead #origin"], is_training: bool = False) -> pl.DataFrame:
        """A row for each origin, farm and lead, in that order, with KEYS and the features in their own units."""
        values = self.over_fleet(known, leads, CohortValues.unscaled, is_training=is_training)
        return _frame(known, leads, self.in_frames, values.transpose(1, 2, 0, 3))


class CohortValues:
    """The values of a feature set for one cohort. `known` holds the farm in each of its seats."""

    def __init__(
        self,
        features: FeatureSet,
        seating: Seating,
        known: Known,
        leads: Int[np.ndarray, "lead #origin"],
        hidden: HiddenFeeds,
        is_training: bool,
    ):
        self.features = features
        self.seating = seating
        self.known = known
        self.leads = np.broadcast_to(leads, (len(leads), len(known.origins)))
        self._shape = (*self.leads.shape, len(known.farms))  # (lead, origin, seat), as formulas give their values

        offsets = self.leads * known.step
        self._past = Past(known, features.delay, features.curves, hidden)
        self._timing = Timing(known.origins, offsets)
        newcomers = len(seating.members) if seating.cohort == NEW else 0
        weather = WeatherAhead(known, offsets, features.curves, hidden, newcomers) if features.curves else None
        self._inputs = {"past": self._past, "weather": weather, "timing": self._timing}
        self._own = self._own_values(is_training) if features.own else {}
        self._batch: Batch | None = None

    def _value(self, feature: Feature) -> np.ndarray:
        if feature.formula not in FORMULAS:
            return self._own[feature.name]
        formula = FORMULAS[feature.formula]
        inputs = self._inputs[formula.reads]
        return formula.compute(inputs) if feature.argument is None else formula.compute(inputs, feature.argument)

    def _own_values(self, is_training: bool) -> dict[str, Float[np.ndarray, "lead origin seat"]]:
        """For a forecast, a user's function is shown one origin at a time, so that it cannot read a later one.

        Training draws too many origins for that, and all of them are from before its cut-off.
        """
        built_in = self.features.built_in
        rows = _frame(self.known, self.leads, built_in, self._unscaled(built_in))
        leads, origins, seats = self._shape
        parts = [rows] if is_training else list(rows.iter_slices(seats * leads))
        values = {}
        for own in self.features.own:
            by_row = np.concatenate([own(part) for part in parts])
            values[own.feature.name] = by_row.reshape(origins, seats, leads).transpose(2, 0, 1)
        return values

    def _scaled(self, features: list[Feature], shape: tuple[int, ...]) -> Float[np.ndarray, "feature *shape"]:
        table = np.empty((len(features), *shape), np.float32)
        for row, feature in zip(table, features, strict=True):
            row[...] = self._value(feature)
            if feature.centre:
                row -= np.float32(feature.centre)
            if feature.scale != 1:
                row *= np.float32(feature.scale)
            np.copyto(row, 0, where=np.isnan(row))
        return table.clip(-_MOST_SCALED, _MOST_SCALED, out=table)

    def _unscaled(self, features: list[Feature]) -> ByRow:
        table = np.empty((len(features), *self._shape), np.float32)
        for row, feature in zip(table, features, strict=True):
            row[...] = arrays.fill(self._value(feature).astype(np.float32), feature.centre)
        return table.transpose(2, 3, 1, 0)

    def unscaled(self) -> ByRow:
        """The features `in_frames`, in their own units, with each gap at the feature's centre."""
        return self._unscaled(self.features.in_frames)

    def batch(self) -> Batch:
        if self._batch is None:
            features = self.features
            leads, origins, seats = self._shape
            ahead = [*features.ahead, *(own.feature for own in features.own)]
            self._batch = Batch(
                past=self._scaled(features.past, (origins, seats)).transpose(1, 2, 0),
                ahead=self._scaled(ahead, self._shape).transpose(2, 3, 1, 0),
                timing=self._scaled(features.timing, (leads, origins, 1))[..., 0].transpose(2, 1, 0),
                last_power=arrays.fill(self._past.last, selection.UNKNOWN_POWER),
                staleness=staleness.compute(self._past, FADES_OVER),
                nearness=self._timing.nearness.T,
            )
        return self._batch

    def scaled(self) -> ByRow:
        """The features `in_tables`, scaled, after a first column with the farm's number."""
        batch = self.batch()
        leads, origins, seats = self._shape
        neighbours = self._scaled(self.features.neighbours, (leads, origins, 1)).transpose(2, 3, 1, 0)
        blocks = [
            self.farm_numbers[:, None, None],
            batch.timing[:, None],
            batch.past[:, :, None],
            batch.ahead,
            neighbours,
        ]
        whole_blocks = [np.broadcast_to(block, (origins, seats, leads, block.shape[-1])) for block in blocks]
        return np.concatenate(whole_blocks, -1, dtype=np.float32)

    @property
    def farm_numbers(self) -> Int[np.ndarray, " seat"]:
        """Each seat's place among the farms that training saw, and -1 in the cohort of new farms."""
        if self.seating.cohort == NEW:
            return np.full(len(self.known.farms), -1)
        return self.features.cohorts.seats[self.seating.cohort]

    def baseline(self) -> Float[np.ndarray, "origin seat lead"]:
        """The last reading, fading with its age, and to zero by a lead of nine hours.

        Trees are poor at copying, so they learn only the rest.
        """
        faded_by_age = arrays.fill(self._past.last, selection.UNKNOWN_POWER) * np.exp(-self._past.age / FADES_OVER)
        fading_by_lead = np.sqrt((self._timing.nearness.T - LEAST_NEARNESS) / (1 - LEAST_NEARNESS))
        return faded_by_age[:, :, None] * fading_by_lead[:, None, :]


def _has_earlier_runs(known: Known, curves: Curves | None) -> bool:
    """Whether the weather for a time is forecast anew, so that what was said half a day before differs."""
    if curves is None:
        return False
    half_a_day = clock.DAY // 2
    latest = curves.weather.speed(known, np.array(0))
    earlier = curves.weather.speed(known.earlier(half_a_day), np.array(half_a_day))
    return bool((np.abs(latest - earlier) > _RUNS_DIFFER_BY).mean() > _RUNS_DIFFER_OFTEN)


def _frame(known: Known, leads: np.ndarray, features: list[Feature], values: ByRow) -> pl.DataFrame:
    shape = values.shape[:3]
    origins = known.origins[:, None, None]
    times = origins + leads.T[:, None, :] * known.step
    seats = np.arange(len(known.farms))[:, None]
    zone = known.fleet.timezone
    keys = {
        "origin": clock.datetimes(np.broadcast_to(origins, shape).ravel(), zone),
        "time": clock.datetimes(np.broadcast_to(times, shape).ravel(), zone),
        "farm": pl.Series(known.names).gather(np.broadcast_to(seats, shape).ravel()),
    }
    return pl.DataFrame(keys | {feature.name: values[..., column].ravel() for column, feature in enumerate(features)})
