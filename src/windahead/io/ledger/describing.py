"""What an import says about farms: their capacity and place, from the options or from a table."""

import math

import polars as pl

from windahead.errors import InputError, bad_argument, some, typed
from windahead.io.exports.options import Options, pairs
from windahead.io.exports.questions import Answer, Questions
from windahead.io.ledger.batch import Batch
from windahead.io.ledger.draft import Draft, Value
from windahead.io.ledger.parts import without_repeats
from windahead.io.schema import FARMS, TURBINES
from windahead.io.tables import name_key

Described = dict[str, dict[str, Value]]  # cells of the farms table, by farm and column
_MOST_ASKED = 10  # capacities, in one question
_CAPACITY_DECIMALS = 6  # of a MW, which is a watt
_PLACE_DECIMALS = 5  # of a degree, which is about a metre


def described_farms(batch: Batch, draft: Draft) -> Described:
    """The farms that an import is about, with what it says of them. A capacity that is lacking becomes a question."""
    described = _from_options(batch.farms, batch.given, draft)
    is_about_places = batch.table in (FARMS.name, TURBINES.name)
    if is_about_places and batch.rows is not None:
        rows = without_repeats(batch.as_table(batch.rows), "UTC", [])
        for farm, cells in _from_table(batch.table, rows, draft).items():
            described[farm] = cells | described[farm]
    if batch.rows is not None or not is_about_places:
        _ask_capacities(described, batch.given, draft, batch.questions)
    return described


def _from_table(table: str, rows: pl.DataFrame, draft: Draft) -> Described:
    """A table of turbines gives only what the farms table lacks: their summed capacity, and their middle."""
    if table == FARMS.name:
        cells = rows.select(pl.selectors.by_name(*FARMS.required, *FARMS.optional, require_all=False))
        return {row.pop("farm"): row for row in cells.to_dicts()}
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
