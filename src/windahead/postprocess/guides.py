"""The metered farms that guide an unmetered one, and how much each counts."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from windahead.fleet.fleet import Fleet

_EARTH_RADIUS_KM = 6371
# A guide's weight falls with the cube of its distance plus this much, so that all within a few km count alike.
_SAME_SITE_KM = 30
_DISTANCE_POWER = 3
_LIKENESS_KM = 250  # over which farms come to have little in common: the size of a weather system
_UNKNOWN_REMOTENESS = 0.2  # without coordinates, guides are taken to be about 55 km away
_LEAST_PLACED = 0.5  # distances decide only if this share of the guides has coordinates

# A big farm is a steadier guide than a small one, but its level is no more typical. So weight grows more slowly than
# capacity.
_CAPACITY_POWER = 0.5
# What a farm of another region counts, beside 1 for one of the same. It keeps a few odd farms from deciding alone.
# With more than two regions the others share it.
_OTHER_REGION = 0.2


@dataclass(frozen=True)
class Guides:
    weights: Float[np.ndarray, "follower guide"]  # each row adds up to 1
    remoteness: Float[np.ndarray, " follower"]  # from 0, with guides on the same site, to 1, with none in its weather

    @property
    def count(self) -> Float[np.ndarray, " follower"]:
        """How many guides of equal weight would tell as much."""
        return 1 / (self.weights**2).sum(axis=1)


def guides_of(fleet: Fleet, followers: Int[np.ndarray, " follower"], guides: Int[np.ndarray, " guide"]) -> Guides:
    """Near means by coordinates, else by region, else anywhere in the fleet. Farms are positions in the fleet."""
    distance_km = _distances_km(fleet, followers, guides)
    is_placed = ~np.isnan(distance_km)
    goes_by_distance = is_placed.mean(axis=1) >= _LEAST_PLACED
    distance_km = np.where(is_placed, distance_km, np.inf)

    by_distance = (distance_km + _SAME_SITE_KM) ** -_DISTANCE_POWER
    nearness = np.where(goes_by_distance[:, None], by_distance, _by_region(fleet, followers, guides))
    weights = nearness * fleet.capacity[guides] ** _CAPACITY_POWER
    weights /= weights.sum(axis=1, keepdims=True)

    likeness = (weights * np.exp(-distance_km / _LIKENESS_KM)).sum(axis=1)
    remoteness = np.where(goes_by_distance, 1 - likeness, _UNKNOWN_REMOTENESS)
    return Guides(weights.astype(np.float32), remoteness.astype(np.float32))


def _distances_km(fleet: Fleet, followers: np.ndarray, guides: np.ndarray) -> Float[np.ndarray, "follower guide"]:
    """In a straight line, and NaN where either farm has no coordinates."""
    latitude, longitude = fleet.radians
    cosine = np.cos(latitude)
    on_unit_sphere = np.column_stack([cosine * np.cos(longitude), cosine * np.sin(longitude), np.sin(latitude)])
    closeness = on_unit_sphere[followers] @ on_unit_sphere[guides].T
    return _EARTH_RADIUS_KM * np.sqrt((2 - 2 * closeness).clip(0))


def _by_region(fleet: Fleet, followers: np.ndarray, guides: np.ndarray) -> Float[np.ndarray, "follower guide"]:
    """For a farm that has no region, or no guide in it, all guides count alike."""
    regions = fleet.farms["region"].fill_null("").to_numpy()
    _, codes = np.unique(regions, return_inverse=True)
    has_region = regions[followers, None] != ""
    is_same = has_region & (codes[followers, None] == codes[guides])
    other_regions = max(len(set(codes[guides])) - 1, 1)
    return np.where(is_same, 1, _OTHER_REGION / other_regions)
