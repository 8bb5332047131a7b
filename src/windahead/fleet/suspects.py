"""Spells in which a farm's readings probably do not show the wind: told with hindsight, up to a cut-off.

Power is a share of capacity throughout.
"""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from windahead import arrays
from windahead.clock import DAY, HOUR
from windahead.fleet import quality
from windahead.fleet.fleet import Fleet
from windahead.io.schema import nearest_hub

_MEASURED = "measured wind"
_FORECAST = "forecast wind"
_NEIGHBOURS = "its neighbours"
# How far power must fall short of what each kind of evidence lets one expect. Weaker evidence needs more.
_SUSPECT_SHORTFALL = {_MEASURED: 0.15, _FORECAST: 0.35, _NEIGHBOURS: 0.4}
_STORM = 20.0  # m/s; turbines may stop by themselves above this

_SHORTEST_SPELL = 2 * HOUR  # of an outage or a curtailment
_FEWEST_STEPS_IN_A_SPELL = 3
_STEADY_RANGE = 0.015  # power that stays within this is held at a limit
_JITTER_RANGE = 0.006  # a meter that stays within this for as long as a frozen one shows only its own noise
_STOPPED_BELOW = 0.01  # a spell below this is an outage, and above it a curtailment
_PEAK_WINDOW = 14 * DAY  # the highest reading in this stands for full power
_NEAR_PEAK = 0.9  # of that reading; from here up, steady power is no sign of trouble
_BELOW_ANY_SHARE = -1
_ABOVE_ANY_SHARE = 2

_MOST_NEIGHBOURS = 3
_NEIGHBOUR_CORRELATION = 0.7  # the power of a neighbour correlates by more than this
_CORRELATION_STAMPS = 3001  # a longer history is thinned to about this many, for speed
_CURVE_STAMPS = 4001  # likewise for `expected`
_FEWEST_CURVE_STAMPS = 100


def wind_evidence(
    fleet: Fleet, times: Int[np.ndarray, " time"], farms: Int[np.ndarray, " farm"], until: int
) -> dict[str, Float[np.ndarray, "time farm"]]:
    """Wind speeds in m/s as known by `until`, the better evidence first: measured, then forecast if there is any."""
    (measured,) = fleet.measurements.at(["wind_speed"], until, times, farms)
    middles = times - fleet.step // 2
    for timeline in fleet.weather.values():
        names = [name for name in timeline.variables if name.startswith("wind_speed")]
        speeds = timeline.around(names, np.array(until), middles, farms)
        given = {name: speed for name, speed in zip(names, speeds, strict=True) if not np.isnan(speed).all()}
        at_hub = nearest_hub(list(given), "speed")
        if at_hub:
            return {_MEASURED: measured, _FORECAST: given[at_hub]}
    return {_MEASURED: measured}


def expected(evidence: Float[np.ndarray, " time"], power: Float[np.ndarray, " time"]) -> Float[np.ndarray, " time"]:
    """Power at the same rank as the evidence, which a minority of bad readings hardly bends. NaN if data is scarce."""
    both = np.flatnonzero(~np.isnan(evidence + power))
    sample = both[:: 1 + len(both) // _CURVE_STAMPS]
    if len(sample) < _FEWEST_CURVE_STAMPS:
        return np.full_like(evidence, np.nan)
    return np.interp(evidence, np.sort(evidence[sample]), np.sort(power[sample]))


def suspects(
    fleet: Fleet,
    times: Int[np.ndarray, " time"],
    farms: Int[np.ndarray, " farm"],
    power: Float[np.ndarray, "time farm"],
    until: int,
) -> dict[str, Bool[np.ndarray, "time farm"]]:
    """Which readings lie in a likely `outage`, under likely `curtailment`, or show the `jitter` of a dead meter.

    A true calm and true full power are none of them.

    Args:
        fleet: Gives the wind to compare with.
        times: The stamps of `power`, in seconds since 1970.
        farms: The positions of its farms in the fleet.
        power: The readings, with NaN for those that are already distrusted.
        until: The cut-off, in seconds since 1970.
    """
    series = power.T.copy()  # farm, time: the filters run along the last axis
    short_window = _odd(max(_SHORTEST_SPELL // fleet.step, _FEWEST_STEPS_IN_A_SPELL))
    long_window = _odd(quality.frozen_repeats(fleet.step) + 1)
    gaps_low = arrays.fill(series, _BELOW_ANY_SHARE)
    gaps_high = arrays.fill(series, _ABOVE_ANY_SHARE)

    def range_within(window: int) -> Float[np.ndarray, "farm time"]:
        """From the lowest to the highest reading around each time. A gap makes it wide."""
        return maximum_filter1d(gaps_high, window) - minimum_filter1d(gaps_low, window)

    def spells_around(centres: Bool[np.ndarray, "farm time"], window: int) -> Bool[np.ndarray, "farm time"]:
        return maximum_filter1d(centres, window) & ~np.isnan(series)

    peak = maximum_filter1d(gaps_low, _odd(_PEAK_WINDOW // fleet.step))
    below_peak = series < _NEAR_PEAK * peak
    shortfall = _shortfall(series, wind_evidence(fleet, times, farms, until))
    short_of_wind = uniform_filter1d(shortfall, short_window) > 1
    held_down = (range_within(short_window) < _STEADY_RANGE) & below_peak & short_of_wind
    meter_is_dead = (range_within(long_window) < _JITTER_RANGE) & below_peak & quality.can_freeze(series)

    outage = spells_around(held_down & (series < _STOPPED_BELOW), short_window)
    jitter = spells_around(meter_is_dead, long_window)
    curtailment = spells_around(held_down, short_window) & ~outage & ~jitter
    return {"outage": outage.T, "jitter": jitter.T, "curtailment": curtailment.T}


def _odd(steps: int) -> int:
    """Rounded up to an odd number, so that a window has a centre."""
    return steps if steps % 2 else steps + 1


def _shortfall(
    series: Float[np.ndarray, "farm time"], wind: dict[str, Float[np.ndarray, "time farm"]]
) -> Float[np.ndarray, "farm time"]:
    """How far power falls short of the best evidence at each time, as a multiple of what is suspect by it."""
    result = np.full(series.shape, np.nan, np.float32)
    for farm, neighbours in enumerate(_neighbours(series)):
        power = series[farm]
        evidence = {kind: speeds[:, farm] for kind, speeds in wind.items()}
        evidence[_NEIGHBOURS] = arrays.mean(series[neighbours], 0)
        for kind, values in evidence.items():  # each kind fills the gaps that the better ones have left
            if not np.isnan(result[farm]).any() or np.isnan(values).all():
                continue
            missing = expected(values, power) - power
            counts = ~(values > _STORM)
            result[farm] = arrays.fill(result[farm], missing * counts / _SUSPECT_SHORTFALL[kind])
    return arrays.fill(result, 0)


def _neighbours(series: Float[np.ndarray, "farm time"]) -> list[Int[np.ndarray, " neighbour"]]:
    """For each farm, the few others whose power is most like its own."""
    farms, stamps = series.shape
    sample = series[:, :: 1 + stamps // _CORRELATION_STAMPS]
    deviations = arrays.unit_deviations(sample.T).T
    correlations = deviations @ deviations.T - 2 * np.eye(farms)  # a farm's own falls to -1, so it is never chosen
    neighbours = []
    for with_others in correlations:
        closest = np.argsort(-with_others, kind="stable")[:_MOST_NEIGHBOURS]
        neighbours.append(closest[with_others[closest] > _NEIGHBOUR_CORRELATION])
    return neighbours
