"""Time a training step of our networks beside a peer's, at the same sizes and on the same cores, in one run.

usage: run steps lstm|tcn|informer      beside neuralforecast's
       run steps stan SCRIPT            SCRIPT takes a thread count and prints milliseconds a step
       run steps devices                every network on the GPU and on the CPU, where the cuda extra finds one
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from measuring import show

ROUNDS = 2  # of each side, of which the quickest counts
WINDOWS = 2000  # random ones, from which a network draws its batches
STEP_SECONDS = 600
GPU_STEPS = 500  # a GPU is so quick that fewer steps would time little but the call
LEARNING_RATE = 1e-5


class Case(NamedTuple):
    """A network at the sizes that its peer is given."""

    settings: dict | str  # or the name of a preset
    channels: int
    window: int
    horizon: int
    batch: int
    dropout: float
    timed_steps: int


class Work(NamedTuple):
    """What both sides are timed on."""

    cores: int
    networks: int  # that we train side by side
    farms: int | None = None  # that the peer's whole training loop gets; with None, its bare step is timed


# The peer's Informer has one stack.
INFORMER = {"width": 64, "feedforward": 128, "heads": 4, "layers": 2, "token": "10m", "factor": 3, "half_stack": False}
CASES = {
    "stan": Case({}, channels=9, window=16, horizon=16, batch=128, dropout=0.2, timed_steps=200),
    "lstm": Case({"width": 64}, channels=5, window=48, horizon=16, batch=128, dropout=0, timed_steps=100),
    "tcn": Case({"width": 64}, channels=5, window=48, horizon=16, batch=128, dropout=0, timed_steps=200),
    "informer": Case(INFORMER, channels=1, window=144, horizon=144, batch=32, dropout=0.05, timed_steps=25),
    "informer, paper": Case("paper", channels=1, window=144, horizon=144, batch=32, dropout=0.05, timed_steps=3),
}
BARE_STEPS = {
    "Bare step, one core": Work(cores=1, networks=1),
    "Bare step": Work(cores=2, networks=1),
    "Bare step, two networks at once": Work(cores=2, networks=2),
}
TRAININGS = {
    "Training, one farm": Work(cores=2, networks=1, farms=1),
    "Training, 24 farms": Work(cores=2, networks=2, farms=24),
}


def random_jobs(name: str, networks: int) -> list[tuple]:
    """Untrained networks of a case, each with the same random windows and targets."""
    import numpy as np

    from windahead.features.windows import Window
    from windahead.models.papers.network import Shape
    from windahead.models.registry import model_class

    case = CASES[name]
    kind = model_class(name.partition(",")[0])
    values = kind.settings_type.presets[case.settings] if isinstance(case.settings, str) else case.settings
    settings = kind.settings_type(**values)
    shape = Shape(
        channels=case.channels,
        steps=case.window,
        ahead=0,
        horizon=case.horizon,
        step_seconds=STEP_SECONDS,
        batch=case.batch,
        dropout=case.dropout,
        noise=0,
        residual=False,
    )
    rng = np.random.default_rng(0)

    def draw(*size: int) -> np.ndarray:
        return rng.random((WINDOWS, *size), np.float32)

    past = draw(case.channels, case.window)
    x = Window(past, ahead=draw(0, case.horizon), usual=draw(case.channels), calendar=draw(3))
    targets = draw(case.horizon)
    return [(kind.network(rng, shape, settings), (x, targets)) for _ in range(networks)]


def ours(name: str, networks: int) -> float:
    """Milliseconds for one step of one network, while `networks` of them train side by side."""
    import jax

    from windahead.models.nn import trainer
    from windahead.models.papers.training import window_loss

    jobs = random_jobs(name, networks)
    steps = CASES[name].timed_steps if jax.default_backend() == "cpu" else GPU_STEPS
    trainer.train(window_loss, jobs, trainer.Budget(1, LEARNING_RATE), 0, name)  # compiles the loop
    started = time.perf_counter()
    trainer.train(window_loss, jobs, trainer.Budget(steps, LEARNING_RATE), 0, name)
    return 1000 * (time.perf_counter() - started) / steps / networks


def milliseconds(*arguments: object, **environment: str) -> float:
    """The last number that Python prints when it is run with these arguments."""
    command = [sys.executable, *map(str, arguments)]
    output = subprocess.check_output(command, env=os.environ | environment, stderr=subprocess.DEVNULL)
    return float(output.split()[-1])


def beside_peer(name: str, script: str | None = None) -> None:
    all_cores = sorted(os.sched_getaffinity(0))
    peer = [script] if script else [Path(__file__).with_name("peers") / "step.py", name]
    works = BARE_STEPS if script else BARE_STEPS | TRAININGS
    rows = []
    for title, work in works.items():
        os.sched_setaffinity(0, all_cores[: work.cores])
        farms = [work.farms] if work.farms else []
        their_times, our_times = [], []
        for _ in range(ROUNDS):
            their_times.append(milliseconds(*peer, work.cores, *farms))
            our_times.append(milliseconds(__file__, "ours", name, work.networks))
        their_time, our_time = min(their_times), min(our_times)
        row = {
            "Network": name,
            "Work": title,
            "Peer, ms": f"{their_time:.2f}",
            "windahead, ms": f"{our_time:.2f}",
            "Ratio": f"{their_time / our_time:.2f}x",
        }
        rows.append(row)
    show(rows, f"steps-{name}")


def on_devices() -> None:
    rows = []
    for name in CASES:
        on_gpu = milliseconds(__file__, "ours", name, 1, JAX_PLATFORMS="cuda")
        on_cpu = milliseconds(__file__, "ours", name, 1, JAX_PLATFORMS="cpu")
        rows.append({"Network": name, "GPU, ms": f"{on_gpu:.2f}", "CPU, ms": f"{on_cpu:.2f}"})
    show(rows, "devices")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["ours", model, networks]:
            print(ours(model, int(networks)))
        case ["devices"]:
            on_devices()
        case ["lstm" | "tcn" | "informer"] | ["stan", _]:
            beside_peer(*sys.argv[1:])
        case _:
            sys.exit(__doc__)
