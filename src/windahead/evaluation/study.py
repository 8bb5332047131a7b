"""The Optuna study behind a search: where it is kept, and which settings it tries next."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from windahead.errors import InputError, typed

JOURNAL = "study.log"
_STALE_LOCK_SECONDS = 3  # after which the lock that a killed search left on the journal is broken
_RANDOM_TRIALS = 6  # before the sampler starts to learn from the scores


def open_study(folder: Path | None, identity: Mapping[str, object]) -> optuna.Study:
    """A new study, or the one in `folder` if it is of the same search on the same data.

    Args:
        folder: Where the study is kept, or None to keep it in memory.
        identity: All that must be the same for the study to go on, as values that JSON can hold.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    storage = None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        journal = str(folder / JOURNAL)
        lock = JournalFileOpenLock(journal, grace_period=_STALE_LOCK_SECONDS)
        storage = JournalStorage(JournalFileBackend(journal, lock))
    study = optuna.create_study(storage=storage, study_name="windahead", load_if_exists=True)

    as_stored = json.loads(json.dumps(identity))
    earlier = study.user_attrs.get("about", as_stored)
    changed = [key for key, value in as_stored.items() if earlier.get(key) != value]
    if changed:
        raise InputError(
            f"{folder} holds another search, with other {' and '.join(changed)}. "
            f"Match it, or give a new {typed('out')}.",
            file=folder,
            argument=typed("out"),
        )
    study.set_user_attr("about", as_stored)
    return study


def finished_trials(study: optuna.Study) -> list[FrozenTrial]:
    """The trials that have a score, in the order in which they began."""
    return study.get_trials(states=[TrialState.COMPLETE])


def next_trials(study: optuna.Study, space: Mapping[str, Sequence[Any]], count: int, seed: int) -> list[optuna.Trial]:
    """`count` trials with settings that no finished trial had. `space` must have that many left.

    Those that were interrupted come first, and then the sampler's. If it repeats itself, a trial is drawn at random.
    """
    for interrupted in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(interrupted.number, state=TrialState.FAIL)
        study.enqueue_trial(interrupted.params)

    distributions: dict[str, BaseDistribution] = {key: CategoricalDistribution(values) for key, values in space.items()}
    tried = [trial.params for trial in finished_trials(study)]
    trials = []
    for _ in range(count):
        # Seeding by the number of trials so far gives a resumed search no draws that it has had already.
        study.sampler = optuna.samplers.TPESampler(seed=seed + len(study.trials), n_startup_trials=_RANDOM_TRIALS)
        trial = study.ask(distributions)
        while trial.params in tried:
            study.tell(trial, state=TrialState.FAIL)
            study.sampler = optuna.samplers.RandomSampler(seed=seed + len(study.trials))
            trial = study.ask(distributions)
        tried.append(trial.params)
        trials.append(trial)
    return trials
