from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import polars.selectors as cs

START = datetime(2026, 1, 1, tzinfo=UTC)
T0 = int(START.timestamp())
HOUR = 3600
HOSTILE = '</script><img src=x onerror="document.title=1">風'
NUMBERS = cs.matches(r"^(mean_mw|q\d+)$")


def hours(*offsets):
    return [None if offset is None else START + timedelta(hours=offset) for offset in offsets]


def frames(power, capacity=10.0, **more):
    """A fleet with hourly readings from START. `power` maps each farm to its MW."""
    readings = [
        pl.DataFrame({"time": hours(*range(len(mw))), "farm": farm, "power_mw": pl.Series(mw, dtype=pl.Float64)})
        for farm, mw in power.items()
    ]
    return {
        "farms": pl.DataFrame({"farm": list(power), "capacity_mw": capacity}),
        "measurements": pl.concat(readings),
        **more,
    }


def numbers(table):
    return table.sort("origin", "time", "unit").select(NUMBERS).to_numpy()


def shares(table, farms):
    """A forecast table's numbers as shares of each unit's capacity."""
    capacity = dict(farms.select("farm", "capacity_mw").rows()) | {"total": farms["capacity_mw"].sum()}
    capacity["cluster-1"] = capacity["total"]  # so few farms make one cluster
    if "region" in farms.columns:
        capacity |= dict(farms.drop_nulls("region").group_by("region").agg(pl.col("capacity_mw").sum()).rows())
    table = table.filter(pl.col("unit").is_in(capacity))
    return numbers(table.with_columns(NUMBERS / pl.col("unit").replace_strict(capacity)))


def assert_same(first, second, farms, within=1e-5):
    np.testing.assert_allclose(shares(first, farms), shares(second, farms), atol=within, rtol=0)
