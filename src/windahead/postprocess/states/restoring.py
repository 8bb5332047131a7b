"""What the model is shown of a farm that is in a state: its potential, as far as the readings tell it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from windahead.fleet.fleet import Known
from windahead.fleet.plant import HIGH_LIMIT
from windahead.postprocess.states.signs import SEEN_OVER, Kind, Signs

# A state that holds at the first lead with less than this probability leaves the readings as they are. They may show a
# calm, and the model has learnt what follows brief stops.
_LIKELY = 0.9
_AT_THE_CAP = 0.97  # of the cap; a reading from here up shows the cap, and not the wind


@dataclass(frozen=True)
class Restorer:
    """A `Restore` for the origins of one view of the whole fleet, and any part of that view.

    Attributes:
        whole: That view, which shows the potential as it was declared.
        signs: The states found in it.
        probability: That each holds.
    """

    whole: Known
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
        signs = Signs(*(field[cells] for field in self.signs))
        first_offset = np.where(signs.age >= SEEN_OVER, -np.inf, -signs.age - signs.staleness)
        kind = np.where(np.asarray(offsets)[..., None] >= first_offset, self.likely_kind[cells], Kind.WORKING)

        # A high cap is left to the model, which takes it for the farm's full power.
        is_at_cap = (kind == Kind.CAPPED) & (signs.held_at < HIGH_LIMIT) & (potential >= _AT_THE_CAP * signs.held_at)
        potential = potential / np.where(kind == Kind.WORKING, 1, signs.scale)
        potential[is_at_cap | (kind == Kind.DOWN) | (kind == Kind.STUCK)] = np.nan
        return potential.clip(max=1).astype(np.float32)
