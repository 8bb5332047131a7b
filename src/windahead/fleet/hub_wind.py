"""The forecast wind at each farm's hub, in m/s, from whatever heights its weather has. It needs no training."""

import numpy as np
from jaxtyping import Float, Int

from windahead import arrays
from windahead.fleet.timeline import Timeline
from windahead.io.schema import WIND

USUAL_HUB_HEIGHT_M = 100.0
USUAL_CUT_OUT_SPEED = 25.0  # m/s; nearly all turbines without a storm mode stop here
_OPEN_LAND_SHEAR = 1 / 7  # where a source has a single height
_SHEAR_RANGE = (0.0, 0.4)  # beyond this, two heights tell of a calm or a fault and not of the profile
_LEAST_SPEED = 0.1  # m/s, so that a calm has a logarithm


def hub_wind(
    weather: dict[str, Timeline],
    origins: Int[np.ndarray, "*#time"],
    times: Int[np.ndarray, "*#time"],
    farms: Int[np.ndarray, " farm"],
    hub_height_m: Float[np.ndarray, " farm"],
) -> Float[np.ndarray, "*time farm"]:
    """The mean over the sources that had a speed for `times` by `origins`, and NaN where none had."""
    shape = (*np.broadcast_shapes(np.shape(origins), np.shape(times)), len(farms))
    by_source = [np.full(shape, np.nan, np.float32)]
    for timeline in weather.values():
        heights = speed_heights(timeline.variables)
        if heights:
            speeds = timeline.around(list(heights), origins, times, farms)
            by_source.append(at_hub(speeds, list(heights.values()), hub_height_m))
    return arrays.mean(np.stack(by_source), 0)


def speed_heights(variables: tuple[str, ...] | list[str]) -> dict[str, float | None]:
    """The height in metres of each variable that is a wind speed, or None if its name gives none."""
    matches = filter(None, map(WIND.fullmatch, variables))
    return {wind[0]: float(wind[2]) if wind[2] else None for wind in matches if wind[1] == "speed"}


def at_hub(
    speeds: Float[np.ndarray, "height *any farm"],
    heights_m: list[float | None],
    hub_height_m: Float[np.ndarray, " farm"],
) -> Float[np.ndarray, "*any farm"]:
    """Moved from the nearest height that has a value, by the shear between the lowest and the highest.

    A speed without a height is taken to be at the hub.
    """
    nearest_speed = np.full(speeds.shape[1:], np.nan, np.float32)
    nearest_rise = np.full(speeds.shape[1:], np.inf, np.float32)  # the logarithm of the hub's height over that one
    for speed, height_m in zip(speeds, heights_m, strict=True):
        rise = np.log(hub_height_m / (height_m or hub_height_m)).astype(np.float32)
        is_nearer = ~np.isnan(speed) & (np.abs(rise) < np.abs(nearest_rise))
        np.copyto(nearest_speed, speed, where=is_nearer)
        np.copyto(nearest_rise, rise, where=is_nearer)
    # Hellmann's law, as in `physics.speed_at_height`. In this form it takes a fraction of the time.
    return nearest_speed * np.exp(nearest_rise * _shear(speeds, heights_m))


def _shear(speeds: Float[np.ndarray, "height *any"], heights_m: list[float | None]) -> np.ndarray | float:
    stated = sorted((height, index) for index, height in enumerate(heights_m) if height)
    if len(stated) < 2:
        return _OPEN_LAND_SHEAR
    (low_m, low), (high_m, high) = stated[0], stated[-1]
    ratio = speeds[high].clip(_LEAST_SPEED) / speeds[low].clip(_LEAST_SPEED)
    shear = np.log(ratio) / np.float32(np.log(high_m / low_m))
    return arrays.fill(shear.clip(*_SHEAR_RANGE), _OPEN_LAND_SHEAR)
