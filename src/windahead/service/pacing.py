"""Slow work in the background is done less often, so that it takes a small share of the time."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_REST_PER_SECOND_WORKED = 10


@contextmanager
def resting_after(stopping: threading.Event, shortest: float, longest: float) -> Iterator[None]:
    """After the block, rest in proportion to the processor time that it took, within limits in seconds."""
    started = time.thread_time()
    yield
    earned = _REST_PER_SECOND_WORKED * (time.thread_time() - started)
    stopping.wait(max(shortest, min(earned, longest)))
