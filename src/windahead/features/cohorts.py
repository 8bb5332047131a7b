"""Groups of farms that share their weather. A farm reads only its cohort, so cost is linear in farms."""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.clock import HOUR
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

WHOLE_FLEET_UP_TO = 32
_MEMBERS, _SIZE = 18, 24
_STAMPS = 3000


class Seating(Stored):
    """One cohort in a given fleet: a farm's position in that fleet for each seat, or -1, and the seats to forecast."""

    cohort: int
    farms: Int[np.ndarray, " seat"]
    members: Int[np.ndarray, " member"]


class Cohorts(Stored):
    """Each row seats its members first, then guests: the outsiders that best foretell the members' changes."""

    farms: list[str]
    seats: Int[np.ndarray, "cohort seat"]
    members: list[int]

    @classmethod
    def fit(cls, task: Task) -> "Cohorts":
        names = task.history.names
        if len(names) <= WHOLE_FLEET_UP_TO:
            return cls(farms=names, seats=np.arange(len(names))[None], members=[len(names)])
        lag = max(1, 2 * HOUR // task.step)
        now = np.linspace(0, len(task.times) - 1, _STAMPS).astype(int)
        before, level, after = (task.targets[(now + k * lag).clip(0, len(task.times) - 1)] for k in (-1, 0, 1))
        past, coming = arrays.unit_deviations(level - before), arrays.unit_deviations(after - level)
        groups = _split(np.arange(len(names)), arrays.unit_deviations(level), -(-len(names) // _MEMBERS))
        seats = []
        for group in groups:
            lead = (past.T @ coming[:, group]).max(1)
            lead[group] = -np.inf
            seats.append(np.concatenate([group, np.argsort(-lead, kind="stable")[: _SIZE - len(group)]]))
        return cls(farms=names, seats=np.stack(seats), members=[len(group) for group in groups])

    def seatings(self, names: list[str]) -> list[Seating]:
        """Seat a fleet by name. Farms that training never saw sit in cohort -1, with the first cohort as guests."""
        seats = positions(self.farms, names)[self.seats]
        seatings = [
            Seating(cohort=cohort, farms=row, members=np.flatnonzero(row[:count] >= 0))
            for cohort, (row, count) in enumerate(zip(seats, self.members, strict=True))
        ]
        new, size = np.flatnonzero(positions(names, self.farms) < 0), seats.shape[1]
        for start in range(0, len(new), room := max(1, size // 2)):
            part = new[start : start + room]
            seatings.append(Seating(cohort=-1, farms=np.append(part, seats[0])[:size], members=np.arange(len(part))))
        return [seating for seating in seatings if len(seating.members)]


def _split(farms: np.ndarray, series: Float[np.ndarray, "time farm"], parts: int) -> list[np.ndarray]:
    """Halve a group along the direction in which its farms differ most, until there are `parts` groups."""
    if parts == 1:
        return [farms]
    centred = series[:, farms] - series[:, farms].mean(1, keepdims=True)
    direction = np.linspace(-1, 1, len(farms), dtype=np.float32)
    for _ in range(20):
        direction = centred.T @ (centred @ direction)
        direction /= np.linalg.norm(direction) + 1e-20
    order, cut = farms[np.argsort(direction, kind="stable")], len(farms) * (parts // 2) // parts
    return _split(order[:cut], series, parts // 2) + _split(order[cut:], series, parts - parts // 2)
