"""Work spread over the cores. NumPy and JAX release the interpreter's lock, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

FARMS_AT_ONCE = 64  # in work on a fleet's whole history, which bounds its scratch memory

most_cores: int | None = None  # set in a process that shares its machine with others like it


def cores() -> int:
    """How many cores this process may use."""
    if most_cores:
        return most_cores
    if hasattr(os, "sched_getaffinity"):  # on Linux, where a process may be held to some of them
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def each(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results of `work`, in the order of `items`. After an error or Ctrl+C, no further item is started."""
    pool = ThreadPoolExecutor(cores())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _OneBlasThread(ContextDecorator):
    """Holds NumPy's matrix products to one thread, and gives the caller's setting back when the last user leaves.

    On some processors OpenBLAS rounds a product differently for each number of threads. A Ray worker has one thread
    and a laptop has many, so their forecasts would differ in the last digit. `each` keeps the cores busy instead.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limits = self._in_a_brief_thread(lambda: threadpool_limits(1, "blas"))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._in_a_brief_thread(self._limits.restore_original_limits)

    @staticmethod
    def _in_a_brief_thread(change: Callable[[], Result]) -> Result:
        """threadpoolctl obeys only the first thread to set a limit, while that lives. This one ends at once."""
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(change).result()


one_blas_thread = _OneBlasThread()


def batches(count: int, size: int) -> list[slice]:
    """Slices that cover `count` items in order, each of at most `size`, and of at least one."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
