"""When a champion is challenged, and how a winner or an earlier model takes its place."""

import threading
from pathlib import Path

from windahead import files
from windahead.progress import log
from windahead.service.challenge import Challenge
from windahead.service.challenge_process import run_apart
from windahead.service.clocks import ServiceClock
from windahead.service.deployment import Deployment
from windahead.service.failures import Failures
from windahead.service.issued import ReadyModel
from windahead.service.scheduler import Scheduler
from windahead.service.state import ServiceState


class Retrainer:
    """Challenges each champion every `period` seconds. Without a period, it does so only on request."""

    def __init__(
        self, state: ServiceState, clock: ServiceClock, scheduler: Scheduler, failures: Failures, period: int | None
    ):
        self._state = state
        self._clock = clock
        self._scheduler = scheduler
        self._failures = failures
        self._period = period
        self._threads = {name: threading.Thread() for name in state.deployments}
        self._started = dict.fromkeys(state.deployments, 0)  # so that a failure is not tried again at once

    def is_busy(self, deployment: Deployment) -> bool:
        return self._threads[deployment.name].is_alive()

    def _is_due(self, deployment: Deployment) -> bool:
        if not self._period:
            return False
        last = max(deployment.model.until, deployment.versions.history.tried, self._started[deployment.name])
        return self._clock.now() >= last + self._period

    def start_if_due(self, wait: bool = False) -> None:
        """One model at a time, since each takes all the cores that are free. With `wait`, each that is due in turn."""
        deployments = self._state.deployments.values()
        for deployment in deployments:
            if self._is_due(deployment) and not any(map(self.is_busy, deployments)):
                self.start(deployment)
                if wait:
                    self._threads[deployment.name].join()

    def start(self, deployment: Deployment) -> None:
        """Retrain in the background, unless that is under way already."""
        with self._state.lock:
            if self.is_busy(deployment):
                return
            now = self._clock.now()
            thread = threading.Thread(target=self._retrain, args=(deployment, now), daemon=True)
            self._started[deployment.name] = now
            self._threads[deployment.name] = thread
            thread.start()

    def _retrain(self, deployment: Deployment, started: int) -> None:
        log.info(f"{deployment.name}: retraining.")
        work = f"Retraining {deployment.name}"
        with self._failures.attempt(work), files.scratch_in(deployment.versions.folder) as scratch:
            self._challenge(deployment, started, scratch)

    def _challenge(self, deployment: Deployment, started: int, scratch: Path) -> None:
        state = self._state
        versions = deployment.versions
        winner_file = scratch / "challenger"
        champion_file = versions.current
        champion = deployment.given.load(champion_file)  # a copy, which no other thread uses while it is pickled
        verdict = run_apart(Challenge(state.live.folder, champion, started, winner_file), scratch)
        winner = self._readied(deployment, winner_file) if winner_file.exists() else None
        with state.lock:
            restored_meanwhile = versions.current != champion_file
            if restored_meanwhile or state.stopping.is_set():
                return
            versions.record_retraining(started, self._clock.now(), verdict, winner_file if winner else None)
            if winner:
                deployment.switch_to(winner)
        log.info(f"{deployment.name}: {verdict}")

    def restore(self, deployment: Deployment) -> None:
        """Go back to the model before the one in use, from the next forecast on."""
        earlier = deployment.versions.earlier
        ready = self._readied(deployment, earlier)
        with self._state.lock:
            if deployment.versions.earlier == earlier:
                deployment.versions.go_back(self._clock.now())
                deployment.switch_to(ready)
                log.info(f"{deployment.name}: restored {earlier.name}.")

    def _readied(self, deployment: Deployment, model_file: Path) -> ReadyModel:
        """This is slow, so it runs without the lock."""
        fleet = self._state.fleet
        ready = ReadyModel(deployment.given.load(model_file), fleet)
        ready.warm_up(fleet, self._scheduler.moment().closed)
        return ready
