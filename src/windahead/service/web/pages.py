"""The routes for browsers: the control room, its data, and the list of routes."""

from functools import cache

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse

from windahead.report import html
from windahead.service.service import Service
from windahead.service.web.board import board
from windahead.service.web.queries import MEDIA_TYPES, ModelQuery, deployment_named, latest_forecast

# The page holds its own scripts and styles, and may ask only the service.
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
)


def add_pages(app: FastAPI, service: Service) -> None:
    @app.get("/", include_in_schema=False)
    def page() -> Response:
        data = {"models": list(service.deployments), "live": service.clock.is_real}
        text = html.render("board.html", fleet=service.fleet, data=data)
        return HTMLResponse(text, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/board", include_in_schema=False)
    def page_data(model: ModelQuery = None) -> Response:
        text = board(service, deployment_named(service, model), latest_forecast(service, model))
        return Response(text, media_type=MEDIA_TYPES["json"])

    @app.get("/docs", include_in_schema=False, response_class=HTMLResponse)
    @cache
    def docs() -> str:
        return html.render("routes.html", spec=app.openapi())
