"""The keys of fleet.toml."""

import codecs
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from windahead import clock
from windahead.errors import InputError, validated
from windahead.io.dates import DateOrder, told_order

# Zones that have kept one offset since the 1990s, for the offsets that no Etc/GMT zone has.
_HALF_HOUR_ZONES = {
    "+4:30": "asia/kabul",
    "+5:30": "asia/kolkata",
    "+5:45": "asia/kathmandu",
    "+6:30": "asia/yangon",
    "+9:30": "australia/darwin",
}


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def zone_name(name: str) -> str:
    zones = _zones()
    key = name.strip().lower()
    offset = re.fullmatch(r"(?:utc|gmt)? ?([-+])(\d\d?)(?::?00)?", key)
    if offset:
        sign = "-" if offset[1] == "+" else "+"  # the Etc zones' signs are the other way round
        key = f"etc/gmt{sign}{int(offset[2])}"
    key = _HALF_HOUR_ZONES.get(re.sub(r"^(utc|gmt)? ?\+0?", "+", key), key)
    if key not in zones:
        raise ValueError("Name a zone such as Europe/Berlin, UTC or UTC+8")
    return zones[key]


def zone_label(zone: str) -> str:
    """A zone as people write it: the one called Etc/GMT-8 is UTC+8."""
    return zone.replace("Etc/GMT-", "UTC+").replace("Etc/GMT+", "UTC-")


def encoding_name(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError("Name an encoding such as cp1252, shift_jis or utf-16") from None


def duration_seconds(duration: clock.Duration) -> int:
    length = 0 if str(duration) == "0" else clock.seconds(duration, "The value")
    if length > 366 * clock.DAY:
        raise ValueError("Give at most a year")
    return length


def step_seconds(duration: clock.Duration) -> int:
    length = duration_seconds(duration)
    if not clock.MINUTE <= length <= clock.DAY or length % clock.MINUTE:
        raise ValueError("Give whole minutes, from 1m to 1d")
    return length


Seconds = Annotated[int, BeforeValidator(duration_seconds)]
Lowered = BeforeValidator(lambda word: str(word).strip().lower())


class FleetConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    timezone: Annotated[str, AfterValidator(zone_name)] | None = None
    step: Annotated[int, BeforeValidator(step_seconds)] | None = None
    stamps: Annotated[Literal["end", "start"], Lowered] = "end"
    measurement_delay: Seconds = 0
    weather_delay: Seconds | dict[str, Seconds] = {}
    weather_known_ahead: Seconds | None = None
    encoding: Annotated[str, AfterValidator(encoding_name)] = "utf-8"
    day_first: bool | None = None
    year_first: bool = False
    decimal: Literal[".", ","] | None = None
    simulated: bool = False
    renamed: dict[str, str] = {}  # from each farm's former name to its name now

    @property
    def date_order(self) -> DateOrder | None:
        return told_order(self.day_first, self.year_first)

    def stated_delay(self, source: str) -> int | None:
        """Seconds from the issue of a run of this source until it arrives, if the user has said."""
        if isinstance(self.weather_delay, int):
            return self.weather_delay
        return {name.lower(): seconds for name, seconds in self.weather_delay.items()}.get(source.lower())


def read_config(path: Path) -> FleetConfig:
    return parse_config(path.read_bytes(), path)


def parse_config(text: bytes, path: Path) -> FleetConfig:
    try:
        keys = tomllib.loads(text.decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        advice = 'Save it as UTF-8, with lines like timezone = "Europe/Berlin".'
        raise InputError(f"{path}: {error}. {advice}", file=path) from None
    settings = {key.lower().replace("-", "_"): value for key, value in keys.items()}
    try:
        return validated(FleetConfig, settings, str(path))
    except InputError as error:
        error.file = str(path)
        raise
