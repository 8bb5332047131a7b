"""Runs a challenge in a process of its own, so that requests never wait for it.

The child gets the challenge on its standard input, by cloudpickle, which also carries classes that a script defines.
It leaves its verdict in a file, since a user's model may print anything.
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
from windahead.service.challenge import Challenge

_LOWEST_PRIORITY = 19


def run_apart(challenge: Challenge, scratch: Path) -> str:
    """Wait for a child process to run the challenge, and give its verdict. The child ends when this process does."""
    verdict_file = scratch / "verdict.txt"
    message = cloudpickle.dumps((challenge, flags_in_use()))
    command = [sys.executable, "-P", "-m", __name__, str(verdict_file)]
    import_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    child = subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"PYTHONPATH": import_path})
    with suppress(BrokenPipeError), child:  # a child that dies early breaks the pipe
        with suppress(AttributeError, OSError):  # Windows has no such priorities
            os.setpriority(os.PRIO_PROCESS, child.pid, _LOWEST_PRIORITY)
        if child.stdin:
            child.stdin.write(message)
            child.stdin.flush()
        child.wait()  # with the pipe open, since the child takes its closing as the parent's end
    if not verdict_file.exists():
        raise TrainingError(f"Its process ended with status {child.returncode}, as when memory runs out.")
    return verdict_file.read_text(encoding="utf-8")


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os._exit(1)


def _child(verdict_file: Path) -> None:
    challenge, flags = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logging.disable(logging.WARNING)  # the service has said the same already
    try:
        with typed_as_flags(flags):
            verdict = challenge.run()
    except (WindaheadError, OSError) as error:
        verdict = f"Kept the model, since retraining failed. {error}"
    with files.staged(verdict_file) as draft:
        draft.write_text(verdict, encoding="utf-8", errors="replace")


if __name__ == "__main__":
    _child(Path(sys.argv[1]))
