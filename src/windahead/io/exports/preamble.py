"""What a file says about itself, in the lines above its header and in its headings."""

import re
import unicodedata
from dataclasses import dataclass

from windahead.io import units
from windahead.io.cells import Cells
from windahead.io.config import zone_name
from windahead.io.exports.header import is_date

_ABOUT_THE_CLOCK = re.compile(
    r"(?i)time ?zone|\btz\b|zeitzone|fuseau|zona horaria|\b(times?|timestamps?|dates?)\b.* in\b|offset"
)
_A_MOMENT = re.compile(r"(?<![-+\d])\d\d?:\d\d")  # as in 'Exported at 09:00 UTC', which says nothing about the rows
_NAMED_ZONE = re.compile(r"(?i)\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|Etc|US)/[\w/+-]+")
_OFFSET = re.compile(r"(?i)(?<![a-z])(?:utc|gmt)(?: ?[-+] ?\d\d?(?::?\d\d)?)?(?![a-z\d]| ?[-+] ?\d|offset| offset)")
# An offset with more behind it is only winter's: GMT/BST, UTC+1/+2, or '(UTC+01:00) Berlin' as Windows writes it.
_HAS_SUMMER_TIME = re.compile(r"(?i)(utc|gmt)[-+\d: ]*/|/ ?(utc|gmt)|\((utc|gmt) ?[-+][^)]*\) ?[a-z]")
_CENTRAL_EUROPE = re.compile(r"(?i)\bcet/cest\b|\bmez/mesz\b")
_POWER_UNIT = re.compile(r"(?<![\dA-Za-z万千])(?<!\d )([kKMG]Wh?)(?![A-Za-z/])")
_NOT_THE_ROWS = re.compile(r"(?i)capacity|rated|installed|nominal|total|price")
_FARM_KEYS = r"(wind ?)?(farm|site|plant|park)( name)?"
_TURBINE_KEYS = r"(wind )?(turbine|wtg|wec)( name| id)?"


@dataclass(frozen=True)
class Preamble:
    """`zone` is the clock of the rows. `place_zone` is a zone that the file names beside a fixed offset."""

    zone: str | None
    place_zone: str | None
    unit: str | None
    date: str | None
    farm: str | None
    turbine: str | None


def read_preamble(cells: Cells) -> Preamble:
    rows = [[cell.strip().lstrip("# ") for cell in row] for row in cells.preamble]
    rows = [row for row in rows if any(row) and row != cells.headings]
    lines = [unicodedata.normalize("NFKC", " ".join(filter(None, row))) for row in rows]
    fields = _fields(rows)

    def field(keys: str) -> str | None:
        return next((value for key, value in fields.items() if re.fullmatch(keys, key)), None)

    about_the_clock = (line for line in lines if _ABOUT_THE_CLOCK.search(line) or not _A_MOMENT.search(line))
    zone = next(filter(None, map(zone_in, about_the_clock)), None)
    offset = field("utc_offset_seconds")
    fixed = _fixed_zone(int(offset)) if offset and re.fullmatch(r"-?\d{1,5}", offset) else None
    return Preamble(
        zone=fixed or zone,
        place_zone=zone,
        unit=_unit(lines),
        date=_date(lines),
        farm=field(_FARM_KEYS),
        turbine=field(_TURBINE_KEYS),
    )


def _fields(rows: list[list[str]]) -> dict[str, str]:
    """From lines like `Turbine: T1` or `Turbine;T1`, and from a row of names above a row of values."""
    fields: dict[str, str] = {}
    for row, below in zip(rows, [*rows[1:], []], strict=False):
        filled = [cell for cell in row if cell]
        key, _, value = filled[0].partition(":")
        value = value.strip() or "".join(filled[1:])
        if value and len(filled) <= 2:
            fields.setdefault(key.strip().lower(), value)
        elif "utc_offset_seconds" in row:
            fields |= dict(zip(row, below, strict=False))
    return fields


def zone_in(text: str) -> str | None:
    """The zone that a heading or a line names. A bare CET or EST is used too loosely to count."""
    if _CENTRAL_EUROPE.search(text):
        return "Europe/Brussels"
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2013", "-")
    named = _NAMED_ZONE.search(text)
    offset = _OFFSET.search(text.replace("_", " "))
    if named:
        name = named[0]
    elif offset and not _HAS_SUMMER_TIME.search(text):
        name = "UTC" + offset[0][len("GMT") :].replace(" ", "")
    else:
        return None
    try:
        return zone_name(name)
    except ValueError:
        return None


def _fixed_zone(offset: int) -> str | None:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return zone_in(f"UTC{'-' if offset < 0 else '+'}{hours}:{minutes:02}") if offset else "UTC"


def _unit(lines: list[str]) -> str | None:
    """The one unit of power or energy that the lines name, apart from a capacity's."""
    about_the_rows = [line for line in lines if not _NOT_THE_ROWS.search(line)]
    named = {units.named(unit) for line in about_the_rows for unit in _POWER_UNIT.findall(line)}
    return named.pop() if len(named) == 1 else None


def _date(lines: list[str]) -> str | None:
    """The one date that the lines hold, apart from that of the export itself."""
    spelling = r"\d{1,4}[-/.]\w{1,9}[-/.]\d{2,4}|\d\d?\.? [^\W\d]{3,12} \d{4}|[^\W\d]{3,12} \d\d?,? \d{4}"
    about_the_rows = (line for line in lines if not re.search(r"(?i)export|creat|generated|print|updat|erstellt", line))
    found = {date for line in about_the_rows for date in re.findall(spelling, line) if is_date(date)}
    return found.pop() if len(found) == 1 else None
