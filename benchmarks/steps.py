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

from measuring import show

ROUNDS = 2
INFORMER = {"width": 64, "feedforward": 128, "heads": 4, "layers": 2, "token": "10m", "factor": 3, "half_stack": False}
# The settings, then channels, window, horizon, batch and dropout, and the steps to time. The peer has one stack.
NETWORKS = {
    "stan": ({}, (9, 16, 16, 128, 0.2), 200),
    "lstm": ({"width": 64}, (5, 48, 16, 128, 0), 100),
    "tcn": ({"width": 64}, (5, 48, 16, 128, 0), 200),
    "informer": (INFORMER, (1, 144, 144, 32, 0.05), 25),
    "informer, paper": ("paper", (1, 144, 144, 32, 0.05), 3),
}


def ours(model: str, networks: int) -> float:
    """Milliseconds for one step of one network, while `networks` of them train side by side."""
    import jax
    import numpy as np

    from windahead.features.windows import Window
    from windahead.models.nn import trainer
    from windahead.models.papers import windowed
    from windahead.models.registry import model_class

    kind, rng = model_class(model.partition(",")[0]), np.random.default_rng(0)
    given, (channels, window, horizon, batch, dropout), steps = NETWORKS[model]
    settings = kind.settings_type(**kind.settings_type.presets[given] if isinstance(given, str) else given)
    shape = windowed.Shape(channels, window, 0, horizon, 600, batch, dropout, 0, False)
    steps = steps if jax.default_backend() == "cpu" else 500
    sizes = [(channels, window), (0, horizon), (channels,), (3,), (horizon,)]
    *x, y = (rng.random((2000, *size), np.float32) for size in sizes)
    jobs = [(kind.network(rng, shape, settings), (Window(*x), y)) for _ in range(networks)]
    trainer.train(windowed.window_loss, jobs, trainer.Budget(1, 1e-5), 0, model)
    started = time.perf_counter()
    trainer.train(windowed.window_loss, jobs, trainer.Budget(steps, 1e-5), 0, model)
    return 1000 * (time.perf_counter() - started) / steps / networks


def milliseconds(*arguments: object, **environment: str) -> float:
    command = [sys.executable, *map(str, arguments)]
    return float(subprocess.check_output(command, env=os.environ | environment, stderr=subprocess.DEVNULL).split()[-1])


def beside_peer(model: str, script: str | None = None) -> None:
    available, rows = sorted(os.sched_getaffinity(0)), []
    peer = [script] if script else [Path(__file__).with_name("peers") / "step.py", model]
    ways = {"Bare step, one core": (1, 1, []), "Bare step": (2, 1, []), "Bare step, two networks at once": (2, 2, [])}
    ways |= {} if script else {"Training, one farm": (2, 1, [1]), "Training, 24 farms": (2, 2, [24])}
    for way, (threads, networks, farms) in ways.items():
        os.sched_setaffinity(0, available[:threads])
        times = [
            (milliseconds(*peer, threads, *farms), milliseconds(__file__, "ours", model, networks))
            for _ in range(ROUNDS)
        ]
        theirs, own = (min(column) for column in zip(*times, strict=True))
        figures = {"Peer, ms": f"{theirs:.2f}", "windahead, ms": f"{own:.2f}", "Ratio": f"{theirs / own:.2f}x"}
        rows.append({"Network": model, "Work": way} | figures)
    show(rows, f"steps-{model}")


def on_devices() -> None:
    def on(model: str, platform: str) -> str:
        return f"{milliseconds(__file__, 'ours', model, 1, JAX_PLATFORMS=platform):.2f}"

    show(
        [{"Network": model, "GPU, ms": on(model, "cuda"), "CPU, ms": on(model, "cpu")} for model in NETWORKS], "devices"
    )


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
