"""The verbs that users call. The command line only calls these."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError
from windahead.evaluation import backtest as backtesting
from windahead.evaluation.backtest import Backtest
from windahead.evaluation.scores import Thresholds
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.fleet.stamps import Instant, instant
from windahead.forecasting import notices
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.quantiles import DECILES, Levels, percent_levels
from windahead.forecasting.saving import load_model, save_model
from windahead.modelling.registry import DEFAULT, MODELS, Recipe, model_class, recipes
from windahead.progress import log

LONGEST_HORIZON = 31 * clock.DAY


def train(
    fleet: FleetLike,
    horizon: clock.Duration,
    *,
    model: Any = DEFAULT,
    until: Instant | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    weather: bool = True,
    out: PathLike | None = None,
) -> Forecaster:
    """Train a model, named or a scikit-learn regressor, on what had arrived by `until` (by default, everything).

    With `out`, save it there, and its settings beside it as `<out>.settings.json`.
    """
    path = None if out is None else files.output_path(out)
    recipe, *others = recipes(model, preset, settings)
    if others:
        raise InputError("train takes one model. To compare several, use backtest.")
    loaded, steps = _fleet_and_horizon(fleet, horizon, weather, seed)
    cutoff = (
        max(loaded.latest_origin(), loaded.measurements.last_arrival)
        if until is None
        else instant(until, loaded.timezone, "--until")
    )
    trained = Forecaster.fit(recipe, loaded, steps, cutoff, seed)
    if path:
        save_model(trained, path)
        with files.staged(path.with_name(f"{path.name}.settings.json")) as draft:
            _write_json(_settings(loaded, [recipe], steps, seed, until=clock.show(cutoff)), draft)
    return trained


def forecast(
    model: Forecaster | PathLike,
    fleet: FleetLike,
    *,
    at: Instant | None = None,
    quantiles: Levels = DECILES,
    out: PathLike | None = None,
) -> pl.DataFrame:
    """The forecast table from one origin: `at` (a time, or "now"), or else the latest measurement."""
    path, levels = None if out is None else files.table_path(out), percent_levels(quantiles)
    trained = model if isinstance(model, Forecaster) else load_model(model)
    loaded = load_fleet(fleet, weather=bool(trained.weather))
    if at is None:
        origin, newest = loaded.latest_origin(), int(loaded.stamps()[-1])
        age = (clock.now() - newest) // clock.MINUTE * clock.MINUTE
        how_old = f"{clock.spell(age)} old" if age >= 0 else f"{clock.spell(-age)} in the future: check the timezone"
        hint = " Use --at now to forecast from the present." if age > 2 * loaded.step + clock.HOUR else ""
        log.info(
            f"Starting from the latest measurement, {clock.show(newest, loaded.timezone)}, which is {how_old}.{hint}"
        )
    else:
        origin = loaded.grid.floor(instant(at, loaded.timezone, "--at"))
    forecasts = trained.predict(loaded, np.array([origin]), levels)
    notices.about_forecast(trained, loaded, origin)
    table = forecasts.table(loaded.timezone, loaded.simulated or trained.simulated)
    if path:
        with files.staged(path) as draft:
            files.write_table(table, draft)
    return table


def backtest(
    fleet: FleetLike,
    horizon: clock.Duration,
    *,
    model: Any = DEFAULT,
    start: Instant | None = None,
    end: Instant | None = None,
    every: clock.Duration = "7h",
    refit: clock.Duration | None = None,
    quantiles: Levels = DECILES,
    qualified: float = Thresholds.qualified,
    extreme: float = Thresholds.extreme,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    weather: bool = True,
    out: PathLike | None = None,
) -> Backtest:
    """Forecast from past origins, from `start` to `end`, with one model or several, and score the forecasts.

    The first models train on what had arrived by `start`. With `out`, write forecasts.parquet, scores.csv,
    settings.json and report.html into that folder.
    """
    folder = None if out is None else files.output_path(out, folder=True)
    asked, levels = recipes(model, preset, settings), percent_levels(quantiles)
    if not (0 < qualified <= 1 and 0 < extreme <= 1):
        raise InputError(
            "--qualified and --extreme are shares of capacity. Give numbers above 0 and up to 1, like 0.25."
        )
    loaded, steps = _fleet_and_horizon(fleet, horizon, weather, seed)
    plan = backtesting.plan(loaded, steps, start, end, every, refit)
    used = _settings(loaded, asked, steps, seed, quantiles=levels, qualified=qualified, extreme=extreme)
    used |= {"from": clock.show(plan.origins[0]), "to": clock.show(plan.origins[-1]), "every": every, "refit": refit}
    result = backtesting.run(loaded, asked, plan, levels, seed, Thresholds(qualified, extreme), used)
    if folder:
        from windahead.report.page import backtest_page

        with files.staged(folder) as draft:
            draft.mkdir()
            files.write_table(result.forecasts, draft / "forecasts.parquet")
            files.write_table(result.scores, draft / "scores.csv")
            _write_json(used, draft / "settings.json")
            (draft / "report.html").write_text(backtest_page(result), encoding="utf-8")
    return result


def demo(folder: PathLike = "windahead-demo", *, farms: int = 12, days: int = 120, seed: int = 0) -> Backtest:
    """Write a simulated fleet into `folder`, with a backtest of it, a model and a forecast beside it."""
    from windahead.simulation.fleet import is_simulated, simulate, write_fleet

    target = files.output_path(folder, folder=True)
    if target.exists() and any(target.iterdir()) and not is_simulated(target):
        raise InputError(f"{folder} is not empty, and is not an earlier demo. Give a new folder.")
    if days < 3:
        raise InputError(f"--days: {days} is too few to train and test on. Give at least 3.")
    with files.staged(target) as draft:
        write_fleet(simulate(farms, days, seed=seed), draft)
        fleet, options = load_fleet(draft), dict[str, Any](preset="fast", seed=seed)
        horizon = "24h" if days >= 10 and farms <= 200 else "4h"
        result = backtest(fleet, horizon, model=[DEFAULT, "power-curve"], out=draft / "backtest", **options)
        model = train(fleet, horizon, out=draft / "model.windahead", **options)
        forecast(model, fleet, out=draft / "forecast.csv")
    return result


def models() -> pl.DataFrame:
    """The built-in models: a row for each, with its settings' defaults and meanings, and its presets."""
    rows = []
    for name in MODELS:
        kind = model_class(name)
        fields = kind.settings_type.model_fields.items()
        settings = [{"name": key, "default": str(field.default), "meaning": field.description} for key, field in fields]
        named = {preset: values.items() for preset, values in kind.settings_type.presets.items() if values}
        presets = [f"{preset}: {' '.join(f'{key}={value}' for key, value in pairs)}" for preset, pairs in named.items()]
        rows.append(
            {"model": name, "about": str(kind.__doc__).splitlines()[0], "settings": settings, "presets": presets}
        )
    return pl.DataFrame(rows)


def _fleet_and_horizon(fleet: FleetLike, horizon: clock.Duration, weather: bool, seed: int) -> tuple[Fleet, int]:
    """The fleet, and the horizon in its steps, rounded up."""
    length = clock.seconds(horizon, "--horizon")
    if not 0 < length <= LONGEST_HORIZON:
        raise InputError(f"--horizon: '{horizon}' is out of range. Give from one step up to 31d.")
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed: {seed} is out of range. Give a whole number from 0 to {2**31 - 1}.")
    loaded = load_fleet(fleet, weather=weather)
    steps = -(-length // loaded.step)
    if length % loaded.step:
        log.info(
            f"The fleet's step is {clock.spell(loaded.step)}, so the horizon is {clock.spell(steps * loaded.step)}."
        )
    notices.about_training(loaded, steps)
    return loaded, steps


def _settings(fleet: Fleet, asked: list[Recipe], horizon: int, seed: int, **more: Any) -> dict[str, Any]:
    return {
        "windahead": version("windahead"),
        "fleet": fleet.name,
        "simulated": fleet.simulated,
        "horizon": clock.spell(horizon * fleet.step),
        "weather": list(fleet.weather),
        "seed": seed,
        "models": {recipe.name: recipe.settings.model_dump(mode="json") for recipe in asked},
        **more,
    }


def _write_json(values: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(values, indent=2, ensure_ascii=False, default=str) + "\n", encoding="utf-8")
