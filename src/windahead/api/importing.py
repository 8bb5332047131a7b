"""Importing people's files into a fleet folder."""

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from windahead import clock, files
from windahead.errors import InputError, some, validated
from windahead.files import PathLike
from windahead.fleet.load import folder_config
from windahead.io import cells
from windahead.io.cells import Cells, read_cells
from windahead.io.exports import header, netcdf
from windahead.io.schema import FARMS, SCHEMAS
from windahead.io.sheets import per_distinct
from windahead.io.tables import FARM, FILE, Table, name_key
from windahead.sources import reshape
from windahead.sources.choices import SAVED, Choices, Memory, Questions, pairs
from windahead.sources.columns import Chooser
from windahead.sources.merge import Changes
from windahead.sources.reshape import Reading


@dataclass(frozen=True)
class Imported:
    """How each file was read, the rows as stored (times in seconds since 1970), and whether the fleet changed."""

    table: str
    readings: list[Reading]
    rows: pl.DataFrame
    changed: bool


def import_files(paths: PathLike | Sequence[PathLike], into: PathLike, **options: Any) -> Imported:
    """Read files, or folders of them, into the fleet folder `into`, which is made if need be.

    The options are those of `windahead import`, with underscores: `power="Active power", unit="kW", day_first=True`.
    They are saved with the fleet, and files of the same layout then need none.
    """
    given = validated(Choices, {key: value for key, value in options.items() if value not in (None, [])}, "import")
    asked = [Path(path).expanduser() for path in (paths if isinstance(paths, list | tuple) else [paths])]  # type: ignore[arg-type]
    folder = files.output_path(into, folder=True)
    with files.locked(folder):
        changes, memory, questions = Changes(folder, folder_config(folder)), Memory(folder), Questions()
        farms, readings, used = changes.farms(), list[Reading](), list[Choices]()
        found = _expanded(asked)
        for path in found:
            for grid in _cells(path, given, memory, farms):
                choices = given.over(memory.recall(grid.headings, path, given) | _implied(path))
                plan = Chooser(grid, choices, farms["farm"].to_list(), questions).choose()
                if choices.table == "weather" and not (
                    "issued_at" in plan.single or choices.known_ahead or changes.config.weather_known_ahead
                ):
                    why = (
                        f"{grid.name} has no issue times. Give --column issued_at=COLUMN, or how far ahead "
                        "it was known."
                    )
                    questions.ask(
                        "--known-ahead DURATION",
                        why + " A record of what happened would make any backtest look wonderful.",
                    )
                if reading := reshape.read(grid, plan, choices, changes.config, path, questions):
                    readings.append(reading)
                    memory.keep(grid.headings, path, choices)
                used.append(choices)
        if len({choices.table for choices in used}) > 1:
            raise InputError("These files are for different tables. Import one table at a time.")
        described = _described_farms(readings, used, farms, questions)
        questions.settle(
            [
                "windahead import",
                *(shlex.quote(str(path)) for path in asked),
                "--into",
                shlex.quote(str(into)),
                *given.as_options(),
            ]
        )
        rows = _stage(changes, readings, used[0], described, max(int(path.stat().st_mtime) for path in found))
        changed, remembered = bool(changes.pending), json.dumps(memory.entries, indent=1, ensure_ascii=False) + "\n"
        if memory.entries != Memory(folder).entries:
            changes.pending[Path(SAVED)] = remembered
        changes.commit()
    return Imported(used[0].table, readings, rows, changed)


def _expanded(paths: list[Path]) -> list[Path]:
    found = []
    for path in paths:
        inside = (file for file in sorted(path.glob("*")) if file.suffix.lower() in cells.SUFFIXES + netcdf.SUFFIXES)
        if not (
            more := [path] if path.is_file() else [file for file in inside if not file.name.startswith((".", "~$"))]
        ):
            raise InputError(f"{path} is not a file, or a folder with tables in it. Check the name.")
        found += more
    if not found:
        raise InputError("No file is given. Name at least one.")
    return found


def _implied(path: Path) -> dict[str, str]:
    return {"table": "weather"} if path.suffix.lower() in netcdf.SUFFIXES else {}


def _cells(path: Path, given: Choices, memory: Memory, farms: pl.DataFrame) -> list[Cells]:
    if path.suffix.lower() in netcdf.SUFFIXES:
        return [netcdf.read_netcdf(path, farms)]
    locate = header.locate_undated if given.table == "farms" else header.locate
    for encoding in [] if "encoding" in given.model_fields_set else dict.fromkeys(memory.encodings):
        with suppress(InputError):
            found = read_cells(path, locate, encoding, "")
            if memory.recall(found[0].headings, path, given).get("encoding") == encoding:
                return found
    return read_cells(path, locate, given.encoding, "--encoding cp1252, or such as shift_jis, gbk or utf-16.")


def _described_farms(
    readings: list[Reading], used: list[Choices], farms: pl.DataFrame, questions: Questions
) -> pl.DataFrame:
    """The farms that this import is about, with what the options say of them. A new one needs its capacity."""
    choices = used[0]
    if choices.table == "farms":
        return pl.concat([reading.rows for reading in readings] or [farms], how="diagonal_relaxed").select(
            pl.selectors.by_name(*FARMS.required, *FARMS.optional, require_all=False)
        )
    names = [name for reading in readings for name in reading.rows["farm"].unique(maintain_order=True)]
    names = list({name_key(name): name for name in reversed(names or [c.farm for c in used if c.farm])}.values())[::-1]
    capacity = {name_key(name): mw for name, mw in pairs(choices.capacity).items()}
    if len(names) > 1 and ("" in capacity or choices.latitude is not None):
        raise InputError(
            f"There are {len(names)} farms here. Give --capacity NAME=MW for each, or import a table with "
            "--table farms."
        )
    try:
        told = [capacity.get(name_key(name), capacity.get("")) for name in names]
        mw = [None if text is None else float(text.lower().removesuffix("mw")) for text in told]
    except ValueError:
        raise InputError(f"--capacity: {some(capacity.values())} is not a number of MW. Write it like 12.5.") from None
    known = set(map(name_key, farms["farm"]))
    new = [name for name, value in zip(names, mw, strict=True) if value is None and name_key(name) not in known]
    if new or not (names or known or capacity):
        option = (
            "--capacity MW"
            if len(names) < 2
            else " ".join(f"--capacity {shlex.quote(f'{name}=MW')}" for name in new[:10])
        )
        questions.ask(
            option,
            f"the installed capacity of {some(new) or 'the farm'}; or first import a table of farms with "
            "--table farms.",
        )
    schema = {"farm": pl.String} | dict.fromkeys(["capacity_mw", "latitude", "longitude"], pl.Float64)
    return pl.DataFrame(
        [(name, value, choices.latitude, choices.longitude) for name, value in zip(names, mw, strict=True)],
        schema,
        orient="row",
    )


def _stage(
    changes: Changes, readings: list[Reading], choices: Choices, described: pl.DataFrame, saved_at: int
) -> pl.DataFrame:
    keys = (
        {"timezone": choices.timezone}
        if choices.table == "measurements"
        else {"weather_known_ahead": choices.known_ahead}
    )
    if choices.known_ahead and changes.config.weather_known_ahead not in (
        None,
        clock.seconds(choices.known_ahead, "--known-ahead"),
    ):
        raise InputError(
            "--known-ahead differs from weather_known_ahead in fleet.toml. Change it there, or leave the option out."
        )
    changes.put_keys({key: value for key, value in keys.items() if value})
    changes.config = changes.config.model_copy(update={"timezone": changes.config.timezone or choices.timezone})
    farms = changes.put_farms(described)
    if choices.table == "farms":
        return farms
    parts = [reading.rows.with_columns(pl.lit(number, pl.Int32).alias(FILE)) for number, reading in enumerate(readings)]
    rows, names = pl.concat(parts, how="diagonal_relaxed"), farms["farm"]
    positions = {name_key(name): index for index, name in enumerate(names)}
    index = per_distinct(
        rows["farm"], lambda texts: pl.Series([positions[name_key(text)] for text in texts], dtype=pl.Int32)
    )
    table = Table(
        [reading.name for reading in readings], rows.with_columns(index.alias(FARM), farm=names.gather(index))
    )
    return changes.put_rows(table, next(schema for schema in SCHEMAS if schema.name == choices.table), farms, saved_at)
