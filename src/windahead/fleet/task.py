"""What a model is asked to learn: a fleet's history up to a cut-off, dealt into folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead import clock, parallel
from windahead.arrays import ceil_div
from windahead.errors import InputError, typed
from windahead.fleet.fleet import Fleet, Known
from windahead.parallel import FARMS_AT_ONCE

FOLDS = 10
FEWEST_STAMPS = 48
_BLOCKS = 40  # so each fold is four blocks of the history, from different seasons
_FOLD_STRIDE = 3  # neighbouring blocks go to folds this far apart, which spreads the first few folds over the year
_SAMPLE_ORIGINS, _SAMPLE_FARMS = 300, 64  # enough to see what kinds of data a fleet has
_FRESH_QUANTILE = 0.1  # of the readings' ages; a low one, so that gaps do not count as delay
_SHORT_LEAD_SHARE = 0.15  # of drawn leads; these are even in the logarithm, so that the first steps are not rare


class Outcomes(NamedTuple):
    """What happened at some leads from some origins, as shares of capacity, and the fold that each time lies in."""

    power: Float[np.ndarray, "lead origin farm"]
    folds: Int[np.ndarray, "lead origin"]


@dataclass(frozen=True)
class Task:
    """Forecast `horizon` steps ahead, having seen only what had arrived by the cut-off `until`.

    `history` is the fleet as it was known at every past stamp. `targets` holds the readings at those stamps that may
    be learnt, as shares of capacity, with NaN for the rest. `spells` holds the readings of likely outages and the
    like, which are not targets. The history is cut into blocks that end at `fold_ends`, and each block belongs to a
    fold, so that a model can hold some out.
    """

    history: Known
    targets: Float[np.ndarray, "time farm"]
    horizon: int
    until: int
    seed: int
    fold_ends: Int[np.ndarray, " block"]
    checkpoints: Path | None = None
    spells: Float[np.ndarray, "time farm"] | None = None
    own_features: tuple[Callable[..., Any], ...] = ()  # the user's, for models that read named features
    held_out_from: int | None = None  # if set, the times from here on are fold 0, and all before them fold 1

    @classmethod
    def of(cls, fleet: Fleet, horizon: int, until: int, seed: int, checkpoints: Path | None = None) -> "Task":
        times, targets = fleet.targets(until)
        _refuse_short_history(fleet, targets, horizon, until)
        spells = _take_out_spells(fleet, times, targets, until)
        return cls(fleet.as_of(times), targets, horizon, until, seed, _block_ends(times), checkpoints, spells)

    @property
    def times(self) -> Int[np.ndarray, " time"]:
        return self.history.origins

    @property
    def step(self) -> int:
        return self.history.step

    def rng(self, purpose: str) -> np.random.Generator:
        """Random numbers for one purpose, which no draw for another purpose disturbs."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    @cached_property
    def folds(self) -> Int[np.ndarray, " time"]:
        """The fold of each time. Past the last of `fold_ends`, blocks go on at their mean length.

        Counting back from the last block, the folds are 7, 0, 3, 6, 9, 2 and so on. Models hold out the first few
        folds, so the newest block, which is most like what comes next, is one that they all train on.
        """
        if self.held_out_from is not None:
            return (self.times < self.held_out_from).astype(np.int8)
        ends = self.fold_ends
        block_length = (ends[-1] - ends[0]) // (len(ends) - 1)
        blocks_beyond = (self.times - ends[-1] - 1).clip(0) // block_length
        block = np.searchsorted(ends, self.times) + blocks_beyond
        before_last = len(ends) - 1 - block
        return ((before_last - 1) * _FOLD_STRIDE % FOLDS).astype(np.int8)

    def with_folds_of(self, first: "Task") -> "Task":
        """For a model that goes on from one trained on `first`: what that one held out stays held out."""
        return replace(self, fold_ends=first.fold_ends)

    def without(self, fold: int) -> "Task":
        """The same task, with no targets in one fold."""
        held_out = self.folds == fold
        return replace(self, targets=np.where(held_out[:, None], np.nan, self.targets))

    def first(self, count: int) -> "Task":
        """The task of the first `count` stamps, with its cut-off when the last of them usually had arrived."""
        history = self.history.at(slice(count))
        spells = None if self.spells is None else self.spells[:count]
        until = int(history.origins[-1]) + self.delay
        return replace(self, history=history, targets=self.targets[:count], spells=spells, until=until)

    @cached_property
    def delay(self) -> int:
        """How old, in seconds, the freshest readings usually are."""
        _, age = self.sample("delay").latest()
        if np.isnan(age).all():
            return 0
        return int(np.nanquantile(age, _FRESH_QUANTILE, method="lower"))

    def sample(self, purpose: str) -> Known:
        """A few hundred origins, and some of the farms."""
        farms = len(self.history.farms)
        some_farms = np.arange(0, farms, 1 + farms // _SAMPLE_FARMS)
        return self.draw_origins(_SAMPLE_ORIGINS, self.rng(purpose)).of(some_farms)

    def draw_origins(self, count: int, rng: np.random.Generator) -> Known:
        """Origins in order of time, one from each equal part of the history, with repeats if it is short."""
        part_length = len(self.times) / count
        index = (np.arange(count) + rng.random(count)) * part_length
        return self.history.at(index.astype(int))

    def draw_leads(self, count: int, origins: int, rng: np.random.Generator) -> Int[np.ndarray, "lead origin"]:
        """For each origin, `count` leads in steps: one from each part of the horizon, and the short ones more often."""
        position = (np.arange(count)[:, None] + rng.random((count, origins))) / count
        even = 1 + position * self.horizon
        even_in_logarithm = (self.horizon + 1) ** position
        leads = np.where(rng.random(position.shape) < _SHORT_LEAD_SHARE, even_in_logarithm, even)
        return leads.astype(int).clip(1, self.horizon)

    def outcomes(self, known: Known, leads: Int[np.ndarray, "lead #origin"]) -> Outcomes:
        """The targets at `leads` steps from each origin, and NaN where there are none."""
        return self._look_up(self.targets, known, leads)

    def outcomes_with_spells(self, known: Known, leads: Int[np.ndarray, "lead #origin"]) -> Outcomes:
        """Like `outcomes`, but from within a spell its later readings count, so that models learn how it goes on."""
        outcomes = self.outcomes(known, leads)
        if self.spells is None:
            return outcomes
        freshest_reading = np.array([[-(self.delay // self.step)]])
        in_a_spell = ~np.isnan(self._look_up(self.spells, known, freshest_reading).power)
        spell_readings = self._look_up(self.spells, known, leads).power
        power = np.where(in_a_spell & np.isnan(outcomes.power), spell_readings, outcomes.power)
        return Outcomes(power, outcomes.folds)

    def _look_up(self, readings: Float[np.ndarray, "time farm"], known: Known, leads: np.ndarray) -> Outcomes:
        times = known.origins + leads * self.step
        index = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        is_in_history = self.times[index] == times
        power = np.where(is_in_history[..., None], readings[index[..., None], known.farms], np.nan)
        return Outcomes(power, self.folds[index])


def _refuse_short_history(fleet: Fleet, targets: np.ndarray, horizon: int, until: int) -> None:
    usable = int((~np.isnan(targets)).any(1).sum())
    needed = max(FEWEST_STAMPS, 2 * horizon)
    if usable < needed:
        raise InputError(
            f"Only {usable} usable time steps (not missing, frozen or curtailed) had arrived by "
            f"{clock.show(until, fleet.timezone)}, and {needed} are needed. "
            f"Add history, shorten the horizon, or give a later {typed('until')} or {typed('start')}."
        )


def _take_out_spells(fleet: Fleet, times: np.ndarray, targets: np.ndarray, until: int) -> np.ndarray:
    """Move the readings of suspect spells out of `targets`, in place, into an array of their own."""
    from windahead.fleet.suspects import suspects  # SciPy is slow to import, and forecasting does not need it

    spells = np.full_like(targets, np.nan)

    def move(farms: slice) -> None:
        by_kind = suspects(fleet, times, np.arange(farms.start, farms.stop), targets[:, farms], until)
        is_suspect = np.any(list(by_kind.values()), 0)
        spells[:, farms][is_suspect] = targets[:, farms][is_suspect]
        targets[:, farms][is_suspect] = np.nan

    parallel.each(move, parallel.batches(len(fleet.names), FARMS_AT_ONCE))
    return spells


def _block_ends(times: Int[np.ndarray, " time"]) -> Int[np.ndarray, " block"]:
    """The last time of each block, where the blocks hold equally many stamps."""
    stamps_after = ceil_div(np.arange(_BLOCKS)[::-1] * len(times), _BLOCKS)
    return times[len(times) - 1 - stamps_after]
