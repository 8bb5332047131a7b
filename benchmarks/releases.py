"""Trains and forecasts with whichever windahead is on the path, so that `events` can run an earlier release too.

It uses only what release 0.2.0 already had. `forecast_with` runs this file in a process of its own.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

import windahead


class Training(NamedTuple):
    """How a case's model is trained on the clean fleet, and the file in which it is kept."""

    fleet: Path
    horizon: str
    until: str
    preset: str | None
    file: Path

    def model(self) -> windahead.Forecaster:
        if not self.file.exists():
            windahead.train(self.fleet, self.horizon, until=self.until, preset=self.preset, out=self.file)
        return windahead.load_model(self.file)


def forecast(training: Training, tables: dict, origins: np.ndarray) -> np.ndarray:
    """The farms' means in MW, by origin, lead and farm."""
    fleet = windahead.load_fleet(tables)
    means = training.model().predict(fleet, origins, [50]).values[0]
    return means[..., : len(fleet.names)]


def forecast_with(source: Path, training: Training, tables: dict, origins: np.ndarray) -> np.ndarray:
    """The same from the release whose package lies in the folder `source`."""
    job = pickle.dumps((tuple(training), tables, origins))
    environment = os.environ | {"PYTHONPATH": str(source)}
    done = subprocess.run([sys.executable, __file__], input=job, capture_output=True, env=environment)
    if done.returncode:
        sys.exit(f"The release in {source} failed:\n{done.stderr.decode()[-3000:]}")
    return pickle.loads(done.stdout)


if __name__ == "__main__":
    fields, given, times = pickle.load(sys.stdin.buffer)
    pickle.dump(forecast(Training(*fields), given, times), sys.stdout.buffer)
