"""The record of the service's own work that is failing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from windahead.errors import WindaheadError
from windahead.progress import log

FETCHING = "Fetching weather"
FORECASTING = "Forecasting"  # begins the name of each deployment's work


class Failures:
    """Keeps one piece of failing work from stopping the rest. `on_failure` is called for each new failure."""

    def __init__(self, on_failure: Callable[[], None]):
        self._on_failure = on_failure
        self._messages: dict[str, str] = {}

    @property
    def current(self) -> dict[str, str]:
        """A sentence on each failure, by the name of the work."""
        return self._messages.copy()

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """Whatever goes wrong in the block is logged once, and listed until work of the same name succeeds."""
        try:
            yield
        except Exception as error:
            self._record(work, error)
        else:
            self._messages.pop(work, None)

    def _record(self, work: str, error: Exception) -> None:
        message = f"{work} failed. {error}"
        if self._messages.get(work) != message:
            explains_itself = isinstance(error, WindaheadError | OSError)
            log.error(message, exc_info=not explains_itself)
            self._on_failure()
        self._messages[work] = message
