"""The HTTP application: its routes behind the guard, and errors as JSON."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from windahead.errors import InputError, WindaheadError
from windahead.progress import log
from windahead.service.marks import FEEDS
from windahead.service.service import Service
from windahead.service.web.controls import add_controls
from windahead.service.web.feeds import add_feed
from windahead.service.web.guard import Guard
from windahead.service.web.pages import add_pages
from windahead.service.web.results import add_results

_ABOUT = "Wind power forecasts each step. Errors are JSON, with the cause under the key detail."


def application(service: Service, token: str | None) -> FastAPI:
    # FastAPI's own pages need the internet, so `add_pages` has one in their place.
    app = FastAPI(title="windahead", version=version("windahead"), description=_ABOUT, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, on_refusal=service.metrics.count_refusal)
    _add_errors(app)
    for schema in FEEDS:
        add_feed(app, service.intake, schema)
    add_results(app, service)
    add_controls(app, service)
    add_pages(app, service)
    return app


def _add_errors(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> Response:
        if request.method == "POST":
            log.warning(f"Refused a request to {request.url.path}. {error}")
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(WindaheadError)
    async def own_failure(request: Request, error: WindaheadError) -> Response:
        log.error(f"A request to {request.url.path} failed. {error}")
        return JSONResponse({"detail": str(error)}, 500)

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        *_, parameter = first["loc"]
        return JSONResponse({"detail": f"{parameter}: '{first['input']}' is not valid. {first['msg']}."}, 422)

    @app.exception_handler(ClientDisconnect)
    async def ended_early(request: Request, error: ClientDisconnect) -> Response:
        return JSONResponse({"detail": "The request ended early. Send it again."}, 400)

    @app.exception_handler(OSError)
    async def no_room(request: Request, error: OSError) -> Response:
        log.error(f"A request to {request.url.path} failed. {error}")
        detail = f"The disk failed: {error.strerror or error}. Nothing was stored, so send it again once there is room."
        return JSONResponse({"detail": detail}, 507)
