"""A search over a model's settings, by backtests on a span before the test period."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import optuna
import polars as pl

from windahead import charts, clock, files, own_code, remote
from windahead.errors import InputError, typed
from windahead.evaluation import runner
from windahead.evaluation.arrangement import Arrangement, Procedure
from windahead.evaluation.search import SCORES, Search
from windahead.evaluation.study import JOURNAL, finished_trials, next_trials, open_study
from windahead.evaluation.timetable import Timetable
from windahead.fleet.fleet import Fleet
from windahead.forecasting import arguments
from windahead.io.stamps import Instant
from windahead.models.recipes import Recipe
from windahead.products.percents import DECILES, parse_percents
from windahead.progress import log

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FILES = (JOURNAL, "trials.csv", "best.json")
_VALIDATION_PART = 4  # trials are scored on the last quarter of what had arrived by the cut-off
_SPARE_STAMPS = 16  # that this part must hold beyond one horizon


@dataclass(frozen=True, repr=False)
class Tuning:
    """The result of a search.

    Attributes:
        best: What best.json holds: the `model`, its best `settings`, their score under its name, the span `from` and
            `until` on which they were scored, and whether the fleet is `simulated`.
        trials: A row for each finished trial, with its score as a share of capacity and its settings, the best first.
    """

    best: dict[str, Any]
    trials: pl.DataFrame

    @property
    def score(self) -> str:
        """The name of the score that the search lowered."""
        return next(name for name in SCORES if name in self.best)

    def __repr__(self) -> str:
        return f"<{self._title}: trials={self.trials.height}, best {self.score} {self.best[self.score]:.4f}>"

    def _repr_html_(self) -> str:
        settings = ", ".join(f"{key}={value}" for key, value in self.best["settings"].items())
        notes = [
            f"The best settings: {settings}.",
            f"Scores are shares of capacity, from {self.best['from']} to {self.best['until']}.",
        ]
        return charts.html_summary(self._title, notes, self.trials)

    @property
    def _title(self) -> str:
        return charts.titled(f"Tuning of {self.best['model']}", self.best["simulated"])

    def plot(self) -> "Figure":
        """Draw each trial's score, and the best so far. Pointing at a trial shows its settings.

        Returns:
            A Plotly figure.
        """
        return charts.trials(self.trials.drop("simulated", strict=False), self.score, self._title)


def run_search(
    search: Search, fleet: Fleet, horizon: int, until: Instant | None, seed: int, ray: str | None, folder: Path | None
) -> Tuning:
    """Run the trials that `folder` does not hold yet, and write the result there after each.

    `horizon` is in steps. The other arguments are those of `windahead.tune`.
    """
    validation = _validation(search, fleet, horizon, until, seed)
    study = open_study(folder, _identity(search, validation))
    checkpointed = folder / "trial" if folder and not ray else None  # a cluster's machines cannot reach the folder

    with remote.cluster(ray):
        while len(finished_trials(study)) < search.trials:
            remaining = search.trials - len(finished_trials(study))
            at_once = max(remote.workers(), 1)
            trials = next_trials(study, search.labels, min(at_once, remaining), seed)
            recipes = [search.recipe(trial.params) for trial in trials]
            with files.checkpoints_beside(checkpointed) as checkpoints:
                for place, summary in remote.spread(_try, (validation, checkpoints), recipes, "Trying settings"):
                    _record(study, search, trials[place], summary.filter(model=recipes[place].name))
                    _write(_result(study, search, validation), folder)

    result = _result(study, search, validation)
    _write(result, folder)
    return result


def _validation(search: Search, fleet: Fleet, horizon: int, until: Instant | None, seed: int) -> Arrangement:
    """The backtest that each trial runs with its own settings. Its targets all lie before the cut-off."""
    test_starts = int(Timetable.of(fleet, horizon).origins[0])
    cutoff = test_starts if until is None else arguments.cutoff(fleet, until)
    stamps = fleet.stamps(cutoff)
    if len(stamps) < _VALIDATION_PART * (horizon + _SPARE_STAMPS):
        raise InputError(
            f"Too little had arrived by {clock.show(cutoff)} to train and validate on. Give a later {typed('until')}.",
            argument=typed("until"),
            value=until,
        )
    first_origin = stamps[len(stamps) * (_VALIDATION_PART - 1) // _VALIDATION_PART]
    last_origin = stamps[-1] - horizon * fleet.step
    timetable = Timetable.of(fleet, horizon, clock.show(first_origin), clock.show(last_origin))
    procedure = Procedure(percents=parse_percents(DECILES), seed=seed, until=cutoff)
    return Arrangement(fleet, [search.recipe({})], timetable, procedure)


def _identity(search: Search, validation: Arrangement) -> dict[str, object]:
    """What must be the same for a search to resume. The release and the fleet's name may change."""
    fleet = validation.fleet
    cutoff = validation.procedure.until
    _, targets = fleet.targets(cutoff)
    described = arguments.describe(fleet, validation.recipes, validation.timetable.horizon, validation.procedure.seed)
    (recipe,) = validation.recipes
    if recipe.own_code:
        described["code of your own"] = [own_code.fingerprint(code) for code in recipe.own_code]
    return described | {
        "windahead": None,
        "fleet": None,
        "until": clock.show(cutoff),
        "score": search.score,
        "search": search.labels,
        "readings": f"{np.nansum(targets, dtype=np.float64):.3f}",
    }


def _try(shared: tuple[Arrangement, Path | None], recipe: Recipe) -> pl.DataFrame:
    """The summary of one trial's backtest."""
    validation, checkpoints = shared
    return runner.run(replace(validation, recipes=[recipe]), checkpoints).summary


def _record(study: optuna.Study, search: Search, trial: optuna.Trial, summary: pl.DataFrame) -> None:
    value = summary[search.score].item()
    if value is None:
        raise InputError(
            f"Too few farms report together to work out {search.score}. Use {typed('score', 'farm_rmse')}.",
            argument=typed("score"),
            value=search.score,
        )
    study.tell(trial, value)
    done = len(finished_trials(study))
    log.info(f"Trial {done} of {search.trials}: {search.score} {value:.4f} with {trial.params}")


def _result(study: optuna.Study, search: Search, validation: Arrangement) -> Tuning:
    recipe = search.recipe(study.best_params)
    best = {
        "model": recipe.name,
        "settings": recipe.chosen_settings,
        search.score: study.best_value,
        "from": clock.show(validation.timetable.origins[0]),
        "until": clock.show(validation.procedure.until),
        "simulated": validation.fleet.simulated,
    }
    rows = []
    for number, trial in enumerate(finished_trials(study), start=1):
        settings = {key: str(value) for key, value in trial.params.items()}
        rows.append({"trial": number, search.score: trial.value} | settings)
    return Tuning(best, validation.fleet.labelled(pl.DataFrame(rows).sort(search.score)))


def _write(tuning: Tuning, folder: Path | None) -> None:
    if folder:
        with files.staged(folder) as draft:
            files.write_tables({"trials": tuning.trials}, draft)
            files.write_json(tuning.best, draft / "best.json")
