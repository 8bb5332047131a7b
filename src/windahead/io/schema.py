"""The four tables of a fleet, their columns, and the names that people give those."""

import re
from dataclasses import dataclass

WIND = re.compile(r"wind_(speed|direction)(?:_(\d+)m)?")
TIMES = ("time", "issued_at", "received_at", "start", "end", "announced_at", "valid_from")
TEXTS = ("farm", "region", "source", "cluster", "turbine")

# What nature allows. Any other value is a sensor's fault or another unit.
PLAUSIBLE = {
    "wind_speed": (0.0, 75.0),
    "wind_direction": (-180.0, 360.0),
    "temperature_c": (-80.0, 60.0),
    "humidity_pct": (0.0, 110.0),
    "pressure_hpa": (450.0, 1100.0),
}
PLAUSIBLE_SHARE = (-0.25, 1.5)  # of capacity
# Of capacity. More is taken to be in another unit. A grid connection may be made for several times the first phase.
MOST_SHARE = {"available_mw": 1.5, "limit_mw": 5.0}

# An export may give these in percent of capacity. `withheld_mw` is what a cap takes off the capacity.
IN_PERCENT = {f"{amount}_mw": f"{amount}_pct" for amount in ("available", "unavailable", "limit", "withheld")}
_OTHER_HEADINGS = {  # by their letters
    "humidity": "humidity_pct",
    **dict.fromkeys(["cutout", "cutoutms", "cutoutspeedms", "cutoutwindspeed", "cutoutwindspeedms"], "cut_out_speed"),
    **dict.fromkeys(["exportlimitmw", "gridlimitmw"], "limit_mw"),
}


PLAIN_SOURCE = "weather"  # the source of rows that name none
OPEN_METEO = "open-meteo-"  # begins the name of each source that was fetched from there
_HUB_HEIGHT_M = 100


def nearest_hub(variables: list[str], quantity: str, suffix: str = "") -> str:
    """Of the heights at which wind speed or direction is given, the one nearest to a usual hub."""
    found = [WIND.fullmatch(name.removesuffix(suffix)) for name in variables if name.endswith(suffix)]
    distances = {}
    for wind in found:
        if wind and wind[1] == quantity:
            height = int(wind[2] or _HUB_HEIGHT_M)
            distances[wind[0]] = abs(height - _HUB_HEIGHT_M)
    return min(sorted(distances), key=distances.__getitem__, default="")


@dataclass(frozen=True)
class Schema:
    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    predictors: bool = False  # whether other numeric columns are read too

    def column(self, heading: str) -> str:
        """The column that a heading such as `Wind Speed 100 m (m/s)` stands for."""
        letters = re.sub(r"[\W_]", "", heading.lower())
        wind = re.fullmatch(r"wind(speed|direction)(?:at)?(?:(\d+)m)?(?:ms|mps|deg|degrees)?", letters)
        if wind:
            return f"wind_{wind[1]}" + (f"_{wind[2]}m" if wind[2] else "")
        for name in self.required + self.optional:
            if letters == name.replace("_", "") or _OTHER_HEADINGS.get(letters) == name:
                return name
        return re.sub(r"\W+", "_", heading.lower()).strip("_")

    def knows(self, column: str) -> bool:
        return column in self.required + self.optional or (self.predictors and bool(WIND.fullmatch(column)))


_AIR = ("wind_speed", "wind_direction", "temperature_c", "pressure_hpa", "humidity_pct")
_SITE = ("latitude", "longitude", "hub_height_m", "region")
_PLANT = ("available_mw", "limit_mw")  # the first scales a farm's output, and the second caps it
_BUILD = ("valid_from", "turbine", "cut_out_speed", "capacity_factor", "metered")  # `turbine` is their type
FARMS = Schema("farms", ("farm", "capacity_mw"), (*_SITE, *_BUILD))
MEASUREMENTS = Schema("measurements", ("time", "farm", "power_mw"), (*_AIR, "curtailed", *_PLANT, "received_at"))
WEATHER = Schema("weather", ("time", "farm"), ("issued_at", "received_at", "source", *_AIR), predictors=True)
OUTAGES = Schema("outages", ("farm", "start", "end", "announced_at"), _PLANT)
CLUSTERS = Schema("clusters", ("farm", "cluster"), ())  # a user's own grouping, which is not part of the folder
RIVAL = Schema("rival", ("time", "farm", "power_mw"), ("issued_at",))  # someone else's forecast
# Only imports have this one.
TURBINES = Schema("turbines", ("farm", "turbine", "capacity_mw"), ("latitude", "longitude", "hub_height_m"))
SCHEMAS = (FARMS, MEASUREMENTS, WEATHER, OUTAGES)
