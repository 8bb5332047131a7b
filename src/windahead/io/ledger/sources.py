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


def find_sources(paths: list[Path]) -> list[InputFile]:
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
        if subfolders := [entry.name for entry in sorted(path.glob("*")) if entry.is_dir() and entry.name[0] != "."]:
            log.warning(f"{path}: the folders in it are not read: {some(subfolders)}. Name them to import them.")
        found += inside or [path]
    if not found:
        raise InputError("No file is given. Name at least one.")
    for path in found:
        cells.refuse_too_large(path)
    return [InputFile(path, files.digest(path)) for path in dict.fromkeys(found)]


def is_imported(source: InputFile, given: Options, standing: list[Part], draft: Draft) -> bool:
    """Whether this very file stands in the ledger, and the typed options say nothing new. It then need not be read."""
    typed = given.model_dump(exclude_unset=True, exclude={"confirm"})
    for part in current_parts(source, standing):
        used = {"table": part.table} | (part.recipes[0].options if part.recipes else {}) | part.typed
        is_listed = all(draft.farm(farm) in draft.farms["farm"] for farm in part.farms)
        if is_listed and all(used.get(name) == value for name, value in typed.items()):
            return True
    return False


def current_parts(source: InputFile, standing: list[Part]) -> list[Part]:
    """The standing parts of this very file, unless another version of it has been imported from its path since."""
    path = str(source.path.resolve())
    from_path = [part for part in standing if part.path == path]
    return list(takewhile(lambda part: part.digest == source.digest, reversed(from_path)))[::-1]


def read_sources(sources: list[InputFile], given: Options, draft: Draft) -> None:
    """Fill in each source's `exports` and `parsed`. What one file settles, like the order of dates, serves all."""
    digests = {source.digest for source in sources}
    standing = draft.ledger.standing()
    fleet = _destination(draft, leaving=[part for part in standing if part.digest in digests])
    recipes = draft.ledger.earlier_recipes + [recipe for part in standing for recipe in part.recipes]
    for source in sources:
        own = [recipe for part in current_parts(source, standing) for recipe in part.recipes]
        is_for_other_farm = given.farm and all(recipe.options.get("farm") != given.farm for recipe in own)
        known = recipes + own if is_for_other_farm or not own else own
        source.exports = _exports(source.path, given, known, fleet, draft.farms)
        source.parsed = list(map(parsing.parse, source.exports))

    settled = _settled_by_layout(sources)
    for source in sources:
        for index, export in enumerate(source.exports):
            learnt = settled.get(tuple(export.cells.headings), {})
            if export.questions.open and (
                more := {name: learnt[name] for name in learnt.keys() - given.model_fields_set}
            ):
                options = export.options.model_copy(update=more)
                source.exports[index] = replace(export, options=options, notices=[])
                source.parsed[index] = parsing.parse(source.exports[index])


def _settled_by_layout(sources: list[InputFile]) -> dict[tuple[str, ...], dict[str, Any]]:
    """The options that some file of each layout settled by itself."""
    settled: dict[tuple[str, ...], dict[str, Any]] = {}
    for source in sources:
        for export, parsed in zip(source.exports, source.parsed, strict=True):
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
    if (own := draft.own_readings) is not None and (step := step or facts.own_step(draft)):
        histories = {
            name_key(farm): History(first, step) for farm, first in own.group_by("farm").agg(pl.min("time")).rows()
        }
    for part in sorted((part for part in staying if part.table == MEASUREMENTS.name), key=lambda part: part.last or 0):
        for farm, interval in part.farms.items():
            key, first = name_key(draft.farm(farm)), part.first or 0
            histories[key] = History(min(histories[key].first, first) if key in histories else first, interval)
    turbines = {name_key(farm): names for farm, names in known_turbines(draft, staying).items()}
    return Destination(
        draft.config.model_copy(update={"step": step}), draft.farms["farm"].to_list(), turbines, histories
    )


def _exports(
    path: Path, given: Options, recipes: list[SavedOptions], fleet: Destination, farms: pl.DataFrame
) -> list[Export]:
    is_gridded = path.suffix.lower() in netcdf.SUFFIXES
    if is_gridded:
        tables = [netcdf.read_netcdf(path, farms)]
    else:
        so_far = given.over(recall.recall_by_name(recipes, path))
        locate = header.locate_undated if so_far.table in (FARMS.name, TURBINES.name) else header.locate
        how_to_encode = f"{typed('encoding', 'cp1252')}, or such as shift_jis, gbk or utf-16."
        tables = read_cells(path, locate, so_far.encoding, how_to_encode)
    exports = []
    for table in tables:
        recalled = recall.recall(recipes, table.headings, path, given, fleet)
        options = given.over(recalled.options | ({"table": WEATHER.name} if is_gridded else {}))
        if options.files and _cover_the_same_times(tables):
            options = options.model_copy(update={"sheets": options.files, "files": None})
        exports.append(Export(path, table, given, options, fleet, bool(recalled.options), recalled.called))
    return exports


def _cover_the_same_times(tables: list[Cells]) -> bool:
    """Whether a workbook's sheets begin alike, so that they are of different turbines or farms, and not of months."""
    beginnings = {
        tuple(filter(header.is_date, map(str, table.columns.row(0)))) for table in tables if table.columns.height
    }
    return len(tables) > 1 and len(beginnings) == 1
