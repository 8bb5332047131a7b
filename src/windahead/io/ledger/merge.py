"""Each table's imported.parquet, which is the merge of the imports that stand.

It holds nothing of its own, and can always be made again. Keeping it on disk lets a fleet of a thousand imports load
as quickly as one of a single import. A change merges only the farms and the span that it touches.
"""

import json
from dataclasses import dataclass
from typing import Any

import polars as pl

from windahead import clock
from windahead.io import steps
from windahead.io.folder import imported_path
from windahead.io.ledger import capacities, outages, turbines
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Part
from windahead.io.ledger.overlay import ORDER, SAVED_AT, last_values, overlaid, values_of
from windahead.io.ledger.state import BASIS, MERGED_TABLES, read_basis, settings_of
from windahead.io.plausibility import possible
from windahead.io.schema import MEASUREMENTS, OUTAGES, PLAUSIBLE_SHARE, TURBINES, WEATHER
from windahead.io.steps import Grid

_ALWAYS = 2**61  # seconds: beyond any time, with room to be widened in 64 bits
_LONGEST_READING = clock.DAY  # over which one reading may be spread
_LEAST_COVER = 0.51  # of a step, which finer readings must cover to stand for it
_SAME_WITHIN = 5e-7  # relatively: what single precision loses


@dataclass(frozen=True)
class Scope:
    """Some farms, or with None all, from one time to another."""

    farms: frozenset[str] | None = None
    first: int = -_ALWAYS
    last: int = _ALWAYS

    def holds(self, rows: pl.DataFrame) -> pl.Expr:
        in_span = pl.col("time").is_between(self.first, self.last) if "time" in rows.columns else pl.lit(True)
        return in_span if self.farms is None else in_span & pl.col("farm").is_in(list(self.farms))

    def widened(self, seconds: int) -> "Scope":
        return Scope(self.farms, self.first - seconds, self.last + seconds)


@dataclass(frozen=True)
class Merged:
    """A table's imported rows within the scope of a change, before and after it. Those after carry their ORDER."""

    before: pl.DataFrame | None
    after: pl.DataFrame | None


def merge_changed(draft: Draft, changed: list[Part], resized: set[str]) -> dict[str, Merged]:
    """Merge anew what the parts that came or went touch, and all that rests on the `resized` farms' capacity."""
    merged = {}
    for table, scope in _scopes(draft, changed, resized).items():
        if scope is not None:
            merged[table] = _merge(draft, table, scope)
    put_basis(draft)
    return merged


def _scopes(draft: Draft, changed: list[Part], resized: set[str]) -> dict[str, Scope | None]:
    """How much of each table a change touches. None is nothing."""
    basis = read_basis(draft.folder) or {}
    if _settings(draft) != basis.get("settings"):
        return dict.fromkeys(MERGED_TABLES, Scope())
    return {
        MEASUREMENTS.name: _measurements_scope(draft, changed, resized),
        WEATHER.name: _scope_around(draft, [part for part in changed if part.table == WEATHER.name]),
        OUTAGES.name: Scope() if changed or resized else None,  # these are few, and rest on the turbines' readings
    }


def _measurements_scope(draft: Draft, changed: list[Part], resized: set[str]) -> Scope | None:
    """Turbines' sizes are told from all of a farm's history, so a change to such a farm touches all of that."""
    parts = [part for part in changed if part.table in (MEASUREMENTS.name, TURBINES.name)]
    farms = _farms_of(draft, parts)
    with_turbines = {draft.farm(farm) for part in [*changed, *draft.ledger.standing()] for farm in part.turbines}
    if resized or farms & with_turbines:
        return Scope(farms | resized)
    return _scope_around(draft, parts)


def _scope_around(draft: Draft, parts: list[Part]) -> Scope | None:
    """The farms and the span of some parts."""
    if not parts:
        return None
    first = min(part.first or 0 for part in parts)
    last = max(part.last or 0 for part in parts)
    return Scope(_farms_of(draft, parts), first, last).widened(_LONGEST_READING)


def _farms_of(draft: Draft, parts: list[Part]) -> frozenset[str]:
    return frozenset(draft.farm(farm) for part in parts for farm in part.farms)


def merge_all(draft: Draft) -> None:
    for table in MERGED_TABLES:
        _merge(draft, table, Scope())
    put_basis(draft)


def _stamp_to_end(draft: Draft, table: str) -> int:
    """Stored measurements are stamped as fleet.toml says, like the user's own."""
    return (draft.ledger.step or 0) if table == MEASUREMENTS.name and draft.config.stamps == "start" else 0


def imported_rows(draft: Draft, table: str) -> pl.DataFrame | None:
    """A merged table, with measurements at the end of their intervals."""
    rows = draft.imported(table)
    shift = _stamp_to_end(draft, table)
    return rows.with_columns(pl.col("time") + shift) if rows is not None and shift else rows


def _merge(draft: Draft, table: str, scope: Scope) -> Merged:
    held = imported_rows(draft, table)
    after = merged_rows(draft, table, scope)

    pieces = []
    if held is not None and scope != Scope():
        pieces.append(held.filter(~scope.holds(held)))
    if after is not None:
        pieces.append(after.drop(ORDER, SAVED_AT, strict=False))
    rows = pl.concat(pieces, how="diagonal_relaxed") if pieces else pl.DataFrame()
    if rows.height and "time" in rows.columns:
        rows = rows.select(column.name for column in rows if column.count() or column.name == "power_mw")
        if not rows["time"].is_sorted():  # in order, a load can skip the old rows
            rows = rows.sort("time", maintain_order=True)
        rows = rows.with_columns(pl.col("time") - _stamp_to_end(draft, table), pl.selectors.float().cast(pl.Float32))
    if rows.height or held is not None:
        draft.put(imported_path(table), rows if rows.height else None)
    before = None if held is None else held.filter(scope.holds(held))
    return Merged(before, after)


def merged_rows(draft: Draft, table: str, scope: Scope) -> pl.DataFrame | None:
    layers = layers_of(draft, table, scope.widened(_LONGEST_READING))
    if not layers:
        return None
    if table == OUTAGES.name:
        return outages.announcements(layers, draft.dated_capacities, lambda farm: _ratings(draft, farm))
    rows = overlaid(layers) if table == WEATHER.name else _farms_readings(draft, layers)
    if scope != Scope():
        rows = rows.filter(scope.holds(rows))
    return rows if table == WEATHER.name else _as_corrections(draft, rows)


def layers_of(draft: Draft, table: str, scope: Scope, without: frozenset[str] = frozenset()) -> list[pl.DataFrame]:
    """The rows of each standing part within a scope, oldest first. `without` has the ids of parts to pass over."""
    layers = []
    for order, part in enumerate(draft.ledger.standing(table)):
        farms = set(map(draft.farm, part.farms))
        first = part.first or scope.first
        last = part.last or scope.last
        wanted = scope.farms or farms
        overlaps = first <= scope.last and last >= scope.first and not farms.isdisjoint(wanted)
        if part.id in without or not overlaps:
            continue
        rows = draft.rows_of(part)
        lies_within = first >= scope.first and last <= scope.last and farms <= wanted
        if not lies_within:
            rows = rows.filter(scope.holds(rows))
        rows = capacities.in_mw(rows, draft.dated_capacities)
        layers.append(
            rows.with_columns(pl.lit(order, pl.Int32).alias(ORDER), pl.lit(part.saved_at, pl.Int64).alias(SAVED_AT))
        )
    return [rows for rows in layers if rows.height]


def _ratings(draft: Draft, farm: str) -> dict[str, float]:
    layers = layers_of(draft, MEASUREMENTS.name, Scope(frozenset([farm])))
    by_turbine = [rows for rows in layers if "turbine" in rows.columns]
    readings = _on_the_grid(draft, by_turbine) if by_turbine else None
    return turbines.ratings(draft, farm, readings)


def _farms_readings(draft: Draft, layers: list[pl.DataFrame]) -> pl.DataFrame:
    """Where a farm has both a meter's readings and its turbines', the later import counts."""
    metered = [rows for rows in layers if "turbine" not in rows.columns]
    by_turbine = [rows for rows in layers if "turbine" in rows.columns]
    readings = [_on_the_grid(draft, metered)] if metered else []
    if by_turbine:
        farms = _on_the_grid(draft, by_turbine).partition_by("farm", as_dict=True).items()
        sums = [turbines.summed(rows, turbines.ratings(draft, farm, rows)) for (farm,), rows in farms]
        readings += [pl.concat(sums)] if sums else []
    return overlaid(readings) if readings else layers[0].clear().drop("turbine", "interval")


def _on_the_grid(draft: Draft, layers: list[pl.DataFrame]) -> pl.DataFrame:
    """Readings of one length are overlaid before they are averaged, since one step may span two files."""
    grid = Grid(draft.ledger.step or clock.HOUR, draft.ledger.phase)
    by_length: dict[int, list[pl.DataFrame]] = {}
    for rows in layers:
        lengths = rows["interval"].unique()
        for length in lengths:
            own = rows if len(lengths) == 1 else rows.filter(interval=length)
            by_length.setdefault(length, []).append(own.drop("interval"))
    gridded = []
    for length, same_length in by_length.items():
        rows = overlaid(same_length)
        is_on_grid = length == grid.step and ((rows["time"] - grid.phase) % grid.step == 0).all()
        gridded.append(rows if is_on_grid else _regridded(draft, rows, length, grid))
    return overlaid(gridded, [name for name in ("time", "farm", "turbine") if name in gridded[0].columns])


def _regridded(draft: Draft, rows: pl.DataFrame, length: int, grid: Grid) -> pl.DataFrame:
    """A reading that reaches past the end of one of the grid's intervals is known only once its own has ended."""
    series = [name for name in ("farm", "turbine") if name in rows.columns]
    if "received_at" in rows.columns:
        rows = last_values(rows.sort("received_at"), ["time", *series])
    power = pl.col("power_mw")
    capacity = pl.col("farm").replace_strict(draft.capacities(), default=None, return_dtype=pl.Float64)
    # Only possible power covers a step. A row without a turbine, among turbines, has the farm's wind and no power.
    is_usable = (power / capacity).is_between(*PLAUSIBLE_SHARE)
    if "turbine" in series:
        is_usable |= pl.col("turbine").is_null()
    rows = rows.filter(is_usable).with_columns(*map(possible, values_of(rows)), pl.col("time").alias("#ended"))
    means = steps.regridded(rows, series, length, grid, _LEAST_COVER)
    known = pl.when(pl.col("#ended") > pl.col("time")).then(pl.col("#ended") + draft.config.measurement_delay)
    means = means.with_columns(received_at=pl.max_horizontal("^received_at$", known)).drop("#ended")
    return means if means["received_at"].count() else means.drop("received_at")


def own_final_readings(draft: Draft) -> pl.DataFrame | None:
    """The last version of each reading in the user's own files and from the service, at the end of its interval."""
    own = draft.own_readings
    if own is None:
        return None
    if "received_at" in own.columns:
        own = own.sort("received_at", maintain_order=True).drop("received_at")
    own = own.select("time", "farm", *values_of(own)).unique(["time", "farm"], keep="last")
    return own.with_columns(pl.col("time") + _stamp_to_end(draft, MEASUREMENTS.name))


def _as_corrections(draft: Draft, rows: pl.DataFrame) -> pl.DataFrame:
    """A reading that differs from one in the user's own files corrects it, from when its export was saved."""
    own = own_final_readings(draft)
    if own is None:
        return rows
    both = rows.join(own, on=["time", "farm"], how="left", maintain_order="left", suffix="#own")
    differs = pl.any_horizontal(differ(name, f"{name}#own") for name in values_of(rows) if name in own.columns)
    after_the_first = pl.col("time") + draft.config.measurement_delay + 1
    corrected_at = pl.when(differs).then(pl.max_horizontal(SAVED_AT, after_the_first))
    received_at = both.select(pl.coalesce("^received_at$", corrected_at)).to_series()
    return rows.with_columns(received_at=received_at)


def differ(one: str, other: str) -> pl.Expr:
    """Whether two columns differ by more than rounding. Null where either is."""
    return (pl.col(one) - pl.col(other)).abs() > _SAME_WITHIN * pl.col(one).abs()


def _settings(draft: Draft) -> dict[str, Any]:
    return settings_of(draft.config, draft.ledger.step)


def _rests_on_capacity(part: Part, step: int | None) -> bool:
    """Turbines, outages and percents follow it, and it screens readings on another step before they are averaged."""
    if part.table == MEASUREMENTS.name:
        return bool(part.turbines) or part.has_percents or set(part.farms.values()) != {step}
    return part.table == OUTAGES.name


def put_basis(draft: Draft) -> None:
    parts = [part for part in draft.ledger.standing() if _rests_on_capacity(part, draft.ledger.step)]
    sized = _farms_of(draft, parts)
    sizes = {farm: capacity.basis for farm, capacity in sorted(draft.dated_capacities.items()) if farm in sized}
    tables = [table for table in MERGED_TABLES if draft.will_have(imported_path(table))]
    basis = {"settings": _settings(draft), "capacities": sizes, "tables": tables}
    draft.put(BASIS, json.dumps(basis, ensure_ascii=False, indent=1) + "\n")
