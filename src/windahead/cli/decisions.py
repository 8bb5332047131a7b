"""The commands that dispatchers and traders act on."""

from pathlib import Path
from typing import Annotated

from typer import Option

import windahead
from windahead.cli import options, show

GateTime = Annotated[str, Option(metavar="HH:MM", help="The local time at which the gate closes, the day before.")]
Interval = Annotated[str, Option(metavar="DURATION", help="15m, 30m or 60m.")]
Day = Annotated[str | None, Option(metavar="DATE", help="The day of delivery. [default: tomorrow]")]
WarningsOut = Annotated[Path | None, Option(metavar="FILE", help="For all of them: .parquet, .csv or .xlsx.")]
Level = Annotated[str, Option(metavar="NAME", help="Rows for the total, or each farm, region or cluster.")]


def schedule(
    model: options.ModelFile,
    fleet: options.FleetFolder,
    out: options.TableOut,
    gate: GateTime = "12:00",
    step: Interval = "15m",
    day: Day = None,
    shortfall: options.Shortfall = 1.0,
    surplus: options.Surplus = 1.0,
    level: Level = "total",
) -> None:
    """Write the next day's schedule, at the cheapest quantile.

    Example: windahead schedule model.windahead my-fleet --gate 12:00 --shortfall 30 --surplus 10 --out schedule.csv
    """
    table = windahead.schedule(
        model, fleet, gate, step=step, day=day, shortfall=shortfall, surplus=surplus, level=level, out=out
    )
    show.schedule(table, out)


def warnings(
    model: options.ModelFile,
    fleet: options.FleetFolder,
    at: options.At = None,
    out: WarningsOut = None,
    ramp_size: options.RampSize = 0.2,
    ramp_within: options.RampWithin = None,
) -> None:
    """Warn of ramps, storms, icing, farms that are down, and bad feeds.

    Example: windahead warnings model.windahead my-fleet --at now --out warnings.csv
    """
    table = windahead.warnings(model, fleet, at=at, ramp_size=ramp_size, ramp_within=ramp_within, out=out)
    show.warnings(table, out)


def ramps(
    model: options.ModelFile,
    fleet: options.FleetFolder,
    out: options.TableOut,
    size: options.RampSize = 0.2,
    within: options.RampWithin = None,
    at: options.At = None,
) -> None:
    """Give the probability that each unit rises or falls sharply."""
    table = windahead.ramps(model, fleet, size=size, within=within, at=at, out=out)
    show.ramps(table, out)
