"""Backtests, and the demo that runs one."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from windahead import clock, files, remote
from windahead.api.forecasts import forecast
from windahead.api.training import train
from windahead.errors import InputError, some
from windahead.evaluation import backtest as backtesting
from windahead.evaluation.backtest import Backtest, Method
from windahead.evaluation.rivals import Rivals, read_rivals
from windahead.evaluation.scores import Thresholds
from windahead.features.clustering.clusters import Grouping
from windahead.files import PathLike
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import arguments, notices
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.registry import DEFAULT
from windahead.products.percents import DECILES, Percents, parse_percents
from windahead.products.scenarios import Ramp, check_count
from windahead.products.schedule import Gate, Prices
from windahead.simulation.fleet import simulate, write_fleet

_DEMO_FILES = ".demo.json"  # what a demo wrote, with each file's digest
_ALWAYS_WRITTEN = ("forecasts.parquet", "scores.csv", "clusters.csv", "settings.json", "report.html")
# Tables that only some backtests write. One left by an earlier backtest would pass for this one's.
_OPTIONAL_TABLES = {"joint", "ramp_scores", "costs", "inputs", "components", "attention", "branches", "claims", "rmse"}


def backtest(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    gate: str | None = None,
    model: Any = None,
    start: Instant | None = None,
    end: Instant | None = None,
    every: clock.Duration = "7h",
    refit: clock.Duration | None = None,
    afresh: bool = False,
    quantiles: Percents = DECILES,
    qualified: float = Thresholds.qualified,
    extreme: float = Thresholds.extreme,
    band: float = Thresholds.band,
    scenarios: int = 0,
    ramp_size: float = 0.2,
    ramp_within: clock.Duration = "1h",
    shortfall: float = 1.0,
    surplus: float = 1.0,
    rivals: Rivals = None,
    clusters: Grouping = "auto",
    cluster_method: str = "fuzzy",
    preset: str | None = None,
    settings: arguments.Values = None,
    tuned: PathLike | None = None,
    seed: int = 0,
    weather: bool = True,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Backtest:
    """Forecast from past origins, from `start` to `end`, with one model or several, and score the forecasts.

    The first models train on what had arrived by `start`, and refits may start from them unless `afresh`.
    With `out`, write forecasts.parquet, scores.csv, report.html, settings.json and the other tables into that folder.
    With `gate`, the origins are its closures, and the schedule's cost is worked out. With `scenarios`, that many are
    drawn at each origin to score joint paths and ramp warnings.
    `ray` is the address of a Ray cluster to spread the work over. With `out`, the same call resumes an interrupted run.
    """
    folder = outputs.folder_for(out, _ALWAYS_WRITTEN)
    (asked, tuned_until), levels = arguments.asked_for(model, preset, settings, tuned), parse_percents(quantiles)
    thresholds, prices = Thresholds(qualified, extreme, band), Prices(shortfall, surplus)
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed, gate)
    closure = None if gate is None else Gate.of(gate, loaded.local_zone("--gate"))
    levels = sorted({*levels, prices.level}) if closure else levels
    plan = backtesting.plan(loaded, steps, start, end, every, refit, closure)
    ramp = Ramp.of(ramp_size, ramp_within, loaded.step) if scenarios else None
    if scenarios:
        check_count(scenarios, steps * len(loaded.names))
    others = read_rivals(rivals, loaded, [*(recipe.name for recipe in asked), backtesting.REFERENCE])
    notices.about_reach(loaded, plan.origins, steps)
    if tuned_until > plan.origins[0]:
        raise InputError(
            f"These settings were tuned on data up to {clock.show(tuned_until)}. Give that, or later, as --from."
        )
    used = arguments.describe(loaded, asked, steps, seed, quantiles=levels, **vars(thresholds), rivals=list(others))
    used |= {"gate": gate, **vars(prices)} if closure else {}
    used |= {"scenarios": scenarios, "ramp_size": ramp_size, "ramp_within": ramp_within} if scenarios else {}
    used |= {
        "from": clock.show(plan.origins[0]),
        "to": clock.show(plan.origins[-1]),
        "every": "1d" if closure else every,
        "refit": refit,
        "afresh": afresh,
    }
    used |= {"clusters": str(clusters), "cluster_method": cluster_method}
    with remote.cluster(ray), files.checkpoints_beside(folder) as checkpoints:
        method = Method(levels, seed, thresholds, clusters, cluster_method, checkpoints, afresh=afresh)
        method = replace(method, scenarios=scenarios, ramp=ramp, gate=closure, prices=prices, rivals=others)
        result = backtesting.run(loaded, asked, plan, method, used)
        if folder:
            write_backtest(result, folder)
    return result


def write_backtest(result: Backtest, folder: Path) -> None:
    from windahead.report.page import backtest_page

    held_a_backtest = all((folder / name).is_file() for name in ("forecasts.parquet", "settings.json", "report.html"))
    with outputs.staged_folder(folder) as draft:
        tables = {
            "scores": result.scores,
            "clusters": result.fleet.labelled(result.clusters),
            **result.judgements,
            **result.explanations,
        }
        files.write_tables(tables, draft)
        files.write_table(result.forecasts, draft / "forecasts.parquet")
        files.write_json(result.settings, draft / "settings.json")
        (draft / "report.html").write_text(backtest_page(result), encoding="utf-8")
    for name in _OPTIONAL_TABLES - set(tables) if held_a_backtest else ():
        if outputs.may_replace(stale := folder / f"{name}.csv", name):
            stale.unlink(missing_ok=True)


def demo(folder: PathLike = "windahead-demo", *, farms: int = 12, days: int = 120, seed: int = 0) -> Backtest:
    """Write a simulated fleet into `folder`, with a backtest of it, a model and a forecast beside it."""
    target = files.output_path(folder, folder=True)
    _refuse_users_work(target)
    if days < 3:
        raise InputError(f"--days: {days} is too few to train and test on. Give at least 3.")
    arguments.check_seed(seed)
    with files.staged(target) as draft:
        write_fleet(simulate(farms, days, seed=seed), draft)
        fleet, options = load_fleet(draft), dict[str, Any](preset="fast", seed=seed)
        horizon = "24h" if days >= 10 and farms <= 50 else "4h"
        result = backtest(fleet, horizon, model=[DEFAULT, "power-curve"], out=draft / "backtest", **options)
        until = clock.show(fleet.latest_origin() - min(days // 8, 7) * clock.DAY)  # so that a replay has unseen days
        model = train(fleet, horizon, until=until, out=draft / "model.windahead", **options)
        forecast(model, fleet, out=draft / "forecast.csv")
        written = {
            file.relative_to(draft).as_posix(): files.digest(file) for file in draft.rglob("*") if file.is_file()
        }
        _refuse_users_work(target, written)
        files.write_json(written, draft / _DEMO_FILES)
    return result


def _refuse_users_work(folder: Path, coming: Iterable[str] = ()) -> None:
    """A demo replaces only what an earlier demo wrote and no one has changed since. `coming` are its files."""
    try:
        earlier = json.loads((folder / _DEMO_FILES).read_bytes())
    except (OSError, ValueError):
        earlier = {}
    if not earlier and not coming and any(folder.glob("*")):
        raise InputError(
            f"{folder} is not empty, and is not an earlier demo of this release. Give a new folder, or delete it."
        )
    changed = [
        name
        for name in {*earlier, *coming}
        if (folder / name).is_file() and files.digest(folder / name) != earlier.get(name)
    ]
    if changed:
        raise InputError(
            f"A new demo would replace your changes to {some(sorted(changed))} in {folder}. Give a new folder, or "
            "delete it."
        )
