"""The commands that get data into a fleet and look it over."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

import windahead
from windahead.cli import options, show

if TYPE_CHECKING:
    from windahead.api.importing import Imported


def import_(
    context: Context,
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="Text, Excel, Parquet or NetCDF files, or a folder.")
    ],
    into: Annotated[Path, Option(metavar="FLEET", help="The fleet folder, which is made if need be.")],
    table: Annotated[
        str | None, Option(metavar="NAME", help="measurements (the default), weather, farms or outages.")
    ] = None,
    farm: Annotated[str | None, Option(metavar="NAME", help="The farm that the files are for.")] = None,
    capacity: Annotated[list[str] | None, Option(metavar="[NAME=]MW", help="A new farm's installed capacity.")] = None,
    latitude: Annotated[float | None, Option(help="Of the farm, in degrees north.")] = None,
    longitude: Annotated[float | None, Option(help="Of the farm, in degrees east.")] = None,
    time: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The times; give it twice for a date and a time.")
    ] = None,
    power: Annotated[list[str] | None, Option(metavar="COLUMN", help="The measured power or energy.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=COLUMN", help="Any other, like wind_speed=WS or wind_u_100m=U.")
    ] = None,
    unit: Annotated[
        list[str] | None, Option(metavar="[NAME=]UNIT", help="kW, MW, kWh, MWh; or like wind_speed=km/h.")
    ] = None,
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Read only such rows.")] = None,
    farm_column: Annotated[str | None, Option(metavar="COLUMN", help="It names each row's farm.")] = None,
    turbine_column: Annotated[str | None, Option(metavar="COLUMN", help="It names each row's turbine.")] = None,
    columns: Annotated[str | None, Option(metavar="farms|turbines", help="There is a column for each.")] = None,
    files: Annotated[
        str | None, Option(metavar="farms|turbines", help="There is a file for each, named after it.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the times, like Europe/Berlin, UTC or UTC+10.")
    ] = None,
    stamps: Annotated[str | None, Option(metavar="start|end", help="Which end of its interval a time marks.")] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2026.")] = None,
    decimal: Annotated[
        str | None, Option(metavar=".|,", help="The decimal mark, where numbers like 1,234 leave it open.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="If it is not UTF-8, like cp1252 or shift_jis.")
    ] = None,
    source: Annotated[str | None, Option(metavar="NAME", help="The weather model that the files are from.")] = None,
    known_ahead: Annotated[str | None, Option(metavar="DURATION", help="For weather without issue times.")] = None,
) -> None:
    """Read exports into a fleet folder.

    Start with no options: whatever the files leave open is asked for in one message. The answers are saved with the
    fleet, so the next such export needs none. A COLUMN is a heading, a number from 1, or a pattern with *.

    Example: windahead import exports --into my-fleet --files turbines --farm Hill --capacity 12
    """
    chosen: dict[str, Any] = {
        name: list(value) if isinstance(value, tuple) else value for name, value in context.params.items()
    }
    _show_import(windahead.import_files(**chosen), into)


def _show_import(result: "Imported", into: Path) -> None:
    from windahead import clock
    from windahead.errors import some
    from windahead.io.schema import TIMES

    described: dict[str, list[str]] = {}
    for reading in result.readings:
        lines = [f"{name}: {source}" for name, source in reading.columns.items()]
        lines += [f"time zone: {reading.zone}"] * (result.table != "farms")
        lines += [
            f"step: {', '.join(map(clock.spell, reading.steps))}; times mark the {reading.stamps} of each interval"
        ] * bool(reading.steps)
        lines += [f"not read: {some(reading.unread, 8)}"] * bool(reading.unread)
        described.setdefault("\n  ".join(lines), []).append(reading.name)
    for text, names in described.items():
        print(f"{some(names)}\n  {text}")

    def cell(name: str, value: object) -> str:
        return (
            ""
            if value is None
            else clock.show(int(str(value)))
            if name in TIMES
            else f"{value:.6g}"
            if isinstance(value, float)
            else str(value)
        )

    first = result.rows.select(column for column in result.rows.columns if result.rows[column].count()).head(4)
    show.table(
        "The first rows:", first.columns, ([cell(*pair) for pair in row.items()] for row in first.to_dicts()), labels=2
    )
    outcome = f"are now in {into}" if result.changed else f"were in {into} already, so nothing changed"
    print(f"{result.rows.height:,} rows of {result.table} {outcome}.")


def weather(
    fleet: options.FleetFolder,
    model: Annotated[str, Option(metavar="A,B", help="Open-Meteo's names of weather models.")] = "ecmwf_ifs",
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="The first run. [default: the first reading]")
    ] = None,
    every: Annotated[str, Option(metavar="DURATION", help="Between runs: 3h, 6h, 12h or 24h.")] = "12h",
    ahead: Annotated[str, Option(metavar="DURATION", help="How much of each run to keep.")] = "72h",
    cell: Annotated[str, Option(metavar="nearest|land|sea", help="Which grid cell stands for a farm.")] = "nearest",
    url: Annotated[
        str | None, Option(help="Another server. [default: $WINDAHEAD_OPEN_METEO_URL, or Open-Meteo's]")
    ] = None,
    most_calls: Annotated[int | None, Option(min=1, help="Stop after so many. [default: a day's free quota]")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the calls.")] = False,
) -> None:
    """Fetch past and latest weather runs from Open-Meteo.

    It fetches only what the fleet lacks, so it resumes where it stopped. Paying users put their key in the environment,
    as WINDAHEAD_OPEN_METEO_KEY.
    """
    done = windahead.weather(
        fleet, model, start=start, every=every, ahead=ahead, cell=cell, url=url, most_calls=most_calls, dry_run=dry_run
    )
    print(
        f"Made {done.calls_made:,} of {done.calls_needed:,} calls."
        + f" {done.runs_absent:,} runs were not in the archive." * bool(done.runs_absent)
    )


def check(
    fleet: options.FleetFolder,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page to write. [default: windahead-check.html]")
    ] = None,
) -> None:
    """Look for gaps, bad meters, wrong units and shifted weather.

    It exits with 1 if training would refuse the fleet.
    """
    out = out or Path("windahead-check.html")
    health = windahead.check(fleet, out=out)
    print(f"{'Simulated fleet. ' * health.fleet.simulated}Findings: {health.findings.height}.")
    for (kind, remedy), rows in health.findings.partition_by("finding", "training", as_dict=True).items():
        print(f"\n{kind.capitalize()}. {remedy}")
        for farm, detail in (
            rows.sort("count", descending=True, maintain_order=True).select("farm", "detail").head(5).rows()
        ):
            print(f"  {farm}: {detail}" if farm else f"  {detail}")
        print(f"  and {rows.height - 5} more on the page\n" * (rows.height > 5), end="")
    print(f"\nPage: {out}")
    raise Exit(0 if health.ok else 1)
