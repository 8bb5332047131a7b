"""The things that are forecast: farms, groups of farms, and the total."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.fleet.fleet import Fleet

TOTAL = "total"
REPORTING_AT_LEAST = 0.9  # of a group's capacity, for its actual to be estimated
_ROUNDING = 1e-6  # so that nine of ten equal farms are enough


@dataclass(frozen=True)
class Units:
    """Farms first, in the fleet's order, then regions, then clusters, and the total last.

    Attributes:
        names: Each unit's name.
        levels: Each unit's level: farm, region, cluster or total.
        groups: For each unit after the farms, the positions of its farms.
        farm_capacity: In MW.
    """

    names: list[str]
    levels: list[str]
    groups: list[Int[np.ndarray, " member"]]
    farm_capacity: Float[np.ndarray, " farm"]

    @classmethod
    def of(cls, fleet: Fleet, clusters: Sequence[str] = ()) -> "Units":
        """The units of a fleet. `clusters` names each farm's cluster, or is empty."""
        names = list(fleet.names)
        levels = ["farm"] * len(names)
        groups = []
        labels_by_level = {"region": fleet.farms["region"].to_list(), "cluster": clusters}
        for level, labels in labels_by_level.items():
            distinct = {label for label in labels if label}
            for label in sorted(distinct, key=_numbers_by_value):
                is_taken = label in names or label == TOTAL
                names.append(f"{label} ({level})" if is_taken else label)
                levels.append(level)
                groups.append(np.flatnonzero(np.array(labels, object) == label))
        every_farm = np.arange(len(fleet.names))
        return cls([*names, TOTAL], [*levels, TOTAL], [*groups, every_farm], fleet.capacity)

    @cached_property
    def capacity(self) -> Float[np.ndarray, " unit"]:
        """In MW."""
        return self.summed(self.farm_capacity)

    def summed(self, farms: Float[np.ndarray, "*any farm"]) -> Float[np.ndarray, "*any unit"]:
        """The farms' values, followed by their sum over each group."""
        sums = [farms[..., group].sum(axis=-1, dtype=np.float64) for group in self.groups]
        return np.concatenate([farms, np.stack(sums, axis=-1)], axis=-1, dtype=np.float32)

    def actuals(
        self, farms_mw: Float[np.ndarray, "*any farm"]
    ) -> tuple[Float[np.ndarray, "*any unit"], Float[np.ndarray, "*any unit"]]:
        """What each unit produced, from readings that have gaps.

        A farm without a reading is taken to run at the same share of capacity as the rest of its group.

        Returns:
            Each unit's actual in MW, or NaN if too little of it reported; and the share of its capacity that did not.
        """
        has_reading = ~np.isnan(farms_mw)
        reporting = self.summed(has_reading * self.farm_capacity) / self.capacity
        reported_mw = self.summed(arrays.fill(farms_mw, 0))
        actual_mw = arrays.ratio(reported_mw, reporting)
        is_enough = reporting >= REPORTING_AT_LEAST - _ROUNDING
        return np.where(is_enough, actual_mw, np.nan), 1 - reporting


def _numbers_by_value(label: str) -> tuple[str, int, str]:
    """A key that sorts `cluster-2` before `cluster-10`."""
    return label.rstrip(string.digits), len(label), label
