"""A search over a model's settings, with Optuna, on a span before the test period."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import polars as pl
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from windahead import clock, files, remote
from windahead.errors import InputError
from windahead.evaluation import backtest as backtesting
from windahead.files import PathLike
from windahead.fleet.fleet import Fleet
from windahead.fleet.load import FleetLike
from windahead.forecasting import arguments
from windahead.io import outputs
from windahead.io.stamps import Instant
from windahead.models.recipes import Recipe, recipes
from windahead.models.registry import DEFAULT
from windahead.products.percents import DECILES, parse_percents
from windahead.progress import log

SCORES = ("farm_rmse", "farm_pinball", "total_rmse", "total_pinball")
Space = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Tuning:
    """`best` is what best.json holds, and `trials` has a row for each finished trial, the best first."""

    best: dict[str, Any]
    trials: pl.DataFrame


def tune(
    fleet: FleetLike,
    horizon: clock.Duration | None = None,
    *,
    model: Any = DEFAULT,
    search: Space | str | None = None,
    trials: int = 20,
    until: Instant | None = None,
    score: str = "farm_rmse",
    preset: str | None = None,
    settings: arguments.Values = None,
    seed: int = 0,
    weather: bool = True,
    ray: str | None = None,
    out: PathLike | None = None,
) -> Tuning:
    """Search settings by backtests on the last quarter of what had arrived by `until`.

    By default `until` is where a default backtest begins. `search` maps settings to the values to try; None is the
    model's own space, and "paper" the Informer paper's grid. With `out`, the same call resumes, up to `trials` in all.
    On the Ray cluster at `ray`, as many trials run at once as it has cores.
    """
    folder, fixed = outputs.folder_for(out, ["study.log", "trials.csv", "best.json"]), dict(settings or {})
    recipe, *others = recipes(model, preset, fixed)
    if others or trials < 1 or score not in SCORES:
        raise InputError(f"tune takes one model, at least one trial, and a --score from {', '.join(SCORES)}.")
    space = _space(recipe, search, fixed)
    for key in space:
        for candidate in space[key]:
            recipes(model, preset, fixed | {key: candidate})
    loaded, steps = arguments.fleet_and_horizon(fleet, horizon, weather, seed)
    cutoff, plan = _validation(loaded, steps, until)
    about = arguments.describe(loaded, [recipe], steps, seed, until=clock.show(cutoff), score=score, search=space)
    study = _study(folder, about, cutoff, loaded)
    grid = math.prod(map(len, space.values()))

    def finished() -> list[optuna.trial.FrozenTrial]:
        return study.get_trials(states=[TrialState.COMPLETE])

    def result() -> Tuning:
        chosen = recipes(model, preset, fixed | study.best_params)[0].settings
        best: dict[str, Any] = {
            "model": recipe.name,
            "settings": chosen.model_dump(mode="json", exclude_unset=True, exclude={"estimator"}),
        }
        best |= {score: study.best_value, "from": clock.show(plan.origins[0]), "until": clock.show(cutoff)}
        rows = [
            {"trial": n + 1, score: t.value} | {k: str(v) for k, v in t.params.items()}
            for n, t in enumerate(finished())
        ]
        tuning = Tuning(best | {"simulated": loaded.simulated}, loaded.labelled(pl.DataFrame(rows).sort(score)))
        if folder:
            with files.staged(folder) as draft:
                files.write_tables({"trials": tuning.trials}, draft)
                files.write_json(tuning.best, draft / "best.json")
        return tuning

    wanted, method = min(trials, grid), backtesting.Method(parse_percents(DECILES), seed, until=cutoff)
    with remote.cluster(ray):
        while len(finished()) < wanted:
            asked = _ask(study, space, min(max(remote.workers(), 1), wanted - len(finished())), seed)
            jobs = [recipes(model, preset, fixed | trial.params) for trial in asked]
            with files.checkpoints_beside(None if ray else folder and folder / "trial") as checkpoints:
                shared = loaded, plan, replace(method, checkpoints=checkpoints)
                for number, summary in remote.spread(_trial, shared, jobs, "Trying settings"):
                    if (value := summary.filter(model=recipe.name)[score].item()) is None:
                        raise InputError(f"Too few farms report together to work out {score}. Use --score farm_rmse.")
                    study.tell(asked[number], value)
                    log.info(f"Trial {len(finished())} of {wanted}: {score} {value:.4f} with {asked[number].params}")
                    result()
    return result()


def _trial(shared: tuple[Fleet, backtesting.Plan, backtesting.Method], asked: list[Recipe]) -> pl.DataFrame:
    fleet, plan, method = shared
    return backtesting.run(fleet, asked, plan, method, {}).summary


def _space(recipe: Recipe, search: Space | str | None, fixed: dict[str, Any]) -> dict[str, list[Any]]:
    if isinstance(search, Mapping):
        space = {key.replace("-", "_"): list(dict.fromkeys(values)) for key, values in search.items()}
    else:
        named = {None: recipe.settings.search, "paper": recipe.settings.paper_search}.get(search, {})
        space = {key: values for key, values in named.items() if key not in fixed}
    if not space or not all(space.values()):
        offer = ", ".join(type(recipe.settings).model_fields) or "none"
        raise InputError(
            f"There is nothing to search for {recipe.name}. Give --search KEY=A,B,C; its settings: {offer}."
        )
    return space


def _validation(fleet: Fleet, horizon: int, until: Instant | None) -> tuple[int, backtesting.Plan]:
    """The cut-off, and origins whose targets all lie before it."""
    test_starts = int(backtesting.plan(fleet, horizon, None, None, "7h", None).origins[0])
    cutoff = test_starts if until is None else arguments.cutoff(fleet, until)
    stamps = fleet.stamps(cutoff)
    if len(stamps) < 4 * (horizon + 16):
        raise InputError(
            f"Too little had arrived by {clock.show(cutoff)} to train and validate on. Give a later --until."
        )
    ends = (clock.show(stamps[len(stamps) * 3 // 4]), clock.show(stamps[-1] - horizon * fleet.step))
    return cutoff, backtesting.plan(fleet, horizon, *ends, "7h", None)


def _study(folder: Path | None, about: dict[str, Any], cutoff: int, fleet: Fleet) -> optuna.Study:
    """A new study, or the one in `folder` if it is of the same search on the same data."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        journal = str(folder / "study.log")
        storage = JournalStorage(JournalFileBackend(journal, JournalFileOpenLock(journal, grace_period=3)))
    study = optuna.create_study(storage=storage, study_name="windahead", load_if_exists=True)
    readings = f"{np.nansum(fleet.targets(cutoff)[1], dtype=np.float64):.3f}"
    identity = json.loads(json.dumps(about | {"windahead": None, "fleet": None, "readings": readings}))
    earlier = study.user_attrs.get("about", identity)
    if changed := [key for key in identity if earlier.get(key) != identity[key]]:
        raise InputError(
            f"{folder} holds another search, with other {' and '.join(changed)}. Match it, or give a new --out."
        )
    study.set_user_attr("about", identity)
    return study


def _ask(study: optuna.Study, space: Space, count: int, seed: int) -> list[optuna.Trial]:
    """Any trials that were interrupted; then the sampler's next, drawn at random if that has been tried."""
    distributions: dict[str, Any] = {key: optuna.distributions.CategoricalDistribution(v) for key, v in space.items()}
    for stopped in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(stopped.number, state=TrialState.FAIL)
        study.enqueue_trial(stopped.params)
    taken, asked = [trial.params for trial in study.get_trials(states=[TrialState.COMPLETE])], []
    for _ in range(count):
        study.sampler = optuna.samplers.TPESampler(seed=seed + len(study.trials), n_startup_trials=6)
        while (trial := study.ask(distributions)).params in taken:
            study.tell(trial, state=TrialState.FAIL)
            study.sampler = optuna.samplers.RandomSampler(seed=seed + len(study.trials))
        taken.append(trial.params)
        asked.append(trial)
    return asked
