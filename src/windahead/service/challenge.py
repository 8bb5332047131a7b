"""The trial of a challenger, trained anew, against the champion, which is the model in use."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from windahead import clock
from windahead.evaluation.scores import Thresholds, score, summary
from windahead.features.clustering.clusters import Clusters
from windahead.fleet.fleet import Fleet
from windahead.fleet.metering import hiding
from windahead.fleet.task import Task
from windahead.forecasting.forecaster import Forecaster
from windahead.forecasting.model_file import write_model
from windahead.products.percents import DECILES, parse_percents
from windahead.service.live import LiveFleet

_LONGEST_TRIAL = 7 * clock.DAY
_LONGEST_FOLLOW_UP = clock.DAY  # an origin is tried if readings follow it for its horizon, or for this long
_FEWEST_ORIGINS = 8  # with fewer, there is no trial
_MOST_ORIGINS = 60  # more are thinned evenly
_DECIDING_SCORES = {"farm_rmse": "farm RMSE", "farm_pinball": "pinball loss"}


@dataclass(frozen=True)
class Challenge:
    """All that a retraining needs: the fleet's folder, the champion, the time, and where a winner is to be written."""

    folder: Path
    champion: Forecaster
    now: int
    winner_file: Path

    def run(self) -> str:
        """Write the challenger if it wins, and give the verdict in words."""
        fleet = hiding(LiveFleet(self.folder).fleet, self.champion.unmetered)
        if not self.champion.weather:
            fleet = fleet.without_weather()
        winner, verdict = contest(fleet, self.champion, self.now)
        if winner:
            write_model(winner, self.winner_file)
        return verdict


def contest(fleet: Fleet, champion: Forecaster, now: int) -> tuple[Forecaster | None, str]:
    """A challenger from the champion's recipe if it is no worse, and the verdict in words.

    Both forecast the latest readings, on which neither has trained: half of what the champion has not seen, up to a
    week.
    """
    stamps = fleet.stamps(now)
    newest = int(stamps[-1])
    trial_length = min(_LONGEST_TRIAL, (newest - champion.until) // 2)
    cutoff = fleet.grid.floor(newest - trial_length)
    last_origin = newest - min(champion.horizon * fleet.step, _LONGEST_FOLLOW_UP)
    origins = stamps[(stamps >= cutoff) & (stamps <= last_origin)]
    if cutoff <= champion.until or len(origins) < _FEWEST_ORIGINS:
        return None, "Kept the model: too few readings have come since it was trained."
    stride = 1 + len(origins) // _MOST_ORIGINS
    origins = origins[::stride]

    challenger = _trained_like(champion, fleet, cutoff)
    offsets = np.arange(1, champion.horizon + 1) * fleet.step
    actual_mw = fleet.actual_mw(origins[:, None] + offsets, now)
    new = _scores(challenger, fleet, origins, actual_mw)
    old = _scores(champion, fleet, origins, actual_mw)

    figures = [f"{words} {new[name]:.4f} against {old[name]:.4f}" for name, words in _DECIDING_SCORES.items()]
    trial = f"From {clock.show(cutoff, fleet.timezone)}, the new one had {', '.join(figures)}."
    if all(new[name] <= old[name] for name in _DECIDING_SCORES):
        return challenger, f"Took a new model. {trial}"
    return None, f"Kept the model. {trial}"


def _trained_like(champion: Forecaster, fleet: Fleet, cutoff: int) -> Forecaster:
    clusters = champion.clusters
    if clusters.farms != fleet.names:
        clusters = Clusters.given(fleet.names, clusters.labels_of(fleet))
    task = Task.of(fleet, champion.horizon, cutoff, champion.seed)
    return Forecaster.fit(champion.recipe, task, clusters)


def _scores(
    model: Forecaster,
    fleet: Fleet,
    origins: Int[np.ndarray, " origin"],
    actual_mw: Float[np.ndarray, "origin lead farm"],
) -> dict[str, float]:
    forecasts = model.predict(fleet, origins, parse_percents(DECILES))
    reference_mw = forecasts.mean  # only skill needs a reference, and skill does not decide
    return summary(score(forecasts, actual_mw, reference_mw, Thresholds())).row(0, named=True)
