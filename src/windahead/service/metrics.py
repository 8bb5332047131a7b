"""The service's figures, for Prometheus."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from windahead.evaluation.scores import summary
from windahead.forecasting.notices import is_stale

if TYPE_CHECKING:
    from windahead.service.loop import Service


class Metrics:
    def __init__(self) -> None:
        self._counts = counts = CollectorRegistry()
        ProcessCollector(registry=counts)
        self.rows = Counter("windahead_rows_stored", "Rows stored from requests.", ["table"], registry=counts)
        self.refused = Counter("windahead_requests_refused", "Requests refused.", ["status"], registry=counts)
        self.failures = Counter("windahead_failures", "Failures of the service's own work.", registry=counts)
        self.issuing = Histogram("windahead_issue_seconds", "Time to issue a forecast.", ["model"], registry=counts)

    def text(self, service: "Service") -> bytes:
        return generate_latest(self._counts) + generate_latest(_State(service))


class _State(Collector):
    def __init__(self, service: "Service"):
        self.service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        service, now = self.service, self.service.now()
        issues = {name: desk.latest for name, desk in service.desks.items() if desk.latest}
        scores = {name: summary(table).row(0, named=True) for name, table in service.scores.items()}
        by_model: dict[tuple[str, str], dict[str, Any]] = {
            ("forecast_stale", "1 if a forecast is overdue."): {
                n: service.is_stale(d) for n, d in service.desks.items()
            },
            ("forecast_age_seconds", "Since the latest origin."): {n: now - i.origin for n, i in issues.items()},
            ("forecast_notices", "What the latest forecast lacked."): {n: len(i.notices) for n, i in issues.items()},
            ("model_age_seconds", "Since the model's cut-off."): {
                n: now - d.model.until for n, d in service.desks.items()
            },
        }
        for score in ("farm_rmse", "total_rmse", "farm_coverage80"):
            by_model[score, "Over recent forecasts."] = {name: row[score] for name, row in scores.items()}
        for (name, meaning), values in by_model.items():
            family = GaugeMetricFamily(f"windahead_{name}", meaning, labels=["model"])
            for model, value in values.items():
                family.add_metric([model], np.nan if value is None else value)
            yield family
        stale = is_stale(service.fleet, service.fleet.as_of(np.array([now])).latest()[1])
        yield GaugeMetricFamily("windahead_stale_farms", "Farms without a recent reading.", int(stale.sum()))
        yield GaugeMetricFamily("windahead_problems", "Files left out, and failing work.", len(service.problems()))
