"""The things that are forecast: farms, groups of farms, and the total."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float

from windahead import arrays
from windahead.fleet.fleet import Fleet

TOTAL = "total"
REPORTING_AT_LEAST = 0.9  # of a group's capacity, for its actual to be estimated


@dataclass(frozen=True)
class Units:
    """Farms first, in the fleet's order, then groups, and the total last."""

    names: list[str]
    levels: list[str]
    groups: list[np.ndarray]
    farm_capacity: Float[np.ndarray, " farm"]

    @classmethod
    def of(cls, fleet: Fleet, clusters: Sequence[str] = ()) -> "Units":
        """`clusters` names each farm's cluster."""
        names, levels, groups = list(fleet.names), ["farm"] * len(fleet.names), []
        for level, labels in {"region": fleet.farms["region"].to_list(), "cluster": clusters}.items():
            for label in sorted(
                set(filter(None, labels)), key=lambda label: (label.rstrip("0123456789"), len(label), label)
            ):
                names.append(f"{label} ({level})" if label in (*names, TOTAL) else label)
                levels.append(level)
                groups.append(np.flatnonzero(np.array(labels, object) == label))
        return cls([*names, TOTAL], [*levels, TOTAL], [*groups, np.arange(len(fleet.names))], fleet.capacity)

    @cached_property
    def capacity(self) -> Float[np.ndarray, " unit"]:
        return self.summed(self.farm_capacity)

    def summed(self, farms: Float[np.ndarray, "*any farm"]) -> Float[np.ndarray, "*any unit"]:
        sums = np.stack([farms[..., group].sum(-1, dtype=np.float64) for group in self.groups], -1)
        return np.concatenate([farms, sums], -1, dtype=np.float32)

    def actuals(self, farms_mw: Float[np.ndarray, "*any farm"]) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's actual in MW, and the share of its capacity that is estimated at the load of the rest."""
        reporting = self.summed(~np.isnan(farms_mw) * self.farm_capacity) / self.capacity
        actual = arrays.ratio(self.summed(arrays.fill(farms_mw, 0)), reporting)
        return np.where(reporting >= REPORTING_AT_LEAST - 1e-6, actual, np.nan), 1 - reporting
