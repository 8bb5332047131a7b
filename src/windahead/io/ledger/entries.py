"""What the ledger records about each import. It is stored as imports/ledger.json."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from windahead.io.folder import IMPORTS
from windahead.io.ledger.state import LEDGER
from windahead.io.places import file_error

FORMAT = 2  # of the fleet folder. Format 1 had no ledger.

Value = str | float | None  # of a cell of the farms table, or of a key of fleet.toml


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SavedOptions(_Record):
    """How a table was read, so that the next one with these headings needs no options.

    `name` and `folder` are the file's, without dates. `called` is the file's own name for its farm.
    """

    headings: list[str]
    name: str
    folder: str | None
    options: dict[str, Any]
    called: str | None = None


class Part(_Record):
    """One file of an import. Times are seconds since 1970, and `saved_at` is when the file was last changed.

    `farms` gives the seconds that each farm's newest reading covers, or 0 in other tables than measurements.
    `typed` are the options as they were given, and `selection` says which of the file's cells they picked.
    `has_percents` says that some amounts are in percent of capacity.
    """

    id: str
    table: str
    path: str
    digest: str
    size: int
    saved_at: int
    rows: int
    first: int | None
    last: int | None
    farms: dict[str, int]
    turbines: dict[str, list[str]] = {}
    typed: dict[str, Any] = {}
    selection: str = ""
    has_percents: bool = False
    saved_options: list[SavedOptions] = Field(default=[], alias="recipes")  # an alias is the key in ledger.json

    @property
    def read_with(self) -> dict[str, Any]:
        """The options that its first table was read with, typed or recalled."""
        return self.saved_options[0].options if self.saved_options else {}

    @property
    def file(self) -> Path:
        """Where its rows are, within the fleet folder."""
        return Path(IMPORTS, "rows", f"{self.id}.parquet")


class Fact(_Record):
    """A value that an import wrote into the farms table or, without a `farm`, into fleet.toml; and what it `was`.

    `valid_from` names the farm's row, if that has a date. It `extends` a farm that was there if it adds a row to it.
    """

    farm: str | None
    key: str
    value: str | float
    was: str | float | None
    valid_from: str | None = None
    extends: bool = False


class Entry(_Record):
    """One import. `replaces` has the ids of earlier parts of the same files."""

    number: int
    imported_at: int
    table: str
    options: str
    parts: list[Part]
    replaces: list[str] = []
    facts: list[Fact] = []
    undone_at: int | None = None


class Ledger(_Record):
    """`step` and `phase` are the grid that measurements were last merged on. `format_1_options` predate the ledger."""

    format: int = FORMAT
    step: int | None = None
    phase: int = 0
    entries: list[Entry] = []
    format_1_options: list[SavedOptions] = Field(default=[], alias="earlier_recipes")

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        """An empty ledger if the folder has none."""
        path = folder / LEDGER
        if not path.is_file():
            return cls()
        try:
            ledger = cls.model_validate_json(path.read_bytes())
        except ValidationError:
            raise file_error(
                path, "is damaged, or is from a newer windahead. Restore it from a backup, or upgrade."
            ) from None
        if ledger.format > FORMAT:
            raise file_error(path, "was written by a newer windahead. Upgrade to change this fleet.")
        return ledger

    @property
    def not_undone(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.undone_at is None]

    def standing(self, table: str | None = None) -> list[Part]:
        """The parts that count, oldest first: those neither undone nor replaced."""
        replaced = {part_id for entry in self.not_undone for part_id in entry.replaces}
        parts = (part for entry in self.not_undone for part in entry.parts)
        return [part for part in parts if part.id not in replaced and table in (None, part.table)]

    @property
    def in_force(self) -> list[Entry]:
        """The entries that are neither undone nor wholly replaced."""
        standing = {part.id for part in self.standing()}
        return [entry for entry in self.not_undone if not entry.parts or standing & {part.id for part in entry.parts}]

    def entry_of(self, part: Part) -> Entry:
        return self.entries[int(part.id.partition("-")[0]) - 1]
