"""Turbines summed into farms."""

import polars as pl

from windahead import clock
from windahead.errors import InputError, some
from windahead.fleet.grid import averaged

_GRACE = 7 * clock.DAY  # a turbine counts as built from this long before its first reading
_FEWEST_REPORTING = 0.25
_STOPPED_BELOW, _OTHERS_ABOVE = 0.005, 0.1  # of one turbine's rating


def refuse_renamed(old: pl.DataFrame, new: pl.DataFrame) -> None:
    """A new name in place of a known one would count as one more turbine, and the farm would be scaled up."""
    for (farm,), rows in new.drop_nulls(["turbine", "power_mw"]).partition_by("farm", as_dict=True).items():
        known = old.drop_nulls(["turbine", "power_mw"]).filter(farm=farm)
        names, before = (set(part["turbine"].unique()) for part in (rows, known))
        if before and not names & before and rows["time"].unique().is_in(known["time"].unique().implode()).mean() < 0.5:  # type: ignore[operator]
            raise InputError(
                f"'{farm}' has the turbines {some(sorted(before))}, and this export has only others: "
                f"{some(sorted(names))}. "
                "Use the same names in files or headings as before, or import new turbines together with the old."
            )


def summed(rows: pl.DataFrame, capacity: dict[str, float]) -> pl.DataFrame:
    """Turbines count as equal. Missing ones are scaled up for, and stopped or unbuilt ones lower `available_mw`."""
    power = pl.col("power_mw")
    firsts = (
        rows.drop_nulls("power_mw").group_by("farm", "turbine").agg(time=pl.col("time").min() - _GRACE).sort("time")
    )
    roster = firsts.select(
        "farm", "time", built=pl.int_range(1, pl.len() + 1).over("farm"), turbines=pl.len().over("farm")
    )
    rows = rows.join(roster.select("farm", "turbines").unique(), on="farm")
    rows = rows.with_columns(rating=pl.col("farm").replace_strict(capacity) / pl.col("turbines"))
    rows = rows.with_columns(pl.when(power.is_between(-0.25 * pl.col("rating"), 4 * pl.col("rating"))).then(power))
    running = power > _STOPPED_BELOW * pl.col("rating")
    windy = power.filter(running).median() > _OTHERS_ABOVE * pl.col("rating").first()
    others = [
        name
        for name in rows.columns
        if name not in ("time", "farm", "turbine", "power_mw", "available_mw", "turbines", "rating")
    ]
    farms = rows.group_by("farm", "time").agg(
        *map(averaged, others),
        mean=power.mean(),
        reporting=power.count(),
        rating=pl.col("rating").first(),
        up=pl.when(windy).then(running.mean()).otherwise(1),
    )
    farms = farms.sort("time", "farm").join_asof(roster, on="time", by="farm", check_sortedness=False)
    enough = pl.col("reporting") >= _FEWEST_REPORTING * pl.col("built")
    return farms.select(
        "time",
        "farm",
        *others,
        power_mw=pl.when(enough).then(pl.col("mean") * pl.col("built")),
        available_mw=pl.when(enough).then(pl.col("up") * pl.col("built") * pl.col("rating")),
    )
