"""Which forecasts are due, and issuing them."""

import time
from dataclasses import dataclass

import numpy as np

from windahead.clock import DAY, show
from windahead.fleet.fleet import Fleet
from windahead.notice import Notice
from windahead.progress import log
from windahead.service.clocks import ServiceClock
from windahead.service.deployment import Deployment
from windahead.service.failures import FETCHING, Failures, forecasting_with
from windahead.service.metrics import Metrics
from windahead.service.state import ServiceState


@dataclass(frozen=True)
class Moment:
    """Where the service stands between two forecasts.

    Attributes:
        closed: The last origin that can no longer learn anything.
        receipt: The arrival that a late row is stamped with.
    """

    closed: int
    receipt: int


class Scheduler:
    """A forecast goes out once every farm has reported, or `wait` seconds after its origin."""

    def __init__(self, state: ServiceState, clock: ServiceClock, failures: Failures, metrics: Metrics, wait: int):
        self._state = state
        self._clock = clock
        self._failures = failures
        self._metrics = metrics
        self._wait = wait
        self._pruned_on = clock.now() // DAY

    def moment(self) -> Moment:
        """What comes while a forecast is waiting counts as having come by its origin."""
        fleet = self._state.fleet
        now = self._clock.now()
        origin = fleet.grid.floor(now)
        last_archived = max(deployment.last_archived for deployment in self._state.deployments.values())
        closed = max(origin - fleet.step, last_archived)
        is_waiting = closed < origin
        return Moment(closed, receipt=origin if is_waiting else max(now, closed + 1))

    def is_stale(self, deployment: Deployment) -> bool:
        """Whether a whole step has passed since a forecast was due."""
        step = self._state.fleet.step
        next_due = deployment.last_served + step + self._wait
        return self._clock.now() > next_due + step

    def advance(self, origin: int) -> None:
        """Move a clock that follows the readings. A forecast that was still waiting goes out first."""
        if self._clock.is_behind(origin):
            self.issue_due(at_once=True)
            self._clock.move_to(origin)

    def issue_due(self, at_once: bool = False) -> list[str]:
        """Issue the forecasts that are due, and name their deployments. Origins that passed during a stop get none.

        With `at_once`, late farms are not waited for.
        """
        state = self._state
        with state.lock:
            now = self._clock.now()
            origin = state.fleet.grid.floor(now)
            waiting = [deployment for deployment in state.deployments.values() if deployment.last_served < origin]
            if not waiting or state.stopping.is_set():
                return []
            is_ready = at_once or now >= origin + self._wait or all_reported(state.fleet, origin)
            issued = []
            for deployment in waiting:
                # After a restart, the archive's last forecast is served until a new one is ready.
                due = origin if is_ready else min(deployment.last_archived, origin)
                if due > deployment.last_served:
                    with self._failures.attempt(forecasting_with(deployment.name)):
                        self._issue(deployment, due, now)
                        issued.append(deployment.name)
            return issued

    def _issue(self, deployment: Deployment, origin: int, now: int) -> None:
        started = time.perf_counter()
        fleet = self._state.fleet
        already_told = deployment.latest.sentences if deployment.latest else []
        self._forget_what_changed()
        failed_fetch = self._failures.current.get(FETCHING)
        more_notices = [Notice("failed-fetch", failed_fetch)] if failed_fetch and deployment.model.weather else []
        forecast = deployment.issue(fleet, origin, now, more_notices)

        seconds = time.perf_counter() - started
        self._metrics.issuing.labels(deployment.name).observe(seconds)
        log.info(f"{deployment.name}: forecast from {show(origin, fleet.timezone)}, in {1000 * seconds:.0f} ms.")
        for sentence in forecast.sentences:
            if sentence not in already_told:
                log.warning(f"{deployment.name}: {sentence}")

    def _forget_what_changed(self) -> None:
        since = self._state.live.take_changed_since()
        for deployment in self._state.deployments.values():
            deployment.ready_for(self._state.fleet).rolling.forget(since)

    def prepare_next(self) -> None:
        """Do the work that would otherwise slow the next forecast."""
        state = self._state
        with state.lock, self._failures.attempt("Preparing the next forecast"):
            self._prune_daily()
            self._forget_what_changed()
            for deployment in state.deployments.values():
                if deployment.latest:
                    deployment.ready_for(state.fleet).rolling.prepare(state.fleet, deployment.latest.origin)

    def _prune_daily(self) -> None:
        """Drop old rows from memory, once the day's first forecast is out."""
        today = self._clock.now() // DAY
        if today != self._pruned_on and self.moment().closed >= today * DAY:
            self._pruned_on = today
            self._state.live.rebuild()


def all_reported(fleet: Fleet, origin: int) -> bool:
    """Whether the newest reading that can have come by `origin` is there, for every farm that had the one before it."""
    newest = fleet.grid.floor(origin - fleet.config.measurement_delay)
    stamps = np.array([newest - fleet.step, newest])
    farms = np.flatnonzero(fleet.metered)
    # This only ends the wait, so a reading that came just after the origin counts too. The forecast will not read it.
    (power,) = fleet.measurements.at(["power_mw"], origin + fleet.step, stamps, farms)
    had_previous, has_newest = ~np.isnan(power)
    if not had_previous.any():
        return bool(has_newest.all())
    return bool(has_newest[had_previous].all())
