"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from windahead.errors import InputError

FleetFolder = Annotated[Path, Argument(metavar="FLEET", help="A folder with the tables farms and measurements.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file written by train.")]
Horizon = Annotated[
    str | None, Option(metavar="DURATION", help="From one step to a month: 10m, 2d, 1mo. [default: 4h]")
]
Gate = Annotated[
    str | None, Option(metavar="HH:MM", help="In place of a horizon: from this local time through the next day.")
]
Shortfall = Annotated[float, Option(metavar="PRICE", help="The cost of each MWh delivered short of the schedule.")]
Surplus = Annotated[float, Option(metavar="PRICE", help="The cost of each MWh delivered beyond the schedule.")]
RampSize = Annotated[
    float, Option("--ramp-size", metavar="SHARE", help="The change that is a ramp, as a share of capacity.")
]
RampWithin = Annotated[
    str | None, Option("--ramp-within", metavar="DURATION", help="The time within which it counts. [default: 1h]")
]
TableOut = Annotated[Path, Option(metavar="FILE", help="The table to write: .parquet, .csv or .xlsx.")]
Quantiles = Annotated[str, Option(metavar="PERCENTS", help="Like 5,50,95, a range like 1:99, or 0.1%.")]
Preset = Annotated[str | None, Option(metavar="NAME", help="A named set of settings, such as fast.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting that `windahead models` lists. MODEL.KEY is for one model."),
]
Features = Annotated[
    str | None, Option(metavar="A,B", help="Features of your own, by their entry points in windahead.features.")
]
Skip = Annotated[str | None, Option(metavar="A,B", help="Steps after the model to switch off, like bias,states.")]
Unmetered = Annotated[str | None, Option(metavar="FARM,...", help="Hide these farms' readings from the models.")]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.")]
NoWeather = Annotated[bool, Option("--no-weather", help="Leave the fleet's weather table unread.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Use only what had arrived by then. [default: all]")]
At = Annotated[str | None, Option(metavar="TIME", help="The origin, or now. [default: the latest measurement]")]
From = Annotated[str | None, Option("--from", metavar="TIME", help="The first origin, and the cut-off for training.")]
To = Annotated[str | None, Option("--to", metavar="TIME", help="The last origin. [default: the end]")]
Grouping = Annotated[
    str, Option(metavar="GROUPING", help="auto, a number, region, or a table with the columns farm and cluster.")
]
CLUSTER_METHODS = "fuzzy (c-means), kmeans, or physics (with location and lagged correlation)."
ClusterMethod = Annotated[str, Option(metavar="NAME", help=CLUSTER_METHODS)]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work over this Ray cluster: HOST:PORT or auto.")]
Tuned = Annotated[Path | None, Option(metavar="DIR", help="Take the model and the settings that tune found.")]


def settings(pairs: list[str] | None, option: str = "--set") -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise InputError(f"{option}: '{pair}' has no value. Write it like {option} steps=500.")
    return {key.strip().lower(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or [])}
