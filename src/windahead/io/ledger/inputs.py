"""The files of one import, each read with the options that were typed or are recalled."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from windahead import clock, files
from windahead.errors import InputError, some, typed
from windahead.io import cells
from windahead.io.cells import Cells, read_cells
from windahead.io.exports import header, netcdf, parsing
from windahead.io.exports.export import Destination, Export, History
from windahead.io.exports.options import Options
from windahead.io.exports.parsing import ParsedTable
from windahead.io.ledger import facts, recall
from windahead.io.ledger.draft import Draft
from windahead.io.ledger.entries import Part, SavedOptions
from windahead.io.ledger.turbines import known_turbines
from windahead.io.places import file_error
from windahead.io.schema import FARMS, MEASUREMENTS, TURBINES, WEATHER
from windahead.io.tables import name_key
from windahead.progress import log


@dataclass
class InputFile:
    """A file, with an export for each of its tables. What is `parsed` of one is None while it has open questions."""

    path: Path
    digest: str
    exports: list[Export] = field(default_factory=list)
    parsed: list[ParsedTable | None] = field(default_factory=list)


def find_inputs(paths: list[Path]) -> list[InputFile]:
    found = []
    for path in paths:
        inside = [
            file
            for file in sorted(path.glob("*"))
            if file.suffix.lower() in cells.SUFFIXES + netcdf.SUFFIXES
            and not file.name.startswith((".", "~$"))
            and file.is_file()
        ]
        if not path.is_file() and not inside:
            raise file_error(path, "is not a file, or a folder with tables right in it. Check the name.")
        subfolders = [entry.name for entry in sorted(path.glob("*")) if entry.is_dir() and entry.name[0] != "."]
        if subfolders:
            log.warning(f"{path}: the folders in it are not read: {some(subfolders)}. Name them to import them.")
        found += inside or [path]
    if not found:
        raise InputError("No file is given. Name at least one.")
    for path in found:
        cells.refuse_too_large(path)
    return [InputFile(path, files.digest(path)) for path in dict.fromkeys(found)]


def is_imported(file: InputFile, given: Options, standing: list[Part], draft: Draft) -> bool:
    """Whether this very file stands in the ledger, and the typed options say nothing new. It then need not be read."""
    told = given.model_dump(exclude_unset=True, exclude={"confirm"})
    for part in current_parts(file, standing):
        used = {"table": part.table} | part.read_with | part.typed
        is_listed = all(draft.farm(farm) in draft.farms["farm"] for farm in part.farms)
        if is_listed and all(used.get(name) == value for name, value in told.items()):
            return True
    return False


def current_parts(file: InputFile, standing: list[Part]) -> list[Part]:
    """The standing parts of this very file, unless another version of it has been imported from its path since."""
    path = str(file.path.resolve())
    from_path = [part for part in standing if part.path == path]
    newest_first = list(takewhile(lambda part: part.digest == file.digest, reversed(from_path)))
    return newest_first[::-1]


def read_inputs(inputs: list[InputFile], given: Options, draft: Draft) -> None:
    """Fill in each file's `exports` and `parsed`. What one file settles, like the order of dates, serves all."""
    digests = {file.digest for file in inputs}
    standing = draft.ledger.standing()
    fleet = _destination(draft, leaving=[part for part in standing if part.digest in digests])
    saved_options = draft.ledger.format_1_options + [saved for part in standing for saved in part.saved_options]
    for file in inputs:
        own = [saved for part in current_parts(file, standing) for saved in part.saved_options]
        is_for_other_farm = given.farm and all(saved.options.get("farm") != given.farm for saved in own)
        known = saved_options + own if is_for_other_farm or not own else own
        file.exports = _exports(file.path, given, known, fleet, draft.farms)
        file.parsed = list(map(parsing.parse, file.exports))
    _answer_from_other_files(inputs, given)


def _answer_from_other_files(inputs: list[InputFile], given: Options) -> None:
    """Parse each export that has questions again, with what others of its layout have settled."""
    settled = _settled_by_layout(inputs)
    for file in inputs:
        for index, export in enumerate(file.exports):
            learnt = settled.get(tuple(export.cells.headings), {})
            more = {name: learnt[name] for name in learnt.keys() - given.model_fields_set}
            if export.questions.open and more:
                options = export.options.model_copy(update=more)
                file.exports[index] = replace(export, options=options, notices=[])
                file.parsed[index] = parsing.parse(file.exports[index])


def _settled_by_layout(inputs: list[InputFile]) -> dict[tuple[str, ...], dict[str, Any]]:
    """The options that some file of each layout settled by itself."""
    settled: dict[tuple[str, ...], dict[str, Any]] = {}
    for file in inputs:
        for export, parsed in zip(file.exports, file.parsed, strict=True):
            options = settled.setdefault(tuple(export.cells.headings), {})
            options |= export.learnt
            if parsed and len(parsed.steps) == 1:
                options["interval"] = clock.spell(parsed.steps[0])
    return settled


def _destination(draft: Draft, leaving: list[Part]) -> Destination:
    """The fleet as it would be without earlier imports of these files, which may have been wrong."""
    gone = {part.id for part in leaving}
    staying = [part for part in draft.ledger.standing() if part.id not in gone]
    step = None if facts.is_step_open(draft, leaving) else draft.config.step or draft.ledger.step
    histories = {}
    own = draft.own_readings
    step = step or facts.own_step(draft)
    if own is not None and step:
        firsts = own.group_by("farm").agg(pl.min("time"))
        histories = {name_key(farm): History(first, step) for farm, first in firsts.rows()}
    measurements = [part for part in staying if part.table == MEASUREMENTS.name]
    for part in sorted(measurements, key=lambda part: part.last or 0):
        for farm, interval in part.farms.items():
            key = name_key(draft.farm(farm))
            first = part.first or 0
            if key in histories:
                first = min(first, histories[key].first)
            histories[key] = History(first, interval)
    turbines = {name_key(farm): names for farm, names in known_turbines(draft, staying).items()}
    config = draft.config.model_copy(update={"step": step})
    return Destination(config, draft.farms["farm"].to_list(), turbines, histories)


def _exports(
    path: Path, given: Options, saved_options: list[SavedOptions], fleet: Destination, farms: pl.DataFrame
) -> list[Export]:
    is_gridded = path.suffix.lower() in netcdf.SUFFIXES
    if is_gridded:
        tables = [netcdf.read_netcdf(path, farms)]
    else:
        so_far = given.over(recall.recall_by_name(saved_options, path))
        locate = header.locate_undated if so_far.table in (FARMS.name, TURBINES.name) else header.locate
        how_to_encode = f"{typed('encoding', 'cp1252')}, or such as shift_jis, gbk or utf-16."
        tables = read_cells(path, locate, so_far.encoding, how_to_encode)
    exports = []
    for table in tables:
        recalled = recall.recall(saved_options, table.headings, path, given, fleet)
        options = given.over(recalled.options | ({"table": WEATHER.name} if is_gridded else {}))
        if options.files and _cover_the_same_times(tables):
            options = options.model_copy(update={"sheets": options.files, "files": None})
        is_known = bool(recalled.options)
        export = Export(path, table, given, options, fleet, has_known_layout=is_known, called_before=recalled.called)
        exports.append(export)
    return exports


def _cover_the_same_times(tables: list[Cells]) -> bool:
    """Whether a workbook's sheets begin alike, so that they are of different turbines or farms, and not of months."""
    beginnings = set()
    for table in tables:
        if table.columns.height:
            first_row = map(str, table.columns.row(0))
            beginnings.add(tuple(filter(header.is_date, first_row)))
    return len(tables) > 1 and len(beginnings) == 1
