"""Forecasts from a trained model."""

import polars as pl

from windahead import files
from windahead.files import PathLike
from windahead.fleet.load import FleetLike
from windahead.forecasting import tables
from windahead.forecasting.preparing import ForecasterLike, prepare
from windahead.frames import ForecastTable, ScenarioTable
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.postprocess.chain import StepNames
from windahead.products.percents import DECILES, Percents, parse_percents


def forecast(
    model: ForecasterLike,
    fleet: FleetLike,
    *,
    at: Instant | None = None,
    quantiles: Percents = DECILES,
    scenarios: int = 0,
    skip: StepNames = None,
    out: PathLike | None = None,
) -> ForecastTable:
    """Forecast every farm, every region and cluster, and the total, from one origin.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        at: The origin: a time, or "now". By default the latest measurement. A time without a zone is in the fleet's.
        quantiles: Percents from 0.1 to 99.9, as numbers or like "5,50,95", "1:99" or "0.1%". Bare numbers that are
            all below 1 are probabilities.
        scenarios: How many joint paths to write beside `out`, as `<out>-scenarios`.
        skip: The steps after the model to switch off, in a list or like "bias,states".
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each time and unit, with `mean_mw`, quantiles such as `q10`, and `possible_mw`, all in MW.
        Its `.notices` is a frame of what the forecast lacked.
    """
    path = outputs.table_for(out, "forecasts")
    scenarios_path = tables.path_of_scenarios(path) if scenarios else None
    percents = parse_percents(quantiles)
    prepared = prepare(model, fleet, at, skip)
    if scenarios_path:
        files.also_written(tables.scenarios(prepared, scenarios, "scenarios"), scenarios_path)
    return files.also_written(tables.forecast(prepared, percents), path)


def scenarios(
    model: ForecasterLike,
    fleet: FleetLike,
    count: int = 100,
    *,
    at: Instant | None = None,
    out: PathLike | None = None,
) -> ScenarioTable:
    """Draw equally likely paths over farms and leads, with the dependence of real errors.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        count: How many paths to draw.
        at: The origin: a time, or "now". By default the latest measurement.
        out: A file to write the table to as well: .parquet, .csv or .xlsx.

    Returns:
        A row for each scenario, time and unit, with `power_mw` in MW. In each scenario a group is the sum of its farms.
        Its `.notices` is a frame of what the forecast lacked.
    """
    path = outputs.table_for(out, "scenarios")
    table = tables.scenarios(prepare(model, fleet, at), count, "count")
    return files.also_written(table, path)


def explain(
    model: ForecasterLike, fleet: FleetLike, *, at: Instant | None = None, out: PathLike | None = None
) -> dict[str, pl.DataFrame]:
    """Show how a forecast of fleetnet, stan or msin came about.

    Args:
        model: A trained model, or its file.
        fleet: A fleet folder, a mapping of its tables, or a loaded `Fleet`.
        at: The origin: a time, or "now". By default the latest measurement.
        out: A folder to write each table into as well, as CSV.

    Returns:
        Tables by their names, which depend on the model.
    """
    folder = outputs.folder_for(out, [])
    explanations = tables.explanations(prepare(model, fleet, at))
    if folder:
        with outputs.staged_folder(folder) as draft:
            files.write_tables(explanations, draft)
    return explanations
