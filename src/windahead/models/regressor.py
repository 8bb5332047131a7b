"""A user's scikit-learn regressor, on the named features."""

from typing import Annotated, Any, ClassVar

import numpy as np
import polars as pl
from jaxtyping import Float
from pydantic import Field, PlainSerializer, SerializerFunctionWrapHandler, create_model, model_serializer
from sklearn.base import clone

from windahead.features.examples import forecast_by_rows, gather_rows
from windahead.features.feature_set import ByRow, CohortValues, FeatureSet
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import FeatureModel, Fit, Leads, Prediction, Settings
from windahead.models.objects import Packed, foreign_types
from windahead.models.own_settings import AnyValue
from windahead.own_code import Code, blamed

_HELD_OUT_FOLDS = 2
_PARAMETER = "estimator__"  # as scikit-learn names the parameters of an estimator within another


class RegressorSettings(Settings):
    estimator: Annotated[Any, PlainSerializer(repr)]
    rows: int = Field(100_000, ge=100, le=20_000_000, description="examples to train on")
    scaled: bool = Field(False, description="give it an array of features near unit size, with no names and no farm")

    @model_serializer(mode="wrap")
    def _without_unchanged_parameters(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = dump(self)
        return {key: fields[key] for key in fields if not key.startswith(_PARAMETER) or key in self.model_fields_set}

    def build(self) -> Any:
        """A copy of the estimator, with the parameters that the settings change."""
        changed = [key for key in self.model_fields_set if key.startswith(_PARAMETER)]
        return clone(self.estimator).set_params(**{key.removeprefix(_PARAMETER): getattr(self, key) for key in changed})


def settings_type_for(estimator: Any) -> type[RegressorSettings]:
    """With a setting for each of the estimator's parameters."""
    fields: dict[str, Any] = {f"{_PARAMETER}{name}": (AnyValue, None) for name in estimator.get_params()}
    return create_model("RegressorSettings", __base__=RegressorSettings, **fields)


class Regressor(FeatureModel):
    """A scikit-learn regressor, pooled over farms and leads."""

    settings_type: ClassVar = RegressorSettings

    estimator: Packed = Field(description="A skops file. It forecasts the power less the faded last reading.")
    scaled: bool = Field(description="Whether it reads the scaled features as an array, and not a frame.")

    @classmethod
    def fit(cls, task: Task, settings: RegressorSettings) -> Fit:
        unfitted = cls(
            features=FeatureSet.fit(task, task.own_features),
            estimator=_seeded(settings.build(), task.seed),
            scaled=settings.scaled,
        )
        rows = gather_rows(unfitted.features, task, settings.rows, unfitted._columns)

        def fitted_to(chosen: np.ndarray | slice) -> Regressor:
            estimator = clone(unfitted.estimator)
            with blamed(f"{type(estimator).__name__}.fit"):
                estimator.fit(unfitted._as_input(rows.features[chosen]), rows.residuals[chosen])
            return unfitted.model_copy(update={"estimator": estimator})

        blind = fitted_to(rows.folds >= _HELD_OUT_FOLDS)
        return Fit(fitted_to(slice(None)), [blind] * _HELD_OUT_FOLDS)

    def predict(self, known: Known, leads: Leads) -> Prediction:
        def residuals(rows: np.ndarray) -> np.ndarray:
            with blamed(f"{type(self.estimator).__name__}.predict"):
                return np.asarray(self.estimator.predict(self._as_input(rows)))

        def of_cohort(values: CohortValues) -> ByRow:
            return forecast_by_rows(values, self._columns, residuals)

        return Prediction(self.features.over_fleet(known, leads, of_cohort).squeeze(-1))

    def _columns(self, values: CohortValues) -> ByRow:
        """The farm's number, and then the features."""
        if self.scaled:
            return values.scaled()
        unscaled = values.unscaled()
        farms = np.broadcast_to(values.farm_numbers[:, None, None], (*unscaled.shape[:-1], 1))
        return np.concatenate([farms, unscaled], -1, dtype=np.float32)

    def _as_input(self, rows: Float[np.ndarray, "row column"]) -> np.ndarray | pl.DataFrame:
        farms, features = rows[:, 0], rows[:, 1:]
        if self.scaled:
            return features
        named = {feature.name: column for feature, column in zip(self.features.in_frames, features.T, strict=True)}
        return pl.DataFrame({"farm": farms.astype(np.int32), **named})

    @property
    def untrained(self) -> object:
        return clone(self.estimator)

    @property
    def own_code(self) -> list[str | Code]:
        return [*super().own_code, *foreign_types(self.estimator)]


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every random_state that the user left open is the seed."""
    parameters = estimator.get_params()
    left_open = [key for key, value in parameters.items() if key.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(left_open, seed))
