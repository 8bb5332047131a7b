"""The terms of a day-ahead schedule: the gate, the quantile that costs least, and the energy in an interval."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from jaxtyping import Float, Int

from windahead import clock
from windahead.errors import InputError, bad_argument, typed
from windahead.products.percents import HIGHEST_PERCENT, LOWEST_PERCENT

# Like 12, 12:00, 12:00:00, 12.30, 12h30, 1230 or 6am.
_TIME_OF_DAY = re.compile(r"(?P<hour>\d\d?)(?:[:.h]?(?P<minute>\d\d))?(?::00)? ?(?P<half>[ap]m)?")
_ONE_DAY = timedelta(days=1)
_MIDNIGHT = time()
_PERCENT_DECIMALS = 4  # the percent names a column, like q33.3333


@dataclass(frozen=True)
class Gate:
    """The local time, on the day before delivery, by which a schedule is due. Instants are seconds since 1970."""

    at: time
    zone: str

    @classmethod
    def of(cls, text: str | time, zone: str) -> "Gate":
        """The gate at a time of day like `12:00` or `6am`, by the clocks of `zone`."""
        try:
            return cls(_time_of_day(str(text)), zone)
        except ValueError:
            raise bad_argument(typed("gate"), str(text), "is not a time of day. Write it like 12:00.") from None

    @property
    def horizon(self) -> int:
        """Seconds from the gate to the end of the next day, with an hour more for the day on which clocks go back."""
        since_midnight = self.at.hour * clock.HOUR + self.at.minute * clock.MINUTE
        return 2 * clock.DAY + clock.HOUR - since_midnight

    def day_of(self, instant: int) -> date:
        """The local day in which an instant lies."""
        return datetime.fromtimestamp(instant, ZoneInfo(self.zone)).date()

    def closes(self, day: date) -> int:
        """The instant of the gate for delivery on `day`."""
        return self._instant(day - _ONE_DAY, self.at)

    def delivery(self, day: date) -> tuple[int, int]:
        """The instants at which a local day starts and ends."""
        return self._instant(day, _MIDNIGHT), self._instant(day + _ONE_DAY, _MIDNIGHT)

    def days(self, first: int, last: int) -> list[date]:
        """The delivery days whose gates close from the instant `first` to the instant `last`."""
        days = []
        day = self.day_of(first)
        while self.closes(day) <= last:
            if self.closes(day) >= first:
                days.append(day)
            day += _ONE_DAY
        return days

    def _instant(self, day: date, at: time) -> int:
        return int(datetime.combine(day, at, ZoneInfo(self.zone)).timestamp())


def _time_of_day(text: str) -> time:
    """Raises a ValueError for anything else, as `time` does for 25:00."""
    found = _TIME_OF_DAY.fullmatch(text.strip().lower())
    if not found:
        raise ValueError(text)
    hour = int(found["hour"])
    if found["half"] == "am":
        hour = hour % 12
    elif found["half"] == "pm":
        hour = hour % 12 + 12
    return time(hour, int(found["minute"] or 0))


@dataclass(frozen=True)
class Prices:
    """What each MWh costs that is delivered short of the schedule, and beyond it."""

    shortfall: float = 1.0
    surplus: float = 1.0

    def __post_init__(self) -> None:
        rule = f"{typed('shortfall')} and {typed('surplus')} are costs per MWh. Give numbers from 0 up, not both 0."
        for name, price in {"shortfall": self.shortfall, "surplus": self.surplus}.items():
            if not 0 <= price < np.inf or self.shortfall == self.surplus == 0:
                raise InputError(rule, argument=typed(name), value=price)

    @property
    def percent(self) -> float:
        """The quantile, in percent, at which one more MWh in the schedule is expected to save as much as it costs."""
        percent = 100 * self.surplus / (self.shortfall + self.surplus)
        return round(float(np.clip(percent, LOWEST_PERCENT, HIGHEST_PERCENT)), _PERCENT_DECIMALS)

    def cost(
        self, scheduled_mwh: Float[np.ndarray, "*any"], actual_mwh: Float[np.ndarray, "*any"]
    ) -> Float[np.ndarray, "*any"]:
        """What each deviation from the schedule costs, in the currency of the prices."""
        of_surplus = self.surplus * (actual_mwh - scheduled_mwh)
        of_shortfall = self.shortfall * (scheduled_mwh - actual_mwh)
        return np.maximum(of_surplus, of_shortfall)  # the one that does not apply is negative


def energy(
    mw: Float[np.ndarray, "lead unit"], origin: int, step: int, edges: Int[np.ndarray, " edge"]
) -> Float[np.ndarray, "edge-1 unit"]:
    """The MWh between each two neighbouring `edges`. However a span is cut, its parts add up to the same.

    Args:
        mw: The mean power in each step after the origin.
        origin: In seconds since 1970.
        step: In seconds.
        edges: Rising instants in seconds since 1970, which need not lie on the fleet's grid.
    """
    leads, units = mw.shape
    step_ends = origin + step * np.arange(leads + 1)
    mwh_so_far = np.vstack([np.zeros(units), mw.cumsum(axis=0, dtype=np.float64) * step / clock.HOUR])
    mwh_at_edges = [np.interp(edges, step_ends, of_unit) for of_unit in mwh_so_far.T]
    return np.diff(mwh_at_edges).T
