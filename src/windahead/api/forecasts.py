"""Forecasts from a trained model."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from windahead import files
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model
from windahead.io import outputs
from windahead.io.stamps import Instant, instant
from windahead.products.percents import DECILES, Percents, parse_percents
from windahead.products.scenarios import scenario_table


def forecast(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    *,
    at: Instant | None = None,
    quantiles: Percents = DECILES,
    scenarios: int = 0,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The forecast table from one origin: `at` (a time, or "now"), or else the latest measurement.

    With `out`, `scenarios` writes that many joint paths beside it, as `<out>-scenarios`.
    """
    path, levels = outputs.table_for(out, "forecasts"), parse_percents(quantiles)
    if scenarios and not path:
        raise InputError("scenarios= writes a file beside `out`. For a frame of them, call windahead.scenarios.")
    beside = outputs.table_for(path.with_stem(f"{path.stem}-scenarios"), "scenarios") if path and scenarios else None
    trained, loaded, origin = prepared(model, fleet, at)
    table = trained.labelled(trained.predict(loaded, np.array([origin]), levels).table(loaded.timezone), loaded)
    if beside:
        files.also_written(_scenarios(trained, loaded, origin, scenarios), beside)
    return files.also_written(table, path)


def scenarios(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    count: int = 100,
    *,
    at: Instant | None = None,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """Equally likely paths over farms and leads, with the dependence of real errors. Groups are sums of their farms."""
    path = outputs.table_for(out, "scenarios")
    return files.also_written(_scenarios(*prepared(model, fleet, at), count), path)


def _scenarios(model: Forecaster, fleet: Fleet, origin: int, count: int) -> pl.DataFrame:
    template = model.template(fleet, count)
    return model.labelled(
        scenario_table(model.name, model.distributions(fleet, origin), template, model.units(fleet)), fleet
    )


def explain(
    model: Forecaster | PathLike, fleet: FleetLike, *, at: Instant | None = None, out: PathLike | None = None
) -> dict[str, pl.DataFrame]:
    """Tables that show how a forecast came about. With `out`, each is written into that folder as CSV."""
    folder = outputs.folder_for(out, [])
    trained, loaded, origin = prepared(model, fleet, at)
    if not (tables := trained.explain(loaded, np.array([origin]))):
        raise InputError(f"{trained.name} has nothing to explain. fleetnet, stan and msin do.")
    if folder:
        with outputs.staged_folder(folder) as draft:
            files.write_tables(tables, draft)
    return tables


def loaded_together(
    model: Forecaster | PathLike, fleet: FleetLike, origin_in: Callable[[Fleet], int]
) -> tuple[Forecaster, Fleet, int]:
    """The model, as much of the fleet as it reads, and the origin. A long history thus costs no time."""
    trained = model if isinstance(model, Forecaster) else load_model(model)
    load = partial(load_fleet, fleet, weather=bool(trained.weather))
    if trained.lookback is not None and not isinstance(fleet, Fleet):
        with suppress(InputError):  # the whole fleet then shows whether anything is wrong
            recent = load(since=trained.until - trained.lookback)
            if recent.step == trained.step and (origin := origin_in(recent)) >= trained.until:
                return trained, recent, origin
    trained.check_fits(loaded := load())
    return trained, loaded, origin_in(loaded)


def prepared(model: Forecaster | PathLike, fleet: FleetLike, at: Instant | None) -> tuple[Forecaster, Fleet, int]:
    """The model, the fleet and the origin, once the user has been told what the forecast will lack."""

    def origin_in(loaded: Fleet) -> int:
        return loaded.latest_origin() if at is None else loaded.grid.floor(instant(at, loaded.timezone, "--at"))

    trained, loaded, origin = loaded_together(model, fleet, origin_in)
    if at is None:
        notices.about_latest(loaded)
    notices.about_forecast(trained, loaded, origin)
    return trained, loaded, origin
