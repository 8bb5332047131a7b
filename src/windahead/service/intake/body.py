"""A request's body as a table."""

import json

import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.io.schema import OUTAGES, TEXTS, Schema
from windahead.io.sheets import ROW, Sheet, frame_sheet, text_sheet
from windahead.io.tables import Table, read_table
from windahead.service.live import LiveFleet

_REQUEST = "The request"  # stands for a file's name in messages
_MOST_COLUMNS = 64  # each is held in memory for all rows of its table
_JSON_ERROR_LETTERS = 100  # how much of the parser's complaint is quoted
_INFINITE = r"(?i)^[-+]?(inf|infinity|[\d.]+e\+?\d{3,})$"  # in words, or with an exponent of three digits
_MAY_BE_LEFT_OUT = ("end", "announced_at")  # of a posted outage


def required_columns(schema: Schema) -> tuple[str, ...]:
    """Those that a request must have."""
    return tuple(name for name in schema.required if name not in _MAY_BE_LEFT_OUT)


def read_body(body: bytes, is_json: bool, schema: Schema, live: LiveFleet, receipt: int) -> Table:
    """Read CSV as in a fleet's file, or JSON: an object for a row, or a list of them.

    An outage without `announced_at` is announced at the instant `receipt`.
    """
    config = live.config
    posted_schema = schema
    if schema is OUTAGES:
        posted_schema = Schema(schema.name, required_columns(schema), schema.required + schema.optional)

    if is_json:
        sheet = frame_sheet(_json_frame(body), posted_schema, _REQUEST)
        config = config.model_copy(update={"decimal": "."})
    elif body.lstrip().startswith((b"[", b"{")):
        raise InputError("The request looks like JSON. Send it with the header Content-Type: application/json.")
    else:
        sheet = text_sheet(body, posted_schema, config.encoding, _REQUEST)

    _refuse_infinities(sheet)
    if sheet.rows.width > _MOST_COLUMNS:
        raise InputError(f"The request has more than {_MOST_COLUMNS} columns. Send only those that are needed.")
    if schema is OUTAGES:
        sheet = _completed_outages(sheet, receipt)
    return read_table([sheet], schema, config, live.names)


def _refuse_infinities(sheet: Sheet) -> None:
    for column in sheet.rows.columns:
        if column not in (ROW, *TEXTS):
            is_infinite = pl.col(column).str.contains(_INFINITE)
            sheet.refuse(is_infinite, column, "is not a number. Correct it, or leave the cell empty.")


def _completed_outages(sheet: Sheet, receipt: int) -> Sheet:
    # As patterns, the names of columns that the sheet lacks are passed over.
    rows = sheet.rows.with_columns(
        end=pl.coalesce("^end$", pl.lit(None, pl.String)),
        announced_at=pl.coalesce("^announced_at$", pl.lit(clock.show(receipt, seconds=True), pl.String)),
    )
    return Sheet(_REQUEST, rows)


def _json_frame(body: bytes) -> pl.DataFrame:
    """With every value as text, to be read as a file's cells are."""
    rows = _json_rows(body)
    names: dict[str, object] = {}  # for its keys, in the order that they first appear
    for row in rows:
        names.update(row)
    columns = []
    for name in list(names)[: _MOST_COLUMNS + 1]:  # one too many is enough to refuse the request
        cells = [None if row.get(name) is None else _text(row[name]) for row in rows]
        columns.append(pl.Series(_text(name), cells, pl.String))
    return pl.DataFrame(columns)


def _json_rows(body: bytes) -> list[dict[str, object]]:
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError) as error:
        complaint = str(error)[:_JSON_ERROR_LETTERS]
        raise InputError(f"The request is not valid JSON: {complaint}. Correct it.") from None
    rows = parsed if isinstance(parsed, list) else [parsed]
    if not rows or not all(isinstance(row, dict) and row for row in rows):
        raise InputError('The request is not a list of rows. Send one like [{"time": ..., "farm": ..., ...}].')
    return rows


def _text(value: object) -> str:
    """Without the lone surrogates that JSON allows and UTF-8 does not."""
    return str(value).encode(errors="replace").decode()
