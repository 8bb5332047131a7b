"""A farm's turbines: which it has, how large each is, and their readings summed."""

import polars as pl

from windahead import clock
from windahead.io.ledger.capacities import Capacity
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Part
from windahead.io.ledger.overlay import overlaid, values_of
from windahead.io.plausibility import possible
from windahead.io.schema import MEASUREMENTS, TURBINES
from windahead.io.steps import averaged

_BUILT_BEFORE_READINGS = 7 * clock.DAY  # a turbine counts as built this long before its first reading
_FEWEST_REPORTING = 0.249  # of the built capacity: one turbine of four, despite rounding
_STOPPED_BELOW = 0.005  # of a turbine's rating
_WINDY_ABOVE = 0.1  # of the running turbines' ratings. In so much wind, one that stands still is unavailable.
_POSSIBLE = (-0.1, 2.0)  # of a turbine's rating: it draws a little when idle, and its rating may be a guess
_PEAK = 0.95  # the quantile of a turbine's output that stands for its size. Spikes lie above it.
# Equal turbines differ, by wakes and at random. Sizes within this factor of the usual one count as equal.
_ALIKE_WITHIN = {1: 3.0, 6: 1.5, 100: 1.12}  # by the fewest readings that show as much


def known_turbines(draft: Draft, parts: list[Part]) -> dict[str, list[str]]:
    """Each farm's turbines: those in a table of turbines, or in an export of measurements."""
    known: dict[str, dict[str, None]] = {}
    for part in parts:
        if part.table in (TURBINES.name, MEASUREMENTS.name):
            for farm, names in part.turbines.items():
                known.setdefault(draft.farm(farm), {}).update(dict.fromkeys(names))
    return {farm: list(names) for farm, names in known.items()}


def stated_ratings(draft: Draft, farm: str) -> dict[str, float]:
    """In MW, from imported tables of turbines."""
    layers = [draft.rows_of(part) for part in draft.ledger.standing(TURBINES.name)]
    if not layers:
        return {}
    return dict(overlaid(layers).filter(farm=farm).select("turbine", "capacity_mw").rows())


def peaks(rows: pl.DataFrame) -> pl.DataFrame:
    """For each turbine that ran: its `peak` in MW, its `size` beside the usual turbine's, and its count of `readings`.

    The size compares it with the others at the same times, so a turbine that reported only in a calm is not small.
    """
    power = pl.col("power_mw")
    running = rows.filter(power > 0).with_columns(usual=power.median().over("time"))
    peak, usual_peak = (column.quantile(_PEAK, "lower") for column in (power, pl.col("usual")))
    return running.group_by("turbine").agg(peak=peak, size=peak / usual_peak, readings=pl.len())


def ratings(draft: Draft, farm: str, rows: pl.DataFrame | None) -> dict[str, float]:
    """Each turbine's part of the farm's capacity, in MW: by the table of turbines, else by its readings `rows`.

    Of several dated capacities, the one that these turbines make up counts.
    """
    names = known_turbines(draft, draft.ledger.standing()).get(farm, [])
    sizes = dict.fromkeys(names, 1.0)
    found = pl.DataFrame() if rows is None else peaks(rows)
    if found.height:
        size = pl.col("size") / pl.col("size").quantile(0.5, "lower")
        margin = pl.min_horizontal(
            pl.when(pl.col("readings") >= count).then(factor) for count, factor in _ALIKE_WITHIN.items()
        )
        is_usual = size.is_between(1 / margin, margin)
        sizes |= dict(found.select("turbine", pl.when(is_usual).then(1.0).otherwise(size)).rows())
    stated = stated_ratings(draft, farm)
    if stated:
        mw_per_size = sum(stated.values()) / sum(sizes[name] for name in stated)
        sizes = {name: stated.get(name, size * mw_per_size) for name, size in sizes.items()}
    dated = draft.dated_capacities.get(farm, Capacity([None], [1.0]))
    if stated:
        capacity = min(dated.mw, key=lambda mw: abs(mw - sum(sizes.values())))
    elif rows is not None and rows.height:  # the turbines of a later extension are not yet known
        capacity = float(dated.until(rows["time"].to_numpy()).max())
    else:
        capacity = max(dated.mw)
    return {name: capacity * size / sum(sizes.values()) for name, size in sizes.items()}


def summed(rows: pl.DataFrame, rating: dict[str, float]) -> pl.DataFrame:
    """One farm's readings, from those of its turbines, which all lie on one grid.

    Turbines without a reading are scaled up for. `available_mw` leaves out those that stand still while the others run,
    those not yet built, and those that have never reported. Rows without a turbine give the farm's wind and air.
    """
    power = pl.col("power_mw")
    own_rating = pl.col("rating")
    others = [name for name in values_of(rows) if name not in ("power_mw", "available_mw")]
    rows = rows.with_columns(
        *map(possible, others), rating=pl.col("turbine").replace_strict(rating, default=None, return_dtype=pl.Float64)
    )
    size = pl.max_horizontal(own_rating, power.quantile(_PEAK, "lower").over("turbine"))
    rows = rows.with_columns(pl.when(power.is_between(_POSSIBLE[0] * size, _POSSIBLE[1] * size)).then(power))

    share = power / own_rating
    reports = power.is_not_null()
    runs = share > _STOPPED_BELOW
    farm = rows.group_by("time").agg(
        pl.first("farm"),
        *(averaged(name) for name in rows.columns if name in others or name.startswith("#") or name == "received_at"),
        total=power.cast(pl.Float64).sum(),
        reporting=own_rating.filter(reports).sum(),
        running=own_rating.filter(runs).sum(),
        is_windy=(share.filter(runs).median() > _WINDY_ABOVE).fill_null(False),
    )
    farm = farm.sort("time").join_asof(_built(rows), on="time")
    enough_report = pl.col("reporting") >= _FEWEST_REPORTING * pl.col("built")
    scale = pl.when(enough_report).then(pl.col("built") / pl.col("reporting"))
    return farm.with_columns(
        power_mw=scale * pl.col("total"),
        available_mw=scale * pl.when("is_windy").then("running").otherwise("reporting"),
    ).drop("total", "reporting", "running", "is_windy", "built")


def _built(rows: pl.DataFrame) -> pl.DataFrame:
    """The MW that stand from each `time` on."""
    built_at = pl.min("time") - _BUILT_BEFORE_READINGS
    firsts = rows.drop_nulls("power_mw").group_by("turbine").agg(built_at, pl.first("rating"))
    return firsts.sort("time").select("time", built=pl.col("rating").cum_sum())
