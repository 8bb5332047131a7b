"""The routes for those who run the service: its models, its health and its figures."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from windahead import clock
from windahead.service.deployment import Deployment
from windahead.service.service import Service
from windahead.service.web.gauges import Gauges
from windahead.service.web.guard import AUTHORISED
from windahead.service.web.queries import deployment_named


def add_controls(app: FastAPI, service: Service) -> None:
    @app.get("/models")
    def models() -> list[dict[str, object]]:
        """The models in service, and what has happened to each."""
        return [_described(service, deployment) for deployment in service.deployments.values()]

    @app.post("/models/{name}/retrain", status_code=202)
    def retrain(name: str) -> dict[str, object]:
        """Start a retraining now. The new model is taken only if it is no worse on recent readings."""
        deployment = deployment_named(service, name)
        service.retrainer.start(deployment)
        return _described(service, deployment)

    @app.post("/models/{name}/restore")
    def restore(name: str) -> dict[str, object]:
        """Go back to the model before the one in use."""
        deployment = deployment_named(service, name)
        service.retrainer.restore(deployment)
        return _described(service, deployment)

    @app.get("/health", responses={503: {"description": "A forecast is stale."}})
    async def health(request: Request) -> Response:
        """200 while forecasts are fresh, else 503. It needs no token, but gives details only with one."""
        stale = [name for name, deployment in service.deployments.items() if service.scheduler.is_stale(deployment)]
        report: dict[str, object] = {"status": "stale" if stale else "ok"}
        if request.scope[AUTHORISED]:
            report |= {"stale": stale, "problems": service.problems()}
        return JSONResponse(report, 503 if stale else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        """Figures for Prometheus."""
        text = generate_latest(service.metrics.registry) + generate_latest(Gauges(service))
        return Response(text, media_type=CONTENT_TYPE_LATEST)


def _described(service: Service, deployment: Deployment) -> dict[str, object]:
    model = deployment.model
    return {
        "name": deployment.name,
        "kind": model.name,
        "horizon": clock.spell(model.horizon * model.step),
        "trained_until": clock.show(model.until, service.fleet.timezone),
        "file": deployment.versions.current.relative_to(service.folder).as_posix(),
        "retraining": service.retrainer.is_busy(deployment),
        "events": deployment.versions.history.events,
    }
