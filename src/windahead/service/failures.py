"""The record of the service's own work that is failing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from windahead.errors import InputError, ModelError, WindaheadError
from windahead.progress import log

FETCHING = "Fetching weather"


def forecasting_with(name: str) -> str:
    """The name of the work of issuing one deployment's forecast."""
    return f"Forecasting with {name}"


class _Failure(NamedTuple):
    message: str
    is_of_own_code: bool


class Failures:
    """Keeps one piece of failing work from stopping the rest. `on_failure` is called for each new failure."""

    def __init__(self, on_failure: Callable[[], None]):
        self._on_failure = on_failure
        self._failures: dict[str, _Failure] = {}

    @property
    def current(self) -> dict[str, str]:
        """A sentence on each failure, by the name of the work."""
        return {work: failure.message for work, failure in self._failures.copy().items()}

    def raise_if_failing(self, work: str) -> None:
        """For a caller who waits: a ModelError if the user's own code is at fault, and else an InputError."""
        failure = self._failures.get(work)
        if failure:
            kind = ModelError if failure.is_of_own_code else InputError
            raise kind(failure.message)

    @contextmanager
    def attempt(self, work: str) -> Iterator[None]:
        """Whatever goes wrong in the block is logged once, and listed until work of the same name succeeds."""
        try:
            yield
        except Exception as error:
            self._record(work, error)
        else:
            self._failures.pop(work, None)

    def _record(self, work: str, error: Exception) -> None:
        failure = _Failure(f"{work} failed. {error}", is_of_own_code=isinstance(error, ModelError))
        if self._failures.get(work) != failure:
            explains_itself = isinstance(error, WindaheadError | OSError)
            in_own_code = error.__cause__ if failure.is_of_own_code else None  # its author needs the traceback
            log.error(failure.message, exc_info=in_own_code if explains_itself else error)
            self._on_failure()
        self._failures[work] = failure
