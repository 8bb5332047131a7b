"""What dispatchers and traders act on: warnings, ramps and schedules."""

from windahead import clock, files
from windahead.files import PathLike
from windahead.fleet.load import FleetLike
from windahead.forecasting import tables
from windahead.forecasting.preparing import ForecasterLike, prepare
from windahead.frames import RampTable, ScheduleTable, WarningTable
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.products.schedule import Prices


def warnings(
    model: ForecasterLike,
    fleet: FleetLike,
    *,
    at: Instant | None = None,
    ramp_size: float = 0.2,
    ramp_within: clock.Duration | None = None,
    out: PathLike | None = None,
) -> WarningTable:
    """What needs attention within the horizon: ramps, storms, icing, farms that are down or held back, and bad feeds.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        at: The origin: a time, or "now". By default the latest measurement.
        ramp_size: The least change that is a ramp, as a share of the unit's capacity: above 0 and up to 1.
        ramp_within: The time that the change may take, like "2h". By default an hour, or a step if that is longer.
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each warning, with `kind`, `unit`, `level`, `start`, `end`, a `chance` from 0 to 1, `at_stake_mw` and
        a `sentence`. The largest product of chance and MW comes first. Without warnings, it has no rows.
        Its `.notices` is a frame of what the forecast lacked.
    """
    path = outputs.table_for(out, "warnings")
    table = tables.warnings(prepare(model, fleet, at), ramp_size, ramp_within)
    return files.also_written(table, path)


def ramps(
    model: ForecasterLike,
    fleet: FleetLike,
    *,
    size: float = 0.2,
    within: clock.Duration | None = None,
    at: Instant | None = None,
    out: PathLike | None = None,
) -> RampTable:
    """The probability that each farm, each group and the total rises or falls sharply.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        size: The least change that is a ramp, as a share of the unit's capacity: above 0 and up to 1.
        within: The time that the change may take, like "2h". By default an hour, or a step if that is longer.
        at: The origin: a time, or "now". By default the latest measurement.
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each time and unit, with probabilities from 0 to 1. `rise` and `fall` are for a ramp that ends at
        `time`, and `rise_by` and `fall_by` for any ramp up to then.
        Its `.notices` is a frame of what the forecast lacked.
    """
    path = outputs.table_for(out, "ramps")
    table = tables.ramps(prepare(model, fleet, at), size, within)
    return files.also_written(table, path)


def schedule(
    model: ForecasterLike,
    fleet: FleetLike,
    gate: str = "12:00",
    *,
    step: clock.Duration = "15m",
    day: Instant | None = None,
    shortfall: float = 1.0,
    surplus: float = 1.0,
    level: str = "total",
    out: PathLike | None = None,
) -> ScheduleTable:
    """The schedule for a local day, from what is known at the gate on the day before.

    It is the quantile that minimises the expected cost of deviations. With equal prices, that is the median.

    Args:
        model: A trained model, or its file. Its horizon must reach the end of the day, as it does if it was trained
            with the same `gate`.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`. It must state its time zone.
        gate: The local time by which the schedule is due, like "12:00".
        step: The length of the schedule's intervals, which must divide an hour: "15m", "30m" or "60m".
        day: The day of delivery. By default tomorrow. A fleet that has had neither readings nor weather for 30
            days gets the day after its last reading, with a notice.
        shortfall: The cost of each MWh that is delivered short of the schedule, in any currency.
        surplus: The cost of each MWh that is delivered beyond it, in the same currency.
        level: Which units get rows: "total", "farm", "region" or "cluster".
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each interval and unit: `start`, `end`, `unit`, the schedule as `schedule_mw` and `schedule_mwh`,
        and the expected power as `mean_mw`.
        Its `.notices` is a frame of what the forecast lacked.
    """
    path = outputs.table_for(out, "schedule")
    table = tables.schedule(model, fleet, gate, day, step, Prices(shortfall, surplus), level)
    return files.also_written(table, path)
