"""A fleet's clusters: found from the training span, or given by the user."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.errors import InputError, choices, some
from windahead.features.clustering import statistics
from windahead.features.clustering.fuzzy import c_means
from windahead.fleet.fleet import Fleet
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.io.config import FleetConfig
from windahead.io.schema import CLUSTERS
from windahead.io.sheets import sheets_of
from windahead.io.tables import FARM, read_table
from windahead.stored import Stored

Grouping = Any  # "auto", a count, "region", a file or frame with the columns farm and cluster, or such a mapping
METHODS = ("fuzzy", "kmeans", "physics")
_MOST_FOUND, _MOST_ASKED = 8, 100


class Clusters(Stored):
    """Each farm belongs to the cluster in which its membership is highest."""

    farms: list[str]
    names: list[str]
    memberships: Float[np.ndarray, "farm cluster"]
    statistics: dict[str, Float[np.ndarray, " farm"]] = {}  # noqa: RUF012
    validity: dict[int, float] = {}  # noqa: RUF012

    @classmethod
    def given(cls, farms: list[str], labels: list[str]) -> "Clusters":
        names = list(dict.fromkeys(labels))
        return cls(farms=farms, names=names, memberships=np.eye(len(names))[[names.index(label) for label in labels]])

    @classmethod
    def single(cls, farms: list[str], name: str) -> "Clusters":
        return cls.given(farms, [name] * len(farms))

    @classmethod
    def fit(cls, task: Task, grouping: Grouping = "auto", method: str = "fuzzy") -> "Clusters":
        """With "auto", the count is the one with the best Xie-Beni index, from 2 up to a third of the farms or 8."""
        fleet, word = task.history.fleet, str(grouping).strip().lower()
        if method not in METHODS:
            raise InputError(f"There is no clustering method '{method}'. {choices(method, METHODS)}")
        farms, found = len(fleet.names), statistics.fluctuation(task)
        if word != "auto" and not word.lstrip("-").isdecimal():
            return cls.given(fleet.names, _users_labels(fleet, grouping)).model_copy(update={"statistics": found})
        if word != "auto" and not 1 <= int(word) <= (most := min(farms, _MOST_ASKED)):
            raise InputError(f"--clusters: {word} is out of range for this fleet. Give from 1 to {most}.")
        counts = (
            [int(word)] if word != "auto" else [1] if farms < 4 else range(2, np.clip(farms // 3, 2, _MOST_FOUND) + 1)
        )
        points = statistics.standardised(np.stack(list(found.values()), 1))
        points = statistics.with_physics(task, points) if method == "physics" else points
        by_name = np.argsort(fleet.names)  # so that the order of the farms table does not matter
        tried = {count: c_means(points[by_name], count, task.rng("clusters"), method == "kmeans") for count in counts}
        validity = {count: partition.xie_beni for count, partition in tried.items() if count > 1}
        memberships = tried[min(validity, key=validity.__getitem__, default=1)].memberships[by_name.argsort()]
        capacity = np.bincount(memberships.argmax(1), fleet.capacity)
        kept = memberships[:, np.argsort(-capacity, kind="stable")[: np.count_nonzero(capacity)]]
        names = [f"cluster-{number + 1}" for number in range(kept.shape[1])]
        return cls(
            farms=fleet.names, names=names, memberships=kept / kept.sum(1)[:, None], statistics=found, validity=validity
        )

    def labels_of(self, fleet: Fleet) -> list[str]:
        """Each farm's cluster. A new farm joins that of its nearest neighbour or, without coordinates, the first."""
        slots = positions(fleet.names, self.farms)
        index = np.where(slots < 0, 0, self.memberships.argmax(1)[slots])
        north, east = fleet.radians
        for new in np.flatnonzero(slots < 0):
            distance = np.where(
                slots < 0, np.nan, np.hypot(north - north[new], (east - east[new]) * np.cos(north[new]))
            )
            index[new] = 0 if np.isnan(distance).all() else index[np.nanargmin(distance)]
        return [self.names[number] for number in index]

    def table(self, fleet: Fleet) -> pl.DataFrame:
        """A row for each farm: its cluster, capacity and place, its membership of each cluster, and its statistics."""
        memberships = {
            f"membership_{name}": column for name, column in zip(self.names, self.memberships.T, strict=True)
        }
        table = fleet.farms.select(
            "farm", pl.Series("cluster", self.labels_of(fleet)), "capacity_mw", "latitude", "longitude"
        )
        return table.hstack(
            pl.DataFrame({"membership": self.memberships.max(1)} | memberships | self.statistics, nan_to_null=True)
        )


def sizes(table: pl.DataFrame) -> pl.DataFrame:
    """From `Clusters.table`, each cluster's number of farms and capacity, the largest first."""
    return (
        table.group_by("cluster")
        .agg(farms=pl.len(), capacity_mw=pl.col("capacity_mw").sum())
        .sort(-pl.col("capacity_mw"), "cluster")
    )


def _users_labels(fleet: Fleet, grouping: Grouping) -> list[str]:
    if isinstance(grouping, str) and grouping.strip().lower() in ("region", "regions"):
        place, labels = "The farms table", dict(enumerate(fleet.farms["region"]))
    else:
        if isinstance(grouping, Mapping):
            grouping = pl.DataFrame({"farm": map(str, grouping), "cluster": map(str, grouping.values())})
        if isinstance(grouping, str | Path) and not Path(grouping).is_file():
            raise InputError(
                f"--clusters: '{grouping}' is not a file. Give auto, a number, region, or a table of farm and cluster."
            )
        table = read_table(sheets_of(grouping, CLUSTERS, "utf-8"), CLUSTERS, FleetConfig(), fleet.names)
        if (twice := ~table.rows.select(pl.col("cluster") == pl.col("cluster").first().over(FARM))[:, 0]).any():
            raise InputError(
                f"{table.place(twice.arg_true()[0])}, column cluster: this farm has another cluster too. Keep one."
            )
        place, labels = table.files[0], dict(table.rows.select(FARM, "cluster").rows())
    if lacking := [name for index, name in enumerate(fleet.names) if not labels.get(index)]:
        raise InputError(f"{place} gives no group for {some(lacking)}. Give every farm one.")
    return [labels[index] for index in range(len(fleet.names))]
