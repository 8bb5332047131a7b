"""All that one import has read, as one table under the fleet's own spelling of names."""

from functools import cached_property

import polars as pl

from windahead.errors import InputError
from windahead.io import steps
from windahead.io.exports.options import Options
from windahead.io.exports.questions import ImportCall, Questions
from windahead.io.ledger import checks
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.inputs import InputFile
from windahead.io.ledger.parts import without_repeats
from windahead.io.ledger.state import MERGED_TABLES
from windahead.io.ledger.turbines import known_turbines
from windahead.io.schema import OUTAGES, PLAIN_SOURCE, TURBINES, WEATHER
from windahead.io.sheets import ROW, per_distinct
from windahead.io.tables import FARM, FILE, Table, name_key


class Batch:
    """`rows` has FILE as the number of each row's table in `parsed`, and is None if no file could be read yet.

    `given` are the typed options, and `options` add those that were recalled for the first file.
    """

    def __init__(self, inputs: list[InputFile], given: Options, draft: Draft):
        self.inputs = inputs
        self.given = given
        self._draft = draft
        self.exports = [export for file in inputs for export in file.exports]
        self.parsed = [table for file in inputs for table in file.parsed if table]
        self.options = self.exports[0].options
        self.table = self.options.table
        for export in self.exports:
            if export.options.table != self.table:
                raise InputError("These files are for different tables. Import one table at a time.", file=export.path)

        self.questions = Questions(given.confirm)
        self.notices: list[str] = []
        for export in self.exports:
            self.notices += export.notices
            for answer, why in export.questions.open.items():
                self.questions.ask(answer, why)

        self._farms: dict[str, str] = {}
        known = known_turbines(draft, draft.ledger.standing())
        self._turbines = {(farm, name_key(name)): name for farm, names in known.items() for name in names}
        self.rows = self._respelled() if self.parsed else None

    def settle(self, call: ImportCall) -> None:
        """Raise the message that asks all that is open, if anything is."""
        only_file = self.inputs[0].path if len(self.inputs) == 1 else None
        self.questions.settle(call, only_file)

    def farm(self, name: str) -> str:
        """As the fleet spells it or, for a new farm, as this import first did."""
        farm = self._draft.farm(name)
        return self._farms.setdefault(name_key(farm), farm)

    def turbine(self, farm: str, name: str) -> str:
        return self._turbines.setdefault((self.farm(farm), name_key(name)), name)

    @property
    def farms(self) -> list[str]:
        """Those of the rows or, before any are read, of the options."""
        if self.rows is None:
            return list({self.farm(export.options.farm) for export in self.exports if export.options.farm})
        return list(self._farms.values())

    @cached_property
    def sources_needing_delay(self) -> list[str]:
        """The weather sources with runs that do not say when they arrived."""
        if self.rows is None or self.table != WEATHER.name or "issued_at" not in self.rows.columns:
            return []
        runs = self.rows.drop_nulls("issued_at")
        if "received_at" in runs.columns:
            runs = runs.filter(pl.col("received_at").is_null())
        sources = runs["source"] if "source" in runs.columns else pl.Series([None] * runs.height, dtype=pl.String)
        return sources.fill_null(PLAIN_SOURCE).unique(maintain_order=True).to_list()

    def _respelled(self) -> pl.DataFrame:
        numbered = (
            table.rows.with_columns(pl.lit(number, pl.Int32).alias(FILE)) for number, table in enumerate(self.parsed)
        )
        rows = pl.concat(numbered, how="diagonal_relaxed")
        farms = {name: self.farm(name) for name in rows["farm"].unique(maintain_order=True)}
        if list(farms) != list(farms.values()):
            rows = rows.with_columns(pl.col("farm").replace(farms))
        if "turbine" in rows.columns:
            names = rows.select("farm", "turbine").drop_nulls().unique(maintain_order=True)
            spelled = pl.Series([self.turbine(farm, name) for farm, name in names.rows()], dtype=pl.String)
            spellings = names.with_columns(spelled=spelled)
            rows = rows.join(spellings, on=["farm", "turbine"], how="left", maintain_order="left")
            rows = rows.with_columns(turbine="spelled").drop("spelled")
        if "source" in rows.columns:
            rows = rows.with_columns(pl.col("source").str.to_lowercase())
        return rows

    def as_table(self, rows: pl.DataFrame) -> Table:
        """Rows with their files' names, so that a message can say where one stands."""
        return Table([table.name for table in self.parsed], rows)

    def screened(self) -> pl.DataFrame:
        """The rows without repeats, once their farms are in the farms table. What is impossible is refused."""
        assert self.rows is not None
        farms = self._draft.farms
        rows = self.rows
        positions = {name: index for index, name in enumerate(farms["farm"])}
        position = per_distinct(
            rows["farm"], lambda names: pl.Series([positions[name] for name in names], dtype=pl.Int32)
        )
        if self.table in MERGED_TABLES:  # a column of capacity has gone into the farms table
            rows = rows.drop("capacity_mw", strict=False).with_columns(pl.selectors.float().cast(pl.Float32))
        table = self.as_table(rows.with_columns(position.alias(FARM)))
        zone = self.parsed[0].zone or self._draft.config.timezone or "UTC"

        if self.table == TURBINES.name:
            _refuse_unrated(table)
        if self.table == OUTAGES.name:
            checks.refuse_impossible_outages(table, farms["capacity_mw"].to_numpy())
        if "time" in rows.columns:
            checks.refuse_impossible(table, farms["capacity_mw"].to_numpy(), self.notices)
            steps.refuse_stray_years(table, rows["time"].to_numpy(), zone)
        return without_repeats(table, zone, self.notices)


def _refuse_unrated(turbines: Table) -> None:
    ratings = turbines.rows["capacity_mw"]
    unrated = (ratings.fill_null(0) <= 0).arg_true()
    if len(unrated):
        first = unrated[0]
        raise turbines.error(first, "capacity_mw", "the turbine has no rating above zero. Fill it in.", ratings[first])


def without_places(rows: pl.DataFrame) -> pl.DataFrame:
    """Without the columns that only say where a row came from."""
    return rows.drop(ROW, FILE, FARM, strict=False)
