"""What every model provides to the rest of windahead. Users' classes come in through `protocol.py` and `own.py`."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from jaxtyping import Float, Int
from pydantic import BaseModel, ConfigDict, Field

from windahead.clock import DAY
from windahead.features.feature_set import FeatureSet
from windahead.features.weather import WeatherScale
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.own_code import Code
from windahead.stored import Stored

USUAL_LOOKBACK = 6 * DAY  # the named features read four days back, and a late feed may add to that

Leads = Int[np.ndarray, "lead 1"]  # in steps; the second axis broadcasts against origins


def all_leads(horizon: int) -> Leads:
    return np.arange(1, horizon + 1)[:, None]


class Settings(BaseModel):
    """A model's settings. `presets` names sets of values that go together, and `search` is what `tune` tries."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    presets: ClassVar[dict[str, dict[str, Any]]] = {"fast": {}}
    search: ClassVar[dict[str, list[Any]]] = {}
    paper_search: ClassVar[dict[str, list[Any]]] = {}


@dataclass(frozen=True)
class Prediction:
    """Shares of capacity. A model that gives no quantiles gains them from its out-of-fold errors."""

    mean: Float[np.ndarray, "lead origin farm"]
    quantiles: Float[np.ndarray, "lead origin farm knot"] | None = None


@dataclass(frozen=True)
class Fit:
    """A trained model, and stand-ins that show its errors on new data: stand-in k trained on no target of fold k.

    It may share what is too coarse to remember a target by, such as the model's power curves.
    """

    model: "FittedModel"
    stand_ins: Sequence["FittedModel"]
    held_out_from: int | None = None  # set where the one stand-in holds out the end of the history, not a fold
    most_paths: int | None = None  # set where a forecast is so slow that fewer out-of-fold ones must do


class FittedModel(Stored):
    """A trained model. Its fields are all that is saved, and its docstring's first line is what users are shown."""

    settings_type: ClassVar[type[Settings]] = Settings
    reads_features: ClassVar[bool] = False  # whether it reads the named features, and so the user's too
    starts_warm: ClassVar[bool] = False  # whether `refit` goes on from this model
    needs_no_readings: ClassVar[bool] = False  # whether it forecasts a farm well from that farm's weather alone

    @classmethod
    @abstractmethod
    def fit(cls, task: Task, settings: Any) -> Fit: ...

    def refit(self, task: Task, settings: Any) -> Fit:
        """Train again on a longer history, whose folds must be those that this model was trained with."""
        return self.fit(task, settings)

    @abstractmethod
    def predict(self, known: Known, leads: Leads) -> Prediction:
        """Forecast every farm of `known`, matched by name, at `leads` steps from each origin."""

    def explain(self, known: Known) -> dict[str, pl.DataFrame]:
        """Tables, by name, that show how the forecasts from these origins came about."""
        return {}

    @property
    def lookback(self) -> int | None:
        """Seconds before the freshest reading past which no value changes a forecast; None if any may."""
        return USUAL_LOOKBACK

    @property
    def repeats_the_meter(self) -> bool:
        """True for persistence, the yardstick of all others, which no guess at a farm's state may alter."""
        return False

    @property
    def may_read_weather(self) -> bool:
        """False for a baseline that ignores the weather."""
        return True

    @property
    def follows_recent_errors(self) -> bool:
        """Whether recent errors may correct its mean. That of a baseline or of a paper must stay its own."""
        return False

    @property
    def feature_set(self) -> FeatureSet | None:
        return None

    @property
    def weather_scale(self) -> WeatherScale | None:
        """How it reads the weather, or None if it reads none."""
        curves = self.feature_set.curves if self.feature_set else None
        return curves.weather if curves else None

    @property
    def reads_weather_ahead(self) -> bool:
        """False for a model that reads only the weather of the past."""
        return True

    @property
    def untrained(self) -> object:
        """The user's object that it was trained from, or None for a built-in model."""
        return None

    @property
    def own_code(self) -> list[str | Code]:
        """The user's classes and functions that it needs."""
        return [own.function for own in self.feature_set.own] if self.feature_set else []


class FeatureModel(FittedModel):
    """A model that reads the named features."""

    reads_features: ClassVar[bool] = True

    features: FeatureSet = Field(description="The features that it reads.")

    @property
    def feature_set(self) -> FeatureSet:
        return self.features
