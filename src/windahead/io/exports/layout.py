"""Which of an export's columns holds what. Whatever could be read in two ways becomes a question."""

import re
from dataclasses import dataclass, field

import polars as pl

from windahead.errors import InputError, typed
from windahead.io import units, valid_from
from windahead.io.exports import headings
from windahead.io.exports.columns import Columns
from windahead.io.exports.header import is_clock, is_date
from windahead.io.exports.options import pairs
from windahead.io.exports.questions import quoted
from windahead.io.exports.time_columns import TimeColumns, choose_time
from windahead.io.plausibility import SENTINELS
from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, TEXTS, TIMES, TURBINES, WEATHER
from windahead.io.tables import name_key

LABELS = (*TEXTS, "turbine_type", "status", "cause", "duration", "outage_id")
_UNREAD = ("", "none")  # as the COLUMN in the option column
_POWER = re.compile(r"power|energy|output|generat|production|leistung|erzeugung|puissance|potencia|^p$|功率|発電")
_NOT_MEASURED = re.compile(
    r"theor|forecast|pre|expect|possible|potential|react|appar|avail|set|limit|curtail|factor|min|max|std|dev|lost"
    r"|capacity|solar|demand|load|consum|import|price"
)
_MAY_BE_POWER = re.compile(r"wind|export|net|gross|actual")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
_DAY_COUNT = re.compile(r"[2-7]\d{4}")  # a spreadsheet's date
_COMPONENT = re.compile(r"wind_[uv](_\d+m)?")


@dataclass
class Layout:
    """Columns by their position, under our names. A value with several has one for each farm, turbine or time of day.

    `labels` are the columns of names, and of times other than `time`. Where such a column has only the time of
    day, `dates` has the column of its date. `filters` keeps the rows with one of some texts. The names in `unwanted`
    get no column, whatever the headings say.
    """

    time: TimeColumns | None = None
    labels: dict[str, int] = field(default_factory=dict)
    values: dict[str, list[int]] = field(default_factory=dict)
    dates: dict[str, int] = field(default_factory=dict)
    filters: dict[int, list[str]] = field(default_factory=dict)
    unwanted: set[str] = field(default_factory=set)

    def has(self, name: str) -> bool:
        return name in self.labels or name in self.values

    def assign(self, name: str, indices: list[int]) -> None:
        if name in (*TIMES, *LABELS):
            self.labels[name] = indices[0]
        else:
            self.values[name] = indices


def choose_layout(columns: Columns) -> Layout:
    """The options come first, then the headings, then the look of the cells."""
    export = columns.export
    layout = Layout()
    told_time = _as_told(columns, layout)
    unread = columns.take(_by_heading(columns, layout))  # so that none of them is taken for the power
    _find_dates(columns, layout)
    has_issue_and_lead = export.schema is WEATHER and layout.has("lead_hours") and layout.has("issued_at")
    if has_issue_and_lead and not told_time and not columns.dated():
        layout.time = TimeColumns((layout.labels.pop("issued_at"),), is_issue=True)
    elif export.schema in (MEASUREMENTS, WEATHER):
        layout.time = choose_time(columns, told_time, layout.values.get("power_mw", []))
    if export.schema is MEASUREMENTS:
        _choose_power(columns, layout)
    elif export.schema is WEATHER:
        _check_weather(columns, layout)
    elif export.schema is OUTAGES:
        _choose_outage_times(columns, layout, told_time)
    else:
        _choose_names_and_capacity(columns, layout)
    columns.taken.difference_update(unread)
    return layout


def our_name(given: str, option: str, columns: Columns) -> str:
    """The column that a NAME stands for, as `given` in the `option` column or unit."""
    schema = columns.export.schema
    known = headings.PATTERNS[schema]
    name = given.lower() if _COMPONENT.fullmatch(given.lower()) else schema.column(given)
    if name in ("", "time") or not (schema.knows(name) or name in known or schema.predictors):
        example = "wind_speed=km/h" if option == "unit" else "wind_speed=Speed"
        raise InputError(
            f"{typed(option)}: the {schema.name} table has no '{given}'. Write it like {quoted(example)}, with one of "
            f"{', '.join(known)}.",
            value=given,
            argument=typed(option),
        )
    return name


def _as_told(columns: Columns, layout: Layout) -> list[int]:
    """Assign the columns that options name, and give those of the option `time`."""
    options = columns.export.options
    for condition in options.where:
        column, _, text = condition.partition("=")
        index = columns.take(columns.find(column.strip(), "where"))[0]
        layout.filters.setdefault(index, []).append(text.strip())

    told = {"farm": (options.farm_column, "farm_column"), "turbine": (options.turbine_column, "turbine_column")}
    for name, column in pairs(options.column).items():
        told[our_name(name, "column", columns)] = (column, "column")
    for name, (given, option) in told.items():
        if given is not None and given.lower() in _UNREAD:
            layout.unwanted.add(name)
        elif given is not None:
            layout.assign(name, columns.take(columns.find(given, option)))

    time = [columns.find(column, "time")[0] for column in options.time]
    columns.take(time)
    if options.power:
        power = [index for column in options.power for index in columns.find(column, "power")]
        layout.values["power_mw"] = columns.take(power)
    return time


def _by_heading(columns: Columns, layout: Layout) -> list[int]:
    """Assign the columns whose heading says what they are, and give those of them that are unwanted.

    A measured quantity without a unit is left unread.
    """
    export = columns.export
    found: dict[str, list[int]] = {}
    for index in columns.free():
        heading = columns.headings[index].lower()
        is_ours = export.schema.knows(heading) and heading != "time"
        name = heading if is_ours else headings.column_for(columns.letters(index), export.schema)
        if name is None or layout.has(name):
            continue
        if not is_ours and name == valid_from.COLUMN and not _holds_dates(columns, index):
            continue  # it says yes or no, say
        if name in ("farm", "turbine") and (columns.unit(index) or columns.mostly(index, _FRACTION.fullmatch)):
            continue  # it holds the power of the whole park, say
        needs_unit = export.schema is MEASUREMENTS and units.kind_of(name) not in (None, "direction")
        if is_ours or not needs_unit or columns.unit(index) or name in pairs(export.options.unit):
            found.setdefault(name, []).append(index)
    unwanted = [index for name in layout.unwanted for index in found.pop(name, [])]
    for name, indices in found.items():
        clocks = [index for index in indices if name in TIMES and columns.mostly(index, is_clock)]
        if len(indices) == 1:
            layout.assign(name, columns.take(indices))
        elif len(clocks) == 1:
            layout.assign(name, columns.take(clocks))  # its date is found later
        elif name == "cause":
            layout.assign(name, columns.take([max(indices, key=lambda index: _count_of_caps(columns, index))]))
        elif export.schema is not MEASUREMENTS:
            columns.ask_which("column", f"{name}=COLUMN", indices)
    return unwanted


def _holds_dates(columns: Columns, index: int) -> bool:
    dates = valid_from.whole_dates(pl.Series(columns.samples[index], dtype=pl.String))
    return any(is_date(cell) or _DAY_COUNT.fullmatch(cell) for cell in dates)


def _count_of_caps(columns: Columns, index: int) -> int:
    return sum(bool(re.search(headings.CAPPING_CAUSE, cell)) for cell in columns.samples[index])


def _find_dates(columns: Columns, layout: Layout) -> None:
    """A start or an end with only a time of day has its date in the nearest such column to its left."""
    dated = columns.dated()
    for name, index in layout.labels.items():
        to_the_left = [other for other in dated if other < index]
        if name in TIMES and to_the_left and columns.mostly(index, is_clock):
            layout.dates[name] = columns.take(to_the_left[-1:])[0]


def _choose_power(columns: Columns, layout: Layout) -> None:
    export = columns.export
    if layout.time and layout.time.across:
        columns.taken.difference_update(*layout.values.values())  # a day's own values are not read
        layout.values = {"power_mw": columns.take(layout.time.across)}
    if layout.has("power_mw"):
        return
    marks_of_gaps = set(map(str, SENTINELS))
    numeric = [index for index in columns.numeric() if not set(columns.samples[index]) <= marks_of_gaps]
    with_unit = [index for index in numeric if columns.unit(index) in units.UNITS["power"]]
    farms = [index for index in numeric if export.fleet.farm(columns.name(index))]
    others = [index for index in numeric if index not in farms and not units.is_total(columns.name(index))]
    if numeric and (export.options.columns or (farms and not others)):
        silent = [index for index in columns.free() if columns.unit(index) in units.UNITS["power"]]  # all cells empty
        layout.values["power_mw"] = columns.take(sorted({*with_unit, *silent}) or numeric)
        return
    likely = [index for index in numeric if index in with_unit or _POWER.search(columns.name(index).lower())]
    candidates = likely or numeric
    rivals = [index for index in numeric if index not in candidates and _MAY_BE_POWER.fullmatch(columns.letters(index))]
    is_named = len(candidates) == 1 and (_POWER.search(columns.name(candidates[0]).lower()) or not rivals)
    if is_named and not _NOT_MEASURED.search(columns.name(candidates[0]).lower()):
        layout.values["power_mw"] = columns.take(candidates)
        return
    _ask_power(columns, list(dict.fromkeys(likely + numeric)), all(map(columns.unit, candidates)))


def _ask_power(columns: Columns, offered: list[int], have_units: bool) -> None:
    """The unit is asked for at once, unless the likely columns `have_units` or it is known otherwise."""
    export = columns.export
    more = (
        f" For a column per farm or turbine, give {typed('columns', 'farms')} or {typed('columns', 'turbines')}."
        f" If the file holds no power, give {typed('table', 'weather')}, outages, farms or turbines."
    )
    columns.ask_which("power", "COLUMN", offered, more)
    if not export.options.unit and not export.preamble.unit and not have_units:
        export.ask("unit", "UNIT", "kW, MW, or kWh or MWh for energy in each interval.")


def _check_weather(columns: Columns, layout: Layout) -> None:
    export = columns.export
    has_wind = any(name.startswith(("wind_speed", "wind_u")) for name in layout.values)
    is_confirmed = bool(layout.values) and "no-wind" in export.options.confirm
    if not has_wind and not is_confirmed:
        more = (
            " No heading names a wind speed. If the file has none, "
            f"give {typed('confirm', 'no-wind')} in place of this."
        )
        columns.ask_which("column", "wind_speed_100m=COLUMN", columns.numeric(), more)
    has_issue_times = layout.has("issued_at") or layout.has("lead_hours")
    known_ahead = export.options.known_ahead or export.fleet.config.weather_known_ahead
    if not has_issue_times and not known_ahead:
        export.ask(
            "known_ahead",
            "DURATION",
            f"{export.name} has no issue times. Give {typed('column', 'issued_at=COLUMN')}, or how far ahead it was "
            "known. A record of what happened would make any backtest look wonderful.",
        )


def _choose_outage_times(columns: Columns, layout: Layout, told: list[int]) -> None:
    """A start and an end; or one column, which holds both or, in a log of states, the time of each change."""
    dated = told or columns.dated()
    if layout.has("farm") and not layout.has("turbine") and _names_turbines(columns, layout.labels["farm"]):
        layout.labels["turbine"] = layout.labels.pop("farm")
    if not layout.has("start") and (len(dated) == 1 or len(told) == 2):
        layout.labels |= dict(zip(("start", "end"), columns.take(dated), strict=False))
    if not layout.has("start"):
        columns.ask_which("column", "start=COLUMN", dated or columns.free())


def _names_turbines(columns: Columns, index: int) -> bool:
    """A column headed `Unit` may name either farms or turbines."""
    known = {name_key(name) for names in columns.export.fleet.turbines.values() for name in names}
    return all(name_key(name) in known for name in columns.samples[index])


def _choose_names_and_capacity(columns: Columns, layout: Layout) -> None:
    """For a table of farms or of turbines."""
    export = columns.export
    subject = "turbine" if export.schema is TURBINES else "farm"
    named = columns.headed("name|title") or columns.headed("id")
    if named and not layout.has(subject):
        layout.assign(subject, columns.take(named[:1]))
    rated = [index for index in columns.numeric() if columns.unit(index) in units.UNITS["power"]]
    if len(rated) == 1 and not layout.has("capacity_mw"):
        layout.assign("capacity_mw", columns.take(rated))
    for name in (subject, "capacity_mw"):
        if not layout.has(name):
            columns.ask_which("column", f"{name}=COLUMN", columns.free())
    if export.schema is FARMS and layout.has("turbine") and layout.has("farm"):
        _take_turbine_as_type(columns, layout)


def _take_turbine_as_type(columns: Columns, layout: Layout) -> None:
    """In a table of farms, a column `turbine` gives the turbines' type, unless it tells a farm's rows apart."""
    export = columns.export
    index = layout.labels.pop("turbine")
    is_told = "turbine" in pairs(export.options.column)
    has_more_turbines = len(columns.texts(index)) > len(columns.texts(layout.labels["farm"]))
    is_headed_so = columns.letters(index) == "turbine"
    if is_told or (is_headed_so and (layout.has(valid_from.COLUMN) or not has_more_turbines)):
        layout.labels.setdefault("turbine_type", index)
    elif has_more_turbines:
        export.ask("table", "turbines", f"{export.name} has a row for each turbine, not for each farm.")
