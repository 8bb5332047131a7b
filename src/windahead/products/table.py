"""Forecasts as arrays, and as the table that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float, Int, Shaped

from windahead import clock
from windahead.products.percents import column_name
from windahead.products.units import Units


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts for every unit, in MW.

    Attributes:
        model: The model's name.
        origins: In seconds since 1970.
        step: The fleet's step, in seconds.
        units: The farms, their groups and the total.
        percents: Those of the quantiles, from 0.1 to 99.9.
        values: The mean, and then a quantile for each of `percents`.
        possible: The mean that the wind would allow, without outages or a stuck meter.
    """

    model: str
    origins: Int[np.ndarray, " origin"]
    step: int
    units: Units
    percents: Sequence[float]
    values: Float[np.ndarray, "output origin lead unit"]
    possible: Float[np.ndarray, "origin lead unit"]

    @staticmethod
    def joined(parts: Sequence["Forecasts"]) -> "Forecasts":
        """One model's forecasts from several runs of origins, one run after another."""
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            origins=np.concatenate([part.origins for part in parts]),
            values=np.concatenate([part.values for part in parts], axis=1),
            possible=np.concatenate([part.possible for part in parts]),
        )

    @property
    def offsets(self) -> Int[np.ndarray, " lead"]:
        """Seconds from the origin to each lead."""
        _, _, leads, _ = self.values.shape
        return np.arange(1, leads + 1) * self.step

    @property
    def times(self) -> Int[np.ndarray, "origin lead"]:
        """The ends of the intervals that are forecast, in seconds since 1970."""
        return self.origins[:, None] + self.offsets

    @property
    def mean(self) -> Float[np.ndarray, "origin lead unit"]:
        return self.values[0]

    @property
    def quantiles(self) -> Float[np.ndarray, "percent origin lead unit"]:
        return self.values[1:]

    def quantile(self, percent: float) -> Float[np.ndarray, "origin lead unit"]:
        """The quantile at one of `percents`."""
        return self.quantiles[list(self.percents).index(percent)]

    @property
    def has_quantiles(self) -> bool:
        """False for a rival's forecasts, which are means alone and have NaN for every quantile."""
        return not np.isnan(self.quantiles.flat[0])

    def table(self, zone: str) -> pl.DataFrame:
        """The keys of `long_table` with times in `zone`, then `mean_mw`, quantiles like `q10`, and `possible_mw`."""
        columns = {"mean_mw": self.mean}
        for percent, quantile in zip(self.percents, self.quantiles, strict=True):
            columns[column_name(percent)] = quantile
        columns["possible_mw"] = self.possible
        table = long_table(self.model, self.origins, self.step, self.units, columns, zone)
        return table if self.has_quantiles else table.fill_nan(None)


def long_table(
    model: str,
    origins: Int[np.ndarray, " origin"],
    step: int,
    units: Units,
    columns: Mapping[str, Shaped[np.ndarray, "origin lead unit"]],
    zone: str,
) -> pl.DataFrame:
    """Arrays as a table with a row for each origin, lead and unit, in that order.

    Args:
        model: The name to put in every row.
        origins: In seconds since 1970.
        step: Seconds from one lead to the next.
        units: What the last axis of the arrays stands for.
        columns: The arrays, by the names of their columns.
        zone: The time zone in which to give the times.

    Returns:
        The keys `origin`, `time`, `unit`, `level` and `model`, and then `columns`.
    """
    _, lead_count, unit_count = next(iter(columns.values())).shape
    times = origins[:, None] + np.arange(1, lead_count + 1) * step
    unit_of_row = np.tile(np.arange(unit_count, dtype=np.uint32), times.size)
    keys = {
        "origin": clock.datetimes(origins.repeat(lead_count * unit_count), zone),
        "time": clock.datetimes(times.repeat(unit_count), zone),
        "unit": pl.Series(units.names).gather(unit_of_row),
        "level": pl.Series(units.levels).gather(unit_of_row),
        "model": pl.repeat(model, len(unit_of_row), eager=True),
    }
    flattened = {name: values.ravel() for name, values in columns.items()}
    return pl.DataFrame({**keys, **flattened})
