"""Where a fleet's tables and settings come from: a folder, or a mapping of frames. Both are read alike."""

from collections.abc import Mapping
from pathlib import Path

from windahead.errors import validated
from windahead.io.config import FleetConfig
from windahead.io.folder import folder_config, table_files
from windahead.io.schema import SCHEMAS, Schema
from windahead.io.sheets import Sheet, frame_sheet, read_sheets


class FolderSource:
    """A fleet folder. `name` is the fleet's name, and `place` what messages call the source."""

    def __init__(self, folder: Path, place: str):
        self.name = folder.resolve().name
        self.place = place
        self.config = folder_config(folder)
        self._files = {schema: table_files(folder, schema) for schema in SCHEMAS}

    def has(self, schema: Schema) -> bool:
        return bool(self._files[schema])

    def sheets(self, schema: Schema, since: int | None = None) -> list[Sheet]:
        """Those of all the table's files. Rows from before the instant `since` may be left unread."""
        sheets = []
        for file in self._files[schema]:
            sheets += read_sheets(file, schema, self.config.encoding, since)
        return sheets


class FrameSource:
    """Frames under the tables' names, and any keys of fleet.toml beside them."""

    name = "fleet"
    place = "The fleet"

    def __init__(self, given: Mapping[str, object]):
        table_names = [schema.name for schema in SCHEMAS]
        keys = {key: value for key, value in given.items() if key not in table_names}
        self.config = validated(FleetConfig, keys, self.place)
        self._given = given

    def has(self, schema: Schema) -> bool:
        return self._given.get(schema.name) is not None

    def sheets(self, schema: Schema, since: int | None = None) -> list[Sheet]:
        return [frame_sheet(self._given[schema.name], schema, f"The {schema.name} frame")]


FleetSource = FolderSource | FrameSource
