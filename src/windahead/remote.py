"""Jobs spread over the machines of a Ray cluster, or run here one after another by the same code."""

import logging
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version
from typing import Any, TypeVar

from windahead import parallel
from windahead.errors import InputError
from windahead.progress import bar, log

Shared = TypeVar("Shared")
Job = TypeVar("Job")
Result = TypeVar("Result")

_RETRIES = 5  # of a job whose worker died
_spreading = ContextVar("spreading", default=False)


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Within the block, `spread` uses the Ray cluster at `address`, or the one that this program has joined already."""
    if address is None:
        yield
        return
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # or Ray uploads the working folder under `uv run`
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "3")  # of joining
    try:
        import ray
    except ImportError:
        raise InputError("--ray needs Ray. Install windahead with its extra: pip install '.[ray]'.") from None
    if ours := not ray.is_initialized():
        try:
            host, _, port = address.removeprefix("ray://").rpartition(":")
            if address not in ("auto", "local"):  # Ray itself would keep trying for minutes
                socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, ValueError, OverflowError, RuntimeError) as error:
            raise InputError(
                f"--ray: cannot join a cluster at '{address}': {str(error).splitlines()[0]}. "
                "Start one with `ray start --head`, and give its HOST:PORT."
            ) from None
    token = _spreading.set(True)
    try:
        yield
    finally:
        _spreading.reset(token)
        if ours:
            ray.shutdown()


def workers() -> int:
    """How many jobs `spread` runs at once on a cluster, or 0 without one."""
    if not _spreading.get():
        return 0
    import ray

    return max(int(ray.cluster_resources().get("CPU", 0)), 1)


def spread(
    work: Callable[[Shared, Job], Result], shared: Shared, jobs: Sequence[Job], label: str
) -> Iterator[tuple[int, Result]]:
    """Each job's number and result, as it finishes. `shared` travels to each machine once, and no file is shared.

    Where there are fewer jobs than cores, each may spread its own work further.
    """
    if not (room := workers()) or len(jobs) < 2:
        yield from enumerate(work(shared, job) for job in jobs)
        return
    import ray

    task, sent = ray.remote(max_retries=_RETRIES)(_on_worker), ray.put(shared)
    waiting, running = list(enumerate(jobs))[::-1], dict[Any, int]()
    try:
        with bar(label, len(jobs)) as advance:
            while waiting or running:
                while waiting and len(running) < 2 * room:
                    number, job = waiting.pop()
                    running[task.remote(work, sent, job, len(jobs) < room, version("windahead"))] = number
                (done,), _ = ray.wait(list(running))
                result, notices = ray.get(done)
                for notice in notices:
                    log.warning(notice)
                advance(1)
                yield running.pop(done), result
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), InputError):
            raise cause from None
        raise InputError(
            f"A job on the Ray cluster failed: {str(cause or error).strip().splitlines()[-1][:300]} "
            "Check that each machine has the same windahead installed, and enough memory."
        ) from error
    finally:
        for reference in running:
            ray.cancel(reference)


class _Notices(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.said.append(record.getMessage())


def _on_worker(
    work: Callable[[Any, Any], Any], shared: Any, job: Any, further: bool, wanted: str
) -> tuple[Any, list[str]]:
    if (here := version("windahead")) != wanted:
        raise InputError(f"A Ray worker has windahead {here}, and this is {wanted}. Install the same on every machine.")
    _spreading.set(further)
    parallel.most_cores = None if further else 1
    log.addHandler(notices := _Notices())
    try:
        return work(shared, job), notices.said
    finally:
        log.removeHandler(notices)
