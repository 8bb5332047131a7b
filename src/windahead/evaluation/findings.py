"""The kinds of trouble that `check` reports, what training does about each, and the tests that find some of them."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead import arrays, clock
from windahead.fleet.fleet import END_OF_TIME, Fleet
from windahead.fleet.suspects import expected
from windahead.fleet.timeline import Timeline
from windahead.io.plausibility import Remark
from windahead.io.schema import nearest_hub

_TAKEN_AS_GAPS = "Training takes them as gaps."
_ONSET_NOT_LEARNT = "Training never learns their onset or fits curves to them."
REMEDIES = {  # in the order in which findings are listed
    "fault": "Training refuses the fleet until this is mended.",
    "no readings": "It follows the metered farms near it. If it has no meter, set metered to false in farms.csv.",
    "gaps": "Gaps are never targets, and models forecast through them.",
    "duplicates": "Equal rows count once.",
    "other step": "It is brought to the fleet's step, keeping its energy.",
    "sentinels": _TAKEN_AS_GAPS,
    "impossible values": _TAKEN_AS_GAPS,
    "over capacity": "Training clips them to capacity. Check capacity_mw.",
    "far below capacity": (
        "Training learns the level, but scores are shares of the capacity. Check the unit and capacity_mw."
    ),
    "speed unit": "Models scale speed by its mean, so they cope. Convert it to m/s all the same.",
    "swapped columns": "Training cannot tell. Swap the columns back.",
    "frozen meter": "Training takes them as gaps, and learns only how long such spells last.",
    "jittering meter": _ONSET_NOT_LEARNT,
    "likely curtailment": _ONSET_NOT_LEARNT,
    "likely outage": _ONSET_NOT_LEARNT,
    "curtailed or limited": _TAKEN_AS_GAPS,
    "bad weather run": "It is set aside, so training and forecasts use the run before it, or do without.",
    "set aside": "The screen takes them for faults of the feed. Training and forecasts take them as gaps.",
    "no weather delay": "A shorter true delay would make forecasts better, and a longer one backtests too good.",
    "no weather": "It borrows the weather of the other farms.",
    "shifted weather": (
        "fleetnet reads six hours around each target, so it learns a small shift. Mend the time zone or stamps."
    ),
}

_LOW_PEAK = 0.3  # a share of capacity that a farm should pass within `_LONG_ENOUGH` of readings
_LONG_ENOUGH = 14 * clock.DAY
_TINY_PEAK = 0.002  # a peak below this is reported however few readings there are
_HIGH_MEDIAN_SPEED = 14  # m/s; a higher median suggests km/h or knots
_OFTEN_ZERO = 0.03  # shares of the readings: power is often zero, and wind speed hardly ever
_HARDLY_EVER_ZERO = 0.003

_MOST_SHIFT = 13 * clock.HOUR
_SHIFT_STEP = clock.HOUR // 2
_SHIFTS = np.arange(-_MOST_SHIFT, _MOST_SHIFT + 1, _SHIFT_STEP)
_LEAST_SHIFT = clock.HOUR  # a smaller one is not reported
_SHIFTED_MISS = 0.985  # nor is one that leaves more than this share of the squared error
_SHIFT_STAMPS = 3001  # at most this many times, and this many farms, are tried at each shift
_SHIFT_FARMS = 8


def table(remarks: list[Remark]) -> pl.DataFrame:
    """A row for each remark, with what training does about it, in the order of `REMEDIES`."""
    kinds = list(REMEDIES)
    in_order = sorted(remarks, key=lambda remark: kinds.index(remark.kind))
    rows = [(remark.kind, remark.farm, remark.count, remark.detail, REMEDIES[remark.kind]) for remark in in_order]
    schema = {"finding": pl.String, "farm": pl.String, "count": pl.Int64, "detail": pl.String, "training": pl.String}
    return pl.DataFrame(rows, schema, orient="row")


def about_spells(
    fleet: Fleet, farm: str, times: Int[np.ndarray, " time"], flags: Mapping[str, Bool[np.ndarray, " time"]]
) -> list[Remark]:
    """A remark for each kind of flag that a farm has at any time, with its longest spell."""
    remarks = []
    for kind, flagged in flags.items():
        if not flagged.any():
            continue
        changes = np.flatnonzero(np.diff(flagged, prepend=False, append=False))
        starts, ends = changes.reshape(-1, 2).T
        steps = ends - starts
        longest = steps.argmax()
        length = clock.spell(int(steps[longest]) * fleet.step)
        since = clock.show(times[starts[longest]], fleet.timezone)
        detail = f"{flagged.mean():.1%} of steps; the longest spell is {length} from {since}."
        remarks.append(Remark(kind, farm, int(flagged.sum()), detail))
    return remarks


def about_magnitudes(
    fleet: Fleet, farm: str, power: Float[np.ndarray, " time"], winds: Mapping[str, Float[np.ndarray, " time"]]
) -> list[Remark]:
    """Signs of a wrong unit, a wrong capacity, swapped columns or missing weather.

    Args:
        fleet: The farm's fleet.
        farm: Its name.
        power: Its readings, as shares of capacity.
        winds: Its "measured wind" and "forecast wind" in m/s, as far as it has them.
    """
    if np.isnan(power).all():
        return [Remark("no readings", farm, 1, "It has no usable power.")]

    remarks = []
    peak = float(np.nanmax(power))
    is_long = np.count_nonzero(~np.isnan(power)) * fleet.step > _LONG_ENOUGH
    if peak < (_LOW_PEAK if is_long else _TINY_PEAK):
        remarks.append(Remark("far below capacity", farm, 1, f"Its highest reading is {peak:.2%} of its capacity."))

    for kind, speed in winds.items():
        median = float(np.nanmedian(speed))
        if median > _HIGH_MEDIAN_SPEED:
            detail = f"The median {kind} speed is {median:.0f}, as if in km/h or knots."
            remarks.append(Remark("speed unit", farm, 1, detail))

    wind_is_often_zero = "measured wind" in winds and np.mean(winds["measured wind"] == 0) > _OFTEN_ZERO
    if wind_is_often_zero and np.mean(power == 0) <= _HARDLY_EVER_ZERO:
        detail = "wind_speed is often zero and power_mw never is, as if each held the other."
        remarks.append(Remark("swapped columns", farm, 1, detail))

    if fleet.weather and "forecast wind" not in winds:
        remarks.append(Remark("no weather", farm, 1, "It has no forecast wind speed over its readings."))
    return remarks


def about_shifts(fleet: Fleet) -> list[Remark]:
    """A remark for each source of weather whose wind would explain power better if its stamps were moved."""
    stamps = fleet.stamps()
    times = stamps[:: 1 + len(stamps) // _SHIFT_STAMPS]
    farms = np.arange(0, len(fleet.names), 1 + len(fleet.names) // _SHIFT_FARMS)
    power = fleet.potential(times, END_OF_TIME, farms)
    middles = times - fleet.step // 2

    remarks = []
    for source, weather in fleet.weather.items():
        misses = _misses_by_shift(weather, middles, farms, power)
        if np.isnan(misses).all():
            continue
        best = np.nanargmin(misses)
        shift = int(_SHIFTS[best])
        (unshifted,) = misses[_SHIFTS == 0]
        if abs(shift) >= _LEAST_SHIFT and misses[best] < _SHIFTED_MISS * unshifted:
            fault = f"{clock.spell(abs(shift))} too {'late' if shift > 0 else 'early'}"
            detail = f"The stamps of '{source}' seem about {fault}: moved, its wind explains power better."
            remarks.append(Remark("shifted weather", None, 1, detail))
    return remarks


def _misses_by_shift(
    weather: Timeline,
    times: Int[np.ndarray, " time"],
    farms: Int[np.ndarray, " farm"],
    power: Float[np.ndarray, "time farm"],
) -> Float[np.ndarray, " shift"]:
    """The mean squared error of the power that the wind implies, with the wind read at each of `_SHIFTS`."""
    variable = nearest_hub(list(weather.variables), "speed")
    (speeds,) = weather.around([variable], np.array(END_OF_TIME), times + _SHIFTS[:, None], farms)
    misses = []
    for shifted in speeds:
        by_farm = []
        for farm_speed, farm_power in zip(shifted.T, power.T, strict=True):
            error = expected(farm_speed, farm_power) - farm_power
            by_farm.append(arrays.mean(error**2, 0))
        misses.append(by_farm)
    return arrays.mean(np.array(misses), 1)
