"""The routes that take rows."""

from dataclasses import asdict

from fastapi import FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from windahead.io.schema import TEXTS, TIMES, Schema
from windahead.service.intake.body import required_columns
from windahead.service.intake.intake import Intake

_MOST_MIB = 16  # a request is held in memory whole
MOST_BYTES = _MOST_MIB * 2**20


def add_feed(app: FastAPI, intake: Intake, schema: Schema) -> None:
    @app.post(
        f"/{schema.name}",
        name=f"Add {schema.name}",
        description=f"Rows as JSON or CSV, up to {_MOST_MIB} MiB. All are stored, or none.",
        openapi_extra={"requestBody": _body_in_openapi(schema)},
    )
    async def add(request: Request) -> dict[str, object]:
        content_type = request.headers.get("content-type", "").lower()
        if content_type.startswith("multipart/"):
            raise HTTPException(415, "Send the rows as the body itself, as with curl --data-binary @FILE.")
        body = await _limited_body(request)
        acknowledgement = await run_in_threadpool(intake.receive, schema, body, is_json="json" in content_type)
        return asdict(acknowledgement)


async def _limited_body(request: Request) -> bytes:
    announced_length = int(request.headers.get("content-length", 0))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if max(len(body), announced_length) > MOST_BYTES:
            raise HTTPException(413, f"The request is over {_MOST_MIB} MiB. Split it, or add it as a file.")
    return bytes(body)


def _body_in_openapi(schema: Schema) -> dict[str, object]:
    columns = {}
    for name in schema.required + schema.optional:
        columns[name] = {"type": "string" if name in (*TIMES, *TEXTS) else "number"}
    row = {"type": "object", "properties": columns, "required": list(required_columns(schema))}
    content = {
        "application/json": {"schema": {"type": "array", "items": row}},
        "text/csv": {"schema": {"type": "string"}},
    }
    return {"required": True, "content": content}
