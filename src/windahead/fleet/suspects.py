"""Spells in which a farm's readings probably do not show the wind: told with hindsight, up to a cut-off."""

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.fleet import quality
from windahead.io.schema import nearest_hub

if TYPE_CHECKING:
    from windahead.fleet.fleet import Fleet

_STORM = 20.0  # m/s; turbines may stop by themselves above this
_SHORTFALL = {"measured wind": 0.15, "forecast wind": 0.35, "its neighbours": 0.4}  # of capacity, by what shows it


def wind_evidence(
    fleet: "Fleet", times: np.ndarray, farms: np.ndarray, until: int
) -> dict[str, Float[np.ndarray, "time farm"]]:
    """Measured and forecast wind speed, where the fleet has them, the better evidence first."""
    found = {"measured wind": fleet.measurements.at(["wind_speed"], until, times, farms)[0]}
    for timeline in fleet.weather.values():
        names = [name for name in timeline.variables if name.startswith("wind_speed")]
        speeds = dict(zip(names, timeline.around(names, np.array(until), times - fleet.step // 2, farms), strict=True))
        if name := nearest_hub([name for name in names if not np.isnan(speeds[name]).all()], "speed"):
            found.setdefault("forecast wind", speeds[name])
    return found


def expected(evidence: Float[np.ndarray, " time"], power: Float[np.ndarray, " time"]) -> np.ndarray:
    """Power at the same rank as the evidence, which a minority of bad readings hardly bends."""
    both = np.flatnonzero(~np.isnan(evidence + power))
    both = both[:: 1 + len(both) // 4001]
    return np.interp(evidence, np.sort(evidence[both]), np.sort(power[both])) if len(both) >= 100 else evidence * np.nan


def suspects(
    fleet: "Fleet",
    times: Int[np.ndarray, " time"],
    farms: np.ndarray,
    power: Float[np.ndarray, "time farm"],
    until: int,
) -> dict[str, Bool[np.ndarray, "time farm"]]:
    """Likely outages, likely curtailment and jittering meters. A true calm and true full power are none of them."""
    short, long = max(2 * HOUR // fleet.step, 3) | 1, (quality.frozen_repeats(fleet.step) + 1) | 1
    series, evidence = power.T.copy(), wind_evidence(fleet, times, farms, until)
    low, high = arrays.fill(series, -1), arrays.fill(series, 2)
    below_top = series < 0.9 * maximum_filter1d(low, 14 * DAY // fleet.step | 1)

    def spells(centres: np.ndarray, width: int) -> np.ndarray:
        return maximum_filter1d(centres, width) & ~np.isnan(series)

    steady = maximum_filter1d(high, short) - minimum_filter1d(low, short) < 0.015
    short_of_wind = steady & below_top & (uniform_filter1d(_shortfall(series, evidence), short) > 1)
    dead = (maximum_filter1d(high, long) - minimum_filter1d(low, long) < 0.006) & below_top & quality.can_freeze(series)
    outage, jitter = spells(short_of_wind & (series < 0.01), short), spells(dead, long)
    return {"outage": outage.T, "jitter": jitter.T, "curtailment": (spells(short_of_wind, short) & ~outage & ~jitter).T}


def _shortfall(series: Float[np.ndarray, "farm time"], evidence: dict[str, np.ndarray]) -> np.ndarray:
    """How far power falls short of the best evidence at each time, as a multiple of what is suspect by it."""
    centred = arrays.unit_deviations(series[:, :: 1 + series.shape[1] // 3001].T).T
    alike, result = centred @ centred.T - 2 * np.eye(len(series)), np.full(series.shape, np.nan, np.float32)
    for farm, power in enumerate(series):
        near = [other for other in np.argsort(-alike[farm], kind="stable")[:3] if alike[farm, other] > 0.7]
        signs = {name: values[:, farm] for name, values in evidence.items()} | {
            "its neighbours": arrays.mean(series[near], 0)
        }
        for name, sign in signs.items():
            if np.isnan(result[farm]).any() and not np.isnan(sign).all():
                result[farm] = arrays.fill(
                    result[farm], (expected(sign, power) - power) * ~(sign > _STORM) / _SHORTFALL[name]
                )
    return arrays.fill(result, 0)
