"""Groups of farms that share their weather. A farm reads only its cohort, so cost is linear in farms."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays
from windahead.clock import HOUR
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

WHOLE_FLEET_UP_TO = 32  # farms; a fleet this small is one cohort
NEW = -1  # the cohort of farms that training never saw
_MEMBERS, _SEATS = 18, 24  # in a cohort of a larger fleet; guests take the seats that are left
_STAMPS = 3000  # at which farms are compared
_CHANGE_OVER = 2 * HOUR  # a guest is chosen by how well its last change foretells a member's next
_POWER_ITERATIONS = 20


class Seating(NamedTuple):
    """One cohort in a given fleet."""

    cohort: int
    farms: Int[np.ndarray, " seat"]  # the position in that fleet of each seat's farm, or -1 if it has gone
    members: Int[np.ndarray, " member"]  # the seats to forecast


class Cohorts(Stored):
    """Each cohort seats its members first, then guests: the outsiders that best foretell the members' changes."""

    farms: list[str] = Field(description="The farms that training saw.")
    seats: Int[np.ndarray, "cohort seat"] = Field(description="The position in `farms` of the farm in each seat.")
    members: list[int] = Field(description="How many of each cohort's seats hold members.")

    @classmethod
    def fit(cls, task: Task) -> "Cohorts":
        names = task.history.names
        everyone = np.arange(len(names))
        if len(names) <= WHOLE_FLEET_UP_TO:
            return cls(farms=names, seats=everyone[None], members=[len(names)])

        lag = max(1, _CHANGE_OVER // task.step)
        last = len(task.times) - 1
        stamps = np.linspace(0, last, _STAMPS).astype(int)
        before, now, after = (task.targets[(stamps + shift).clip(0, last)] for shift in (-lag, 0, lag))
        last_change = arrays.unit_deviations(now - before)
        next_change = arrays.unit_deviations(after - now)
        groups = _split(everyone, arrays.unit_deviations(now), parts=arrays.ceil_div(len(names), _MEMBERS))
        seats = [np.concatenate([group, _guests(group, last_change, next_change)]) for group in groups]
        return cls(farms=names, seats=np.stack(seats), members=[len(group) for group in groups])

    def seatings(self, names: list[str]) -> list[Seating]:
        """Seat a fleet by name. Farms that training never saw sit in the cohort NEW, with the first as guests."""
        seats = positions(self.farms, names)[self.seats]
        seatings = []
        for cohort, (farms, members) in enumerate(zip(seats, self.members, strict=True)):
            seatings.append(Seating(cohort, farms, np.flatnonzero(farms[:members] >= 0)))

        new = np.flatnonzero(positions(names, self.farms) < 0)
        size = seats.shape[1]
        room = max(1, size // 2)
        for start in range(0, len(new), room):
            newcomers = new[start : start + room]
            farms = np.append(newcomers, seats[0])[:size]
            seatings.append(Seating(NEW, farms, np.arange(len(newcomers))))
        return [seating for seating in seatings if len(seating.members)]


def _guests(members: np.ndarray, last_change: Float[np.ndarray, "time farm"], next_change: np.ndarray) -> np.ndarray:
    correlation = last_change.T @ next_change[:, members]
    foresight = correlation.max(1)
    foresight[members] = -np.inf
    return np.argsort(-foresight, kind="stable")[: _SEATS - len(members)]


def _split(farms: np.ndarray, series: Float[np.ndarray, "time farm"], parts: int) -> list[np.ndarray]:
    """Halve a group along the direction in which its farms differ most, until there are `parts` groups."""
    if parts == 1:
        return [farms]
    order = farms[np.argsort(_main_difference(series[:, farms]), kind="stable")]
    first_parts = parts // 2
    cut = len(farms) * first_parts // parts
    return _split(order[:cut], series, first_parts) + _split(order[cut:], series, parts - first_parts)


def _main_difference(series: Float[np.ndarray, "time farm"]) -> Float[np.ndarray, " farm"]:
    """Each farm's place on the axis along which the farms differ most from their mean, by power iteration.

    Only the farms' order matters, so a rough axis will do, and the default model need not import scikit-learn for it.
    """
    centred = series - series.mean(1, keepdims=True)
    direction = np.linspace(-1, 1, series.shape[1], dtype=np.float32)
    for _ in range(_POWER_ITERATIONS):
        direction = centred.T @ (centred @ direction)
        direction /= np.linalg.norm(direction) + 1e-20
    return direction
