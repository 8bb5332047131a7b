"""Sheets to typed, checked tables."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from windahead.errors import InputError, choices
from windahead.io import valid_from
from windahead.io.config import FleetConfig
from windahead.io.dates import date_order
from windahead.io.numbers import read_flag, read_numbers
from windahead.io.places import file_error, file_of
from windahead.io.schema import CLUSTERS, FARMS, MEASUREMENTS, OUTAGES, RIVAL, TEXTS, TIMES, WEATHER, Schema
from windahead.io.sheets import ROW, Sheet
from windahead.io.stamps import read_times

FILE = "#file"
FARM = "#farm"
MAX_FARMS = 10_000
_MOST_OFFERED = 12  # farms, of which a message offers the choice
_FARM_RANGES = {
    "latitude": (-90, 90, "Correct it."),
    "longitude": (-180, 360, "Correct it."),
    "hub_height_m": (5, 400, "Correct it."),
    "cut_out_speed": (10, 50, "Give it in m/s."),
    "capacity_factor": (0.01, 0.9, "Write 35% as 0.35."),
}
_FARM_TYPES = {"farm": pl.String, "region": pl.String, "turbine": pl.String, "valid_from": pl.Int64}  # or numbers
FARM_TYPES = {column: _FARM_TYPES.get(column, pl.Float64) for column in FARMS.required + FARMS.optional}
_FLAGS = {MEASUREMENTS: "curtailed", FARMS: "metered"}
_NOT_EMPTY = {
    FARMS: FARMS.required,
    MEASUREMENTS: ("time", "farm"),
    WEATHER: ("time", "farm", "issued_at", "source"),
    OUTAGES: ("farm", "start", "announced_at"),
    CLUSTERS: CLUSTERS.required,
    RIVAL: ("time", "farm"),
}


@dataclass(frozen=True)
class Table:
    """The rows of every file of one table. FILE indexes `files`, and FARM the farms table."""

    files: list[str]
    rows: pl.DataFrame

    def name_of(self, index: int) -> str:
        """The name of the file or sheet that one of `rows` came from."""
        return self.files[self.rows[FILE][index]]

    def place(self, index: int) -> str:
        """Where one of `rows` came from, like `readings.csv, row 12`."""
        return f"{self.name_of(index)}, row {self.rows[ROW][index]}"

    def error(self, index: int, column: str | None, problem: str, value: object = None) -> InputError:
        """The error for one of `rows`, which says its place and then the `problem`.

        `value` only fills the error's field. To show it in the message too, begin `problem` with it.
        """
        place = self.place(index)
        message = f"{place} {problem}" if column is None else f"{place}, column {column}: {problem}"
        file = file_of(self.name_of(index))
        return InputError(message, file=file, row=self.rows[ROW][index], column=column, value=value)

    def moved(self, seconds: int) -> "Table":
        return Table(self.files, self.rows.with_columns(pl.col("time") + seconds))

    @property
    def issued(self) -> pl.Series:
        """The issue times, all null if the table has none."""
        return self.rows.get_column("issued_at", default=pl.repeat(None, self.rows.height, dtype=pl.Int64, eager=True))

    @property
    def variables(self) -> list[str]:
        return sorted(column for column in self.rows.columns if _is_variable(column))


def _is_variable(column: str) -> bool:
    return column not in (*TIMES, *TEXTS, ROW, FILE, FARM)


def as_text(cells: pl.Series) -> pl.Series:
    """Names as text. A number that serves as a name reads the same from every format."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def _interpreted(sheet: Sheet, schema: Schema, config: FleetConfig) -> Sheet:
    """With names as text, values as floats, and times as seconds since 1970."""
    columns = sheet.rows.columns
    sheet = sheet.with_columns(*(as_text(sheet.rows[column]) for column in TEXTS if column in columns))
    sheet = _with_values(sheet, schema, config)
    if "time" in schema.required:
        variables = list(filter(_is_variable, sheet.rows.columns))
        if not variables:
            raise file_error(sheet.name, "has no weather in it. Add a column such as wind_speed_100m.")
        sheet = sheet.filter(pl.any_horizontal(pl.col(variables).is_not_null()))
    for column in _NOT_EMPTY[schema]:
        if column in columns:
            sheet.refuse_empty(column)
    return _with_times(sheet, schema, config)


def _with_values(sheet: Sheet, schema: Schema, config: FleetConfig) -> Sheet:
    """A column that the table does not know is kept as a predictor if it holds numbers."""
    columns = sheet.rows.columns
    if _FLAGS.get(schema) in columns:
        sheet = read_flag(sheet, _FLAGS[schema])
    numeric = [column for column in columns if _is_variable(column) and schema.knows(column)]
    unknown = [column for column in columns if column != ROW and not schema.knows(column)]
    predictors = [column for column in unknown if _is_variable(column)]
    sheet = replace(sheet, rows=sheet.rows.drop(column for column in unknown if column not in predictors))
    return read_numbers(sheet, numeric, predictors, config.decimal)


def _with_times(sheet: Sheet, schema: Schema, config: FleetConfig) -> Sheet:
    columns = sheet.rows.columns
    if valid_from.COLUMN in columns:
        return sheet.with_columns(valid_from.read(sheet, config.timezone, config.date_order))
    series: list[str] = [column for column in ("farm", "source", "issued_at") if column in columns]
    ends = schema is MEASUREMENTS and config.stamps == "end"
    times = [column for column in TIMES if column in columns]
    order = config.date_order
    if order is None and len(times) > 1:  # one column settles its own
        order = date_order(sheet, times)
    return sheet.with_columns(
        *(read_times(sheet, name, config.timezone, order, series if name == "time" else None, ends) for name in times)
    )


@cache
def name_key(name: str) -> str:
    """What names are matched by: not their letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def farm_spellings(farms: Iterable[str], renamed: dict[str, str]) -> dict[str, str]:
    """Each farm's name, by the `name_key` of that name and of its former ones."""
    return {name_key(old): new for old, new in renamed.items()} | {name_key(farm): farm for farm in farms}


def farm_positions(farms: list[str], renamed: dict[str, str]) -> dict[str, int | None]:
    """Each farm's place in the farms table, by the same keys."""
    positions = {name_key(farm): index for index, farm in enumerate(farms)}
    return {key: positions.get(name_key(farm)) for key, farm in farm_spellings(farms, renamed).items()}


def read_farms(sheets: list[Sheet], config: FleetConfig) -> pl.DataFrame:
    """A row for each farm and `valid_from`, in the order given, with every optional column present."""
    parts = []
    seen: dict[tuple[str, int | None], tuple[object, ...]] = {}  # the values where each is first listed
    for given in sheets:
        sheet = _checked_farms(given, config)
        rows = sheet.rows.select(*FARMS.required, *FARMS.optional)
        differs = []
        for farm, since, values in zip(rows["farm"], rows["valid_from"], rows.drop("farm").rows(), strict=True):
            differs.append(seen.setdefault((name_key(farm), since), values) != values)
        problem = "is listed twice with different values. Keep one row for each farm, or date them with valid_from."
        sheet.refuse(pl.Series(differs, dtype=pl.Boolean), "farm", problem)
        parts.append(rows)
    farms = pl.concat(parts, how="vertical_relaxed")
    farms = farms.with_columns(farm=_as_first_spelled(farms["farm"]), region=_as_first_spelled(farms["region"]))
    count = farms["farm"].n_unique()
    if not 0 < count <= MAX_FARMS:
        raise file_error(sheets[0].name, f"lists {count:,} farms. A fleet has from 1 to {MAX_FARMS:,}.")
    return farms.unique(["farm", "valid_from"], keep="first", maintain_order=True)


def _checked_farms(sheet: Sheet, config: FleetConfig) -> Sheet:
    sheet = _interpreted(sheet, FARMS, config)
    for column in FARMS.optional:
        if column not in sheet.rows.columns:
            sheet = sheet.with_columns(pl.lit(None, FARM_TYPES[column]).alias(column))
    refuse_impossible_farms(sheet)
    for column in ("farm", "region"):
        sheet.refuse(pl.col(column).str.to_lowercase() == "total", column, "names the whole fleet. Rename it.")
    return sheet


def refuse_impossible_farms(sheet: Sheet) -> None:
    """For rows of farms, whose values have been read as numbers."""
    for column, (low, high, remedy) in _FARM_RANGES.items():
        if column in sheet.rows.columns:
            sheet.refuse(~pl.col(column).is_between(low, high), column, f"is not between {low} and {high}. {remedy}")
    sheet.refuse(pl.col("capacity_mw") <= 0, "capacity_mw", "is not above zero. Give the installed capacity in MW.")


def _as_first_spelled(names: pl.Series) -> pl.Series:
    spellings: dict[str, str] = {}
    spelled = [spellings.setdefault(name_key(name), name) if name else name for name in names]
    return pl.Series(spelled, dtype=pl.String)


def one_row_each(farms: pl.DataFrame) -> pl.DataFrame:
    """From `read_farms`, a row for each farm: with its largest capacity, and the last value of each other column.

    The column `capacities` takes the place of `valid_from`. It lists a farm's dated capacities, the oldest first.
    """
    is_dated = pl.col("valid_from").is_not_null().any()
    others = [column for column in FARMS.optional if column not in ("valid_from", "metered")]
    return farms.group_by("farm", maintain_order=True).agg(
        pl.max("capacity_mw"),
        pl.col(others).sort_by("valid_from").drop_nulls().last(),
        metered=pl.col("metered").sort_by("valid_from").drop_nulls().last().fill_null(1) > 0,
        capacities=pl.struct("valid_from", "capacity_mw").sort_by("valid_from").filter(is_dated),
    )


def capacity_of(farms: pl.DataFrame) -> np.ndarray:
    return farms["capacity_mw"].to_numpy().astype(np.float32)


def read_table(sheets: list[Sheet], schema: Schema, config: FleetConfig, farms: list[str]) -> Table:
    """The measurements, the weather or the outages, with farms matched by name in any letter case."""
    positions = farm_positions(farms, config.renamed)
    parts = []
    for number, given in enumerate(sheets):
        sheet = _interpreted(given, schema, config)
        farm = _farm_column(sheet, positions, farms)
        if schema is OUTAGES:
            is_backwards = sheet.rows["end"] <= sheet.rows["start"]
            # The given sheet still has the end as the user spelled it.
            given.refuse(is_backwards, "end", "is not after the start. Correct it, or leave it empty if it is unknown.")
            sheet = _with_amounts(sheet)
        elif "time" in schema.required:
            sheet = sheet.filter(pl.col("time").is_not_null())
        rows = sheet.rows.with_columns(farm, pl.lit(number, pl.Int32).alias(FILE)).drop("farm")
        parts.append(rows.with_columns(pl.col(filter(_is_variable, rows.columns)).cast(pl.Float32)))
    return Table([sheet.name for sheet in sheets], pl.concat(parts, how="diagonal_relaxed"))


def _with_amounts(outages: Sheet) -> Sheet:
    """With both `available_mw` and `limit_mw`, of which each row needs one."""
    if not set(OUTAGES.optional) & set(outages.rows.columns):
        raise InputError(
            f"{outages.name} has no column available_mw or limit_mw. Give available_mw for the MW of the turbines "
            "that still run, or limit_mw for the most that the farm may deliver.",
            file=file_of(outages.name),
            column="available_mw",
        )
    for column in OUTAGES.optional:
        if column not in outages.rows.columns:
            outages = outages.with_columns(pl.lit(None, pl.Float64).alias(column))
        outages.refuse(pl.col(column) < 0, column, "is below zero. Give what is left, in MW.")
    has_neither = pl.all_horizontal(pl.col(OUTAGES.optional).is_null())
    outages.refuse(has_neither, "available_mw", "where a value is needed. Fill in this or limit_mw, or remove the row.")
    return outages


def _farm_column(sheet: Sheet, positions: dict[str, int | None], farms: list[str]) -> pl.Expr:
    """The column FARM. A name that is not in the farms table is refused."""
    found = {name: positions.get(name_key(name)) for name in sheet.rows["farm"].unique(maintain_order=True)}
    unknown = next((name for name, position in found.items() if position is None), None)
    if unknown:
        hint = choices(unknown, farms) if len(farms) <= _MOST_OFFERED else ""
        remedy = "Add it there or, if it has a new name, run `windahead rename FLEET OLD NEW`."
        sheet.refuse(pl.col("farm") == unknown, "farm", f"is not in the farms table. {remedy} {hint}")
    among_found = pl.col("farm").cast(pl.Enum(list(found))).to_physical()
    return pl.lit(pl.Series(list(found.values()), dtype=pl.Int32)).gather(among_found).alias(FARM)
