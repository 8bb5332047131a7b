"""Day-ahead schedules: the gate, the delivery day, and the quantile that costs least."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from jaxtyping import Float, Int

from windahead import clock
from windahead.errors import InputError


@dataclass(frozen=True)
class Gate:
    """The local time, on the day before delivery, by which a schedule is due."""

    at: time
    zone: str

    @classmethod
    def of(cls, text: str | time, zone: str) -> "Gate":
        found = re.fullmatch(r"(\d\d?)(?:[:.h]?(\d\d))?(?::00)? ?([ap]m)?", str(text).strip().lower())
        hour = (int(found[1]) % 12 + 12 * (found[3] == "pm") if found[3] else int(found[1])) if found else 24
        if not found or hour > 23 or int(found[2] or 0) > 59:
            raise InputError(f"--gate: '{text}' is not a time of day. Write it like 12:00.")
        return cls(time(hour, int(found[2] or 0)), zone)

    @property
    def horizon(self) -> int:
        """Seconds from the gate to the end of the next day, with an hour more for the day on which clocks go back."""
        return 2 * clock.DAY + clock.HOUR - self.at.hour * clock.HOUR - self.at.minute * clock.MINUTE

    def day_of(self, instant: int) -> date:
        return datetime.fromtimestamp(instant, ZoneInfo(self.zone)).date()

    def closes(self, day: date) -> int:
        """The gate for delivery on `day`."""
        return self._instant(day - timedelta(days=1), self.at)

    def delivery(self, day: date) -> tuple[int, int]:
        return self._instant(day, time()), self._instant(day + timedelta(days=1), time())

    def days(self, first: int, last: int) -> list[date]:
        """The delivery days whose gates close from `first` to `last`."""
        days = (self.day_of(first) + timedelta(days=count) for count in range((last - first) // clock.DAY + 3))
        return [day for day in days if first <= self.closes(day) <= last]

    def _instant(self, day: date, at: time) -> int:
        return int(datetime.combine(day, at, ZoneInfo(self.zone)).timestamp())


@dataclass(frozen=True)
class Prices:
    """What each MWh costs that is delivered short of the schedule, and beyond it."""

    shortfall: float = 1.0
    surplus: float = 1.0

    def __post_init__(self) -> None:
        if not (0 <= self.shortfall < np.inf and 0 <= self.surplus < np.inf and self.shortfall + self.surplus > 0):
            raise InputError("--shortfall and --surplus are costs per MWh. Give numbers from 0 up, not both 0.")

    @property
    def level(self) -> float:
        """The quantile, in percent, at which one more MWh in the schedule is expected to save as much as it costs."""
        return round(float(np.clip(100 * self.surplus / (self.shortfall + self.surplus), 1, 99)), 4)

    def cost(self, scheduled_mwh: np.ndarray, actual_mwh: np.ndarray) -> np.ndarray:
        return np.maximum(self.surplus * (actual_mwh - scheduled_mwh), self.shortfall * (scheduled_mwh - actual_mwh))


def energy(
    mw: Float[np.ndarray, "lead unit"], origin: int, step: int, edges: Int[np.ndarray, " edge"]
) -> Float[np.ndarray, "edge-1 unit"]:
    """The MWh between `edges`, from mean power in each step after the origin. Any edges give the same sum."""
    so_far = np.vstack([np.zeros(mw.shape[1]), mw.cumsum(0, dtype=np.float64) * step / clock.HOUR])
    ends = origin + step * np.arange(len(so_far))
    return np.diff([np.interp(edges, ends, column) for column in so_far.T]).T
