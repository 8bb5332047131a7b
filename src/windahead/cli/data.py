"""The commands that fetch a fleet's weather and look its data over."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import windahead
from windahead.cli import options, show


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
    summary = f"Made {done.calls_made:,} of {done.calls_needed:,} calls."
    if done.runs_absent:
        summary += f" {done.runs_absent:,} runs were not in the archive."
    print(summary)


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
    show.health(health, out)
    raise Exit(0 if health.ok else 1)
