"""Measurements as mean power over intervals: how long each is, when it ends, and which stamps belong to none."""

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from windahead import clock
from windahead.errors import InputError, some, typed
from windahead.io import steps
from windahead.io.exports import counters
from windahead.io.exports.export import Export
from windahead.io.exports.times import Timing
from windahead.io.plausibility import possible
from windahead.io.sheets import ROW, per_distinct
from windahead.io.tables import name_key

_SAMPLES_WITHIN = 45  # seconds. Stamps that lie closer are samples of the moment, not means over intervals.
_MOST_STRAYS = 0.3  # of the rows. With more off the grid there is no grid, as in a log that writes on each change.
_FEWEST_REGULAR_GAPS = 3  # which show a feed's spacing, and not just a few corrections
_SAMPLED_ROWS = 100_000  # at the start of a file, which show its spacing
_ROUND_TIME = 5 * clock.MINUTE  # intervals of this length or more end on a multiple of it


def as_mean_power(rows: pl.DataFrame, timing: Timing, energy_headings: list[str], export: Export) -> pl.DataFrame:
    """With `time` as the end of each interval, `interval` as its seconds, and any energy as mean power.

    `energy_headings` are those of the columns of power if they hold energy, and else empty.
    """
    series: list[str] = [name for name in ("farm", "turbine") if name in rows.columns]
    is_energy = bool(energy_headings)
    is_counter = is_energy and counters.is_counter(rows, series, energy_headings, export)
    if export.given.counter and not is_energy:
        raise InputError(
            f"{typed('counter', True)} is for energy, but {export.name} is read as power. "
            f"Give {typed('unit', 'kWh')} or MWh.",
            file=export.path,
            argument=typed("counter"),
        )

    if is_counter and timing.stamps == "start" and not timing.interval:
        why = (
            f"{export.name} is a counter, which mostly shows its count at the moment of the stamp. If so, give "
            f"{typed('stamps', 'end')}."
        )
        export.questions.doubt("stamps", why)

    spacing = _usual_spacing(rows, series)
    if 0 < spacing < _SAMPLES_WITHIN:
        if is_energy:
            rows = _as_power(rows.with_columns(interval=spacing), series, is_counter, timing)
        return _averaged_samples(rows, series, timing, spacing, export)

    times = steps.on_the_minute(rows["time"].to_numpy())
    owner = _numbered(rows, series)
    lengths = _lengths(rows, times, owner, timing, is_energy and not is_counter, export)
    times = _past_last_minute(times, lengths, timing)
    is_stray = _strays(rows, times, lengths, owner)
    if is_stray.sum() > 1 + _MOST_STRAYS * len(is_stray) and not is_energy:
        return _averaged_samples(rows, series, timing, None, export)
    if is_stray.any():
        strays = some(map(str, rows[ROW].filter(is_stray).unique(maintain_order=True)))
        grid = clock.spell(steps.commonest(lengths[is_stray]))
        export.notices.append(f"{export.name}: rows off the {grid} grid of the others are left out: {strays}.")

    ends = times + lengths if timing.stamps == "start" else times
    rows = rows.with_columns(time=ends, interval=lengths.astype(np.int32))
    rows = rows.filter(~is_stray) if is_stray.any() else rows
    return _as_power(rows, series, is_counter, timing) if is_energy else rows


def _as_power(rows: pl.DataFrame, series: list[str], is_counter: bool, timing: Timing) -> pl.DataFrame:
    if is_counter:
        rows = counters.counted_energy(rows, series, timing.zone or "UTC")
    return rows.with_columns(pl.col("power_mw") * clock.HOUR / pl.col("interval"))


def _numbered(rows: pl.DataFrame, series: list[str]) -> Int[np.ndarray, " row"]:
    """A number from 0 for each farm or turbine."""
    names = rows["farm"] if series == ["farm"] else rows["farm"] + "\n" + rows["turbine"].fill_null("")
    return per_distinct(names, lambda distinct: pl.int_range(len(distinct), dtype=pl.Int32, eager=True)).to_numpy()


def _usual_spacing(rows: pl.DataFrame, series: list[str]) -> int:
    """The median seconds between a series' stamps, or 0 if each has only one."""
    gaps = rows.head(_SAMPLED_ROWS).group_by(series).agg(pl.col("time").unique().sort().diff())
    return int(gaps.select(pl.col("time").explode().median()).item() or 0)


def _averaged_samples(
    rows: pl.DataFrame, series: list[str], timing: Timing, spacing: int | None, export: Export
) -> pl.DataFrame:
    """Samples as means over intervals. `spacing` is the seconds between them, or None if that is uneven."""
    step = export.fleet.config.step or export.options.seconds("step")
    if step is None:
        how = f"has a reading every {clock.spell(spacing)}" if spacing else "has readings at uneven times"
        export.ask("step", "DURATION", f"{export.name} {how}. Give the step to average them to, like 1m or 10m.")
        return rows
    # Regular samples are kept by the minute, so that a step whose samples lie in two files is still averaged whole.
    length = clock.MINUTE if spacing else step
    grid = steps.local_grid(length, timing.zone or "UTC", rows["time"][0])
    within = pl.col("time") + int(timing.stamps == "start")  # a sample at a boundary then opens the next interval
    values = [name for name in rows.columns if name not in (*series, "time", "interval", ROW)]
    samples = rows.with_columns(map(possible, values))
    means = samples.group_by(*series, time=within + (grid.phase - within) % length, maintain_order=True)
    rows = means.agg(pl.first(ROW), *map(steps.averaged, values), count=pl.len())
    if spacing:
        rows = rows.filter(2 * pl.col("count") * spacing >= length)
    return rows.drop("count").with_columns(interval=pl.lit(length, pl.Int32))


def _lengths(
    rows: pl.DataFrame, times: np.ndarray, owner: np.ndarray, timing: Timing, is_energy: bool, export: Export
) -> Int[np.ndarray, " row"]:
    """The seconds that each reading covers: as the file or an option says, or else from the spacing of the stamps."""
    if timing.interval:
        return np.full_like(times, timing.interval)
    lengths = steps.intervals(times, owner, str(timing.stamps))
    told = export.options.seconds("interval")
    if told and not (lengths % told).any():
        return np.full_like(times, told)
    if export.given.interval:
        spacing = clock.spell(int(lengths[lengths % (told or 1) > 0][0]))
        raise InputError(
            f"{typed('interval')}: {export.name} has readings {spacing} apart, so they cannot each cover "
            f"{export.given.interval}.",
            file=export.path,
            value=export.given.interval,
            argument=typed("interval"),
        )

    usual = [history.interval for history in export.fleet.histories.values()]
    step = export.fleet.config.step
    if step and (not lengths.all() or lengths.max() > min([step, *usual])):
        for (farm,), own in rows.select("farm").with_row_index().partition_by("farm", as_dict=True).items():
            index = own["index"].to_numpy()
            expected = _expected_length(farm, times[index], int(lengths[index].min()), is_energy, export)
            if expected:
                lengths[index] = expected
    if not lengths.all():
        wanted = export.options.seconds("step")
        if not wanted:
            export.ask(
                "interval", "DURATION", f"{export.name} has only one time. Give the length of its interval, like 10m."
            )
        return np.full_like(times, wanted or clock.HOUR)
    return lengths


def _expected_length(farm: str, times: np.ndarray, spacing: int, is_energy: bool, export: Export) -> int | None:
    """The length of a farm's earlier readings, if these are sparser only because some are missing."""
    history = export.fleet.histories.get(name_key(export.fleet.farm(farm) or farm))
    step = export.fleet.config.step
    expected = history.interval if history else step
    if not expected or spacing == expected or spacing % expected:
        return None
    gaps = np.diff(steps.distinct_times(times))
    is_regular = np.count_nonzero(gaps == spacing) >= _FEWEST_REGULAR_GAPS
    is_older = history is not None and times.max() <= history.first
    if spacing and (history is None or is_older) and (is_regular or is_energy):
        return None
    if spacing == step and not export.has_known_layout:
        return None
    if is_regular:
        _report_sparser(farm, clock.spell(spacing), clock.spell(expected), is_energy, export)
    return expected


def _report_sparser(farm: str, spacing: str, expected: str, is_energy: bool, export: Export) -> None:
    """Sparser power in a known layout is a thinned feed, and gets a notice. Anything else is a question."""
    if is_energy or not export.has_known_layout:
        why = (
            f"the readings in {export.name} are {spacing} apart, and {farm}'s earlier ones {expected}. "
            f"Give {spacing} if each covers that long, or {expected} if those between are missing."
        )
        export.ask("interval", "DURATION", why)
    else:
        export.notices.append(
            f"{export.name}: {farm}'s readings are {spacing} apart, not {expected}, so those between count as gaps. "
            f"If each covers {spacing}, import it again with {typed('interval', spacing)}."
        )


def _past_last_minute(times: np.ndarray, lengths: np.ndarray, timing: Timing) -> np.ndarray:
    """Some loggers stamp an interval with its last minute, 00:29 for the half-hour to 00:30."""
    if timing.stamps != "end" or lengths[0] < _ROUND_TIME or (times[0] + clock.MINUTE) % _ROUND_TIME:
        return times
    ends = times + clock.MINUTE
    return times if (ends % _ROUND_TIME).any() else ends


def _strays(rows: pl.DataFrame, times: np.ndarray, lengths: np.ndarray, owner: np.ndarray) -> Bool[np.ndarray, " row"]:
    """Rows off their series' grid, and rows near a point of it that has a nearer row."""
    distance = np.abs(rows["time"].to_numpy() - times)
    phases = times % np.minimum(lengths, clock.HOUR)  # longer steps shift with summer time
    if not distance.any() and phases.min() == phases.max():
        return np.zeros(len(times), bool)
    placed = pl.DataFrame({"owner": owner, "time": times, "length": lengths, "phase": phases, "distance": distance})
    is_off = pl.col("phase") != pl.col("phase").mode().min().over("owner", "length")
    has_nearer = pl.col("distance") > pl.col("distance").min().over("owner", "time")
    return placed.select(is_off | has_nearer).to_series().to_numpy()
