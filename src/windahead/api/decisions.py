"""What dispatchers and traders act on: ramp warnings and schedules."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.api.forecasts import loaded_together, prepared
from windahead.errors import InputError, choices
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.io import outputs
from windahead.io.stamps import Instant, instant
from windahead.products.scenarios import Ramp, ramp_count, ramp_table
from windahead.products.schedule import Gate, Prices, energy
from windahead.progress import log

_LIVE_WITHIN = 7 * clock.DAY  # a fleet whose readings are older than this is a record, and has its own "today"


def ramps(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    *,
    size: float = 0.2,
    within: clock.Duration = "1h",
    at: Instant | None = None,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The probability that each unit rises, or falls, by `size` of its capacity within `within`.

    `rise` and `fall` are for a ramp that ends at `time`, and `rise_by` and `fall_by` for any up to then.
    """
    path = outputs.table_for(out, "ramps")
    trained, loaded, origin = prepared(model, fleet, at)
    ramp, distributions = Ramp.of(size, within, loaded.step), trained.distributions(loaded, origin)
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
    """The schedule for a local day (by default tomorrow), from what is known at the gate on the day before.

    It is the quantile that minimises the expected cost of deviations, at `shortfall` for each MWh delivered short and
    `surplus` for each MWh beyond. `level` chooses the units: total, farm, region or cluster.
    """
    path, prices, length = (
        outputs.table_for(out, "schedule"),
        Prices(shortfall, surplus),
        clock.seconds(step, "--step"),
    )
    if length < clock.MINUTE or clock.HOUR % length:
        raise InputError(f"--step: '{step}' does not divide an hour. Give 15m, 30m or 60m.")

    def delivery_in(loaded: Fleet) -> tuple[Gate, date]:
        closure, zone = Gate.of(gate, loaded.local_zone("--gate")), loaded.timezone
        return closure, _tomorrow(loaded, closure) if day is None else closure.day_of(instant(day, zone, "--day"))

    trained, loaded, origin = loaded_together(model, fleet, lambda f: f.grid.floor(Gate.closes(*delivery_in(f))))
    (closure, delivery), units = delivery_in(loaded), trained.units(loaded)
    if not (chosen := np.array(units.levels) == level.lower()).any():
        raise InputError(f"--level: this fleet has no '{level}'. {choices(level, dict.fromkeys(units.levels))}")
    start, end = closure.delivery(delivery)
    if origin + trained.horizon * trained.step < end:
        raise InputError(
            f"This day ends {clock.spell(end - origin)} after the gate, and the model reaches only "
            f"{clock.spell(trained.horizon * trained.step)}. Train one with --gate {closure.at:%H:%M}."
        )
    log.info(
        f"Scheduling {delivery} at q{prices.level:g}, from what is known at {clock.show(origin, loaded.timezone)}."
    )
    notices.about_forecast(trained, loaded, origin, until=end)
    mean, quantile = trained.predict(loaded, np.array([origin]), [prices.level]).values[:, 0][..., chosen]
    edges, count = np.append(np.arange(start, end, length), end), int(chosen.sum())
    scheduled, expected, hours = (
        energy(quantile, origin, loaded.step, edges),
        energy(mean, origin, loaded.step, edges),
        np.diff(edges)[:, None] / clock.HOUR,
    )
    table = pl.DataFrame(
        {
            "start": clock.datetimes(edges[:-1].repeat(count), loaded.timezone),
            "end": clock.datetimes(edges[1:].repeat(count), loaded.timezone),
            "unit": np.tile(np.array(units.names)[chosen], len(hours)),
            "schedule_mw": (scheduled / hours).ravel(),
            "schedule_mwh": scheduled.ravel(),
            "mean_mw": (expected / hours).ravel(),
        }
    )
    return files.also_written(trained.labelled(table, loaded), path)


def _tomorrow(fleet: Fleet, gate: Gate) -> date:
    newest, now = int(fleet.stamps()[-1]), clock.now()
    return gate.day_of(now if abs(now - newest) < _LIVE_WITHIN else newest - 1) + timedelta(days=1)
