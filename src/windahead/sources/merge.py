"""Checking imported rows, and merging them into a fleet's own files."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock, files
from windahead.errors import InputError, some
from windahead.fleet.grid import intervals, on_the_minute, refuse_stray_years
from windahead.fleet.load import config_path, table_files
from windahead.fleet.quality import screen
from windahead.io.config import FleetConfig
from windahead.io.schema import FARMS, MEASUREMENTS, TIMES, Schema
from windahead.io.sheets import ROW, frame_sheet, per_distinct, read_sheets
from windahead.io.tables import FARM, FILE, Table, name_key, read_farms, read_table
from windahead.progress import log
from windahead.sources import turbines

OWN_FILE, TURBINES = "imported.parquet", "turbines.parquet"
_KEYS = ("time", "start", "farm", "turbine", "source", "issued_at", "received_at", "announced_at")


def keys_of(*tables: pl.DataFrame) -> list[str]:
    return [name for name in _KEYS if any(name in table.columns for table in tables)]


def distinct(table: Table, zone: str) -> pl.DataFrame:
    """Rows for one farm and time merged. Where two disagree, the likely cause is named."""
    rows, keys = table.rows, keys_of(table.rows)
    values = [name for name in rows.columns if name not in (*keys, ROW, FILE, FARM)]
    if _all_differ(rows, keys):
        return rows.select(*keys, *values)
    merged = rows.with_row_index("#index").group_by(keys, maintain_order=True)
    clashes = merged.agg("#index", bad=pl.any_horizontal(pl.col(values).drop_nulls().n_unique() > 1)).filter("bad")[
        "#index"
    ]
    if len(clashes):
        first, second = clashes[0][0], clashes[0][-1]
        raise InputError(
            f"{table.place(second)} and {table.place(first)} have different values for '{rows['farm'][first]}' at "
            f"{clock.show(rows[keys[0]][first], zone)} ({len(clashes):,} times in all). "
            f"{_cause(rows, keys[0], clashes, zone)}"
        )
    return merged.agg(pl.col(values).drop_nulls().first())


def _all_differ(rows: pl.DataFrame, keys: list[str]) -> bool:
    if keys != ["time", "farm"]:
        return not rows.select(keys).is_duplicated().any()
    cells = rows["time"].to_numpy() * 2**14 + rows[FARM].to_numpy()
    return bool((np.diff(cells) > 0).all() or np.diff(np.sort(cells)).all())


def _cause(rows: pl.DataFrame, time: str, clashes: pl.Series, zone: str) -> str:
    hours = clock.datetimes(rows[time].unique().to_numpy(), zone).dt.hour()
    if hours.n_unique() >= 12 and hours.is_between(1, 13).all():
        return (
            "Every time lies from 1:00 to 12:59, so this is a 12-hour clock that has lost its AM and PM. Export it "
            "with them, or with a 24-hour clock."
        )
    if rows[FILE][clashes[0][0]] != rows[FILE][clashes[0][-1]]:
        return (
            "If each file is a turbine or a farm, give --files turbines or --files farms. If one corrects the other, "
            "import it afterwards."
        )
    return (
        "If the rows are of different turbines or farms, give --turbine-column, --farm-column or --where. "
        "Else remove one."
    )


def upserted(old: pl.DataFrame | None, new: pl.DataFrame) -> pl.DataFrame:
    """The rule for overlaps: a later import's value replaces an earlier one's, and an empty cell replaces nothing."""
    if old is None:
        return new
    keys, both = keys_of(old, new), pl.concat([old, new], how="diagonal_relaxed")
    if not any(both[key].has_nulls() for key in keys):
        old, new = both.head(old.height), both.tail(new.height)
        return pl.concat([old.update(new, on=keys), new.join(old, on=keys, how="anti", maintain_order="left")])
    return both.group_by(keys, maintain_order=True).agg(pl.all().drop_nulls().last()).select(both.columns)


@dataclass
class Changes:
    """What an import will write, by path within the fleet. Nothing is touched until `commit`."""

    folder: Path
    config: FleetConfig
    pending: dict[Path, pl.DataFrame | str] = field(default_factory=dict)

    def stored(self, path: Path) -> pl.DataFrame | None:
        """One of the importer's own files, with times in seconds."""
        if not (self.folder / path).is_file():
            return None
        table = pl.read_parquet(self.folder / path)
        return table.with_columns(pl.selectors.datetime().dt.epoch("s"), pl.selectors.enum().cast(pl.String))

    def merge(self, path: Path, rows: pl.DataFrame) -> pl.DataFrame:
        old, rows = self.stored(path), rows.with_columns(pl.selectors.float().cast(pl.Float32))
        merged = upserted(old, rows)
        if old is None or not merged.equals(old):
            stamps = (
                clock.as_datetime(pl.col(name)).dt.cast_time_unit("ms") for name in TIMES if name in merged.columns
            )
            self.pending[path] = merged.with_columns(stamps)
        return merged

    def farms(self) -> pl.DataFrame:
        sheets = [s for file in table_files(self.folder, FARMS) for s in read_sheets(file, FARMS, self.config.encoding)]
        schema = {
            name: pl.String if name in ("farm", "region") else pl.Float64 for name in FARMS.required + FARMS.optional
        }
        return read_farms(sheets, self.config) if sheets else pl.DataFrame(schema=schema)

    def put_farms(self, given: pl.DataFrame) -> pl.DataFrame:
        """Add or update farms. A plain farms.csv is rewritten with all its columns; any other file is never touched."""
        known, present = self.farms(), table_files(self.folder, FARMS)
        given = with_known_names(given, known["farm"].to_list())
        merged = read_farms([frame_sheet(upserted(known, given), FARMS, "The farms")], self.config)
        changed = merged.join(known, on=merged.columns, how="anti", nulls_equal=True).select(
            c for c in merged.columns if merged[c].count()
        )
        if changed.is_empty():
            return merged
        plain = (
            present == [self.folder / "farms.csv"]
            and present[0].read_bytes().startswith(b"farm,")
            and self.config.encoding == "utf-8"
        )
        path = Path("farms.csv") if plain or not present else Path("farms", "imported.csv")
        own = (
            pl.read_csv(self.folder / path, infer_schema=False).drop_nulls("farm")
            if self.folder / path in present
            else None
        )
        if own is not None:
            own = own.with_columns(pl.col("farm").str.strip_chars().str.replace(r"^'([=+\-@])", "$1"))
        if theirs := set(changed["farm"]) & set(known["farm"]) - set([] if own is None else own["farm"]):
            raise InputError(
                f"The farms table has other values for {some(sorted(theirs))}. Edit {present[0]} to change them."
            )
        self.pending[path] = upserted(own, changed.cast(pl.String))
        return merged

    def put_rows(self, table: Table, schema: Schema, farms: pl.DataFrame, saved_at: int) -> pl.DataFrame:
        """Check the rows of one table and merge them. Gives them as they are stored."""
        zone, capacity = self.config.timezone or "UTC", farms["capacity_mw"].to_numpy()
        for name in table.variables:
            _, faults, remarks = screen(table, name, np.zeros(table.rows.height, np.int8), capacity)
            if faults:
                raise InputError(f"{faults[0].message} --unit converts, and --capacity sets a farm's capacity.")
            for remark in remarks:
                log.warning(f"{remark.detail} Models take such values as gaps.")
        if schema is MEASUREMENTS:
            refuse_stray_years(table, table.rows["time"].to_numpy(), zone)
        rows = distinct(table, zone)
        if "turbine" in rows.columns:
            if (old := self.stored(Path(TURBINES))) is not None:
                turbines.refuse_renamed(old, rows)
            every = self.merge(Path(TURBINES), rows).filter(pl.col("farm").is_in(rows["farm"].unique().implode()))
            rows = turbines.summed(every, dict(farms.select("farm", "capacity_mw").rows()))
        if schema is MEASUREMENTS:
            rows = self._beside_other_files(rows, farms["farm"].to_list(), saved_at)
        elif "time" not in rows.columns:
            read_table([frame_sheet(rows, schema, table.files[0])], schema, self.config, farms["farm"].to_list())
        self.merge(Path(schema.name, OWN_FILE), rows)
        return rows

    def _beside_other_files(self, rows: pl.DataFrame, names: list[str], saved_at: int) -> pl.DataFrame:
        """Follow the fleet's stamps. A reading that differs from one in the user's own files corrects it."""
        if self.config.stamps == "start":
            farm = per_distinct(rows["farm"], lambda texts: texts.rank("dense") - 1).to_numpy()
            rows = rows.with_columns(pl.col("time") - pl.Series(intervals(rows["time"].to_numpy(), farm, "end")))
        theirs = [file for file in table_files(self.folder, MEASUREMENTS) if file.name != OWN_FILE]
        sheets = [sheet for file in theirs for sheet in read_sheets(file, MEASUREMENTS, self.config.encoding)]
        if not sheets or "received_at" in rows.columns:
            return rows
        old = read_table(sheets, MEASUREMENTS, self.config, names).rows
        old = old.with_columns(
            farm=pl.Series(names).gather(old[FARM]), time=on_the_minute(old["time"].to_numpy())
        ).unique(["farm", "time"])
        shared = [name for name in rows.columns if name in old.columns and name not in _KEYS]
        both = rows.join(old, on=["farm", "time"], how="left", maintain_order="left", suffix="#")
        differs = pl.any_horizontal(
            (pl.col(name) - pl.col(f"{name}#")).abs() > 5e-7 * pl.col(name).abs() for name in shared
        )
        received = pl.when(differs).then(
            pl.max_horizontal(
                saved_at,
                pl.col("time") + self.config.measurement_delay + clock.DAY * (self.config.stamps == "start") + 1,
            )
        )
        rows = both.select(*rows.columns, received_at=received)
        return rows if rows["received_at"].count() else rows.drop("received_at")

    def put_keys(self, keys: dict[str, str]) -> None:
        """Add keys that fleet.toml lacks, leaving the rest of it as it is."""
        lines = [f'{key} = "{value}"\n' for key, value in keys.items() if key not in self.config.model_fields_set]
        path = config_path(self.folder)
        if lines:
            self.pending[Path(path.name)] = "".join(lines) + (
                path.read_text(encoding="utf-8-sig") if path.is_file() else ""
            )

    def commit(self) -> None:
        with files.staged_together(self.folder, list(self.pending)) as draft:
            for path, content in self.pending.items():
                if isinstance(content, str):
                    (draft / path).write_text(content, encoding="utf-8")
                else:
                    files.write_table(content, draft / path)


def with_known_names(rows: pl.DataFrame, known: list[str]) -> pl.DataFrame:
    """Farms under the spelling that the fleet has, or that comes first."""
    spelling = {name_key(name): name for name in known}
    return rows.with_columns(
        per_distinct(rows["farm"], lambda names: pl.Series([spelling.setdefault(name_key(n), n) for n in names]))
    )
