"""The file in which imports keep farms, as rows of text. An edit leaves other rows and columns as they are."""

import io
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from windahead import files
from windahead.io import valid_from
from windahead.io.config import FleetConfig
from windahead.io.ledger.entries import Value
from windahead.io.schema import FARMS
from windahead.io.sheets import ROW, frame_sheet
from windahead.io.tables import name_key

_Key = tuple[str, int | None]  # a farm's `name_key`, and the instant from which its row holds


class FarmsFile:
    """`path` is within the fleet folder. A row's `since` is spelled as by `valid_from.spelled`, or is None."""

    def __init__(self, path: Path, text: bytes, config: FleetConfig):
        self.path = path
        self._config = config
        self._rows: dict[_Key, dict[str, str | None]] = {}
        self._headings = {"farm": "farm"}  # as the file spells them, by our names
        if not text:
            return
        table = pl.read_csv(text, infer_schema=False, truncate_ragged_lines=True).drop_nulls("farm")
        # Our own CSV files put an apostrophe before what could be a formula.
        table = table.with_columns(pl.all().str.replace(r"^'([=+\-@])", "$1"))
        table = table.with_columns(pl.col("farm").str.strip_chars())
        self._headings |= {FARMS.column(heading): heading for heading in table.columns}
        instants = self._instants(table)
        for index, row in enumerate(table.to_dicts()):
            self._rows[name_key(row["farm"]), instants.get(index)] = row

    def _instants(self, table: pl.DataFrame) -> dict[int, int | None]:
        """By the rows' positions."""
        if valid_from.COLUMN not in self._headings:
            return {}
        sheet = frame_sheet(table, FARMS, str(self.path))
        instants = valid_from.read(sheet, self._config.timezone, self._config.date_order)
        return {row - 1: instant for row, instant in zip(sheet.rows[ROW], instants, strict=True)}

    def _key(self, farm: str, since: str | None) -> _Key:
        return name_key(farm), None if since is None else valid_from.instant_of(since, self._config.timezone)

    def has(self, farm: str, instant: int | None) -> bool:
        return (name_key(farm), instant) in self._rows

    def set(self, farm: str, since: str | None, cells: Mapping[str, Value]) -> None:
        """Set some cells of a row, which is added if it is new."""
        key = self._key(farm, since)
        if key not in self._rows and since is not None:
            cells = {**cells, valid_from.COLUMN: since}
        row = self._rows.setdefault(key, {"farm": farm})
        row |= {self._headings.get(column, column): self._as_cell(column, value) for column, value in cells.items()}

    def remove(self, farm: str, since: str | None) -> None:
        self._rows.pop(self._key(farm, since), None)

    def _as_cell(self, column: str, value: Value) -> str | None:
        if not isinstance(value, float):
            return value
        if column == "metered":
            return "true" if value else "false"
        # Never with three decimals, which could pass for a group of thousands.
        text = f"{value}0" if len(str(value).partition(".")[2]) == 3 else str(value)
        return text.replace(".", self._config.decimal or ".")

    def as_csv(self) -> bytes:
        """Empty if no row is left."""
        if not self._rows:
            return b""
        rows = list(self._rows.values())
        headings = dict.fromkeys((heading for row in rows for heading in row), pl.String)
        text = io.BytesIO()
        files.write_csv(pl.DataFrame(rows, headings), text)
        return text.getvalue()
