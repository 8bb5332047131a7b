"""Features of a user's own: functions of the named features, which must treat each row by itself."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

import numpy as np
import polars as pl
from jaxtyping import Float
from pydantic import Field, PlainSerializer, PlainValidator, ValidationInfo

from windahead import own_code
from windahead.errors import InputError, ModelError, choices, typed
from windahead.features.formulas import Feature
from windahead.stored import Stored

FeatureFunction = Callable[[pl.DataFrame], pl.Series | pl.Expr | np.ndarray]
FeaturesLike = FeatureFunction | str | Sequence[FeatureFunction | str] | None
Function = TypeVar("Function", bound=FeatureFunction)

_SAME_WITHIN = 1e-5  # of a feature's own spread, when it is worked out twice
_SINGLE_ROWS = 30  # on which a function is also tried alone


def feature(unit: str) -> Callable[[Function], Function]:
    """A decorator that gives a feature of your own its unit.

    The function's name is the feature's name, and its docstring says what it is. It gets a frame like that of
    `windahead.features`, and returns a number for each row: as a Series, an expression or an array. A row's number
    may depend on that row alone, since other rows are of other origins.

    Args:
        unit: The unit of the numbers, like "m/s" or "0 or 1".
    """
    if not isinstance(unit, str):
        raise InputError(
            'windahead.feature needs a unit. Write it like @windahead.feature(unit="m/s").', argument="unit"
        )

    def with_unit(function: Function) -> Function:
        function.unit = unit  # type: ignore[attr-defined]
        return function

    return with_unit


def functions_of(features: FeaturesLike) -> tuple[FeatureFunction, ...]:
    """The functions behind `features=`: given themselves, or by the names of their entry points."""
    if features is None:
        return ()
    if isinstance(features, str):
        features = [name.strip() for name in features.split(",") if name.strip()]
    functions = tuple(map(_function_of, [features] if callable(features) else features))
    names = [function.__name__ for function in functions]
    for name in names:
        if names.count(name) > 1:
            argument = typed("features")
            raise InputError(f"{argument}: {name} is given twice. Give each once.", argument=argument, value=name)
    return functions


def _function_of(given: FeatureFunction | str) -> FeatureFunction:
    argument = typed("features")
    if isinstance(given, str):
        installed = own_code.installed(own_code.FEATURES)
        if given not in installed:
            message = f"{argument}: no feature '{given}' is installed. {choices(given, installed)}"
            raise InputError(message, argument=argument, value=given)
        return own_code.load(installed[given])
    if not (callable(given) and getattr(given, "__name__", "").isidentifier()):
        message = f"{argument}: {given!r} is not a function with a name. Write it with `def`."
        raise InputError(message, argument=argument, value=given)
    return given


def _loaded(value: FeatureFunction | str, info: ValidationInfo) -> FeatureFunction:
    return own_code.trusted_object(value, info) if isinstance(value, str) else value


class OwnFeature(Stored):
    """A user's function, and the scaling that it was given in training."""

    feature: Feature = Field(description="Its name, unit, sentence and scaling.")
    function: Annotated[FeatureFunction, PlainValidator(_loaded), PlainSerializer(own_code.full_name)] = Field(
        description="The function's full name. The code itself is not saved."
    )

    @classmethod
    def fit(cls, function: FeatureFunction, rows: pl.DataFrame) -> "OwnFeature":
        """Scale it by its mean and deviation over `rows`, which are of many origins."""
        name = function.__name__
        if name in (*rows.columns, "power"):
            argument = typed("features")
            message = f"{argument}: there is a column '{name}' already. Rename your function."
            raise InputError(message, argument=argument, value=name)
        values = _evaluate(function, rows)
        if np.isnan(values).all():
            raise ModelError(f"The feature {name} gave no number on any of {rows.height:,} rows of the history.")
        deviation = float(np.nanstd(values, dtype=np.float64)) or 1.0
        _refuse_reading_other_rows(function, rows, values, deviation)
        described = Feature(
            name=name,
            unit=getattr(function, "unit", "not stated"),
            about=" ".join((function.__doc__ or "A feature of your own.").split()),
            formula=own_code.full_name(function),
            centre=float(np.nanmean(values, dtype=np.float64)),
            scale=1 / deviation,
        )
        return cls(feature=described, function=function)

    def __call__(self, rows: pl.DataFrame) -> Float[np.ndarray, " row"]:
        return _evaluate(self.function, rows)


def _evaluate(function: FeatureFunction, rows: pl.DataFrame) -> Float[np.ndarray, " row"]:
    """The function's numbers, with NaN for a null or an infinity."""
    with own_code.blamed(f"The feature {function.__name__}"):
        result = function(rows)
        column = (
            rows.with_columns(_result=result)["_result"]
            if isinstance(result, pl.Expr)
            else pl.Series(np.asarray(result))
        )
        values = column.cast(pl.Float32).to_numpy()
    if values.shape != (rows.height,):
        raise ModelError(f"The feature {function.__name__} gave {values.size:,} numbers for {rows.height:,} rows.")
    return np.where(np.isfinite(values), values, np.float32("nan"))


def _refuse_reading_other_rows(
    function: FeatureFunction, rows: pl.DataFrame, values: np.ndarray, deviation: float
) -> None:
    """A shift, a rolling mean or a rank would read later origins in training and backtests, but none live."""
    shuffled = np.random.default_rng(0).permutation(rows.height)
    extremes = [np.nanargmin(values), np.nanargmax(values)]
    single_rows = np.append(shuffled[:_SINGLE_ROWS], extremes)[:, None]
    for some in [shuffled[: rows.height // 3 + 1], *single_rows]:
        again = _evaluate(function, rows[some])
        if not np.allclose(again, values[some], rtol=_SAME_WITHIN, atol=_SAME_WITHIN * deviation, equal_nan=True):
            raise ModelError(
                f"The feature {function.__name__} gives a row another number among other rows, or at random. In "
                "training the other rows are drawn from all leads and from later origins. Use the row's own columns."
            )
