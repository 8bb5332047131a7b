"""The service without its HTTP: when to forecast, what to do with new rows, and the chores between forecasts."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from windahead import clock, files
from windahead.errors import InputError
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.io.folder import SERVICE
from windahead.io.schema import MEASUREMENTS, Schema
from windahead.io.tables import Table
from windahead.postprocess.recent_errors import MEMORY
from windahead.progress import log
from windahead.service import receipts
from windahead.service.archive import SCORED_DAYS
from windahead.service.desk import Desk, name_of
from windahead.service.live import LiveFleet
from windahead.service.metrics import Metrics
from windahead.service.receipts import Journal, Moment
from windahead.service.retrainer import Retrainer

_FETCHING = "Fetching weather"


@dataclass(frozen=True)
class Plan:
    """`wait` and `retrain` are seconds. Without `wall_clock`, the newest reading sets the time."""

    wait: int
    retrain: int | None = None
    wall_clock: bool = True
    first_origin: int | None = None
    fetch: Callable[[Fleet], str | None] | None = None  # gets the latest weather, and says what it could not


class Service:
    """Changes happen one at a time, under `lock`. Readers need none: fleets and issues never change."""

    def __init__(self, folder: Path, models: Sequence[Path], plan: Plan):
        self.folder, self.plan, self.lock, self.stopping = folder, plan, threading.RLock(), threading.Event()
        self._claim = FileLock(folder / SERVICE / "lock", thread_local=False)
        try:
            self._claim.acquire(timeout=2)
        except Timeout:
            raise InputError(f"Another `windahead serve` is using {folder}. Stop it, or give another folder.") from None
        try:
            files.remove_drafts(folder / SERVICE)
            self.desks = {name_of(path): Desk(path, folder / SERVICE) for path in models}
            lookback = max(desk.model.lookback or 6 * clock.DAY for desk in self.desks.values())
            self.live = LiveFleet(folder, MEMORY + 2 * clock.DAY + lookback)
            self.journal, self.metrics = Journal(folder), Metrics()
            self._troubles: dict[str, str] = {}
            self.scores: dict[str, pl.DataFrame] = {}
            self.retrainer = Retrainer(self)
            self._newest = plan.first_origin or self._origin_for(self.fleet.stamps()[-1]), time.monotonic() - plan.wait
            self._pruned, self._scoring = self.now() // clock.DAY, threading.Lock()
            self._scored: object = None
            for desk in self.desks.values():
                desk.engine_for(self.fleet)
        except BaseException:
            self._claim.release()
            raise

    def close(self) -> None:
        self.stopping.set()
        with self.lock:
            self._claim.release()

    @property
    def fleet(self) -> Fleet:
        return self.live.fleet

    @property
    def troubles(self) -> dict[str, str]:
        """What is failing, by the name of the work."""
        return self._troubles.copy()

    def now(self) -> int:
        if self.plan.wall_clock:
            return clock.now()
        origin, since = self._newest
        return origin + min(int(time.monotonic() - since), self.fleet.step - 1)

    def _origin_for(self, reading: int) -> int:
        return self.fleet.grid.ceil(int(reading) + self.fleet.config.measurement_delay)

    def advance(self, origin: int) -> None:
        """Move a clock that is not the wall's. A forecast that was still waiting goes out first."""
        if not self.plan.wall_clock and origin > self._newest[0]:
            self.tick(at_once=True)
            self._newest = origin, time.monotonic()

    def moment(self) -> Moment:
        """What comes while a forecast is waiting counts as having come by its origin."""
        now = self.now()
        origin = self.fleet.grid.floor(now)
        closed = max(origin - self.fleet.step, *(desk.issued for desk in self.desks.values()))
        return Moment(now, closed, origin if closed < origin else max(now, closed + 1))

    def receive(self, schema: Schema, body: bytes, is_json: bool) -> dict[str, Any]:
        """Store all of a request's rows or none, and forecast if they were what the forecast was waiting for."""
        with self.lock:
            table = receipts.read_body(body, is_json, schema, self.live, self.moment())
            table = receipts.check(table, schema, self.live, self.now() if self.plan.wall_clock else None)
            newest = self._newest
            try:
                if schema is MEASUREMENTS and table.rows.height:
                    self.advance(self._origin_for(table.rows["time"].to_numpy().max() + self.fleet.stamp_to_end))
                new = receipts.stamped(table, schema, self.live, self.moment())
                self.store(schema, new)
            except BaseException:
                self._newest = newest
                raise
            issued = self.tick()
        return {"stored": new.rows.height, "unchanged": table.rows.height - new.rows.height, "issued": issued}

    def store(self, schema: Schema, table: Table) -> None:
        if table.rows.height:
            fleet = self.live.extended(schema, table)
            path = self.journal.add(schema, receipts.as_stored(table.rows, self.live.names), self.now())
            self.live.adopt(schema, table, path, fleet)
            self.metrics.rows.labels(schema.name).inc(table.rows.height)

    def tick(self, at_once: bool = False) -> list[str]:
        """Issue the forecasts that are due, and name their models. Origins that passed during a stop get none."""
        with self.lock:
            now, fleet, issued = self.now(), self.fleet, []
            origin = fleet.grid.floor(now)
            waiting = [desk for desk in self.desks.values() if desk.served < origin and not self.stopping.is_set()]
            ready = waiting and (at_once or now >= origin + self.plan.wait or _all_reported(fleet, origin))
            for desk in waiting:  # after a restart, the archive's last forecast is served until a new one is ready
                if (due := origin if ready else min(desk.issued, origin)) > desk.served:
                    with self.attempt(f"Forecasting with {desk.name}"):
                        self._issue(desk, due, now)
                        issued.append(desk.name)
            return issued

    def _issue(self, desk: Desk, origin: int, now: int) -> None:
        started, before = time.perf_counter(), desk.latest.notices if desk.latest else []
        self._forget_what_changed()
        weather = [text for work, text in self.troubles.items() if work == _FETCHING and desk.model.weather]
        issue, took = desk.issue(self.fleet, origin, now, weather), time.perf_counter() - started
        self.metrics.issuing.labels(desk.name).observe(took)
        log.info(f"{desk.name}: forecast from {clock.show(origin, self.fleet.timezone)}, in {1000 * took:.0f} ms.")
        for notice in issue.notices:
            if notice not in before:
                log.warning(f"{desk.name}: {notice}")

    def _forget_what_changed(self) -> None:
        since, self.live.changed_since = self.live.changed_since, END_OF_TIME
        for desk in self.desks.values():
            desk.engine_for(self.fleet).rolling.forget(since)

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """Whatever goes wrong in the block is logged once, and listed until the same work succeeds."""
        try:
            yield
        except Exception as error:
            problem = f"{work} failed. {error}"
            if self.troubles.get(work) != problem:
                log.error(problem, exc_info=not isinstance(error, InputError | OSError))
                self.metrics.failures.inc()
            self._troubles[work] = problem
        else:
            self._troubles.pop(work, None)

    def look_at_files(self, settled: bool = True) -> None:
        with self.lock, self.attempt("Reading the fleet's files"):
            before, self.live = self.fleet, self.live.refreshed(settled)
            if self.fleet is not before:
                log.info("Took in changes to the fleet's files.")
                self.advance(self._origin_for(self.fleet.stamps()[-1]))

    def tidy(self) -> None:
        """Work that would otherwise slow the next forecast."""
        with self.lock, self.attempt("Preparing the next forecast"):
            if (today := self.now() // clock.DAY) != self._pruned and self.moment().closed >= today * clock.DAY:
                self._pruned = today
                self.live.rebuild()
            self._forget_what_changed()
            for desk in self.desks.values():
                if desk.latest:
                    desk.engine_for(self.fleet).rolling.prepare(self.fleet, desk.latest.origin)

    def scores_of(self, desk: Desk, days: int) -> pl.DataFrame | None:
        """Of the forecasts issued in the last `days`."""
        if not (issue := desk.latest):
            return None
        horizon, fleet = issue.engine.model.horizon, self.fleet
        first = issue.origin - days * clock.DAY
        with self._scoring:
            return desk.archive.scores(fleet, issue.engine.summary, horizon, first, issue.origin)

    def score(self) -> None:
        """Keep `scores` and scores.csv up to date."""
        basis = (id(self.fleet.measurements), [desk.issued for desk in self.desks.values()])
        if basis != self._scored:
            with self.attempt("Scoring"):
                found = {name: self.scores_of(desk, SCORED_DAYS) for name, desk in self.desks.items()}
                self.scores, self._scored = {name: table for name, table in found.items() if table is not None}, basis
                if self.scores:
                    files.also_written(pl.concat(self.scores.values()), self.folder / SERVICE / "scores.csv")

    def fetch_weather(self) -> None:
        with self.attempt(_FETCHING):
            if self.plan.fetch and (shortfall := self.plan.fetch(self.fleet)):
                raise InputError(shortfall)

    def is_stale(self, desk: Desk) -> bool:
        """Whether a whole step has passed since a forecast was due."""
        return self.now() > desk.served + 2 * self.fleet.step + self.plan.wait

    def problems(self) -> list[str]:
        return [*self.troubles.values(), *self.live.problems.values()]

    def run_once(self) -> None:
        """Do all that is due, and wait for it."""
        if self.plan.fetch:
            self.fetch_weather()
            self.look_at_files(settled=False)
        self.tick(at_once=True)
        self.score()
        self.retrainer.start_if_due(wait=True)
        if failed := [text for work, text in self.troubles.items() if work.startswith("Forecasting")]:
            raise InputError(failed[0])

    def run_in_background(self) -> None:
        def weather() -> None:
            self.fetch_weather()
            self.stopping.wait(clock.HOUR - time.time() % clock.HOUR)

        def forecasts() -> None:
            self.tick()
            self.tidy()

        def chores() -> None:
            self.score()
            self.retrainer.start_if_due()

        self.tick()
        for work, pause in ((forecasts, 0.2), (self.look_at_files, 1.0), (chores, 1.0), (weather, 0.0)):
            threading.Thread(target=self._repeat, args=(work, pause), daemon=True).start()

    def _repeat(self, work: Callable[[], object], pause: float) -> None:
        """Slow work is done less often, so that it takes a small share of the time."""
        while not self.stopping.is_set():
            started = time.thread_time()
            with self.attempt(f"The service's {work.__name__.replace('_', ' ')}"):
                work()
            self.stopping.wait(max(pause, min(10 * (time.thread_time() - started), 10 * pause)))


def _all_reported(fleet: Fleet, origin: int) -> bool:
    """Whether the newest reading that can have come by `origin` is there, for every farm that had the one before it."""
    newest = fleet.grid.floor(origin - fleet.config.measurement_delay)
    stamps, farms = np.array([newest - fleet.step, newest]), np.arange(len(fleet.names))
    before, latest = ~np.isnan(fleet.measurements.at(["power_mw"], origin + fleet.step, stamps, farms)[0])
    return bool(before.any() and (latest | ~before).all()) or bool(latest.all())
