"""Joint paths over farms and leads, and the ramps in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from windahead import arrays, clock
from windahead.errors import InputError
from windahead.models import quantiles
from windahead.products.distributions import Distributions
from windahead.products.table import long_table
from windahead.products.units import Units

# For a regime, where each scenario lies in each farm's distribution at each lead.
Template = Callable[[int], Float[np.ndarray, "lead farm scenario"]]
MOST_SCENARIOS, MOST_VALUES = 10_000, 200_000_000


def check_count(count: int, values_in_each: int) -> None:
    if not 2 <= count <= (most := min(MOST_SCENARIOS, MOST_VALUES // values_in_each)):
        raise InputError(f"--scenarios: {count} is out of range for this fleet and horizon. Give from 2 to {most:,}.")


def paths(
    distributions: Distributions, origin: int, template: Template, units: Units
) -> Float[np.ndarray, "lead scenario unit"]:
    """Scenarios in MW from one of the distributions's origins. Those of a group are sums of its farms'."""
    knots, positions = distributions.knots[:, origin], template(int(distributions.regimes[origin]))
    shares = quantiles.at(knots, positions).clip(0, distributions.limit[:, origin, :, None])
    return units.summed(shares.swapaxes(1, 2) * units.farm_capacity)


def starts(distributions: Distributions, units: Units) -> Float[np.ndarray, "origin unit"]:
    """Where each unit stands at the origin, in MW: the last readings if they are fresh, else the first lead's mean."""
    last, age = distributions.known.latest()
    return units.summed(
        arrays.fill(np.where(age <= 2 * distributions.known.step, last, np.nan), distributions.mean[0])
        * units.farm_capacity
    )


@dataclass(frozen=True)
class Ramp:
    """A change of at least `size`, as a share of capacity, within `steps`. It is warned of from probability `warn`."""

    size: float
    steps: int
    warn: float = 0.3

    @classmethod
    def of(cls, size: float, within: clock.Duration | None, step: int) -> "Ramp":
        """Without `within`, an hour, or a step if that is longer."""
        within = clock.spell(max(clock.HOUR, step)) if within is None else within
        if not 0 < size <= 1:
            raise InputError(
                f"--ramp-size: {size:g} is not a share of capacity. Give a number above 0 and up to 1, like 0.2."
            )
        if (length := clock.seconds(within, "--ramp-within")) < step:
            raise InputError(
                f"--ramp-within: '{within}' is shorter than the fleet's step. Give at least {clock.spell(step)}."
            )
        return cls(size, length // step)

    def events(self, shares: Float[np.ndarray, "time *any"]) -> Bool[np.ndarray, "2 time-1 *any"]:
        """Whether each time after the first ends a rise, and a fall."""
        lowest, highest = shares[:-1].copy(), shares[:-1].copy()
        for back in range(1, min(self.steps, len(lowest))):
            np.fmin(lowest[back:], shares[: -1 - back], out=lowest[back:])
            np.fmax(highest[back:], shares[: -1 - back], out=highest[back:])
        return np.stack([shares[1:] - lowest, highest - shares[1:]]) >= self.size - 1e-6

    def in_paths(
        self, start_mw: Float[np.ndarray, " unit"], paths_mw: np.ndarray, units: Units
    ) -> Bool[np.ndarray, "2 lead scenario unit"]:
        return self.events(np.concatenate([np.broadcast_to(start_mw, paths_mw[:1].shape), paths_mw]) / units.capacity)


def ramp_count(values_in_each: int) -> int:
    """How many scenarios the odds of ramps are counted in."""
    return min(500, MOST_VALUES // 4 // values_in_each)


def ramp_table(model: str, distributions: Distributions, template: Template, units: Units, ramp: Ramp) -> pl.DataFrame:
    """For an distributions from one origin."""
    events = ramp.in_paths(starts(distributions, units)[0], paths(distributions, 0, template, units), units)
    chances = np.concatenate([events, np.logical_or.accumulate(events, 1)]).mean(2)[:, None]
    columns, fleet = dict(zip(("rise", "fall", "rise_by", "fall_by"), chances, strict=True)), distributions.known.fleet
    return long_table(model, distributions.known.origins, fleet.step, units, columns, fleet.timezone)


def scenario_table(model: str, distributions: Distributions, template: Template, units: Units) -> pl.DataFrame:
    """For an distributions from one origin."""
    mw, fleet = paths(distributions, 0, template, units).swapaxes(0, 1), distributions.known.fleet
    numbers = np.broadcast_to(np.arange(1, len(mw) + 1, dtype=np.int32)[:, None, None], mw.shape)
    origins = distributions.known.origins.repeat(len(mw))
    return long_table(model, origins, fleet.step, units, {"scenario": numbers, "power_mw": mw}, fleet.timezone)
