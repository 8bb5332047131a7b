"""Values that nature or a farm's capacity rules out."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from jaxtyping import Bool, Float, Int

from windahead.errors import InputError
from windahead.io.schema import MOST_SHARE, PLAUSIBLE, PLAUSIBLE_SHARE, WIND
from windahead.io.tables import FARM, FILE, Table

# What loggers write for a gap.
SENTINELS = (-99, -273, -999, -9999, -99999, -32768, 999, 9999, 99999, 32767, 65535)
_NEGATIVE_SENTINELS = [value for value in SENTINELS if value < 0]
_MOST_WRONG = 0.3  # of a file's values. With more, the column is wrong as a whole, as in another unit.
_FEWEST_WRONG = 3  # values that make a fault, however short the file
_FAULT_BEGINS_AT = 0.1  # the quantile of the wrong values' arrivals from which a fault counts
_UNITS = {
    "power_mw": "Give power in MW, not kW, with output above zero, and check the farm's capacity_mw.",
    **dict.fromkeys(MOST_SHARE, "Give it in MW, not kW or percent, and check the farm's capacity_mw."),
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
    table: Table, name: str, arrivals: Int[np.ndarray, " row"], capacity: Float[np.ndarray, " farm"]
) -> tuple[Float[np.ndarray, " row"], list[Fault], list[Remark]]:
    """Find the impossible values in the column `name`.

    `arrivals` says when each row arrived, in seconds since 1970, and `capacity` is in MW. The result has the column
    with those values as gaps, a fault for each file in which they are the rule, and remarks on the rest.
    """
    values = table.rows[name].to_numpy()
    quantity = quantity_of(name)
    if quantity not in _UNITS:
        return values, [], []
    farm = table.rows[FARM].to_numpy()
    is_bad = _is_impossible(values, quantity, farm, capacity)
    if not is_bad.any():
        return values, [], []

    def error_at(index: int, ending: str) -> InputError:
        limit = f" for a farm of {capacity[farm[index]]:g} MW" if name.endswith("_mw") else ""
        return table.error(index, name, f"'{values[index]:g}' is impossible{limit}{ending}", float(values[index]))

    def remark_on(kind: str, is_such: np.ndarray) -> Remark:
        count = int(is_such.sum())
        return Remark(kind, None, count, str(error_at(int(is_such.argmax()), f" ({count:,} in all).")))

    is_sentinel = is_bad & np.isin(np.trunc(values), SENTINELS)
    is_wrong = is_bad & ~is_sentinel
    group = table.rows[FILE].to_numpy()
    if name.endswith("_mw"):  # one farm's power may be wrong in a file where the others' is right
        group = group * len(capacity) + farm
    faults = []
    for rows in _wrong_as_a_rule(is_wrong, values, group):
        error = error_at(int(rows[0]), f", like {len(rows) - 1:,} more. {_UNITS[quantity]}")
        faults.append(Fault.of(int(np.quantile(arrivals[rows], _FAULT_BEGINS_AT)), error))

    remarks = []
    if is_sentinel.any():
        remarks.append(remark_on("sentinels", is_sentinel))
    if is_wrong.any() and not faults:
        remarks.append(remark_on("impossible values", is_wrong))
    return np.where(is_bad, np.float32("nan"), values), faults, remarks


def refuse_impossible_amounts(table: Table, capacity: Float[np.ndarray, " farm"]) -> None:
    """For outages and posted rows, where a single wrong `available_mw` or `limit_mw` cannot pass as a gap."""
    farm = table.rows[FARM].to_numpy()
    for name in filter(table.rows.columns.__contains__, MOST_SHARE):
        values = table.rows[name].to_numpy()
        is_bad = _is_impossible(values, name, farm, capacity)
        if is_bad.any():
            index = int(is_bad.argmax())
            problem = f"'{values[index]:g}' is not between zero and the capacity, {capacity[farm[index]]:g} MW."
            raise table.error(index, name, f"{problem} {_UNITS[name]}", float(values[index]))


def _is_impossible(
    values: Float[np.ndarray, " row"],
    quantity: str,
    farm: Int[np.ndarray, " row"],
    capacity: Float[np.ndarray, " farm"],
) -> Bool[np.ndarray, " row"]:
    if quantity in MOST_SHARE:
        return (values < 0) | (values > MOST_SHARE[quantity] * capacity[farm])
    if quantity != "power_mw":
        low, high = PLAUSIBLE[quantity]
        return (values < low) | (values > high)
    lowest, highest = (share * capacity[farm] for share in PLAUSIBLE_SHARE)
    is_outside = (values < lowest) | (values > highest)
    if np.min(lowest, initial=0) < max(_NEGATIVE_SENTINELS):  # a large farm's range takes in some sentinels
        is_outside |= np.isin(values, _NEGATIVE_SENTINELS)
    return is_outside


def _wrong_as_a_rule(
    is_wrong: Bool[np.ndarray, " row"], values: Float[np.ndarray, " row"], group: Int[np.ndarray, " row"]
) -> list[np.ndarray]:
    """The wrong rows of each group that has too many. Zeros do not count, since they are right in any unit."""
    wrong = np.bincount(group, is_wrong)
    nonzero = np.bincount(group, np.abs(values) > 0)
    culprits = np.flatnonzero((wrong > _MOST_WRONG * nonzero) & (wrong >= _FEWEST_WRONG))
    return [np.flatnonzero(is_wrong & (group == culprit)) for culprit in culprits]
