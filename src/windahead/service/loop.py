"""The service without its HTTP: when to forecast, what to do with new rows, and the chores between forecasts."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from windahead import clock, files
from windahead.errors import InputError
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.schema import MEASUREMENTS, Schema
from windahead.fleet.tables import Table
from windahead.forecasting.review import MEMORY
from windahead.forecasting.saving import load_model
from windahead.progress import log
from windahead.service import receipts, retraining
from windahead.service.archive import SCORED_DAYS
from windahead.service.desk import Desk, Engine
from windahead.service.live import LiveFleet
from windahead.service.metrics import Metrics
from windahead.service.receipts import Journal, Moment

HOME = "service"  # within the fleet folder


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
        self._claim = FileLock(folder / HOME / "lock", thread_local=False)
        try:
            self._claim.acquire(timeout=2)
        except Timeout:
            raise InputError(f"Another `windahead serve` is using {folder}. Stop it, or give another folder.") from None
        try:
            self.desks = {path.stem: Desk(path, folder / HOME) for path in models}
            lookback = max(desk.model.lookback or 6 * clock.DAY for desk in self.desks.values())
            self.live = LiveFleet(folder, MEMORY + 2 * clock.DAY + lookback)
            self.journal, self.metrics = Journal(folder), Metrics()
            self.troubles: dict[str, str] = {}
            self.scores: dict[str, pl.DataFrame] = {}
            self.retraining: dict[str, threading.Thread] = {}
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
        closed = max(origin - self.fleet.step, *(desk.issued or 0 for desk in self.desks.values()))
        return Moment(now, closed, origin if closed < origin else max(now, closed + 1))

    def receive(self, schema: Schema, body: bytes, is_json: bool) -> dict[str, Any]:
        """Store all of a request's rows or none, and forecast if they were what the forecast was waiting for."""
        table = receipts.read_body(body, is_json, schema, self.live, self.moment())
        with self.lock:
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
            waiting = [desk for desk in self.desks.values() if not desk.latest or desk.latest.origin < origin]
            ready = waiting and (at_once or now >= origin + self.plan.wait or _all_reported(fleet, origin))
            for desk in waiting if not self.stopping.is_set() else ():
                if (due := max(origin if ready else 0, desk.issued or 0)) > (desk.latest.origin if desk.latest else 0):
                    with self.attempt(f"Forecasting with {desk.name}"):
                        self._issue(desk, min(due, origin), now)
                        issued.append(desk.name)
            return issued

    def _issue(self, desk: Desk, origin: int, now: int) -> None:
        started, before = time.perf_counter(), desk.latest.notices if desk.latest else []
        self._forget_what_changed()
        weather = [self.troubles[key] for key in ("Fetching weather",) if key in self.troubles and desk.model.weather]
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
            self.troubles = self.troubles | {work: problem}
        else:
            self.troubles = {key: text for key, text in self.troubles.items() if key != work}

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
                    files.also_written(pl.concat(self.scores.values()), self.folder / HOME / "scores.csv")

    def fetch_weather(self) -> None:
        with self.attempt("Fetching weather"):
            if self.plan.fetch and (shortfall := self.plan.fetch(self.fleet)):
                raise InputError(shortfall)

    def retrain_if_due(self, wait: bool = False) -> None:
        """One model at a time, since each takes all the cores that are free."""
        for desk in self.desks.values() if self.plan.retrain else ():
            last = max(desk.model.until, desk.versions.state["tried"], desk.tried)
            if self.now() >= last + (self.plan.retrain or 0) and not self.is_retraining():
                self.retrain(desk)
                self.retraining[desk.name].join(None if wait else 0)

    def is_retraining(self, desk: Desk | None = None) -> bool:
        return any(thread.is_alive() for name, thread in self.retraining.items() if not desk or name == desk.name)

    def retrain(self, desk: Desk) -> None:
        """Start a retraining, which goes on in the background."""
        with self.lock:
            if not self.is_retraining(desk):
                desk.tried = self.now()
                thread = threading.Thread(target=self._retrain, args=(desk, desk.tried), daemon=True)
                self.retraining = self.retraining | {desk.name: thread}
                thread.start()

    def _retrain(self, desk: Desk, now: int) -> None:
        log.info(f"{desk.name}: retraining.")
        with self.attempt(f"Retraining {desk.name}"), files.scratch_in(desk.versions.folder) as scratch:
            holder, out = desk.versions.current, scratch / "challenger"
            with retraining.start(self.folder, holder, now, out) as child:
                with suppress(AttributeError, OSError):
                    os.setpriority(os.PRIO_PROCESS, child.pid, 19)
                said = child.stdout.read() if child.stdout else ""
            if not said:
                raise InputError(f"Its process ended with status {child.returncode}, as when memory runs out.")
            verdict = json.loads(said.splitlines()[-1])
            engine = self._readied(out) if out.exists() else None
            with self.lock:
                if engine and desk.versions.current == holder:
                    desk.versions.push(out, self.now(), verdict, tried=now)
                    desk.model, desk.engine = engine.model, engine
                elif not engine:
                    desk.versions.note(self.now(), verdict, tried=now)
            log.info(f"{desk.name}: {verdict}")

    def _readied(self, model: Path) -> Engine:
        fleet = self.fleet
        return Engine(load_model(model), fleet).warmed(fleet, self.moment().closed)

    def restore(self, desk: Desk) -> None:
        """Go back to the model before the one in use, from the next forecast on."""
        earlier = desk.versions.earlier
        engine = self._readied(earlier)
        with self.lock:
            if desk.versions.earlier == earlier:
                desk.versions.pop(self.now())
                desk.model, desk.engine = engine.model, engine
                log.info(f"{desk.name}: restored {earlier.name}.")

    def is_stale(self, desk: Desk) -> bool:
        """Whether a whole step has passed since a forecast was due."""
        return not desk.latest or self.now() > desk.latest.origin + 2 * self.fleet.step + self.plan.wait

    def problems(self) -> list[str]:
        return [*self.troubles.values(), *self.live.problems.values()]

    def run_once(self) -> None:
        """Do all that is due, and wait for it."""
        if self.plan.fetch:
            self.fetch_weather()
            self.look_at_files(settled=False)
        self.tick(at_once=True)
        self.score()
        self.retrain_if_due(wait=True)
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
            self.retrain_if_due()

        self.tick()
        for work, pause in ((forecasts, 0.2), (self.look_at_files, 1.0), (chores, 1.0), (weather, 0.0)):
            threading.Thread(target=self._repeat, args=(work, pause), daemon=True).start()

    def _repeat(self, work: Callable[[], object], pause: float) -> None:
        """Slow work is done less often, so that it takes a small share of the time."""
        while not self.stopping.is_set():
            started = time.thread_time()
            work()
            self.stopping.wait(max(pause, min(10 * (time.thread_time() - started), 10 * pause)))


def _all_reported(fleet: Fleet, origin: int) -> bool:
    """Whether the newest reading that can have come by `origin` is there, for every farm that had the one before it."""
    newest = fleet.grid.floor(origin - fleet.config.measurement_delay)
    stamps, farms = np.array([newest - fleet.step, newest]), np.arange(len(fleet.names))
    before, latest = ~np.isnan(fleet.measurements.at(["power_mw"], origin + fleet.step, stamps, farms)[0])
    return bool(before.any() and (latest | ~before).all()) or bool(latest.all())
