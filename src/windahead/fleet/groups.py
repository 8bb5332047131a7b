"""Groups of farms seen as if each were one farm. Pooling comes after the cut-off, so it can leak nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.fleet.fleet import Known

_BRIDGED_STEPS = 2  # a farm's last reading stands in for this long, so that a short gap does not jolt its group


@dataclass(frozen=True)
class KnownGroups(Known):
    """`farms` indexes `labels` and `groups`, and values are means weighted by capacity."""

    labels: list[str]
    groups: list[np.ndarray]

    @classmethod
    def of_labels(cls, known: Known, labels: Sequence[str]) -> "KnownGroups":
        names = sorted(set(labels))
        groups = [known.farms[np.array(labels) == name] for name in names]
        return cls(known.fleet, known.origins, np.arange(len(names)), names, groups)

    @property
    def names(self) -> list[str]:
        return [self.labels[group] for group in self.farms]

    @property
    def capacity(self) -> Float[np.ndarray, " farm"]:
        return np.array([self.fleet.capacity[self.groups[group]].sum() for group in self.farms])

    def members(self, index: int) -> Known:
        return Known(self.fleet, self.origins, self.groups[self.farms[index]])

    def read_once(self) -> Known:
        return self

    def _pooled(self, read: Callable[[Known], np.ndarray], at_least: float) -> np.ndarray:
        groups = map(self.members, range(len(self.farms)))
        return np.stack([pool(read(group), group.capacity, at_least) for group in groups], -1)

    def measured(self, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        def bridged(group: Known) -> np.ndarray:
            values = group.measured(variables, offsets)
            for back in range(1, _BRIDGED_STEPS + 1 if len(group.farms) > 1 else 0):
                values = arrays.fill(values, group.measured(variables, offsets - back * self.step))
            return values

        return self._pooled(bridged, 0.5)

    def weather(self, source: str, variables: Sequence[str], offsets: np.ndarray) -> np.ndarray:
        return self._pooled(lambda group: group.weather(source, variables, offsets), 0)

    def available(self, offsets: np.ndarray) -> np.ndarray:
        return self._pooled(lambda group: group.available(offsets), 0)

    def latest(self) -> tuple[np.ndarray, np.ndarray]:
        groups = [(group.capacity, *group.latest()) for group in map(self.members, range(len(self.farms)))]
        power = np.stack([pool(power, capacity, 0) for capacity, power, _ in groups], -1)
        return power, np.stack([np.fmin.reduce(age, -1) for _, _, age in groups], -1)


def pool(values: Float[np.ndarray, "*any farm"], capacity: np.ndarray, at_least: float) -> Float[np.ndarray, "*any"]:
    """The mean by capacity of the farms that have a value, where they make up `at_least` of the capacity."""
    there, weights = ~np.isnan(values), capacity / capacity.sum()
    reporting = np.einsum("...f,f", there.astype(np.float32), weights)
    return np.einsum("...f,f", np.where(there, values, 0), weights) / np.where(reporting > at_least, reporting, np.nan)
