"""Scenarios, which are joint paths over farms and leads, and the ramps in them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Float

from windahead import arrays, clock
from windahead.errors import bad_argument, typed
from windahead.models import quantiles
from windahead.products.distributions import Distributions
from windahead.products.ramp_probability import liveliness, probability
from windahead.products.table import long_table
from windahead.products.units import Units

# For a regime, where each scenario lies in each farm's distribution at each lead, as `quantiles.along` takes it.
Template = Callable[[int], Float[np.ndarray, "lead farm scenario"]]

FEWEST_SCENARIOS = 2
MOST_SCENARIOS = 10_000
MOST_VALUES = 200_000_000  # scenarios times leads times farms, to bound the memory
_RAMP_SCENARIOS = 500  # in which ramps are counted
_MOST_RAMP_VALUES = MOST_VALUES // 4  # large fleets count ramps in fewer scenarios
_FRESH_STEPS = 2  # a reading up to this old is where a ramp starts from
_ROUNDING = 1e-6  # of capacity; a change of exactly a ramp's size must count, though 0.3 - 0.1 < 0.2 in floats


def check_count(count: int, values_in_each: int, name: str | None = None) -> None:
    """Refuse a number of scenarios that is too small, or would not fit in memory.

    Args:
        count: The number of scenarios.
        values_in_each: Leads times farms.
        name: The argument that gave `count`, as its caller typed it. By default `scenarios`.
    """
    most = min(MOST_SCENARIOS, MOST_VALUES // values_in_each)
    if not FEWEST_SCENARIOS <= count <= most:
        problem = f"is out of range for this fleet and horizon. Give from {FEWEST_SCENARIOS} to {most:,}."
        raise bad_argument(name or typed("scenarios"), count, problem)


def paths(
    distributions: Distributions, origin: int, template: Template, units: Units
) -> Float[np.ndarray, "lead scenario unit"]:
    """Scenarios in MW from the origin at position `origin`. Those of a group are sums of its farms'."""
    positions = template(int(distributions.regimes[origin]))
    shares = quantiles.along(distributions.with_extremes[:, origin], positions)  # lead, farm, scenario
    return units.summed(shares.swapaxes(1, 2) * units.farm_capacity)


def starts(distributions: Distributions, units: Units) -> Float[np.ndarray, "origin unit"]:
    """Where each unit stands at the origin, in MW: the last readings if they are fresh, else the first lead's mean."""
    known = distributions.known
    oldest_first = known.meter(np.arange(-_FRESH_STEPS, 1)[:, None] * known.step)
    fresh = arrays.carry(oldest_first)[-1]
    first_mean = distributions.mean[0]
    return units.summed(arrays.fill(fresh, first_mean) * units.farm_capacity)


def scenario_table(model: str, distributions: Distributions, template: Template, units: Units) -> pl.DataFrame:
    """A row for each scenario, time and unit, with `scenario` (from 1) and `power_mw`. It takes a single origin."""
    fleet = distributions.known.fleet
    power_mw = paths(distributions, 0, template, units).swapaxes(0, 1)  # scenario, lead, unit
    count = len(power_mw)
    numbers = np.arange(1, count + 1, dtype=np.int32)
    columns = {"scenario": np.broadcast_to(numbers[:, None, None], power_mw.shape), "power_mw": power_mw}
    origin_of_each = distributions.known.origins.repeat(count)
    return long_table(model, origin_of_each, fleet.step, units, columns, fleet.timezone)


@dataclass(frozen=True)
class Ramp:
    """What counts as a sharp rise or fall.

    Attributes:
        size: The least change, as a share of the unit's capacity.
        steps: The most steps that the change may take.
        warn: The probability from which a ramp is warned of.
    """

    size: float
    steps: int
    warn: float = 0.3  # well under a half, since a missed ramp costs more than a false alarm

    @classmethod
    def of(cls, size: float, within: clock.Duration | None, step: int, names: tuple[str, str] | None = None) -> "Ramp":
        """A ramp from a user's arguments, which are checked.

        Args:
            size: The least change, as a share of capacity.
            within: The time that it may take. None means an hour, or a step if that is longer.
            step: The fleet's step, in seconds.
            names: The first two arguments as the caller typed them. By default `size` and `within`.
        """
        size_name, within_name = names or (typed("size"), typed("within"))
        if not 0 < size <= 1:
            problem = "is not a share of capacity. Give a number above 0 and up to 1, like 0.2."
            raise bad_argument(size_name, size, problem)
        length = usual_ramp_span(step) if within is None else clock.seconds(within, within_name)
        if length < step:
            problem = f"is shorter than the fleet's step. Give at least {clock.spell(step)}."
            raise bad_argument(within_name, within, problem)
        return cls(size, length // step)

    def events(self, shares: Float[np.ndarray, "time *any"]) -> Bool[np.ndarray, "2 time-1 *any"]:
        """Whether each time after the first ends a rise, and whether it ends a fall."""
        earlier = shares[:-1]
        later = shares[1:]
        lowest = earlier.copy()  # of the `steps` values before each of `later`
        highest = earlier.copy()
        for back in range(1, min(self.steps, len(earlier))):
            np.fmin(lowest[back:], earlier[:-back], out=lowest[back:])
            np.fmax(highest[back:], earlier[:-back], out=highest[back:])
        rise = later - lowest
        fall = highest - later
        return np.stack([rise, fall]) >= self.size - _ROUNDING

    def in_paths(
        self, start_mw: Float[np.ndarray, " unit"], paths_mw: Float[np.ndarray, "lead scenario unit"], units: Units
    ) -> Bool[np.ndarray, "2 lead scenario unit"]:
        """The rises and the falls in scenarios that all begin at `start_mw`."""
        at_origin = np.broadcast_to(start_mw, paths_mw[:1].shape)
        shares = np.concatenate([at_origin, paths_mw]) / units.capacity
        return self.events(shares)


def usual_ramp_span(step: int) -> int:
    """The seconds that a ramp may take unless the user says: an hour, or a step if that is longer."""
    return max(clock.HOUR, step)


def ramp_count(values_in_each: int) -> int:
    """How many scenarios ramps are counted in, given the leads times farms of one."""
    return min(_RAMP_SCENARIOS, _MOST_RAMP_VALUES // values_in_each)


def ramp_table(model: str, distributions: Distributions, template: Template, units: Units, ramp: Ramp) -> pl.DataFrame:
    """A row for each time and unit, with the probabilities of ramps. It takes a single origin.

    `rise` and `fall` are for a ramp that ends at that time, and `rise_by` and `fall_by` for any up to then.
    """
    (start_mw,) = starts(distributions, units)
    paths_mw = paths(distributions, 0, template, units)
    rises, falls = ramp.in_paths(start_mw, paths_mw, units)
    events = {
        "rise": rises,
        "fall": falls,
        "rise_by": np.logical_or.accumulate(rises),
        "fall_by": np.logical_or.accumulate(falls),
    }
    known = distributions.known
    lively = liveliness(known, paths_mw, units)
    # The new first axis is that of the one origin.
    columns = {name: probability(happens, lively)[None] for name, happens in events.items()}
    return long_table(model, known.origins, known.step, units, columns, known.fleet.timezone)
