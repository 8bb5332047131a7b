"""The headings that people give to the columns that we know."""

import re

from windahead.io.schema import FARMS, MEASUREMENTS, OUTAGES, TURBINES, WEATHER, Schema

# Patterns are for headings in lower case, without units, spaces or marks. A group catches a height in metres.
_AVERAGE = "(?:avg|mean)?"
_HEIGHT = r"(?:at)?(?:(\d+)m?)?"
_WHEN = "(?:time|date|datetime|timestamp)?"
_OF = "(?:outage|event|unavailability|interval|period)?"
START = rf"{_OF}{_WHEN}(?:start|from|begin|beginning)(?:of)?{_WHEN}|(?:datum|zeit)?von|beginn"
END = rf"{_OF}{_WHEN}(?:end|to|until|stop|ending){_WHEN}|(?:datum|zeit)?bis|ende"
_CAPACITY = r"(installed|rated|nameplate|nominal)?capacity|(installed|rated|nominal)(power)?|rating|nennleistung"
_FARM = r"(wind)?(farm|site|plant|park|station)(name|id)?"
_TURBINE = r"(wind)?(turbine?|wtg|wt|wec|wea|turb)(name|id|no|number)?"
COMMISSIONED = (
    r"(date|year)?(of)?(commission(ed|ing)|commercialoperations?|inservice|online|operational|inbetriebnahme)"
    r"(date|year|since|from|datum|sdatum|jahr)?|cod"
)
# A bare "curtailment" is mostly the power that was lost, and so is no limit.
_LIMIT = (
    r"(max(imum)?)?(export|grid|feedin|curtailment|dispatch|output|agc|tso|dso)?(active)?(power)?"
    r"(limit(ation)?|setpoint|cap)|curtailment(order|level)|curtailedto|max(imum)?export(capacity)?"
    r"|sollwert|(einspeise|leistungs)(limit|grenze|begrenzung)"
)
# The causes for which a farm's output is capped, and not scaled
CAPPING_CAUSE = (
    r"(?i)curtail|(export|grid|network|feed.?in)[ _-](limit|constraint|restriction)|congestion|redispatch|set.?point"
    r"|abregel|einsman|einspeisemanagement"
)
_PLACE = {
    "latitude": r"lat(itude)?",
    "longitude": r"lon(g|gitude)?|lng",
    "hub_height_m": r"hubheightm?",
    "capacity_mw": _CAPACITY,
    "turbine": _TURBINE,
}
_AIR = {
    "wind_speed": rf"{_AVERAGE}(?:windspeed|speed|ws|wspd|windgeschwindigkeit){_AVERAGE}{_HEIGHT}",
    "wind_direction": rf"{_AVERAGE}(?:winddirection|winddir|direction|wd|wdir|windrichtung){_AVERAGE}{_HEIGHT}",
    "wind_u": rf"(?:wind)?u(?:wind|component)?{_HEIGHT}",
    "wind_v": rf"(?:wind)?v(?:wind|component)?{_HEIGHT}",
    "temperature_c": r"(ambient|air|outdoor)?temp(erature?)?(2m)?|t2m",
    "pressure_hpa": r"(air|surface)?pressure|sp",
    "humidity_pct": r"(relative)?humidity(2m)?|rh|r2",
    "received_at": r"receivedat",
}
PATTERNS: dict[Schema, dict[str, str]] = {
    FARMS: {
        "farm": _FARM,
        "region": "region",
        **_PLACE,
        "valid_from": rf"(valid|effective)(from|since|date)|from|since|asof|(start)?date|year|gültigab|{COMMISSIONED}",
        "turbine_type": r"(wind)?(turbine|wtg)(type|model)|anlagentyp",
        "cut_out_speed": r"cutout(wind)?(speed)?|abschalt(wind)?geschwindigkeit",
        "capacity_factor": r"(net|expected|annual)?(capacity|load)factor|n?cf",
        "metered": r"(is)?metered|hasmeter",
    },
    TURBINES: {"farm": _FARM, **_PLACE},
    MEASUREMENTS: {
        "farm": _FARM,
        "turbine": _TURBINE,
        "curtailed": "curtailed",
        "available_mw": r"available(capacity)?|availability",
        "limit_mw": _LIMIT,
        "capacity_mw": r"(installed|monitored|nameplate)?(wind)?capacity|installed(power)?|installierteleistung",
        **_AIR,
    },
    WEATHER: {
        "farm": _FARM,
        "source": r"source|model",
        "issued_at": r"issued?(at|time|date)?|(model)?run(time)?|init(time)?|(forecast)?referencetime",
        "lead_hours": r"(lead(time)?|horizon|hors|forecasthour|fhr|step)(h|hrs?|hours)?",
        **_AIR,
    },
    OUTAGES: {
        "farm": rf"{_FARM}|(production|generation)?unit(name)?|asset(name)?",
        "turbine": _TURBINE,
        "start": START,
        "end": END,
        "announced_at": rf"(announced|published|publication|announcement)(at)?{_WHEN}",
        "available_mw": r"(available|remaining)(capacity|power)?|availability",
        "limit_mw": _LIMIT,
        "unavailable_mw": r"(unavailable|lost)(capacity|power)?|reduction",
        "duration": r"(stop|outage)?(duration|downtime|dauer)(s|secs?|seconds|mins?|minutes|h|hrs?|hours)?",
        "outage_id": r"(message|outage|umm|remit)(id|no|number)|mrid",
        "cause": r"(event|outage|unavailability)?(reason|cause|type|category)|grund|ursache",
        "status": r"(event|outage|message)?(status|state)",
    },
}


def column_for(letters: str, schema: Schema) -> str | None:
    """Our name for a heading's letters. In weather, wind keeps its height."""
    for column, pattern in PATTERNS[schema].items():
        found = re.fullmatch(pattern, letters)
        if found:
            has_height = schema is WEATHER and column.startswith("wind") and found[1]
            return f"{column}_{found[1]}m" if has_height else column
    return None
