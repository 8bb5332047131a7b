"""What every peer starts from. They read the fleet through windahead, so that they too see only what had arrived."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from windahead import arrays, load_fleet
from windahead.io.schema import nearest_hub

CORES = len(os.sched_getaffinity(0))


class Problem:
    """The JSON file that is the first argument, and the fleet that it names. Arrays are (time, farm) on `times`."""

    def __init__(self) -> None:
        self.path = Path(sys.argv[1])
        given = json.loads(self.path.read_text())
        self.fleet = fleet = load_fleet(given["fleet"], since=given.get("since"))
        self.horizon, self.step, self.levels = given["horizon"], fleet.step, np.array(given["levels"]) / 100
        self.origins, self.cutoffs = np.array(given["origins"]), given["cutoffs"]
        stamps = fleet.stamps()
        self.times = np.arange(stamps[0], max(stamps[-1], self.origins[-1]) + 1, fleet.step)
        known = fleet.as_of(self.times)
        self.power = known.measured(["power"], np.array(0))[0]
        self.last = arrays.fill(arrays.carry(known.measured(["power"], np.array(-self.delay))[0]), 0)
        self.measured = {}
        if "wind_speed" in fleet.measurements.variables:
            speed = known.measured(["wind_speed"], np.array(-self.delay))[0]
            self.measured["measured_speed"] = arrays.fill(arrays.carry(speed), 0) / 10
        self.source, self.variables = next(iter(known.weather_variables.items()), ("", ()))
        self.speed = nearest_hub(list(self.variables), "speed")

    @property
    def delay(self) -> int:
        return -(-self.fleet.config.measurement_delay // self.step) * self.step

    def index(self, times):
        return (times - self.times[0]) // self.step

    def fits(self):
        """Each cut-off, the origins that its model serves, and the readings known by then."""
        groups = np.split(self.origins, np.searchsorted(self.origins, self.cutoffs[1:]))
        for cutoff, origins in zip(self.cutoffs, groups, strict=True):
            past = self.times[self.times <= cutoff]
            yield cutoff, origins, self.fleet.measurements.at(["power"], cutoff, past, np.arange(self.last.shape[1]))[0]

    def weather(self, names, origins, offsets):
        """As (name, *offset, origin, farm)."""
        return self.fleet.as_of(origins).weather(self.source, names, offsets)

    def scaled_weather(self, origins, offsets, until):
        """Every variable near unit scale, and without gaps, for networks."""
        sample = self.weather(self.variables, self.times[self.times <= until][::7], np.array(0))
        scaled = {}
        for name, usual, values in zip(
            self.variables, sample, self.weather(self.variables, origins, offsets), strict=True
        ):
            if name.startswith("wind"):
                scaled[name] = values / (10 if name.startswith("wind_speed") else 1)
            else:
                scaled[name] = ((values - arrays.mean(usual, 0)) / (2 * np.nanstd(usual) + 1e-6)).clip(-5, 5)
        return {name: arrays.fill(values, 0).astype(np.float32) for name, values in scaled.items()}

    def save(self, quantiles, mean=None, levels=None):
        """`quantiles` is (origin, lead, farm, level), at `levels` if those are not the problem's."""
        quantiles = np.sort(quantiles, -1).clip(0, 1).astype(np.float32)
        if levels is not None:
            quantiles = quantiles @ arrays.interpolation(self.levels, levels).T
        mean = quantiles.mean(-1) if mean is None else mean.clip(0, 1)
        np.save(self.path.with_suffix(".npy"), np.concatenate([mean[..., None], quantiles], -1, dtype=np.float32))
