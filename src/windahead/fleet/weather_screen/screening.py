"""Sets aside the weather runs that are dead or in a wrong unit. A run is judged by itself and those before it.

Bad wind costs a farm the whole of that run, and bad wind at most farms costs them all. A bad temperature,
humidity or pressure costs only its column, since the wind is worth far more.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead.clock import DAY
from windahead.fleet.arrivals import weather_arrivals
from windahead.fleet.weather_screen import units
from windahead.fleet.weather_screen.changes import Changes
from windahead.fleet.weather_screen.dead import dead_pieces
from windahead.fleet.weather_screen.pieces import Pieces
from windahead.fleet.weather_screen.set_aside import DEAD, SetAside, merged
from windahead.io.config import FleetConfig
from windahead.io.plausibility import SENTINELS, quantity_of
from windahead.io.schema import PLAUSIBLE
from windahead.io.tables import FARM, Table

_MOST_FARMS = 0.5  # the share of farms from which a run counts as the fleet's, and a fault as the run's
_WRONG_UNIT = "{} as if in {}"


class _Finding(NamedTuple):
    rows: Int[np.ndarray, " row"]  # places in the table
    column: str
    fault: str  # empty for rows that were only held back until they proved sound


def screened(
    table: Table, earlier: Table | None, source: str, farms: int, config: FleetConfig
) -> tuple[Table, Int[np.ndarray, " kept"], list[SetAside]]:
    """The weather that passes, its arrivals, and what was set aside.

    Args:
        table: The rows of one source, with their values as they were given.
        earlier: Rows of that source that were screened before. They are evidence, and not in the result.
        source: Its name.
        farms: The number of farms in the fleet.
        config: Says when rows arrive.
    """
    arrivals = weather_arrivals(table, source, config)
    judged_from = 0
    if earlier:
        judged_from = earlier.rows.height
        arrivals = np.concatenate([weather_arrivals(earlier, source, config), arrivals])
        table = Table(table.files, pl.concat([earlier.rows, table.rows], how="diagonal_relaxed"))
    rows = table.rows
    pieces = Pieces.sorted(rows[FARM].to_numpy(), _run_numbers(table, arrivals), rows["time"].to_numpy())
    is_kept = np.arange(rows.height) >= judged_from
    set_aside = []
    for finding in _findings(table, pieces, farms):
        bad_rows = finding.rows[is_kept[finding.rows]]
        if finding.fault and len(bad_rows):
            set_aside.append(SetAside.of(source, finding.column, finding.fault, rows[bad_rows], arrivals[bad_rows]))
        if quantity_of(finding.column) == "wind_speed":
            is_kept[bad_rows] = False
        else:
            rows = rows.with_columns(rows[finding.column].clone().scatter(bad_rows, None))
    if not is_kept.all():
        rows = rows.filter(is_kept)
        arrivals = arrivals[is_kept]
    return Table(table.files, rows), arrivals, merged(set_aside)


def evidence_for(new: Table, held: Table | None, set_aside: Sequence[SetAside]) -> Table | None:
    """Those of the `held` rows by which `new` ones are judged: the last few days', or all while a spell may last."""
    if held is None:
        return None
    start = int(new.rows["time"].to_numpy().min()) - units.MEMORY - DAY
    if any(runs.end >= start for runs in set_aside):
        return held
    return Table(held.files, held.rows.filter(pl.col("time") >= start))


def _run_numbers(table: Table, arrivals: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """In order of arrival, and of issue among those that arrived together."""
    numbers = _ranks(arrivals)
    if "received_at" in table.rows.columns and "issued_at" in table.rows.columns:
        issues = _ranks(table.issued.fill_null(0).to_numpy())
        numbers = _ranks(numbers * (issues.max() + 1) + issues)
    return numbers


def _ranks(values: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    return np.searchsorted(pl.Series(values).unique().sort().to_numpy(), values)


def _findings(table: Table, pieces: Pieces, farms: int) -> Iterator[_Finding]:
    """Dead runs come first, and are no evidence for the rest."""
    columns = [name for name in table.variables if quantity_of(name) in units.QUANTITIES]
    speeds = [name for name in columns if quantity_of(name) == "wind_speed"]
    values = {name: _given(table, name) for name in columns}

    is_alive = np.ones(table.rows.height, bool)
    for name in speeds:
        if not (values[name] == 0).any():
            continue
        counts = ~np.isnan(values[name])
        if len(speeds) > 1:
            counts &= ~_is_placeholder(values, name, speeds, pieces)
        dead_rows = _dead_rows(pieces, counts, values[name])
        is_alive[dead_rows] = False
        yield _Finding(dead_rows, name, DEAD.format(name))

    alive = pieces.only(is_alive[pieces.rows])
    for name in [*speeds, *(name for name in columns if name not in speeds)]:
        in_order = values[name].take(alive.rows)
        has_value = ~np.isnan(in_order)
        if has_value.any():
            yield from _in_wrong_units(alive, alive.only(has_value), name, in_order[has_value], farms)


def _given(table: Table, column: str) -> Float[np.ndarray, " row"]:
    """A column with what loggers write for a gap as a gap. Other impossible values stay, as signs of a unit."""
    values = table.rows[column].to_numpy()
    lowest, highest = PLAUSIBLE[quantity_of(column)]
    is_gap = (values < lowest) | (values > highest)
    if not is_gap.any():
        return values
    is_gap[is_gap] = np.isin(np.trunc(values[is_gap]), SENTINELS)
    return np.where(is_gap, np.float32("nan"), values)


def _is_placeholder(
    values: dict[str, np.ndarray], column: str, speeds: list[str], pieces: Pieces
) -> Bool[np.ndarray, " row"]:
    """Where a height has never been anything but zero while another has wind, as exports fill an unused column."""
    runs = np.empty_like(pieces.runs)
    runs[pieces.rows] = pieces.runs
    first_with_wind = runs[values[column] > 0].min(initial=runs.max() + 1)
    another_has_wind = np.any([values[name] > 0 for name in speeds], axis=0)
    return (runs < first_with_wind) & another_has_wind


def _dead_rows(pieces: Pieces, counts: Bool[np.ndarray, " row"], speed: np.ndarray) -> Int[np.ndarray, " dead"]:
    counted = pieces.only(counts[pieces.rows])
    if not len(counted.rows):
        return counted.rows
    is_dead = dead_pieces(counted, speed[counted.rows])
    is_mostly_dead = np.bincount(counted.run, is_dead) > _MOST_FARMS * np.bincount(counted.run)
    in_dead_run = _rows_of_runs(pieces, np.flatnonzero(is_mostly_dead))
    return np.union1d(in_dead_run, pieces.rows_of(pieces.find(counted.farm[is_dead], counted.run[is_dead])))


def _in_wrong_units(
    pieces: Pieces, with_values: Pieces, column: str, values: Float[np.ndarray, " row"], farms: int
) -> Iterator[_Finding]:
    """A fleet's mean shows a smaller jump than one farm does, so that is tried first, and then each farm."""
    quantity = units.QUANTITIES[quantity_of(column)]
    new, old = with_values.new_and_old(values)
    if not units.has_any_jump(new, old, quantity):
        return
    changes = Changes.of(with_values, values, new, old)

    def finding(rows: np.ndarray, spell: units.Spell) -> _Finding:
        return _Finding(rows, column, "" if spell.was_steady else _WRONG_UNIT.format(column, spell.unit.name))

    pooled = changes.pooled(fewest_farms=int(_MOST_FARMS * farms) + 1)
    ending_runs = np.empty(0, int)
    for spell in list(units.spells(pooled, quantity, ending_runs)):
        yield finding(_rows_of_runs(pieces, pooled.run[spell.runs]), spell)
        ending_runs = np.append(ending_runs, pooled.run[spell.runs.stop :][:1])

    quantity = units.for_one_of_many(quantity)
    for farm in np.unique(with_values.farm[units.may_begin_spell(changes, quantity)]):
        of_farm = changes.only(slice(*np.searchsorted(with_values.farm, [farm, farm + 1])))
        for spell in units.spells(of_farm, quantity, ending_runs):
            runs = of_farm.run[spell.runs]
            yield finding(pieces.rows_of(pieces.find(farm, runs)), spell)


def _rows_of_runs(pieces: Pieces, runs: Int[np.ndarray, " run"]) -> Int[np.ndarray, " row"]:
    return pieces.rows_of(np.flatnonzero(np.isin(pieces.run, runs)))
