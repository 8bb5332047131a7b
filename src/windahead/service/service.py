"""The service without its HTTP: the parts, wired together."""

import atexit
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from windahead import files
from windahead.clock import DAY, HOUR
from windahead.errors import InputError, NetworkError
from windahead.fleet.fleet import Fleet
from windahead.io.folder import SERVICE
from windahead.models.base import USUAL_LOOKBACK
from windahead.postprocess.recent_errors import MEMORY
from windahead.service.clocks import ReadingsClock, ServiceClock, WallClock, origin_of_newest_reading
from windahead.service.deployment import Deployment
from windahead.service.failures import FETCHING, Failures, forecasting_with
from windahead.service.given import GivenModel
from windahead.service.intake.intake import Intake
from windahead.service.live import LiveFleet
from windahead.service.metrics import Metrics
from windahead.service.pacing import resting_after
from windahead.service.retrainer import Retrainer
from windahead.service.scheduler import Scheduler
from windahead.service.scoring import Scoring
from windahead.service.state import ServiceState
from windahead.service.watcher import FileWatcher

_CLAIM_WAIT = 2  # seconds that another service gets to let go of the folder
_SPARE_HISTORY = 2 * DAY  # held in memory beyond what the models and their calibration read

# The shortest and the longest rest, in seconds, between two rounds of each kind of background work.
_FORECASTS_REST = (0.2, 2.0)
_CHORES_REST = (1.0, 10.0)
_WATCH_REST = (0.1, 0.1)
_NO_REST = (0.0, 0.0)


@dataclass(frozen=True)
class ServiceSettings:
    """How a service runs.

    Attributes:
        wait: The seconds after its origin that a forecast waits for late farms.
        retrain: The seconds between retrainings, or None for none.
        wall_clock: If False, the newest reading sets the time.
        first_origin: Where such a clock starts, if not at the newest reading.
        fetch: Gets the latest weather into the fleet folder, and says what it could not get.
    """

    wait: int
    retrain: int | None = None
    wall_clock: bool = True
    first_origin: int | None = None
    fetch: Callable[[Fleet], str | None] | None = None


class Service:
    """Has a fleet folder to itself, as far as other services go, until it is closed."""

    def __init__(self, folder: Path, models: Sequence[GivenModel], settings: ServiceSettings):
        self.folder = folder
        self._fetch = settings.fetch
        self._watching: threading.Thread | None = None
        self._claim = _claimed(folder)
        try:
            self.state = state = _opened(folder, models)
            self.metrics = Metrics()
            self.failures = Failures(on_failure=self.metrics.failures.inc)
            self.clock = _clock_for(state.fleet, settings)
            self.scheduler = Scheduler(state, self.clock, self.failures, self.metrics, settings.wait)
            self.intake = Intake(state, self.clock, self.scheduler, self.metrics)
            self.watcher = FileWatcher(state, self.scheduler, self.failures)
            self.scoring = Scoring(state, self.failures, folder / SERVICE / "scores.csv")
            self.retrainer = Retrainer(state, self.clock, self.scheduler, self.failures, settings.retrain)
        except BaseException:
            self._claim.release()
            raise

    def close(self) -> None:
        self._stop_threads()
        atexit.unregister(self._stop_threads)
        with self.state.lock:
            self._claim.release()

    def _stop_threads(self) -> None:
        """Only the watcher is waited for, since Python aborts if it exits while a thread is inside watchfiles."""
        self.state.stopping.set()
        if self._watching and self._watching.is_alive():
            self._watching.join()

    @property
    def fleet(self) -> Fleet:
        return self.state.fleet

    @property
    def deployments(self) -> dict[str, Deployment]:
        return self.state.deployments

    def problems(self) -> list[str]:
        """A sentence on each piece of failing work, and on each file that is left out."""
        return [*self.failures.current.values(), *self.state.live.problems.values()]

    def run_once(self) -> None:
        """Do all that is due, and wait for it. A forecast that fails is an error."""
        if self._fetch:
            self._fetch_weather()
            self.watcher.look(only_settled=False)
        self.scheduler.issue_due(at_once=True)
        self.scoring.update()
        self.retrainer.start_if_due(wait=True)
        for name in self.deployments:
            self.failures.raise_if_failing(forecasting_with(name))

    def run_in_background(self) -> None:
        """Issue what is due, and start the threads that go on until the service is closed."""
        self.scheduler.issue_due()
        self._thread("forecasts", self._forecasts, _FORECASTS_REST).start()
        self._thread("chores", self._chores, _CHORES_REST).start()
        self._thread("weather", self._hourly_weather, _NO_REST).start()
        self._watching = self._thread("watch of the files", self.watcher.watch, _WATCH_REST)
        atexit.register(self._stop_threads)  # for a service in a daemon thread, which nothing closes
        self._watching.start()

    def _thread(self, name: str, work: Callable[[], None], rest: tuple[float, float]) -> threading.Thread:
        def repeat() -> None:
            stopping = self.state.stopping
            while not stopping.is_set():
                with resting_after(stopping, *rest), self.failures.attempt(f"The service's {name}"):
                    work()

        return threading.Thread(target=repeat, name=f"windahead {name}", daemon=True)

    def _forecasts(self) -> None:
        self.scheduler.issue_due()
        self.scheduler.prepare_next()

    def _chores(self) -> None:
        self.scoring.update()
        self.retrainer.start_if_due()

    def _hourly_weather(self) -> None:
        self._fetch_weather()
        until_the_full_hour = HOUR - time.time() % HOUR
        self.state.stopping.wait(until_the_full_hour)

    def _fetch_weather(self) -> None:
        with self.failures.attempt(FETCHING):
            shortfall = self._fetch(self.fleet) if self._fetch else None
            if shortfall:
                raise NetworkError(shortfall)


def _claimed(folder: Path) -> FileLock:
    claim = FileLock(folder / SERVICE / "lock", thread_local=False)
    try:
        claim.acquire(timeout=_CLAIM_WAIT)
    except Timeout:
        message = f"Another `windahead serve` is using {folder}. Stop it, or give another folder."
        raise InputError(message, file=folder) from None
    return claim


def _opened(folder: Path, models: Sequence[GivenModel]) -> ServiceState:
    """Read the models and as much history as they need. A model that does not fit the fleet is refused."""
    home = folder / SERVICE
    files.remove_drafts(home)
    deployments = {model.name: Deployment(model, home) for model in models}
    # Memory is bounded even for a model that would read a reading of any age.
    lookback = max(deployment.model.lookback or USUAL_LOOKBACK for deployment in deployments.values())
    live = LiveFleet(folder, span=MEMORY + _SPARE_HISTORY + lookback)
    for deployment in deployments.values():
        deployment.ready_for(live.fleet)
    return ServiceState(live, deployments)


def _clock_for(fleet: Fleet, settings: ServiceSettings) -> ServiceClock:
    if settings.wall_clock:
        return WallClock()
    origin = settings.first_origin or origin_of_newest_reading(fleet)
    return ReadingsClock(origin, fleet.step, elapsed=settings.wait)  # so the first forecast does not wait
