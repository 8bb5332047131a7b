"""The routes."""

import io
import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from windahead import clock, files
from windahead.errors import InputError, choices, some
from windahead.io.schema import TEXTS, TIMES, Schema
from windahead.io.stamps import instant
from windahead.io.tables import name_key
from windahead.products.scenarios import Ramp
from windahead.progress import log
from windahead.report import html
from windahead.service.archive import SCORED_DAYS
from windahead.service.board import board
from windahead.service.desk import Desk, Issue
from windahead.service.guard import Guard
from windahead.service.live import FEEDS
from windahead.service.loop import Service

Model = Annotated[str | None, Query(description="A model's file name, without .windahead. By default, the first.")]
Unit = Annotated[str | None, Query(description="One farm, region or cluster, or total. By default, all.")]
Level = Annotated[
    Literal["farm", "region", "cluster", "total"] | None,
    Query(description="The units of one level: farm, region, cluster or total."),
]
Format = Annotated[Literal["json", "csv"], Query(description="Either json or csv.")]
MOST_BYTES = 16 * 2**20
_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
_SAID_ONCE = ("model", "origin", "issued_at", "trained_until", "simulated", "notices")
_MOST_SCENARIO_ROWS = 5_000_000
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'; img-src data:"
)


def application(service: Service, token: str | None) -> FastAPI:
    about = "Wind power forecasts each step. Errors are JSON, with the cause under the key detail."
    app = FastAPI(title="windahead", version=version("windahead"), description=about, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token, on_refusal=lambda status: service.metrics.refused.labels(status).inc())
    _add_errors(app)
    for schema in FEEDS:
        _add_feed(app, service, schema)
    _add_results(app, service)
    _add_controls(app, service)
    _add_pages(app, service)
    return app


def _add_errors(app: FastAPI) -> None:
    @app.exception_handler(InputError)
    async def bad_input(request: Request, error: InputError) -> Response:
        if request.method == "POST":
            log.warning(f"Refused a request to {request.url.path}. {error}")
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: '{first['input']}' is not valid. {first['msg']}."}, 422)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(request: Request, error: ClientDisconnect) -> Response:
        return JSONResponse({"detail": "The request ended early. Send it again."}, 400)

    @app.exception_handler(OSError)
    async def no_room(request: Request, error: OSError) -> Response:
        log.error(f"A request to {request.url.path} failed. {error}")
        detail = f"The disk failed: {error.strerror or error}. Nothing was stored, so send it again once there is room."
        return JSONResponse({"detail": detail}, 507)


def _add_feed(app: FastAPI, service: Service, schema: Schema) -> None:
    kinds = {name: "string" if name in (*TIMES, *TEXTS) else "number" for name in schema.required + schema.optional}
    needed = [name for name in schema.required if name not in ("end", "announced_at")]
    row = {"type": "object", "properties": {name: {"type": kind} for name, kind in kinds.items()}, "required": needed}
    content = {
        "application/json": {"schema": {"type": "array", "items": row}},
        "text/csv": {"schema": {"type": "string"}},
    }

    @app.post(
        f"/{schema.name}",
        name=f"Add {schema.name}",
        description=f"Rows as JSON or CSV, up to {MOST_BYTES >> 20} MiB. All are stored, or none.",
        openapi_extra={"requestBody": {"required": True, "content": content}},
    )
    async def add(request: Request) -> dict[str, Any]:
        kind = request.headers.get("content-type", "").lower()
        if kind.startswith("multipart/"):
            raise HTTPException(415, "Send the rows as the body itself, as with curl --data-binary @FILE.")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if max(len(body), int(request.headers.get("content-length", 0))) > MOST_BYTES:
                raise HTTPException(413, f"The request is over {MOST_BYTES >> 20} MiB. Split it, or add it as a file.")
        return await run_in_threadpool(service.receive, schema, bytes(body), "json" in kind)


def _desk(service: Service, name: str | None) -> Desk:
    if name is not None and name not in service.desks:
        raise HTTPException(404, f"There is no model '{name}'. {choices(name, service.desks)}")
    return service.desks[name or next(iter(service.desks))]


def _latest(service: Service, name: str | None) -> Issue:
    if issue := _desk(service, name).latest:
        return issue
    raise HTTPException(503, "No forecast has been issued yet. See /health.", {"Retry-After": "5"})


def _encoded(table: pl.DataFrame, unit: str | None, level: str | None, form: str) -> bytes:
    """In JSON, what all rows share is said once."""
    if unit is not None:
        names = table["unit"].unique(maintain_order=True).to_list()
        if not (found := [name for name in names if name_key(name) == name_key(unit)]):
            raise HTTPException(404, f"There is no unit '{unit}'. There are: {some(names[::-1], 12)}.")
        table = table.filter(pl.col("unit").is_in(found))
    rows = table.filter(level=level) if level else table
    if form == "csv":
        files.write_csv(rows, text := io.BytesIO())
        return text.getvalue()
    shared = [name for name in _SAID_ONCE if name in table.columns]
    head = files.spelled(table.select(shared).head(1)).row(0, named=True)
    head |= {"notices": head["notices"].splitlines()} if "notices" in head else {}
    return f'{json.dumps(head)[:-1]}, "rows": {files.spelled(rows.drop(shared)).write_json()}}}'.encode()


def _add_results(app: FastAPI, service: Service) -> None:
    async def answer(issue: Issue, about: object, table: Callable[[], pl.DataFrame], *choice: Any) -> Response:
        question = (about, *choice)
        body = issue.remembered(question) or await run_in_threadpool(
            issue.answer, question, lambda: _encoded(table(), *choice)
        )
        return Response(body, media_type=_TYPES[choice[-1]])

    @app.get("/forecast")
    async def forecast(
        model: Model = None,
        unit: Unit = None,
        level: Level = None,
        at: Annotated[str | None, Query(description="The origin of a past forecast. By default, the latest.")] = None,
        format: Format = "json",
    ) -> Response:
        """Means and deciles in MW, as they were issued."""
        if at is None:
            issue = _latest(service, model)
            return await answer(issue, "forecast", lambda: issue.table, unit, level, format)
        return Response(await run_in_threadpool(past, model, at, unit, level, format), media_type=_TYPES[format])

    def past(model: str | None, at: str, *choice: Any) -> bytes:
        archive, fleet = _desk(service, model).archive, service.fleet
        if not archive.path(origin := fleet.grid.floor(instant(at, fleet.timezone, "at"))).exists():
            raise HTTPException(404, f"No forecast was issued from {clock.show(origin, fleet.timezone)}.")
        return _encoded(archive.read(origin), *choice)

    @app.get("/ramps")
    async def ramps(
        model: Model = None,
        unit: Unit = None,
        level: Level = None,
        size: Annotated[float, Query(gt=0, le=1, description="The change, as a share of capacity.")] = 0.2,
        within: Annotated[str | None, Query(description="The time within which it counts. By default, 1h.")] = None,
        format: Format = "json",
    ) -> Response:
        """The probability of a sharp rise or fall, from the latest forecast."""
        issue, ramp = _latest(service, model), Ramp.of(size, within, service.fleet.step)
        return await answer(issue, ramp, lambda: issue.ramps(ramp), unit, level, format)

    @app.get("/scenarios")
    async def scenarios(
        model: Model = None,
        unit: Unit = None,
        level: Level = None,
        count: Annotated[int, Query(ge=2, le=1000, description="How many paths.")] = 100,
        format: Format = "json",
    ) -> Response:
        """Equally likely joint paths, from the latest forecast."""
        issue = _latest(service, model)
        if count > (most := max(_MOST_SCENARIO_ROWS // issue.table.height, 2)):
            raise InputError(f"count: {count} is too many for this fleet and horizon. Give at most {most}.")
        return await answer(issue, count, lambda: issue.scenarios(count), unit, level, format)

    @app.get("/scores")
    def scores(
        model: Model = None,
        unit: Unit = None,
        level: Level = None,
        days: Annotated[int, Query(ge=1, le=30, description="How far back the origins reach.")] = SCORED_DAYS,
        format: Format = "json",
    ) -> Response:
        """The scores of issued forecasts against the readings so far, as shares of capacity."""
        if (table := service.scores_of(_desk(service, model), days)) is None:
            raise HTTPException(404, "No forecast has met its readings yet. Ask again after the next step.")
        return Response(_encoded(table, unit, level, format), media_type=_TYPES[format])


def _add_controls(app: FastAPI, service: Service) -> None:
    def describe(desk: Desk) -> dict[str, Any]:
        return {
            "name": desk.name,
            "kind": desk.model.name,
            "horizon": clock.spell(desk.model.horizon * desk.model.step),
            "trained_until": clock.show(desk.model.until, service.fleet.timezone),
            "file": desk.versions.current.relative_to(service.folder).as_posix(),
            "retraining": service.retrainer.is_busy(desk),
            "events": desk.versions.state["events"],
        }

    @app.get("/models")
    def models() -> list[dict[str, Any]]:
        """The models in service, and what has happened to each."""
        return [describe(desk) for desk in service.desks.values()]

    @app.post("/models/{name}/retrain", status_code=202)
    def retrain(name: str) -> dict[str, Any]:
        """Start a retraining now. The new model is taken only if it is no worse on recent readings."""
        service.retrainer.start(desk := _desk(service, name))
        return describe(desk)

    @app.post("/models/{name}/restore")
    def restore(name: str) -> dict[str, Any]:
        """Go back to the model before the one in use."""
        service.retrainer.restore(desk := _desk(service, name))
        return describe(desk)

    @app.get("/health", responses={503: {"description": "A forecast is stale."}})
    async def health(request: Request) -> Response:
        """200 while forecasts are fresh, else 503. It needs no token, but gives details only with one."""
        stale = [name for name, desk in service.desks.items() if service.is_stale(desk)]
        details = {"stale": stale, "problems": service.problems()} if request.scope["trusted"] else {}
        return JSONResponse({"status": "stale" if stale else "ok"} | details, 503 if stale else 200)

    @app.get("/metrics")
    def metrics() -> Response:
        """Figures for Prometheus."""
        return Response(service.metrics.text(service), media_type=CONTENT_TYPE_LATEST)


def _add_pages(app: FastAPI, service: Service) -> None:
    @app.get("/", include_in_schema=False)
    def page() -> Response:
        text = html.render(
            "board.html", fleet=service.fleet, data={"models": list(service.desks), "live": service.plan.wall_clock}
        )
        return HTMLResponse(text, headers={"Content-Security-Policy": _PAGE_POLICY})

    @app.get("/board", include_in_schema=False)
    def page_data(model: Model = None) -> Response:
        return Response(board(service, _desk(service, model), _latest(service, model)), media_type=_TYPES["json"])

    @app.get("/docs", include_in_schema=False, response_class=HTMLResponse)
    @cache
    def docs() -> str:
        return html.render("routes.html", spec=app.openapi())
