"""A fleet folder held in memory, and kept in step with its files."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet import load
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.grid import step_of
from windahead.io.folder import config_path, folder_config, table_files
from windahead.io.ledger.journal import is_half_done
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, WEATHER, Schema
from windahead.io.sheets import read_sheets
from windahead.io.steps import on_the_minute, refuse_stray_years
from windahead.io.tables import FARM, FILE, Table, read_farms, read_table
from windahead.progress import log

FEEDS = (MEASUREMENTS, WEATHER, OUTAGES)
_SETTLED_AFTER = 1.0  # seconds without a change, after which a file is taken to be complete
Mark = tuple[int, int]  # when a file last changed, in nanoseconds, and its size


def _mark(path: Path) -> Mark:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


class LiveFleet:
    """`fleet` holds the last `span` seconds, and each farm's last reading before those, so memory stays flat.

    A file that cannot be read is left out and listed in `problems`, and of files that disagree the later wins, since
    one bad export must not stop the forecasts. `changed_since` is the earliest instant whose knowledge has changed.
    """

    def __init__(self, folder: Path, span: int = END_OF_TIME):
        self.folder, self.span = folder, span
        self.problems: dict[str, str] = {}
        self.changed_since = END_OF_TIME
        self.rows: dict[Schema, pl.DataFrame] = {}
        self._marks: dict[Path, Mark] = {}
        self._sheets: list[tuple[Path, str]] = []  # the file and the name behind each value of FILE
        load.bring_up_to_date(folder, migrate=True)
        self._basis = self._basis_marks()
        self.config = folder_config(folder)
        sheets = [s for f in table_files(folder, FARMS) for s in read_sheets(f, FARMS, self.config.encoding)]
        if not sheets:
            raise load.no_table(folder, FARMS)
        self.farms = read_farms(sheets, self.config)
        self._take_up(self._listed(), set())

    def _basis_marks(self) -> dict[Path, Mark]:
        paths = [*table_files(self.folder, FARMS), config_path(self.folder)]
        return {path: _mark(path) for path in paths if path.exists()}

    def _listed(self) -> dict[Path, tuple[Schema, Mark]]:
        found = {}
        for schema in FEEDS:
            for path in table_files(self.folder, schema):
                with suppress(FileNotFoundError):
                    found[path] = schema, _mark(path)
        return found

    def refreshed(self, only_settled: bool) -> "LiveFleet":
        """Itself with any new, changed or removed files taken in; or, if its farms or settings changed, a new one."""

        def settled(mark: Mark) -> bool:
            return not only_settled or abs(time.time() - mark[0] / 1e9) > _SETTLED_AFTER

        if is_half_done(self.folder):
            load.bring_up_to_date(self.folder)
        basis = self._basis_marks()
        if basis != self._basis and all(map(settled, set(basis.values()) - set(self._basis.values()))):
            self._basis = basis
            try:
                return LiveFleet(self.folder, self.span)
            except InputError as error:
                self._report("farms", f"The farms and settings stay as they were. {error}")
        listed = self._listed()
        new = {path: entry for path, entry in listed.items() if entry[1] != self._marks.get(path) and settled(entry[1])}
        if (gone := self._marks.keys() - listed.keys()) or new:
            self._take_up(new, gone)
        return self

    def _take_up(self, new: dict[Path, tuple[Schema, Mark]], gone: set[Path]) -> None:
        parts = {schema: [rows] for schema, rows in self._without(gone | set(new)).items()}
        for path in gone | set(new):
            self._marks.pop(path, None)
            self._clear(str(path))
        for path, (schema, mark) in sorted(new.items(), key=lambda item: item[1][1]):
            self._marks[path] = mark
            try:
                table = read_table(read_sheets(path, schema, self.config.encoding), schema, self.config, self.names)
            except (InputError, OSError) as error:
                self._leave_out(path, error)
            else:
                parts.setdefault(schema, []).append(self._numbered(table, schema, path))
        self.rows = {schema: pl.concat(frames, how="diagonal_relaxed") for schema, frames in parts.items()}
        del parts
        self.rebuild()

    @property
    def names(self) -> list[str]:
        return self.farms["farm"].to_list()

    def _numbered(self, table: Table, schema: Schema, path: Path) -> pl.DataFrame:
        """The rows, with FILE counted over the whole folder."""
        rows = table.rows.with_columns(pl.col(FILE) + len(self._sheets))
        self._sheets += [(path, name) for name in table.files]
        self._touch(rows)
        return rows.with_columns(time=on_the_minute(rows["time"].to_numpy())) if schema is MEASUREMENTS else rows

    def _touch(self, rows: pl.DataFrame) -> None:
        """Note a time before which none of these rows can have arrived."""
        times = pl.coalesce("^announced_at$", "^received_at$", "^issued_at$", "^time$")
        early = 0 if "power_mw" in rows.columns else self.config.weather_known_ahead or 0
        if rows.height:
            self.changed_since = min(self.changed_since, rows.select(times.min()).item() - early)

    def _without(self, paths: set[Path]) -> dict[Schema, pl.DataFrame]:
        theirs = pl.col(FILE).is_in([number for number, (path, _) in enumerate(self._sheets) if path in paths])
        for rows in self.rows.values():
            self._touch(rows.filter(theirs))
        return {schema: rows.filter(~theirs) for schema, rows in self.rows.items()}

    def table(self, schema: Schema) -> Table | None:
        rows = self.rows.get(schema)
        return None if rows is None or rows.is_empty() else Table([name for _, name in self._sheets], rows)

    def _report(self, key: str, problem: str) -> None:
        if self.problems.get(key) != problem:
            log.warning(problem)
        self.problems = self.problems | {key: problem}

    def _clear(self, key: str) -> None:
        if key in self.problems:
            self.problems = {other: text for other, text in self.problems.items() if other != key}

    def _leave_out(self, path: Path, error: Exception) -> None:
        self._report(str(path), f"A file is left out until it is corrected. {error}")

    def rebuild(self) -> None:
        """Drop what has grown old, and index the rest anew."""
        while True:
            try:
                self.fleet = self._assembled()
                return
            except InputError as error:
                culprits = {path for path, name in self._sheets if str(error).startswith((f"{name},", f"{name} "))}
                culprits -= set(map(Path, self.problems))
                if self.table(MEASUREMENTS) is None and self.problems:
                    raise InputError(
                        " ".join(["No readings can be read.", *list(self.problems.values())[:3]])
                    ) from None
                if not culprits:
                    raise
                self._leave_out(min(culprits), error)
                self.rows = self._without({min(culprits)})

    def _assembled(self) -> Fleet:
        if (readings := self.table(MEASUREMENTS)) is None:
            raise load.no_table(self.folder, MEASUREMENTS)
        refuse_stray_years(readings, times := readings.rows["time"].to_numpy(), self.config.timezone or "UTC")
        start, troubles = (
            min(int(times.max()), clock.now()) - self.span - self.config.measurement_delay,
            load.Troubles("later wins"),
        )
        if self.config.step is None:  # told once, from all the history, so that no later feed can change it
            self.config = self.config.model_copy(update={"step": step_of(readings, self.config)})
        recent = {schema: _recent(rows, schema, start) for schema, rows in self.rows.items()}
        whole, self.rows = self.rows, recent
        try:
            fleet = load.assemble(self.folder.resolve().name, self.farms, self.table, self.config, troubles)
            fleet.check(END_OF_TIME)
        except InputError:
            self.rows = whole
            raise
        if clash := next((remark.detail for remark in fleet.remarks if remark.kind == "clash"), None):
            self._report("clash", f"Files disagree, so the later is used. {clash}")
        else:
            self._clear("clash")
        return fleet

    def extended(self, schema: Schema, table: Table) -> Fleet:
        """The fleet with more rows, which are on its grid. Rows that disagree among themselves are refused."""
        fleet, troubles = self.fleet, load.Troubles()
        if schema is MEASUREMENTS:
            new = load.measurement_timeline(table.moved(fleet.stamp_to_end), self.farms, self.config, troubles)
            return replace(fleet, measurements=fleet.measurements.joined(new))
        if schema is WEATHER:
            weather = dict(fleet.weather)
            for source, new in load.weather_timelines(table, self.farms, self.config, troubles).items():
                weather[source] = weather[source].joined(new) if source in weather else new
            return replace(fleet, weather=dict(sorted(weather.items())))
        rows = pl.concat([self.rows.get(OUTAGES, table.rows.clear()), table.rows], how="diagonal_relaxed")
        return replace(fleet, outages=fleet.outages.from_table(Table([], rows), fleet.capacity))

    def adopt(self, schema: Schema, table: Table, path: Path, fleet: Fleet) -> None:
        """Take in rows that have just been added to `path`, and the fleet that `extended` made of them."""
        known = path in self._marks and self._sheets.index((path, str(path))) + 1
        if known:
            rows = table.rows.with_columns(pl.lit(known - 1, pl.Int32).alias(FILE))
            self._touch(rows)
        else:
            rows = self._numbered(Table([str(path)], table.rows), schema, path)
        self.rows[schema] = pl.concat(
            [self.rows.get(schema, rows.clear()), rows], how="diagonal_relaxed", rechunk=False
        )
        self._marks[path], self.fleet = _mark(path), fleet
        if any(remark.kind == "other step" for remark in fleet.remarks):  # such readings are spread over the grid
            self.rebuild()


def _recent(rows: pl.DataFrame, schema: Schema, start: int) -> pl.DataFrame:
    if schema is OUTAGES:
        return rows
    old = pl.col("time") < start
    if schema is WEATHER or not rows.select(old.any()).item():
        return rows.filter(~old).rechunk()
    last = np.full(rows.select(pl.col(FARM).max()).item() + 1, -1)
    found = rows.filter(old, pl.col("power_mw").is_not_null()).group_by(FARM).agg(pl.col("time").max())
    last[found[FARM]] = found["time"]
    return rows.filter(~old | (pl.col("time") == pl.lit(pl.Series(last)).gather(FARM))).rechunk()
