"""Time a training step of our networks beside a peer's, at the same sizes and on the same cores, in one run.

usage: steps.py stan PEER_PYTHON STAN_SCRIPT      STAN_SCRIPT takes a thread count and prints milliseconds a step
       steps.py informer PEER_PYTHON              PEER_PYTHON has neuralforecast installed
"""

import os
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 3


def ours(model: str, networks: int) -> float:
    """Milliseconds for one step of one network, while `networks` of them train side by side."""
    import numpy as np

    from windahead.modelling import trainer, windowed
    from windahead.modelling.inputs.windows import Window
    from windahead.modelling.registry import model_class

    kind, rng = model_class(model), np.random.default_rng(0)
    if model == "stan":
        settings, shape, steps = kind.settings_type(), windowed.Shape(9, 16, 0, 16, 900, 128, 0.2, 0, False), 200
    else:
        settings = kind.settings_type(
            width=64, feedforward=128, heads=4, layers=2, token="10m", factor=3, half_stack=False
        )  # the peer has one stack
        shape, steps = windowed.Shape(1, 144, 0, 144, 600, 32, 0.05, 0, False), 25
    sizes = [(shape.channels, shape.steps), (0, shape.horizon), (shape.channels,), (3,), (shape.horizon,)]
    *x, y = (rng.random((2000, *size), np.float32) for size in sizes)
    jobs = [(kind.network(rng, shape, settings), (Window(*x), y)) for _ in range(networks)]
    trainer.train(windowed.window_loss, jobs, trainer.Budget(1, 1e-3), 0, model)
    started = time.perf_counter()
    trainer.train(windowed.window_loss, jobs, trainer.Budget(steps, 1e-3), 0, model)
    return 1000 * (time.perf_counter() - started) / steps / networks


def main(model: str, peer_python: str, script: str = str(Path(__file__).with_name("peer_informer.py"))) -> None:
    available = sorted(os.sched_getaffinity(0))
    for threads, networks in ((1, 1), (2, 1), (2, 2)):
        os.sched_setaffinity(0, available[:threads])
        commands = ([peer_python, script, str(threads)], [sys.executable, __file__, "ours", model, str(networks)])
        times = [[float(subprocess.check_output(command).split()[-1]) for command in commands] for _ in range(ROUNDS)]
        peer, own = (min(column) for column in zip(*times, strict=True))
        print(
            f"{threads} cores, {networks} networks: peer {peer:.2f} ms, windahead {own:.2f} ms, ratio {peer / own:.2f}"
        )


if __name__ == "__main__":
    print(ours(sys.argv[2], int(sys.argv[3]))) if sys.argv[1] == "ours" else main(*sys.argv[1:])
