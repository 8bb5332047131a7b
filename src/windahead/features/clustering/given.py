"""Clusters that the user gives: the farms' regions, or a table or mapping from farm to cluster."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import polars as pl

from windahead.errors import InputError, bad_argument, some, typed
from windahead.fleet.fleet import Fleet
from windahead.io.config import FleetConfig
from windahead.io.schema import CLUSTERS
from windahead.io.sheets import ROW, sheets_of
from windahead.io.tables import FARM, Table, read_table


class PandasFrame(Protocol):
    """A pandas frame, told by a method of its own, since pandas need not be installed."""

    def reset_index(self) -> object: ...


# "auto", a count, "region", a file or frame with the columns farm and cluster, or a mapping from farm to cluster.
Grouping = str | int | Path | pl.DataFrame | pl.LazyFrame | PandasFrame | Mapping[str, str | int]


def given_labels(fleet: Fleet, grouping: Grouping) -> list[str]:
    """The name of each farm's cluster, in the fleet's order. Every farm must have one."""
    file = None
    if isinstance(grouping, str) and grouping.strip().lower() in ("region", "regions"):
        source = "The farms table"
        column = "region"
        by_farm = dict(enumerate(fleet.farms["region"]))
    else:
        table = _read(fleet, grouping)
        file = grouping if isinstance(grouping, str | Path) else None
        _refuse_second_clusters(table, file)
        source = table.files[0]
        column = "cluster"
        by_farm = dict(table.rows.select(FARM, "cluster").rows())

    lacking = [name for farm, name in enumerate(fleet.names) if not by_farm.get(farm)]
    if lacking:
        message = f"{source} gives no group for {some(lacking)}. Give every farm one."
        raise InputError(message, file=file, column=column, argument=typed("clusters"))
    return [by_farm[farm] for farm in range(len(fleet.names))]


def _read(fleet: Fleet, grouping: Grouping) -> Table:
    if isinstance(grouping, Mapping):
        farms = [str(farm) for farm in grouping]
        labels = [str(label) for label in grouping.values()]
        grouping = pl.DataFrame({"farm": farms, "cluster": labels}, {"farm": pl.String, "cluster": pl.String})
    if isinstance(grouping, str | Path) and not Path(grouping).is_file():
        problem = "is not a file. Give auto, a number, region, or a table of farm and cluster."
        raise bad_argument(typed("clusters"), grouping, problem)
    return read_table(sheets_of(grouping, CLUSTERS, "utf-8"), CLUSTERS, FleetConfig(), fleet.names)


def _refuse_second_clusters(table: Table, file: str | Path | None) -> None:
    cluster = pl.col("cluster")
    differs_from_first = table.rows.select(cluster != cluster.first().over(FARM)).to_series()
    if not differs_from_first.any():
        return
    index = differs_from_first.arg_true()[0]
    raise InputError(
        f"{table.place(index)}, column cluster: this farm has another cluster too. Keep one.",
        file=file,
        row=table.rows[ROW][index],
        column="cluster",
        value=table.rows["cluster"][index],
    )
