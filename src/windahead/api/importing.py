"""Importing people's files into a fleet folder, and looking after its imports."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from windahead.clock import Duration
from windahead.files import PathLike
from windahead.fleet.load import bring_up_to_date, fleet_folder
from windahead.io.exports.options import Doubt, Options
from windahead.io.ledger import amending
from windahead.io.ledger.importing import import_exports
from windahead.io.ledger.result import Imported


def import_files(
    paths: PathLike | Sequence[PathLike],
    into: PathLike,
    *,
    table: Literal["measurements", "weather", "outages", "farms", "turbines"] | None = None,
    farm: str | None = None,
    turbine: str | None = None,
    capacity: float | str | Sequence[str] | None = None,
    rating: float | None = None,
    stopped: str | int | Sequence[str | int] | None = None,
    latitude: float | None = None,
    longitude: float | None = None,
    time: str | int | Sequence[str | int] | None = None,
    power: str | int | Sequence[str | int] | None = None,
    column: str | Sequence[str] | None = None,
    unit: str | Sequence[str] | None = None,
    counter: bool | None = None,
    where: str | Sequence[str] | None = None,
    farm_column: str | int | None = None,
    turbine_column: str | int | None = None,
    columns: Literal["farms", "turbines"] | None = None,
    files: Literal["farms", "turbines"] | None = None,
    sheets: Literal["farms", "turbines"] | None = None,
    timezone: str | None = None,
    stamps: Literal["start", "end"] | None = None,
    interval: Duration | None = None,
    first_period: Literal[0, 1] | None = None,
    step: Duration | None = None,
    day_first: bool | None = None,
    year_first: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    source: str | None = None,
    weather_delay: Duration | None = None,
    known_ahead: Duration | None = None,
    confirm: Doubt | Sequence[Doubt] | None = None,
) -> Imported:
    """Read exports into a fleet folder.

    Start with no options: whatever the files leave open is asked for in one error, with the call to try next. The
    answers are saved with the fleet, so the next export of the same layout needs none.

    A file's column is named by its heading, by its number from 1, or by a pattern with `*`. A duration is a
    `timedelta`, or a text like `"10m"` or `"6h"`.

    Args:
        paths: Text, Excel, Parquet or NetCDF files, or folders of them.
        into: The fleet folder, which is made if need be.
        table: What the files hold. The default is measurements.
        farm: The farm that the files are for. In a file of several farms, the one to read.
        turbine: The turbine that the file is for.
        capacity: The farm's installed capacity, in MW. For several farms, texts like `"Hill=12.5"`.
        rating: The rating of each turbine in a status log, in MW.
        stopped: The statuses that mean a stop, in a status log.
        latitude: Of the farm, in degrees north.
        longitude: Of the farm, in degrees east.
        time: The column of times, or several columns with the date first.
        power: The columns of measured power or energy.
        column: Any other columns, as texts like `"wind_speed=WS"` with our name first.
        unit: The unit of power, like `"kW"` or `"MW"`, or of the energy in each interval, like `"kWh"`. For other
            columns, texts like `"wind_speed=km/h"`.
        counter: Whether the energy is a meter's running count.
        where: Texts like `"Site=Hill"`, with a column first. Only such rows are read.
        farm_column: The column that names each row's farm.
        turbine_column: The column that names each row's turbine.
        columns: There is a column for each farm, or for each turbine.
        files: There is a file for each farm or turbine, named after it.
        sheets: There is a sheet for each farm or turbine, named after it.
        timezone: The zone of times without an offset, like `"Europe/Berlin"`, `"UTC"` or `"UTC+10"`.
        stamps: Which end of its interval a time marks.
        interval: How long each reading or numbered period is.
        first_period: The number of a day's first period.
        step: A new fleet's time step, in whole minutes up to a day. The default is that of the readings.
        day_first: Whether 01/02/2026 is in February.
        year_first: Whether 26/12/13 is a day of 2026.
        decimal: The decimal mark, where numbers like 1,234 leave it open.
        encoding: The encoding of text files, like `"cp1252"` or `"shift_jis"`. By default it is detected.
        source: The weather model that the files are from.
        weather_delay: The duration from a weather run's issue time until it arrives.
        known_ahead: For weather without issue times, how long before its time each value was known.
        confirm: Doubts that an import has raised, to go on despite them.

    Returns:
        How the files were read, their rows, and what changed in the fleet.

    Raises:
        InputError: If the files leave something open, or cannot be read. Nothing is stored then.
    """
    return import_exports(paths, into, Options.among(locals()))


def imports(fleet: PathLike, *, undo: int | None = None) -> pl.DataFrame:
    """List a fleet's imports, or take one back.

    Args:
        fleet: The fleet folder.
        undo: The number of an import to take back first. The fleet is then as if that had never been made.

    Returns:
        A row for each import, oldest first, with the columns number, imported_at, table, status, files, farms, rows,
        first, last and options. Times are in the fleet's zone, and the options are spelled as on the command line.

    Raises:
        InputError: If the fleet has no import with the number `undo`, or that is undone already.
    """
    folder = fleet_folder(fleet)
    if undo is None:
        bring_up_to_date(folder, migrate=True)
    else:
        amending.undo(folder, undo)
    return amending.listing(folder)


def rename(fleet: PathLike, old: str, new: str) -> None:
    """Give a farm a new name. Its history follows, and so do later files that still use the old name.

    Models know farms by name, so train them again afterwards.

    Args:
        fleet: The fleet folder.
        old: The farm's name so far, in any letter case.
        new: Its name from now on.

    Raises:
        InputError: If the fleet has no farm `old`, or `new` is or was the name of another farm.
    """
    amending.rename(fleet_folder(fleet), old, new)
