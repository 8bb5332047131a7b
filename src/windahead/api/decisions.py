"""What dispatchers and traders act on: ramp warnings and schedules."""

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.api.forecasts import loaded_together, prepared
from windahead.files import PathLike
from windahead.fleet.load import FleetLike
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.products.delivery import DeliveryDay, interval_seconds, schedule_table, units_at
from windahead.products.scenarios import Ramp, ramp_count, ramp_table
from windahead.products.schedule import Prices
from windahead.progress import log


def ramps(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    *,
    size: float = 0.2,
    within: clock.Duration = "1h",
    at: Instant | None = None,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The probability that each farm, each group and the total rises or falls sharply.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a `Fleet`, or a mapping of frames.
        size: The least change that is a ramp, as a share of the unit's capacity: above 0 and up to 1.
        within: The time that the change may take, like "1h". At least the fleet's step.
        at: The origin: a time, or "now". By default the latest measurement.
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each time and unit, with probabilities from 0 to 1. `rise` and `fall` are for a ramp that ends at
        `time`, and `rise_by` and `fall_by` for any ramp up to then.
    """
    path = outputs.table_for(out, "ramps")
    trained, loaded, origin = prepared(model, fleet, at)
    ramp = Ramp.of(size, within, loaded.step)
    distributions = trained.distributions(loaded, origin)
    template = trained.template(loaded, ramp_count(distributions.mean.size))
    table = ramp_table(trained.name, distributions, template, trained.units(loaded), ramp)
    return files.also_written(trained.labelled(table, loaded), path)


def schedule(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    gate: str = "12:00",
    *,
    step: clock.Duration = "15m",
    day: Instant | None = None,
    shortfall: float = 1.0,
    surplus: float = 1.0,
    level: str = "total",
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The schedule for a local day, from what is known at the gate on the day before.

    It is the quantile that minimises the expected cost of deviations. With equal prices, that is the median.

    Args:
        model: A trained model, or its file. Its horizon must reach the end of the day, as it does if it was trained
            with the same `gate`.
        fleet: A fleet folder, a `Fleet`, or a mapping of frames. It must state its time zone.
        gate: The local time by which the schedule is due, like "12:00".
        step: The length of the schedule's intervals, which must divide an hour: "15m", "30m" or "60m".
        day: The day of delivery. By default tomorrow or, if the readings ended over a week ago, the day after them.
        shortfall: The cost of each MWh that is delivered short of the schedule, in any currency.
        surplus: The cost of each MWh that is delivered beyond it, in the same currency.
        level: Which units get rows: "total", "farm", "region" or "cluster".
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each interval and unit: `start`, `end`, `unit`, the schedule as `schedule_mw` and `schedule_mwh`,
        and the expected power as `mean_mw`.
    """
    path = outputs.table_for(out, "schedule")
    prices = Prices(shortfall, surplus)
    interval = interval_seconds(step)
    trained, loaded, _ = loaded_together(model, fleet, lambda read: DeliveryDay.of(read, gate, day).origin)
    delivery = DeliveryDay.of(loaded, gate, day)
    chosen = units_at(level, trained.units(loaded))
    delivery.check_reach(trained.horizon * trained.step)
    log.info(delivery.describe(prices.level))
    notices.about_forecast(trained, loaded, delivery.origin, until=delivery.end)
    forecasts = trained.predict(loaded, np.array([delivery.origin]), [prices.level])
    table = schedule_table(forecasts, delivery, interval, chosen)
    return files.also_written(trained.labelled(table, loaded), path)
