"""Forecasts as arrays, and as the table that users get."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from windahead import clock
from windahead.forecasting.quantiles import column_name
from windahead.forecasting.units import Units


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts in MW. `values` holds the mean, then a quantile for each of `levels` (in percent)."""

    model: str
    origins: Int[np.ndarray, " origin"]
    step: int
    units: Units
    levels: Sequence[float]
    values: Float[np.ndarray, "output origin lead unit"]

    @staticmethod
    def joined(parts: Sequence["Forecasts"]) -> "Forecasts":
        if len(parts) == 1:
            return parts[0]
        origins, values = np.concatenate([p.origins for p in parts]), np.concatenate([p.values for p in parts], 1)
        return replace(parts[0], origins=origins, values=values)

    @property
    def offsets(self) -> Int[np.ndarray, " lead"]:
        return np.arange(1, self.values.shape[2] + 1) * self.step

    @property
    def times(self) -> Int[np.ndarray, "origin lead"]:
        return self.origins[:, None] + self.offsets

    def table(self, zone: str, simulated: bool) -> pl.DataFrame:
        origins, leads, units = self.values.shape[1:]
        unit = np.tile(np.arange(units, dtype=np.uint32), origins * leads)
        outputs = ["mean_mw", *map(column_name, self.levels)]
        table = pl.DataFrame(
            {
                "origin": clock.datetimes(self.origins.repeat(leads * units), zone),
                "time": clock.datetimes(self.times.repeat(units), zone),
                "unit": pl.Series(self.units.names).gather(unit),
                "level": pl.Series(self.units.levels).gather(unit),
                "model": pl.repeat(self.model, len(unit), eager=True),
                **{name: values.ravel() for name, values in zip(outputs, self.values, strict=True)},
            }
        )
        return table.with_columns(simulated=True) if simulated else table
