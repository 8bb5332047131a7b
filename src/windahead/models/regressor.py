"""A user's scikit-learn regressor, on the same features as the other models."""

from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from jaxtyping import Int
from pydantic import BeforeValidator, Field, PlainSerializer, ValidationInfo
from sklearn.base import clone

from windahead.errors import InputError
from windahead.features.examples import Inputs
from windahead.features.tabular import from_rows, training_rows
from windahead.fleet.fleet import Known
from windahead.fleet.task import Task
from windahead.models.base import Fit, FittedModel, Prediction, Settings

_HELD_OUT = 2  # folds


def _pack(estimator: Any) -> np.ndarray:
    import skops.io

    return np.frombuffer(skops.io.dumps(estimator), np.uint8)


def _unpack(value: Any, info: ValidationInfo) -> Any:
    """Rebuild a saved estimator from types that skops vouches for, scikit-learn's own, and those the caller trusts."""
    if not isinstance(value, np.ndarray):
        return value
    import skops.io

    data, trusted = value.tobytes(), (info.context or {}).get("trusted", ())
    types = skops.io.get_untrusted_types(data=data)
    if foreign := [name for name in types if name not in trusted and name not in _PLAIN_TYPES]:
        raise InputError(
            f"its regressor holds foreign types. If you trust the file, use load_model(..., trusted={foreign})"
        )
    return skops.io.loads(data, trusted=types)


_PLAIN_TYPES = (
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
)


class RegressorSettings(Settings):
    estimator: Annotated[Any, PlainSerializer(repr)]
    rows: int = Field(100_000, ge=100, le=20_000_000, description="examples to train on")


class Regressor(FittedModel):
    """A scikit-learn regressor, pooled over farms and leads."""

    settings_type: ClassVar = RegressorSettings

    inputs: Inputs
    estimator: Annotated[Any, BeforeValidator(_unpack), PlainSerializer(_pack)]

    @classmethod
    def fit(cls, task: Task, settings: RegressorSettings) -> Fit:
        inputs = Inputs.fit(task)
        rows = training_rows(inputs, task, settings.rows)
        parameters = settings.estimator.get_params()
        seeds = {key: task.seed for key, value in parameters.items() if key.endswith("random_state") and value is None}

        def on(keep: np.ndarray | slice) -> Regressor:
            estimator = clone(settings.estimator).set_params(**seeds)
            estimator.fit(rows.x[keep, 1:], rows.y[keep])
            return cls(inputs=inputs, estimator=estimator)

        return Fit(on(slice(None)), [on(rows.folds >= _HELD_OUT)] * _HELD_OUT)

    def predict(self, known: Known, leads: Int[np.ndarray, "lead 1"]) -> Prediction:
        on_cohort = partial(from_rows, lambda x: self.estimator.predict(x[:, 1:]), self.inputs)
        return Prediction(self.inputs.apply(known, leads, on_cohort)[..., 0])
