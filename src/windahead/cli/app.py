"""The commands."""

import io
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import windahead
from windahead.cli import data, decisions, importing, options, research, serving, show
from windahead.errors import WindaheadError, typed_as_flags

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"windahead {version('windahead')}")
        raise typer.Exit


@app.callback()
def _about(
    context: typer.Context,
    version: Annotated[bool, Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Probabilistic wind power forecasts, from one farm to a region's fleet.

    Start with `windahead demo`. Times are like 2026-03-01T12:00, in the fleet's zone unless they end in Z or an offset.
    """
    context.with_resource(typed_as_flags(_flags_of(context)))


def _flags_of(context: typer.Context) -> dict[str, str]:
    """The flags of the command that is about to run, by the names that Python callers use for them."""
    command = context.command.commands[context.invoked_subcommand]  # type: ignore[attr-defined]
    flags = {parameter.name: parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")}
    return {"start": "--from", "end": "--to", "settings": "--set", "rivals": "--rival"} | flags


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="A new folder, or an earlier demo.")] = Path(
        "windahead-demo"
    ),
    farms: Annotated[int, Option(help="From 1 to 2,000.")] = 12,
    days: Annotated[int, Option(help="Days of history, up to now.")] = 120,
    seed: options.Seed = 0,
) -> None:
    """Simulate a fleet, backtest it and make a forecast."""
    show.backtest(windahead.demo(folder, farms=farms, days=days, seed=seed), folder / "backtest")
    print(f"Simulated fleet: {folder}\nModel: {folder / 'model.windahead'}\nForecast: {folder / 'forecast.csv'}")


app.command("import")(importing.import_)
app.command()(importing.imports)
app.command()(importing.rename)
app.command()(data.weather)
app.command()(data.check)


@app.command()
def train(
    fleet: options.FleetFolder,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    horizon: options.Horizon = None,
    gate: options.Gate = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Like lightgbm or stan@cluster. [default: fleetnet]")
    ] = None,
    until: options.Until = None,
    features: options.Features = None,
    skip: options.Skip = None,
    unmetered: options.Unmetered = None,
    clusters: options.Grouping = "auto",
    cluster_method: options.ClusterMethod = "fuzzy",
    preset: options.Preset = None,
    set_: options.Set = None,
    tuned: options.Tuned = None,
    seed: options.Seed = 0,
    no_weather: options.NoWeather = False,
    ray: options.Ray = None,
) -> None:
    """Train a model and save it.

    Example: windahead train my-fleet --horizon 4h --out model.windahead
    """
    settings = options.settings(set_)
    trained = windahead.train(
        fleet,
        horizon,
        gate=gate,
        model=model,
        until=until,
        features=features,
        skip=skip,
        unmetered=unmetered,
        clusters=clusters,
        cluster_method=cluster_method,
        preset=preset,
        tuned=tuned,
        settings=settings,
        seed=seed,
        weather=not no_weather,
        ray=ray,
        out=out,
    )
    show.trained(trained, out)


@app.command()
def forecast(
    model: options.ModelFile,
    fleet: options.FleetFolder,
    out: options.TableOut,
    at: options.At = None,
    quantiles: options.Quantiles = "10:90:10",
    scenarios: Annotated[int, Option(metavar="N", help="Also write N joint paths, as FILE-scenarios.")] = 0,
    skip: options.Skip = None,
) -> None:
    """Forecast every farm, every region and cluster, and the total.

    Example: windahead forecast model.windahead my-fleet --at now --out forecast.csv
    """
    table = windahead.forecast(model, fleet, at=at, quantiles=quantiles, scenarios=scenarios, skip=skip, out=out)
    show.forecast(table, out)
    if scenarios:
        print(f"Scenarios: {out.with_stem(f'{out.stem}-scenarios')}")


@app.command()
def backtest(
    fleet: options.FleetFolder,
    horizon: options.Horizon = None,
    gate: options.Gate = None,
    out: Annotated[Path, Option(metavar="DIR", help="For forecasts.parquet, scores.csv and report.html.")] = Path(
        "windahead-backtest"
    ),
    model: Annotated[str | None, Option(metavar="A,B", help="Compared with persistence. [default: fleetnet]")] = None,
    start: options.From = None,
    end: options.To = None,
    every: Annotated[str, Option(metavar="DURATION", help="Between origins; 7h visits every hour of the day.")] = "7h",
    refit: Annotated[str | None, Option(metavar="DURATION", help="Train again this often. [default: never]")] = None,
    afresh: Annotated[bool, Option("--afresh", help="Train each refit from nothing, as train does.")] = False,
    quantiles: options.Quantiles = "10:90:10",
    qualified: Annotated[float, Option(metavar="SHARE", help="The largest error that qualifies.")] = 0.25,
    extreme: Annotated[float, Option(metavar="SHARE", help="Errors beyond this are extreme.")] = 0.40,
    band: Annotated[
        float, Option(metavar="SHARE", help="Deviations beyond this share of what is available are charged.")
    ] = 0.15,
    scenarios: Annotated[int, Option(metavar="N", help="Score N joint paths from each origin, and ramp warnings.")] = 0,
    ramp_size: options.RampSize = 0.2,
    ramp_within: options.RampWithin = None,
    shortfall: options.Shortfall = 1.0,
    surplus: options.Surplus = 1.0,
    rival: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another forecast to score: time, farm, power_mw.")
    ] = None,
    features: options.Features = None,
    skip: options.Skip = None,
    unmetered: options.Unmetered = None,
    clusters: options.Grouping = "auto",
    cluster_method: options.ClusterMethod = "fuzzy",
    preset: options.Preset = None,
    set_: options.Set = None,
    tuned: options.Tuned = None,
    seed: options.Seed = 0,
    no_weather: options.NoWeather = False,
    ray: options.Ray = None,
) -> None:
    """Score models on the past, and write a report.

    Each forecast uses only what had arrived by its origin. By default the origins span the last fifth of the history.

    Example: windahead backtest my-fleet --horizon 4h --model fleetnet,lightgbm --out results
    """
    result = windahead.backtest(
        fleet,
        horizon,
        gate=gate,
        model=model,
        start=start,
        end=end,
        every=every,
        refit=refit,
        afresh=afresh,
        quantiles=quantiles,
        qualified=qualified,
        extreme=extreme,
        band=band,
        scenarios=scenarios,
        ramp_size=ramp_size,
        ramp_within=ramp_within,
        shortfall=shortfall,
        surplus=surplus,
        rivals=rival,
        features=features,
        skip=skip,
        unmetered=unmetered,
        clusters=clusters,
        cluster_method=cluster_method,
        preset=preset,
        tuned=tuned,
        settings=options.settings(set_),
        seed=seed,
        weather=not no_weather,
        ray=ray,
        out=out,
    )
    show.backtest(result, out)


@app.command()
def models() -> None:
    """List the models and their settings."""
    show.models(windahead.models())


for command in (
    decisions.schedule,
    decisions.warnings,
    decisions.ramps,
    serving.serve,
    research.clusters,
    research.features,
    research.explain,
    research.tune,
    research.reproduce,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("windahead")
    log.addHandler(show.Notices())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="windahead")
    except WindaheadError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = error.filename or "A file"
        sys.exit(f"Error: {place}: {error.strerror or error}. Check the path, its permissions and the disk.")
    except MemoryError:
        sys.exit("Error: out of memory. Use a shorter span, fewer farms or fewer quantiles.")
