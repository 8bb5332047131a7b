"""The energy that was lost to declared outages and to curtailment."""

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import arrays, clock, parallel
from windahead.fleet.fleet import Fleet
from windahead.fleet.plant import exceeds
from windahead.products.table import Forecasts
from windahead.products.units import Units

ByTime = Float[np.ndarray, "time farm"]
_COLUMNS = ("metered_mwh", "outage_mwh", "curtailment_mwh", "unknown_hours")


def freshest_possible(forecasts: Forecasts) -> tuple[Int[np.ndarray, " time"], ByTime]:
    """Every stamp from the first target to the last, with the farms' `possible_mw` from the last origin before it."""
    times = np.arange(forecasts.times[0, 0], forecasts.times[-1, -1] + 1, forecasts.step)
    origin = np.searchsorted(forecasts.origins, times) - 1
    lead = (times - forecasts.origins[origin]) // forecasts.step - 1
    is_forecast = lead < len(forecasts.offsets)
    possible_mw = forecasts.possible[origin, lead * is_forecast, : len(forecasts.units.farm_capacity)]
    return times, np.where(is_forecast[:, None], possible_mw, np.float32("nan"))


def lost_energy(
    fleet: Fleet, units: Units, times: Int[np.ndarray, " time"], possible_mw: ByTime, until: int
) -> pl.DataFrame:
    """A row for each unit, over the intervals that end at `times`, by what had arrived by `until`.

    Where some turbines ran freely, their readings tell what the others would have given. Where the farm stood still or
    was held at a limit, the forecast's `possible_mw` does. Without either, the hours count as unknown.
    """
    sums = np.zeros((len(_COLUMNS), len(fleet.names)))
    for part in parallel.batches(len(fleet.names), parallel.FARMS_AT_ONCE):
        farms = np.arange(part.start, part.stop)
        *shares, is_unknown = _losses(fleet, times, farms, possible_mw[:, part] / fleet.capacity[part], until)
        sums[:-1, part] = np.nansum(shares, 1, dtype=float) * fleet.capacity[part]
        sums[-1, part] = is_unknown.sum(0)
    by_unit = units.summed(sums * fleet.step / clock.HOUR)
    span = clock.datetimes(np.array([times[0] - fleet.step, times[-1]]), fleet.timezone)
    table = pl.DataFrame({"unit": units.names, "level": units.levels})
    table = table.with_columns(start=pl.lit(span[:1]).first(), end=pl.lit(span[1:]).first())
    return table.with_columns(**dict(zip(_COLUMNS, by_unit, strict=True)))


def _losses(fleet: Fleet, times: np.ndarray, farms: np.ndarray, forecast: ByTime, until: int) -> list[ByTime]:
    """As shares of capacity: the meter, what outages took and what limits took; then where those are unknown."""
    meter = fleet.meters.meter(until, times, farms)
    if not fleet.meters.declares:
        return [meter, 0 * meter, 0 * meter, np.zeros(meter.shape, bool)]
    plant, is_curtailed = fleet.meters.declared(until, times, farms)
    at_least = plant.at_least(meter)
    is_held = plant.is_held(meter) | is_curtailed | (np.isnan(meter) & (plant.most < plant.available))
    by_forecast = np.maximum(arrays.ratio(forecast, plant.built), arrays.fill(at_least, 0))
    potential = np.where(is_held | np.isnan(at_least), by_forecast, at_least)

    is_out = (plant.available < plant.built) & ~exceeds(meter, plant.available, plant.built)
    to_outages = np.where(is_out, potential * (plant.built - plant.available), 0)
    delivered = arrays.fill(meter, plant.most)
    to_limits = np.where(is_held, (potential * plant.available - delivered).clip(0), 0)
    return [meter, to_outages, to_limits, np.isnan(to_outages + to_limits)]
