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
from windahead.notice import Notice
from windahead.products.notice_tables import notice_table
from windahead.products.units import TOTAL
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
class About:
    """The forecast that a result is made from: its table as in the archive, its notices, and their time zone."""

    forecast: pl.DataFrame
    notices: list[Notice]
    zone: str


@dataclass(frozen=True)
class RowChoice:
    """Which rows of a result a request asks for, and in which format."""

    unit: str | None
    level: str | None
    format: str

    def response(self, body: bytes) -> Response:
        return Response(body, media_type=MEDIA_TYPES[self.format])

    def encoded(self, table: pl.DataFrame, about: About | None = None) -> bytes:
        """`about` is for a forecast, and for what is made from one."""
        forecast = about.forecast if about else table  # it has every unit, which a table of warnings does not
        levels = {} if self.unit is None else _units_named(forecast, self.unit)
        rows = table.filter(pl.col("unit").is_in(list(levels))) if levels else table
        rows = rows.filter(level=self.level) if self.level else rows
        if self.format == "csv":
            return _as_csv(rows)

        shared_columns = [name for name in _SAID_ONCE if name in table.columns]
        shared = files.spelled(forecast.select(shared_columns).head(1)).row(0, named=True)  # `rows` may be empty
        if about:
            shared["notices"] = shared["notices"].splitlines()
            shared["notice_rows"] = _notice_rows(about, levels)
        return json_with(shared, "rows", files.spelled(rows.drop(shared_columns)).write_json()).encode()


def _units_named(table: pl.DataFrame, unit: str) -> dict[str, str]:
    """The levels of the units that have this name, however it is spelled."""
    levels = dict(table.select("unit", "level").unique(maintain_order=True).rows())
    matching = {name: level for name, level in levels.items() if name_key(name) == name_key(unit)}
    if not matching:
        total_first = reversed(levels)
        raise HTTPException(404, f"There is no unit '{unit}'. There are: {some(total_first, _UNITS_OFFERED)}.")
    return matching


def _notice_rows(about: About, levels: Mapping[str, str]) -> list[dict[str, object]]:
    """`levels` has the units that were asked for. A farm gets its own notices, and those of the whole fleet."""
    rows = notice_table(about.notices, about.zone)
    if set(levels.values()) == {"farm"}:
        rows = rows.filter(pl.col("unit").is_in([*levels, TOTAL]))
    return files.spelled(rows).to_dicts()


def _as_csv(rows: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    files.write_csv(rows, text)
    return text.getvalue()
