"""What a user can tell the importer."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from windahead import clock
from windahead.errors import bad_argument, typed
from windahead.io.config import Lowered, duration_seconds, encoding_name, step_seconds, zone_name
from windahead.io.numbers import DecimalMark


def _listed(given: object) -> list[str]:
    return [str(value) for value in (given if isinstance(given, list | tuple) else [given])]


def _words(given: object) -> list[str]:
    return [word.strip().lower() for text in _listed(given) for word in text.split(",")]


Texts = Annotated[list[str], BeforeValidator(_listed)]
OwnerKind = Annotated[Literal["farms", "turbines"], Lowered]
Duration = Annotated[str, BeforeValidator(lambda given: clock.spell(duration_seconds(given)))]
Step = Annotated[str, BeforeValidator(lambda given: clock.spell(step_seconds(given)))]
Doubt = Literal["overwrite", "values", "turbines", "timezone", "unit", "stamps", "no-wind"]

_FLAGS = {  # how the options without a value are typed when true, and when false
    "day_first": ("--day-first", "--month-first"),
    "year_first": ("--year-first", ""),
    "counter": ("--counter", "--no-counter"),
}
_FOR_ONE_IMPORT = {"capacity", "latitude", "longitude", "weather_delay"}  # the fleet keeps these itself
_LASTING_DOUBTS = ("timezone", "unit", "stamps", "no-wind")  # these are about a layout, not about one file's rows


class Options(BaseModel):
    """The options of `windahead import`. Columns are named by heading, by number from 1, or by a pattern with *."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    table: Annotated[Literal["measurements", "weather", "farms", "turbines", "outages"], Lowered] = "measurements"
    time: Texts = []
    power: Texts = []
    column: Texts = []
    unit: Texts = []
    where: Texts = []
    farm: str | None = None
    turbine: str | None = None
    farm_column: str | None = None
    turbine_column: str | None = None
    columns: OwnerKind | None = None
    files: OwnerKind | None = None
    sheets: OwnerKind | None = None
    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    stamps: Annotated[Literal["start", "end"], Lowered] | None = None
    interval: Step | None = None
    first_period: Literal[0, 1] | None = None
    step: Step | None = None
    counter: bool | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    decimal: DecimalMark | None = None
    encoding: Annotated[str, AfterValidator(encoding_name)] | None = None
    source: str | None = None
    known_ahead: Duration | None = None
    weather_delay: Duration | None = None
    capacity: Texts = []
    rating: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    stopped: Texts = []
    latitude: float | None = None
    longitude: float | None = None
    confirm: Annotated[list[Doubt], BeforeValidator(_words)] = []

    @classmethod
    def among(cls, arguments: Mapping[str, object]) -> "Options":
        """The options among a call's arguments, checked. One that is None or an empty list was not given."""
        given = {name: arguments[name] for name in cls.model_fields if arguments[name] not in (None, [], ())}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            complaint = error.errors()[0]
        name = str(complaint["loc"][0])
        reason = complaint["msg"].removeprefix("Value error, ").rstrip(".")
        raise bad_argument(typed(name), complaint["input"], f"is not valid. {reason}.")

    def over(self, recalled: dict[str, Any]) -> "Options":
        """These options, with recalled ones for whatever they leave open."""
        given = self.model_dump(exclude_unset=True)
        for name in {"column", "unit"} & set(given) & set(recalled):
            both = pairs(recalled[name], "power_mw") | pairs(given[name], "power_mw")
            given[name] = [f"{key}={value}" for key, value in both.items()]
        if "confirm" in given:
            given["confirm"] = sorted({*given["confirm"], *recalled.get("confirm", [])})
        for alternatives in (("day_first", "year_first"), ("columns", "files", "sheets", "turbine", "turbine_column")):
            if given.keys() & alternatives:
                recalled = {name: value for name, value in recalled.items() if name not in alternatives}
        return Options.model_validate(recalled | given)

    def lasting(self) -> dict[str, Any]:
        """The options that hold for the next such file too."""
        kept = self.model_dump(exclude_defaults=True, exclude=_FOR_ONE_IMPORT | {"confirm"})
        confirmed = [doubt for doubt in self.confirm if doubt in _LASTING_DOUBTS]
        return kept | ({"confirm": confirmed} if confirmed else {})

    def seconds(self, name: Literal["interval", "step", "known_ahead", "weather_delay"]) -> int | None:
        duration = getattr(self, name)
        return None if duration is None else clock.seconds(duration, typed(name))

    def as_flags(self) -> str:
        """As on a command line, which is also how the ledger keeps them."""
        words = []
        for name, value in self.model_dump(exclude_unset=True).items():
            if name in _FLAGS:
                words.append(_FLAGS[name][0 if value else 1])
            else:
                words += [f"--{name.replace('_', '-')} {shlex.quote(text)}" for text in _listed(value)]
        return " ".join(filter(None, words))


def pairs(texts: list[str], bare: str = "") -> dict[str, str]:
    """From texts like `KEY=VALUE`. One without a key is for `bare`."""
    values = {}
    for text in texts:
        key, value = text.split("=", 1) if "=" in text else (bare, text)
        values[key.strip()] = value.strip()
    return values
