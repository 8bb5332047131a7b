"""What several verbs do with their arguments and their results."""

import json
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from windahead import clock
from windahead.errors import InputError
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike, load_fleet
from windahead.forecasting import notices
from windahead.io.stamps import Instant, instant
from windahead.models.registry import DEFAULT, Recipe, recipes
from windahead.products.schedule import Gate
from windahead.progress import log

LONGEST_HORIZON = 31 * clock.DAY
Values = Mapping[str, Any] | None


def fleet_and_horizon(
    fleet: FleetLike, horizon: clock.Duration | None, weather: bool, seed: int, gate: str | None = None
) -> tuple[Fleet, int]:
    """The fleet, and the horizon in its steps, rounded up: 4 hours, unless a horizon or a gate is given."""
    if horizon is not None and gate is not None:
        raise InputError("--gate works out the horizon. Give one of --horizon and --gate.")
    length = (
        clock.seconds("4h" if horizon is None else horizon, "--horizon")
        if gate is None
        else Gate.of(gate, "UTC").horizon
    )
    if not 0 < length <= LONGEST_HORIZON:
        raise InputError(f"--horizon: '{horizon}' is out of range. Give from one step up to 31d.")
    check_seed(seed)
    loaded = load_fleet(fleet, weather=weather)
    if gate is not None:
        closes = Gate.of(gate, loaded.local_zone("--gate")).closes(date(2026, 1, 1))
        length += closes - loaded.grid.floor(closes)
    steps = -(-length // loaded.step)
    if length % loaded.step:
        log.info(
            f"The fleet's step is {clock.spell(loaded.step)}, so the horizon is {clock.spell(steps * loaded.step)}."
        )
    notices.about_training(loaded, steps)
    return loaded, steps


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed: {seed} is out of range. Give a whole number from 0 to {2**31 - 1}.")


def cutoff(fleet: Fleet, until: Instant | None) -> int:
    if until is None:
        return max(fleet.latest_origin(), fleet.measurements.last_arrival)
    return instant(until, fleet.timezone, "--until")


def asked_for(model: Any, preset: str | None, settings: Values, tuned: PathLike | None) -> tuple[list[Recipe], int]:
    """The recipes, with the result of `tune` beneath any other settings, and the last time that tuning saw."""
    if tuned is None:
        return recipes(DEFAULT if model is None else model, preset, settings), 0
    path = Path(tuned, "best.json") if Path(tuned).is_dir() else Path(tuned)
    try:
        best = json.loads(path.read_text(encoding="utf-8-sig"))
        name, found, until = best["model"], dict(best["settings"]), instant(best["until"], "UTC", str(path))
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"--tuned: {tuned} is not a result of `windahead tune`. Give the folder that it wrote."
        ) from None
    given = {key.replace("-", "_") for key in settings or {}}
    found = {f"{name}.{key}": value for key, value in found.items() if key not in given}
    return recipes(name if model is None else model, preset, found | dict(settings or {})), until


def describe(fleet: Fleet, asked: list[Recipe], horizon: int, seed: int, **more: Any) -> dict[str, Any]:
    """The settings that a result was made with."""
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
