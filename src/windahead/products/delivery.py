"""The schedule for one day of delivery: which day it is, whether a model reaches it, and its table."""

import math
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import polars as pl
from jaxtyping import Bool, Int

from windahead import clock
from windahead.errors import InputError, bad_argument, choices, typed
from windahead.fleet.fleet import Fleet, Known
from windahead.io.stamps import Instant, instant
from windahead.notice import Notice
from windahead.products.schedule import Gate, energy
from windahead.products.table import Forecasts
from windahead.products.units import Units
from windahead.products.within_steps import spread

# A fleet with neither a reading nor weather for this long is a record, and has its own "today". It is far longer than
# feeds stay dead under a daily job, which is told of them on every day until then.
_RECORD_AFTER = 30 * clock.DAY
_MOST_AHEAD = 7 * clock.DAY  # readings further in the future are no slip of a clock, but made-up data
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class DeliveryDay:
    """A local day, and the origin that its schedule is made from: the last stamp of the grid by the gate.

    `origin`, `start` and `end` are in seconds since 1970.
    """

    gate: Gate
    day: date
    origin: int
    start: int
    end: int
    notices: tuple[Notice, ...] = ()  # about the choice of the day

    @classmethod
    def of(cls, fleet: Fleet, gate: str, day: Instant | None) -> "DeliveryDay":
        """From a user's arguments: the gate's local time, and any time in the day of delivery, or None for tomorrow."""
        closure = Gate.of(gate, fleet.local_zone(typed("gate")))
        notices = []
        if day is not None:
            local_day = closure.day_of(instant(day, fleet.timezone, typed("day")))
        elif _is_record(fleet):
            local_day, notice = _day_after_record(fleet, closure)
            notices.append(notice)
        else:
            local_day = closure.day_of(clock.now()) + _ONE_DAY
        origin = fleet.grid.floor(closure.closes(local_day))
        start, end = closure.delivery(local_day)
        return cls(closure, local_day, origin, start, end, tuple(notices))

    def edges(self, interval: int) -> Int[np.ndarray, " edge"]:
        """The day's start, and then the end of each of its intervals of so many seconds."""
        return np.append(np.arange(self.start, self.end, interval), self.end)

    def check_reach(self, horizon_seconds: int) -> None:
        """Refuse a model whose horizon ends before the day does."""
        needed = self.end - self.origin
        if horizon_seconds < needed:
            gate = f"{self.gate.at:%H:%M}"
            raise InputError(
                f"This day ends {clock.spell(needed)} after the gate, and the model reaches only "
                f"{clock.spell(horizon_seconds)}. Train one with {typed('gate', gate)}.",
                argument=typed("gate"),
                value=gate,
            )

    def describe(self, percent: float) -> str:
        """A sentence that tells the user what is being scheduled."""
        return (
            f"Scheduling {self.day} at q{percent:g}, from what is known at {clock.show(self.origin, self.gate.zone)}."
        )


def _is_record(fleet: Fleet) -> bool:
    """Whether the fleet is data from some other time, and not one that is fed."""
    now = clock.now()
    newest_reading = int(fleet.stamps()[-1])
    weather_ends = [int(timeline.times[-1]) for timeline in fleet.weather.values()]
    return max([newest_reading, *weather_ends]) < now - _RECORD_AFTER or newest_reading > now + _MOST_AHEAD


def _day_after_record(fleet: Fleet, gate: Gate) -> tuple[date, Notice]:
    last_day = gate.day_of(int(fleet.stamps()[-1]) - 1)  # a reading stamped at midnight belongs to the day that it ends
    day = last_day + _ONE_DAY
    when = "in the past" if day <= gate.day_of(clock.now()) else "further ahead"
    sentence = (
        f"This schedule is not for tomorrow but for {day}, {when}, because the fleet's readings end on {last_day}. "
        f"Bring the fleet up to date, or give {typed('day')}."
    )
    return day, Notice("not-tomorrow", sentence)


def interval_seconds(step: clock.Duration) -> int:
    """The length of a schedule's intervals, from the user's `step`. It must divide an hour."""
    length = clock.seconds(step, typed("step"))
    if length < clock.MINUTE or clock.HOUR % length:
        raise bad_argument(typed("step"), step, "does not divide an hour. Give 15m, 30m or 60m.")
    return length


def units_at(level: str, units: Units) -> Bool[np.ndarray, " unit"]:
    """Which units are at the user's `level`: farm, region, cluster or total."""
    chosen = np.array(units.levels) == level.lower()
    if not chosen.any():
        name = typed("level")
        offer = choices(level, dict.fromkeys(units.levels))
        raise InputError(f"{name}: this fleet has no '{level}'. {offer}", argument=name, value=level)
    return chosen


def schedule_table(
    forecasts: Forecasts, known: Known, delivery: DeliveryDay, interval: int, chosen: Bool[np.ndarray, " unit"]
) -> pl.DataFrame:
    """A row for each interval of the day and each chosen unit.

    Args:
        forecasts: From the day's origin alone, with one quantile: the one to schedule.
        known: What had been announced by then.
        delivery: The day.
        interval: In seconds.
        chosen: Which units get rows.

    Returns:
        The columns `start`, `end`, `unit`, `schedule_mw`, `schedule_mwh` and `mean_mw`.
    """
    (percent,) = forecasts.percents
    (quantile_mw,) = forecasts.quantile(percent)
    (mean_mw,) = forecasts.mean
    edges = delivery.edges(interval)
    hours = np.diff(edges)[:, None] / clock.HOUR
    length = math.gcd(forecasts.step, interval)

    def mwh(mw: np.ndarray) -> np.ndarray:
        return energy(spread(mw, known, forecasts.units, length)[:, chosen], delivery.origin, length, edges)

    scheduled_mwh, mean_mwh = mwh(quantile_mw), mwh(mean_mw)
    names = np.array(forecasts.units.names)[chosen]
    return pl.DataFrame(
        {
            "start": clock.datetimes(edges[:-1].repeat(len(names)), delivery.gate.zone),
            "end": clock.datetimes(edges[1:].repeat(len(names)), delivery.gate.zone),
            "unit": np.tile(names, len(hours)),
            "schedule_mw": (scheduled_mwh / hours).ravel(),
            "schedule_mwh": scheduled_mwh.ravel(),
            "mean_mw": (mean_mwh / hours).ravel(),
        }
    )
