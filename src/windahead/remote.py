"""Jobs spread over the machines of a Ray cluster, or run here one after another by the same code.

Ray is an extra and is slow to import, so each function imports it only once it is needed.
"""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

from windahead import parallel
from windahead.errors import InputError, NetworkError, flags_in_use, typed, typed_as_flags
from windahead.progress import bar, log

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_RETRIES = 5  # of a job whose worker died
_JOBS_PER_WORKER = 2  # one that runs and one that waits, so that no worker idles and few results pile up
_CONNECT_SECONDS = 5
_LONGEST_REASON = 300  # characters of Ray's own words that a message repeats
_NAMED_ADDRESSES = ("auto", "local")  # Ray's words for a cluster that runs here, and for a new one
_ADVICE = "Start one with `ray start --head`, and give its HOST:PORT."

_spreading = ContextVar("spreading", default=False)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within the block, `spread` uses the Ray cluster at `address`, or the one that this program has joined already.

    Raises:
        InputError: Ray is not installed, or `address` is not an address.
        NetworkError: No cluster answers there.
    """
    if address is None:
        yield
        return
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # or Ray uploads the working folder under `uv run`
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "3")  # of joining
    try:
        import ray
    except ImportError:
        message = f"{typed('ray')} needs Ray. Install windahead with its extra: pip install '.[ray]'."
        raise InputError(message, argument=typed("ray")) from None

    had_joined = ray.is_initialized()
    if not had_joined:
        _join(address)
    token = _spreading.set(True)
    try:
        yield
    finally:
        _spreading.reset(token)
        if not had_joined:
            ray.shutdown()


def _join(address: str) -> None:
    import ray

    cannot_join = f"{typed('ray')}: cannot join a cluster at '{address}'"
    try:
        if address not in _NAMED_ADDRESSES:  # knock first, since Ray itself would keep trying for minutes
            socket.create_connection(_host_and_port(address), timeout=_CONNECT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except ValueError as error:
        message = f"{cannot_join}: {_first_line(error)}. {_ADVICE}"
        raise InputError(message, argument=typed("ray"), value=address) from None
    except (OSError, RuntimeError) as error:
        raise NetworkError(f"{cannot_join}: {_first_line(error)}. {_ADVICE}") from None


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not port.isdecimal() or int(port) >= 2**16:
        raise ValueError("it does not end in a port")
    return host.strip("[]"), int(port)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def workers() -> int:
    """How many jobs `spread` runs at once on a cluster, or 0 without one."""
    if not _spreading.get():
        return 0
    import ray

    cores = int(ray.cluster_resources().get("CPU", 0))
    return max(cores, 1)


@dataclass(frozen=True)
class _Caller:
    """What a worker must know of the program that sent it a job.

    Attributes:
        release: Its version of windahead.
        flags: How its messages name arguments.
        leaves_cores_idle: Whether it has fewer jobs than the cluster has cores, so that each may spread its own work.
    """

    release: str
    flags: Mapping[str, str] | None
    leaves_cores_idle: bool


def spread(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job], label: str
) -> Iterator[tuple[int, Result]]:
    """Call `work(shared, job)` for each job, on the cluster if there is one.

    `shared` travels to each machine once, and no file is shared. Classes and functions that a script or a notebook
    defines travel whole, while those of a module must be installed on each machine.

    Yields:
        Each job's position in `jobs` and its result, as it finishes.

    Raises:
        NetworkError: The cluster failed. An error of `work` itself is raised as it would be without a cluster.
    """
    if workers() and len(jobs) > 1:
        yield from _on_cluster(work, shared, jobs, label)
    else:
        for number, job in enumerate(jobs):
            yield number, work(shared, job)


def _on_cluster(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job], label: str
) -> Iterator[tuple[int, Result]]:
    import ray

    cores = workers()
    caller = _Caller(version("windahead"), flags_in_use(), leaves_cores_idle=len(jobs) < cores)
    task: Any = ray.remote(max_retries=_RETRIES)(_on_worker)
    waiting = deque(enumerate(jobs))
    running: dict[Any, int] = {}  # the jobs' numbers, by Ray's references to their results
    try:
        sent = ray.put(shared)
        with bar(label, len(jobs)) as advance:
            while waiting or running:
                while waiting and len(running) < _JOBS_PER_WORKER * cores:
                    number, job = waiting.popleft()
                    reference = task.remote(work, sent, job, caller)
                    running[reference] = number
                (finished,), _ = ray.wait(list(running))
                result, notices = ray.get(finished)
                for notice in notices:
                    log.warning(notice)
                advance(1)
                yield running.pop(finished), result
    except ray.exceptions.RayError as error:
        # The other jobs are not cancelled, since Ray can abort this process if one of them finishes just then.
        # Leaving the cluster ends them. In a program that stays joined, the few that were sent run to their end.
        raise _as_raised_here(error) from error  # Ray's error shows the worker's traceback


def _as_raised_here(error: Exception) -> BaseException:
    """The error that a job raised, out of Ray's wrapping, or else a NetworkError for a fault of the cluster."""
    from ray.exceptions import RayError, RayTaskError

    cause = error.cause if isinstance(error, RayTaskError) else error
    if not isinstance(cause, RayError):
        return cause
    _, _, last_line = str(cause).strip().rpartition("\n")
    return NetworkError(
        f"A job on the Ray cluster failed: {last_line[:_LONGEST_REASON].rstrip('.')}. "
        "Check that each machine has enough memory, and has the same windahead and any modules of your own installed."
    )


def _on_worker(
    work: Callable[[Shared, Job], Result], shared: Shared, job: Job, caller: _Caller
) -> tuple[Result, list[str]]:
    """A job's result, and the warnings that it logged, for the caller to show."""
    release = version("windahead")
    if release != caller.release:
        raise InputError(
            f"A Ray worker has windahead {release}, and this is {caller.release}. Install the same on every machine."
        )
    _spreading.set(caller.leaves_cores_idle)
    parallel.most_cores = None if caller.leaves_cores_idle else 1
    notices = _Notices()
    log.addHandler(notices)
    try:
        with typed_as_flags(caller.flags):
            return work(shared, job), notices.messages
    finally:
        log.removeHandler(notices)


class _Notices(logging.Handler):
    """Collects the messages of warnings."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())
