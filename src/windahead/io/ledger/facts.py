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
from windahead.io.ledger.draft import Draft, Value
from windahead.io.ledger.entries import Entry, Fact, Part
from windahead.io.schema import MEASUREMENTS, OUTAGES, WEATHER
from windahead.io.tables import FARM, as_text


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


def state_farms(draft: Draft, described: dict[str, dict[str, Value]]) -> list[Fact]:
    """Write farms' cells. Those that change nothing are recorded too, since an undo must know who said what."""
    held = {row["farm"]: row for row in draft.farms.to_dicts()}
    facts = []
    for farm, cells in described.items():
        before = held.get(farm, {})
        for key, value in cells.items():
            if value is not None:
                facts.append(Fact(farm=farm, key=key, value=value, was=before.get(key)))
    _write(draft, {(fact.farm, fact.key): fact.value for fact in facts if fact.value != fact.was})
    return facts


def _write(draft: Draft, values: Mapping[tuple[str | None, str], Value]) -> None:
    cells: dict[str, dict[str, Value]] = {}
    for (farm, key), value in values.items():
        if farm is None:
            draft.set_setting(key, value)
        else:
            cells.setdefault(farm, {})[key] = value
    draft.edit_farms(dict(cells))


def take_back(draft: Draft, entry: Entry) -> None:
    """For an entry that has just been undone: go back to the values before it, unless the user has edited them since.

    A value that nothing came before stays for as long as other rows need it.
    """
    farms = {row["farm"]: row for row in draft.farms.to_dicts()}
    history: dict[tuple[str | None, str], list[tuple[Entry, Fact]]] = {}
    for other in draft.ledger.entries:
        for fact in other.facts:
            farm = _farm_now(draft, fact)
            history.setdefault((farm, fact.key), []).append((other, fact))
    values = {}
    for fact in entry.facts:
        farm = _farm_now(draft, fact)
        current = draft.setting(fact.key) if farm is None else farms.get(farm, {}).get(fact.key)
        earlier = _value_without(history[farm, fact.key], entry)
        if current == fact.value and earlier not in (None, current):
            values[farm, fact.key] = earlier
    _write(draft, values)


def _farm_now(draft: Draft, fact: Fact) -> str | None:
    """The name that a fact's farm has now, or None for a key of fleet.toml."""
    return fact.farm and draft.farm(fact.farm)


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
    added = set()
    last_known: dict[tuple[str | None, str], Value] = {}
    for fact in (fact for entry in draft.ledger.entries for fact in entry.facts):
        farm = _farm_now(draft, fact)
        last_known[farm, fact.key] = fact.value
        if farm and fact.key == "capacity_mw" and fact.was is None:
            added.add(farm)

    _write(draft, {(farm, key): value for (farm, key), value in last_known.items() if farm in needed - listed})
    unused = (added & listed) - needed
    if unused:
        unused -= _farms_in_own_files(draft)
        draft.edit_farms(dict.fromkeys(filter(draft.can_edit, unused)))
    if not draft.ledger.standing(MEASUREMENTS.name):
        draft.ledger.step = None
    for (farm, key), value in last_known.items():
        table = WEATHER if key.startswith("weather") else MEASUREMENTS
        if farm is None and not draft.ledger.standing(table.name) and _is_unneeded(draft, key, value, table is WEATHER):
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
