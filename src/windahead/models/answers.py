"""What a user's model returns, checked and turned into arrays."""

import re
from typing import Any

import numpy as np
import polars as pl
from jaxtyping import Float

from windahead.errors import ModelError
from windahead.models import quantiles
from windahead.models.base import Prediction
from windahead.models.protocol import Snapshot
from windahead.models.quantiles import EXTREMES

_KEYS = ["farm", "time"]
_QUANTILE = re.compile(r"q(\d+(?:\.\d+)?)")
_EXCEEDANCE = re.compile(r"p\d+")  # in wind energy P90 is often the low one, which is exceeded 90% of the time
_ROUNDING = 1e-6  # 99.9 / 100 is a little more than 0.999
_MOST_CROSSING = 0.1  # of capacity, on average; quantiles that were fitted apart may cross a little, and are sorted
_MOST_TYPICAL_SHARE = 2.0  # a model may overshoot capacity, but if most of its numbers are beyond this they are MW


def prediction_of(answer: object, snapshot: Snapshot, who: str) -> Prediction:
    """The answer for one origin. `who` names the method in messages."""
    table = _in_order(_as_frame(answer, who).rename(str.lower), snapshot, who)
    probabilities = _quantile_columns(table, who)
    has_mean_alone = not probabilities and "mean" in table.columns
    if len(probabilities) < 2 and not has_mean_alone:
        raise ModelError(
            f"{who} returned the columns {', '.join(table.columns)}. Return a column `mean`, or two or more "
            "quantiles such as `q10` and `q90`."
        )

    def by_lead(names: list[str]) -> Float[np.ndarray, "lead 1 farm column"]:
        values = np.stack([_numbers(table[name], snapshot, who) for name in names], -1)
        _refuse_mw(values, who)
        return values.reshape(1, snapshot.farms.height, -1, len(names)).transpose(2, 0, 1, 3)

    if has_mean_alone:
        return Prediction(by_lead(["mean"]).squeeze(-1))
    names = list(probabilities)
    given = by_lead(names)
    if (given[..., 0] - given[..., -1]).mean() > _MOST_CROSSING:
        raise ModelError(f"{who} returned a {names[0]} above its {names[-1]}. Give the lower value the lower percent.")
    knots = quantiles.from_other_quantiles(given, list(probabilities.values())).clip(0, 1)
    mean = by_lead(["mean"]).squeeze(-1) if "mean" in table.columns else quantiles.mean_of(knots)
    return Prediction(mean, knots)


def _as_frame(answer: Any, who: str) -> pl.DataFrame:
    if isinstance(answer, pl.DataFrame | pl.LazyFrame):
        return answer.lazy().collect()
    if hasattr(answer, "reset_index"):
        return _from_pandas(answer, who)
    values = np.asarray(answer)
    if values.ndim != 1:
        shown = f"an array of shape {values.shape}" if values.ndim else type(answer).__name__
        raise ModelError(f"{who} returned {shown}. Return one number for each row of snapshot.future, or a frame.")
    return pl.DataFrame({"mean": values})


def _from_pandas(answer: Any, who: str) -> pl.DataFrame:
    """A named index becomes columns. An index of row numbers that have been reordered could mean either order."""
    frame = answer if hasattr(answer, "columns") else answer.to_frame("mean")
    if any(frame.index.names):
        return pl.DataFrame(frame.reset_index())
    is_reordered = frame.index.is_unique and not frame.index.is_monotonic_increasing
    if is_reordered and not set(_KEYS) <= set(frame.columns):
        raise _out_of_order(who)
    return pl.DataFrame(frame)


def _in_order(table: pl.DataFrame, snapshot: Snapshot, who: str) -> pl.DataFrame:
    wanted = snapshot.future.select(_KEYS)
    if table.height != wanted.height:
        raise ModelError(f"{who} returned {table.height:,} rows for the {wanted.height:,} of snapshot.future.")
    keys = [key for key in _KEYS if key in table.columns]
    table = table.cast(wanted.select(keys).schema)
    if keys == _KEYS:
        return wanted.join(table.unique(_KEYS), on=_KEYS, how="left", maintain_order="left")
    if not table.select(keys).equals(wanted.select(keys)):
        raise _out_of_order(who)
    return table


def _out_of_order(who: str) -> ModelError:
    return ModelError(f"{who} returned its rows in another order than snapshot.future. Add the columns farm and time.")


def _quantile_columns(table: pl.DataFrame, who: str) -> dict[str, float]:
    """The probability of each, in rising order."""
    for name in table.columns:
        if _EXCEEDANCE.fullmatch(name):
            message = f"{who} returned a column {name}, which may be high or low. Name it like q10, which is low."
            raise ModelError(message)
    matches = filter(None, map(_QUANTILE.fullmatch, table.columns))
    found = {match[0]: float(match[1]) / 100 for match in matches}
    named_by_probability = all(probability < 0.01 for probability in found.values())  # like q0.1, q0.5 and q0.9
    for name, probability in found.items():
        if named_by_probability or not EXTREMES[0] - _ROUNDING <= probability <= EXTREMES[-1] + _ROUNDING:
            raise ModelError(f"{who} returned a column {name}. Name quantiles by their percent, like q1 and q99.")
    return dict(sorted(found.items(), key=lambda item: item[1]))


def _numbers(column: pl.Series, snapshot: Snapshot, who: str) -> Float[np.ndarray, " row"]:
    values = column.cast(pl.Float32).to_numpy()
    is_number = np.isfinite(values)
    if not is_number.all():
        farm, time = snapshot.future.select(_KEYS).row(int(is_number.argmin()))
        raise ModelError(
            f"{who} returned no {column.name} for {farm} at {time:%Y-%m-%d %H:%M %Z}. Give a number for every row, "
            "also for a farm that is new or has no readings."
        )
    return values


def _refuse_mw(values: np.ndarray, who: str) -> None:
    """A mean, or quantiles taken all together, since a single one far out in a tail may lie well beyond capacity."""
    typical = np.median(values)
    if abs(typical) > _MOST_TYPICAL_SHARE:
        raise ModelError(f"{who} returned numbers of about {typical:.3g}. Give shares of capacity, 0 to 1.")
