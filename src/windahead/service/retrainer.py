"""When a model in service is challenged, and how a winner or an earlier model takes its place."""

import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from windahead import files
from windahead.errors import InputError
from windahead.forecasting.model_file import load_model
from windahead.progress import log
from windahead.service import challenge
from windahead.service.desk import Desk, Engine

if TYPE_CHECKING:
    from windahead.service.loop import Service


class Retrainer:
    def __init__(self, service: "Service"):
        self.service = service
        self._threads = {name: threading.Thread() for name in service.desks}
        self._started = dict.fromkeys(service.desks, 0)  # so that a failure is not tried again at once

    def is_busy(self, desk: Desk) -> bool:
        return self._threads[desk.name].is_alive()

    def start_if_due(self, wait: bool = False) -> None:
        """One model at a time, since each takes all the cores that are free."""
        desks, period = self.service.desks.values(), self.service.plan.retrain
        for desk in desks:
            last = max(desk.model.until, desk.versions.state["tried"], self._started[desk.name])
            if period and self.service.now() >= last + period and not any(map(self.is_busy, desks)):
                self.start(desk)
                self._threads[desk.name].join(None if wait else 0)

    def start(self, desk: Desk) -> None:
        with self.service.lock:
            if not self.is_busy(desk):
                self._started[desk.name] = now = self.service.now()
                self._threads[desk.name] = threading.Thread(target=self._retrain, args=(desk, now), daemon=True)
                self._threads[desk.name].start()

    def _retrain(self, desk: Desk, now: int) -> None:
        service, versions = self.service, desk.versions
        log.info(f"{desk.name}: retraining.")
        with service.attempt(f"Retraining {desk.name}"), files.scratch_in(versions.folder) as scratch:
            holder, out = versions.current, scratch / "challenger"
            with challenge.start(service.folder, holder, now, out) as child:
                with suppress(AttributeError, OSError):
                    os.setpriority(os.PRIO_PROCESS, child.pid, 19)
                said = child.stdout.read() if child.stdout else ""
            if not said:
                raise InputError(f"Its process ended with status {child.returncode}, as when memory runs out.")
            verdict, engine = json.loads(said.splitlines()[-1]), self._readied(out) if out.exists() else None
            with service.lock:
                if service.stopping.is_set() or versions.current != holder:
                    return
                if engine:
                    versions.push(out, service.now(), verdict, tried=now)
                    desk.model, desk.engine = engine.model, engine
                else:
                    versions.note(service.now(), verdict, tried=now)
            log.info(f"{desk.name}: {verdict}")

    def _readied(self, model: Path) -> Engine:
        fleet = self.service.fleet
        return Engine(load_model(model), fleet).warmed(fleet, self.service.moment().closed)

    def restore(self, desk: Desk) -> None:
        """Go back to the model before the one in use, from the next forecast on."""
        engine = self._readied(earlier := desk.versions.earlier)
        with self.service.lock:
            if desk.versions.earlier == earlier:
                desk.versions.pop(self.service.now())
                desk.model, desk.engine = engine.model, engine
                log.info(f"{desk.name}: restored {earlier.name}.")
