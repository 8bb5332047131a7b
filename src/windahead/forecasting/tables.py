"""The tables of results from one origin."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from jaxtyping import Int

from windahead import clock, parallel
from windahead.errors import InputError, typed
from windahead.fleet.load import FleetLike
from windahead.forecasting.preparing import ForecasterLike, Prepared, forecaster_of, load_for
from windahead.frames import ForecastTable, NoticedTable, RampTable, ScenarioTable, ScheduleTable, WarningTable
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.products.delivery import DeliveryDay, interval_seconds, schedule_table, units_at
from windahead.products.notice_tables import notice_columns, notice_table
from windahead.products.scenarios import Ramp, ramp_count, ramp_table, scenario_table
from windahead.products.schedule import Prices
from windahead.products.table import Forecasts
from windahead.products.warnings import warning_table
from windahead.progress import log

Result = TypeVar("Result", bound=NoticedTable)


def forecast(prepared: Prepared, percents: Sequence[float]) -> ForecastTable:
    rows = _forecasts(prepared, percents).table(prepared.fleet.timezone)
    return _result(ForecastTable, prepared, rows, _notices_by_lead(prepared))


def scenarios(prepared: Prepared, count: int, argument: str) -> ScenarioTable:
    """`argument` is the name under which the count was given."""
    forecaster = prepared.forecaster
    template = forecaster.template(prepared.fleet, count, typed(argument))
    rows = scenario_table(forecaster.name, prepared.distributions, template, prepared.units)
    of_first = _notices_by_lead(prepared)
    of_later = of_first.with_columns(notices=pl.lit(""))
    return _result(ScenarioTable, prepared, rows, pl.concat([of_first] + [of_later] * (count - 1), rechunk=True))


def path_of_scenarios(forecasts: Path | None) -> Path | None:
    """The file for the scenarios that go with a file of forecasts."""
    if forecasts is None:
        message = "scenarios= writes a file beside `out`. For a frame of them, call windahead.scenarios."
        raise InputError(message, argument="scenarios")
    return outputs.table_for(forecasts.with_stem(f"{forecasts.stem}-scenarios"), "scenarios")


def ramps(prepared: Prepared, size: float, within: clock.Duration | None) -> RampTable:
    ramp = Ramp.of(size, within, prepared.fleet.step)
    return _result(RampTable, prepared, _ramp_rows(prepared, ramp), _notices_by_lead(prepared))


def warnings(prepared: Prepared, ramp_size: float, ramp_within: clock.Duration | None) -> WarningTable:
    ramp = Ramp.of(ramp_size, ramp_within, prepared.fleet.step, names=(typed("ramp_size"), typed("ramp_within")))
    rows = warning_table(prepared.distributions, prepared.units, prepared.notices, ramp, _ramp_rows(prepared, ramp))
    whole_horizon = _lead_edges(prepared)[[0, -1]]
    unit_of_row = rows["unit"].cast(pl.Enum(prepared.units.names)).to_physical()
    return _result(WarningTable, prepared, rows, _notices_between(prepared, whole_horizon)[unit_of_row])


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
    loaded = load_for(forecaster_of(model), fleet, lambda read: DeliveryDay.of(read, gate, day).origin)
    forecaster = loaded.forecaster
    delivery = DeliveryDay.of(loaded.fleet, gate, day)
    chosen = units_at(level, forecaster.units(loaded.fleet))
    delivery.check_reach(forecaster.horizon * forecaster.step)
    log.info(delivery.describe(prices.percent))

    prepared = Prepared.of(loaded._replace(origin=delivery.origin), delivery.end - delivery.origin, delivery.notices)
    rows = schedule_table(
        _forecasts(prepared, [prices.percent]), prepared.distributions.known, delivery, interval, chosen
    )
    edges = delivery.edges(interval)
    of_chosen = _notices_between(prepared, edges).filter(np.tile(chosen, len(edges) - 1))
    return _result(ScheduleTable, prepared, rows, of_chosen)


def explanations(prepared: Prepared) -> dict[str, pl.DataFrame]:
    forecaster = prepared.forecaster
    tables = forecaster.explain(prepared.fleet, prepared.origins)
    if not tables:
        message = f"{forecaster.name} has nothing to explain. fleetnet, stan and msin do."
        raise InputError(message, argument=typed("model"), value=forecaster.name)
    return tables


@parallel.one_blas_thread
def _forecasts(prepared: Prepared, percents: Sequence[float]) -> Forecasts:
    aggregator = prepared.forecaster.aggregator(prepared.fleet, percents)
    return aggregator.forecasts(prepared.forecaster.name, prepared.origins, aggregator(prepared.distributions))


def _ramp_rows(prepared: Prepared, ramp: Ramp) -> pl.DataFrame:
    forecaster = prepared.forecaster
    template = forecaster.template(prepared.fleet, ramp_count(prepared.distributions.mean.size))
    return ramp_table(forecaster.name, prepared.distributions, template, prepared.units, ramp)


def _lead_edges(prepared: Prepared) -> Int[np.ndarray, " lead+1"]:
    return prepared.origins + np.arange(prepared.forecaster.horizon + 1) * prepared.fleet.step


def _notices_by_lead(prepared: Prepared) -> pl.DataFrame:
    return _notices_between(prepared, _lead_edges(prepared))


def _notices_between(prepared: Prepared, edges: Int[np.ndarray, " edge"]) -> pl.DataFrame:
    by_origin = {prepared.origins.item(): prepared.notices}
    return notice_columns(by_origin, prepared.units, prepared.origins, edges[None])


def _result(kind: type[Result], prepared: Prepared, rows: pl.DataFrame, notices_of_rows: pl.DataFrame) -> Result:
    result = kind(prepared.forecaster.labelled(rows, prepared.fleet).hstack(notices_of_rows))
    result.notices = notice_table(prepared.notices, prepared.fleet.timezone)
    return result
