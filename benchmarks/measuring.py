"""What the benchmarks share: timing a process, simulated fleets, and printing tables."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

WORK = Path(os.environ.get("WINDAHEAD_BENCHMARKS", Path(__file__).with_name("work")))
WINDAHEAD = [sys.executable, "-m", "windahead"]
LAST_READING = "2026-12-01T00:00Z"

# Measures from a small process of its own, since a child's peak memory starts at that of its parent.
_MEASURE = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 2**20)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    seconds: float
    gib: float


def measure(command: Sequence[Any], compiled: bool = True) -> Cost:
    """The wall time and peak memory of a whole process. Unless `compiled`, it finds no compiled code in the cache."""
    with tempfile.TemporaryDirectory() as empty:
        environment = os.environ | ({} if compiled else {"JAX_COMPILATION_CACHE_DIR": empty})
        words = [sys.executable, "-c", _MEASURE, *map(str, command)]
        done = subprocess.run(words, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-3000:]}")
    return Cost(*map(float, done.stdout.split()))


def simulated(farms: int, days: int) -> Path:
    """A simulated fleet at 15 minutes, which is written once."""
    if not (folder := WORK / f"simulated-{farms}x{days}").joinpath("fleet.toml").exists():
        import windahead
        from windahead.simulation.fleet import write_fleet

        write_fleet(windahead.simulate(farms, days, end=LAST_READING), folder)
    return folder


@contextmanager
def serving(*arguments: Any, **environment: str) -> Iterator[tuple[str, list[str]]]:
    """A service's address, and its log as it grows."""
    command, log = [*WINDAHEAD, "serve", *map(str, arguments), "--port", "0"], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            address = next(
                (found[1] for line in process.stderr if (found := re.search(r"at (http://\S+)", line))), None
            )
            threading.Thread(target=lambda: [log.append(line) for line in process.stderr], daemon=True).start()
            yield address or sys.exit(f"{' '.join(command)} failed"), log
        finally:
            process.terminate()
            process.wait()


def show(rows: Sequence[Mapping[str, Any]], name: str) -> None:
    """Print a Markdown table, and keep it in the work folder."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([str(row.get(column, "")) for column in columns] for row in rows)]
    print(text := "".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)
    WORK.mkdir(parents=True, exist_ok=True)
    (WORK / f"{name}.md").write_text(text)
