"""Forecasts from a trained model."""

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.stamps import Instant, instant
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.quantiles import DECILES, Levels, percent_levels
from windahead.forecasting.saving import load_model


def forecast(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    *,
    at: Instant | None = None,
    quantiles: Levels = DECILES,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The forecast table from one origin: `at` (a time, or "now"), or else the latest measurement."""
    path, levels = None if out is None else files.table_path(out), percent_levels(quantiles)
    trained, loaded, origin = prepared(model, fleet, at)
    forecasts = trained.predict(loaded, np.array([origin]), levels)
    return files.also_written(forecasts.table(loaded.timezone, loaded.simulated or trained.simulated), path)


def explain(
    model: Forecaster | PathLike, fleet: FleetLike, *, at: Instant | None = None, out: PathLike | None = None
) -> dict[str, pl.DataFrame]:
    """Tables that show how a forecast came about. With `out`, each is written into that folder as CSV."""
    folder = None if out is None else files.output_path(out, folder=True)
    trained, loaded, origin = prepared(model, fleet, at)
    if not (tables := trained.explain(loaded, np.array([origin]))):
        raise InputError(f"{trained.name} has nothing to explain. stan shows its attention, and msin its branches.")
    if folder:
        with files.staged(folder) as draft:
            files.write_tables(tables, draft)
    return tables


def prepared(model: Forecaster | PathLike, fleet: FleetLike, at: Instant | None) -> tuple[Forecaster, Fleet, int]:
    """The model, the fleet and the origin, once the user has been told what the forecast will lack."""
    trained = model if isinstance(model, Forecaster) else load_model(model)
    loaded = load_fleet(fleet, weather=bool(trained.weather))
    if loaded.step != trained.step:
        raise InputError(
            f"The model was trained on readings every {clock.spell(trained.step)}, and this fleet has them every "
            f"{clock.spell(loaded.step)}. Train a model on this fleet."
        )
    if at is None:
        origin = loaded.latest_origin()
        notices.about_latest(loaded)
    else:
        origin = loaded.grid.floor(instant(at, loaded.timezone, "--at"))
    notices.about_forecast(trained, loaded, origin)
    return trained, loaded, origin
