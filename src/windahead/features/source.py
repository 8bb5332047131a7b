"""One source of weather as training saw it, and how to read it so when its columns have changed since."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from jaxtyping import Float, Int
from pydantic import Field

from windahead import arrays, physics
from windahead.fleet.fleet import Known
from windahead.fleet.groups import KnownGroups
from windahead.fleet.hub_wind import USUAL_HUB_HEIGHT_M, at_hub, speed_heights
from windahead.fleet.names import positions
from windahead.io.schema import WIND, nearest_hub
from windahead.stored import Stored

LEAST_MEAN_SPEED = 0.1  # m/s, so that a source without wind is not divided by zero

Offsets = Int[np.ndarray, "*offset #origin"]  # seconds from the origin
ByFarm = Float[np.ndarray, "*offset origin farm"]


class Source(Stored):
    """One weather model, as training saw it."""

    name: str = Field(description="The source's name in the weather table.")
    speed: str = Field(description="Its column of wind speed nearest to 100 m, or empty.")
    direction: str = Field(description="Its column of wind direction nearest to 100 m, or empty.")
    means: dict[str, Float[np.ndarray, " farm"]] = Field(
        description="Each variable's mean at each farm in its own unit, and last the mean of all farms."
    )
    deviations: dict[str, float] = Field(description="Each variable's standard deviation about those means.")
    hubs: Literal["all", "new", "none"] = Field(
        default="none",
        description="The farms whose `speed` is moved to their hub: all if training knew a hub height, else the new.",
    )
    column_means: Float[np.ndarray, " farm"] | None = Field(
        default=None, description="The means of the column `speed` itself, where `means` has those at the hubs."
    )

    @classmethod
    def fit(cls, known: Known, name: str, offsets: Offsets) -> "Source":
        """From a sample of the source's weather. A variable without values is left out."""
        given = {variable: known.weather(name, [variable], offsets)[0] for variable in known.weather_variables[name]}
        given = {variable: values for variable, values in given.items() if not np.isnan(values).all()}
        speed = nearest_hub(list(given), "speed")
        knows_hubs = known.fleet.farms["hub_height_m"].count() > 0
        speeds = {variable: given[variable] for variable in speed_heights(list(given))}
        column_means = None
        if speed and knows_hubs:
            column_means = _means(given[speed])
            given[speed] = _at_hub(speeds, _hub_heights(known))

        means, deviations = {}, {}
        for variable, values in given.items():
            by_farm = arrays.mean(values.astype(np.float64), 0)
            means[variable] = _means(values)
            variance = arrays.mean((values - by_farm) ** 2, (0, 1))
            deviations[variable] = float(np.sqrt(variance)) or 1.0
        direction = nearest_hub(list(given), "direction", "_sin")
        return cls(
            name=name,
            speed=speed,
            direction=direction,
            means=means,
            deviations=deviations,
            hubs="all" if knows_hubs else "new",
            column_means=column_means,
        )

    @property
    def others(self) -> list[str]:
        """Its variables beside the hub-height speed and the directions."""
        return [name for name in self.means if name != self.speed and not name.startswith("wind_direction")]

    def read(
        self, known: Known, feed: str, farms: list[str], variables: Sequence[str], offsets: Offsets
    ) -> Float[np.ndarray, "variable *offset origin farm"]:
        """Variables of the fleet's source `feed`. Where `speed` or `direction` has a gap, another height stands in.

        Args:
            known: The farms and origins to read for.
            feed: This source's name, or the one that has taken its place.
            farms: Those that `means` are for.
            variables: Their names in training.
            offsets: Seconds from the origins.
        """
        values = known.weather(feed, variables, offsets)
        slots = positions(known.names, farms)
        for of_variable, name in zip(values, variables, strict=True):
            if self.speed and name == self.speed:
                of_variable[...] = self._speed(of_variable, known, feed, slots, offsets)
            elif self.direction and name in (f"{self.direction}_sin", f"{self.direction}_cos"):
                for other in stand_ins(name, known.weather_variables.get(feed, ())):
                    if np.isnan(of_variable).any():
                        of_variable[...] = arrays.fill(of_variable, known.weather(feed, [other], offsets)[0])
        return values

    def _speed(self, given: ByFarm, known: Known, feed: str, slots: np.ndarray, offsets: Offsets) -> ByFarm:
        """`given` is the column `speed` as the fleet has it."""
        others = stand_ins(self.speed, known.weather_variables.get(feed, ()))
        hub_heights = _hub_heights(known)
        is_new_at_its_hub = (self.hubs == "new") & (slots < 0) & (hub_heights != USUAL_HUB_HEIGHT_M)
        needs_profile = self.hubs == "all" or is_new_at_its_hub.any()
        if not needs_profile and not (others and np.isnan(given).any()):
            return given

        by_column = dict(zip(others, known.weather(feed, others, offsets), strict=True)) if others else {}
        speed = given
        for other, values in by_column.items():
            if np.isnan(speed).any():
                speed = arrays.fill(speed, values * self._factor_from(other, slots))
        if not needs_profile:
            return speed

        trained = {self.speed: speed} | {other: values for other, values in by_column.items() if other in self.means}
        at_own_hub = _at_hub(trained, hub_heights)
        if self.hubs == "all":
            return at_own_hub
        # Training took every hub to be of the usual height, whichever column it read.
        gain = arrays.ratio(at_own_hub, _at_hub(trained, np.full_like(hub_heights, USUAL_HUB_HEIGHT_M)))
        return np.where(is_new_at_its_hub, speed * arrays.fill(gain, 1), speed)

    def _factor_from(self, other: str, slots: Int[np.ndarray, " farm"]) -> Float[np.ndarray, " #farm"] | float:
        """What moves another column's speed to the height of `speed`. One without a height is taken as it is."""
        from_m, to_m = _height(other), _height(self.speed)
        if from_m is None:
            return 1.0
        if to_m and other in self.means:
            mean = self.column_means if self.column_means is not None else self.means[self.speed]
            return mean[slots] / np.maximum(self.means[other][slots], LEAST_MEAN_SPEED)
        return physics.speed_at_height(1.0, from_m, to_m or USUAL_HUB_HEIGHT_M)


def stand_ins(variable: str, variables: Sequence[str]) -> list[str]:
    """Those of `variables` that are the same part of the wind at other heights, the nearest first."""
    height_m = _height(variable) or USUAL_HUB_HEIGHT_M
    alike = [other for other in variables if other != variable and _part_of_wind(other) == _part_of_wind(variable)]
    return sorted(alike, key=lambda other: (abs(np.log((_height(other) or height_m) / height_m)), other))


def _part_of_wind(variable: str) -> str:
    """Its name without a height, like "wind_direction_sin"."""
    return WIND.sub(r"wind_\1", variable, count=1)


def _height(variable: str) -> float | None:
    wind = WIND.match(variable)
    return float(wind[2]) if wind and wind[2] else None


def _means(values: Float[np.ndarray, "origin farm"]) -> Float[np.ndarray, " farm+1"]:
    """Each farm's, and last that of all farms, which also stands for a farm without values."""
    by_farm = arrays.mean(values.astype(np.float64), 0)
    overall = arrays.mean(by_farm, 0)
    return arrays.fill(np.append(by_farm, overall), overall).astype(np.float32)


def _at_hub(speeds: dict[str, ByFarm], hub_heights: Float[np.ndarray, " farm"]) -> ByFarm:
    return at_hub(np.stack(list(speeds.values())), [_height(column) for column in speeds], hub_heights)


def _hub_heights(known: Known) -> Float[np.ndarray, " farm"]:
    """In metres. That of a group is its members' mean by capacity."""
    heights = known.fleet.hub_height_m
    if not isinstance(known, KnownGroups):
        return heights[known.farms]
    groups = [known.groups[group] for group in known.farms]
    means = [np.average(heights[members], weights=known.fleet.capacity[members]) for members in groups]
    return np.array(means, np.float32)
