"""The way of posted rows, from a request's body to the disk and the fleet in memory."""

from dataclasses import dataclass

from windahead.io.schema import MEASUREMENTS, Schema
from windahead.io.tables import Table
from windahead.service.clocks import ServiceClock, origin_of_reading
from windahead.service.intake.body import read_body
from windahead.service.intake.checks import checked
from windahead.service.intake.received import ReceivedFiles, as_stored
from windahead.service.intake.stamping import stamped
from windahead.service.metrics import Metrics
from windahead.service.scheduler import Scheduler
from windahead.service.state import ServiceState


@dataclass(frozen=True)
class Acknowledgement:
    """How many of a request's rows were new and how many known, and the deployments that then issued a forecast."""

    stored: int
    unchanged: int
    issued: list[str]


class Intake:
    def __init__(self, state: ServiceState, clock: ServiceClock, scheduler: Scheduler, metrics: Metrics):
        self._state = state
        self._clock = clock
        self._scheduler = scheduler
        self._metrics = metrics
        self._files = ReceivedFiles(state.live.folder)

    def receive(self, schema: Schema, body: bytes, is_json: bool) -> Acknowledgement:
        """Store all of a request's rows or none, and forecast if they were what the forecast was waiting for."""
        with self._state.lock:
            live = self._state.live
            posted = read_body(body, is_json, schema, live, self._scheduler.moment().receipt)
            real_time = self._clock.now() if self._clock.is_real else None
            posted = checked(posted, schema, live.fleet, real_time)
            with self._clock.set_back_on_error():
                if schema is MEASUREMENTS and posted.rows.height:
                    newest_end = posted.rows["time"].to_numpy().max() + live.fleet.stamp_to_end
                    self._scheduler.advance(origin_of_reading(live.fleet, newest_end))
                new = stamped(posted, schema, live, self._scheduler.moment())
                self.store(schema, new)
            issued = self._scheduler.issue_due()
        return Acknowledgement(new.rows.height, posted.rows.height - new.rows.height, issued)

    def store(self, schema: Schema, table: Table) -> None:
        """Add rows that carry their arrival. The fleet in memory changes only once they are on disk."""
        if table.rows.is_empty():
            return
        live = self._state.live
        fleet = live.extended(schema, table)
        path = self._files.add(schema, as_stored(table.rows, live.names), self._clock.now())
        live.adopt(schema, table, path, fleet)
        self._metrics.rows.labels(schema.name).inc(table.rows.height)
