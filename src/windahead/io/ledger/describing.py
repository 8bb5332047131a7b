"""What an import says about farms: their capacity and place, from the options, a table or a column."""

import math

import polars as pl

from windahead.errors import InputError, bad_argument, some, typed
from windahead.io.exports.options import Options, pairs
from windahead.io.exports.questions import Answer, Questions
from windahead.io.ledger.batch import Batch
from windahead.io.ledger.capacities import Capacity
from windahead.io.ledger.draft import Draft, FarmRow
from windahead.io.ledger.entries import Value
from windahead.io.ledger.growth import dated_capacities
from windahead.io.ledger.parts import without_repeats
from windahead.io.schema import FARMS, MEASUREMENTS, TURBINES
from windahead.io.tables import name_key

Cells = dict[str, Value]  # of a row of the farms table, by column
Described = dict[str, Cells]  # by farm, for what is said without a date
_MOST_ASKED = 10  # capacities, in one question
_CAPACITY_DECIMALS = 6  # of a MW, which is a watt
_CONVERTED_DECIMALS = 4  # so that 35% is written as 0.35
_PLACE_DECIMALS = 5  # of a degree, which is about a metre


def described_farms(batch: Batch, draft: Draft) -> dict[FarmRow, Cells]:
    """The farms' rows that an import is about, with what it says of them. A lacking capacity becomes a question."""
    described = _from_options(batch.farms, batch.given, draft)
    dated: dict[FarmRow, Cells] = {}
    is_about_places = batch.table in (FARMS.name, TURBINES.name)
    if is_about_places and batch.rows is not None:
        rows = without_repeats(batch.as_table(batch.rows), "UTC", [])
        if batch.table == TURBINES.name:
            listed = _from_turbines(rows, draft)
        else:
            listed, dated = _from_farms(rows, draft)
        for farm, cells in listed.items():
            described[farm] = cells | described[farm]
    elif batch.rows is not None and "capacity_mw" in batch.rows.columns:
        dated = _from_readings(batch.rows, described, draft, batch.notices)

    with_capacity = {farm for (farm, _), cells in dated.items() if cells.get("capacity_mw") is not None}
    is_awaited = batch.rows is None and (is_about_places or any(export.has_capacity for export in batch.exports))
    undated = {farm: cells for farm, cells in described.items() if farm not in with_capacity}
    if not is_awaited and (undated or not dated):
        _ask_capacities(undated, batch.given, draft, batch.questions)
    placed = {_row_for(farm, cells, dated, draft): cells for farm, cells in described.items() if cells}
    return dated | {row: dated.get(row, {}) | cells for row, cells in placed.items()}


def _row_for(farm: str, cells: Cells, dated: dict[FarmRow, Cells], draft: Draft) -> FarmRow:
    """What is said without a date is about a farm's newest row; or about an older one that has this very capacity."""
    held = draft.dated_capacities.get(farm, Capacity([], []))
    mw_by_date: dict[str | None, Value] = dict(zip(map(draft.date, held.valid_from), held.mw, strict=True))
    mw_by_date |= {since: said.get("capacity_mw") for (name, since), said in dated.items() if name == farm}
    newest_first = sorted(mw_by_date, key=lambda since: draft.instant(since) or 0, reverse=True)
    with_that_capacity = [since for since in newest_first if mw_by_date[since] == cells.get("capacity_mw")]
    return farm, next(iter(with_that_capacity + newest_first), None)


def _from_farms(rows: pl.DataFrame, draft: Draft) -> tuple[Described, dict[FarmRow, Cells]]:
    """What a table of farms says of the farms that it gives no dates, and of the others."""
    rows = rows.rename({"turbine_type": "turbine"}, strict=False)
    rows = rows.select(pl.selectors.by_name(*FARMS.required, *FARMS.optional, require_all=False))
    converted = pl.selectors.by_name("cut_out_speed", "capacity_factor", require_all=False)
    rows = rows.with_columns(converted.round(_CONVERTED_DECIMALS))
    with_dates = set(rows.drop_nulls("valid_from")["farm"]) if "valid_from" in rows.columns else set()
    undated: Described = {}
    dated: dict[FarmRow, Cells] = {}
    for cells in rows.to_dicts():
        farm = cells.pop("farm")
        since = draft.date(cells.pop("valid_from", None))
        if farm in with_dates:
            dated[farm, since] = cells
        else:
            undated[farm] = cells
    return undated, dated


def _from_readings(rows: pl.DataFrame, described: Described, draft: Draft, notices: list[str]) -> dict[FarmRow, Cells]:
    """From a column of installed capacity. A capacity in `described` counts in its place unless the column changes."""
    dated: dict[FarmRow, Cells] = {}
    for (farm,), readings in rows.filter(pl.col("capacity_mw") > 0).partition_by("farm", as_dict=True).items():
        if "capacity_mw" in described[farm]:
            if readings["capacity_mw"].n_unique() == 1:
                continue
            del described[farm]["capacity_mw"]
            notices.append(f"The file's changing capacity of '{farm}' counts in place of {typed('capacity')}.")
        stated = dated_capacities(readings, draft.dated_capacities.get(farm), _last_reading(farm, draft))
        dated |= {(farm, draft.date(since)): {"capacity_mw": mw} for since, mw in stated.items()}
    return dated


def _last_reading(farm: str, draft: Draft) -> int | None:
    parts = draft.ledger.standing(MEASUREMENTS.name)
    lasts = [part.last for part in parts if farm in map(draft.farm, part.farms)]
    if draft.own_readings is not None:
        lasts.append(draft.own_readings.filter(farm=farm).select(pl.max("time")).item())
    return max(filter(None, lasts), default=None)


def _from_turbines(rows: pl.DataFrame, draft: Draft) -> Described:
    """A table of turbines gives only what the farms table lacks: their summed capacity, and their middle."""
    places = [name for name in TURBINES.optional if name in rows.columns]
    capacity = pl.sum("capacity_mw").round(_CAPACITY_DECIMALS)
    middle = pl.col(places).mean().round(_PLACE_DECIMALS)
    farms = rows.group_by("farm", maintain_order=True).agg(capacity, middle)
    held = {row["farm"]: row for row in draft.farms.to_dicts()}
    described: Described = {}
    for row in farms.to_dicts():
        farm = row.pop("farm")
        known = held.get(farm, {})
        described[farm] = {key: value for key, value in row.items() if known.get(key) is None}
    return described


def _from_options(names: list[str], given: Options, draft: Draft) -> Described:
    capacities = {name_key(draft.farm(name)): _megawatts(text) for name, text in pairs(given.capacity).items()}
    if len(names) > 1 and ("" in capacities or given.latitude is not None or given.longitude is not None):
        raise InputError(
            f"There are {len(names)} farms here. Give {typed('capacity', 'NAME=MW')} for each, or import a table with "
            f"{typed('table', 'farms')}.",
            argument=typed("capacity"),
        )
    if given.farm and capacities and name_key(draft.farm(given.farm)) != name_key(given.farm):
        held = draft.capacities().get(draft.farm(given.farm))
        if held not in capacities.values():
            raise InputError(
                f"'{given.farm}' is the former name of '{draft.farm(given.farm)}'. Give that name, or another for a "
                "new farm.",
                value=given.farm,
                argument=typed("farm"),
            )
    described: Described = {}
    for name in names:
        cells = {
            "capacity_mw": capacities.get(name_key(name), capacities.get("")),
            "latitude": given.latitude,
            "longitude": given.longitude,
        }
        described[name] = {key: value for key, value in cells.items() if value is not None}
    return described


def _megawatts(text: str) -> float:
    try:
        mw = float(text.lower().removesuffix("mw"))
    except ValueError:
        mw = math.nan
    if not 0 < mw < math.inf:
        raise bad_argument(typed("capacity"), text, "is not a number of MW above zero. Write it like 12.5.")
    return mw


def _ask_capacities(described: Described, given: Options, draft: Draft, questions: Questions) -> None:
    """A new farm needs its capacity. So does the farm of a new fleet, even before its name is known."""
    known = set(draft.farms["farm"])
    new = [name for name, cells in described.items() if name not in known and cells.get("capacity_mw") is None]
    if not new and (described or known or given.capacity):
        return
    values = ("MW",) if len(described) < 2 else tuple(f"{name}=MW" for name in new[:_MOST_ASKED])
    why = (
        f"the installed capacity of {some(new) or 'the farm'}; or first import a table of farms with "
        f"{typed('table', 'farms')}."
    )
    if known:
        why += (
            f" The fleet has {some(sorted(known))}. If a farm has a new name, first run `windahead rename FLEET OLD "
            "NEW`."
        )
    questions.ask(Answer("capacity", values), why)
