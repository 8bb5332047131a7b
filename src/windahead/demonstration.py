"""The demo: a simulated fleet, with a backtest, a model and a forecast beside it."""

import json
from collections.abc import Iterable
from pathlib import Path

from windahead import clock, files
from windahead.api.backtests import backtest
from windahead.api.forecasts import forecast
from windahead.api.training import train
from windahead.errors import InputError, bad_argument, some, typed
from windahead.evaluation.backtest import Backtest
from windahead.files import PathLike
from windahead.fleet.load import load_fleet
from windahead.forecasting import arguments
from windahead.models.registry import DEFAULT
from windahead.simulation.fleet import simulate, write_fleet

_RECORD = ".demo.json"  # what a demo wrote, with each file's digest
_FEWEST_DAYS = 3
_DAY_AHEAD_FEWEST_DAYS = 10  # with a shorter history, or with more farms, the demo forecasts 4 hours and not 24
_DAY_AHEAD_MOST_FARMS = 50
_UNSEEN_PART = 8  # the model does not train on the last eighth of the days, so that a replay has unseen ones,
_MOST_UNSEEN_DAYS = 7  # or on the last week if that is less


def demo(folder: PathLike = "windahead-demo", *, farms: int = 12, days: int = 120, seed: int = 0) -> Backtest:
    """Write a simulated fleet, with a backtest of it, a model and a forecast beside it.

    Args:
        folder: A new or empty folder, or an earlier demo whose files have not been changed.
        farms: How many to simulate.
        days: Days of history, up to now; at least 3.
        seed: The same seed gives the same numbers.

    Returns:
        The backtest.
    """
    target = files.output_path(folder, folder=True)
    _refuse_other_folders(target)
    _refuse_changed_files(target)
    if days < _FEWEST_DAYS:
        raise bad_argument(typed("days"), days, f"is too few to train and test on. Give at least {_FEWEST_DAYS}.")
    arguments.check_seed(seed)

    with files.staged(target) as draft:
        result = _write_demo(draft, farms, days, seed)
        written = [file for file in draft.rglob("*") if file.is_file()]
        digests = {file.relative_to(draft).as_posix(): files.digest(file) for file in written}
        _refuse_changed_files(target, coming=digests)
        files.write_json(digests, draft / _RECORD)
    return result


def _write_demo(folder: Path, farms: int, days: int, seed: int) -> Backtest:
    write_fleet(simulate(farms, days, seed=seed), folder)
    fleet = load_fleet(folder)
    is_day_ahead = days >= _DAY_AHEAD_FEWEST_DAYS and farms <= _DAY_AHEAD_MOST_FARMS
    horizon = "24h" if is_day_ahead else "4h"
    result = backtest(fleet, horizon, model=[DEFAULT, "power-curve"], preset="fast", seed=seed, out=folder / "backtest")

    unseen_days = min(days // _UNSEEN_PART, _MOST_UNSEEN_DAYS)
    until = clock.show(fleet.latest_origin() - unseen_days * clock.DAY)
    model = train(fleet, horizon, until=until, preset="fast", seed=seed, out=folder / "model.windahead")
    forecast(model, fleet, out=folder / "forecast.csv")
    return result


def _earlier_digests(folder: Path) -> dict[str, str]:
    """The files of an earlier demo in the folder, by their paths within it."""
    try:
        return json.loads((folder / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}


def _refuse_other_folders(folder: Path) -> None:
    if not _earlier_digests(folder) and any(folder.glob("*")):
        message = f"{folder} is not empty, and is not an earlier demo of this release. Give a new folder, or delete it."
        raise InputError(message, file=folder)


def _refuse_changed_files(folder: Path, coming: Iterable[str] = ()) -> None:
    """A demo replaces only what an earlier demo wrote and no one has changed since. `coming` are its own files."""
    earlier = _earlier_digests(folder)
    existing = [name for name in {*earlier, *coming} if (folder / name).is_file()]
    changed = sorted(name for name in existing if files.digest(folder / name) != earlier.get(name))
    if changed:
        raise InputError(
            f"A new demo would replace your changes to {some(changed)} in {folder}. Give a new folder, or delete it.",
            file=folder / changed[0],
        )
