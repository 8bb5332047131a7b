"""Groups of farms seen as if each were one farm. Pooling comes after the cut-off, so it can leak nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.fleet.fleet import Fleet, Known

_BRIDGED_STEPS = 2  # a farm's last reading stands in for this long, so that a short gap does not jolt its group
_MEASURED_AT_LEAST = 0.5  # a group has a reading only where more than this share of its capacity has one


@dataclass(frozen=True)
class KnownGroups(Known):
    """A `Known` whose "farms" are groups. Its values are the means of their members', weighted by capacity.

    Attributes:
        farms: Positions in `labels` and `groups`.
        labels: Each group's name.
        groups: The positions of each group's farms in the fleet.
    """

    labels: list[str]
    groups: list[Int[np.ndarray, " member"]]

    @classmethod
    def of_labels(cls, known: Known, labels: Sequence[str]) -> "KnownGroups":
        """`labels` names the group of each farm in `known`. The groups are sorted by name."""
        names = sorted(set(labels))
        groups = [known.farms[np.array(labels) == name] for name in names]
        return cls(known.fleet, known.origins, np.arange(len(names)), names, groups, restore=known.restore)

    @property
    def names(self) -> list[str]:
        return [self.labels[group] for group in self.farms]

    @property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        return np.array([members.capacity.sum() for members in self._each_group()])

    def farms_behind(self, index: int) -> Known:
        return Known(self.fleet, self.origins, self.groups[self.farms[index]], restore=self.restore)

    def read_once(self) -> Known:
        return self

    def measured(self, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        metered = replace(self, groups=[_metered_among(members, self.fleet) for members in self.groups])
        return metered._pooled(lambda members: _bridged(members, variables, offsets), _MEASURED_AT_LEAST)

    def weather(self, source: str, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        return self._pooled(lambda members: members.weather(source, variables, offsets))

    def hub_wind(self, offsets: np.ndarray) -> np.ndarray:
        return self._pooled(lambda members: members.hub_wind(offsets))

    def latest(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the members' last readings, and the age of the freshest."""
        powers = []
        ages = []
        for members in self._each_group():
            power, age = members.latest()
            powers.append(pool(power, members.capacity, at_least=0))
            ages.append(np.fmin.reduce(age, axis=-1))
        return np.stack(powers, axis=-1), np.stack(ages, axis=-1)

    def _each_group(self) -> list[Known]:
        return [self.farms_behind(index) for index in range(len(self.farms))]

    def _pooled(self, read: Callable[[Known], np.ndarray], at_least: float = 0) -> Float[np.ndarray, "*any group"]:
        means = [pool(read(members), members.capacity, at_least) for members in self._each_group()]
        return np.stack(means, axis=-1)


def _metered_among(members: Int[np.ndarray, " member"], fleet: Fleet) -> Int[np.ndarray, " metered"]:
    """Unmetered farms are no gap in their group's readings, unless the group has no others."""
    is_metered = fleet.metered[members]
    return members[is_metered] if is_metered.any() else members


def _bridged(members: Known, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
    """The members' readings, with short gaps filled from the steps before. A lone farm's gap jolts nothing."""
    values = members.measured(variables, offsets)
    if len(members.farms) > 1:
        for back in range(1, _BRIDGED_STEPS + 1):
            values = arrays.fill(values, members.measured(variables, offsets - back * members.step))
    return values


def pool(
    values: Float[np.ndarray, "*any farm"], capacity: Float[np.ndarray, " farm"], at_least: float
) -> Float[np.ndarray, "*any"]:
    """The mean by capacity of the farms that have a value, or NaN unless they have over `at_least` of the capacity."""
    has_value = ~np.isnan(values)
    weights = capacity / capacity.sum()
    reporting = np.einsum("...f,f", has_value.astype(np.float32), weights)
    weighted_sum = np.einsum("...f,f", np.where(has_value, values, 0), weights)
    return weighted_sum / np.where(reporting > at_least, reporting, np.nan)
