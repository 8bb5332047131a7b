"""Values that nature or a farm's capacity rules out."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from windahead.errors import InputError
from windahead.io.schema import PLAUSIBLE, PLAUSIBLE_SHARE, WIND
from windahead.io.tables import FARM, FILE, Table

SENTINELS = (-99, -273, -999, -9999, -99999, -32768, 999, 9999, 99999, 32767, 65535)
_UNITS = {
    "power_mw": "Give power in MW, not kW, with output above zero, and check the farm's capacity_mw.",
    "wind_speed": "Give speed in m/s, and check that speed and direction are not swapped.",
    "wind_direction": "Give direction in degrees.",
    "temperature_c": "Give temperature in °C, not kelvin.",
    "humidity_pct": "Give relative humidity in percent.",
    "pressure_hpa": "Give pressure in hPa, not Pa or kPa.",
}


@dataclass(frozen=True)
class Fault:
    """A column that is wrong as a whole. It stops any work that reads what had arrived by `since`.

    The other fields are those of the InputError that it stops the work with.
    """

    since: int
    message: str
    file: str | None = None
    row: int | None = None
    column: str | None = None
    value: object = None

    @classmethod
    def of(cls, since: int, error: InputError) -> "Fault":
        """An error that is put off until something reads the rows at fault."""
        return cls(since, str(error), error.file, error.row, error.column, error.value)

    def error(self) -> InputError:
        return InputError(self.message, file=self.file, row=self.row, column=self.column, value=self.value)


@dataclass(frozen=True)
class Remark:
    """Something that `check` reports."""

    kind: str
    farm: str | None
    count: int
    detail: str


def quantity_of(name: str) -> str:
    """A column's name without its height."""
    wind = WIND.fullmatch(name)
    return f"wind_{wind[1]}" if wind else name


def possible(name: str) -> pl.Expr:
    """A column of wind or air with its impossible values as gaps, so that they spoil no average."""
    limits = PLAUSIBLE.get(quantity_of(name))
    return pl.when(pl.col(name).is_between(*limits)).then(name) if limits else pl.col(name)


def screen(
    table: Table, name: str, arrivals: np.ndarray, capacity: np.ndarray
) -> tuple[np.ndarray, list[Fault], list[Remark]]:
    """A column with its impossible values as gaps, and a fault for each file in which they are the rule."""
    values, quantity = table.rows[name].to_numpy(), quantity_of(name)
    if quantity not in _UNITS:
        return values, [], []
    farm, group = table.rows[FARM].to_numpy(), table.rows[FILE].to_numpy()
    if name == "power_mw":
        low, high = (share * capacity[farm] for share in PLAUSIBLE_SHARE)
        group = group * len(capacity) + farm
    else:
        low, high = PLAUSIBLE[quantity]
    bad = (values < low) | (values > high)
    if name == "power_mw" and np.min(low, initial=0) < -99:  # a large farm's range takes in some sentinels
        bad |= np.isin(values, [value for value in SENTINELS if value < 0])
    if not bad.any():
        return values, [], []

    def impossible(index: int, ending: str) -> InputError:
        limit = f" for a farm of {capacity[farm[index]]:g} MW" if name == "power_mw" else ""
        return table.error(index, name, f"'{values[index]:g}' is impossible{limit}{ending}", float(values[index]))

    wrong = bad & ~np.isin(np.trunc(values), SENTINELS)
    counts, sizes = np.bincount(group, wrong), np.bincount(group, np.abs(values) > 0)
    faults = []
    for culprit in np.flatnonzero((counts > 0.3 * sizes) & (counts > 2)):
        rows = np.flatnonzero(wrong & (group == culprit))
        error = impossible(int(rows[0]), f", like {len(rows) - 1:,} more. {_UNITS[quantity]}")
        faults.append(Fault.of(int(np.quantile(arrivals[rows], 0.1)), error))
    kinds = {"sentinels": bad & ~wrong, "impossible values": wrong & (not faults)}
    remarks = [
        Remark(kind, None, int(mask.sum()), str(impossible(int(mask.argmax()), f" ({mask.sum():,} in all).")))
        for kind, mask in kinds.items()
        if mask.any()
    ]
    return np.where(bad, np.float32("nan"), values), faults, remarks
