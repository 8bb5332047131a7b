"""A change to a fleet folder while it is being worked out. Nothing on disk is touched until `commit`."""

import codecs
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import polars as pl
import tomlkit
from tomlkit.items import InlineTable

from windahead import clock
from windahead.errors import InputError
from windahead.io import valid_from
from windahead.io.config import FleetConfig, parse_config
from windahead.io.folder import config_path, farms_in, imported_path, listed_farms, own_sheets, table_files
from windahead.io.ledger import capacities, journal
from windahead.io.ledger.entries import Ledger, Part, Value
from windahead.io.ledger.farms_file import FarmsFile
from windahead.io.ledger.state import LEDGER
from windahead.io.places import file_error
from windahead.io.schema import FARMS, MEASUREMENTS, TIMES
from windahead.io.sheets import per_distinct, read_sheets, text_sheet
from windahead.io.steps import on_the_minute
from windahead.io.tables import FARM, FILE, farm_spellings, name_key, one_row_each, read_table

FarmRow = tuple[str, str | None]  # a farm, and its row's valid_from as `Draft.date` spells it
_FARMS_FILES = _PLAIN_FARMS, _IMPORTED_FARMS = Path("farms.csv"), Path("farms", "imported.csv")


class Draft:
    """`config`, the farms and `ledger` show the fleet as it will be. In frames, times are seconds since 1970.

    `dated_farms` has a row for each farm and `valid_from`, and `farms` one for each farm, with its largest capacity.
    """

    def __init__(self, folder: Path):
        self.folder = folder
        self.ledger = Ledger.read(folder)
        self._pending: dict[Path, journal.Content] = {}
        self._imported: dict[Path, pl.DataFrame | None] = {}
        self._config_path = config_path(folder)
        self._config_text = self._config_path.read_bytes() if self._config_path.is_file() else b""
        self.config: FleetConfig = parse_config(self._config_text, self._config_path)
        self._spellings: dict[str, str] | None = None
        self._set_farms(listed_farms(folder, self.config))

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
        zone_before = self.config.timezone
        self.config = parse_config(self._config_text, self._config_path)
        self._spellings = None
        self.put(Path(self._config_path.name), self._config_text.decode() or None)
        if self.config.timezone != zone_before and self.dated_farms["valid_from"].count():
            self._read_farms_again()  # a bare date is in the fleet's zone

    # The farms table

    def farm(self, name: str) -> str:
        """The name that a farm has now, in the farms table's spelling."""
        if self._spellings is None:
            self._spellings = farm_spellings(self.farms["farm"], self.config.renamed)
        return self._spellings.get(name_key(name), name)

    def _set_farms(self, dated_farms: pl.DataFrame) -> None:
        self.dated_farms = dated_farms
        self.farms = one_row_each(dated_farms)
        self.dated_capacities = capacities.by_farm(dated_farms)
        self._spellings = None

    def capacities(self) -> dict[str, float]:
        """Each farm's largest."""
        return dict(self.farms.select("farm", "capacity_mw").rows())

    def date(self, instant: int | None) -> str | None:
        """How a row's `valid_from` is written."""
        return None if instant is None else valid_from.spelled(instant, self.config.timezone)

    def instant(self, date: str | None) -> int | None:
        return None if date is None else valid_from.instant_of(date, self.config.timezone)

    def farm_rows(self) -> dict[FarmRow, dict[str, Value]]:
        """The cells of each row of the farms table."""
        return {(row["farm"], self.date(row["valid_from"])): row for row in self.dated_farms.to_dicts()}

    def edit_farms(self, changes: Mapping[FarmRow, Mapping[str, Value] | None]) -> None:
        """Set cells of rows, adding any that are new; None removes a row."""
        if not changes:
            return
        file = self._farms_file()
        held = self.farm_rows()
        fixed = {(farm, since) for farm, since in held if not file.has(farm, self.instant(since))}
        for (farm, since), cells in changes.items():
            if (farm, since) in fixed:
                raise self._listed_elsewhere(farm, file.path)
            if cells is None:
                file.remove(farm, since)
            else:
                file.set(farm, since, cells)

        self.put(file.path, file.as_csv().decode() or None)
        self._read_farms_again()

    def _read_farms_again(self) -> None:
        edited = {self.folder / path: self._pending[path] for path in _FARMS_FILES if path in self._pending}
        sheets = []
        for file in sorted({*table_files(self.folder, FARMS), *edited}):
            text = edited.get(file)
            if file not in edited:
                sheets += read_sheets(file, FARMS, self.config.encoding)
            elif isinstance(text, str):
                sheets.append(text_sheet(text.encode(), FARMS, "utf-8", str(file)))
        self._set_farms(farms_in(sheets, self.config))

    def _listed_elsewhere(self, farm: str, editable: Path) -> InputError:
        theirs = next(file for file in table_files(self.folder, FARMS) if file != self.folder / editable)
        message = f"'{farm}' is listed in {theirs}, which windahead does not rewrite. Make the change there."
        return InputError(message, file=theirs, value=farm)

    def rows_of_farms(self, farms: Iterable[str]) -> list[FarmRow]:
        return [(farm, self.date(since)) for farm in farms for since in self.dated_capacities[farm].valid_from]

    def editable(self, rows: Iterable[FarmRow]) -> list[FarmRow]:
        """Those that are in the file which imports keep farms in."""
        file = self._farms_file()
        return [(farm, since) for farm, since in rows if file.has(farm, self.instant(since))]

    def _farms_file(self) -> FarmsFile:
        """A plain farms.csv, or else a file beside the user's."""
        present = table_files(self.folder, FARMS)
        plain = self.folder / _PLAIN_FARMS
        is_plain = (
            present == [plain]
            and plain.read_bytes().removeprefix(codecs.BOM_UTF8).startswith(b"farm,")
            and self.config.encoding == "utf-8"
        )
        path = _PLAIN_FARMS if is_plain or not present else _IMPORTED_FARMS
        pending = self._pending.get(path, "")
        if path in self._pending:
            text = pending.encode() if isinstance(pending, str) else b""
        else:
            text = (self.folder / path).read_bytes() if self.folder / path in present else b""
        return FarmsFile(path, text, self.config)


def _spelled(key: str, document: dict) -> str:
    """A key as the file has it, in any letter case and with hyphens."""
    return next((own for own in document if own.lower().replace("-", "_") == key), key)


def _as_stored(content: journal.Content) -> journal.Content:
    if not isinstance(content, pl.DataFrame):
        return content
    times = [name for name in TIMES if name in content.columns]
    return content.with_columns(clock.as_datetime(pl.col(name)).dt.cast_time_unit("ms") for name in times)
