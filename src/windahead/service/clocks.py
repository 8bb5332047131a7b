"""The service's time: that of the wall, or that of the newest reading. Instants are seconds since 1970 in UTC."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple, Protocol

from windahead import clock
from windahead.fleet.fleet import Fleet


class ServiceClock(Protocol):
    is_real: bool

    def now(self) -> int:
        """The present instant."""

    def is_behind(self, origin: int) -> bool:
        """Whether readings that belong to `origin` would move this clock."""

    def move_to(self, origin: int) -> None:
        """Jump to an origin that the clock is behind."""

    def set_back_on_error(self) -> AbstractContextManager[None]:
        """Undo the jumps made in a block, if the block fails."""


class WallClock:
    """Real time, which readings never move."""

    is_real = True

    def now(self) -> int:
        return clock.now()

    def is_behind(self, origin: int) -> bool:
        return False

    def move_to(self, origin: int) -> None:
        pass

    def set_back_on_error(self) -> AbstractContextManager[None]:
        return nullcontext()


class _Jump(NamedTuple):
    origin: int
    made_at: float  # by `time.monotonic`


class ReadingsClock:
    """Jumps to the origin of the newest reading. From there it runs in real time, and stops short of the next origin.

    Args:
        origin: Where it starts.
        step: The fleet's step, in seconds.
        elapsed: The seconds that count as having passed since `origin`.
    """

    is_real = False

    def __init__(self, origin: int, step: int, elapsed: int = 0):
        self._step = step
        self._last_jump = _Jump(origin, time.monotonic() - elapsed)

    def now(self) -> int:
        jump = self._last_jump  # read once, since another thread may replace it
        elapsed = int(time.monotonic() - jump.made_at)
        return jump.origin + min(elapsed, self._step - 1)

    def is_behind(self, origin: int) -> bool:
        return origin > self._last_jump.origin

    def move_to(self, origin: int) -> None:
        self._last_jump = _Jump(origin, time.monotonic())

    @contextmanager
    def set_back_on_error(self) -> Iterator[None]:
        before = self._last_jump
        try:
            yield
        except BaseException:
            self._last_jump = before
            raise


def origin_of_reading(fleet: Fleet, end: int) -> int:
    """The first origin that knows the reading whose interval ends at `end`."""
    return fleet.grid.ceil(int(end) + fleet.config.measurement_delay)


def origin_of_newest_reading(fleet: Fleet) -> int:
    return origin_of_reading(fleet, fleet.stamps()[-1])
