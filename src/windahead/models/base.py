"""What every model provides."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import BaseModel, ConfigDict

from windahead.clock import DAY
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.stored import Stored


class Settings(BaseModel):
    """A model's settings. `presets` names sets of values that go together, and `search` is what `tune` tries."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {}}
    search: ClassVar[dict[str, list[Any]]] = {}
    paper_search: ClassVar[dict[str, list[Any]]] = {}


@dataclass(frozen=True)
class Prediction:
    """Shares of capacity. A model that gives no quantiles gains them from its held-out errors."""

    mean: Float[np.ndarray, "lead origin farm"]
    quantiles: Float[np.ndarray, "lead origin farm knot"] | None = None


@dataclass(frozen=True)
class Fit:
    """A trained model, and stand-ins that show its errors on new data: `blind[k]` saw no target of fold k."""

    model: "FittedModel"
    blind: Sequence["FittedModel"]


class FittedModel(Stored):
    """A trained model. Its fields are all that is saved, and its docstring's first line is what users are shown."""

    settings_type: ClassVar[type[Settings]] = Settings
    bias_correction: ClassVar[float] = 0.0  # how far the mean follows the quantiles as recent errors move them
    starts_warm: ClassVar[bool] = False
    follows_meter: ClassVar[bool] = True  # False for a baseline that ignores recent readings

    @classmethod
    @abstractmethod
    def fit(cls, task: Task, settings: Any) -> Fit: ...

    def refit(self, task: Task, settings: Any) -> Fit:
        return self.fit(task, settings)

    @abstractmethod
    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        """Forecast every farm of `known`, matched by name, at `leads` steps from each origin."""

    @property
    def lookback(self) -> int | None:
        """Seconds before the freshest reading past which no value changes a forecast; None if any may."""
        return 6 * DAY

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """Tables, by name, that show how the forecasts from these origins came about."""
        return {}
