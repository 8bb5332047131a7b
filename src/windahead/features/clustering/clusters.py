"""A fleet's clusters: found from the training span, or given by the user."""

import numpy as np
import polars as pl
from jaxtyping import Float
from pydantic import Field

from windahead.errors import InputError, bad_argument, choices, typed
from windahead.features.clustering.given import Grouping, given_labels
from windahead.features.clustering.partitions import Partition, c_means, k_means
from windahead.features.clustering.statistics import Statistics, fluctuation, standardised, with_physics
from windahead.fleet.fleet import Fleet
from windahead.fleet.names import positions
from windahead.fleet.task import Task
from windahead.stored import Stored

METHODS = {"fuzzy": c_means, "kmeans": k_means, "physics": c_means}  # physics differs in what describes a farm

_MOST_ASKED = 100  # clusters that a user may ask for
_MOST_FOUND = 8  # clusters that "auto" tries
_FARMS_FOR_EACH_FOUND = 3  # beyond two clusters, "auto" tries no more than one for this many farms
_FEWEST_FARMS_TO_SPLIT = 4  # with fewer, "auto" gives one cluster


class Clusters(Stored):
    """Each farm belongs to the cluster in which its membership is highest."""

    farms: list[str] = Field(description="The names of the farms in training.")
    names: list[str] = Field(description="The names of the clusters.")
    memberships: Float[np.ndarray, "farm cluster"] = Field(
        description="How far each farm belongs to each cluster, from 0 to 1."
    )
    statistics: Statistics = Field(
        default={}, description="Each farm's maximum, variance and mean of power (as a share) and of speed (in m/s)."
    )
    validity: dict[int, float] = Field(
        default={}, description="The Xie-Beni index of each number of clusters that was tried; lower is better."
    )

    @classmethod
    def given(cls, farms: list[str], labels: list[str]) -> "Clusters":
        """Each of `farms` belongs wholly to the cluster that its label names."""
        names = list(dict.fromkeys(labels))
        numbers = [names.index(label) for label in labels]
        return cls(farms=farms, names=names, memberships=np.eye(len(names))[numbers])

    @classmethod
    def single(cls, farms: list[str], name: str) -> "Clusters":
        """One cluster, called `name`, of all the `farms`."""
        return cls.given(farms, [name] * len(farms))

    @classmethod
    def fit(
        cls, task: Task, grouping: Grouping = "auto", method: str = "fuzzy", method_argument: str = "cluster_method"
    ) -> "Clusters":
        """Group the farms of a task.

        Args:
            task: The fleet and the span of its history from which the statistics come.
            grouping: A number of clusters, "region", or a file, frame or mapping from farm to cluster. With "auto",
                the number is the one with the best Xie-Beni index, from 2 up to a third of the farms or 8.
            method: "fuzzy", "kmeans" or "physics".
            method_argument: What the caller's own function calls `method`, for errors.

        Returns:
            The clusters. Those that are found are called cluster-1 and so on, by falling capacity.
        """
        if method not in METHODS:
            message = f"There is no clustering method '{method}'. {choices(method, METHODS)}"
            raise InputError(message, argument=typed(method_argument), value=method)
        fleet = task.history.fleet
        statistics = fluctuation(task)
        counts = _counts_to_try(grouping, len(fleet.names))
        if counts is None:
            given = cls.given(fleet.names, given_labels(fleet, grouping))
            return given.model_copy(update={"statistics": statistics})

        points = standardised(np.stack(list(statistics.values()), 1))
        if method == "physics":
            points = with_physics(task, points)
        by_name = np.argsort(fleet.names)  # so that the order of the farms table does not matter
        tried = {count: METHODS[method](points[by_name], count, task.rng("clusters")) for count in counts}
        best, validity = _best_of(tried)
        in_fleet_order = best.memberships[by_name.argsort()]
        memberships = _largest_first(in_fleet_order, fleet.capacity)
        names = [f"cluster-{number + 1}" for number in range(memberships.shape[1])]
        return cls(farms=fleet.names, names=names, memberships=memberships, statistics=statistics, validity=validity)

    def labels_of(self, fleet: Fleet) -> list[str]:
        """Each farm's cluster. A new farm joins that of its nearest neighbour or, without coordinates, the first."""
        places = positions(fleet.names, self.farms)
        is_new = places < 0
        numbers = np.where(is_new, 0, self.memberships.argmax(1)[places])
        latitude, longitude = fleet.radians
        for farm in np.flatnonzero(is_new):
            north = latitude - latitude[farm]
            east = (longitude - longitude[farm]) * np.cos(latitude[farm])
            distances = np.where(is_new, np.nan, np.hypot(north, east))
            if not np.isnan(distances).all():
                numbers[farm] = numbers[np.nanargmin(distances)]
        return [self.names[number] for number in numbers]

    def table(self, fleet: Fleet) -> pl.DataFrame:
        """A row for each farm: its cluster, capacity and place, its membership of each cluster, and its statistics."""
        labels = pl.Series("cluster", self.labels_of(fleet))
        farms = fleet.farms.select("farm", labels, "capacity_mw", "latitude", "longitude")
        columns = {"membership": self.memberships.max(1)}
        for name, memberships in zip(self.names, self.memberships.T, strict=True):
            columns[f"membership_{name}"] = memberships
        return farms.hstack(pl.DataFrame(columns | self.statistics, nan_to_null=True))


def sizes(table: pl.DataFrame) -> pl.DataFrame:
    """From `Clusters.table`, each cluster's number of farms and capacity, the largest first."""
    return (
        table.group_by("cluster")
        .agg(farms=pl.len(), capacity_mw=pl.col("capacity_mw").sum())
        .sort(-pl.col("capacity_mw"), "cluster")
    )


def _counts_to_try(grouping: Grouping, farms: int) -> list[int] | None:
    """The numbers of clusters to choose among, or None if `grouping` gives the clusters themselves."""
    word = str(grouping).strip().lower()
    if word == "auto":
        if farms < _FEWEST_FARMS_TO_SPLIT:
            return [1]
        most = np.clip(farms // _FARMS_FOR_EACH_FOUND, 2, _MOST_FOUND)
        return list(range(2, most + 1))
    if not word.removeprefix("-").isdecimal():
        return None
    count = int(word)
    most = min(farms, _MOST_ASKED)
    if not 1 <= count <= most:
        raise bad_argument(typed("clusters"), count, f"is out of range for this fleet. Give from 1 to {most}.")
    return [count]


def _best_of(tried: dict[int, Partition]) -> tuple[Partition, dict[int, float]]:
    """The partition with the lowest Xie-Beni index, and that index by count. A single cluster has none."""
    validity = {count: partition.xie_beni for count, partition in tried.items() if count > 1}
    best_count = min(validity, key=lambda count: validity[count], default=1)
    return tried[best_count], validity


def _largest_first(
    memberships: Float[np.ndarray, "farm cluster"], capacity_mw: Float[np.ndarray, " farm"]
) -> Float[np.ndarray, "farm kept"]:
    """The memberships of the clusters that have a farm, by falling capacity, and adding up to 1 again."""
    cluster_mw = np.bincount(memberships.argmax(1), capacity_mw)
    order = np.argsort(-cluster_mw, kind="stable")
    kept = memberships[:, order[: np.count_nonzero(cluster_mw)]]
    return kept / kept.sum(1)[:, None]
