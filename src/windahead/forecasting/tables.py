"""The tables of results from one origin."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError, typed
from windahead.fleet.load import FleetLike
from windahead.forecasting import notices
from windahead.forecasting.preparing import ForecasterLike, Prepared, forecaster_of, load_for
from windahead.frames import ForecastTable, RampTable, ScenarioTable, ScheduleTable
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.products.delivery import DeliveryDay, interval_seconds, schedule_table, units_at
from windahead.products.scenarios import Ramp, ramp_count, ramp_table, scenario_table
from windahead.products.schedule import Prices
from windahead.progress import log


def forecast(prepared: Prepared, percents: Sequence[float]) -> ForecastTable:
    forecaster, fleet, origin = prepared
    forecasts = forecaster.predict(fleet, np.array([origin]), percents)
    return ForecastTable(forecaster.labelled(forecasts.table(fleet.timezone), fleet))


def scenarios(prepared: Prepared, count: int, argument: str) -> ScenarioTable:
    """`argument` is the name under which the count was given."""
    forecaster, fleet, origin = prepared
    template = forecaster.template(fleet, count, typed(argument))
    distributions = forecaster.distributions(fleet, origin)
    table = scenario_table(forecaster.name, distributions, template, forecaster.units(fleet))
    return ScenarioTable(forecaster.labelled(table, fleet))


def path_of_scenarios(forecasts: Path | None) -> Path | None:
    """The file for the scenarios that go with a file of forecasts."""
    if forecasts is None:
        message = "scenarios= writes a file beside `out`. For a frame of them, call windahead.scenarios."
        raise InputError(message, argument="scenarios")
    return outputs.table_for(forecasts.with_stem(f"{forecasts.stem}-scenarios"), "scenarios")


def ramps(prepared: Prepared, size: float, within: clock.Duration | None) -> RampTable:
    forecaster, fleet, origin = prepared
    ramp = Ramp.of(size, within, fleet.step)
    distributions = forecaster.distributions(fleet, origin)
    template = forecaster.template(fleet, ramp_count(distributions.mean.size))
    table = ramp_table(forecaster.name, distributions, template, forecaster.units(fleet), ramp)
    return RampTable(forecaster.labelled(table, fleet))


def schedule(
    model: ForecasterLike,
    fleet: FleetLike,
    gate: str,
    day: Instant | None,
    step: clock.Duration,
    prices: Prices,
    level: str,
) -> ScheduleTable:
    """Its origin is the gate's closure on the day before delivery."""
    interval = interval_seconds(step)
    forecaster, loaded, _ = load_for(forecaster_of(model), fleet, lambda read: DeliveryDay.of(read, gate, day).origin)
    delivery = DeliveryDay.of(loaded, gate, day)
    units = units_at(level, forecaster.units(loaded))
    delivery.check_reach(forecaster.horizon * forecaster.step)
    log.info(delivery.describe(prices.percent))
    notices.about_forecast(forecaster, loaded, delivery.origin, until=delivery.end)

    forecasts = forecaster.predict(loaded, np.array([delivery.origin]), [prices.percent])
    table = schedule_table(forecasts, delivery, interval, units)
    return ScheduleTable(forecaster.labelled(table, loaded))


def explanations(prepared: Prepared) -> dict[str, pl.DataFrame]:
    forecaster, fleet, origin = prepared
    tables = forecaster.explain(fleet, np.array([origin]))
    if not tables:
        message = f"{forecaster.name} has nothing to explain. fleetnet, stan and msin do."
        raise InputError(message, argument=typed("model"), value=forecaster.name)
    return tables
