"""Gridded weather at the farms' coordinates."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from windahead.errors import InputError, some
from windahead.io.cells import Cells
from windahead.io.places import file_error

if TYPE_CHECKING:
    import pandas as pd  # type: ignore[import-untyped]
    import xarray as xr

SUFFIXES = (".nc", ".nc4", ".netcdf")
_STANDARD_NAMES = {
    "eastward_wind": "u",
    "northward_wind": "v",
    "wind_speed": "speed",
    "wind_from_direction": "direction",
}
_ISSUE_TIMES = ("forecast_reference_time", "reftime", "init_time")
# NumPy's kinds of data
_TIME = "M"
_DURATION = "m"


def read_netcdf(path: Path, farms: pl.DataFrame) -> Cells:
    """A row for each farm, run and time, interpolated linearly, with each variable's unit in its heading."""
    try:
        import xarray as xr
    except ImportError:
        raise InputError(
            f"Reading {path} needs the netcdf extra. In the checkout, run: pip install '.[netcdf]'", file=path
        ) from None
    lacking = farms.filter(pl.col("latitude").is_null() | pl.col("longitude").is_null())["farm"]
    if len(lacking) or farms.is_empty():
        raise file_error(path, f"is read at the farms' coordinates. First give those of {some(lacking) or 'a farm'}.")
    try:
        data = xr.open_dataset(path, decode_timedelta=True)
    except (OSError, ValueError):
        raise file_error(path, "is not a NetCDF file that can be read. Download it again.") from None
    with data:
        fields = _at_farms(data, farms, path)
        frame = fields.assign_coords(farm=farms["farm"].to_list()).to_dataframe().reset_index()
    extra = [name for name in fields.dims if name != "farm" and frame[name].dtype.kind not in (_TIME, _DURATION)]
    if extra:
        raise file_error(path, f"also varies by {some(map(str, extra))}. Select one level or member of it first.")

    columns = _times(frame, path)
    columns["farm"] = pl.Series(frame["farm"].tolist())
    for name, field in fields.data_vars.items():
        columns[_heading(str(name), field)] = pl.Series(frame[name].to_numpy(float), nan_to_null=True)
    return Cells(str(path), list(columns), pl.DataFrame(columns), first_row=1)


def _at_farms(data: "xr.Dataset", farms: pl.DataFrame, path: Path) -> "xr.Dataset":
    """The gridded fields, with a dimension `farm` in place of latitude and longitude."""
    import xarray as xr

    north = next((name for name in data.dims if name in ("latitude", "lat")), None)
    east = next((name for name in data.dims if name in ("longitude", "lon")), None)
    if not north or not east:
        found = some(map(str, data.dims))
        raise file_error(path, f"has no dimensions latitude and longitude (found: {found}). Regrid it.")

    west = float(data[east].min())  # a grid's longitudes may count from 0 or from -180
    longitudes = (farms["longitude"].to_numpy() - west) % 360 + west
    places = {north: farms["latitude"].to_numpy(), east: longitudes}
    is_outside = np.zeros(farms.height, bool)
    for axis, degrees in places.items():
        is_outside |= (degrees < data[axis].min().item()) | (degrees > data[axis].max().item())
    if is_outside.any():
        outside = some(farms["farm"].filter(is_outside))
        raise file_error(path, f"does not cover {outside}. Check the coordinates, or download a wider area.")

    gridded = [name for name, field in data.data_vars.items() if {north, east} <= set(field.dims)]
    points = {axis: xr.DataArray(degrees, dims="farm") for axis, degrees in places.items()}
    return data[gridded].squeeze().interp(points)


def _times(frame: "pd.DataFrame", path: Path) -> dict[str, pl.Series]:
    """The column `time` and, if the file has issue times, `issued_at`."""
    moments = [name for name in frame if frame[name].dtype.kind == _TIME]
    leads = [name for name in frame if frame[name].dtype.kind == _DURATION]
    issued = next((name for name in _ISSUE_TIMES if name in moments), None)
    if not issued and "time" in moments and (leads or "valid_time" in moments):
        issued = "time"
    valid = [name for name in moments if name != issued]
    if not valid and not (issued and leads):
        raise file_error(path, "has no time coordinate. Download it with one.")

    times = {"time": _in_utc(frame[valid[0]] if valid else frame[issued] + frame[leads[0]])}
    if issued:
        times["issued_at"] = _in_utc(frame[issued])
    return times


def _in_utc(times: "pd.Series") -> pl.Series:
    return pl.Series(times.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")


def _heading(name: str, field: "xr.DataArray") -> str:
    """A name with a number in it, like u100, is kept, since that may be its height."""
    if not any(map(str.isdigit, name)):
        name = _STANDARD_NAMES.get(field.attrs.get("standard_name", ""), name)
    return f"{name} [{field.attrs.get('units', '?')}]"
