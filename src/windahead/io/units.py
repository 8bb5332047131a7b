"""Units as headings and users write them, and their conversion to ours."""

import re
import unicodedata

from windahead.errors import bad_argument, choices, typed
from windahead.io.schema import IN_PERCENT

# For each kind of quantity, the factor and the offset from each unit to ours.
UNITS: dict[str, dict[str, tuple[float, float]]] = {
    "power": {
        "MW": (1, 0),
        "kW": (1e-3, 0),
        "W": (1e-6, 0),
        "GW": (1e3, 0),
        "MWh": (1, 0),
        "kWh": (1e-3, 0),
        "Wh": (1e-6, 0),
        "GWh": (1e3, 0),
    },
    # An amount in percent is kept so, since the capacity may yet change.
    "amount": {"MW": (1, 0), "kW": (1e-3, 0), "W": (1e-6, 0), "GW": (1e3, 0), "%": (1, 0)},
    "share": {"fraction": (1, 0), "%": (0.01, 0)},
    "speed": {"m/s": (1, 0), "km/h": (1 / 3.6, 0), "knots": (1852 / 3600, 0), "mph": (0.44704, 0)},
    "direction": {"degrees": (1, 0), "radians": (57.29577951308232, 0)},
    "temperature": {"C": (1, 0), "K": (1, -273.15), "F": (5 / 9, -160 / 9)},
    "pressure": {"hPa": (1, 0), "Pa": (0.01, 0), "kPa": (10, 0)},
    "humidity": {"%": (1, 0), "fraction": (100, 0)},
}
_SPELLINGS = {unit.lower(): unit for table in UNITS.values() for unit in table} | {
    **dict.fromkeys(["ms", "mps", "ms-1", "ms**-1", "ms^-1"], "m/s"),
    **dict.fromkeys(["kmh", "kph", "kmh-1"], "km/h"),
    **dict.fromkeys(["kn", "kt", "kts", "knot"], "knots"),
    **dict.fromkeys(["°", "deg", "degree"], "degrees"),
    **dict.fromkeys(["°c", "℃", "degc", "celsius"], "C"),
    **dict.fromkeys(["°f", "degf"], "F"),
    **dict.fromkeys(["mbar", "mb"], "hPa"),
    **{"kelvin": "K", "pct": "%", "percent": "%", "rad": "radians"},
}
_SCALED_UNIT = re.compile(r"(?i)([(\[]|\bx) ?[x\u00d7*]?\d[\d.,]* ?[kmg]?wh?\b")  # as in (x10 kW), which we lack
_TOTALS = {"total", "totals", "totale", "sum", "summe", "gesamt", "all", "average", "avg", "mean", "合计", "合計"}
_BESIDE_TOTALS = {"active", "power", "energy", "output", "production", "generation", "leistung", "grand", "of"}
_BESIDE_TOTALS |= {"wind", "farm", "farms", "park", "plant", "site", "fleet", "turbines", "wtg", "wtgs"}


def named(text: str) -> str | None:
    return _SPELLINGS.get(re.sub(r"[\s_\[\]()]", "", text.lower()))


def split_heading(heading: str) -> tuple[str, str | None]:
    """A heading like `Power (kW)` or `power_kw` as its name and its unit."""
    heading = unicodedata.normalize("NFKC", heading)
    if _SCALED_UNIT.search(heading):
        return heading.strip(), None
    bracketed = re.finditer(r"[(\[]([^()\[\]]+)[)\]]", heading)
    in_two_words = re.search(r"(?i)[\s_,-]+(km[_ ]h|m[_ ]s|deg[_ ][cf])$", heading)
    last_word = re.search(r"[\s_,/-]+(?:in )?([^\s_,]+)$", heading)
    joined_on = re.search(r"(?:^|(?<=[a-z]))((?:[kK]|M|G)Wh?)$", heading)  # as in ActivePowerMW, or a bare MW
    first_word = re.search(r"(?i)^([kmg]wh?)[\s_]+", heading)
    for found in (*bracketed, in_two_words, last_word, joined_on, first_word):
        unit = named(found[1]) if found else None
        if not found or not unit:
            continue
        is_set_off = found[0].startswith(("(", "[", "_"))  # else a single letter may be a name, as in Turbine C
        if len(unit) > 1 or is_set_off or unit == "%":
            return (heading[: found.start()] + heading[found.end() :]).strip(" _-,"), unit
    return heading.strip(), None


def kind_of(variable: str) -> str | None:
    kinds = {"amount": "|".join(IN_PERCENT), "power": r".*_mw", "share": "capacity_factor"}
    kinds |= {"speed": r"(wind_speed|wind_[uv])(_\d+m)?|cut_out_speed", "direction": r"wind_direction(_\d+m)?"}
    kinds |= {"temperature": "temperature_c", "pressure": "pressure_hpa", "humidity": "humidity_pct"}
    return next((kind for kind, pattern in kinds.items() if re.fullmatch(pattern, variable)), None)


def checked(unit: str, variable: str) -> str:
    table = UNITS.get(kind_of(variable) or "", {})
    found = named(unit)
    if found not in table or (is_energy(found) and variable != "power_mw"):
        raise bad_argument(typed("unit"), unit, f"is not a unit of {variable}. {choices(unit, table)}")
    return str(found)


def is_total(name: str) -> bool:
    """Whether a heading or a name, without its unit, stands for a sum or a mean of the others."""
    words = set(re.findall(r"[^\W_]+", name.lower()))
    return bool(words & _TOTALS) and words <= _TOTALS | _BESIDE_TOTALS


def is_energy(unit: str | None) -> bool:
    return str(unit).endswith("Wh")
