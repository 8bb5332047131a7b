"""Which of a foreign file's columns holds what. Whatever could be read in two ways becomes a question."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile

import polars as pl

from windahead.errors import InputError, some
from windahead.io import units
from windahead.io.cells import Cells
from windahead.io.exports.header import is_date, is_number
from windahead.io.schema import SCHEMAS, TEXTS, TIMES, Schema
from windahead.io.tables import name_key
from windahead.sources.choices import Choices, Questions, pairs

_CLOCK = re.compile(
    r"(1899-12-3[01] |1900-01-0[01] )?\d\d?[ab]?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?( ?[-\u2013] ?\d\d?:\d\d(:\d\d)?)?",
    re.IGNORECASE,
)
_POWER = re.compile(r"power|energy|output|generat|production|leistung|erzeugung|puissance|potencia|^p$|功率|発電")
_NOT_MEASURED = re.compile(
    r"theor|forecast|pre|expect|possible|potential|react|appar|avail|set|limit|curtail|factor|min|max|std|dev|lost|capacity|solar|cumul|count"
)
_NAMES = {  # headings in lower case, without units, spaces or marks
    "farm": r"(wind)?(farm|site|plant|park|station)(name|id)?",
    "turbine": r"(wind)?(turbine?|wtg|wt|wec|turb)(name|id|no|number)?",
    "issued_at": r"issued?(at|time|date)?|run(time)?|init(time)?|referencetime|forecastreferencetime",
    "received_at": r"receivedat",
    "announced_at": r"announced(at)?|published(at)?",
    "start": r"start(time|date)?|from|begin",
    "end": r"end(time|date)?|to|until",
    "source": r"source|model",
    "region": r"region",
    "curtailed": r"curtailed",
    "available_mw": r"available(capacity)?",
    "capacity_mw": r"(installed|rated|nameplate)?capacity|(installed|rated)power",
    "latitude": r"lat(itude)?",
    "longitude": r"lon(g|gitude)?|lng",
    "hub_height_m": r"hubheightm?",
    "wind_speed": r"(?:avg|mean)?(?:windspeed|speed|ws|wspd)(?:avg|mean)?(?:at)?(?:(\d+)m?)?",
    "wind_direction": r"(?:avg|mean)?(?:winddirection|winddir|direction|wd|wdir)(?:avg|mean)?(?:at)?(?:(\d+)m?)?",
    "wind_u": r"(?:wind)?u(?:wind|component)?(?:(\d+)m?)?",
    "wind_v": r"(?:wind)?v(?:wind|component)?(?:(\d+)m?)?",
    "temperature_c": r"(ambient|air|outdoor)?temp(erature)?(2m)?|t2m",
    "pressure_hpa": r"(air|surface)?pressure|sp",
    "humidity_pct": r"(relative)?humidity(2m)?|rh|r2",
}


@dataclass
class Plan:
    """Columns by their position. A variable with several has one for each farm or turbine, or for each time of day."""

    schema: Schema
    time: list[int] = field(default_factory=list)
    single: dict[str, int] = field(default_factory=dict)  # names, and times other than `time`
    values: dict[str, list[int]] = field(default_factory=dict)
    units: dict[str, list[str | None]] = field(default_factory=dict)
    filters: dict[int, str] = field(default_factory=dict)
    by_day: bool = False
    columns: str | None = None
    stamps: str | None = None


class Chooser:
    def __init__(self, cells: Cells, choices: Choices, farms: list[str], questions: Questions):
        self.cells, self.choices, self.questions, self.farms = cells, choices, questions, set(map(name_key, farms))
        self.plan = Plan(next(schema for schema in SCHEMAS if schema.name == choices.table))
        sample = cells.columns.gather_every(1 + cells.columns.height // 300).select(
            pl.all().cast(pl.String, strict=False)
        )
        self.samples = [[cell.strip() for cell in column.drop_nulls() if cell.strip()] for column in sample]
        self.headings = cells.headings[: len(self.samples)]

    def choose(self) -> Plan:
        plan, choices = self.plan, self.choices
        plan.filters = {self._one(column, "--where"): value for column, value in pairs(choices.where).items()}
        told = {"farm": choices.farm_column, "turbine": choices.turbine_column} | {
            self._variable(k): v for k, v in pairs(choices.column).items()
        }
        for variable, column in told.items():
            if column is not None:
                self._assign(variable, self._find(column, "--column"))
        if choices.power:
            plan.values["power_mw"] = list(
                dict.fromkeys(k for name in choices.power for k in self._find(name, "--power"))
            )
        plan.time = [self._one(name, "--time") for name in choices.time]
        self._by_name()
        if "time" in plan.schema.required:
            plan.time = plan.time or self._time()
            self._times_of_day()
        if plan.schema.name == "measurements" and "power_mw" not in plan.values:
            self._power()
        self._entities()
        self._units()
        for name in plan.schema.required:
            if name not in ("time", "farm", "power_mw", *plan.single, *plan.values):
                self._ask_column(f"--column {name}=COLUMN", self._free())
        return plan

    def label(self, index: int) -> str:
        return self.headings[index] or str(index + 1)

    def _variable(self, name: str) -> str:
        schema = self.plan.schema
        variable = name.lower() if re.fullmatch(r"wind_[uv](_\d+m)?", name.lower()) else schema.column(name)
        if not (
            schema.knows(variable) or schema.predictors or variable.startswith(("wind_u", "wind_v"))
        ) or variable in ("", "time"):
            raise InputError(
                f"--column: the {schema.name} table has no '{name}'. Write it like wind_speed=Speed, with one of "
                f"{', '.join(schema.optional or schema.required)}."
            )
        return variable

    def _find(self, name: str, option: str) -> list[int]:
        keys, wanted = [name_key(heading) for heading in self.headings], name_key(name)
        found = [k for k, key in enumerate(keys) if key == wanted]
        found = found or [
            k for k, heading in enumerate(self.headings) if name_key(units.split_heading(heading)[0]) == wanted
        ]
        if not found and name.isdecimal() and 1 <= int(name) <= len(keys):
            return [int(name) - 1]
        if not found and "*" in name:
            return [k for k in self._numeric() if fnmatchcase(keys[k], wanted.replace("[", "[[]"))] or self._find(
                name.replace("*", "?"), option
            )
        if len(found) != 1:
            problem = "several columns" if found else "no column"
            listed = some((f"{k + 1} '{heading}'" for k, heading in enumerate(self.headings)), 30)
            raise InputError(
                f"{option}: {self.cells.name} has {problem} '{name}'. Give a heading or a number: {listed}."
            )
        return found

    def _one(self, name: str, option: str) -> int:
        return self._find(name, option)[0]

    def _assign(self, variable: str, columns: list[int]) -> None:
        if variable in (*TIMES, *TEXTS, "turbine"):
            self.plan.single[variable] = columns[0]
        else:
            self.plan.values[variable] = columns

    def _mostly(self, index: int, test: Callable[[str], object]) -> bool:
        cells = self.samples[index]
        return sum(bool(test(cell)) for cell in cells) > 0.5 * len(cells)

    def _free(self) -> list[int]:
        plan = self.plan
        used = {
            *plan.time,
            *plan.single.values(),
            *plan.filters,
            *(k for columns in plan.values.values() for k in columns),
        }
        return [k for k in range(len(self.headings)) if k not in used and (self.samples[k] or self.headings[k])]

    def _numeric(self) -> list[int]:
        """The free columns with numbers in them, other than dates and a count of the rows."""
        counts = re.compile(r"|index|unnamed.*|#|row|id|no\.?")
        return [
            k
            for k in self._free()
            if any(map(is_number, self.samples[k]))
            and not self._mostly(k, is_date)
            and not counts.fullmatch(self.headings[k].lower())
        ]

    def _by_name(self) -> None:
        """Columns whose heading says what they are. A measured quantity without a unit is left unread."""
        schema, found = self.plan.schema, dict[str, list[int]]()
        for index in self._free():
            heading = self.headings[index]
            name, unit = units.split_heading(heading)
            letters = re.sub(r"[\W_]", "", name.lower())
            matches = ((key, re.fullmatch(pattern, letters)) for key, pattern in _NAMES.items())
            variable, match = next(((key, match) for key, match in matches if match), ("", None))
            variable += (
                f"_{match[1]}m" if match and variable.startswith("wind") and match[1] and schema.predictors else ""
            )
            variable = heading.lower() if schema.knows(heading.lower()) and heading.lower() != "time" else variable
            known = (
                schema.knows(variable)
                or (variable, schema.name) == ("turbine", "measurements")
                or variable.startswith(("wind_u", "wind_v"))
            )
            clear = (
                unit
                or schema.name != "measurements"
                or units.kind_of(variable) in (None, "direction")
                or heading.lower() == variable
            )
            if (
                known
                and (clear or variable in pairs(self.choices.unit))
                and variable not in (*self.plan.single, *self.plan.values)
            ):
                found.setdefault(variable, []).append(index)
        for variable, columns in found.items():
            if len(columns) == 1:
                self._assign(variable, columns)
            elif schema.name != "measurements":
                self._ask_column(f"--column {variable}=COLUMN", columns)
        if schema.name == "farms" and "farm" not in self.plan.single:
            for index in [k for k in self._free() if self.headings[k].lower() == "name"][:1]:
                self.plan.single["farm"] = index

    def _time(self) -> list[int]:
        """One column of stamps; a date and a time; the first of a start and an end; or year, month and so on."""
        free = self._free()
        fields = {self.headings[k].lower(): k for k in free}
        if {"year", "month", "day"} <= set(fields):
            return [fields[name] for name in takewhile(fields.__contains__, ("year", "month", "day", "hour", "minute"))]
        clocks = [k for k in free if self._mostly(k, _CLOCK.fullmatch)]
        dated = [k for k in free if k not in clocks and self._mostly(k, is_date)]
        stamps = [
            k
            for k in dated
            if any(
                re.search(r"\d[:.]\d\d|t\d{4}|\d{12}", cell[6:].lower()) or len(cell) > 11 for cell in self.samples[k]
            )
            and not all(cell.endswith(" 00:00:00") for cell in self.samples[k])
        ]
        hours = [k for k in free if re.fullmatch(r"hour( ?ending)?|hr|he", self.headings[k].lower())]
        if len(stamps) == 2 and not self.plan.schema.predictors and self._starts_and_ends(*stamps):
            self.plan.stamps = "start"
            return stamps[:1]
        if len(stamps) == 1 or (len(dated) == 1 and not clocks + hours):
            return stamps or dated
        if len(dated) == 1 and (len(clocks + hours) == 1 or (len(clocks) == 2 and self._starts_and_ends(*clocks))):
            self.plan.stamps = "start" if len(clocks) == 2 else None
            return [dated[0], (clocks + hours)[0]]
        named = [
            k for k in free if re.fullmatch(r"(valid_?)?time(stamp)?|date[ _/]?time|epoch", self.headings[k].lower())
        ]
        if len(named) == 1 and (not dated or self.headings[named[0]].lower() in ("time", "valid_time")):
            return named
        self._ask_column("--time COLUMN", stamps or dated + clocks or free)
        return []

    def _starts_and_ends(self, first: int, second: int) -> bool:
        starts, ends = (self.cells.columns[:2000, k].cast(pl.String) for k in (first, second))
        return bool(((starts[1:] == ends[:-1]).sum() > 0.3 * len(starts)) and not (starts == ends).any())

    def _times_of_day(self) -> None:
        """A row for each day has times of day, or the hours 1 to 24, as headings."""
        plan = self.plan
        clocks = [k for k in self._free() + plan.values.get("power_mw", []) if _CLOCK.fullmatch(self.headings[k])]
        hours = [
            k
            for k in self._free() + plan.values.get("power_mw", [])
            if re.fullmatch(r"(h|he|hour ?)?\d\d?", self.headings[k].lower())
        ]
        numbers = [int(re.sub(r"\D", "", self.headings[k])) for k in hours]
        by_hour = numbers in (list(range(24)), list(range(1, 25))) and self.headings[0] != "1"
        if len(clocks) >= 4 or by_hour:
            plan.values["power_mw"], plan.by_day = clocks if len(clocks) >= 4 else hours, True

    def _power(self) -> None:
        numeric = self._numeric()
        names = {k: units.split_heading(self.headings[k]) for k in numeric}
        if numeric and (self.choices.columns or all(name_key(name) in self.farms for name, _ in names.values())):
            powers = [k for k in numeric if names[k][1] in units.UNITS["power"]]
            self.plan.values["power_mw"] = powers or numeric
            return
        likely = [k for k, (name, unit) in names.items() if _POWER.search(name.lower()) or unit in units.UNITS["power"]]
        only = likely or numeric
        if len(only) == 1 and not _NOT_MEASURED.search(names[only[0]][0].lower()):
            self.plan.values["power_mw"] = only
        else:
            self._ask_column(
                "--power COLUMN",
                likely + [k for k in numeric if k not in likely],
                " For a column per farm or turbine, give --columns farms or --columns turbines.",
            )
            if not self.choices.unit and not all(names[k][1] for k in only):
                self.questions.ask("--unit UNIT", "kW, MW, or kWh or MWh for energy in each interval.")

    def _entities(self) -> None:
        """Whose each value is: told by a column, the headings, the file's name, or the user."""
        plan, choices = self.plan, self.choices
        if choices.farm and "farm" in plan.single:
            names = sorted(set(self.samples[index := plan.single.pop("farm")]))
            if len(set(map(name_key, names))) > 1:
                if name_key(choices.farm) not in map(name_key, names):
                    option = f"--where {shlex.quote(f'{self.label(index)}=VALUE')}"
                    self.questions.ask(
                        option, f"{self.cells.name} has several farms, and --farm is none of them: {some(names)}."
                    )
                else:
                    plan.filters[index] = choices.farm
        wide = [] if plan.by_day else next((columns for columns in plan.values.values() if len(columns) > 1), [])
        headed = plan.values.get("power_mw", wide)
        all_farms = headed and all(name_key(units.split_heading(self.headings[k])[0]) in self.farms for k in headed)
        plan.columns = choices.columns or (
            "farms" if all_farms and not choices.farm and "farm" not in plan.single else None
        )
        if wide and not plan.columns:
            self.questions.ask("--columns farms|turbines", f"{self.cells.name} has several columns for one quantity.")
        elif not ("farm" in plan.single or choices.farm or "farms" in (plan.columns, choices.files)):
            texts = [
                k
                for k in self._free()
                if len(set(self.samples[k])) > 1
                and not self._mostly(k, lambda cell: is_number(cell) or is_date(cell) or _CLOCK.fullmatch(cell))
            ]
            hint = (
                " Or give --farm-column or --turbine-column, if one of these names them: "
                f"{some(map(self.label, texts))}." * bool(texts)
            )
            self.questions.ask("--farm NAME", f"{self.cells.name} does not say which farm it is for.{hint}")

    def _units(self) -> None:
        told = {
            self._variable(name): unit
            for name, unit in pairs(
                self.choices.unit,
                "power_mw" if self.plan.schema.name == "measurements" else next(iter(self.plan.values), ""),
            ).items()
        }
        for variable, columns in self.plan.values.items():
            if (kind := units.kind_of(variable)) is None:
                self.plan.units[variable] = [None] * len(columns)
                continue
            ours = next(iter(units.UNITS[kind]))
            headed = [
                ours if self.headings[k].lower() == variable else units.split_heading(self.headings[k])[1]
                for k in columns
            ]
            usual = ours if kind in ("direction", "humidity") else None
            found = [told.get(variable) or (unit if unit in units.UNITS[kind] else usual) for unit in headed]
            if None in found:
                option = "--unit UNIT" if variable == "power_mw" else f"--unit {variable}=UNIT"
                self.questions.ask(
                    option,
                    f"'{self.label(columns[found.index(None)])}' has no unit. One of {', '.join(units.UNITS[kind])}.",
                )
            self.plan.units[variable] = [unit and units.checked(unit, variable) for unit in found]

    def _ask_column(self, option: str, candidates: list[int], more: str = "") -> None:
        listed = some(
            (
                f"{shlex.quote(self.label(k))}" + (f" (like {self.samples[k][0]})" if self.samples[k] else "")
                for k in candidates
            ),
            25,
        )
        self.questions.ask(option, f"in {self.cells.name}, one of {listed or 'its columns'}.{more}")
