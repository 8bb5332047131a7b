"""A foreign file's cells as a long table, with our names, our units and UTC."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from windahead import clock
from windahead.errors import InputError, Unsettled, some
from windahead.fleet.grid import intervals, on_the_minute
from windahead.io import units
from windahead.io.cells import Cells
from windahead.io.config import FleetConfig
from windahead.io.numbers import read_flag, read_numbers
from windahead.io.schema import TIMES
from windahead.io.sheets import ROW, Sheet, per_distinct, tidied
from windahead.io.stamps import read_times
from windahead.io.tables import as_text
from windahead.sources.choices import Choices, Questions, plain_name
from windahead.sources.columns import Plan

_RANGE = r"^(.*\d[ab]?:\d\d(?::\d\d)?\S*?)(?: ?[-\u2013~] ?\d\d?:\d\d(?::\d\d)?$|(?: [-\u2013~] | to |/).*\d:\d\d.*)"
_ASKED_AS = {"timezone": "--timezone ZONE", "day_first": "--day-first|--month-first", "decimal": "--decimal .|,"}


@dataclass(frozen=True)
class Reading:
    """One file's rows, and how they were read."""

    name: str
    rows: pl.DataFrame
    columns: dict[str, str]
    unread: list[str]
    zone: str
    stamps: str | None
    steps: list[int] = field(default_factory=list)


def read(
    cells: Cells, plan: Plan, choices: Choices, fleet: FleetConfig, path: Path, questions: Questions
) -> Reading | None:
    """None if questions are open. Times are looked at even then, so that theirs are asked at once."""
    sheet = _chosen(cells, plan)
    as_ours = [cells.headings[k].lower() for k in plan.time] == ["time"] and "farm" in plan.single
    in_utc = any(
        re.search(r"\b(utc|gmt)\b(?! ?[-+]\d)", cells.headings[k].lower().replace("_", " ")) for k in plan.time
    )
    zone = choices.timezone or ("UTC" if in_utc else fleet.timezone if as_ours or not plan.time else None)
    config = FleetConfig.model_construct(timezone=zone, day_first=choices.day_first, decimal=choices.decimal)
    if not plan.time and "time" in plan.schema.required:
        return None
    sheet = _numbers(sheet, cells, plan, config, questions)
    sheet, stamps = _long(sheet, cells, plan, choices, path)
    stamps = (
        stamps
        or choices.stamps
        or plan.stamps
        or _stamps_by_heading(cells, plan)
        or (fleet.stamps if as_ours else None)
    )
    if plan.schema.name == "measurements" and not stamps:
        questions.ask("--stamps start|end", "whether a time marks the start or the end of its interval.")
    sheet = _times(sheet, config, plan.schema.name == "measurements" and stamps == "end", questions)
    if questions.open:
        return None
    rows, steps = _converted(sheet, plan, stamps)
    used = {name: [index] for name, index in plan.single.items()} | plan.values
    labels = {
        name: some(f"'{cells.headings[k] or k + 1}'" for k in columns)
        for name, columns in ({"time": plan.time} | used).items()
        if columns
    }
    labels |= {
        name: f"{labels[name]} in {'/'.join(sorted(set(map(str, found))))}"
        for name, found in plan.units.items()
        if found[0]
    }
    taken = {*plan.time, *plan.filters, *(k for columns in used.values() for k in columns)}
    unread = [heading for k, heading in enumerate(cells.headings) if k not in taken and heading]
    return Reading(cells.name, rows, labels, unread, zone or "as each time says", stamps if steps else None, steps)


def _label(cells: Cells, index: int) -> str:
    """The name under which errors speak of a column."""
    heading = cells.headings[index]
    return (
        f"'{heading}'" if heading and cells.headings.count(heading) == 1 and not heading.isdecimal() else f"{index + 1}"
    )


def _chosen(cells: Cells, plan: Plan) -> Sheet:
    names = [k for name, k in plan.single.items() if name not in TIMES] + list(plan.filters)
    used = dict.fromkeys(
        [*plan.time, *plan.single.values(), *plan.filters, *(k for columns in plan.values.values() for k in columns)]
    )
    lead = next(iter(used), 0)
    columns = {_label(cells, k): cells.columns[:, k] for k in used or [0]}
    sheet = tidied(cells.name, columns, cells.first_row, [_label(cells, k) for k in names], cells.headings[lead])
    for index, value in plan.filters.items():
        texts = as_text(sheet.rows[_label(cells, index)])
        sheet = sheet.filter(texts.str.to_lowercase() == value.lower())
        if sheet.rows.is_empty():
            raise InputError(
                f"--where: {cells.name} has no '{value}' in column {texts.name}, but "
                f"{some(texts.drop_nulls().unique(maintain_order=True))}."
            )
    return sheet


def _numbers(sheet: Sheet, cells: Cells, plan: Plan, config: FleetConfig, questions: Questions) -> Sheet:
    for index in plan.values.get("curtailed", []):
        sheet = read_flag(sheet, _label(cells, index))
    columns = [_label(cells, k) for indices in plan.values.values() for k in indices]
    try:
        return read_numbers(sheet, columns, [], config.decimal)
    except Unsettled as doubt:
        questions.ask(_ASKED_AS[doubt.key], doubt.cause)
        return read_numbers(sheet, columns, [], ".")


def _clock(text: pl.Expr) -> pl.Expr:
    """A time of day without the date that a spreadsheet gives it, and without a word before an hour's number."""
    text = text.str.replace(r"^1900-01-01 00:00:00", "24:00").str.replace(r"^(1899-12-3[01]|1900-01-00) ", "")
    return text.str.replace(r"(?i)^(he|hour ?|h)", "").str.replace(r"^(\d\d?)\.0$", "$1")


def _long(sheet: Sheet, cells: Cells, plan: Plan, choices: Choices, path: Path) -> tuple[Sheet, str | None]:
    """A row for each time and farm or turbine, in our units but for energy; and "start" if the times were ranges."""
    keys = {name: pl.col(_label(cells, k)) for name, k in plan.single.items()}
    keys |= {"farm": pl.lit(choices.farm)} if choices.farm and "farm" not in keys else {}
    keys |= {choices.files[:-1]: pl.lit(plain_name(path))} if choices.files else {}
    keys |= {"source": pl.lit(choices.source)} if choices.source else {}
    times = [pl.col(_label(cells, k)) for k in plan.time]
    day = times[0].cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$|\.0$", "") if times else pl.lit(None)
    if len(times) > 2:
        fields = [part.cast(pl.String).str.strip_suffix(".0").str.zfill(2) for part in times]
        keys["time"] = pl.format("{}-{}-{} {}:{}", *[*fields, pl.lit("00"), pl.lit("00")][:5])
    elif times:  # a date may be given only in its day's first row
        keys["time"] = times[0] if len(times) == 1 else day.forward_fill() + " " + _clock(times[1].cast(pl.String))

    def value(name: str, position: int) -> pl.Expr:
        unit, column = plan.units[name][position], pl.col(_label(cells, plan.values[name][position]))
        factor, offset = units.UNITS[units.kind_of(name) or ""][unit] if unit else (1, 0)
        return (column if (factor, offset) == (1, 0) else column.cast(pl.Float64) * factor + offset).alias(name)

    wide = {name for name, columns in plan.values.items() if len(columns) > 1 or (plan.columns and name == "power_mw")}
    narrow = [value(name, 0) for name in plan.values if name not in wide]
    parts = (
        []
        if wide and (plan.by_day or plan.columns == "farms" or not narrow)
        else [sheet.rows.select(ROW, *narrow, **keys)]
    )
    for name in sorted(wide):
        for position, index in enumerate(plan.values[name]):
            heading = pl.lit(units.split_heading(cells.headings[index])[0] or str(index + 1))
            own = {"time": day + " " + _clock(heading)} if plan.by_day else {(plan.columns or "farms")[:-1]: heading}
            parts.append(
                sheet.rows.select(ROW, value(name, position), *narrow * (plan.columns == "farms"), **(keys | own))
            )
    rows = pl.concat(parts, how="diagonal_relaxed")
    rows = rows.sort(ROW, maintain_order=True) if plan.by_day else rows
    rows = rows.with_columns(
        as_text(rows[name]) for name in ("farm", "turbine", "region", "source") if name in rows.columns
    )
    if times and plan.values:
        rows = rows.filter(pl.any_horizontal(pl.col(plan.values).is_not_null()))
    if rows.is_empty():
        raise InputError(f"{cells.name} has no values in the chosen columns. Check --power and --where.")
    if (
        times
        and rows["time"].dtype == pl.String
        and rows["time"].head(20).str.to_lowercase().str.contains(_RANGE).any()
    ):
        starts = per_distinct(rows["time"], lambda text: text.str.to_lowercase().str.replace(_RANGE, "$1"))
        return Sheet(sheet.name, rows.with_columns(starts)), "start"
    return Sheet(sheet.name, rows), None


def _stamps_by_heading(cells: Cells, plan: Plan) -> str | None:
    text = " ".join(cells.headings[k] for k in plan.time).lower().replace("_", " ")
    said = [
        word
        for word, pattern in (("start", r"\b(start|begin(ning)?|from)\b"), ("end", r"\b(end(ing)?|to|he)\b"))
        if re.search(pattern, text)
    ]
    return said[0] if len(said) == 1 else None


def _times(sheet: Sheet, config: FleetConfig, ends: bool, questions: Questions) -> Sheet:
    columns = sheet.rows.columns
    series: list[str] = [name for name in ("farm", "turbine", "source", "issued_at") if name in columns]
    for name in (name for name in ("time", "farm", "issued_at", "start", "announced_at") if name in columns):
        sheet.refuse(pl.col(name).is_null(), name, "where a value is needed. Fill it in, or remove the row.")
    while True:
        try:
            times = [
                read_times(sheet, name, config, series if name == "time" else None, ends)
                for name in TIMES
                if name in columns
            ]
        except Unsettled as doubt:
            questions.ask(_ASKED_AS[doubt.key], doubt.cause)
            config = config.model_copy(update={doubt.key: "UTC" if doubt.key == "timezone" else True})
            continue
        sheet = sheet.with_columns(*times)
        return sheet.filter(pl.col("time").is_not_null()) if "time" in columns else sheet


def _converted(sheet: Sheet, plan: Plan, stamps: str | None) -> tuple[pl.DataFrame, list[int]]:
    """Components as speed and direction, energy as power, and each stamp as the end of its interval."""
    rows = sheet.rows
    for east in (name for name in plan.values if name.startswith("wind_u")):
        north, height = east.replace("_u", "_v"), east.removeprefix("wind_u")
        if north not in rows.columns:
            raise InputError(f"{sheet.name} has {east} but no {north}. Give it with --column {north}=COLUMN.")
        wind = {f"wind_speed{height}": (pl.col(east) ** 2 + pl.col(north) ** 2).sqrt()}
        wind[f"wind_direction{height}"] = pl.arctan2(-pl.col(east), -pl.col(north)).degrees() % 360
        rows = rows.with_columns(**wind).drop(east, north)
    rows = rows.drop(pl.selectors.starts_with("wind_v"))
    if plan.schema.name != "measurements":
        return rows, []
    times, farms = (
        on_the_minute(rows["time"].to_numpy()),
        per_distinct(rows["farm"], lambda names: names.rank("dense") - 1).to_numpy(),
    )
    steps, energy = intervals(times, farms, str(stamps)), {units.is_energy(unit) for unit in plan.units["power_mw"]}
    if len(energy) > 1:
        raise InputError(f"{sheet.name} has columns of power and columns of energy. Choose one kind with --power.")
    if not steps.all() and (stamps == "start" or True in energy):
        raise InputError(f"{sheet.name} has only one time for a farm, so its interval is unknown. Export at least two.")
    rows = rows.with_columns(time=times + steps if stamps == "start" else times)
    if True in energy:
        rows = rows.with_columns(pl.col("power_mw") * pl.Series(clock.HOUR / steps))
    return rows, pl.Series(steps).unique().sort().to_list()
