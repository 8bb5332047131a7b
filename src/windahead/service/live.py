"""A fleet folder held in memory, and kept in step with its files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from windahead import clock
from windahead.errors import InputError
from windahead.fleet import load
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.grid import step_of
from windahead.fleet.weather_screen.screening import evidence_for
from windahead.fleet.weather_screen.set_aside import merged
from windahead.io.folder import folder_config, table_files
from windahead.io.ledger.journal import is_half_done
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, WEATHER, Schema
from windahead.io.sheets import read_sheets
from windahead.io.steps import refuse_stray_years
from windahead.io.tables import Table, one_row_each, read_farms, read_table
from windahead.progress import log
from windahead.service.held_rows import HeldRows
from windahead.service.marks import FeedFile, FileMark, basis_marks, feed_files

_PROBLEMS_QUOTED = 3  # in the error for a folder without a readable reading


class LiveFleet:
    """`fleet` holds the last `span` seconds, and each farm's last reading before those, so memory stays flat.

    One bad export must not stop the forecasts. So a file that cannot be read is left out, and of files that disagree
    the later wins.

    Attributes:
        problems: A sentence on each such case, by the file's path or the kind of case.
        marks: The files of measurements, weather and outages, as they were when they were read.
        has_unsettled: Whether the last refresh passed over a file that may still be being written.
    """

    def __init__(self, folder: Path, span: int = END_OF_TIME):
        self.folder = folder
        self.span = span
        self.problems: dict[str, str] = {}
        self.marks: dict[Path, FileMark] = {}
        self.has_unsettled = False
        load.bring_up_to_date(folder, migrate=True)
        self._basis = basis_marks(folder)
        self.config = folder_config(folder)
        self.farms = self._read_farms()
        self.rows = HeldRows(self.config.weather_known_ahead or 0)
        self._take_in(feed_files(folder), gone=set())

    def _read_farms(self) -> pl.DataFrame:
        sheets = []
        for file in table_files(self.folder, FARMS):
            sheets += read_sheets(file, FARMS, self.config.encoding)
        if not sheets:
            raise load.no_table(self.folder, FARMS)
        return one_row_each(read_farms(sheets, self.config))

    @property
    def names(self) -> list[str]:
        return self.farms["farm"].to_list()

    def take_changed_since(self) -> int:
        """The earliest instant whose knowledge has changed since the last call."""
        since = self.rows.changed_since
        self.rows.changed_since = END_OF_TIME
        return since

    def refreshed(self, only_settled: bool) -> "LiveFleet":
        """Itself with any new, changed or removed files taken in; or, if its farms or settings changed, a new one."""
        self.has_unsettled = False
        if is_half_done(self.folder):
            load.bring_up_to_date(self.folder)

        basis = basis_marks(self.folder)
        new_marks = set(basis.values()) - set(self._basis.values())
        if basis != self._basis and all(self._may_read(mark, only_settled) for mark in new_marks):
            self._basis = basis
            try:
                return LiveFleet(self.folder, self.span)
            except InputError as error:
                self._report("farms", f"The farms and settings stay as they were. {error}")

        listed = feed_files(self.folder)
        changed = [file for file in listed if file.mark != self.marks.get(file.path)]
        readable = [file for file in changed if self._may_read(file.mark, only_settled)]
        gone = self.marks.keys() - {file.path for file in listed}
        if readable or gone:
            self._take_in(readable, gone)
        return self

    def _may_read(self, mark: FileMark, only_settled: bool) -> bool:
        if only_settled and not mark.is_settled():
            self.has_unsettled = True
            return False
        return True

    def _take_in(self, changed: list[FeedFile], gone: set[Path]) -> None:
        outdated = gone | {file.path for file in changed}
        for path in outdated:
            self.marks.pop(path, None)
            self._clear(str(path))
        self.rows.exchange(outdated, self._read(changed))
        self.rebuild()

    def _read(self, files: list[FeedFile]) -> Iterator[tuple[FeedFile, Table]]:
        """The oldest file first, so that the later wins."""
        for file in sorted(files, key=lambda file: file.mark):
            self.marks[file.path] = file.mark
            try:
                table = self._table_in(file)
            except (InputError, OSError) as error:
                self._leave_out(file.path, error)
            else:
                yield file, table

    def _table_in(self, file: FeedFile) -> Table:
        sheets = read_sheets(file.path, file.schema, self.config.encoding)
        return read_table(sheets, file.schema, self.config, self.names)

    def _report(self, key: str, problem: str) -> None:
        if self.problems.get(key) != problem:
            log.warning(problem)
        self.problems = self.problems | {key: problem}  # a new dict, since other threads read it

    def _clear(self, key: str) -> None:
        if key in self.problems:
            self.problems = {other: text for other, text in self.problems.items() if other != key}

    def _leave_out(self, path: Path, error: Exception) -> None:
        self._report(str(path), f"A file is left out until it is corrected. {error}")

    def rebuild(self) -> None:
        """Drop what has grown old, and index the rest anew. Files whose rows do not fit the fleet are left out."""
        while True:
            try:
                self.fleet = self._assembled()
                return
            except InputError as error:
                if self.rows.table(MEASUREMENTS) is None and self.problems:
                    causes = list(self.problems.values())[:_PROBLEMS_QUOTED]
                    raise InputError(" ".join(["No readings can be read.", *causes])) from None
                path = self.rows.file_at_fault(error)
                if path is None or str(path) in self.problems:  # then leaving out a file would not help
                    raise
                self._leave_out(path, error)
                self.rows.drop(path)

    def _assembled(self) -> Fleet:
        readings = self.rows.table(MEASUREMENTS)
        if readings is None:
            raise load.no_table(self.folder, MEASUREMENTS)
        times = readings.rows["time"].to_numpy()
        refuse_stray_years(readings, times, self.config.timezone or "UTC")
        if self.config.step is None:  # told once, from all the history, so that no later feed can change it
            self.config = self.config.model_copy(update={"step": step_of(readings, self.config)})

        newest = min(int(times.max()), clock.now())
        all_frames = self.rows.frames
        self.rows.drop_before(newest - self.span - self.config.measurement_delay)
        name = self.folder.resolve().name
        try:
            fleet = load.assemble(name, self.farms, self.rows.table, self.config, load.Troubles("later wins"))
            fleet.check(END_OF_TIME)
        except InputError:
            self.rows.frames = all_frames  # the file at fault may be the one that made the rest look old
            raise
        self._report_clash(fleet)
        return fleet

    def _report_clash(self, fleet: Fleet) -> None:
        clashes = [remark.detail for remark in fleet.remarks if remark.kind == "clash"]
        if clashes:
            self._report("clash", f"Files disagree, so the later is used. {clashes[0]}")
        else:
            self._clear("clash")

    def extended(self, schema: Schema, table: Table) -> Fleet:
        """The fleet with more rows, which are on its grid. Rows that disagree among themselves are refused."""
        fleet = self.fleet
        troubles = load.Troubles()
        if schema is MEASUREMENTS:
            new = load.measurement_timeline(table.moved(fleet.stamp_to_end), self.farms, self.config, troubles)
            return fleet.with_readings(new)
        if schema is WEATHER:
            weather = dict(fleet.weather)
            earlier = evidence_for(table, self.rows.table(WEATHER), fleet.bad_weather)
            for source, new in load.weather_timelines(table, self.farms, self.config, troubles, earlier).items():
                weather[source] = weather[source].joined(new) if source in weather else new
            bad_weather = merged([*fleet.bad_weather, *troubles.bad_weather])
            return replace(fleet, weather=dict(sorted(weather.items())), bad_weather=tuple(bad_weather))
        held = self.rows.frames.get(OUTAGES, table.rows.clear())
        rows = pl.concat([held, table.rows], how="diagonal_relaxed")
        return replace(fleet, outages=fleet.outages.from_table(Table([], rows), fleet.capacity))

    def adopt(self, schema: Schema, table: Table, path: Path, fleet: Fleet) -> None:
        """Take in rows that have just been added to `path`, and the fleet that `extended` made of them."""
        self.rows.append(schema, table.rows, path, is_new_file=path not in self.marks)
        self.marks[path] = FileMark.of(path)
        self.fleet = fleet
        if any(remark.kind == "other step" for remark in fleet.remarks):  # such readings are spread over the grid
            self.rebuild()
