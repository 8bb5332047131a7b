"""Gridded weather at the farms' coordinates."""

from pathlib import Path

import numpy as np
import polars as pl

from windahead.errors import InputError, some
from windahead.io.cells import Cells
from windahead.io.places import file_error

SUFFIXES = (".nc", ".nc4", ".netcdf")
_STANDARD_NAMES = {
    "eastward_wind": "u",
    "northward_wind": "v",
    "wind_speed": "speed",
    "wind_from_direction": "direction",
}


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
        north, east = (
            next((name for name in data.dims if name in names), None)
            for names in (("latitude", "lat"), ("longitude", "lon"))
        )
        if not north or not east:
            raise file_error(
                path, f"has no dimensions latitude and longitude (found: {some(map(str, data.dims))}). Regrid it."
            )
        west = float(data[east].min())
        places = {north: farms["latitude"].to_numpy(), east: (farms["longitude"].to_numpy() - west) % 360 + west}
        outside = np.any(
            [
                (values < data[axis].min().item()) | (values > data[axis].max().item())
                for axis, values in places.items()
            ],
            0,
        )
        if outside.any():
            raise file_error(
                path,
                f"does not cover {some(farms['farm'].filter(outside))}. Check the coordinates, or download "
                "a wider area.",
            )
        fields = data[[name for name, field in data.data_vars.items() if {north, east} <= set(field.dims)]].squeeze()
        fields = fields.interp({axis: xr.DataArray(values, dims="farm") for axis, values in places.items()})
        frame = fields.assign_coords(farm=farms["farm"].to_list()).to_dataframe().reset_index()
    if extra := [name for name in fields.dims if name != "farm" and frame[name].dtype.kind not in "Mm"]:
        raise file_error(path, f"also varies by {some(map(str, extra))}. Select one level or member of it first.")
    moments, leads = ([name for name in frame if frame[name].dtype.kind == kind] for kind in "Mm")
    issued = next((name for name in ("forecast_reference_time", "reftime", "init_time") if name in moments), None)
    issued = issued or ("time" if "time" in moments and (leads or "valid_time" in moments) else None)
    valid = [name for name in moments if name != issued]
    if not valid and not (issued and leads):
        raise file_error(path, "has no time coordinate. Download it with one.")
    times = {"time": frame[valid[0]] if valid else frame[issued] + frame[leads[0]]} | (
        {"issued_at": frame[issued]} if issued else {}
    )
    columns = {
        name: pl.Series(stamps.to_numpy("datetime64[us]")).dt.replace_time_zone("UTC") for name, stamps in times.items()
    }
    columns["farm"] = pl.Series(frame["farm"].tolist())
    for name, field in fields.data_vars.items():
        label = (
            name
            if any(map(str.isdigit, str(name)))
            else _STANDARD_NAMES.get(field.attrs.get("standard_name", ""), name)
        )
        columns[f"{label} [{field.attrs.get('units', '?')}]"] = pl.Series(frame[name].to_numpy(float), nan_to_null=True)
    return Cells(str(path), list(columns), pl.DataFrame(columns), first_row=1)
