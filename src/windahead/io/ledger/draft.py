"""A change to a fleet folder while it is being worked out. Nothing on disk is touched until `commit`."""

import codecs
import io
from functools import cached_property
from pathlib import Path

import polars as pl
import tomlkit
from tomlkit.items import InlineTable

from windahead import clock, files
from windahead.errors import InputError
from windahead.io.config import FleetConfig, parse_config
from windahead.io.folder import config_path, imported_path, listed_farms, own_sheets, table_files
from windahead.io.ledger import journal
from windahead.io.ledger.entries import Ledger, Part
from windahead.io.ledger.state import LEDGER
from windahead.io.places import file_error
from windahead.io.schema import FARMS, MEASUREMENTS, TIMES
from windahead.io.sheets import per_distinct, text_sheet
from windahead.io.steps import on_the_minute
from windahead.io.tables import FARM, FILE, farm_spellings, name_key, read_farms, read_table

Value = str | float | None


class Draft:
    """`config`, `farms` and `ledger` show the fleet as it will be. In frames, times are seconds since 1970."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.ledger = Ledger.read(folder)
        self._pending: dict[Path, journal.Content] = {}
        self._imported: dict[Path, pl.DataFrame | None] = {}
        self._config_path = config_path(folder)
        self._config_text = self._config_path.read_bytes() if self._config_path.is_file() else b""
        self.config: FleetConfig = parse_config(self._config_text, self._config_path)
        self.farms = listed_farms(folder, self.config)
        self._spellings: dict[str, str] | None = None

    def commit(self) -> None:
        self._pending[LEDGER] = self.ledger.model_dump_json(indent=1, by_alias=True) + "\n"
        journal.commit(self.folder, {path: _as_stored(content) for path, content in self._pending.items()})
        self._pending = {}
        self._imported = {}

    # Files

    def put(self, path: Path, content: journal.Content) -> None:
        self._pending[path] = content
        self._imported.pop(path, None)

    def table(self, path: Path) -> pl.DataFrame | None:
        """One of the ledger's Parquet files, or None if there is none."""
        if path in self._pending:
            content = self._pending[path]
            return content if isinstance(content, pl.DataFrame) else None
        if not (self.folder / path).is_file():
            return None
        try:
            stored = pl.read_parquet(self.folder / path, glob=False)
        except pl.exceptions.PolarsError:
            raise file_error(self.folder / path, "is damaged. Restore it from a backup.") from None
        return stored.with_columns(pl.selectors.datetime().dt.epoch("s"), pl.selectors.enum().cast(pl.String))

    def will_have(self, path: Path) -> bool:
        return self._pending[path] is not None if path in self._pending else (self.folder / path).is_file()

    def imported(self, table: str) -> pl.DataFrame | None:
        """A table's imported.parquet. It may be large, so it is read once and kept until it is replaced."""
        path = imported_path(table)
        if path not in self._imported:
            self._imported[path] = self.table(path)
        return self._imported[path]

    def rows_of(self, part: Part) -> pl.DataFrame:
        """With farms under the names that they have now."""
        rows = self.table(part.file)
        if rows is None:
            number = self.ledger.entry_of(part).number
            raise file_error(self.folder / part.file, f"is missing. Restore it, or undo import {number}.")
        if all(self.farm(name) == name for name in part.farms):
            return rows
        return rows.with_columns(per_distinct(rows["farm"], lambda names: pl.Series(map(self.farm, names))))

    @cached_property
    def own_readings(self) -> pl.DataFrame | None:
        """The measurements in the user's own files and from the service, stamped as fleet.toml says."""
        sheets = own_sheets(self.folder, MEASUREMENTS, self.config)
        if not sheets:
            return None
        rows = read_table(sheets, MEASUREMENTS, self.config, self.farms["farm"].to_list()).rows
        if rows.is_empty():
            return None
        names = self.farms["farm"].gather(rows[FARM])
        times = on_the_minute(rows["time"].to_numpy())
        return rows.with_columns(farm=names, time=times).drop(FILE)

    # fleet.toml

    def setting(self, key: str) -> Value:
        """As fleet.toml spells it. A key like `weather_delay.icon` is an entry of a table."""
        name, _, entry = key.partition(".")
        document = tomlkit.parse(self._config_text.decode("utf-8-sig")).unwrap()
        value = document.get(_spelled(name, document))
        if entry:
            return value.get(entry) if isinstance(value, dict) else None
        return value

    def set_setting(self, key: str, value: Value) -> None:
        """Set or, with None, remove one key. The rest of the file stays as it is, with its comments."""
        name, _, entry = key.partition(".")
        document = tomlkit.parse(self._config_text.decode("utf-8-sig"))
        name = _spelled(name, document)
        setting: Value | InlineTable = value
        if entry:
            entries = document.unwrap().get(name, {}) | {entry: value}
            setting = tomlkit.inline_table()
            setting.update({key: kept for key, kept in entries.items() if kept is not None})
        if setting in (None, {}):
            document.pop(name, None)
        else:
            document[name] = setting
        self._config_text = tomlkit.dumps(document).encode()
        self.config = parse_config(self._config_text, self._config_path)
        self._spellings = None
        self.put(Path(self._config_path.name), self._config_text.decode() or None)

    # The farms table

    def farm(self, name: str) -> str:
        """The name that a farm has now, in the farms table's spelling."""
        if self._spellings is None:
            self._spellings = farm_spellings(self.farms["farm"], self.config.renamed)
        return self._spellings.get(name_key(name), name)

    def capacities(self) -> dict[str, float]:
        return dict(self.farms.select("farm", "capacity_mw").rows())

    def edit_farms(self, changes: dict[str, dict[str, Value] | None]) -> None:
        """Set cells of farms, adding any that are new; None removes a farm. Other rows and columns stay as they are."""
        if not changes:
            return
        path, rows = self._editable_farms()
        for farm, cells in changes.items():
            key = name_key(farm)
            if key not in rows and farm in self.farms["farm"]:
                raise self._listed_elsewhere(farm, path)
            if cells is None:
                rows.pop(key, None)
                continue
            row = rows.setdefault(key, {"farm": farm})
            headings = {FARMS.column(heading): heading for other in rows.values() for heading in other}
            row |= {headings.get(column, column): self._as_cell(value) for column, value in cells.items()}

        farms = self.farms.filter(~pl.col("farm").is_in(list(changes)))
        if rows:
            text = _as_csv(list(rows.values()))
            self.put(path, text.decode())
            edited = read_farms([text_sheet(text, FARMS, "utf-8", str(self.folder / path))], self.config)
            farms = pl.concat([farms.join(edited, on="farm", how="anti"), edited], how="vertical_relaxed")
        else:
            self.put(path, None)
        self.farms = farms
        self._spellings = None

    def _listed_elsewhere(self, farm: str, editable: Path) -> InputError:
        theirs = next(file for file in table_files(self.folder, FARMS) if file != self.folder / editable)
        message = f"'{farm}' is listed in {theirs}, which windahead does not rewrite. Make the change there."
        return InputError(message, file=theirs, value=farm)

    def _as_cell(self, value: Value) -> str | None:
        if isinstance(value, float):  # never with three decimals, which could pass for a group of thousands
            text = f"{value}0" if len(str(value).partition(".")[2]) == 3 else str(value)
            return text.replace(".", self.config.decimal or ".")
        return value

    def can_edit(self, farm: str) -> bool:
        return name_key(farm) in self._editable_farms()[1]

    def _editable_farms(self) -> tuple[Path, dict[str, dict[str, str | None]]]:
        """The file that imports keep farms in, and its rows: a plain farms.csv, or else one beside the user's file."""
        present = table_files(self.folder, FARMS)
        plain = self.folder / "farms.csv"
        is_plain = (
            present == [plain]
            and plain.read_bytes().removeprefix(codecs.BOM_UTF8).startswith(b"farm,")
            and self.config.encoding == "utf-8"
        )
        path = Path("farms.csv") if is_plain or not present else Path("farms", "imported.csv")
        pending = self._pending.get(path, "")
        if path in self._pending:
            text = pending.encode() if isinstance(pending, str) else b""
        else:
            text = (self.folder / path).read_bytes() if self.folder / path in present else b""
        if not text:
            return path, {}
        table = pl.read_csv(text, infer_schema=False, truncate_ragged_lines=True).drop_nulls("farm")
        # Our own CSV files put an apostrophe before what could be a formula.
        table = table.with_columns(pl.all().str.replace(r"^'([=+\-@])", "$1"))
        table = table.with_columns(pl.col("farm").str.strip_chars())
        return path, {name_key(row["farm"]): row for row in table.to_dicts()}


def _as_csv(rows: list[dict[str, str | None]]) -> bytes:
    headings = dict.fromkeys((heading for row in rows for heading in row), pl.String)
    text = io.BytesIO()
    files.write_csv(pl.DataFrame(rows, headings), text)
    return text.getvalue()


def _spelled(key: str, document: dict) -> str:
    """A key as the file has it, in any letter case and with hyphens."""
    return next((own for own in document if own.lower().replace("-", "_") == key), key)


def _as_stored(content: journal.Content) -> journal.Content:
    if not isinstance(content, pl.DataFrame):
        return content
    times = [name for name in TIMES if name in content.columns]
    return content.with_columns(clock.as_datetime(pl.col(name)).dt.cast_time_unit("ms") for name in times)
