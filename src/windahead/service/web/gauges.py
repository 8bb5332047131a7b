"""The service's present state, for Prometheus."""

from collections.abc import Iterator, Mapping

import numpy as np
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from windahead.evaluation.scores import summary
from windahead.forecasting.feed_notices import is_stale
from windahead.service.service import Service

_SCORES = ("farm_rmse", "total_rmse", "farm_coverage80")


class Gauges(Collector):
    def __init__(self, service: Service):
        self._service = service

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self._service.clock.now()
        yield from self._of_deployments(now)
        yield from self._of_scores()
        yield from self._of_fleet(now)

    def _of_deployments(self, now: int) -> Iterator[GaugeMetricFamily]:
        deployments = self._service.deployments.items()
        latest = {name: deployment.latest for name, deployment in deployments if deployment.latest}

        overdue = {name: self._service.scheduler.is_stale(deployment) for name, deployment in deployments}
        yield _by_model("forecast_stale", "1 if a forecast is overdue.", overdue)
        forecast_ages = {name: now - forecast.origin for name, forecast in latest.items()}
        yield _by_model("forecast_age_seconds", "Since the latest origin.", forecast_ages)
        notice_counts = {name: len(forecast.notices) for name, forecast in latest.items()}
        yield _by_model("forecast_notices", "What the latest forecast lacked.", notice_counts)
        model_ages = {name: now - deployment.model.until for name, deployment in deployments}
        yield _by_model("model_age_seconds", "Since the model's cut-off.", model_ages)

    def _of_scores(self) -> Iterator[GaugeMetricFamily]:
        recent = self._service.scoring.recent
        summaries = {name: summary(table).row(0, named=True) for name, table in recent.items()}
        for score in _SCORES:
            values = {name: scores[score] for name, scores in summaries.items()}
            yield _by_model(score, "Over recent forecasts.", values)

    def _of_fleet(self, now: int) -> Iterator[GaugeMetricFamily]:
        fleet = self._service.fleet
        ages = fleet.as_of(np.array([now])).silence()
        stale_count = int(is_stale(fleet, ages).sum())
        yield GaugeMetricFamily("windahead_stale_farms", "Farms without a recent reading.", stale_count)
        problem_count = len(self._service.problems())
        yield GaugeMetricFamily("windahead_problems", "Files left out, and failing work.", problem_count)


def _by_model(name: str, meaning: str, values: Mapping[str, float | None]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"windahead_{name}", meaning, labels=["model"])
    for model, value in values.items():
        family.add_metric([model], np.nan if value is None else value)
    return family
