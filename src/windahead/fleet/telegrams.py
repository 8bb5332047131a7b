"""What gives a bad reading away. Power is a share of capacity.

A telegram is the readings of one stamp that arrive within the same step. A fault of the feed shows in all of it at
once, and the wind does not: it takes its time to cross a fleet, and slows each farm in its own way. The thresholds lie
beyond nearly all that eight public fleets show; docs/benchmarks.md counts the rest.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

SPIKE, WRONG_UNIT, LOST_LINK, ALL_AT_ONCE = "spike", "wrong unit", "lost link", "all at once"

OVER_CAPACITY = 1.1  # no turbine overshoots by more
_JUMP_OVER_CAPACITY = 0.2  # a farm whose capacity is only understated passes it gradually
_MULTIPLIED_BY = 6.0  # or more, as when a decimal point slips
_LONE_RISE = 0.75  # in one step, at a farm that was running
_RUNNING = 0.03
_FULL_POWER = 0.85
_FALLEN_TO = 0.3  # of the reading before
_STEADY = 0.65  # a fleet whose last two readings differ by more than this factor was on the move already
_FLEET_RISE = 0.4
_FEWEST_FARMS = 3
_NEARLY_ALL = 0.8
_LEAST_LOAD_BEFORE_ZERO = 0.08  # from less, a few farms do fall calm together
_LEAST_LOAD_BEFORE_FALL = 0.3  # from less, a lull does take most of it
_NO_LULL_BELOW = 0.02  # of the reading before; no lull leaves every farm just this much
_SAME_FACTOR_WITHIN = 1.6  # between the farms that fell least and most, for a change of unit
_FACTOR_MARGIN = 1.3  # on what full power would read in that unit
_CALM_SPEED = 3.0  # m/s; a measured wind does not go from here to exactly zero

Values = Float[np.ndarray, " reading"]
Which = Bool[np.ndarray, " reading"]


class Readings(NamedTuple):
    """Readings, each with its farm's two before it, as they were known when it came. Any may be NaN."""

    mw: Values
    share: Values
    before: Values
    earlier: Values

    def of(self, chosen: np.ndarray) -> "Readings":
        return Readings(*(values[chosen] for values in self))

    @property
    def was_running(self) -> Which:
        return self.before > _RUNNING

    @property
    def fell(self) -> Which:
        return self.was_running & (self.share < _FALLEN_TO * self.before)

    @property
    def rose(self) -> Which:
        return self.share - self.before > _FLEET_RISE

    @property
    def is_over(self) -> Which:
        return self.share > OVER_CAPACITY

    @property
    def joins_the_last(self) -> Which:
        """Whether each has just taken the value of the reading listed before it."""
        is_equal = (self.mw == np.roll(self.mw, 1)) & (self.mw > 0) & (self.share < _FULL_POWER)
        return is_equal & (self.share != self.before) & (np.abs(self.before - np.roll(self.before, 1)) > 0)

    @property
    def moved(self) -> Which:
        return self.fell | self.rose | self.is_over


class Verdict(NamedTuple):
    """Bad readings. The fault goes on for as long as each one's farm reads from `lowest` to `highest`."""

    kind: str
    is_bad: Which
    lowest: Values | float
    highest: Values | float

    def of(self, chosen: np.ndarray) -> "Verdict":
        lowest, highest = (np.broadcast_to(bound, self.is_bad.shape)[chosen] for bound in (self.lowest, self.highest))
        return Verdict(self.kind, self.is_bad[chosen], lowest, highest)


def alone(readings: Readings, wind: Values, wind_before: Values) -> list[Verdict]:
    """What shows in single readings. The winds are measured, in m/s."""
    rise = readings.share - np.fmax(readings.before, readings.earlier)
    jumps_over = readings.is_over & ~(readings.share - readings.before < _JUMP_OVER_CAPACITY)
    is_multiplied = readings.was_running & (readings.share > _MULTIPLIED_BY * readings.before)
    halfway = np.sqrt(np.abs(readings.share * readings.before)).clip(max=OVER_CAPACITY)  # in proportion
    leaps = (rise > _LONE_RISE) & (readings.before > 0) & ~readings.is_over
    all_is_zero = readings.was_running & (readings.mw == 0) & (wind == 0) & (wind_before > _CALM_SPEED)
    return [
        Verdict(WRONG_UNIT, jumps_over & is_multiplied, halfway, np.inf),
        Verdict(SPIKE, jumps_over & ~is_multiplied, OVER_CAPACITY, np.inf),
        Verdict(SPIKE, leaps, np.nan, np.nan),
        Verdict(LOST_LINK, all_is_zero, 0, 0),
    ]


def judge(telegram: Readings) -> Verdict | None:
    """What shows only in a telegram as a whole."""
    for check in (_too_large, _one_value, _zeros, _fall, _rise):
        verdict = check(telegram)
        if verdict:
            return verdict
    return None


def _is_most(chosen: Which, of: Which, part: float) -> bool:
    return bool(chosen.sum() >= max(_FEWEST_FARMS, part * of.sum()))


def _too_large(telegram: Readings) -> Verdict | None:
    """As in kW. The readings of nearly calm farms look possible, and are as wrong as the others."""
    produces = telegram.mw > 0
    if _is_most(telegram.is_over, produces, 0.5):
        return Verdict(WRONG_UNIT, produces, np.nan, np.nan)
    return None


def _one_value(telegram: Readings) -> Verdict | None:
    is_the_same = telegram.mw == np.median(telegram.mw)
    has_just_joined = telegram.of(is_the_same).joins_the_last.sum() >= _FEWEST_FARMS
    if has_just_joined and _is_most(is_the_same, ~np.isnan(telegram.mw), _NEARLY_ALL):
        return Verdict(ALL_AT_ONCE, is_the_same, telegram.share, telegram.share)
    return None


def _zeros(telegram: Readings) -> Verdict | None:
    dropped = telegram.was_running & (telegram.mw == 0)
    are_all = 2 <= dropped.sum() == telegram.was_running.sum()
    if (are_all or _is_most(dropped, telegram.was_running, 0.5)) and _was_steady(telegram, dropped):
        is_sure = telegram.before[dropped].mean() >= _LEAST_LOAD_BEFORE_ZERO
        return Verdict(LOST_LINK, (telegram.mw == 0) & (telegram.before > 0), 0, 0) if is_sure else None
    return None


def _fall(telegram: Readings) -> Verdict | None:
    fell = telegram.fell
    if not _is_most(fell, telegram.was_running, _NEARLY_ALL) or not _was_steady(telegram, fell):
        return None
    factors = telegram.share[fell] / telegram.before[fell]
    low, middle, high = np.quantile(factors, [0.2, 0.5, 0.8])
    was_windy = telegram.before[fell].mean() >= _LEAST_LOAD_BEFORE_FALL
    if 0 < high < _SAME_FACTOR_WITHIN * low and (was_windy or middle < _NO_LULL_BELOW):
        return Verdict(WRONG_UNIT, telegram.share <= _FACTOR_MARGIN * middle, -np.inf, _FACTOR_MARGIN * middle)
    if was_windy:
        return Verdict(ALL_AT_ONCE, fell, telegram.share, telegram.share)
    return None


def _rise(telegram: Readings) -> Verdict | None:
    rose = telegram.rose & (telegram.before > 0)  # a fleet that was stopped does start at once
    if _is_most(rose, ~np.isnan(telegram.before), _NEARLY_ALL) and _was_steady(telegram, rose):
        return Verdict(ALL_AT_ONCE, rose, np.nan, np.nan)
    return None


def _was_steady(telegram: Readings, chosen: Which) -> bool:
    """False for farms that were on their way, as when a storm shuts their turbines one after another."""
    has_both = chosen & ~np.isnan(telegram.earlier)
    lower, higher = sorted([telegram.before[has_both].sum(), telegram.earlier[has_both].sum()])
    return bool(lower >= _STEADY * higher)
