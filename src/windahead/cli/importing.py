"""The commands that import files into a fleet, and look after its imports."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

import windahead
from windahead.cli import options, show
from windahead.errors import some

if TYPE_CHECKING:
    import polars as pl

    from windahead.io.ledger.result import Imported

_OWNERS = "farms|turbines"
_ROWS_SHOWN = 4  # of an import, to check how it was read
_FILES_SHOWN = 3  # of each import in the list


def import_(
    context: Context,
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="Text, Excel, Parquet or NetCDF files, or a folder.")
    ],
    into: Annotated[Path, Option(metavar="FLEET", help="The fleet folder, which is made if need be.")],
    table: Annotated[
        str | None, Option(metavar="NAME", help="measurements (the default), weather, outages, farms or turbines.")
    ] = None,
    farm: Annotated[str | None, Option(metavar="NAME", help="The farm that the files are for.")] = None,
    turbine: Annotated[str | None, Option(metavar="NAME", help="The turbine that the file is for.")] = None,
    capacity: Annotated[list[str] | None, Option(metavar="[NAME=]MW", help="A farm's installed capacity.")] = None,
    rating: Annotated[float | None, Option(metavar="MW", help="Of each turbine in a status log.")] = None,
    stopped: Annotated[list[str] | None, Option(metavar="STATUS", help="In a status log, this means a stop.")] = None,
    latitude: Annotated[float | None, Option(help="Of the farm, in degrees north.")] = None,
    longitude: Annotated[float | None, Option(help="Of the farm, in degrees east.")] = None,
    time: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The times; give it for each of several columns.")
    ] = None,
    power: Annotated[list[str] | None, Option(metavar="COLUMN", help="The measured power or energy.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=COLUMN", help="Any other, like wind_speed=WS or wind_u_100m=U.")
    ] = None,
    unit: Annotated[
        list[str] | None, Option(metavar="[NAME=]UNIT", help="kW, MW, kWh, MWh; or like wind_speed=km/h.")
    ] = None,
    counter: Annotated[
        bool | None, Option("--counter/--no-counter", help="Whether the energy is a meter's running count.")
    ] = None,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Read only such rows.")] = None,
    farm_column: Annotated[str | None, Option(metavar="COLUMN", help="It names each row's farm.")] = None,
    turbine_column: Annotated[str | None, Option(metavar="COLUMN", help="It names each row's turbine.")] = None,
    columns: Annotated[str | None, Option(metavar=_OWNERS, help="There is a column for each.")] = None,
    files: Annotated[str | None, Option(metavar=_OWNERS, help="There is a file for each, named after it.")] = None,
    sheets: Annotated[str | None, Option(metavar=_OWNERS, help="There is a sheet for each, named after it.")] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the times, like Europe/Berlin, UTC or UTC+10.")
    ] = None,
    stamps: Annotated[str | None, Option(metavar="start|end", help="Which end of its interval a time marks.")] = None,
    interval: Annotated[
        str | None, Option(metavar="DURATION", help="How long each reading or numbered period is.")
    ] = None,
    first_period: Annotated[int | None, Option(metavar="0|1", help="The number of a day's first period.")] = None,
    step: Annotated[
        str | None, Option(metavar="DURATION", help="A new fleet's step. [default: that of the readings]")
    ] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    year_first: Annotated[bool | None, Option("--year-first", help="Read 26/12/13 as a day of 2026.")] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, where numbers like 1,234 leave it open.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Like cp1252 or shift_jis. [default: detected]")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="The weather model that the files are from.")] = None,
    weather_delay: Annotated[
        str | None, Option(metavar="DURATION", help="From a run's issue time until it arrives.")
    ] = None,
    known_ahead: Annotated[str | None, Option(metavar="DURATION", help="For weather without issue times.")] = None,
    confirm: Annotated[
        list[str] | None, Option(metavar="DOUBT", help="Go on despite a doubt that the import has raised.")
    ] = None,
) -> None:
    """Read exports into a fleet folder.

    Start with no options: whatever the files leave open is asked for in one message. The answers are saved with the
    fleet, so the next such export needs none. A COLUMN is a heading, a number from 1, or a pattern with *.

    Example: windahead import exports --into my-fleet --files turbines --farm Hill --capacity 12
    """
    # Each parameter has the name of the function's argument, so all are passed on as they were parsed.
    _show_import(windahead.import_files(**context.params), into)


def _show_import(result: "Imported", into: Path) -> None:
    for line in result.how_read():
        print(line)
    if result.rows.height:
        _show_first_rows(result.rows)
    for line in result.outcome(str(into)):
        print(line)
    if result.changed:
        print(f"To take it back: windahead imports {into} --undo {result.number}")


def _show_first_rows(rows: "pl.DataFrame") -> None:
    """Times come first, then names, then numbers."""
    from windahead import clock
    from windahead.io.schema import TIMES

    def shown(name: str, value: int | float | str | None) -> str:
        if value is None:
            return ""
        if name in TIMES:
            return clock.show(int(value))
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    filled = [column.name for column in rows if column.count() and column.name != "interval"]
    times = [name for name in filled if name in TIMES]
    others = [name for name in filled if name not in TIMES]
    names = times + sorted(others, key=lambda name: rows[name].dtype.is_numeric())
    lines = []
    for row in rows.head(_ROWS_SHOWN).iter_rows(named=True):
        lines.append([shown(name, row[name]) for name in names])
    note = ", with times at the end of each interval" if "interval" in rows.columns else ""
    show.table(f"The first rows{note}:", names, lines, labels=2)


def imports(
    fleet: options.FleetFolder,
    undo: Annotated[int | None, Option(metavar="N", help="Take back the import with this number.")] = None,
) -> None:
    """List a fleet's imports, or take one back.

    Example: windahead imports my-fleet --undo 3
    """
    listed = windahead.imports(fleet, undo=undo)
    if undo is not None:
        print(f"Import {undo} is undone. Models that were trained on its rows should be trained again.")
        listed = listed.filter(number=undo)
    elif listed.is_empty():
        print(f"{fleet} has no imports.")
    for entry in listed.iter_rows(named=True):
        span = f", {entry['first']:%Y-%m-%d %H:%M} to {entry['last']:%Y-%m-%d %H:%M}" if entry["first"] else ""
        print(f"{entry['number']}  {entry['imported_at']:%Y-%m-%d %H:%M}  {entry['status']}")
        print(f"   {entry['rows']:,} rows of {entry['table']} for {some(entry['farms'])}{span}")
        print(f"   {some(entry['files'], _FILES_SHOWN)} {entry['options']}".rstrip())


def rename(
    fleet: options.FleetFolder,
    old: Annotated[str, Argument(metavar="OLD", help="The farm's name so far.")],
    new: Annotated[str, Argument(metavar="NEW", help="Its name from now on.")],
) -> None:
    """Rename a farm, with all its history.

    Example: windahead rename my-fleet Hil Hill
    """
    windahead.rename(fleet, old, new)
    print(f"'{old}' is now '{new}'. Models know farms by name, so train them again.")
