"""Features of when the target lies. Each has a value for each lead and origin, the same for all farms."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from windahead.clock import DAY, HOUR
from windahead.features.formulas import SINE, formula

_MATTERS_FOR = 4 * HOUR  # the lead at which nearness passes zero
LEAST_NEARNESS = -0.5  # which it reaches at 9 hours

ByLead = Float[np.ndarray, "lead origin 1"]


class Timing(NamedTuple):
    """What the formulas below work on."""

    origins: Int[np.ndarray, " origin"]
    offsets: Int[np.ndarray, "lead origin"]  # seconds from the origin to the target

    @property
    def angle_of_day(self) -> ByLead:
        seconds_into_day = (self.origins + self.offsets) % DAY
        return seconds_into_day[..., None].astype(np.float32) * np.float32(2 * np.pi / DAY)

    @property
    def nearness(self) -> Float[np.ndarray, "lead origin"]:
        """How much the last reading can tell of the target: 1 at the origin, falling to LEAST_NEARNESS."""
        distance = np.minimum(np.sqrt(self.offsets / _MATTERS_FOR), 1 - LEAST_NEARNESS)
        return 1 - distance.astype(np.float32)


@formula("timing", "hours")
def lead_hours(timing: Timing) -> ByLead:
    """The time from the origin to the target."""
    return timing.offsets[..., None] / HOUR


@formula("timing", "logarithm of hours")
def log_lead(timing: Timing) -> ByLead:
    """The natural logarithm of `lead_hours`."""
    return np.log(lead_hours.compute(timing))


@formula("timing", SINE)
def hour_sin(timing: Timing) -> ByLead:
    """The sine of the target's time of day in UTC."""
    return np.sin(timing.angle_of_day)


@formula("timing", SINE)
def hour_cos(timing: Timing) -> ByLead:
    """The cosine of the target's time of day in UTC."""
    return np.cos(timing.angle_of_day)
