"""Forecasts as arrays, and as the table that users get."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock
from windahead.products.percents import column_name
from windahead.products.units import Units


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts in MW. `values` holds the mean, then a quantile for each of `percents`."""

    model: str
    origins: Int[np.ndarray, " origin"]
    step: int
    units: Units
    percents: Sequence[float]
    values: Float[np.ndarray, "output origin lead unit"]
    possible: Float[np.ndarray, "origin lead unit"]

    @staticmethod
    def joined(parts: Sequence["Forecasts"]) -> "Forecasts":
        if len(parts) == 1:
            return parts[0]
        origins, values = np.concatenate([p.origins for p in parts]), np.concatenate([p.values for p in parts], 1)
        return replace(parts[0], origins=origins, values=values, possible=np.concatenate([p.possible for p in parts]))

    @property
    def offsets(self) -> Int[np.ndarray, " lead"]:
        return np.arange(1, self.values.shape[2] + 1) * self.step

    @property
    def times(self) -> Int[np.ndarray, "origin lead"]:
        return self.origins[:, None] + self.offsets

    @property
    def mean(self) -> Float[np.ndarray, "origin lead unit"]:
        return self.values[0]

    @property
    def quantiles(self) -> Float[np.ndarray, "percent origin lead unit"]:
        return self.values[1:]

    def quantile(self, percent: float) -> Float[np.ndarray, "origin lead unit"]:
        return self.quantiles[list(self.percents).index(percent)]

    @property
    def has_quantiles(self) -> bool:
        return not np.isnan(self.values[1].flat[0])

    def table(self, zone: str) -> pl.DataFrame:
        columns = dict(zip(["mean_mw", *map(column_name, self.percents)], self.values, strict=True))
        table = long_table(
            self.model, self.origins, self.step, self.units, columns | {"possible_mw": self.possible}, zone
        )
        return table if self.has_quantiles else table.fill_nan(None)


def long_table(
    model: str,
    origins: np.ndarray,
    step: int,
    units: Units,
    columns: Mapping[str, Float[np.ndarray, "origin lead unit"]],
    zone: str,
) -> pl.DataFrame:
    leads, count = next(iter(columns.values())).shape[1:]
    unit = np.tile(np.arange(count, dtype=np.uint32), len(origins) * leads)
    keys = {
        "origin": clock.datetimes(origins.repeat(leads * count), zone),
        "time": clock.datetimes((origins[:, None] + np.arange(1, leads + 1) * step).repeat(count), zone),
        "unit": pl.Series(units.names).gather(unit),
        "level": pl.Series(units.levels).gather(unit),
        "model": pl.repeat(model, len(unit), eager=True),
    }
    return pl.DataFrame({**keys, **{name: values.ravel() for name, values in columns.items()}})
