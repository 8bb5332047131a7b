"""The arguments that training, backtests and tuning share, checked and turned into the package's own terms."""

import json
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from windahead import clock
from windahead.arrays import ceil_div
from windahead.errors import InputError, bad_argument, typed
from windahead.features.own import FeaturesLike
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import notices
from windahead.io.stamps import Instant, instant
from windahead.models.recipes import ModelLike, Recipe, Values, model_names, recipes
from windahead.models.registry import DEFAULT
from windahead.postprocess.chain import StepNames, step_names
from windahead.products.schedule import Gate
from windahead.progress import log

DEFAULT_HORIZON = "4h"
LONGEST_HORIZON = 31 * clock.DAY
_LARGEST_SEED = 2**31 - 1  # that LightGBM takes
_ANY_DAY = date(2026, 1, 1)  # on which to see how far a gate lies from the fleet's stamps


class Asked(NamedTuple):
    recipes: list[Recipe]
    tuned_until: int  # the last time that tuning saw, or 0


def fleet_and_horizon(
    fleet: FleetLike, horizon: clock.Duration | None, weather: bool, seed: int, gate: str | None = None
) -> tuple[Fleet, int]:
    """The fleet, and the horizon in its steps, rounded up."""
    seconds = _horizon_seconds(horizon, gate)
    check_seed(seed)
    loaded = load_fleet(fleet, weather=weather)
    if gate is not None:  # a gate between two steps is forecast from the step before it
        closes = gate_of(gate, loaded).closes(_ANY_DAY)
        seconds += closes - loaded.grid.floor(closes)
    steps = ceil_div(seconds, loaded.step)
    if seconds % loaded.step:
        rounded = clock.spell(steps * loaded.step)
        log.info(f"The fleet's step is {clock.spell(loaded.step)}, so the horizon is {rounded}.")
    notices.about_training(loaded, steps)
    return loaded, steps


def _horizon_seconds(horizon: clock.Duration | None, gate: str | None) -> int:
    if gate is not None:
        if horizon is not None:
            message = f"{typed('gate')} works out the horizon. Give one of {typed('horizon')} and {typed('gate')}."
            raise InputError(message, argument=typed("horizon"), value=horizon)
        return Gate.of(gate, "UTC").horizon
    seconds = clock.seconds(DEFAULT_HORIZON if horizon is None else horizon, typed("horizon"))
    if not 0 < seconds <= LONGEST_HORIZON:
        raise bad_argument(typed("horizon"), horizon, "is out of range. Give from one step up to 31d.")
    return seconds


def gate_of(gate: str, fleet: Fleet) -> Gate:
    return Gate.of(gate, fleet.local_zone(typed("gate")))


def check_seed(seed: int) -> None:
    if not 0 <= seed <= _LARGEST_SEED:
        raise bad_argument(typed("seed"), seed, f"is out of range. Give a whole number from 0 to {_LARGEST_SEED}.")


def cutoff(fleet: Fleet, until: Instant | None) -> int:
    """`until`, or else a time by which everything had arrived."""
    if until is None:
        return max(fleet.latest_origin(), fleet.measurements.last_arrival)
    return instant(until, fleet.timezone, typed("until"))


def asked_for(
    model: ModelLike | None,
    preset: str | None,
    settings: Values,
    tuned: PathLike | None,
    features: FeaturesLike = None,
    skip: StepNames = None,
) -> Asked:
    """The recipes, with the result of `tune` beneath any other settings."""
    default, tuned_until = DEFAULT, 0
    if tuned is not None:
        default, found, tuned_until = _read_tuning(tuned)
        if model is None and default.partition("@")[0] not in model_names():
            message = f"{tuned} holds the settings of {default}. Give that model too, as {typed('model')}."
            raise InputError(message, argument=typed("model"))
        given = {key.replace("-", "_") for key in settings or {}}
        beneath = {f"{default}.{key}": value for key, value in found.items() if key not in given}
        settings = beneath | dict(settings or {})
    return Asked(
        recipes(default if model is None else model, preset, settings, features, step_names(skip)), tuned_until
    )


def _read_tuning(tuned: PathLike) -> tuple[str, dict[str, object], int]:
    """The model's name, its best settings, and the last time that the search saw."""
    path = Path(tuned, "best.json") if Path(tuned).is_dir() else Path(tuned)
    try:
        best = json.loads(path.read_text(encoding="utf-8-sig"))
        return best["model"], dict(best["settings"]), instant(best["until"], "UTC", str(path))
    except (OSError, ValueError, KeyError, TypeError):
        argument = typed("tuned")
        message = f"{argument}: {tuned} is not a result of `windahead tune`. Give the folder that it wrote."
        raise InputError(message, file=path, argument=argument) from None


def describe(fleet: Fleet, asked: list[Recipe], horizon: int, seed: int, **more: Any) -> dict[str, Any]:
    """The settings that a result was made with."""
    described = {
        "windahead": version("windahead"),
        "fleet": fleet.name,
        "simulated": fleet.simulated,
        "horizon": clock.spell(horizon * fleet.step),
        "weather": list(fleet.weather),
        "seed": seed,
        "models": {recipe.name: recipe.settings.model_dump(mode="json") for recipe in asked},
    }
    features = {function.__name__ for recipe in asked for function in recipe.features}
    skipped = {name for recipe in asked for name in recipe.skip}
    if fleet.hidden:
        described["unmetered"] = list(fleet.hidden)
    if features:
        described["features"] = sorted(features)
    if skipped:
        described["skip"] = sorted(skipped)
    return described | more
