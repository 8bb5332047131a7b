"""Feeds hidden from a model: at random in training, so that it learns to do without them, and to explain it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from windahead.clock import DAY
from windahead.fleet.fleet import Known

# How often an example in training loses a feed, for one farm and for its whole cohort.
_FARM_SILENT, _COHORT_SILENT = 0.02, 0.05
_FARM_WITHOUT_WEATHER, _COHORT_WITHOUT_WEATHER = 0.003, 0.01
_LONGEST_SILENCE = 100 * DAY  # far longer than any feature looks back, so that many silences hide everything


class HiddenFeeds(NamedTuple):
    silence: Float[np.ndarray, "#origin farm"]  # the last so many seconds of readings are hidden
    no_weather: Bool[np.ndarray, "#origin farm"]

    @classmethod
    def wholly(cls, readings: Bool[np.ndarray, " farm"], weather: Bool[np.ndarray, " farm"]) -> "HiddenFeeds":
        """Hide all the readings of some farms, and all the weather of some."""
        return cls(np.where(readings, np.inf, 0), weather)

    @classmethod
    def at_random(cls, known: Known, rng: np.random.Generator) -> "HiddenFeeds":
        """Silences are as often minutes long as hours or days: even in the logarithm of their length."""
        by_farm = (len(known.origins), len(known.farms))
        by_cohort = (len(known.origins), 1)

        def silences(shape: tuple[int, int], probability: float) -> np.ndarray:
            length = np.exp(rng.uniform(np.log(known.step), np.log(_LONGEST_SILENCE), shape))
            return length * (rng.random(shape) < probability)

        silence = np.maximum(silences(by_farm, _FARM_SILENT), silences(by_cohort, _COHORT_SILENT))
        cohort_lacks_weather = rng.random(by_cohort) < _COHORT_WITHOUT_WEATHER
        farm_lacks_weather = rng.random(by_farm) < _FARM_WITHOUT_WEATHER
        return cls(silence, cohort_lacks_weather | farm_lacks_weather)
