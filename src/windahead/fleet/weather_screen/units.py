"""Spells of runs in a wrong unit.

A spell begins with a jump from the run before, by about what the unit would make, and ends with the jump back. A feed
that was always in one wrong unit has no jump, and passes: models scale each variable by its mean.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.fleet.weather_screen.changes import Changes
from windahead.io.schema import PLAUSIBLE

MEMORY = 5 * DAY  # of earlier runs, that a run is judged by. Every forecast loads more than this.

# A departure is a change as a share of the one that the wrong unit would make.
_JUMP_DEPARTURE = (0.6, 2.0)  # for wind: from 1.56 times the run before, to 6.2 times
_LEVEL_DEPARTURE = 0.3  # where runs do not overlap, the whole run must also lie this far from the usual level
_LEFT_AFTER_JUMP_BACK = 0.4  # a run that keeps less of the departure than this is in our unit again
_BACK_TO_USUAL = 0.2  # a spell whose jump back was too small to see ends when its level has come back to this
_SETTLES_OVER = 2 * DAY  # on average over this long

_FEWEST_OVERLAPPING = 6  # stamps; a shorter overlap tells no more than a seam
_SHAPE_LOST = 0.45  # of the overlap, beyond the usual. A new storm changes a part of a run, and a unit all of it.
_ASSUMED_JUMP = 0.5  # of the least over an overlap; it counts as one more run, for feeds that have had few
_WIDEST_SEAM = 4 * HOUR  # the least jump grows as the root of a seam's width, from an hour to this
_POOLED_AT_LEAST = 0.35  # of one farm's least jump; the public fleets' means never jumped by more
_ONE_OF_MANY = 1.25  # times the least jump: a fault at one farm is rarer, and each farm is a chance of a false alarm
_JUMP_BACK = 0.5  # of the least jump, since a missed end costs more than an early one
_AFTER_A_MISSING_RUN = 2.5  # times the least jump
_MOST_FARMS = 0.5  # a share of them
_STEADY_FOR = HOUR  # a value that is held exactly for this long after its jump is no scaled wind


class Unit(NamedTuple):
    """A value in this unit is `scale` times ours, plus `offset`."""

    name: str
    scale: float
    offset: float = 0.0
    least_multiple: float = 4.0  # of the feed's usual jump, for feeds whose runs differ more than the public fleets'

    def departure(self, value: np.ndarray, start: np.ndarray) -> np.ndarray:
        """0 where `value` is `start`, and 1 where it is `start` in this unit."""
        return arrays.ratio(value - start, start * self.scale + self.offset - start)

    def to_ours(self, value: np.ndarray) -> np.ndarray:
        return (value - self.offset) / self.scale


class Quantity(NamedTuple):
    """The least jumps are in our unit, and just above nearly all that the six public fleets with weather show."""

    name: str
    units: tuple[Unit, ...]
    least_over_overlap: float  # of the mean over the times that two runs share
    least_at_seam: float  # from one hour to the next
    caution: float = 1.0  # multiplies a unit's `least_multiple`


# 1.94 and 2.24 are too alike to tell apart. The weather itself now and then doubles, so these need more evidence.
_KNOTS_OR_MPH = Unit("knots or mph", 2.0, least_multiple=6.0)
_ALL = (
    Quantity("wind_speed", (Unit("km/h", 3.6), _KNOTS_OR_MPH), 3.0, 8.0),
    Quantity("temperature_c", (Unit("°F", 1.8, 32), Unit("kelvin", 1, 273.15)), 10.0, 15.0),
    Quantity("humidity_pct", (Unit("fractions of 1", 0.01),), 10.0, 10.0),
    Quantity("pressure_hpa", (Unit("Pa", 100), Unit("kPa or inHg", 0.1), Unit("mmHg", 0.75)), 100.0, 100.0),
)
QUANTITIES = {quantity.name: quantity for quantity in _ALL}


class Spell(NamedTuple):
    """`runs` are places in some `Changes`. A spell that `was_steady` proved to be none, and goes unnamed."""

    runs: slice
    unit: Unit
    was_steady: bool


def for_one_of_many(quantity: Quantity) -> Quantity:
    """The same, for judging one farm of several by itself."""
    return quantity._replace(least_at_seam=_ONE_OF_MANY * quantity.least_at_seam, caution=_ONE_OF_MANY)


def has_any_jump(new: Float[np.ndarray, " piece"], old: Float[np.ndarray, " piece"], quantity: Quantity) -> bool:
    """A first test, on which a sound column of air needs no other."""
    is_large = np.abs(new - old) >= _POOLED_AT_LEAST * quantity.least_over_overlap
    least, _ = _JUMP_DEPARTURE
    return any((unit.departure(new[is_large], old[is_large]) >= least).any() for unit in quantity.units)


def may_begin_spell(changes: Changes, quantity: Quantity, pooling_gain: float = 1.0) -> Bool[np.ndarray, " run"]:
    """A quick test, that few runs pass."""
    jump = np.abs(changes.new - changes.old)
    is_large = jump >= pooling_gain * _least_jump(changes, quantity)
    fits_a_unit = np.any([_fits(unit, changes.new, changes.old) for unit in quantity.units], axis=0)
    return is_large & fits_a_unit & (changes.flat_top < _MOST_FARMS)


def spells(changes: Changes, quantity: Quantity, ending_runs: Int[np.ndarray, " end"]) -> Iterator[Spell]:
    """The spells of one farm, or of a fleet's means. Any spell ends at a run whose number is in `ending_runs`."""
    free_from = 0
    is_sound = changes.compared > 0  # and neither in a spell nor the run after one
    latest_time = np.maximum.accumulate(changes.time)
    for first in np.flatnonzero(may_begin_spell(changes, quantity, _POOLED_AT_LEAST)).tolist():
        remembered_from = int(np.searchsorted(latest_time, changes.time[first] - MEMORY))
        if first < free_from or remembered_from >= first:
            continue
        run = changes.only(slice(first, first + 1))
        past = changes.only(slice(remembered_from, first))
        trial = _Trial.of(quantity, _unit_of(run, quantity), past, is_sound[remembered_from:first])
        since_last_spell = changes.only(slice(max(free_from + 1, remembered_from), first))
        if trial.begins_with(run) and not trial.makes_up_for_a_drop(run, since_last_spell):
            length, was_steady = trial.length(changes.only(slice(first, None)), ending_runs)
            free_from = first + length
            is_sound[first : free_from + 1] = False
            yield Spell(slice(first, free_from), trial.unit, was_steady)


class _Trial(NamedTuple):
    """The question whether some runs are in `unit`, with what the runs before them showed."""

    quantity: Quantity
    unit: Unit
    usual: np.ndarray  # the level of those runs
    pooling_gain: float
    usual_jump: float  # their root mean square
    usual_shape_kept: float
    usual_overlap: float  # in stamps

    @classmethod
    def of(cls, quantity: Quantity, unit: Unit, past: Changes, is_sound: Bool[np.ndarray, " run"]) -> "_Trial":
        sound = past.only(is_sound)
        gain = _pooling_gain(sound)
        assumed_jump = _ASSUMED_JUMP * gain * quantity.least_over_overlap
        jumps = np.append(sound.new - sound.old, assumed_jump)
        shape_kept = np.append(sound.shape_kept[~np.isnan(sound.shape_kept)], 1)
        usual = np.median(sound.level if is_sound.any() else past.level)
        usual_jump = float(np.sqrt(np.mean(jumps**2)))
        return cls(quantity, unit, usual, gain, usual_jump, float(shape_kept.mean()), float(past.compared.max()))

    def begins_with(self, run: Changes) -> bool:
        """Whether a run's jump is more than the weather itself makes, and the unit explains it."""
        lowest, highest = PLAUSIBLE[self.quantity.name]
        is_plausible_in_unit = lowest <= self.unit.to_ours(run.new) <= highest
        if not (is_plausible_in_unit and self._is_large(run)):
            return False
        if _overlaps(run):
            return bool(run.shape_kept >= self.usual_shape_kept - _SHAPE_LOST or self.unit.offset)
        return bool(self.unit.departure(run.level, self.usual) >= _LEVEL_DEPARTURE)

    def makes_up_for_a_drop(self, run: Changes, before: Changes) -> bool:
        """Whether it was an earlier run that was too low: one that fell by the whole unit, or was flat."""
        lately = before.only((before.time >= run.time - _SETTLES_OVER) & _overlaps(before))
        departure = self.unit.departure(lately.new, self.unit.to_ours(lately.old))
        is_large = np.abs(lately.new - lately.old) >= self.pooling_gain * self.quantity.least_over_overlap
        has_dropped = (departure < _BACK_TO_USUAL) & is_large
        was_flat = (lately.flat_top[-1:] >= _MOST_FARMS) & (lately.level[-1:] < self.usual)
        return bool(has_dropped.any() or was_flat.any())

    def length(self, onwards: Changes, ending_runs: Int[np.ndarray, " end"]) -> tuple[int, bool]:
        """How many runs a spell has that begins with the first of `onwards`, and whether it ends by being steady."""
        age = np.maximum.accumulate(onwards.time) - onwards.time[0]
        has_not_moved = np.logical_and.accumulate(onwards.level == onwards.level[0])
        is_steady = has_not_moved & (age >= _STEADY_FOR) & ~_overlaps(onwards)

        departure = self.unit.departure(_trailing_mean(onwards.level, age), self.usual)
        has_settled = (departure < _BACK_TO_USUAL) & (age >= _SETTLES_OVER)

        has_ended = is_steady | has_settled | self._jumps_back(onwards) | np.isin(onwards.run, ending_runs)
        has_ended[0] = False
        if not has_ended.any():
            return len(age), False
        length = int(has_ended.argmax())
        return length, bool(is_steady[length])

    def _is_large(self, changes: Changes, share: float = 1.0) -> Bool[np.ndarray, " run"]:
        # After a missing run, the weather has moved on at all farms together.
        gain = np.where(changes.seam < _WIDEST_SEAM, self.pooling_gain, 1)
        for_this_feed = self.quantity.caution * self.unit.least_multiple * self.usual_jump
        least = np.maximum(gain * _least_jump(changes, self.quantity), for_this_feed)
        # After a missing run the overlap is short, and with the far end of an old run, which errs more.
        is_short = _overlaps(changes) & (changes.compared <= self.usual_overlap / 2)
        least = np.where(is_short, _AFTER_A_MISSING_RUN * least, least)
        return np.abs(changes.new - changes.old) >= share * least

    def _jumps_back(self, changes: Changes) -> Bool[np.ndarray, " run"]:
        """Which runs differ from the one before as if that were in the unit, and they in ours."""
        departure = self.unit.departure(changes.new, self.unit.to_ours(changes.old))
        return (departure < _LEFT_AFTER_JUMP_BACK) & self._is_large(changes, _JUMP_BACK)


def _fits(unit: Unit, new: np.ndarray, old: np.ndarray) -> np.ndarray:
    least, most = _JUMP_DEPARTURE
    departure = unit.departure(new, old)
    return (departure >= least) & (departure <= most)


def _overlaps(changes: Changes) -> Bool[np.ndarray, " run"]:
    return changes.compared >= _FEWEST_OVERLAPPING


def _least_jump(changes: Changes, quantity: Quantity) -> Float[np.ndarray, " run"]:
    """At a single farm."""
    hours = changes.seam.clip(HOUR, _WIDEST_SEAM) / HOUR
    return np.where(_overlaps(changes), quantity.least_over_overlap, quantity.least_at_seam * np.sqrt(hours))


def _unit_of(run: Changes, quantity: Quantity) -> Unit:
    """The one that brings the run nearest to the run before."""
    return min(quantity.units, key=lambda unit: abs(unit.to_ours(run.new) - run.old).item())


def _pooling_gain(changes: Changes) -> float:
    """How large the jumps of the farms' mean are, beside those of single farms. 1 if the farms share their weather."""
    of_the_mean = np.nansum((changes.new - changes.old) ** 2)
    of_farms = np.nansum(changes.squared_jump)
    return max(float(np.sqrt(of_the_mean / of_farms)), _POOLED_AT_LEAST) if of_farms else 1.0


def _trailing_mean(levels: Float[np.ndarray, " run"], age: Int[np.ndarray, " run"]) -> Float[np.ndarray, " run"]:
    """The mean of the levels over _SETTLES_OVER, up to each run."""
    totals = np.append(0, levels.cumsum(dtype=np.float64))
    start = np.searchsorted(age, age - _SETTLES_OVER, "right")
    end = np.arange(1, len(age) + 1)
    return (totals[end] - totals[start]) / (end - start)
