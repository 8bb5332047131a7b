"""What the model is shown of a farm that is in a state: its potential, as far as the readings tell it."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from windahead.fleet.fleet import Known
from windahead.postprocess.states.expectation import Expectation
from windahead.postprocess.states.signs import SEEN_OVER, Kind, Signs

_LIKELY = 0.5  # a state that holds at the first lead with less than this probability leaves the readings as they are
_AT_THE_CAP = 0.97
_LEAST_TELLING_CAP = 0.05  # of capacity; to be above this says next to nothing


@dataclass(frozen=True)
class Restorer:
    """A `Restore` for the origins of one view of the whole fleet, and any part of that view.

    Attributes:
        whole: That view, which shows the potential as it was declared.
        expectation: What its farms should read.
        signs: The states found in it.
        probability: That each holds.
    """

    whole: Known
    expectation: Expectation
    signs: Signs
    probability: Float[np.ndarray, "lead origin farm"]

    @property
    def likely_kind(self) -> np.ndarray:
        return np.where(self.probability[0] > _LIKELY, self.signs.kind, Kind.WORKING)

    def __call__(self, known: Known, offsets: np.ndarray, declared: np.ndarray) -> np.ndarray:
        potential = self.whole.restore(known, offsets, declared) if self.whole.restore else declared
        order = np.argsort(self.whole.origins)
        origins = order[np.searchsorted(self.whole.origins, known.origins, sorter=order)]
        cells = np.ix_(origins, known.farms)
        kind, value, age, staleness = (field[cells] for field in self.signs._replace(kind=self.likely_kind))
        first_offset = np.where(age >= SEEN_OVER, -np.inf, -age - staleness)
        kind = np.where(np.asarray(offsets)[..., None] >= first_offset, kind, Kind.WORKING)

        is_capped = (kind == Kind.CAPPED) & (potential >= _AT_THE_CAP * value)
        at_least = np.fmax(np.where(is_capped, potential, np.float32("nan")), self._still_held(known, offsets))
        is_scaled = (kind == Kind.DERATED) | (kind == Kind.GROWN)
        potential = potential / np.where(is_scaled, value, 1)
        potential[(kind == Kind.DOWN) | (kind == Kind.STUCK)] = np.nan
        self._fill(potential, at_least, known, offsets)
        return potential.clip(max=1).astype(np.float32)

    def _still_held(self, known: Known, offsets: np.ndarray) -> np.ndarray | float:
        """The least potential behind each reading that is up against a declared limit, if a limit is still in force."""
        meters = known.fleet.meters
        if not meters.declares:
            return np.nan
        coming = known.plant(np.array(known.step))
        times = known.origins + offsets
        plant, _ = meters.declared(known.origins, times, known.farms)
        is_reported = plant.limit < known.plant(offsets).limit
        meter = known.meter(offsets)
        is_held = plant.is_held(meter) & ((coming.most < coming.available) | is_reported)
        return np.where(is_held, plant.at_least(meter), np.float32("nan"))

    def _fill(self, potential: np.ndarray, at_least: np.ndarray, known: Known, offsets: np.ndarray) -> None:
        """A gap would hide that the wind is enough for the limit, which is all that matters while the limit lasts."""
        is_held = at_least > _LEAST_TELLING_CAP
        if not is_held.any():
            return
        whole = replace(self.whole, origins=known.origins)
        lags = np.broadcast_to(offsets, potential.shape[:-1]).reshape(-1, len(known.origins))
        classes = self.expectation.classes(whole, lags, whole.measured(["power"], lags)[0])
        classes = classes[..., known.farms].reshape(potential.shape)[is_held]
        rows = np.broadcast_to(self.expectation.rows(known), potential.shape)[is_held]
        peaks = self.expectation.peaks[rows]
        potential[is_held] = peaks * self.expectation.median_above(rows, classes, at_least[is_held] / peaks)
