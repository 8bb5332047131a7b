"""What a model is asked to learn."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from windahead import clock, parallel
from windahead.errors import InputError
from windahead.fleet.fleet import Fleet, Known

FOLDS = 10
FEWEST_STAMPS = 48
_BLOCKS = 40


@dataclass(frozen=True)
class Task:
    """Forecast `horizon` steps ahead, having seen only what had arrived by the cut-off.

    `history` is the fleet as known at every past stamp, and `targets` holds the trusted readings at those stamps. The
    stamps are dealt into folds, in blocks spread over the seasons, so that a model can hold some out. `spells` holds
    readings in likely outages and the like, which are not targets.
    """

    history: Known
    targets: Float[np.ndarray, "time farm"]
    horizon: int
    until: int
    seed: int
    checkpoints: Path | None = None
    spells: Float[np.ndarray, "time farm"] | None = None
    fold_ends: Int[np.ndarray, " block"] | None = None

    @classmethod
    def of(cls, fleet: Fleet, horizon: int, until: int, seed: int, checkpoints: Path | None = None) -> "Task":
        from windahead.fleet.suspects import suspects  # SciPy is slow to import, and forecasting does not need it

        times, targets = fleet.targets(until)
        usable = int((~np.isnan(targets)).any(1).sum())
        if usable < (needed := max(FEWEST_STAMPS, 2 * horizon)):
            raise InputError(
                f"Only {usable} usable time steps (not missing, frozen or curtailed) had arrived by "
                f"{clock.show(until, fleet.timezone)}, and {needed} are "
                "needed. Add history, shorten the horizon, or give a later --until or --from."
            )
        spells = np.full_like(targets, np.nan)

        def set_aside(part: slice) -> None:
            found = suspects(fleet, times, np.arange(part.start, part.stop), targets[:, part], until)
            suspect = np.any(list(found.values()), 0)
            spells[:, part][suspect], targets[:, part][suspect] = targets[:, part][suspect], np.nan

        parallel.each(set_aside, parallel.batches(len(fleet.names), 64))
        return cls(fleet.as_of(times), targets, horizon, until, seed, checkpoints, spells)

    @property
    def times(self) -> Int[np.ndarray, " time"]:
        return self.history.origins

    @property
    def step(self) -> int:
        return self.history.step

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose.encode()])

    @cached_property
    def folds(self) -> Int[np.ndarray, " time"]:
        block = np.arange(len(self.times))[::-1] * _BLOCKS // len(self.times)
        return ((block - 1) * 3 % FOLDS).astype(np.int8)

    @cached_property
    def delay(self) -> int:
        """How old, in seconds, the freshest readings usually are."""
        age = self.sample("delay").latest()[1]
        return 0 if np.isnan(age).all() else int(np.nanquantile(age, 0.1, method="lower"))

    def sample(self, purpose: str) -> Known:
        """A few hundred origins and at most 64 farms: enough to see what kinds of data a fleet has."""
        farms = len(self.history.farms)
        return self.draw_origins(300, self.rng(purpose)).of(np.arange(0, farms, 1 + farms // 64))

    def with_folds_of(self, first: "Task") -> "Task":
        """For a model that goes on from one trained on `first`: what that held out stays held out."""
        return self

    def without(self, fold: int) -> "Task":
        return replace(self, targets=np.where((self.folds == fold)[:, None], np.nan, self.targets))

    def draw_origins(self, count: int, rng: np.random.Generator) -> Known:
        """Origins in order of time, spread evenly over the history, with repeats if it is short."""
        return self.history.at(((np.arange(count) + rng.random(count)) * (len(self.times) / count)).astype(int))

    def draw_leads(self, count: int, origins: int, rng: np.random.Generator) -> Int[np.ndarray, "lead origin"]:
        """For each origin, `count` leads in steps: one from each part of the horizon, and the short ones more often."""
        position = (np.arange(count)[:, None] + rng.random((count, origins))) / count
        leads = np.where(rng.random(position.shape) < 0.15, (self.horizon + 1) ** position, 1 + position * self.horizon)
        return leads.astype(int).clip(1, self.horizon)

    def outcomes(
        self, known: Known, leads: Int[np.ndarray, "lead #origin"]
    ) -> tuple[Float[np.ndarray, "lead origin farm"], Int[np.ndarray, "lead origin"]]:
        """The targets at `leads` steps from each origin, NaN where there are none, and the fold of each."""
        return self._at(self.targets, known, leads)

    def _at(self, values: np.ndarray, known: Known, leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        times = known.origins + leads * self.step
        index = np.searchsorted(self.times, times).clip(max=len(self.times) - 1)
        found = (self.times[index] == times)[..., None]
        return np.where(found, values[index[..., None], known.farms], np.nan), self.folds[index]

    def continued(self, known: Known, leads: Int[np.ndarray, "lead #origin"]) -> tuple[np.ndarray, np.ndarray]:
        """Like `outcomes`, but from within a spell its later readings count, so that models learn how it goes on."""
        targets, folds = self.outcomes(known, leads)
        if self.spells is None:
            return targets, folds
        within = ~np.isnan(self._at(self.spells, known, np.array([[-(self.delay // self.step)]]))[0])
        return np.where(within & np.isnan(targets), self._at(self.spells, known, leads)[0], targets), folds
