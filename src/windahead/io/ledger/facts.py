"""What imports write into fleet.toml and the farms table, and how that is taken back.

Every later number rests on these facts, so an import states only those that the fleet lacks. It changes one only where
it corrects the import that stated it, or where an option names a farm's new capacity or place.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError, typed
from windahead.io import steps
from windahead.io.exports.questions import options_named
from windahead.io.folder import own_sheets
from windahead.io.ledger.draft import Draft, FarmRow
from windahead.io.ledger.entries import Entry, Fact, Part, Value
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER
from windahead.io.tables import FARM, as_text

_Cell = tuple[FarmRow | None, str]  # a row of the farms table and a column; or None and a key of fleet.toml
# No other import rests on these cells of a farm, so an undo may leave them empty.
_NEVER_NEEDED = ("turbine", "cut_out_speed", "capacity_factor", "metered")


def state(draft: Draft, key: str, value: str) -> list[Fact]:
    """Write a key of fleet.toml."""
    was = draft.setting(key)
    if was != value:
        draft.set_setting(key, value)
    return [Fact(farm=None, key=key, value=value, was=was)]


def was_stated_by(draft: Draft, key: str, parts: list[Part]) -> bool:
    """Whether a key of fleet.toml still has the value that the import of one of these parts gave it."""
    facts = (fact for part in parts for fact in draft.ledger.entry_of(part).facts)
    return any(fact.farm is None and fact.key == key and fact.value == draft.setting(key) for fact in facts)


def is_step_open(draft: Draft, leaving: list[Part]) -> bool:
    """Whether the step rests on nothing but the parts that are `leaving`."""
    if {part.id for part in draft.ledger.standing(MEASUREMENTS.name)} - {part.id for part in leaving}:
        return False
    return draft.config.step is None or was_stated_by(draft, "step", leaving)


def state_grid(draft: Draft, replaced: list[Part], readings: pl.DataFrame, wanted: int | None) -> list[Fact]:
    """Settle the grid before the first measurements are merged: as `wanted`, by the user's own files, or by these."""
    ledger = draft.ledger
    step = draft.config.step or draft.ledger.step
    is_open = is_step_open(draft, replaced)
    if not is_open and wanted and wanted != step:
        raise InputError(
            f"{typed('step')}: the fleet's step is {clock.spell(step or 0)}, and readings are brought to that. Leave "
            "the option out, or change step in fleet.toml and train again.",
            value=clock.spell(wanted),
            argument=typed("step"),
        )
    if is_open or ledger.step != step:
        ends, farm, lengths = _own_intervals(draft) or _read_intervals(readings)
        if is_open:
            step = wanted or steps.latest_step(ends, farm, lengths)
        if step is None or step > clock.DAY:
            raise InputError(
                f"The readings are {clock.spell(step or 0)} apart, and a step is at most a day. "
                f"Check {options_named('day_first', 'time')}.",
                value=clock.spell(step or 0),
            )
        ledger.step = step
        ledger.phase = steps.grid_of(ends, lengths, step, draft.config.timezone or "UTC").phase
    return state(draft, "step", clock.spell(ledger.step or 0)) if is_open or not draft.config.step else []


def _read_intervals(readings: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    farm = readings[FARM] if FARM in readings.columns else readings["farm"].rank("dense")
    return readings["time"].to_numpy(), farm.to_numpy(), readings["interval"].to_numpy()


def _own_intervals(draft: Draft) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The end, farm and length of each reading in the user's own files, if they show a step."""
    own = draft.own_readings
    if own is None:
        return None
    times = own["time"].to_numpy()
    farm = own[FARM].to_numpy()
    lengths = steps.intervals(times, farm, draft.config.stamps, draft.config.step)
    if not lengths.all():
        return None
    ends = times + lengths if draft.config.stamps == "start" else times
    return ends, farm, lengths


def own_step(draft: Draft) -> int | None:
    """The step of the user's own files."""
    own = _own_intervals(draft)
    return own and steps.latest_step(*own)


def state_duration(
    draft: Draft, replaced: list[Part], key: str, held: int | None, wanted: int | None, option: str
) -> list[Fact]:
    """For a delay, which is `held` in fleet.toml and `wanted` by the `option`, which is named as in Python."""
    if wanted is None or wanted == held:
        return []
    if held is not None and not was_stated_by(draft, key, replaced):
        name = key.partition(".")[0]
        raise InputError(
            f"{typed(option)} differs from {name} in fleet.toml, {clock.spell(held)}. Change it there, or leave the "
            "option out.",
            value=clock.spell(wanted),
            argument=typed(option),
        )
    return state(draft, key, clock.spell(wanted))


def state_farms(draft: Draft, described: dict[FarmRow, dict[str, Value]]) -> list[Fact]:
    """Write farms' cells. Those that change nothing are recorded too, since an undo must know who said what."""
    held = draft.farm_rows()
    facts = []
    for (farm, since), cells in described.items():
        before = held.get((farm, since), {})
        extends = not before and farm in draft.dated_capacities
        for key, value in cells.items():
            if value is not None:
                was = before.get(key)
                facts.append(Fact(farm=farm, valid_from=since, key=key, value=value, was=was, extends=extends))
    _write(draft, {_cell(draft, fact): fact.value for fact in facts if fact.value != fact.was})
    return facts


def _cell(draft: Draft, fact: Fact) -> _Cell:
    """With the farm's name and the row's date as they are spelled now."""
    if fact.farm is None:
        return None, fact.key
    return (draft.farm(fact.farm), draft.date(draft.instant(fact.valid_from))), fact.key


def _write(draft: Draft, values: Mapping[_Cell, Value]) -> None:
    cells: dict[FarmRow, dict[str, Value]] = {}
    for (row, key), value in values.items():
        if row is not None:
            cells.setdefault(row, {})[key] = value
    draft.edit_farms(cells)
    for (row, key), value in values.items():
        if row is None:
            draft.set_setting(key, value)


def take_back(draft: Draft, entry: Entry) -> None:
    """For an entry that has just been undone: go back to the values before it, unless the user has edited them since.

    A value that nothing came before stays for as long as other rows need it.
    """
    rows = draft.farm_rows()
    history: dict[_Cell, list[tuple[Entry, Fact]]] = {}
    for other in draft.ledger.entries:
        for fact in other.facts:
            history.setdefault(_cell(draft, fact), []).append((other, fact))
    values = {}
    for fact in entry.facts:
        row, key = _cell(draft, fact)
        current = draft.setting(key) if row is None else rows.get(row, {}).get(key)
        earlier = _value_without(history[row, key], entry)
        may_be_empty = key in _NEVER_NEEDED and not _is_stated_by_others(history[row, key], entry)
        if current == fact.value and earlier != current and (earlier is not None or may_be_empty):
            values[row, key] = earlier
    _write(draft, values)


def _is_stated_by_others(history: list[tuple[Entry, Fact]], undone: Entry) -> bool:
    return any(entry is not undone and entry.undone_at is None for entry, _ in history)


def follow_dated_rows(draft: Draft, in_force_before: list[Entry]) -> None:
    """After an undo or a replacement, a farm's rows come and go with the imports that state them.

    A row that the user has edited stays. So do the undated row that a farm began with, and the rows of a farm that
    would else have none.
    """

    def cells_of(entries: list[Entry]) -> dict[_Cell, Value]:
        return {_cell(draft, fact): fact.value for entry in entries for fact in entry.facts if fact.farm}

    before = cells_of(in_force_before)
    now = cells_of(draft.ledger.in_force)
    held = draft.farm_rows()
    rows_before = {row for row, _ in before}
    returning: dict[_Cell, Value] = {
        (row, key): value
        for (row, key), value in now.items()
        if row and row not in rows_before and row not in held and row[0] in draft.dated_capacities
    }
    _write(draft, returning)

    leaving = []
    for row, extends in _added_rows(draft).items():
        _, since = row
        capacity = row, "capacity_mw"
        is_unedited = row in held and before.get(capacity) == held[row]["capacity_mw"]
        if is_unedited and capacity not in now and (since or extends):
            leaving.append(row)
    leaving = draft.editable(leaving)
    staying = {farm for farm, _ in draft.farm_rows().keys() - leaving}
    draft.edit_farms({(farm, since): None for farm, since in leaving if farm in staying})


def _added_rows(draft: Draft) -> dict[FarmRow, bool]:
    """The rows that imports added to the farms table, with whether their farm was there already."""
    added = {}
    for entry in draft.ledger.entries:
        for fact in entry.facts:
            row, key = _cell(draft, fact)
            if row and key == "capacity_mw" and fact.was is None:
                added[row] = fact.extends
    return added


def _value_without(history: list[tuple[Entry, Fact]], undone: Entry) -> Value:
    """What a cell would hold had an entry never been made, or None to leave it as it is.

    If imports set a capacity to 10, 11 and 12, undoing the second leaves 12, and then undoing the third gives 10.
    """
    if any(entry.number > undone.number and entry.undone_at is None for entry, _ in history):
        return None
    value = None
    for entry, fact in reversed([(entry, fact) for entry, fact in history if entry.number <= undone.number]):
        if entry is not undone and value != fact.value:
            continue  # the value before came from elsewhere
        if entry is not undone and entry.undone_at is None:
            break
        value = fact.was
    return value


def keep_what_is_needed(draft: Draft) -> None:
    """Remove the farms and settings that imports added and nothing needs now, and bring back a farm that is."""
    standing = draft.ledger.standing()
    needed = {draft.farm(farm) for part in standing for farm in part.farms}
    listed = set(draft.farms["farm"])
    last_known = {_cell(draft, fact): fact.value for entry in draft.ledger.entries for fact in entry.facts}
    stated_rows = {_cell(draft, fact)[0] for entry in draft.ledger.in_force for fact in entry.facts}
    missing = {row for row, _ in last_known if row and row[0] in needed - listed}
    with_stated_rows = {row[0] for row in missing & stated_rows}
    returning = {row for row in missing if row in stated_rows or row[0] not in with_stated_rows}
    _write(draft, {(row, key): value for (row, key), value in last_known.items() if row in returning})

    added = {farm for (farm, _), was_there in _added_rows(draft).items() if not was_there}
    unused = (added & listed) - needed
    if unused:
        unused -= _farms_in_own_files(draft)
        draft.edit_farms(dict.fromkeys(draft.editable(draft.rows_of_farms(unused))))
    if not draft.ledger.standing(MEASUREMENTS.name):
        draft.ledger.step = None
    for (row, key), value in last_known.items():
        table = WEATHER if key.startswith("weather") else MEASUREMENTS
        if row is None and not draft.ledger.standing(table.name) and _is_unneeded(draft, key, value, table is WEATHER):
            draft.set_setting(key, None)


def _is_unneeded(draft: Draft, key: str, value: Value, is_for_weather: bool) -> bool:
    """The user's own files may have come to rely on a setting."""
    schemas = [WEATHER] if is_for_weather else [MEASUREMENTS, WEATHER, OUTAGES]
    return draft.setting(key) == value and not any(own_sheets(draft.folder, schema, draft.config) for schema in schemas)


def _farms_in_own_files(draft: Draft) -> set[str]:
    farms: set[str] = set()
    for schema in (MEASUREMENTS, WEATHER, OUTAGES):
        for sheet in own_sheets(draft.folder, schema, draft.config):
            names = as_text(sheet.rows["farm"]).drop_nulls().unique()
            farms.update(map(draft.farm, names))
    return farms
