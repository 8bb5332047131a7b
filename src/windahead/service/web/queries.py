"""The query parameters that several routes share, and the answers that they pick."""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

import polars as pl
from fastapi import HTTPException, Query, Response

from windahead import files
from windahead.errors import choices, some
from windahead.io.tables import name_key
from windahead.service.deployment import Deployment
from windahead.service.issued import IssuedForecast
from windahead.service.service import Service

ModelQuery = Annotated[str | None, Query(description="A model's file name, without .windahead. By default, the first.")]
UnitQuery = Annotated[str | None, Query(description="One farm, region or cluster, or total. By default, all.")]
LevelQuery = Annotated[
    Literal["farm", "region", "cluster", "total"] | None,
    Query(description="The units of one level: farm, region, cluster or total."),
]
FormatQuery = Annotated[Literal["json", "csv"], Query(description="Either json or csv.")]

MEDIA_TYPES = {"json": "application/json", "csv": "text/csv; charset=utf-8"}
_SAID_ONCE = ("model", "origin", "issued_at", "trained_until", "simulated", "notices")  # the same in every row
_UNITS_OFFERED = 12  # in the answer to an unknown unit
_RETRY_AFTER = 5  # seconds


def deployment_named(service: Service, name: str | None) -> Deployment:
    """Without a name, the first."""
    deployments = service.deployments
    if name is None:
        return next(iter(deployments.values()))
    if name not in deployments:
        raise HTTPException(404, f"There is no model '{name}'. {choices(name, deployments)}")
    return deployments[name]


def latest_forecast(service: Service, name: str | None) -> IssuedForecast:
    latest = deployment_named(service, name).latest
    if latest is None:
        raise HTTPException(503, "No forecast has been issued yet. See /health.", {"Retry-After": str(_RETRY_AFTER)})
    return latest


def json_with(values: Mapping[str, object], key: str, encoded: str) -> str:
    """A JSON object of `values`, and of one more whose value is JSON already and need not be read again."""
    unclosed = json.dumps(values).removesuffix("}")
    return f'{unclosed}, "{key}": {encoded}}}'


@dataclass(frozen=True)
class RowChoice:
    """Which rows of a result a request asks for, and in which format."""

    unit: str | None
    level: str | None
    format: str

    def response(self, body: bytes) -> Response:
        return Response(body, media_type=MEDIA_TYPES[self.format])

    def encoded(self, table: pl.DataFrame) -> bytes:
        if self.unit is not None:
            table = _of_unit(table, self.unit)
        rows = table.filter(level=self.level) if self.level else table
        return _as_csv(rows) if self.format == "csv" else _as_json(rows, table)


def _of_unit(table: pl.DataFrame, unit: str) -> pl.DataFrame:
    names = table["unit"].unique(maintain_order=True).to_list()
    matching = [name for name in names if name_key(name) == name_key(unit)]
    if not matching:
        total_first = reversed(names)
        raise HTTPException(404, f"There is no unit '{unit}'. There are: {some(total_first, _UNITS_OFFERED)}.")
    return table.filter(pl.col("unit").is_in(matching))


def _as_csv(rows: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    files.write_csv(rows, text)
    return text.getvalue()


def _as_json(rows: pl.DataFrame, whole: pl.DataFrame) -> bytes:
    """What all rows share is said once. It is taken from the `whole` table, since `rows` may be empty."""
    shared_columns = [name for name in _SAID_ONCE if name in whole.columns]
    shared = files.spelled(whole.select(shared_columns).head(1)).row(0, named=True)
    if "notices" in shared:
        shared["notices"] = shared["notices"].splitlines()
    encoded_rows = files.spelled(rows.drop(shared_columns)).write_json()
    return json_with(shared, "rows", encoded_rows).encode()
