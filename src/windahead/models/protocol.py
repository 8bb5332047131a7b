"""The public protocol: all that a model of your own must do, and all that it is shown."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl

Answer = pl.DataFrame | pl.Series | np.ndarray


@dataclass(frozen=True)
class History:
    """What a model may learn from. Power is a share of the farm's capacity, from 0 to 1.

    Attributes:
        past: A row for each farm and step up to `until`, with the columns of `Snapshot.past`. `power` is null where
            the reading is missing, frozen, curtailed or in a likely outage.
        examples: Rows like those of `Snapshot.future`, for drawn origins and leads, each as it was known at its
            origin. `power` is what then happened, and is never null.
        farms: A row for each farm, with `farm` and `capacity_mw`.
        until: The cut-off. Nothing here is from after it.
        step: The fleet's time step.
        horizon: How far ahead `predict` will be asked to forecast.
        seed: For any random numbers, so that the same seed gives the same model.
    """

    past: pl.DataFrame
    examples: pl.DataFrame
    farms: pl.DataFrame
    until: datetime
    step: timedelta
    horizon: timedelta
    seed: int


@dataclass(frozen=True)
class Snapshot:
    """What was known at one origin. It is a copy, with no way back to the fleet.

    Attributes:
        origin: When the forecast is made.
        past: A row for each farm and each step of the model's `lookback`, by farm and then in order of time up to the
            origin. Its columns are `farm`, `time`, `power` (a share of capacity) and `measured_wind` (m/s); and, of
            the forecast weather that training saw, `wind_speed` (m/s), `temperature_c`, `pressure_hpa` and
            `humidity_pct`. What had not arrived is null, but a farm that alone lacks weather gets the others' mean.
        future: The rows to forecast: one for each farm and lead, by farm and then in order of time. Its columns are
            `origin`, `time`, `farm` and the named features, without nulls.
        farms: A row for each farm, with `farm` and `capacity_mw`. It may hold farms that training never saw.
    """

    origin: datetime
    past: pl.DataFrame
    future: pl.DataFrame
    farms: pl.DataFrame


@runtime_checkable
class Model(Protocol):
    """A model of your own: any class with these two methods. Give the class or an instance as `model=`.

    The parameters of its constructor are its settings, for `settings=` and `tune`. It may also have these attributes:

    - `lookback`: how far back `Snapshot.past` reaches, like "7d", which is the default.
    - `search`: a mapping from settings to the values that `tune` tries by default.
    - `holds`: the classes from other packages that it keeps, which a model file may then hold once it is trusted.
    """

    def fit(self, history: History) -> object:
        """Learn from the history, and keep what is learnt in attributes of `self`. The result is not used.

        It is called on two copies of the model: one to forecast with, and one that is tried on the last fifth of
        the history, to measure its errors.
        """

    def predict(self, snapshot: Snapshot) -> Answer:
        """Forecast each row of `snapshot.future`, as a share of capacity. It must not change the model.

        Returns:
            The means, as a Series or an array. Or a frame with a column `mean`, two or more quantiles such as `q10`
            and `q90`, or both. Its rows are in the order of `snapshot.future`, unless it has `farm` and `time`.
        """
