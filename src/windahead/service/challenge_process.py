"""Runs a challenge in a process of its own, so that requests never wait for it.

The child gets the challenge on its standard input, by cloudpickle, which also carries the classes and functions that
a script or a notebook defines. It leaves its verdict in a file, since a user's model may print anything.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import cloudpickle

from windahead import files
from windahead.errors import TrainingError, WindaheadError, flags_in_use, typed_as_flags
from windahead.forecasting.forecaster import Forecaster
from windahead.own_code import blamed, full_name
from windahead.service.challenge import Challenge

_LOWEST_PRIORITY = 19
_SCRIPT = "__main__"  # the module of what a script or a notebook defines

# Started so, and not with -m, the child has a `__main__` with no names that the user's could clash with.
_CHILD_PROGRAM = f"import {__name__}; {__name__}.child()"


def run_apart(challenge: Challenge, scratch: Path) -> str:
    """Wait for a child process to run the challenge, and give its verdict. The child ends when this process does."""
    verdict_file = scratch / "verdict.txt"
    with blamed("Copying your code to the process that trains"):
        work = cloudpickle.dumps((challenge, _defined_in_script(challenge.champion)))
    message = pickle.dumps((work, verdict_file, flags_in_use()))

    command = [sys.executable, "-P", "-c", _CHILD_PROGRAM]
    import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    process = subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"PYTHONPATH": import_path})
    with suppress(BrokenPipeError), process:  # a child that dies early breaks the pipe
        with suppress(AttributeError, OSError):  # Windows has no such priorities
            os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
        if process.stdin:
            process.stdin.write(message)
            process.stdin.flush()
        process.wait()  # with the pipe open, since the child takes its closing as the parent's end
    if not verdict_file.exists():
        raise TrainingError(f"Its process ended with status {process.returncode}, as when memory runs out.")
    return verdict_file.read_text(encoding="utf-8")


def _defined_in_script(model: Forecaster) -> dict[str, object]:
    """By name, the model's classes and functions that no import would give the child.

    A model file names its classes, so the child can write the winner only if it finds them under the same names.
    """
    in_script = vars(sys.modules[_SCRIPT])
    needed = set(map(full_name, model.own_code))
    return {name: in_script[name] for name in list(in_script) if f"{_SCRIPT}.{name}" in needed}


def child() -> None:
    """The whole work of the child process."""
    work, verdict_file, flags = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.WARNING)  # the service has said the same already
    try:
        with typed_as_flags(flags):
            verdict = _unpacked(work).run()
    except (WindaheadError, OSError) as error:
        verdict = f"Kept the model, since retraining failed. {error}"
    with files.staged(verdict_file) as draft:
        draft.write_text(verdict, encoding="utf-8", errors="replace")


def _unpacked(work: bytes) -> Challenge:
    with blamed("Importing your code in the process that trains"):
        challenge, defined_in_script = pickle.loads(work)
    vars(sys.modules[_SCRIPT]).update(defined_in_script)
    return challenge


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)
