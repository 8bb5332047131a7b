"""The keys of fleet.toml."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from windahead import clock
from windahead.errors import InputError, validated


def zone_name(name: str) -> str:
    zones, key = {zone.lower(): zone for zone in available_timezones()}, name.strip().lower()
    if offset := re.fullmatch(r"(?:utc|gmt)? ?([-+])(\d\d?)(?::?00)?", key):
        key = f"etc/gmt{'-' if offset[1] == '+' else '+'}{int(offset[2])}"  # these zones' signs are the other way round
    if key not in zones:
        raise ValueError("Name a zone such as Europe/Berlin, UTC or UTC+8")
    return zones[key]


def encoding_name(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("Name an encoding such as cp1252, shift_jis or utf-16") from None


def _seconds(duration: clock.Duration) -> int:
    length = 0 if str(duration) == "0" else clock.seconds(duration, "The value")
    if length > 366 * clock.DAY:
        raise ValueError("Give at most a year")
    return length


Seconds = Annotated[int, BeforeValidator(_seconds)]
Lowered = BeforeValidator(lambda word: str(word).strip().lower())


class FleetConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    stamps: Annotated[Literal["end", "start"], Lowered] = "end"
    measurement_delay: Seconds = 0
    weather_delay: Seconds | dict[str, Seconds] = 0
    weather_known_ahead: Seconds | None = None
    encoding: Annotated[str, AfterValidator(encoding_name)] = "utf-8"
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    simulated: bool = False


def read_config(path: Path) -> FleetConfig:
    try:
        keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f'{path}: {error}. Save it as UTF-8, with lines like timezone = "Europe/Berlin".') from None
    return validated(FleetConfig, {key.lower().replace("-", "_"): value for key, value in keys.items()}, str(path))
