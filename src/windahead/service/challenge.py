"""A challenger to a model in service. It trains in a process of its own, so that requests never wait for it."""

import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np

from windahead import clock
from windahead.errors import InputError
from windahead.evaluation.scores import Thresholds, score, summary
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.fleet import Fleet
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import load_model, write_model
from windahead.models.recipes import recipes
from windahead.products.percents import DECILES, parse_percents
from windahead.service.live import LiveFleet

_TRIAL_AT_MOST = 7 * clock.DAY
_FEWEST_ORIGINS, _MOST_ORIGINS = 8, 60
_SCORES = {"farm_rmse": "farm RMSE", "farm_pinball": "pinball loss"}


def contest(fleet: Fleet, holder: Forecaster, now: int) -> tuple[Forecaster | None, str]:
    """A model with the holder's settings if it is no worse, and the verdict in words.

    Both forecast the latest readings, on which neither has trained: half of what the holder has not seen, up to a week.
    """
    stamps = fleet.stamps(now)
    cutoff = fleet.grid.floor(int(stamps[-1]) - min(_TRIAL_AT_MOST, (int(stamps[-1]) - holder.until) // 2))
    origins = stamps[(stamps >= cutoff) & (stamps <= stamps[-1] - min(holder.horizon * fleet.step, clock.DAY))]
    if cutoff <= holder.until or len(origins) < _FEWEST_ORIGINS:
        return None, "Kept the model: too few readings have come since it was trained."
    origins = origins[:: 1 + len(origins) // _MOST_ORIGINS]
    clusters = holder.clusters
    if clusters.farms != fleet.names:
        clusters = Clusters.given(fleet.names, clusters.labels_of(fleet))
    task = Task.of(fleet, holder.horizon, cutoff, holder.seed)
    challenger = Forecaster.fit(recipes(holder.name, None, holder.settings)[0], task, clusters)
    actual = fleet.actual_mw(origins[:, None] + np.arange(1, holder.horizon + 1) * fleet.step, now)
    runs = [model.predict(fleet, origins, parse_percents(DECILES)) for model in (challenger, holder)]
    new, old = (summary(score(run, actual, run.values[0], Thresholds())).row(0, named=True) for run in runs)
    figures = ", ".join(f"{words} {new[name]:.4f} against {old[name]:.4f}" for name, words in _SCORES.items())
    trial = f"From {clock.show(cutoff, fleet.timezone)}, the new one had {figures}."
    if all(new[name] <= old[name] for name in _SCORES):
        return challenger, f"Took a new model. {trial}"
    return None, f"Kept the model. {trial}"


def start(folder: Path, holder: Path, now: int, out: Path) -> "subprocess.Popen[str]":
    """The process prints its verdict and, if the challenger wins, writes it to `out`. It ends when its parent does."""
    arguments = [sys.executable, "-P", "-m", __name__, str(folder), str(holder), str(now), str(out)]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _main(folder: str, holder: str, now: str, out: str) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    logging.disable(logging.WARNING)  # the service has said the same already
    try:
        model, fleet = load_model(holder), LiveFleet(Path(folder)).fleet
        winner, verdict = contest(fleet if model.weather else fleet.without_weather(), model, int(now))
        if winner:
            write_model(winner, Path(out))
    except (InputError, OSError) as error:
        verdict = f"Kept the model, since retraining failed. {error}"
    print(json.dumps(verdict))


if __name__ == "__main__":
    _main(*sys.argv[1:])
