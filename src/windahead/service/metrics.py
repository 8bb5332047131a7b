"""What the service counts as it works, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.rows = Counter("windahead_rows_stored", "Rows stored from requests.", ["table"], registry=registry)
        self.refused = Counter("windahead_requests_refused", "Requests refused.", ["status"], registry=registry)
        self.failures = Counter("windahead_failures", "Failures of the service's own work.", registry=registry)
        self.issuing = Histogram("windahead_issue_seconds", "Time to issue a forecast.", ["model"], registry=registry)

    def count_refusal(self, status: int) -> None:
        self.refused.labels(status).inc()
