"""The commands that look into fleets and models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import windahead
from windahead.cli import options, show


def clusters(
    fleet: options.FleetFolder,
    clusters: options.Grouping = "auto",
    method: options.ClusterMethod = "fuzzy",
    until: options.Until = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the table, which --clusters takes back.")] = None,
) -> None:
    """Group the farms by how their wind and power fluctuate."""
    show.clusters(windahead.clusters(fleet, clusters, method=method, until=until, seed=seed, out=out))


def features(
    fleet: options.FleetFolder,
    horizon: options.Horizon = None,
    model: Annotated[
        Path | None, Option(metavar="MODEL", help="A file written by train, to see what it reads.")
    ] = None,
    at: options.At = None,
    features: options.Features = None,
    no_weather: options.NoWeather = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write their values: .parquet, .csv or .xlsx.")] = None,
) -> None:
    """List the named features that models read, and write their values."""
    table = windahead.features(fleet, horizon, model=model, at=at, features=features, weather=not no_weather, out=out)
    show.features(table, out)


def explain(
    model: options.ModelFile,
    fleet: options.FleetFolder,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables.")],
    at: options.At = None,
) -> None:
    """Write tables that show how a forecast came about."""
    for name, table in windahead.explain(model, fleet, at=at, out=out).items():
        print(f"{out / name}.csv ({table.height:,} rows)")


def tune(
    fleet: options.FleetFolder,
    horizon: options.Horizon = None,
    model: Annotated[str, Option(metavar="NAME", help="The model whose settings to search.")] = "fleetnet",
    search: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B,C", help="Values to try, or paper for the Informer paper's grid. [default: the model's]"
        ),
    ] = None,
    trials: Annotated[int, Option(help="In all, with those of earlier runs.")] = 20,
    until: Annotated[str | None, Option(metavar="TIME", help="Where the test period starts. [default: 80% in]")] = None,
    score: Annotated[
        str, Option(metavar="NAME", help="farm_rmse, farm_pinball, total_rmse or total_pinball.")
    ] = "farm_rmse",
    features: options.Features = None,
    skip: options.Skip = None,
    preset: options.Preset = None,
    set_: options.Set = None,
    seed: options.Seed = 0,
    no_weather: options.NoWeather = False,
    ray: options.Ray = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the study, trials.csv and best.json.")] = Path(
        "windahead-tuning"
    ),
) -> None:
    """Search a model's settings on a span before the test period.

    Stop it at any time; the same command resumes.

    Example: windahead tune my-fleet --horizon 24h --model informer --search paper --out tuning
    """
    pairs = {} if search == ["paper"] else options.settings(search, "--search")
    space = {key: [value.strip() for value in values.split(",")] for key, values in pairs.items()}
    result = windahead.tune(
        fleet,
        horizon,
        model=model,
        search="paper" if search == ["paper"] else space or None,
        trials=trials,
        until=until,
        score=score,
        features=features,
        skip=skip,
        preset=preset,
        settings=options.settings(set_),
        seed=seed,
        weather=not no_weather,
        ray=ray,
        out=out,
    )
    show.tuning(result, out)


def reproduce(
    paper: Annotated[str, Argument(metavar="stan|msin", help="The cluster paper, or the multi-step Informer paper.")],
    fleet: Annotated[Path | None, Argument(metavar="[FLEET]", help="[default: a simulated fleet]")] = None,
    quick: Annotated[bool, Option("--quick", help="Train briefly, to see that everything runs.")] = False,
    start: options.From = None,
    end: options.To = None,
    clusters: options.Grouping = "auto",
    preset: options.Preset = None,
    set_: options.Set = None,
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write the backtest, its report and claims.csv.")] = None,
) -> None:
    """Set a paper's claims beside our results on a fleet."""
    settings = options.settings(set_)
    result = windahead.reproduce(
        paper,
        fleet,
        quick=quick,
        start=start,
        end=end,
        clusters=clusters,
        preset=preset,
        settings=settings,
        seed=seed,
        out=out,
    )
    show.reproduction(result, quick)
    if out:
        print(f"Report: {out / 'report.html'}")
