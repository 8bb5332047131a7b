"""When a backtest forecasts, and when it trains."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from windahead import clock
from windahead.errors import InputError, typed
from windahead.fleet.fleet import Fleet
from windahead.io.stamps import Instant, instant, zone_of
from windahead.products.schedule import Gate

DEFAULT_EVERY = "7h"  # origins this far apart visit every hour of the day
_TEST_PART = 5  # by default, the origins span the last fifth of the history


@dataclass(frozen=True)
class Timetable:
    """The origins of a backtest, and those of them at which its models are trained.

    Attributes:
        horizon: How many steps ahead each forecast reaches.
        origins: In order, in seconds since 1970.
        cutoffs: The first origin, and the first one after each refit is due.
    """

    horizon: int
    origins: Int[np.ndarray, " origin"]
    cutoffs: Int[np.ndarray, " fit"]

    @classmethod
    def of(
        cls,
        fleet: Fleet,
        horizon: int,
        start: Instant | None = None,
        end: Instant | None = None,
        every: clock.Duration = DEFAULT_EVERY,
        refit: clock.Duration | None = None,
        gate: Gate | None = None,
    ) -> "Timetable":
        """Lay the origins out on the fleet's grid.

        Args:
            fleet: Its readings bound the origins.
            horizon: In steps.
            start: The first origin. By default the origins span the last fifth of the history.
            end: The last origin. By default, the last whose whole horizon has readings.
            every: The time between origins.
            refit: The time between trainings, or None to train once.
            gate: If given, the origins are its closures, and `every` is not used.
        """
        first, last = _span(fleet, horizon, start, end)
        calendar = zone_of(start, fleet.timezone)
        if gate:
            times = [gate.closes(day) for day in gate.days(first, last)]
        else:
            times = list(clock.series(first, last, every, calendar, typed("every")))
        if not times:
            raise _no_origins("No gate closes in this span.", fleet)
        origins = np.unique([fleet.grid.floor(time) for time in times])

        due = list(clock.series(first, last, refit, calendar, typed("refit"))) if refit else [first]
        next_origins = np.searchsorted(origins, [fleet.grid.floor(time) for time in due])
        trained_at = np.unique(next_origins[next_origins < len(origins)])
        return cls(horizon, origins, origins[trained_at])

    def origins_by_fit(self) -> list[Int[np.ndarray, " origin"]]:
        """For each cut-off, the origins at which its models forecast."""
        refits = np.searchsorted(self.origins, self.cutoffs[1:])
        return np.split(self.origins, refits)


def _span(fleet: Fleet, horizon: int, start: Instant | None, end: Instant | None) -> tuple[int, int]:
    """The earliest and the latest time that an origin may have."""
    stamps = fleet.stamps()
    last_scorable = int(stamps[-1]) - fleet.step  # only its first lead has a reading
    if end is None:
        last = last_scorable - (horizon - 1) * fleet.step
    else:
        last = min(last_scorable, instant(end, fleet.timezone, typed("end")))

    history = stamps[stamps <= last]
    if start is not None:
        first = instant(start, fleet.timezone, typed("start"))
    elif len(history):
        first = int(history[len(history) * (_TEST_PART - 1) // _TEST_PART])
    else:
        first = int(stamps[0])

    if end is None and last < first:  # no whole horizon fits, so parts of horizons are scored
        last = last_scorable
    if first > last:
        between = f"{clock.show(first, fleet.timezone)} and {clock.show(last, fleet.timezone)}"
        raise _no_origins(f"No origin lies between {between}.", fleet)
    return first, last


def _no_origins(cause: str, fleet: Fleet) -> InputError:
    stamps = fleet.stamps()
    readings = f"from {clock.show(stamps[0], fleet.timezone)} to {clock.show(stamps[-1], fleet.timezone)}"
    message = f"{cause} The readings run {readings}. Check {typed('start')} and {typed('end')}."
    return InputError(message, argument=typed("start"))
