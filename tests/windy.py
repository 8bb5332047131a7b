"""Small fleets with planted weather, for the steps that act on storms and ice."""

import numpy as np
import polars as pl
from helpers import HOUR, T0, frames, hours

from windahead import load_fleet
from windahead.models.quantiles import KNOTS
from windahead.postprocess.step import FarmForecast


def planted(power, wind=None, *, measured=None, cut_out=None, **air):
    """One farm of 10 MW. `power` is its hourly share of capacity, and the weather may run on after it."""
    tables = frames({"a": [None if share is None else 10 * share for share in power]})
    if wind is not None:
        columns = {name: np.broadcast_to(values, len(wind)).astype(float) for name, values in air.items()}
        weather = {"time": hours(*range(len(wind))), "farm": "a", "wind_speed_100m": np.array(wind, float)}
        weather["issued_at"] = hours(-48)[0]  # one run, so that the screen takes no sudden step for a change of unit
        tables |= {"weather": pl.DataFrame(weather | columns), "weather_delay": "0h"}
    if measured is not None:
        tables["measurements"] = tables["measurements"].with_columns(wind_speed=np.array(measured, float))
    if cut_out is not None:
        tables["farms"] = tables["farms"].with_columns(cut_out_speed=cut_out)
    return tables


def steady(tables, mean, leads=1, origins=None):
    """A forecast of `mean`, give or take 0.05, from the last reading or from the hours `origins`."""
    fleet = load_fleet(tables)
    origins = np.array([fleet.latest_origin()]) if origins is None else T0 + HOUR * np.array(origins)
    shape = (leads, len(origins), len(fleet.names))
    knots = np.tile(mean + 0.1 * (KNOTS - 0.5), (*shape, 1)).clip(0, 1).astype(np.float32)
    return FarmForecast.of_model(fleet.as_of(origins), np.full(shape, mean, np.float32), knots)


def history(top, days=40, stops_at=99):
    """Power and wind that go up to `top` m/s and down again every two days. The farm gives 0.9 from 12 m/s."""
    wind = top * np.abs(np.sin(np.arange(24 * days) * np.pi / 48))
    power = 0.9 * np.interp(wind, [3, 12], [0, 1]) * (wind < stops_at)
    return list(power), list(wind)
